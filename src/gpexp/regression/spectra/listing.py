"""A spectrum as users want it: eigenvalues from the largest down, each with its multiplicity and its error.

The bounds need only sums over the spectrum, so `Spectrum` may hold levels that are no eigenvalues.
"""

from typing import NamedTuple

import numpy as np

from gpexp.checks import EPSILON, Array
from gpexp.kernels.standard import RBF, Matern
from gpexp.regression.nodes import oscillates
from gpexp.regression.shape import Shape
from gpexp.regression.spectra.matern_spectrum import BIN
from gpexp.regression.spectra.product_basis import has_product_basis, product_basis
from gpexp.regression.spectra.ritz import ritz
from gpexp.regression.spectra.spectrum import Spectrum, spectrum
from gpexp.regression.weights import Gaussian, Symmetric, Weight

_EXACT_PRODUCTS = 4096  # listed one by one, more than anyone reads
_GRID_REACH = 0.5  # relative: how far from a product the grid that holds it may put its share
_CHANCE = 0.1  # relative: three standard errors of an eigenvalue, on nodes that are as good as random
_NEGLIGIBLE_TRACE = 1e-13  # about rounding


class Listing(NamedTuple):
    eigenvalue: Array
    multiplicity: Array
    eigenvalue_error: Array
    unlisted_trace: float


def listing(shape: Shape, weight: Weight) -> Listing:
    levels = spectrum(shape, weight)
    values, shares = _descending(levels.eigenvalues, levels.shares)
    if isinstance(shape, RBF) and isinstance(weight, Symmetric) and levels.cruder:
        values, shares, relative = _products(shape, weight, values, shares)
    else:
        relative = _relative_errors(levels, values, shares)
        if isinstance(shape, Matern) and isinstance(weight, Gaussian) and levels.relative_error < BIN**2:
            relative += BIN  # found in frequency space, where neighbours are merged
        if oscillates(shape, weight) and not ritz(shape, weight):
            relative += _CHANCE

    first = np.flatnonzero(np.diff(np.log(values), prepend=np.inf) < -1e-11)  # of each run of equal ones
    values, shares, relative = values[first], np.add.reduceat(shares, first), relative[first]
    kept = np.cumsum(shares[::-1])[::-1] > _NEGLIGIBLE_TRACE
    values, shares, relative = values[kept], shares[kept], relative[kept]
    counts = shares / values
    counts = np.where(np.abs(counts - counts.round()) < 1e-9 * counts, counts.round(), counts)
    errors = (relative + 1e-11) * values + min(levels.rounding, 32 * EPSILON)
    return Listing(values, counts, errors, max(float(levels.shares.sum() - shares.sum()), 0))


def _descending(values: Array, shares: Array) -> tuple[Array, Array]:
    """Without those whose multiplicity would overflow."""
    order = np.argsort(-values, kind="stable")
    order = order[(values[order] > 1e-290) & (shares[order] > 0)]
    return values[order], shares[order]


def _relative_errors(levels: Spectrum, values: Array, shares: Array) -> Array:
    """The change from each cruder spectrum at the same rank, or at any before it."""
    counts, relative = shares / values, np.full(len(values), levels.relative_error)
    ranks = np.cumsum(counts) - counts / 2
    for other in levels.cruder:
        theirs, their_shares = _descending(other.eigenvalues, other.shares)
        at_rank = np.append(theirs, 0)[np.searchsorted(np.cumsum(their_shares / theirs), ranks)]
        relative += np.maximum.accumulate(np.abs(at_rank - values) / np.maximum(at_rank, values))
    return relative


def _products(shape: Shape, weight: Weight, grid: Array, shares: Array) -> tuple[Array, Array, Array]:
    """The leading products one by one, and below them the grid, scaled to the trace that is left."""
    head, left = np.empty(0), float(shares.sum())
    if has_product_basis(shape, weight):
        basis = product_basis(weight, _EXACT_PRODUCTS)
        head, left = basis.eigenvalues[basis.eigenvalues > 1e-290], basis.leftover
    below = grid < head.min(initial=np.inf)
    tail = shares[below] * (min(left, 1) / max(shares[below].sum(), 1e-300))
    relative = np.r_[np.full(len(head), 1e-10), np.full(len(tail), _GRID_REACH)]
    return np.r_[head, grid[below]], np.r_[head, tail], relative
