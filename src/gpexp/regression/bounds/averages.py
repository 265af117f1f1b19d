"""Proved bounds on the mean errors of random designs (eqs. 14–17, and an upper bound on eq. 8)."""

import warnings
from typing import Any

import numpy as np

from gpexp.checks import AccuracyWarning, Array, Indices
from gpexp.regression.bounds.loads import shifted_loads
from gpexp.regression.problem import RegressionProblem
from gpexp.regression.shape import General
from gpexp.regression.spectra.spectrum import spectrum

_DOUBTFUL = 0.25  # a relative error, from which the user is warned


def average_bounds(problem: RegressionProblem, sizes: Indices) -> dict[str, Array]:
    """Without those that `left_out` gives a reason for."""
    bounds = _shifted(problem, sizes) if problem.is_shifted else _following(problem, sizes)
    doubt = np.max(bounds["discretization_error"] / bounds["generalization_lower_bound"])
    if doubt > _DOUBTFUL and not problem.is_shifted:
        warnings.warn(
            f"the bounds may be off by {doubt:.0%}, since they rest on eigenvalues that are extrapolated; "
            "see discretization_error",
            AccuracyWarning,
            stacklevel=3,
        )
    scale = problem.kernel.variance
    return {name: values * (1 if "entropic" in name else scale) for name, values in bounds.items()}


def left_out(problem: RegressionProblem) -> str:
    """Why there is no upper bound on the generalization error, if there is none."""
    if not problem.is_plain:
        return "generalization_upper_bound needs training inputs that are independent draws from inputs"
    if _greatest_variance(problem) is None:
        return (
            "generalization_upper_bound needs the kernel's greatest variance, which is not known, since the "
            "variance differs from point to point and the inputs are not a list of points"
        )
    return ""


def _greatest_variance(problem: RegressionProblem) -> float | None:
    return problem.kernel.greatest if isinstance(problem.kernel, General) else 1.0


def _following(problem: RegressionProblem, sizes: Indices) -> dict[str, Array]:
    levels, t = spectrum(problem.shape, problem.weight), sizes / problem.noise
    error = levels.error(t)
    bounds = {
        "training_upper_bound": error,
        "generalization_lower_bound": error,
        "entropic_upper_bound": levels.entropy(t),
        "discretization_error": levels.uncertainty(t),
    }
    if problem.is_plain and (greatest := _greatest_variance(problem)):
        # Each weight estimated on its own; docs/methods.md has the proof.
        def unlearnt(n: Array, eigenvalues: Array) -> Any:
            rest = greatest - np.minimum(eigenvalues, greatest) + problem.noise
            return rest / (rest + n * eigenvalues)

        bounds["generalization_upper_bound"] = levels.mean(unlearnt, sizes.astype(float))
    return bounds


def _shifted(problem: RegressionProblem, sizes: Indices) -> dict[str, Array]:
    """Eqs. 14–16 are eqs. 11–13 with n·uₖ in the place of Vₖₖ."""
    fine, coarse = (loads.repeated_bounds(sizes, problem.noise) for loads in shifted_loads(problem))
    training, generalization, entropic, slack = fine
    return {
        "training_upper_bound": training,
        "generalization_lower_bound": generalization,
        "entropic_upper_bound": entropic,
        "discretization_error": slack + np.abs(fine - coarse)[:2].max(axis=0),
    }
