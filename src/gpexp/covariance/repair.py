"""A user's matrix as a covariance, repaired where only rounding spoils it."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.linalg import eigh, eigvalsh

from gpexp.checks import EPSILON, Array, real_array
from gpexp.covariance.base import MOST_VARIABLES
from gpexp.covariance.constants import LOST_BESIDE_LARGEST, constants
from gpexp.covariance.dense import LEAST_PIVOT, Dense, first_copies, jittered_root
from gpexp.covariance.rounding import Rounding, last_place, precision_of, rounding_of

_HARMLESS_ASYMMETRY = 1e-8  # between correlations
_COPY_PLACES = 3  # that products, roots and quotients take off a correlation of 1
_PIVOT_PLACES = 16  # times the root of the size: what rounding may leave of a conditional variance of 0
_GAP = 1e3  # between the eigenvalues that are rounding and the rest, where the rank is clear
_LUCK = 1e3  # by which the least eigenvalue may understate the rounding of the entries
_REMEDY = (
    "That is more than rounding explains. Give more digits, or if cov was estimated, take the nearest valid "
    "matrix: w, V = numpy.linalg.eigh(cov); cov = (V * w.clip(0)) @ V.T"
)


def check_matrix(cov: ArrayLike) -> Dense:
    if sparse.issparse(cov):
        raise TypeError(
            "cov is a sparse matrix. If it is the covariance, pass cov.toarray(); if it is the inverse of "
            "the covariance, pass gpexp.Precision(cov)"
        )
    if max(getattr(cov, "shape", ()), default=0) > MOST_VARIABLES:
        raise ValueError(f"cov has shape {np.shape(cov)}; the limit is {MOST_VARIABLES:,} variables")
    matrix = _square(cov)
    epsilon = precision_of(cov)
    is_constant, residue = constants(matrix, epsilon)
    matrix[is_constant] = matrix[:, is_constant] = 0
    variances = matrix.diagonal().copy()
    found = _as_given(matrix, epsilon)
    is_coarse = found is not None and found.is_singular and epsilon > EPSILON
    if found is not None and is_coarse and _has_near_copies(found.correlation, epsilon):
        found = replace(found, blur=epsilon * variances)
    elif found is None or is_coarse:
        matrix = _square(cov)  # the first copy has been overwritten
        matrix[is_constant] = matrix[:, is_constant] = 0
        found = _within_rounding(matrix, epsilon, float(residue))
    return replace(found, epsilon=epsilon, residue=float(residue), variances=variances)


def _within_rounding(matrix: Array, epsilon: float, residue: float) -> Dense:
    rounding = rounding_of(matrix, epsilon)
    try:
        return _repaired(matrix, rounding, epsilon)
    except ValueError as error:
        try:
            lost = max(LOST_BESIDE_LARGEST * matrix.diagonal().max(), rounding.absolute, 4 * residue)
            return _repaired(matrix, rounding._replace(absolute=lost), epsilon)
        except ValueError:
            raise error from None


def _square(cov: ArrayLike) -> Array:
    matrix = real_array("cov", cov)
    if matrix.size == 1 and matrix.ndim < 2:
        matrix = matrix.reshape(1, 1)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or matrix.size == 0:
        raise ValueError(f"cov must be a square matrix; it has shape {matrix.shape}")
    return matrix


def _as_given(matrix: Array, epsilon: float) -> Dense | None:
    """If it needs no repair. Overwrites the matrix."""
    if matrix.diagonal().min() < 0:
        return None
    scale = np.sqrt(matrix.diagonal())
    varies = scale > 0
    if not varies.all():
        if matrix[~varies].any() or matrix[:, ~varies].any():
            return None
        matrix = matrix[np.ix_(varies, varies)]
    matrix /= scale[varies]
    matrix /= scale[varies, None]
    difference = matrix.T - matrix
    if difference.max(initial=0) > _HARMLESS_ASYMMETRY:
        return None
    difference /= 2
    matrix += difference
    del difference
    np.fill_diagonal(matrix, 1)
    if len(matrix) < 2:
        return Dense(matrix, scale, is_singular=False)
    if (root := jittered_root(matrix)) is None:
        return None
    least = max(LEAST_PIVOT**2, _PIVOT_PLACES * np.sqrt(len(matrix)) * epsilon)
    is_singular = bool(root.diagonal().min() ** 2 < least)
    if is_singular:
        # A deviation such as 1 divides exactly, and so leaves a correlation as it was given.
        _join_copies(matrix, epsilon, last_place(scale[varies]) > np.sqrt(epsilon) * scale[varies])
    return Dense(matrix, scale, is_singular)


def _join_copies(correlation: Array, epsilon: float, is_exact: np.ndarray) -> None:
    """Make ±1 of what rounding has left of it, unless both variables are exact."""
    copy, kept = first_copies(correlation, 1 - _COPY_PLACES * epsilon)
    found = correlation[copy, kept]
    joined = np.where(is_exact[copy] & is_exact[kept], np.clip(found, -1, 1), np.sign(found))
    correlation[copy, kept] = correlation[kept, copy] = joined


def _has_near_copies(correlation: Array, epsilon: float) -> bool:
    """That `_join_copies` has left apart."""
    return bool((np.abs(correlation[first_copies(correlation, 1 - _COPY_PLACES * epsilon)]) < 1).any())


def _repaired(matrix: Array, rounding: Rounding, epsilon: float) -> Dense:
    """Symmetric, and without the eigenvalues that are no larger than the most negative. Variances stay.

    Eigenvalues within the precision of the type that stand clear of the rest are 0, and leave no doubt.
    """
    variances = matrix.diagonal()
    units = np.maximum(rounding.units(variances), 1e-150)
    scaled = np.clip(matrix / units / units[:, None], -1e100, 1e100)
    asymmetry = _check_entries(matrix, scaled)
    values, vectors = eigh((scaled + scaled.T) / 2, driver="evd", overwrite_a=True)
    if values[0] < -(np.abs(vectors[:, 0]).sum() ** 2):  # the most that errors of 1 can take off
        raise _indefinite(matrix)
    noise, faint = max(-values[0], 0.0), 2 * epsilon * np.sqrt(abs(values[-1] * scaled.diagonal().max()))
    is_clear = (
        noise <= faint and asymmetry <= faint and not ((values > faint) & (values < _GAP * faint)).any()
    )
    is_kept = values > (faint if is_clear else noise)
    loadings = vectors[:, is_kept] * np.sqrt(values[is_kept])
    lengths = np.linalg.norm(loadings, axis=1)
    varies = (scaled.diagonal() > 2 * noise) & (lengths > 0)
    loadings = loadings[varies] / lengths[varies, None]
    correlation = loadings @ loadings.T
    np.fill_diagonal(correlation, 1)
    scale, squares = np.sqrt(np.where(varies, variances, 0)), np.where(variances == 0, 0, units**2)
    _join_copies(correlation, epsilon, np.zeros(len(correlation), bool))
    doubt = max(noise or asymmetry, epsilon * scaled.diagonal().max())
    if is_clear and (varies == (variances != 0)).all():
        return Dense(correlation, scale, is_singular=True, allowance=epsilon * scale**2)
    return Dense(correlation, scale, True, doubt * squares, allowance=min(_LUCK * doubt, 1) * squares)


def _check_entries(matrix: Array, scaled: Array) -> float:
    """Refuse what no rounding of 1 in `scaled` explains. Returns the asymmetry in those units."""
    if scaled.diagonal().min() < -1:
        i = scaled.diagonal().argmin()
        raise ValueError(
            f"cov is not positive semi-definite: the variance cov[{i}, {i}] is {matrix[i, i]:g}. {_REMEDY}"
        )
    difference = scaled - scaled.T
    if difference.max() > 2.5:
        i, j = sorted(np.unravel_index(difference.argmax(), difference.shape))
        raise ValueError(
            f"cov is not symmetric: cov[{i}, {j}] is {matrix[i, j]:.10g} but cov[{j}, {i}] is "
            f"{matrix[j, i]:.10g}. If both are as good, pass (cov + cov.T) / 2"
        )
    return float(difference.max())


def _indefinite(matrix: Array) -> ValueError:
    sd = np.sqrt(np.maximum(matrix.diagonal(), 0))
    if (flat := np.flatnonzero((sd == 0) & matrix.any(axis=1))).size:
        cause = f"variable {flat[0]} covaries but does not vary"
    else:
        sd[sd == 0] = 1
        least = eigvalsh((matrix + matrix.T) / 2 / sd / sd[:, None], subset_by_index=(0, 0))[0]
        cause = f"its correlation matrix has the eigenvalue {least:.3g}"
    return ValueError(f"cov is not positive semi-definite: {cause}. {_REMEDY}")
