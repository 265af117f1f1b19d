"""The RBF kernel under N(0, I): its closed-form overlap and its eigenfunctions (Zhu et al. 1997)."""

import math
from collections.abc import Iterator
from itertools import combinations_with_replacement, count, islice

import numpy as np
from scipy.spatial.distance import cdist

from gpexp.checks import EPSILON, Array, Indices
from gpexp.kernels import floored_exp
from gpexp.regression.posterior import Integral, Posterior, remaining

_BATCH = 128
_MOST_EIGENFUNCTIONS = 250_000


def geometric_spectrum(lengthscale: float) -> tuple[float, float]:
    """a and b of the one-dimensional eigenvalues a·bᵏ."""
    a = 2 / (1 + math.sqrt(1 + 4 / lengthscale**2))
    return a, (a / lengthscale) ** 2


def by_closed_form(posterior: Posterior, tolerance: float) -> Integral:
    """Qᵢⱼ = (λ²/(λ²+2))^(D/2) exp(−‖xᵢ−xⱼ‖²/4λ² − ‖(xᵢ+xⱼ)/2‖²/(λ²+2))."""
    X, square = posterior.X, posterior.kernel.lengthscale**2
    envelope = floored_exp(-np.sum(X**2, axis=1) / (2 * square + 4) - X.shape[1] / 4 * math.log1p(2 / square))

    def overlap(rows: slice) -> Array:
        block = cdist(X[rows], X[: rows.stop], "sqeuclidean")
        block *= -0.5 / (square * (square + 2))
        floored_exp(block)
        block *= envelope[rows, None]
        block *= envelope[: rows.stop]
        return block

    return posterior.integrate_overlap(overlap)


def by_eigenfunctions(posterior: Posterior, tolerance: float) -> Integral:
    """Q = Σ λₖ² φₖφₖᵀ, applied factor by factor so that the condition number is not squared.

    The terms left out sum to at most the next eigenvalue times the degrees of freedom that the
    terms taken do not account for. That bound ends the sum.
    """
    n, dimension = posterior.X.shape
    a, b = geometric_spectrum(posterior.kernel.lengthscale)
    recurrence = _scaled_eigenfunctions(posterior.X.T, a, b)
    by_order: list[Array] = []
    orders = _orders(dimension)
    gain, explained = np.zeros((2, n))
    for _ in range(_MOST_EIGENFUNCTIONS // _BATCH):
        batch = np.array(list(islice(orders, _BATCH)))
        by_order.extend(islice(recurrence, max(0, batch.max() + 1 - len(by_order))))
        functions = np.array([math.prod(by_order[k][axis] for axis, k in enumerate(row)) for row in batch])
        eigenvalues = a**dimension * b ** batch.sum(axis=1)
        gains = posterior.gains(functions)
        gain += eigenvalues @ gains
        explained += gains.sum(axis=0)
        value = remaining(gain)
        remainder = eigenvalues[-1] * np.abs(posterior.degrees_of_freedom - np.cumsum(explained))
        if (remainder <= 0.1 * tolerance * value + EPSILON).all():
            break
    return Integral(value, remainder + posterior.rounding_error(value))


def _orders(dimension: int) -> Iterator[Indices]:
    """The Hermite order along each axis, for every eigenfunction, by falling eigenvalue."""
    for degree in count():
        for cuts in combinations_with_replacement(range(degree + 1), dimension - 1):
            yield np.diff((0, *cuts, degree))


def _scaled_eigenfunctions(x: Array, a: float, b: float) -> Iterator[Array]:
    """√λₖ φₖ(x) for k = 0, 1, …, by the normalised Hermite recurrence.

    The Gaussian factor is carried as a logarithm: far out it underflows while high orders are of size 1.
    """
    stretch = (1 + b) / a
    log_scale = 0.25 * math.log(stretch * a**2) - b / (2 * a) * x**2
    slope = math.sqrt(stretch * b) * x
    previous, current = np.zeros_like(x), np.ones_like(x)
    for k in count():
        yield current * floored_exp(log_scale.copy())
        previous, current = current, (slope * current - b * math.sqrt(k) * previous) / math.sqrt(k + 1)
        size = np.maximum(np.abs(current), 1)
        previous, current, log_scale = previous / size, current / size, log_scale + np.log(size)
