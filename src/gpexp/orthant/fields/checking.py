"""A user's precision matrix, checked as far as its entries tell."""

from typing import Any

import numpy as np
from scipy import sparse

from gpexp.checks import EPSILON, real_array

_HARMLESS_ASYMMETRY = 1e-8  # between partial correlations


def check_precision(Q: Any) -> sparse.csr_array:
    """A symmetric copy as floats, with a positive diagonal and no stored zeros."""
    if not sparse.issparse(Q):
        kind, Q = getattr(Q, "dtype", None), real_array("Q", Q)
        Q = Q.reshape(1, 1) if Q.size == 1 and Q.ndim < 2 else Q
    elif (kind := Q.dtype).kind not in "biuf":
        raise TypeError(f"Q must hold real numbers; its entries are of type {kind.name}")
    if Q.ndim != 2 or Q.shape[0] != Q.shape[1] or not Q.shape[0]:
        raise ValueError(f"Q must be a square matrix; it has shape {Q.shape}")
    matrix = sparse.csr_array(Q.astype(float), copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if (bad := ~np.isfinite(matrix.data)).any():
        i, j = _place(matrix, int(bad.argmax()))
        raise ValueError(f"Q[{i}, {j}] is {'NaN' if np.isnan(matrix[i, j]) else 'infinite'}")
    if (diagonal := matrix.diagonal()).min() <= 0:
        i = int(diagonal.argmin())
        raise ValueError(f"Q is not positive definite: Q[{i}, {i}] is {diagonal[i]:g}")
    rounding = float(np.finfo(kind).eps) if getattr(kind, "kind", "") == "f" else EPSILON
    return _symmetric(matrix, max(_HARMLESS_ASYMMETRY, 16 * rounding))


def _symmetric(matrix: sparse.csr_array, tolerance: float) -> sparse.csr_array:
    units = matrix.diagonal() ** -0.5
    difference = ((matrix - matrix.T) * units * units[:, None]).tocsr()
    if not difference.nnz:
        return matrix
    if difference.data.max() <= tolerance:
        return (matrix / 2 + matrix.T / 2).tocsr()
    for side, other in (("lower", sparse.triu(matrix, 1)), ("upper", sparse.tril(matrix, -1))):
        if not other.nnz:
            raise ValueError(
                f"Q is not symmetric: it holds only its {side} triangle. If that is half of the precision, "
                "pass Q + Q.T - scipy.sparse.diags_array(Q.diagonal()); if it is a Cholesky factor, multiply "
                "it out"
            )
    i, j = sorted(_place(difference, int(difference.data.argmax())))
    raise ValueError(
        f"Q is not symmetric: Q[{i}, {j}] is {matrix[i, j]:.10g} but Q[{j}, {i}] is {matrix[j, i]:.10g}. "
        "If both are as good, pass (Q + Q.T) / 2"
    )


def _place(matrix: sparse.csr_array, entry: int) -> tuple[int, int]:
    return int(np.searchsorted(matrix.indptr, entry, side="right")) - 1, int(matrix.indices[entry])
