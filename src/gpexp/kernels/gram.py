"""A kernel given as a matrix, and the test of whether a matrix holds covariances."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lapack

from gpexp import checks
from gpexp.checks import Array, Indices
from gpexp.input_names import Names, agreed_names, names_along, positions
from gpexp.kernels.algebra import Kernel

ROUNDING = 1e-6  # in a correlation: enough for single precision, or for six digits in a file


class Gram(Kernel):
    """A kernel given by its matrix on a fixed set of items, such as images, graphs or molecules.

    A point is then a row number, from 0. Unless `inputs` lists some rows, all are equally likely.

    Parameters
    ----------
    K : (N, N) array or data frame
        The covariance of each pair of items: symmetric and positive semi-definite, to within rounding.

    Examples
    --------
    >>> import gpexp
    >>> kernel = gpexp.Gram([[2, 1, 0], [1, 2, 1], [0, 1, 2]])
    >>> gpexp.bayes_errors(kernel, [1, 0], noise_variance=0.5).generalization_error.values.round(3)
    array([1.2  , 0.762])
    """

    def __init__(self, K: ArrayLike) -> None:
        matrix = checks.real_array("K", K)
        if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.size:
            raise ValueError(f"K must be a square matrix; it has shape {matrix.shape}")
        rows, columns = names_along(K, 0), names_along(K, 1)
        if rows and columns and set(rows) == set(columns):
            matrix = matrix[:, positions(columns, agreed_names({"K's rows": rows, "its columns": columns}))]
        require_covariances("K", matrix)
        self._matrix, self._labels = (matrix + matrix.T) / 2, rows

    def _rows(self, X: Array) -> Indices:
        rule = f"a point of this Gram kernel is one row number, from 0 to {len(self._matrix) - 1}"
        if X.shape[1] != 1:
            raise ValueError(f"{rule}, but these points have {X.shape[1]} columns")
        x = X[:, 0]
        if (bad := (x < 0) | (x >= len(self._matrix)) | (x != np.round(x))).any():
            raise ValueError(f"{rule}, not {x[bad][0]:g}")
        return x.astype(np.int64)

    def _between(self, left: Array, right: Array | None, names: Names) -> Array:
        return self._matrix[np.ix_(self._rows(left), self._rows(left if right is None else right))]

    def _diagonal(self, X: Array, names: Names) -> Array:
        return self._matrix.diagonal()[self._rows(X)]

    def __repr__(self) -> str:
        return f"Gram({len(self._matrix)} rows)"


def require_covariances(what: str, matrix: Array, where: str = "") -> None:
    """Judged as correlations, so that a point of large variance hides no fault among the others."""
    variances = matrix.diagonal()
    least = 1e-8 * np.abs(matrix).max() or 1.0
    if variances.min() < -ROUNDING * least:
        raise ValueError(
            f"{what} is not positive semi-definite{where}: it has a variance of {variances.min():.3g}"
        )
    units = np.sqrt(np.maximum(variances, least))
    correlation = matrix / units / units[:, None]
    if np.abs(correlation - correlation.T).max() > 10 * ROUNDING:
        raise ValueError(f"{what} is not symmetric{where}")
    np.fill_diagonal(correlation, correlation.diagonal() + ROUNDING * len(matrix) ** 0.5)
    if failed_at := lapack.dpotrf(correlation.T, lower=True, overwrite_a=True)[1]:
        value = np.linalg.eigvalsh(matrix[: 2 * failed_at + 256, : 2 * failed_at + 256])[0]
        raise ValueError(
            f"{what} is not positive semi-definite{where}: it gives a covariance matrix with the eigenvalue "
            f"{value:.3g}"
        )
