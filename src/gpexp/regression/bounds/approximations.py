"""The continuous approximations of Sollich & Halees (2002). Despite their names, they are not bounds.

Both say that n points teach as much as eq. 17 promises for fewer, t·σ². The lower one has
n = t·(σ² + ε), and the upper one n = t·σ² + Σ ln(1 + tλ).
"""

import math

import numpy as np
from scipy.interpolate import CubicSpline

from gpexp.checks import Array, Indices
from gpexp.regression.bounds.averages import average_bounds
from gpexp.regression.problem import RegressionProblem
from gpexp.regression.shape import General
from gpexp.regression.spectra.spectrum import Spectrum, spectrum

_STEP = 0.1  # in log t


def continuous_sizes(levels: Spectrum, noise: float, t: Array) -> tuple[Array, Array]:
    """The n at which the lower and the upper approximation reach the error `levels.error(t)`."""
    return t * (noise + levels.error(t)), t * noise + 2 * levels.entropy(t)


def approximations(problem: RegressionProblem, sizes: Indices) -> dict[str, Array]:
    levels, noise, n = spectrum(problem.shape, problem.weight), problem.noise, np.maximum(sizes, 1)
    first, last = math.log(n[0] / (1 + noise)), math.log(n[-1] / noise)
    log_t = _STEP * np.arange(math.floor(first / _STEP) - 8, math.ceil(last / _STEP) + 9)
    log_error = CubicSpline(log_t, np.log(levels.error(np.exp(log_t))))
    dense = np.linspace(log_t[0], log_t[-1], 200 * len(log_t))
    prior = levels.shares.sum() if isinstance(problem.kernel, General) else 1
    results: dict[str, Array] = {}
    for name, reached in zip(("lower", "upper"), continuous_sizes(levels, noise, np.exp(log_t)), strict=True):
        at = np.interp(np.log(n), CubicSpline(log_t, np.log(reached))(dense), dense)
        error = np.where(sizes > 0, np.exp(log_error(at)), prior)
        results[f"{name}_continuous_approximation"] = problem.kernel.variance * error
    return results


def theory(problem: RegressionProblem, sizes: Indices) -> dict[str, Array]:
    """Everything that is known of a learning curve without simulating it."""
    return average_bounds(problem, sizes) | (approximations(problem, sizes) if problem.is_plain else {})
