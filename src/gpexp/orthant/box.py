"""A Gaussian and a box, checked once and put in standard units."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import eigvalsh, lapack

from gpexp.checks import EPSILON, Array, real_array

MOST_VARIABLES = 10_000
_ASYMMETRY = 1e-8  # between correlations; what inverting or multiplying matrices leaves behind
_FAR = 1e15  # standard deviations
_NEGATIVITY = 1e-10  # of an eigenvalue of the correlation matrix


@dataclass(frozen=True)
class Box:
    """lower ≤ v ≤ upper, for v of zero mean and unit variances."""

    correlation: Array
    lower: Array
    upper: Array
    width: Array  # taken before the mean is subtracted, which would round a narrow box away

    def __len__(self) -> int:
        return len(self.lower)

    def select(self, chosen: np.ndarray) -> "Box":
        """The box of some of the variables, in the order given."""
        limits = self.lower[chosen], self.upper[chosen], self.width[chosen]
        return Box(self.correlation[np.ix_(chosen, chosen)], *limits)

    def with_free_variable(self, correlations: Array) -> "Box":
        """With one more variable, last, that has no limits."""
        matrix = np.pad(self.correlation, (0, 1), constant_values=1)
        matrix[-1, :-1] = matrix[:-1, -1] = correlations
        return Box(matrix, np.r_[self.lower, -np.inf], np.r_[self.upper, np.inf], np.r_[self.width, np.inf])

    def orthant_signs(self) -> Array | None:
        """If the box is an orthant, the sign of each variable in it."""
        positive = (self.lower == 0) & (self.upper == np.inf)
        negative = (self.lower == -np.inf) & (self.upper == 0)
        return np.where(positive, 1.0, -1.0) if (positive | negative).all() else None

    def factor(self) -> Array:
        """A lower triangular root of the correlation matrix, which may be singular."""
        for jitter in (0, 8 * len(self) * EPSILON, _NEGATIVITY):
            matrix = self.correlation.copy().T
            np.fill_diagonal(matrix, 1 + jitter)
            factor, failed_at = lapack.dpotrf(matrix, lower=True, overwrite_a=True)
            if not failed_at:
                return factor
        raise ValueError(
            "cov is not positive semi-definite: its correlation matrix has the eigenvalue "
            f"{eigvalsh(self.correlation, subset_by_index=(0, 0))[0]:.3g}"
        )


@dataclass(frozen=True)
class Question:
    """A user's arguments. Variables without variance are constants, and are not in the box."""

    box: Box
    mean: Array
    scale: Array
    lower: Array
    upper: Array
    is_singular: bool  # or nearly so

    @property
    def is_empty(self) -> bool:
        constant_outside = (self.scale == 0) & ((self.mean < self.lower) | (self.mean > self.upper))
        return bool(constant_outside.any() or (self.box.width == 0).any())

    def constrained(self) -> Box:
        """Without the variables that have no limits: they integrate to 1."""
        limited = np.isfinite(self.box.lower) | np.isfinite(self.box.upper)
        return self.box if limited.all() else self.box.select(limited)


def check_question(cov: ArrayLike, lower: ArrayLike, upper: ArrayLike, mean: ArrayLike | None) -> Question:
    correlation, scale = _standardise(cov)
    lower, upper = check_limits(lower, upper, len(scale))
    mean = _per_variable("mean", 0 if mean is None else mean, len(scale), allow_infinite=False)

    varies = scale > 0
    with np.errstate(over="ignore"):  # a limit too far out to express is infinite
        width = np.subtract(upper, lower, where=lower < upper, out=np.zeros(len(scale)))
        limits = np.array([lower - mean, upper - mean, width])[:, varies] / scale[varies]
    # Users write a huge number for "no limit". Nothing that can be computed depends on the difference.
    limits[0, (limits[0] < -_FAR) & (limits[1] > -_FAR)] = -np.inf
    limits[1, (limits[1] > _FAR) & (limits[0] < _FAR)] = np.inf
    limits[2, np.isinf(limits[:2]).any(axis=0) & (limits[2] > 0)] = np.inf
    box = Box(correlation, *limits)
    is_singular = len(box) > 1 and bool(box.factor().diagonal().min() < 1e-4)
    return Question(box, mean, scale, lower, upper, is_singular)


def check_limits(lower: ArrayLike, upper: ArrayLike, size: int) -> tuple[Array, Array]:
    lower = _per_variable("lower", lower, size, allow_infinite=True)
    upper = _per_variable("upper", upper, size, allow_infinite=True)
    if (lower > upper).any():
        i = np.argmax(lower > upper)
        raise ValueError(f"lower[{i}] = {lower[i]:g} is above upper[{i}] = {upper[i]:g}")
    return lower, upper


def _standardise(cov: ArrayLike) -> tuple[Array, Array]:
    """The correlations of the variables that vary, and the standard deviations of all."""
    if max(getattr(cov, "shape", ()), default=0) > MOST_VARIABLES:
        raise ValueError(f"cov has shape {np.shape(cov)}; the limit is {MOST_VARIABLES:,} variables")
    matrix = real_array("cov", cov)
    if matrix.size == 1 and matrix.ndim < 2:
        matrix = matrix.reshape(1, 1)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or matrix.size == 0:
        raise ValueError(f"cov must be a square matrix; it has shape {matrix.shape}")
    variance = matrix.diagonal()
    if variance.min() < 0:
        i = variance.argmin()
        raise ValueError(f"cov is not positive semi-definite: the variance cov[{i}, {i}] is {variance[i]:g}")
    scale = np.sqrt(variance)
    varies = np.flatnonzero(scale)
    if len(varies) < len(scale):
        for i in np.flatnonzero(scale == 0):
            if matrix[i].any() or matrix[:, i].any():
                raise ValueError(
                    f"cov is not positive semi-definite: variable {i} covaries but does not vary"
                )
        matrix = matrix[np.ix_(varies, varies)]

    matrix /= scale[varies]
    matrix /= scale[varies, None]
    difference = matrix.T - matrix
    if difference.max(initial=0) > _ASYMMETRY:
        i, j = sorted(varies[list(np.unravel_index(difference.argmax(), difference.shape))])
        entries = [f"cov[{a}, {b}] is {np.asarray(cov)[a, b]:.10g}" for a, b in ((i, j), (j, i))]
        raise ValueError(f"cov is not symmetric: {' but '.join(entries)}")
    difference /= 2
    matrix += difference
    np.fill_diagonal(matrix, 1)
    return matrix, scale


def _per_variable(name: str, values: ArrayLike, size: int, *, allow_infinite: bool) -> Array:
    array = real_array(name, values, allow_infinite=allow_infinite)
    if array.ndim == 0:
        return np.full(size, array)
    if array.shape != (size,):
        raise ValueError(
            f"{name} must be one number or {size}, one for each variable; it has shape {array.shape}"
        )
    return array
