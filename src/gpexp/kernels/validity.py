"""Whether a matrix holds covariances."""

import numpy as np
from scipy.linalg import lapack

from gpexp.checks import Array

ROUNDING = 1e-6  # in a correlation: enough for single precision, or for six digits in a file
_NEGLIGIBLE = 1e-8  # of the largest entry; a smaller variance may be all rounding, and is no unit to judge by


class NotFinite(ValueError):
    """The kernel overflowed, or is not defined."""


def require_finite(kernel: object, matrix: Array, left: Array, right: Array) -> Array:
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        what = "NaN" if np.isnan(matrix[row, column]) else "an infinite value"
        first, second = (np.array2string(x, precision=4, threshold=8) for x in (left[row], right[column]))
        raise NotFinite(f"the kernel {kernel!r} returned {what} for the points {first} and {second}")
    return matrix


def require_covariances(what: str, matrix: Array, where: str = "") -> None:
    """Judged as correlations, so that a point of large variance hides no fault among the others."""
    variances = matrix.diagonal()
    least = _NEGLIGIBLE * np.abs(matrix).max() or 1.0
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
