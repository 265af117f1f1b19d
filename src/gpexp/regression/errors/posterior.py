"""One factorisation that serves every leading subset of a design.

With K + σ²I = LLᵀ and W = L⁻¹, the leading m×m blocks of L and W belong to the first m points.
Everything here is relative to the kernel's variance, or to its mean where it differs from point to point.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from gpexp.checks import EPSILON, Array, Indices
from gpexp.kernels.standard import Stationary
from gpexp.kernels.validity import ROUNDING, require_covariances
from gpexp.regression.shape import Shape, correlations, precision_of, relative_variances

BLOCK = 64  # rows at a time: a block stays in cache, and little of the upper triangle is computed
_AMPLE_NOISE = 0.01  # from which variances stay large enough for the faster sum
_IN_CACHE = 2**15  # doubles
_SINGLE_FLOOR = 1e-15  # products of smaller numbers would be subnormal in single precision, and slow


class Integral(NamedTuple):
    """The generalization error after 1, 2, … points, and an estimate of its absolute error."""

    value: Array
    error: Array

    @property
    def relative_error(self) -> float:
        """The worst over all sizes."""
        return float(np.max(self.error / self.value)) if (self.value > 0).all() else np.inf


class Curve(NamedTuple):
    """What a design gives at each of some sizes."""

    training_error: Array
    generalization_error: Array
    entropic_error: Array
    step_variance: Array  # at the last point, given those before it
    integration_error: Array
    marked_error: Array | float = 0.0  # the sum of the errors at those training points that have a mark

    @property
    def relative_error(self) -> float:
        return Integral(self.generalization_error, self.integration_error).relative_error


def row_blocks(n: int) -> Iterator[slice]:
    return (slice(start, min(start + BLOCK, n)) for start in range(0, n, BLOCK))


def remaining(gain: Array, prior: Array | float = 1.0) -> Array:
    """prior − cumsum(gain) along the last axis, summed from the prior so that rounding shrinks with it."""
    steps = -gain
    steps[..., 0] += prior
    return np.cumsum(steps, axis=-1, out=steps)


def row_norms(matrix: Array) -> Array:
    return np.einsum("ij,ij->i", matrix, matrix)


class InverseCholesky:
    """W = L⁻¹ for A + σ²I = LLᵀ. `matrix`, the lower triangle of A in Fortran order, is overwritten."""

    def __init__(self, matrix: Array, noise: float) -> None:
        self.noise, diagonal = noise, matrix.diagonal().copy()
        np.fill_diagonal(matrix, diagonal + noise)
        matrix, failed_at = lapack.dpotrf(matrix, lower=True, clean=False, overwrite_a=True)
        if failed_at:
            raise ValueError(f"noise_variance is too small: row {failed_at} makes the covariance singular")
        # The variance of each variable given those before it. Lᵢᵢ² − σ² would cancel under large noise.
        self.step_variance = diagonal - self._off_diagonal_norms(matrix)
        self.whitener: Array = lapack.dtrtri(matrix, lower=True, overwrite_c=True)[0]

        # Tr A(A + σ²I)⁻¹ grows by 1 − σ²‖Wᵢ‖² with each row.
        own_share = self.step_variance / (self.step_variance + noise)
        self.degrees_of_freedom = np.cumsum(own_share - noise * self._off_diagonal_norms(self.whitener))

    @staticmethod
    def _off_diagonal_norms(triangle: Array) -> Array:
        diagonal = triangle.diagonal().copy()
        np.fill_diagonal(triangle, 0)
        norms = row_norms(triangle)
        np.fill_diagonal(triangle, diagonal)
        return norms

    @property
    def entropic_error(self) -> Array:
        """Eq. 10."""
        return 0.5 * np.cumsum(np.log1p(self.step_variance / self.noise))


class NestedPosterior(InverseCholesky):
    """A Gaussian process given noisy values at the first m points of X, for every m at once."""

    def __init__(self, kernel: Shape, X: Array, noise: float) -> None:
        self.kernel, self.X = kernel, X
        n = len(X)
        self.sizes = np.arange(1, n + 1)
        matrix = np.zeros((n, n), order="F")
        for block in row_blocks(n):
            matrix.T[block, block.start :] = np.triu(correlations(kernel, X[block], X[block.start :]))
        priors = relative_variances(kernel, X)
        self._largest_prior = np.maximum.accumulate(np.maximum(priors, 1))
        np.fill_diagonal(matrix, priors)
        try:
            super().__init__(matrix, noise)
        except ValueError:
            if not isinstance(kernel, Stationary):
                whole = kernel.variance * correlations(kernel, X, X)
                require_covariances(f"the kernel {kernel!r}", whole, " on these inputs")
            raise
        self._require_variances(self.step_variance, self._largest_prior)

    def _require_variances(self, variances: Array, priors: Array) -> None:
        """A kernel is tried beforehand at only some points, and its fault may show at others."""
        if not isinstance(self.kernel, Stationary) and (variances < -1000 * ROUNDING * priors).any():
            raise ValueError(
                f"the kernel {self.kernel!r} is not positive semi-definite on these inputs: it gives a "
                f"posterior variance of {self.kernel.variance * variances.min():.3g}"
            )

    def curve(self, integral: Integral, sizes: Indices, marks: Array | None) -> Curve:
        training_error = self.noise * self.degrees_of_freedom / self.sizes  # eq. 7
        columns = training_error, integral.value, self.entropic_error, self.step_variance, integral.error
        marked = 0.0 if marks is None else self._marked_error(marks)[sizes - 1]
        return Curve._make([*(column[sizes - 1] for column in columns), marked])

    def _marked_error(self, marks: Array) -> Array:
        """Given m points, the i-th has the error σ² − σ⁴ Σ Wⱼᵢ², summed over j ≤ m."""
        blocks = (np.tril(self.whitener[rows], rows.start - 1) for rows in row_blocks(len(marks)))
        later = np.concatenate([block**2 @ marks for block in blocks])
        own_share = self.step_variance / (self.step_variance + self.noise)
        return self.noise * np.cumsum(marks * own_share - self.noise * later)

    @property
    def inverse_trace(self) -> Array:
        """Tr (K + σ²I)⁻¹."""
        return (self.sizes - self.degrees_of_freedom) / self.noise

    def rounding_error(self, variance: Array) -> Array:
        """What rounding in K, and subtracting from 1, leave in a posterior variance of this size."""
        amplified = 4 * np.abs(variance) * np.minimum(1 / self.noise, self.inverse_trace)
        return precision_of(self.kernel) * self._largest_prior * (8 + amplified)

    def gains(self, functions: Array) -> Array:
        """(W f)² for each row f of values at X: what each point adds to fᵀ(K + σ²I)⁻¹f."""
        whitened = blas.dtrmm(1.0, self.whitener, functions.T, lower=True, overwrite_b=True).T
        return np.square(whitened, out=whitened)

    def variance_gains(self, nodes: Array) -> Array:
        """By how much each training point (columns) lowers the variance at each node (rows)."""
        return self.gains(self._correlations(nodes, np.float64))

    def _correlations(self, nodes: Array, precision: type[np.floating]) -> Array:
        matrix, step = np.empty((len(nodes), len(self.X)), precision), max(_IN_CACHE // len(self.X), BLOCK)
        for start in range(0, len(nodes), step):
            matrix[start : start + step] = correlations(self.kernel, nodes[start : start + step], self.X)
        return matrix

    @cached_property
    def _single_whitener(self) -> Array:
        return np.where(np.abs(self.whitener) < _SINGLE_FLOOR, 0, self.whitener).astype(np.float32, order="F")

    def rough_gains(self, nodes: Array) -> Array:
        """`variance_gains` in single precision, which takes half the time."""
        functions = self._correlations(nodes, np.float32)
        functions += _SINGLE_FLOOR
        whitened = blas.strmm(1.0, self._single_whitener, functions.T, lower=True, overwrite_b=True).T
        return np.square(whitened, dtype=float)

    def variances(self, nodes: Array) -> Array:
        """The posterior variance at each node (rows), after each number of points (columns)."""
        priors = relative_variances(self.kernel, nodes)
        variances = remaining(self.variance_gains(nodes), priors)
        self._require_variances(variances[:, -1], np.maximum(priors, 1))
        return variances

    def mean_variance(self, nodes: Array, masses: Array) -> Array:
        """Σ mass × `variances`. Summing over the nodes first is faster, but rounds more."""
        if isinstance(self.kernel, Stationary) or self.noise < _AMPLE_NOISE:
            return masses @ self.variances(nodes)
        priors, gains = relative_variances(self.kernel, nodes), self.variance_gains(nodes)
        self._require_variances(priors - gains.sum(axis=1), np.maximum(priors, 1))
        return remaining(masses @ gains, masses @ priors)

    def integrate_overlap(self, overlap: Callable[[slice], Array]) -> Integral:
        """Eq. 8 as 1 − Σ (W Q Wᵀ)ᵢᵢ, with Qᵢⱼ = ∫ k(xᵢ, x) k(x, xⱼ) p(x) dx.

        `overlap(rows)` gives Q[rows, :rows.stop]. Only that triangle is used, and only the diagonal
        of the product is formed, which takes n³/3 operations. The product squares the condition
        number; the error returned is the rounding that this amplifies.
        """
        gain, amplification = np.zeros((2, len(self.X)))
        for rows in row_blocks(len(self.X)):
            block = overlap(rows)
            block[:, : rows.start] *= 2  # stands for its mirror image too
            below = self.whitener[rows.start :].T
            own = below[rows]
            gain[rows.start :] += np.einsum("ji,ji->i", block @ below[: rows.stop], own)
            amplification[rows.start :] += block[:, rows].diagonal() @ own**2
        value = remaining(gain)
        return Integral(
            value, 8 * EPSILON * np.sqrt(np.cumsum(amplification**2)) + self.rounding_error(value)
        )
