"""A Gaussian Markov chain, and whether a matrix is that of one, in whatever order its variables come."""

import math
from collections import deque
from dataclasses import dataclass, replace
from decimal import Context, Decimal, localcontext
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from gpexp.checks import EPSILON, Array, Indices

ROUNDING = 16 * EPSILON  # of a correlation, after the arithmetic that made it
_MOST_MISFIT = 2e-6  # it moves log P by about as much, which no sampler would beat
_NO_LINK = 1e-10  # a correlation that may be only noise between independent chains
_ROWS = 64  # checked at a time


@dataclass(frozen=True)
class Chain:
    """xᵢ = linkᵢ·xᵢ₋₁ + √innovationᵢ·εᵢ, and the user's variable orderᵢ is signᵢ·xᵢ times its scale.

    Each x has variance 1. The innovations are held beside the links, since 1 − link² would cancel.
    """

    order: Indices
    sign: Array
    link: Array  # never negative; 0 where an independent chain starts
    innovation: Array
    scale: Array  # in the user's order
    misfit: float = 0.0  # ‖cov(ε) − I‖, in Frobenius' norm, under the matrix that the chain was found in
    is_rounding: bool = False  # the misfit comes from the last binary digits of that matrix

    def __len__(self) -> int:
        return len(self.order)


def chain_of_correlation(correlation: Array) -> Chain | None:
    """In time N² if there is one. Nearly every other matrix is refused in time N."""
    if not _starts_as_chain(correlation):
        return None
    order = _path(correlation)
    link = np.r_[0, correlation[order[1:], order[:-1]]]
    innovation = (1 - link) * (1 + link)
    if innovation.min() <= 0:
        return None
    squares, largest = 0.0, 0.0
    for start in range(1, len(order), _ROWS):
        stop = min(start + _ROWS, len(order))
        rows = correlation[order[start - 1 : stop]].take(order[: stop - 1], axis=1)
        # Each innovation's covariance with the earlier variables, and then with the earlier innovations.
        left = np.tril(rows[1:] - link[start:stop, None] * rows[:-1], start - 1)
        largest = max(largest, float(np.abs(left).max()))
        left[:, 1:] -= link[1 : stop - 1] * left[:, :-1]
        squares += (
            2 * (1 / innovation[start:stop]) @ np.tril(left**2, start - 1) @ (1 / innovation[: stop - 1])
        )
        if largest > ROUNDING and squares > _MOST_MISFIT**2:
            return None
    squares += np.sum((4 * EPSILON / innovation) ** 2)  # the links' own last digits
    chain = _with_positive_links(order, link, innovation, np.ones(len(order)))
    return replace(chain, misfit=math.sqrt(squares), is_rounding=largest <= ROUNDING)


def chain_of_precision(precision: Any) -> Chain | None:
    """Of a symmetric sparse matrix, in time N. None also if the matrix is not positive definite."""
    matrix = sparse.csr_array(precision, dtype=float, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if np.diff(matrix.indptr).max() > 3:
        return None
    order = reverse_cuthill_mckee(matrix, symmetric_mode=True).astype(np.intp)
    matrix = matrix[order][:, order]
    if (np.abs(np.subtract(*matrix.nonzero())) > 1).any():
        return None
    beside = np.r_[0, matrix.diagonal(1)]
    if (pivots := _pivots(matrix.diagonal(), beside)) is None:
        return None
    slope, variance, variances = -beside / pivots, 0.0, []
    for each, pivot in zip(slope.tolist(), pivots.tolist(), strict=True):
        variances.append(variance := each * each * variance + 1 / pivot)
    if not np.isfinite(sd := np.sqrt(variances)).all():
        return None
    link = slope * np.r_[0, sd[:-1]] / sd
    return _with_positive_links(order, link, 1 / (pivots * variances), sd[np.argsort(order)])


def _pivots(diagonal: Array, beside: Array) -> Array | None:
    """Each variable's precision given those before it. In a long walk, many digits cancel here."""
    pivots, taken = [], Decimal(0)
    with localcontext(Context(prec=40)):
        for own, shared in zip(diagonal[::-1].tolist(), beside[::-1].tolist(), strict=True):
            if (pivot := Decimal(own) - taken) <= 0:
                return None
            pivots.append(float(pivot))
            taken = Decimal(shared) ** 2 / pivot
    return np.array(pivots[::-1])


def _with_positive_links(order: Indices, link: Array, innovation: Array, scale: Array) -> Chain:
    sign: Array = np.where(link < 0, -1.0, 1.0).cumprod()
    return Chain(order, sign, np.abs(link), innovation, scale)


def _starts_as_chain(correlation: Array) -> bool:
    """Of the first variable and its nearest, one must separate the other from any third."""
    first = correlation[0]
    nearest = correlation[np.abs(first[1:]).argmax() + 1]
    link = nearest[0]
    return bool(
        np.minimum(np.abs(first - link * nearest), np.abs(nearest - link * first)).max() < _MOST_MISFIT
    )


def _path(correlation: Array) -> Indices:
    """Grown at whichever end has the stronger link to a variable that is left."""
    is_left = np.ones(len(correlation))
    order: list[int] = []

    def strongest(end: int) -> tuple[float, int]:
        strengths = np.abs(correlation[end]) * is_left
        other = int(strengths.argmax())
        return strengths[other], other

    while len(order) < len(correlation):
        run = deque([int(is_left.argmax())])
        is_left[run[0]] = 0
        before = after = strongest(run[0])
        while max(before[0], after[0]) > _NO_LINK:
            if after[0] >= before[0]:
                run.append(new := after[1])
            else:
                run.appendleft(new := before[1])
            is_left[new] = 0
            before = strongest(run[0]) if before[1] == new else before
            after = strongest(run[-1]) if after[1] == new else after
        order += run
    return np.array(order)
