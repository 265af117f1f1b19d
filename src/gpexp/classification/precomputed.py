"""A kernel that is given as matrices: among the training rows, and between new rows and those.

So that the rest of the classifier can treat it as any other, a point is a row of covariances with all the
training rows, followed by its own variance and, for a training row, its number.
"""

from __future__ import annotations

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lapack, solve_triangular

from gpexp import checks
from gpexp.checks import Array
from gpexp.gram import ROUNDING, require_covariances

_HARMLESS = 2e-3  # of the variance of z; an error of this size moves a probability by under 3e-4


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


def new_variances(cross: Array, diagonal: ArrayLike | None, training: Array) -> Array:
    """k(x, x), which the matrix between new rows and training rows does not hold."""
    known = training[:, -2]
    if diagonal is not None:
        given = checks.real_array("diagonal", diagonal)
        if given.shape not in ((), (len(cross),)) or (given < 0).any():
            raise ValueError(
                f"diagonal must hold k(x, x), which is at least 0, for each of {len(cross)} rows"
            )
        return np.broadcast_to(given, len(cross))
    if np.ptp(known) <= ROUNDING * known.max():
        return np.full(len(cross), known.mean())
    return _inferred(cross, training[:, :-2])


def _inferred(cross: Array, K: Array) -> Array:
    """The variance that the training rows explain, and the share of theirs that they leave each other.

    That share is 0 for a kernel of low rank, such as the linear one, so the result is then exact.
    """
    scale = np.sqrt(np.maximum(K.diagonal(), 1e-300))
    ridge, correlation = 1e-10, K / scale / scale[:, None]
    while (result := lapack.dpotrf(correlation + ridge * np.eye(len(K)), lower=True))[1]:
        ridge *= 100  # rounding, as in single precision
    inverse = lapack.dtrtri(result[0], lower=True)[0]
    unexplained = np.maximum(1 / np.sum(inverse**2, axis=0) - ridge, 0) * K.diagonal()
    if np.mean(unexplained) > _HARMLESS:
        warnings.warn(
            "the precomputed kernel's diagonal varies, so k(x, x) of the new rows had to be estimated; for "
            "exact probabilities pass it as diagonal=, or normalise the kernel",
            checks.AccuracyWarning,
            stacklevel=4,
        )
    parts = np.array_split(cross, 1 + len(cross) // 256)
    solved = (solve_triangular(result[0], (part / scale).T, lower=True) for part in parts)
    return np.concatenate([np.sum(part**2, axis=0) for part in solved]) + np.median(unexplained)
