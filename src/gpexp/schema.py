"""What the library's results are called, and what every result says about its origin."""

from functools import cache
from importlib import metadata

from gpexp import __version__

FORMAT = 1  # a new variable keeps the format; a new dimension does not

LONG_NAMES = {
    "kernel": "kernel",
    "lengthscale": "lengthscale",
    "dimension": "dimension",
    "noise_variance": "noise variance",
    "seed": "seed",
    "draw": "training set",
    "n": "number of training points",
    "training_error": "Bayes training error",
    "generalization_error": "Bayes generalization error",
    "entropic_error": "cumulative entropic error",
    "entropic_loss": "entropic loss of the n-th point",
    "entropic_loss_approximation": "first-order approximation to the entropic loss of the n-th point",
    "point": "test point",
    "pointwise_error": "Bayes error at one point",
    "integration_error": "estimated absolute error of generalization_error",
    "training_upper_bound": "upper bound on the mean training error",
    "generalization_lower_bound": "lower bound on the mean generalization error",
    "entropic_upper_bound": "upper bound on the mean entropic error",
    "generalization_upper_bound": "upper bound on the mean generalization error",
    "lower_continuous_approximation": "lower continuous approximation to the mean generalization error",
    "upper_continuous_approximation": "upper continuous approximation to the mean generalization error",
    "held_out_error": "mean squared error on the rows that are not in the training set",
    "eigenvalue_approximation": "approximation to the mean generalization error, by eigenvalues",
    "pointwise_approximation": "approximation to the mean generalization error, point by point",
    "approximation_discretization_error": "estimated absolute error with which those two are computed",
    "design_training_upper_bound": "upper bound on this design's training error",
    "design_generalization_lower_bound": "lower bound on this design's generalization error",
    "design_entropic_upper_bound": "upper bound on this design's entropic error",
    "region_training_upper_bound": "upper bound on the training error within the region",
    "region_generalization_lower_bound": "lower bound on the generalization error within the region",
    "region_entropic_upper_bound": "upper bound on the entropic error within the region",
    "discretization_error": "estimated absolute error of the training and generalization bounds",
    "eigenvalue": "eigenvalue of the kernel under the law of the inputs",
    "multiplicity": "number of eigenfunctions with this eigenvalue",
    "eigenvalue_error": "estimated absolute error of eigenvalue",
    "unlisted_trace": "sum of the eigenvalues that are not listed",
    "variance": "variance of the kernel",
    "weight": "posterior probability of the kernel",
    "at_least": "proved minimum of the training points needed",
    "estimate": "estimate of the training points needed",
    "held_out_estimate": "estimate of the training points needed for the rows that are not drawn",
    "interval_low": "lower end of the 95% interval of the training points needed",
    "interval_high": "upper end of the 95% interval of the training points needed",
    "overall_estimate": "estimate of the training points needed, over all kernels",
    "overall_interval_low": "lower end of the 95% interval of the training points needed, over all kernels",
    "overall_interval_high": "upper end of the 95% interval of the training points needed, over all kernels",
    "overall_status": "outcome, over all kernels",
    "overall_message": "caveats, over all kernels",
    "test_error": "mean squared error on held-out rows, with the noise",
    "baseline_error": "mean squared error on held-out rows of predicting the mean",
    "test_error_low": "lower end of the 95% band of test_error",
    "test_error_high": "upper end of the 95% band of test_error",
    "generalization_error_low": "lower end of the 95% band of generalization_error",
    "generalization_error_high": "upper end of the 95% band of generalization_error",
    "noise_variance_low": "lower end of the 95% interval of the noise variance",
    "noise_variance_high": "upper end of the 95% interval of the noise variance",
    "candidate": "row of the candidates to measure, from 0",
    "location": "point to measure",
    "initial_error": "Bayes generalization error before any new point",
    "random_design_error": "mean Bayes generalization error with candidates drawn at random",
    "random_design_standard_error": "standard error of random_design_error",
    "message": "caveats",
    "truth": "kernel that the function really has",
    "risk_size": "number of training points at which error_if is taken",
    "error_if": "mean squared error of the kernel's predictions under each truth",
    "status": "outcome",
    "log_evidence": "log marginal likelihood",
}


@cache
def provenance() -> dict[str, str | int]:
    """The format version and the versions of the packages that make the numbers."""
    versions = {f"{package}_version": metadata.version(package) for package in ("numpy", "scipy")}
    return {"gpexp_format": FORMAT, "gpexp_version": __version__, **versions}
