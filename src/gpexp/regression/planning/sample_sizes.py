"""The public answers to "how much data do I need?"."""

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
from gpexp.distributions import Normal, Points
from gpexp.regression.kernel_forms import SMOOTHNESSES, named_kernel
from gpexp.regression.labels import description, labelled
from gpexp.regression.planning import pilot, planning
from gpexp.regression.planning.planning import OutOfReachError
from gpexp.regression.planning.simulation import mismatched_errors
from gpexp.regression.problem import Problem
from gpexp.regression.spectra.spectrum import rough_spectrum, spectrum
from gpexp.streams import pilot_stream

LEAST_PILOT_ROWS, MOST_PILOT_ROWS, MOST_PILOT_COLUMNS = 5, 1000, 20
_MOST_MISMATCHED, _MOST_ROUGH_POINTS = 2000, 8192


@dataclass(frozen=True)
class SampleSize:
    """How many training points bring the mean generalization error down to a target."""

    at_least: int  # proved: with fewer, the mean over random designs is above the target
    estimate: int
    interval: tuple[int, int]  # 95%, for the simulation's own error
    status: str  # "simulated", or "extrapolated" if the size is too large for that
    message: str = ""
    # The error of this kernel's predictions from `risk_size` points, were the truth of another smoothness.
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
) -> SampleSize:
    """The number of training points at which the mean generalization error falls to `target_error`.

    The target is a mean squared error of the function, without the noise. The other arguments are those of
    `learning_curve`. Returns `at_least` (proved), `estimate`, its `interval`, a `status` and any `message`.
    `error_if` says what this kernel's predictions from `risk_size` points would suffer under each other
    smoothness. A target out of reach raises a ValueError that gives the reason.
    """
    problem = Problem.of(kernel, noise_variance, dimension, inputs, training_inputs)
    problem.require_noise()
    target_error, seed = checks.positive("target_error", target_error), checks.whole("seed", seed, least=0)
    if (target := target_error / problem.kernel.variance) >= 1:
        return SampleSize(0, 0, (0, 0), "simulated", "the kernel's variance is already within the target")
    try:
        at_least = planning.least_size(problem, target)
        found = planning.crossing(
            problem, spectrum(problem.shape, problem.weight), target, planning.THOROUGH, seed
        )
    except OutOfReachError as reason:
        raise ValueError(f"target_error {target_error:g} is out of reach: {reason}") from None
    estimate, low, high = (max(math.ceil(size), at_least) for size in found[:3])
    scales = problem.kernel.lengthscale, problem.kernel.variance
    truths = [replace(problem, kernel=named_kernel(name, *scales)) for name in SMOOTHNESSES]
    risk_size = min(estimate, _MOST_MISMATCHED)
    risks = dict(
        zip(SMOOTHNESSES, mismatched_errors(problem, truths, risk_size, seed=seed).tolist(), strict=True)
    )
    message = _joined(found.message, _pool_caveat(problem, estimate))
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
) -> xr.Dataset:
    """`sample_size` when the kernel and the noise are known only through the pilot rows X and values y.

    Returns, over `kernel`: `log_evidence` and its `weight`; the fitted `lengthscale`, `variance` and
    `noise_variance`; `at_least`, were those exact; the `estimate`, and a 95% interval from `interval_low`
    to `interval_high` that carries their uncertainty; and `error_if`, the error of that kernel's
    predictions from `risk_size` points under each `truth`. The variables that start with `overall_`
    average over the kernels by their weights. Sizes out of reach are infinite, with the reason in
    `message`. `inputs` defaults to the normal law with the mean and covariance of X.
    """
    X, y = _check_pilot(X, y)
    target_error, seed = checks.positive("target_error", target_error), checks.whole("seed", seed, least=0)
    names = list(dict.fromkeys([kernels] if isinstance(kernels, str) else kernels))
    if not names:
        raise ValueError("kernels is empty")
    inputs = Normal(X.mean(axis=0), np.atleast_2d(np.cov(X.T))) if inputs is None else inputs
    bases = [Problem.of(named_kernel(name), 1, None, inputs, training_inputs, X=X.shape[1]) for name in names]
    fits = [pilot.fit(base.shape, X, y, pilot_stream(seed=seed)) for base in bases]
    centres = [
        _with(base, *(np.median(part, axis=0) for part in fit[:3]))
        for base, fit in zip(bases, fits, strict=True)
    ]
    plans = [_plan(centre, fit, target_error, seed) for centre, fit in zip(centres, fits, strict=True)]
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
    return labelled(variables, target_error=target_error, pilot_rows=len(X), seed=seed, **laws)


def _check_pilot(X: ArrayLike, y: ArrayLike) -> tuple[Array, Array]:
    X, y = checks.points("X", X), checks.points("y", y)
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
    return X, y[:, 0]


def _with(problem: Problem, lengthscales: Array, variance: Any, noise_variance: Any) -> Problem:
    kernel = replace(problem.kernel, lengthscale=lengthscales, variance=variance)  # type: ignore[type-var]
    return replace(problem, kernel=kernel, noise_variance=float(noise_variance))


def _plan(centre: Problem, fit: pilot.Fit, target_error: float, seed: int) -> tuple[Array, float, str, str]:
    """A size for each draw of the parameters: the approximations', scaled to a simulation at the centre."""

    inputs = centre.inputs
    if isinstance(inputs, Points) and len(inputs.rows) > _MOST_ROUGH_POINTS:
        inputs = Points(pilot_stream(seed=seed).choice(inputs.rows, _MOST_ROUGH_POINTS, replace=False))

    def approximate(problem: Problem) -> float:
        problem = replace(problem, inputs=inputs)
        levels = rough_spectrum(problem.shape, problem.weight)
        return planning.approximate_size(levels, problem.noise, target_error / problem.kernel.variance)

    # On a grid of 5% steps many draws share a spectrum.
    lengthscales = np.exp(np.round(20 * np.log(fit.lengthscales / centre.kernel.lengthscale)) / 20)
    draws = zip(lengthscales * centre.kernel.lengthscale, fit.variances, fit.noise_variances, strict=True)
    sizes = np.array([approximate(_with(centre, *draw)) for draw in draws])
    at_least, status, message = 0.0, "simulated", ""
    if (target := target_error / centre.kernel.variance) < 1:
        at_least = math.inf
        try:
            at_least = planning.least_size(centre, target)
            levels = spectrum(centre.shape, centre.weight)
            found = planning.crossing(centre, levels, target, planning.QUICK, seed)
            sizes *= max(found.estimate, 1) / np.clip(approximate(centre), 1, planning.MOST_POINTS)
            status, message = found.status, _joined(found.message, _pool_caveat(centre, found.estimate))
        except OutOfReachError as reason:
            status, message = "out_of_reach", str(reason)
            sizes = np.full(len(sizes), np.inf) if centre.is_shifted else sizes
    return np.where(sizes > planning.MOST_POINTS, np.inf, np.ceil(sizes)), at_least, status, message


def _pool_caveat(problem: Problem, n: float) -> str:
    law = problem.inputs
    if isinstance(law, Points) and not problem.is_shifted and n > len(law.rows) / 10:
        return (
            f"training and test inputs are drawn from the same {len(law.rows):,} points and often coincide; "
            "if those are only a sample of your inputs, more data is needed"
        )
    return ""


def _joined(*messages: str) -> str:
    return "; ".join(filter(None, messages))
