"""The distances at which a fit's residuals agree, and so where the evidence may have another basin.

The statistic is the score test for adding an RBF kernel of small variance. One pass sorts the pairs of rows
into bins by distance, and the test at every lengthscale follows from the bins.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from gpexp.checks import Array

_MANTISSA, _BIAS = 52, 1023  # of a double, whose exponent numbers the bin of a squared distance
_NEGLIGIBLE = 1e-20  # of a residual; its fourth power must not underflow
_ROWS_AT_ONCE = 64
_MOST_INPUTS_TO_PAIR = 16
_FREQUENCIES_A_CYCLE = 8  # over the span of the rows


class Hint(NamedTuple):
    score: float  # about standard normal if nothing was missed
    length: float
    inputs: tuple[int, ...]


def hints(points: Array, residuals: Array, can_drop_inputs: bool) -> Iterator[Hint]:
    """Over all inputs; and if they may be dropped, over each and each pair, which the others would hide."""
    inputs, residuals = range(points.shape[1]), np.where(abs(residuals) > _NEGLIGIBLE, residuals, 0)
    sizes = {len(inputs)} | ({1, 1 + (len(inputs) <= _MOST_INPUTS_TO_PAIR)} if can_drop_inputs else set())
    for chosen in itertools.chain(*(itertools.combinations(inputs, size) for size in sorted(sizes))):
        lengths, scores = _scores(points[:, chosen], residuals)
        padded = np.r_[-np.inf, scores, -np.inf]
        for peak in np.flatnonzero((scores > padded[2:]) & (scores >= padded[:-2])):
            yield Hint(float(scores[peak]), float(lengths[peak]), chosen)


def strongest_period(x: Array, residuals: Array) -> float:
    """Of the periodogram, down to two rows a period."""
    cycles = np.arange(1, _FREQUENCIES_A_CYCLE * len(np.unique(x)) // 2) / _FREQUENCIES_A_CYCLE
    phases = 2j * np.pi * (x - x.min()) / (span := np.ptp(x) or 1.0)
    return float(span / max(cycles, key=lambda count: abs(np.exp(count * phases) @ residuals)))


def _scores(points: Array, residuals: Array) -> tuple[Array, Array]:
    """Lengthscales from below the least distance to the greatest, and the score of each."""
    sums, squares = np.zeros((2, 2 * _BIAS + 2))
    for start in range(0, len(points), _ROWS_AT_ONCE):
        own, onward = slice(start, start + _ROWS_AT_ONCE), slice(start, None)
        bins = cdist(points[own], points[onward], "sqeuclidean").view(np.int64).ravel() >> _MANTISSA
        products = np.outer(residuals[own], residuals[onward])
        products[:, :_ROWS_AT_ONCE] = np.triu(products[:, :_ROWS_AT_ONCE], 1)
        sums += np.bincount(bins, products.ravel(), len(sums))
        squares += np.bincount(bins, products.ravel() ** 2, len(sums))
    filled = np.flatnonzero(squares[:-1])
    distances = math.sqrt(2) * np.ldexp(1.0 * (filled > 0), filled - _BIAS)  # squared, in the middle of a bin
    lengths = distances[distances > 0] / 4
    with np.errstate(over="ignore"):
        kernel = np.exp(-distances / (2 * lengths[:, None]))
    return np.sqrt(lengths), kernel @ sums[filled] / np.sqrt(kernel**2 @ squares[filled])
