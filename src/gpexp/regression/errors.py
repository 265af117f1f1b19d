"""The three Bayes errors of one design, and the one place that picks how eq. 8 is integrated."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

from gpexp.checks import AccuracyWarning, Array, Indices, require_memory
from gpexp.kernels import RBF, Stationary
from gpexp.regression import mixture, quadrature, rbf
from gpexp.regression.posterior import Integral, Posterior
from gpexp.streams import training_inputs

LEAST_NOISE = 1e-10  # relative to the kernel's variance; below it, rounding in K swamps the errors

Route = Callable[[Posterior, float], Integral]


class Errors(NamedTuple):
    """One value for each size of the training set."""

    training_error: Array
    generalization_error: Array
    entropic_error: Array
    integration_error: Array


def check_problem(kernel: Stationary, n: int, dimension: int, noise_variance: float) -> None:
    """Refuse what cannot be computed, before anything large is allocated."""
    require_memory(f"n = {n:,} training points", n * (n + 2 * dimension + 4000))
    if noise_variance < LEAST_NOISE * kernel.variance:
        raise ValueError(
            f"noise_variance must be at least {LEAST_NOISE:g} times the kernel's variance, "
            f"not {noise_variance:g}: below that, rounding swamps the errors"
        )


def design_errors(kernel: Stationary, X: Array, noise_variance: float) -> Errors:
    """The errors after the first 1, 2, … points of X."""
    posterior = Posterior(kernel, X, noise_variance / kernel.variance)
    value, error = _generalization_error(posterior)
    scale = kernel.variance
    return Errors(scale * posterior.training_error, scale * value, posterior.entropic_error, scale * error)


def draw_errors(
    kernel: Stationary, sizes: Indices, *, noise_variance: float, dimension: int, seed: int, draw: int
) -> Errors:
    """The errors of one random design at the given sizes, which ascend."""
    X = training_inputs(int(sizes[-1]), seed=seed, dimension=dimension, draw=draw)
    return Errors(*(values[sizes - 1] for values in design_errors(kernel, X, noise_variance)))


def _plan(posterior: Posterior) -> tuple[float, list[Route]]:
    """The relative accuracy that the manual promises, and the routes to it from cheapest to most robust."""
    if isinstance(posterior.kernel, RBF):
        return 1e-8 * max(1, 0.01 / posterior.noise) ** (2 / 3), [rbf.by_closed_form, rbf.by_eigenfunctions]
    if posterior.X.shape[1] == 1:
        return 1e-5, [mixture.by_scale_mixture, quadrature.by_panels]
    return 5e-3, [mixture.by_scale_mixture, quadrature.by_sobol_points]


def _generalization_error(posterior: Posterior) -> Integral:
    tolerance, routes = _plan(posterior)
    attempts = []
    for route in routes:
        attempts.append(route(posterior, tolerance))
        if attempts[-1].relative_error <= tolerance:
            return attempts[-1]
    best = min(attempts, key=lambda attempt: attempt.relative_error)
    warnings.warn(
        f"the generalization error may be off by {best.relative_error:.1e} (relative), more than the usual "
        f"{tolerance:.1e}; see integration_error",
        AccuracyWarning,
        stacklevel=4,
    )
    return best
