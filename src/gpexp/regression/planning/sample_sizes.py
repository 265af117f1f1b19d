"""The public answers to "how much data do I need?"."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy.special import softmax

from gpexp import checks
from gpexp.checks import Array
from gpexp.distributions import Empirical, Normal
from gpexp.input_names import PointSet, agreed_names, names_along, positions
from gpexp.kernels import SMOOTHNESSES, Stationary, named_kernel
from gpexp.progress import showing, steps
from gpexp.regression.labels import description, labelled
from gpexp.regression.planning import crossing, pilot
from gpexp.regression.planning.crossing import OutOfReachError
from gpexp.regression.planning.simulation import mismatched_errors
from gpexp.regression.problem import RegressionProblem
from gpexp.regression.spectra.spectrum import rough_spectrum, spectrum
from gpexp.streams import pilot_stream

LEAST_PILOT_ROWS, MOST_PILOT_ROWS, MOST_PILOT_COLUMNS = 5, 1000, 20
_MOST_MISMATCHED, _MOST_ROUGH_POINTS = 2000, 8192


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
    inputs : Normal, Uniform, (m, D) array or data frame, optional
        The law of the test inputs; rows are equally likely. By default, N(0, I).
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
            found = crossing.find(problem, levels, target, crossing.THOROUGH, seed)
    except OutOfReachError as reason:
        raise ValueError(f"target_error {target_error:g} is out of reach: {reason}") from None
    estimate, low, high = (max(math.ceil(size), at_least) for size in found[:3])
    message = _joined(found.message, _pool_caveat(problem, estimate))
    if not isinstance(problem.kernel, Stationary):  # without a lengthscale, it has no rougher counterpart
        return SampleSize(at_least, estimate, (low, high), found.status, message)
    scales = problem.kernel.lengthscale, problem.kernel.variance
    truths = [replace(problem, kernel=named_kernel(name, *scales)) for name in SMOOTHNESSES]
    risk_size = min(estimate, _MOST_MISMATCHED)
    with showing(progress):
        errors = mismatched_errors(problem, truths, risk_size, seed=seed)
    risks = dict(zip(SMOOTHNESSES, errors.tolist(), strict=True))
    return SampleSize(at_least, estimate, (low, high), found.status, message, risks, risk_size)


def sample_size_from_pilot(
    X: ArrayLike,
    y: ArrayLike,
    target_error: float,
    *,
    inputs: Any = None,
    training_inputs: Any = None,
    kernels: Sequence[str] = SMOOTHNESSES,
    seed: int = 0,
    progress: bool = False,
) -> xr.Dataset:
    """`sample_size` when the kernel and the noise are known only through some pilot data.

    Parameters
    ----------
    X : (n, D) array or data frame
        The pilot's inputs: 5 to 1000 rows, and up to 20 columns. Named columns are matched by name with the
        other arguments.
    y : (n,) array or Series
        Its responses. If both have an index, they are matched to the rows of X by it.
    target_error : float
        The mean squared error of the predicted function, without the noise, in the units of y squared.
    inputs : Normal, Uniform, (m, D) array or data frame, optional
        The law of the test inputs; rows are equally likely. By default, the normal law with the mean and
        covariance of X.
    training_inputs : what `inputs` takes, Autoregressive or LatinHypercube, optional
        Where training sets come from. By default they are independent draws from `inputs`.
    kernels : str or sequence of str
        The smoothnesses to fit: "rbf", a Matérn kernel such as "matern3/2", or "bessel<r>" for ν = r − ½.
    seed : int
        Fixes the random numbers, and so the answer.
    progress : bool
        Show a progress bar with the time left, on standard error.

    Returns
    -------
    xarray.Dataset
        `overall_estimate`, `overall_interval_low` and `overall_interval_high` average over the kernels by
        their weights. The other variables are over `kernel`:

        - `log_evidence`, and the `weight` that follows from it;
        - the fitted `lengthscale` of each `input` (with its `input_name`, if it has one), `variance` and
          `noise_variance`;
        - the `estimate`, and a 95% interval from `interval_low` to `interval_high` that carries the
          uncertainty of those parameters; and `at_least`, the proved minimum were they exact;
        - `error_if`, the error of that kernel's predictions from `risk_size` points under each `truth`;
        - `status` and `message`. Sizes out of reach are infinite, and the message says why.

    Examples
    --------
    >>> import numpy as np
    >>> import gpexp
    >>> X = np.linspace(0, 3, 30)
    >>> y = np.sin(2 * X) + 0.3 * np.random.default_rng(0).normal(size=30)
    >>> plan = gpexp.sample_size_from_pilot(X, y, 0.005, inputs=gpexp.Uniform(0, 3), kernels="rbf")
    >>> round(plan.overall_estimate.item(), -2)
    100.0
    """
    design, y = _check_pilot(X, y)
    X = design.rows
    target_error, seed = checks.positive("target_error", target_error), checks.whole("seed", seed, least=0)
    names = list(
        dict.fromkeys(kernels if np.iterable(kernels) and not isinstance(kernels, str) else [kernels])
    )
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f"kernels must be names, such as 'rbf' or 'matern3/2', not {kernels!r}")
    if not names:
        raise ValueError("kernels is empty")
    if odd := [name for name in names if not isinstance(named_kernel(name), Stationary)]:
        raise ValueError(f"only kernels that depend on distance alone are fitted to a pilot, not {odd[0]}")
    inputs = Normal(X.mean(axis=0), np.atleast_2d(np.cov(X.T))) if inputs is None else inputs
    bases = [
        RegressionProblem.of(named_kernel(name), 1, None, inputs, training_inputs, X=design) for name in names
    ]
    with showing(progress):
        fits = [pilot.fit(base.shape, X, y, pilot_stream(seed=seed)) for base in steps("fitting", bases)]
        centres = [
            _with(base, *(np.median(part, axis=0) for part in fit[:3]))
            for base, fit in zip(bases, fits, strict=True)
        ]
        fitted = list(zip(centres, fits, strict=True))
        plans = [_plan(centre, fit, target_error, seed) for centre, fit in steps("planning", fitted)]
    sizes, at_least, statuses, messages = (np.array(column) for column in zip(*plans, strict=True))

    weights, shares = softmax([fit.log_evidence for fit in fits]), (0.5, 0.025, 0.975)
    each = np.quantile(sizes, shares, axis=1, method="inverted_cdf")
    overall = np.quantile(
        sizes.ravel(), shares, weights=weights.repeat(sizes.shape[1]), method="inverted_cdf"
    )
    risk_sizes = np.clip(each[0], 1, _MOST_MISMATCHED).astype(int)
    columns = {
        "kernel": names,
        "log_evidence": [fit.log_evidence for fit in fits],
        "weight": weights,
        "variance": [centre.kernel.variance for centre in centres],
        "noise_variance": [centre.noise_variance for centre in centres],
        "at_least": at_least,
        **dict(zip(("estimate", "interval_low", "interval_high"), each, strict=True)),
        "status": statuses,
        "message": messages,
        "risk_size": risk_sizes,
    }
    with showing(progress):
        risks = [
            mismatched_errors(c, centres, int(n), seed=seed) for c, n in zip(centres, risk_sizes, strict=True)
        ]
    variables: dict[str, Any] = {name: (("kernel",), values) for name, values in columns.items()} | {
        "lengthscale": (("kernel", "input"), [centre.kernel.lengthscale for centre in centres]),
        "truth": (("truth",), names),
        "error_if": (("kernel", "truth"), risks),
    }
    for name, value in zip(("estimate", "interval_low", "interval_high"), overall, strict=True):
        variables[f"overall_{name}"] = ((), value)
    laws = {key: text for key, text in description(centres[0]).items() if key.endswith("inputs")}
    results = labelled(variables, target_error=target_error, pilot_rows=len(X), seed=seed, **laws)
    if (inputs_named := centres[0].names) and all(isinstance(name, str) for name in inputs_named):
        return results.assign_coords(
            input_name=("input", list(inputs_named), {"long_name": "name of the input"})
        )
    return results


def _check_pilot(X: ArrayLike, y: ArrayLike) -> tuple[PointSet, Array]:
    """With y in the order of the rows of X, if both have an index."""
    design, labels = PointSet.of("X", X), {"X": names_along(X, 0), "y": names_along(y, 0)}
    X, y = design.rows, checks.points("y", y)
    if y.shape != (len(X), 1):
        raise ValueError(f"y must have one value for each of the {len(X)} rows of X; it has shape {y.shape}")
    if not LEAST_PILOT_ROWS <= len(X) <= MOST_PILOT_ROWS or X.shape[1] > MOST_PILOT_COLUMNS:
        raise ValueError(
            f"a pilot may have {LEAST_PILOT_ROWS} to {MOST_PILOT_ROWS:,} rows and up to {MOST_PILOT_COLUMNS} "
            f"inputs, but X has {len(X):,} rows of {X.shape[1]}"
        )
    if not np.ptp(y):
        raise ValueError("y is the same in every row of the pilot, so no kernel can be fitted")
    if not np.ptp(X, axis=0).all():
        raise ValueError(
            f"column {np.ptp(X, axis=0).argmin()} of X (from 0) is the same in every row; leave it out"
        )
    return design, y[positions(labels["y"], agreed_names(labels, "rows")), 0]


def _with(
    problem: RegressionProblem, lengthscales: Array, variance: Any, noise_variance: Any
) -> RegressionProblem:
    kernel = replace(problem.kernel, lengthscale=lengthscales, variance=variance)  # type: ignore[type-var]
    return replace(problem, kernel=kernel, noise_variance=float(noise_variance))


def _plan(
    centre: RegressionProblem, fit: pilot.ParameterDraws, target_error: float, seed: int
) -> tuple[Array, float, str, str]:
    """A size for each draw of the parameters: the approximations', scaled to a simulation at the centre."""

    inputs = centre.inputs
    if isinstance(inputs, Empirical) and len(inputs.rows) > _MOST_ROUGH_POINTS:
        inputs = Empirical(pilot_stream(seed=seed).choice(inputs.rows, _MOST_ROUGH_POINTS, replace=False))

    def approximate(problem: RegressionProblem) -> float:
        problem = replace(problem, inputs=inputs)
        levels = rough_spectrum(problem.shape, problem.weight)
        return crossing.approximate_size(levels, problem.noise, target_error / problem.kernel.variance)

    # On a grid of 5% steps many draws share a spectrum.
    lengthscales = np.exp(np.round(20 * np.log(fit.lengthscales / centre.kernel.lengthscale)) / 20)
    draws = zip(lengthscales * centre.kernel.lengthscale, fit.variances, fit.noise_variances, strict=True)
    sizes = np.array([approximate(_with(centre, *draw)) for draw in steps("likely kernels", list(draws))])
    at_least, status, message = 0.0, "simulated", ""
    if (target := target_error / centre.kernel.variance) < 1:
        at_least = math.inf
        try:
            at_least = crossing.least_size(centre, target)
            levels = spectrum(centre.shape, centre.weight)
            found = crossing.find(centre, levels, target, crossing.QUICK, seed)
            sizes *= max(found.estimate, 1) / np.clip(approximate(centre), 1, crossing.MOST_POINTS)
            status, message = found.status, _joined(found.message, _pool_caveat(centre, found.estimate))
        except OutOfReachError as reason:
            status, message = "out_of_reach", str(reason)
            sizes = np.full(len(sizes), np.inf) if centre.is_shifted else sizes
    return np.where(sizes > crossing.MOST_POINTS, np.inf, np.ceil(sizes)), at_least, status, message


def _pool_caveat(problem: RegressionProblem, n: float) -> str:
    law = problem.inputs
    if isinstance(law, Empirical) and not problem.is_shifted and n > len(law.rows) / 10:
        return (
            f"training and test inputs are drawn from the same {len(law.rows):,} points and often coincide; "
            "if those are only a sample of your inputs, more data is needed"
        )
    return ""


def _joined(*messages: str) -> str:
    return "; ".join(filter(None, messages))
