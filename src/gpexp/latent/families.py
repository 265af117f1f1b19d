"""A kernel as a function of log parameters, whether it is gpexp's, scikit-learn's or the default."""

import math
from copy import copy
from dataclasses import is_dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from sklearn.gaussian_process import kernels

from gpexp.checks import Array, Indices
from gpexp.kernels.algebra import Kernel
from gpexp.kernels.gram import Gram
from gpexp.kernels.standard import (
    LEAST_EXPONENT,
    RBF,
    Matern,
    NamedScales,
    check_inputs,
    lengthscale_names,
    squared_distances,
)
from gpexp.latent.outliers import spreads
from gpexp.latent.precomputed import Precomputed, is_precomputed

_VARIANCES = (1e-3, 1e6)  # on separable data the evidence keeps rising, ever more slowly, with the variance
_RELATIVE_LENGTHSCALES = (1e-3, 1e4)
_STARTS = (0.25, 1.0, 4.0)  # lengthscales, as multiples of the size of the data
_STEP = 1e-4


class NotFinite(ValueError):
    """The kernel overflowed, or is not defined."""


class Lengths(NamedTuple):
    """The lengthscales of one term of a kernel: one for all inputs, or one for each."""

    places: Indices  # in theta
    units: Array  # of each input
    at_units: Array  # the log parameters that make the lengthscales those units


class Family(Protocol):
    origin: Array  # added to the log parameters, it gives them as the user knows them
    shows_theta: bool  # whether the fitted kernel's `theta` is the very point that the search found
    bounds: Array  # a row for each log parameter
    starts: list[Array]  # the first is the kernel as given
    typical: Array  # what is plausible before the labels are seen
    is_length: np.ndarray
    is_variance: np.ndarray
    is_period: np.ndarray
    lengths: list[Lengths]

    def kernel(self, theta: Array) -> Any: ...

    def gradient(self, theta: Array, X: Array, by_kernel: Array) -> Array:
        """The chain rule, from the derivatives by each entry of the kernel matrix."""


def check_kernel(kernel: Any) -> None:
    if isinstance(kernel, kernels.CompoundKernel):
        raise ValueError(
            "kernel cannot be a CompoundKernel; give one kernel, and each class fits its own copy"
        )
    if not (isinstance(kernel, Kernel | kernels.Kernel | None) or is_precomputed(kernel)):
        raise TypeError(
            f"kernel must be one of gpexp's or of scikit-learn's kernels, or 'precomputed', not {kernel!r}"
        )


def takes_objects(kernel: Any) -> bool:
    """Whether its points may be strings, graphs or anything else."""
    is_single = isinstance(kernel, kernels.Kernel) and not isinstance(kernel, kernels.CompoundKernel)
    return is_single and not kernel.requires_vector_input


def is_table(X: np.ndarray) -> bool:
    return X.ndim == 2 and X.dtype.kind in "biuf"


def can_be_searched(kernel: Any) -> bool:
    return not isinstance(kernel, Precomputed | Gram)


def warn_of_bounds(fitted: Any) -> None:
    """gpexp's own limits lie where the probabilities have long ceased to change."""
    if isinstance(fitted, kernels.Kernel):
        fitted._check_bounds_params()  # in the words that programs written for scikit-learn filter on


def default_kernel(X: Array) -> RBF:
    """One lengthscale in standardised units; a constant column has no say."""
    each, _ = _sizes(X)
    return RBF(np.where(each > 0, each, 1e100))


def _sizes(X: Array) -> tuple[Array, float]:
    """Lengthscales that suit the data: one for each input (0 if it is constant), and one for all."""
    spread = spreads(X.astype(float, copy=False)) if is_table(X) else np.zeros(0)
    return math.sqrt(np.count_nonzero(spread)) * spread, float(np.linalg.norm(spread)) or 1.0


def _close_gaps(X: Array) -> Array:
    """For each input, the lowest decile of the gaps between its distinct values."""
    return np.array([np.quantile(gaps, 0.1) if len(gaps := np.diff(np.unique(x))) else np.inf for x in X.T])


def family_of(kernel: Any, X: Array) -> Family:
    if kernel is None:
        kernel = default_kernel(X)
        return _Own(kernel, np.array(kernel.lengthscale), X, is_tied=True)
    each, overall = _sizes(X)
    each = np.where(each > 0, each, overall)
    if isinstance(kernel, kernels.Kernel):
        return _ScikitLearn(kernel, overall, each)
    if not (hasattr(kernel, "variance") and hasattr(kernel, "lengthscale")):
        raise TypeError(f"{type(kernel).__name__} has no variance and lengthscale to fit; use optimize=False")
    check_inputs(kernel, X.shape[1])
    is_tied = np.ndim(kernel.lengthscale) == 0
    return _Own(kernel, np.array(overall) if is_tied else each, X, is_tied=is_tied)


def around(kernel: Any, X: Array) -> Family:
    """The family of a fitted kernel's own `theta`, which is its first start plus its origin."""
    if isinstance(kernel, kernels.Kernel) or (hasattr(kernel, "variance") and hasattr(kernel, "lengthscale")):
        return family_of(kernel, X)
    name = "a precomputed kernel" if isinstance(kernel, Precomputed) else type(kernel).__name__
    raise ValueError(f"theta must be None, since {name} has no parameters to set")


def covariance(kernel: Any, left: Array, right: Array | None = None) -> Array:
    """Always by calling the kernel, since a subclass may have changed what that means."""
    other = left if right is None else right
    # scikit-learn's WhiteKernel adds its noise only when there is no second argument.
    matrix = np.asarray(kernel(left, right if isinstance(kernel, kernels.Kernel) else other), dtype=float)
    if matrix.shape != (len(left), len(other)):
        raise ValueError(
            f"the kernel gave an array of shape {matrix.shape} for {len(left)} and {len(other)} points"
        )
    if not np.isfinite(matrix).all():
        raise NotFinite(f"the kernel {kernel!r} gave a value that is NaN or infinite")
    return matrix


def variances(kernel: Any, X: Array) -> Array:
    """Of a few points. A subclass may have inherited a `diag` or a `variance` that is no longer true."""
    if isinstance(kernel, Precomputed) or (isinstance(kernel, kernels.Kernel) and _is_stock(kernel)):
        return np.asarray(kernel.diag(X), dtype=float)
    return np.full(len(X), kernel.variance) if _is_stock(kernel) else covariance(kernel, X).diagonal()


def _is_stock(kernel: Any) -> bool:
    """Whether it is made only of gpexp's and scikit-learn's own classes, whose derivatives are known."""
    if not isinstance(kernel, kernels.Kernel):
        return type(kernel) in (RBF, Matern)
    parts = [kernel, *(part for part in kernel.get_params().values() if isinstance(part, kernels.Kernel))]
    return all(type(part).__module__ == kernels.__name__ for part in parts)


def _by_differences(family: Family, theta: Array, X: Array, by_kernel: Array) -> Array:
    def along(at: Array) -> float:
        return float(np.vdot(by_kernel, covariance(family.kernel(at), X)))

    steps = _STEP * np.eye(len(theta))
    return np.array([along(theta + step) - along(theta - step) for step in steps]) / (2 * _STEP)


def _without_wide_gaps(X: Array, lengthscale: Any) -> Array:
    """In lengthscales. No correlation spans such a gap, and a far value's square would swamp the rest."""
    order = X.argsort(axis=0)
    ordered, scaled = np.take_along_axis(X, order, axis=0), np.empty(X.shape)
    gaps = np.diff(ordered, axis=0, prepend=ordered[:1]) / lengthscale
    np.put_along_axis(scaled, order, np.minimum(gaps, -LEAST_EXPONENT).cumsum(axis=0), axis=0)
    return scaled


class _Own:
    """The logs of the factors by which the variance and the lengthscales differ from the given ones."""

    shows_theta = False

    def __init__(self, given: Any, typical: Array, X: Array, *, is_tied: bool) -> None:
        self.given, self.is_tied = given, is_tied
        is_default = is_tied and np.ndim(given.lengthscale) > 0  # whose lengthscale is in standardised units
        self.origin = np.log(np.r_[given.variance, 1 if is_default else given.lengthscale])
        centre = np.atleast_1d(np.log(typical / given.lengthscale))[: 1 if is_tied else None]
        unit = -math.log(given.variance)
        limits = np.vstack([unit + np.log(_VARIANCES), centre[:, None] + np.log(_RELATIVE_LENGTHSCALES)])
        finest = np.log(_close_gaps(X) / 4 / typical)
        limits[1:, 0] = np.minimum(limits[1:, 0], centre + (finest.min() if is_tied else finest))
        self.bounds = np.column_stack([np.minimum(limits[:, 0], 0), np.maximum(limits[:, 1], 0)])
        self.starts = [np.zeros(len(limits)), *(np.r_[unit + 2, centre + math.log(size)] for size in _STARTS)]
        self.typical, self.is_length = np.r_[unit, centre], np.arange(len(limits)) > 0
        self.is_period = np.zeros(len(limits), bool)
        self.is_variance, self.lengths = (
            ~self.is_length,
            [Lengths(np.arange(1, len(limits)), typical, centre)],
        )

    def kernel(self, theta: Array) -> Any:
        """A copy, since a subclass may have a constructor and attributes of its own."""
        factors = np.exp(theta)
        lengthscale: Any = np.multiply(self.given.lengthscale, factors[1] if self.is_tied else factors[1:])
        if names := lengthscale_names(self.given):
            lengthscale = NamedScales.of(lengthscale, names)
        kernel = copy(self.given)
        vars(kernel).update(variance=self.given.variance * factors[0], lengthscale=lengthscale)
        if is_dataclass(kernel):
            kernel.__post_init__()  # type: ignore[union-attr]
        return kernel

    def gradient(self, theta: Array, X: Array, by_kernel: Array) -> Array:
        if not _is_stock(self.given):
            return _by_differences(self, theta, X, by_kernel)
        kernel = self.kernel(theta)
        r_squared = squared_distances(kernel, X, X)
        nearer, farther = (kernel._correlation(r_squared * math.exp(step)) for step in (-_STEP, _STEP))
        by_variance = np.vdot(by_kernel, nearer + farther) / 2
        by_log_length = by_kernel * (nearer - farther) / _STEP
        if self.is_tied:
            return kernel.variance * np.array([by_variance, by_log_length.sum()])
        # Each input has its share (xᵢ − xⱼ)²/r² of that.
        pairs = np.divide(by_log_length, r_squared, out=np.zeros_like(r_squared), where=r_squared > 1e-12)
        scaled = _without_wide_gaps(X, kernel.lengthscale)
        shares = 2 * (pairs.sum(axis=1) @ scaled**2 - np.sum(scaled * (pairs @ scaled), axis=0))
        return kernel.variance * np.r_[by_variance, shares]


class _ScikitLearn:
    """Its own `theta`, within its own bounds."""

    shows_theta = True

    def __init__(self, given: Any, overall: float, each: Array) -> None:
        self.given, self.bounds = given, np.reshape(given.bounds, (-1, 2))
        self.origin: Array = np.zeros(len(self.bounds))
        free = [parameter for parameter in given.hyperparameters if not parameter.fixed]
        names = [parameter.name for parameter in free for _ in range(parameter.n_elements)]
        sizes = [
            size
            for count in (parameter.n_elements for parameter in free)
            for size in (each if count == len(each) > 1 else [overall] * count)
        ]
        self.is_length = np.array([name.endswith("length_scale") for name in names], dtype=bool)
        self.is_period = np.array([name.endswith("periodicity") and len(each) == 1 for name in names], bool)
        self.is_variance = np.array([name.endswith("constant_value") for name in names], dtype=bool)
        terms = (
            np.flatnonzero(np.equal(names, name))
            for name in dict.fromkeys(np.compress(self.is_length, names))
        )
        self.lengths = [
            Lengths(places, units := np.take(sizes, places), np.log(units))
            for places in terms
            if len(each) and len(places) in (1, len(each))
        ]
        has_units = np.array([name.endswith(("length_scale", "sigma_0")) for name in names], dtype=bool)

        def rescaled(chosen: np.ndarray, size: float) -> Array:
            theta = np.where(chosen & (len(each) > 0), np.log(np.multiply(size, sizes)), given.theta)
            return np.clip(theta, *self.bounds.T)

        self.typical = rescaled(self.is_length, 1)
        self.starts = [given.theta, *(rescaled(has_units, size) for size in _STARTS if has_units.any())]

    def kernel(self, theta: Array) -> Any:
        return self.given.clone_with_theta(theta)

    def gradient(self, theta: Array, X: Array, by_kernel: Array) -> Array:
        if not _is_stock(self.given):
            return _by_differences(self, theta, X, by_kernel)
        return np.tensordot(by_kernel, self.kernel(theta)(X, eval_gradient=True)[1])
