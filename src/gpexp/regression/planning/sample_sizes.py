"""The public answer to "how much data do I need?", for a known kernel."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import Any

from gpexp import checks
from gpexp.distributions import Empirical
from gpexp.kernels.standard import SMOOTHNESSES, Stationary, named_kernel
from gpexp.progress import showing
from gpexp.regression.planning import crossing
from gpexp.regression.planning.crossing import OutOfReachError
from gpexp.regression.planning.simulation import held_out_size, mismatched_errors
from gpexp.regression.problem import RegressionProblem
from gpexp.regression.spectra.spectrum import spectrum

MOST_MISMATCHED = 2000  # points at which other truths are tried, each at a cubic cost


@dataclass(frozen=True)
class SampleSize:
    """What `sample_size` returns: how many training points bring the mean error down to a target.

    Parameters
    ----------
    at_least : int
        Proved: with fewer points, the mean error over random designs is above the target.
    estimate : int
        The size at which the simulated error crosses the target.
    interval : (int, int)
        A 95% interval for the simulation's own error.
    status : {"simulated", "extrapolated"}
        The latter if the size is too large to simulate. The interval then has no stated coverage.
    message : str
        Any caveat.
    error_if : dict of str to float
        The error of this kernel's predictions, were the function of another smoothness: "bessel1" to
        "bessel3" (Matérn 1/2 to 5/2), or "rbf". It is empty unless the kernel depends on distance alone,
        with one lengthscale for each input.
    risk_size : int
        The number of points at which `error_if` is taken: the estimate, or 2000 if that is less.
    held_out_estimate : int or None
        Where training and test inputs are one list of points, the fields above take it for all that there
        are. This is the size if it is only a sample: that at which the error on the rows not trained on
        meets the target. None if the list is too short to show it, or the size is over 4096.

    Examples
    --------
    >>> import gpexp
    >>> answer = gpexp.sample_size(gpexp.RBF(), 0.05, noise_variance=0.1)
    >>> answer.status, answer.at_least <= answer.interval[0] <= answer.estimate
    ('simulated', True)
    """

    at_least: int
    estimate: int
    interval: tuple[int, int]
    status: str
    message: str = ""
    error_if: dict[str, float] = field(default_factory=dict)
    risk_size: int = 0
    held_out_estimate: int | None = None


def sample_size(
    kernel: Any,
    target_error: float,
    *,
    noise_variance: float | None = None,
    dimension: int | None = None,
    inputs: Any = None,
    training_inputs: Any = None,
    seed: int = 0,
    progress: bool = False,
) -> SampleSize:
    """The number of training points at which the mean generalization error falls to a target.

    Parameters
    ----------
    kernel : Kernel, scikit-learn kernel or function
        The covariance of the function: any of gpexp's or of scikit-learn's, a `Gram` matrix, or a function
        k(X, Y) that gives the covariances between the rows of two arrays.
    target_error : float
        The mean squared error of the predicted function, without the noise, in the units of y squared.
    noise_variance : float
        The variance of the noise in y. Leave it out if the kernel has a WhiteKernel.
    dimension : int, optional
        The number of inputs, where no other argument implies it. By default, 1.
    inputs : Normal, Uniform, law of scipy.stats, sampler, (m, D) array or data frame, optional
        The law of the test inputs: by default, N(0, I). A sampler is a function (n, dimension, rng) that
        returns n independent points. Rows are all the points there are, equally likely.
    training_inputs : what `inputs` takes, Autoregressive or LatinHypercube, optional
        Where training sets come from. By default they are independent draws from `inputs`.
    seed : int
        Fixes the random numbers, and so the answer.
    progress : bool
        Show a progress bar with the time left, on standard error.

    Returns
    -------
    SampleSize
        The `estimate` with its `interval`, the proved minimum `at_least`, and `error_if`: the error that
        is left if the function is rougher or smoother than the kernel assumes.

    Raises
    ------
    ValueError
        If the target is out of reach. The message gives the reason.

    Examples
    --------
    >>> import gpexp
    >>> answer = gpexp.sample_size(gpexp.RBF(), 0.01, noise_variance=0.1)
    >>> answer.at_least, round(answer.estimate, -1)
    (68, 90)
    """
    problem = RegressionProblem.of(kernel, noise_variance, dimension, inputs, training_inputs)
    problem.require_noise()
    target_error, seed = checks.positive("target_error", target_error), checks.whole("seed", seed, least=0)
    if (target := target_error / problem.kernel.variance) >= 1:
        return SampleSize(0, 0, (0, 0), "simulated", "the kernel's variance is already within the target")
    try:
        at_least = crossing.least_size(problem, target)
        with showing(progress):
            levels = spectrum(problem.shape, problem.weight)
            found = crossing.find(problem, levels, target, seed)
    except OutOfReachError as reason:
        raise ValueError(f"target_error {target_error:g} is out of reach: {reason}") from None
    estimate, low, high = (max(math.ceil(size), at_least) for size in found[:3])
    answer = SampleSize(at_least, estimate, (low, high), found.status, found.message)
    if problem.is_plain and isinstance(problem.inputs, Empirical):
        with showing(progress):
            size = held_out_size(problem, problem.inputs.rows, target, estimate, seed=seed)
        note = _note_on_rows(len(problem.inputs.rows), estimate, size)
        answer = replace(answer, held_out_estimate=size, message=joined(found.message, note))
    if not isinstance(problem.kernel, Stationary):  # without a lengthscale, it has no rougher counterpart
        return answer
    scales = problem.kernel.lengthscale, problem.kernel.variance
    truths = [replace(problem, kernel=named_kernel(name, *scales)) for name in SMOOTHNESSES]
    risk_size = min(estimate, MOST_MISMATCHED)
    with showing(progress):
        errors = mismatched_errors(problem, truths, risk_size, seed=seed)
    risks = dict(zip(SMOOTHNESSES, errors.tolist(), strict=True))
    return replace(answer, error_if=risks, risk_size=risk_size)


def _note_on_rows(count: int, estimate: int, held_out: int | None) -> str:
    """Only where it matters whether the list is all the inputs, or a sample of them."""
    if estimate <= count / 10:
        return ""
    start = f"the estimate is for training and test inputs from the same {count:,} points"
    if held_out is None:
        return f"{start}; they are too few to tell what new points need, so give their law as inputs"
    return f"{start}; new points like them need {held_out:,}"


def joined(*messages: str) -> str:
    return "; ".join(filter(None, messages))
