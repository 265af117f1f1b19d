"""What a singular covariance does to a box: variables may coincide, and limits may leave each other no room.

Limits that leave none, to within rounding, force equalities. The probability is then 0, as it is where
lower == upper, and moments and draws are those given the equalities.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack, solve_triangular
from scipy.optimize import linprog

from gpexp.checks import EPSILON, Array, Indices
from gpexp.covariance.constants import slack_of_sums
from gpexp.covariance.dense import first_copies
from gpexp.orthant.box import Box

_LEAST_TRUE_PIVOT, _MOST_ZERO_PIVOT = 1e-9, 1e-12  # a rank is clear only if no pivot lies between these
_TELLING_WIDTH = 1e-5  # over which a near copy is as good as a copy
_LARGER_TERMS = 1e3  # a limit may be a difference of terms so many times larger, up to a deviation
THIN = 5e-5  # deviations of play, under which a region is magnified
_AMPLE = 0.25  # a margin; a variable's own two limits leave it 0.5
_LEAST_SLOPE = 1e-9  # of one variable on another; the solver ignores smaller ones


class Room(NamedTuple):
    """A box with no variable twice, and the limits that press hardest against each other."""

    box: Box
    faces: Indices = np.empty(0, np.int64)  # 2·place for a variable's lower limit, and 1 more for its upper
    play: Array = np.empty(0)  # the farthest that each can be from it, in deviations; negative if none can
    doubt: float = 0.0  # if three or more leave a thin region: what their rounding could do to log P

    @property
    def is_closed(self) -> bool:
        return bool((self.play <= 0).any())


class _Dependence(NamedTuple):
    """All variables as sums of independent ones, with the relative error of the slopes."""

    slopes: sparse.csr_array
    error: float


def room(box: Box, scale: Array, slack: Array, epsilon: float, rows: Array | None) -> Room:
    """`scale`, `slack` and the `rows` of constraints that made them are of all the user's variables."""
    merged, sources, has_near_copies = _merge_copies(box)
    if max(merged.lower.max(), -merged.upper.min()) < -THIN:  # the mean is well inside
        return Room(merged)
    limits = np.c_[-box.lower, box.upper]
    finite = np.where(np.isfinite(limits), np.abs(limits), 0)
    finite += np.minimum(finite, 1 / _LARGER_TERMS) * _LARGER_TERMS
    slack = (slack[box.places] / scale[box.places])[:, None] + slack_of_sums(finite, epsilon)
    faces, slack = 2 * box.places[sources // 2] + sources % 2, slack.ravel()[sources]
    is_shared = sources[:, 0] // 2 != sources[:, 1] // 2
    play = _beyond(merged.width[is_shared], slack[is_shared].sum(axis=1))
    found = Room(merged, faces[is_shared].ravel(), np.repeat(play, 2))
    if found.is_closed or has_near_copies:
        return found
    dependence = _dependence(merged.correlation)
    if dependence is None and rows is not None:
        dependence = _dependence_of_rows(rows[merged.places] / scale[merged.places, None])
    if dependence is None or dependence.slopes.shape[1] == len(merged):
        return found
    weights, ends = _pressed(merged, dependence.slopes, epsilon), np.c_[-merged.lower, merged.upper]
    if weights is None:
        return Room(merged, faces[0], np.full(2, -np.inf))
    own, ends, faces = weights[weights > 0], ends[weights > 0], faces[weights > 0]
    slack = own @ (slack[weights > 0] + dependence.error * np.abs(ends))
    play = _beyond(own @ ends, slack) / own
    doubt = len(own) * slack / (own @ ends) if 0 < play.min(initial=1) < THIN else 0.0
    return Room(merged, np.r_[found.faces, faces], np.r_[found.play, play], float(doubt))


def without_idle_limits(box: Box) -> Box:
    """Of the limits that copies put on one side, only the first of the nearest stays."""
    is_kept = np.zeros(2 * len(box), bool)
    is_kept[_merge_copies(box)[1]] = True
    lower, upper = np.where(is_kept.reshape(-1, 2), np.c_[box.lower, box.upper], [-np.inf, np.inf]).T.copy()
    return Box(
        box.correlation, lower, upper, np.where(np.isfinite(lower - upper), box.width, np.inf), box.origin
    )


def _beyond(gap: Array, slack: Array) -> Array:
    return np.where(np.abs(gap) <= slack, 0.0, gap)


def _merge_copies(box: Box) -> tuple[Box, Indices, bool]:
    """Variables with a correlation of ±1 are one variable, which must meet all their limits.

    Also gives the faces that the limits came from, and whether any near copies had to be kept apart.
    """
    lower, upper, width = box.lower.copy(), box.upper.copy(), box.width.copy()
    sources, is_kept = np.arange(2 * len(box)).reshape(-1, 2), np.ones(len(box), bool)
    copies, firsts = first_copies(box.correlation)
    for copy, kept in zip(copies[::-1], firsts[::-1], strict=True):
        low, high, own = lower[copy], upper[copy], sources[copy]
        if box.correlation[copy, kept] < 0:
            low, high, own = -high, -low, own[::-1]
        nested = (low >= lower[kept] and high <= upper[kept]) or (low <= lower[kept] and high >= upper[kept])
        both = min(width[kept], width[copy]) if nested else min(upper[kept], high) - max(lower[kept], low)
        if abs(both) > _TELLING_WIDTH or abs(box.correlation[copy, kept]) >= 1:
            sources[kept] = np.where([low > lower[kept], high < upper[kept]], own, sources[kept])
            lower[kept], upper[kept], width[kept] = max(lower[kept], low), min(upper[kept], high), both
            is_kept[copy] = False
    merged = Box(box.correlation, lower, upper, width, box.origin).select(is_kept)
    return merged, sources[is_kept], bool(is_kept[copies].any())


def _dependence(correlation: Array) -> _Dependence | None:
    """None unless the rank is clear.

    Where the pivots fade gradually, as for smooth kernels, the support is everything and rounding hides how
    thinly.
    """
    root, order, rank, _ = lapack.dpstrf(correlation, lower=True, tol=_MOST_ZERO_PIVOT)
    if (pivot := root[rank - 1, rank - 1] ** 2) < _LEAST_TRUE_PIVOT:
        return None
    rest = root[rank:, :rank]
    slopes = solve_triangular(root[:rank, :rank], rest.T, lower=True, trans="T").T if len(rest) else rest
    left_over = 1 - np.einsum("ij,ij->i", rest, rest)
    if (left_over > 8 * EPSILON * (1 + np.einsum("ij,ij->i", slopes, slopes))).any():
        return None  # thin, but more than rounding
    stacked = sparse.vstack([sparse.eye_array(rank), sparse.csr_array(slopes)], format="csr")
    return _Dependence(stacked[np.argsort(order)], 8 * EPSILON / pivot)


def _dependence_of_rows(rows: Array) -> _Dependence | None:
    """Constraints that depend on each other do so under any covariance."""
    lengths = np.linalg.norm(rows, axis=1)
    unit = rows / lengths[:, None]
    if (found := _dependence(unit @ unit.T)) is None:
        return None
    slopes = sparse.diags_array(lengths) @ found.slopes
    return found._replace(slopes=slopes @ sparse.diags_array(1 / abs(slopes).max(axis=0).toarray().ravel()))


def _pressed(box: Box, slopes: sparse.csr_array, epsilon: float) -> Array | None:
    """Weights for the faces that bound the widest margin to all limits; None if no point is near the box.

    The weighted sum of the distances from those faces is the same at every point of the support.
    """
    slopes = slopes.multiply(abs(slopes) > max(_LEAST_SLOPE, slack_of_sums(np.ones(()), epsilon)))
    limits = np.c_[-box.lower, box.upper]
    finite, rank, weights = np.isfinite(limits), slopes.shape[1], np.zeros(limits.shape)
    margins = np.repeat(np.minimum(box.width, 1), 2)[:, None]  # as a share of the width, if that is under 1
    rows = sparse.hstack([sparse.kron(slopes, [[-1], [1]]), margins], format="csr")[finite.ravel()]
    bounds = [(None, None)] * rank + [(None, _AMPLE)]
    solution = linprog(np.r_[np.zeros(rank), -1], rows, limits[finite], bounds=bounds)
    if solution.status == 2:
        return None
    if solution.status == 0 and solution.x[-1] < _AMPLE:
        weights[finite] = -solution.ineqlin.marginals
    return np.where(weights > _LEAST_SLOPE * weights.max(), weights, 0)
