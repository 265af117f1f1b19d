"""Eq. 8 for the RBF kernel under a normal or a uniform weight."""

import math

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import erf, erfc

from gpexp.checks import EPSILON, Array
from gpexp.kernels.standard import floored_exp
from gpexp.regression.errors.posterior import Integral, NestedPosterior, remaining
from gpexp.regression.spectra.product_basis import growing_bases
from gpexp.regression.weights import Cuboid, Gaussian

_BATCH = 128  # eigenfunctions between two tests of the remainder
_MOST_EIGENFUNCTIONS = 2**18  # which bounds the time; the error then says what is left
_MOST_TABULATED = 10**8  # doubles on a line, where all functions are held at once


def by_normal_overlap(posterior: NestedPosterior, weight: Gaussian, tolerance: float) -> Integral:
    """Along an axis of deviation s, Qᵢⱼ = (1 + 2s²)^(−½) exp(−(xᵢ² + xⱼ² + s²(xᵢ − xⱼ)²)/(2 + 4s²))."""
    squares = np.square(weight.widths)
    envelope = floored_exp(-(posterior.X**2) @ (1 / (2 + 4 * squares)) - np.log1p(2 * squares).sum() / 4)
    X = posterior.X * np.sqrt(squares / (2 + 4 * squares))

    def overlap(rows: slice) -> Array:
        block = cdist(X[rows], X[: rows.stop], "sqeuclidean")
        floored_exp(np.negative(block, out=block))
        block *= envelope[rows, None]
        block *= envelope[: rows.stop]
        return block

    return posterior.integrate_overlap(overlap)


def by_uniform_overlap(posterior: NestedPosterior, weight: Cuboid, tolerance: float) -> Integral:
    """Along an axis on [−h, h], Qᵢⱼ = √π/4h exp(−(xᵢ − xⱼ)²/4) (erf(h − m) + erf(h + m)), m the midpoint."""
    X = posterior.X

    def overlap(rows: slice) -> Array:
        block = floored_exp(-0.25 * cdist(X[rows], X[: rows.stop], "sqeuclidean"))
        for x, half in zip(X.T, weight.widths, strict=True):
            middle = np.abs(x[rows, None] + x[: rows.stop]) / 2
            inside = (
                erf(half - middle) + erf(half + middle)
                if half < 1
                else erfc(middle - half) - erfc(middle + half)
            )
            block *= math.sqrt(math.pi) / (4 * half) * inside
        return block

    value, error = posterior.integrate_overlap(overlap)
    # Outside a short interval the two error functions cancel.
    lost = sum(1 / half for x, half in zip(X.T, weight.widths, strict=True) if np.abs(x).max() > half)
    return Integral(value, (math.sqrt(X.shape[1]) + lost) * error)


def by_eigenfunctions(posterior: NestedPosterior, weight: Gaussian | Cuboid, tolerance: float) -> Integral:
    """Q = Σ λₖ² φₖφₖᵀ, applied through its root so that the condition number is not squared.

    The terms left out sum to at most the next eigenvalue times the degrees of freedom that the
    terms taken do not account for. That bound ends the sum.
    """
    n = len(posterior.X)
    most = _MOST_EIGENFUNCTIONS if len(weight.widths) > 1 else _MOST_TABULATED // n
    # No n points bring the error below σ²/(σ² + n), so eigenvalues this small cannot matter.
    negligible = 0.1 * tolerance * posterior.noise / (posterior.noise + n) / posterior.degrees_of_freedom[-1]
    for basis in growing_bases(weight, most):
        if basis.eigenvalues[-1] <= negligible:
            break
    gain, explained = np.zeros((2, n))
    for eigenvalues, functions in basis.batches(posterior.X, _BATCH):
        gains = posterior.gains(functions)
        gain += eigenvalues @ gains
        explained += gains.sum(axis=0)
        value = remaining(gain)
        remainder = eigenvalues[-1] * np.abs(posterior.degrees_of_freedom - np.cumsum(explained))
        if (remainder <= 0.1 * tolerance * value + EPSILON).all():
            break
    return Integral(value, remainder + posterior.rounding_error(value))
