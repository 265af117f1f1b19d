"""Where the inputs are a list of points: which of its rows a design has used, and which are held out."""

import numpy as np

from gpexp.checks import Array, Indices


def matching_rows(X: Array, points: Array) -> Indices:
    """Which row each training point is, or −1. Equal rows are taken in turn."""
    if np.array_equal(X, points[: len(X)]):
        return np.arange(len(X))
    alike = np.flatnonzero(np.isin(points[:, 0], X[:, 0]))
    places: dict[bytes, list[int]] = {}
    for row, point in zip(alike.tolist(), points[alike] + 0.0, strict=True):  # −0 becomes 0
        places.setdefault(point.tobytes(), []).append(row)
    rows = []
    for point in X + 0.0:
        equal = places.get(point.tobytes(), [-1])
        rows.append(equal[0])
        equal.append(equal.pop(0))
    return np.array(rows)


def first_uses(rows: Indices) -> Array:
    """1 for each training point that is the first to use its row, and else 0."""
    found, firsts = np.unique(rows, return_index=True)
    return np.bincount(firsts[found >= 0], minlength=len(rows)).astype(float)


def held_out_mean(total: Array, count: Array) -> Array:
    """NaN where no row is left."""
    return np.maximum(total, 0) / np.where(count > 0, count, np.nan)
