"""A user's covariance as correlations and standard deviations, repaired where only rounding spoils it."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import eigh, eigvalsh

from gpexp.checks import EPSILON, Array, real_array
from gpexp.orthant.box import MOST_VARIABLES, low_rank_root, root
from gpexp.orthant.rounding import Rounding, rounding_of

_HARMLESS_ASYMMETRY = 1e-8  # between correlations
_LOST_BESIDE_LARGEST = 1e-10  # of the largest variance: what a posterior leaves at a point without noise
_CANCELLED = 1e-12
_REMEDY = (
    "That is more than rounding explains. Give more digits, or if cov was estimated, take the nearest valid "
    "matrix: w, V = numpy.linalg.eigh(cov); cov = (V * w.clip(0)) @ V.T"
)


@dataclass(frozen=True)
class Covariance:
    correlation: Array  # of the variables that vary
    scale: Array  # the standard deviations of all
    is_singular: bool  # or nearly so
    blur: Array | None = None  # after a repair, the independent variance that the rounding may have hidden

    @property
    def repair(self) -> float:
        """The largest share of a variance that is in doubt."""
        if self.blur is None:
            return 0.0
        return float((self.blur[self.scale > 0] / self.scale[self.scale > 0] ** 2).max(initial=0))

    def root(self) -> Array:
        """R with RRᵀ = cov, and as many columns as its rank."""
        rows = low_rank_root(self.correlation) if len(self.correlation) else np.empty((0, 0))
        result = np.zeros((len(self.scale), rows.shape[1]))
        result[self.scale > 0] = self.scale[self.scale > 0, None] * rows
        return result

    def mapped(self, matrix: Array) -> "Covariance":
        """Of matrix @ v."""
        return from_root(matrix @ self.root(), np.abs(matrix) @ self.scale)

    def blurred(self) -> "Covariance":
        """Another matrix that the user's could as well have been rounded from."""
        assert self.blur is not None
        varies, total = self.scale > 0, self.scale**2 + self.blur
        kept = np.zeros((len(total), len(total)))
        shrink = self.scale[varies] / np.sqrt(total[varies])
        kept[np.ix_(varies, varies)] = self.correlation * shrink * shrink[:, None]
        np.fill_diagonal(kept, 1)
        scale = np.where(varies, self.scale, np.sqrt(total))
        return Covariance(kept[np.ix_(scale > 0, scale > 0)], scale, is_singular=True)


def from_root(rows: Array, sizes: Array) -> Covariance:
    """Of rows @ z. A row that has cancelled to the rounding of numbers of that size is a constant."""
    scale = np.linalg.norm(rows, axis=1)
    scale[scale <= _CANCELLED * sizes] = 0
    unit = rows[scale > 0] / scale[scale > 0, None]
    correlation = unit @ unit.T
    np.fill_diagonal(correlation, 1)
    factor = root(correlation) if len(unit) > 1 else np.eye(1)
    return Covariance(correlation, scale, factor is None or bool(factor.diagonal().min() < 1e-4))


def check_covariance(cov: ArrayLike) -> Covariance:
    if max(getattr(cov, "shape", ()), default=0) > MOST_VARIABLES:
        raise ValueError(f"cov has shape {np.shape(cov)}; the limit is {MOST_VARIABLES:,} variables")
    matrix = _square(cov)
    size = len(matrix)
    if (valid := _as_given(matrix)) is not None:
        return valid
    kind = np.asarray(cov).dtype
    matrix = _square(cov).reshape(size, size)  # the first copy has been overwritten
    rounding = rounding_of(matrix, float(np.finfo(kind).eps) if kind.kind == "f" else EPSILON)
    try:
        return _repaired(matrix, rounding)
    except ValueError as error:
        try:
            lost = _LOST_BESIDE_LARGEST * matrix.diagonal().max()
            return _repaired(matrix, rounding._replace(absolute=max(rounding.absolute, lost)))
        except ValueError:
            raise error from None


def _square(cov: ArrayLike) -> Array:
    matrix = real_array("cov", cov)
    if matrix.size == 1 and matrix.ndim < 2:
        matrix = matrix.reshape(1, 1)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or matrix.size == 0:
        raise ValueError(f"cov must be a square matrix; it has shape {matrix.shape}")
    return matrix


def _as_given(matrix: Array) -> Covariance | None:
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
        return Covariance(matrix, scale, is_singular=False)
    factor = root(matrix)
    return None if factor is None else Covariance(matrix, scale, bool(factor.diagonal().min() < 1e-4))


def _repaired(matrix: Array, rounding: Rounding) -> Covariance:
    """Symmetric, and without the eigenvalues that are no larger than the most negative. Variances stay."""
    variances = matrix.diagonal()
    units = np.maximum(rounding.units(variances), 1e-150)
    scaled = np.clip(matrix / units / units[:, None], -1e100, 1e100)
    asymmetry = _check_entries(matrix, scaled)
    values, vectors = eigh((scaled + scaled.T) / 2, driver="evd", overwrite_a=True)
    if values[0] < -(np.abs(vectors[:, 0]).sum() ** 2):  # the most that errors of 1 can take off
        raise _indefinite(matrix)
    noise = max(-values[0], 0.0)
    is_kept = values > noise
    loadings = vectors[:, is_kept] * np.sqrt(values[is_kept])
    lengths = np.linalg.norm(loadings, axis=1)
    varies = (scaled.diagonal() > 2 * noise) & (lengths > 0)
    loadings = loadings[varies] / lengths[varies, None]
    correlation = loadings @ loadings.T
    np.fill_diagonal(correlation, 1)
    repaired = Covariance(correlation, np.sqrt(np.where(varies, variances, 0)), is_singular=True)
    return replace(repaired, blur=np.where(variances == 0, 0, (noise or asymmetry) * units**2))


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
