"""A covariance that is the inverse of a sparse matrix."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator

from gpexp.checks import EPSILON, Array, Indices, real_array
from gpexp.covariance.base import Covariance, Given
from gpexp.covariance.chain import chain_of_precision
from gpexp.covariance.frontal import Banded, FrontalCavities, Root, StandardRoot, on_pattern
from gpexp.covariance.labels import square_by_name

_HARMLESS_ASYMMETRY = 1e-8  # between partial correlations
_MOST_BLUR = 1e-2  # of log |Q|, by the last binary digit of its diagonal
_JITTER = 1e-6  # of the diagonal: what rounding to single precision may have taken off a singular matrix
_SINGULAR = (
    "Q is singular, or too nearly so for double precision. An intrinsic field, such as a graph's Laplacian "
    "alone, has no distribution: add to its diagonal, or pin a variable by leaving out its row and column"
)


class Precision(Covariance):
    """A covariance given by its inverse, a sparse matrix: a Markov random field, or a chain.

    It stands wherever `cov` does, and the covariance matrix of a large one is never formed. It is checked and
    factorised once, here, so keep it if you have several questions. By default a field gets the samples that
    should bring the error of log P to 0.02, within about 15 seconds' worth. A gradient has
    `parameters["Q"]`: the sparse symmetric G, on the pattern of Q, for which log P moves by Σ Gᵢⱼ·dQᵢⱼ.

    Parameters
    ----------
    Q : (N, N) scipy.sparse matrix, array or data frame
        Symmetric and positive definite, with both triangles stored. The variables may come in any order, and
        the triangles may differ by 1e-8 of the diagonal, or by the rounding of float32. Q is refused if four
        copies of its Cholesky root would not fit in memory, if one factorisation would take over 10¹²
        operations, or if it is so near singular that its last digits could move log P by 0.01.

    Attributes
    ----------
    shape : tuple
        (N, N).
    standard_deviations : (N,) array
        Of the variables: the roots of the diagonal of the inverse of `Q`.

    Examples
    --------
    The chance that a field on a 30 × 30 grid is positive everywhere:

    >>> from scipy import sparse
    >>> line = sparse.diags_array([-1.0, 2.045, -1.0], offsets=[-1, 0, 1], shape=(30, 30))
    >>> field = gpexp.Precision(sparse.kronsum(line, line))
    >>> round(gpexp.orthant_probability(field, samples=8192, seed=0).log_probability, 1)
    -128.3
    """

    def __init__(self, Q: Any) -> None:
        Q, self.names = square_by_name("Q", Q)
        self.matrix = _checked(Q)
        self.chain = chain_of_precision(self.matrix)
        self.scale = self.chain.scale if self.chain else self.frontal.scale[self.frontal.banded.fronts.ranks]
        self.blur = EPSILON * float(np.sum((self.scale * np.sqrt(self.matrix.diagonal())) ** 2))
        if not self.blur < _MOST_BLUR:
            raise ValueError(_SINGULAR)

    @property
    def standard_deviations(self) -> np.ndarray:
        return self.scale.copy()

    @cached_property
    def frontal(self) -> StandardRoot:
        """A chain seldom needs it."""
        banded = Banded.of(self.matrix)
        with np.errstate(all="ignore"):
            try:
                root = StandardRoot(banded, self.chain.scale[banded.fronts.order] if self.chain else None)
            except FloatingPointError:
                raise ValueError(_why_not_definite(banded)) from None
        if not np.isfinite(root.scale).all():
            raise ValueError(_SINGULAR)
        return root

    def root(self) -> LinearOperator:
        root, fronts = self.frontal, self.frontal.banded.fronts

        def times(z: Array) -> Array:
            return (root.colour(np.array(z, dtype=float, order="C"))[fronts.ranks].T * self.scale).T

        def transposed(y: Array) -> Array:
            ordered = np.ascontiguousarray(y[fronts.order], dtype=float)
            np.multiply(ordered.T, root.scale, out=ordered.T)
            return root.colour_transposed(ordered)

        return LinearOperator(self.shape, times, transposed, times, float, transposed)

    def score(self, pulls: Array, normals: Array) -> dict[str, Any]:
        """The derivative by Q is −ΣGΣ, if G is that by Σ; and that by the root is 2GR."""
        root = self.root()
        return self.named(on_pattern(self.matrix, root @ (root.T @ pulls.T), root @ normals.T) / -2)

    def named(self, by_entries: Array) -> dict[str, Any]:
        """The derivative by Q, from those by its stored entries, which need not be symmetric."""
        Q = self.matrix
        transposed = sparse.csr_array((by_entries, Q.indices, Q.indptr), Q.shape).T.tocsr().data
        return {
            "Q": sparse.csr_array(((by_entries + transposed) / 2, Q.indices, Q.indptr), Q.shape, copy=True)
        }

    def given(self, places: Indices, values: Array) -> Given:
        free, point = np.setdiff1d(np.arange(len(self.scale)), places), np.zeros(len(self.scale))
        point[places], rest, log_determinant = values, None, self._log_determinant
        if len(free):
            rest = Precision((rows := self.matrix[free])[:, free])
            point[free] = -(rest.root() @ (rest.root().T @ (rows @ point)))
            log_determinant -= rest._log_determinant
        return Given(point[free], rest, len(places), float(point @ (self.matrix @ point)), log_determinant)

    def score_given(
        self,
        places: Indices,
        values: Array,
        given: Given,
        by_mean: Array,
        by_rest: dict[str, Any],
        by_squares: float,
    ) -> tuple[Array, dict[str, Any]]:
        Q, is_left = self.matrix, ~np.isin(np.arange(len(self.scale)), places)
        (point, shift), (i, j) = np.zeros((2, len(is_left))), Q.tocoo().coords
        point[places], point[is_left], entries = values, given.mean, self._on_pattern() / 2
        if isinstance(rest := given.rest, Precision):
            shift[is_left] = rest.root() @ (rest.root().T @ by_mean)
            entries[is_left[i] & is_left[j]] += by_rest["Q"].data - rest._on_pattern() / 2
        return Q @ (shift - 2 * by_squares * point), self.named(
            entries + (by_squares * point - shift)[i] * point[j]
        )

    def _on_pattern(self) -> Array:
        """The covariance, at the stored entries of Q."""
        banded, (i, j) = self.frontal.banded, self.matrix.tocoo().coords
        variances, covariances = self.frontal.covariances()
        lower = sparse.coo_array((covariances, banded.lower.coords), self.shape)
        standard = (lower + lower.T + sparse.diags_array(variances)).tocsr()
        return standard[banded.fronts.ranks[i], banded.fronts.ranks[j]] * self.scale[i] * self.scale[j]

    def cavities(self, precision: Array) -> FrontalCavities:
        return FrontalCavities(self.frontal, precision)

    @property
    def _log_determinant(self) -> float:
        """Of the covariance."""
        standard = np.log(self.chain.innovation).sum() if self.chain else -self.frontal.log_determinant
        return float(standard + 2 * np.log(self.scale).sum())

    def __repr__(self) -> str:
        return f"Precision({len(self.scale):,} variables, {self.matrix.nnz:,} entries)"

    def __getstate__(self) -> dict[str, Any]:
        """The root is many times the size of the matrix, and quick to make again."""
        return {"matrix": self.matrix, "names": self.names}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Precision.__init__(self, state["matrix"])
        self.names = state["names"]


def _why_not_definite(banded: Banded) -> str:
    try:
        Root(banded.scaled(banded.diagonal**-0.5), _JITTER)
    except FloatingPointError:
        return "Q is not positive definite: it has a negative eigenvalue, by more than rounding explains"
    return _SINGULAR


def _checked(Q: Any) -> sparse.csr_array:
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
                "pass Q + Q.T - scipy.sparse.diags_array(Q.diagonal()); if it is a Cholesky root, multiply "
                "it out"
            )
    i, j = sorted(_place(difference, int(difference.data.argmax())))
    raise ValueError(
        f"Q is not symmetric: Q[{i}, {j}] is {matrix[i, j]:.10g} but Q[{j}, {i}] is {matrix[j, i]:.10g}. "
        "If both are as good, pass (Q + Q.T) / 2"
    )


def _place(matrix: sparse.csr_array, entry: int) -> tuple[int, int]:
    return int(np.searchsorted(matrix.indptr, entry, side="right")) - 1, int(matrix.indices[entry])
