"""A kernel that is given as matrices: among the training rows, and between new rows and those.

So that the rest of the classifier can treat it as any other, a point is a row of covariances with all the
training rows, followed by its own variance and, for a training row, its number.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gpexp import checks
from gpexp.checks import Array
from gpexp.kernels.gram import require_covariances

_SWAMPING = 1e8  # leaves half the digits of a probability to tell the classes apart


@dataclass(frozen=True)
class Precomputed:
    def __call__(self, left: Array, right: Array) -> Array:
        return left.take(right[:, -1].astype(int), axis=1)

    def diag(self, X: Array) -> Array:
        return X[:, -2]


def is_precomputed(kernel: object) -> bool:
    return isinstance(kernel, str) and kernel == "precomputed"


def training_points(K: Array) -> Array:
    if K.shape[0] != K.shape[1]:
        raise ValueError(
            f"with kernel='precomputed', X must be the square matrix of the training rows' kernel; it has "
            f"shape {K.shape}"
        )
    require_covariances("the precomputed kernel X", K)
    return np.column_stack([(K + K.T) / 2, K.diagonal(), np.arange(len(K))])


def new_points(cross: Array, variances: Array) -> Array:
    return np.column_stack([cross, variances, np.zeros(len(cross))])


def new_variances(rows: int, diagonal: ArrayLike | None) -> Array:
    """k(x, x), which nothing else settles: a new row may have features that no training row has."""
    if diagonal is None:
        raise ValueError(
            "a precomputed kernel lacks k(x, x) of the new rows: pass it as diagonal=, here or (if it is one "
            "number) to the classifier; or use kernel=gpexp.Gram(K) with row numbers as X"
        )
    given = checks.real_array("diagonal", diagonal)
    if given.shape not in ((), (rows,)) or (given < 0).any():
        raise ValueError(f"diagonal must hold k(x, x), which is at least 0, for each of {rows} rows")
    return np.broadcast_to(given, rows)


def swamping_variance(training: Array) -> float:
    """A k(x, x) so large that the classes' probabilities rank as their latent means, which do not need it."""
    return _SWAMPING * (1 + float(training[:, -2].max()))
