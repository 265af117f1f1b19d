"""What a singular covariance does to a box: variables may coincide, and the box may miss the support."""

import numpy as np
from scipy import sparse
from scipy.linalg import lapack, solve_triangular
from scipy.optimize import linprog

from gpexp.checks import EPSILON
from gpexp.orthant.box import Box

_SAME = 1 - 8 * EPSILON
_LEAST_TRUE_PIVOT, _MOST_ZERO_PIVOT = 1e-9, 1e-12


def simplify(box: Box) -> Box | None:
    """The same probability with no variable twice; None if that probability is 0."""
    box = _merge_copies(box)
    return None if (box.width <= 0).any() or _misses_support(box) else box


def _merge_copies(box: Box) -> Box:
    """Variables with a correlation of ±1 are one variable, which must meet all their limits."""
    first = np.argmax(np.abs(box.correlation) >= _SAME, axis=1)
    lower, upper, width = box.lower.copy(), box.upper.copy(), box.width.copy()
    copies = first < np.arange(len(box))
    for copy in np.flatnonzero(copies)[::-1]:
        kept = first[copy]
        low, high = lower[copy], upper[copy]
        if box.correlation[copy, kept] < 0:
            low, high = -high, -low
        nested = (low >= lower[kept] and high <= upper[kept]) or (low <= lower[kept] and high >= upper[kept])
        lower[kept], upper[kept] = max(lower[kept], low), min(upper[kept], high)
        width[kept] = min(width[kept], width[copy]) if nested else upper[kept] - lower[kept]
    return Box(box.correlation, lower, upper, width, box.origin).select(~copies)


def _misses_support(box: Box) -> bool:
    """Whether no point of the support is strictly inside, by linear programming.

    Only a clear gap in the pivots counts as a lower rank. Where they fade gradually, as for smooth kernels,
    the support is everything and rounding hides how thinly.
    """
    if (box.lower < 0).all() and (box.upper > 0).all():
        return False
    size = len(box)
    factor, order, rank, _ = lapack.dpstrf(box.correlation, lower=True, tol=_MOST_ZERO_PIVOT)
    if rank == size or factor[rank - 1, rank - 1] ** 2 < _LEAST_TRUE_PIVOT:
        return False
    dependence = solve_triangular(factor[:rank, :rank], factor[rank:, :rank].T, lower=True, trans="T").T
    left_over = 1 - np.einsum("ij,ij->i", factor[rank:, :rank], factor[rank:, :rank])
    if (left_over > 8 * EPSILON * (1 + np.einsum("ij,ij->i", dependence, dependence))).any():
        return False  # thin, but more than rounding
    variables = sparse.vstack([sparse.eye(rank), dependence], format="csr")
    box = box.select(order - 1)
    # Maximise the margin to every finite limit, as a share of the width where that is under 1.
    limits, rows = np.r_[-box.lower, box.upper], sparse.vstack([-variables, variables])
    rows = sparse.hstack([rows, np.tile(np.minimum(box.width, 1), 2)[:, None]], format="csr")
    finite = np.isfinite(limits)
    solution = linprog(np.r_[np.zeros(rank), -1], rows[finite], limits[finite], bounds=(None, None))
    infeasible = solution.status == 2
    return infeasible or (solution.status == 0 and solution.x[-1] <= 1e-12)
