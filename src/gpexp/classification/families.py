"""A kernel as a function of log parameters, whether it is gpexp's, scikit-learn's or the default."""

import math
from copy import copy
from dataclasses import is_dataclass
from typing import Any, Protocol

import numpy as np
from sklearn.gaussian_process import kernels

from gpexp.checks import Array
from gpexp.kernel_algebra import Kernel
from gpexp.kernels import (
    RBF,
    Matern,
    NamedScales,
    check_inputs,
    lengthscale_names,
    squared_distances,
)

_VARIANCES = (1e-3, 1e6)  # on separable data the evidence keeps rising, ever more slowly, with the variance
_RELATIVE_LENGTHSCALES = (1e-3, 1e4)
_STARTS = (0.25, 1.0, 4.0)  # lengthscales, as multiples of the size of the data
_STEP = 1e-4


class Family(Protocol):
    bounds: Array  # a row for each log parameter
    starts: list[Array]  # the first is the kernel as given
    typical: Array  # what is plausible before the labels are seen
    is_length: np.ndarray

    def kernel(self, theta: Array) -> Any: ...

    def gradient(self, theta: Array, X: Array, by_kernel: Array) -> Array:
        """The chain rule, from the derivatives by each entry of the kernel matrix."""


def check_kernel(kernel: Any) -> None:
    if not isinstance(kernel, Kernel | kernels.Kernel | None):
        raise TypeError(f"kernel must be one of gpexp's or of scikit-learn's kernels, not {kernel!r}")


def default_kernel(X: Array) -> RBF:
    """One lengthscale in standardised units; a constant column has no say."""
    each, _ = _sizes(X)
    return RBF(np.where(each > 0, each, 1e100))


def _sizes(X: Array) -> tuple[Array, float]:
    """Lengthscales that suit the data: one for each input (0 if it is constant), and one for all."""
    spread = np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 0)
    return math.sqrt(np.count_nonzero(spread)) * spread, float(np.linalg.norm(spread)) or 1.0


def family_of(kernel: Any, X: Array) -> Family:
    if kernel is None:
        kernel = default_kernel(X)
        return _Own(kernel, np.array(kernel.lengthscale), is_tied=True)
    each, overall = _sizes(X)
    each = np.where(each > 0, each, overall)
    if isinstance(kernel, kernels.Kernel):
        return _ScikitLearn(kernel, overall, each)
    if not (hasattr(kernel, "variance") and hasattr(kernel, "lengthscale")):
        raise TypeError(f"{type(kernel).__name__} has no variance and lengthscale to fit; use optimize=False")
    check_inputs(kernel, X.shape[1])
    is_tied = np.ndim(kernel.lengthscale) == 0
    return _Own(kernel, np.array(overall) if is_tied else each, is_tied=is_tied)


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
        raise ValueError(f"the kernel {kernel!r} gave a value that is NaN or infinite")
    return matrix


def variances(kernel: Any, X: Array) -> Array:
    """Of a few points. A subclass may have inherited a `diag` or a `variance` that is no longer true."""
    return covariance(kernel, X).diagonal()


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


class _Own:
    """The logs of the factors by which the variance and the lengthscales differ from the given ones."""

    def __init__(self, given: Any, typical: Array, *, is_tied: bool) -> None:
        self.given, self.is_tied = given, is_tied
        centre = np.atleast_1d(np.log(typical / given.lengthscale))[: 1 if is_tied else None]
        unit = -math.log(given.variance)
        limits = np.vstack([unit + np.log(_VARIANCES), centre[:, None] + np.log(_RELATIVE_LENGTHSCALES)])
        self.bounds = np.column_stack([np.minimum(limits[:, 0], 0), np.maximum(limits[:, 1], 0)])
        self.starts = [np.zeros(len(limits)), *(np.r_[unit + 2, centre + math.log(size)] for size in _STARTS)]
        self.typical, self.is_length = np.r_[unit, centre], np.arange(len(limits)) > 0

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
        scaled = (X - X.mean(axis=0)) / kernel.lengthscale
        shares = 2 * (pairs.sum(axis=1) @ scaled**2 - np.sum(scaled * (pairs @ scaled), axis=0))
        return kernel.variance * np.r_[by_variance, shares]


class _ScikitLearn:
    """Its own `theta`, within its own bounds."""

    def __init__(self, given: Any, overall: float, each: Array) -> None:
        self.given, self.bounds = given, np.reshape(given.bounds, (-1, 2))
        sizes, is_length = [], []
        for parameter in given.hyperparameters:
            if not parameter.fixed:
                sizes += (
                    list(each) if parameter.n_elements == len(each) > 1 else [overall] * parameter.n_elements
                )
                is_length += [parameter.name.endswith("length_scale")] * parameter.n_elements
        rescaled = (np.where(is_length, np.log(np.multiply(size, sizes)), given.theta) for size in _STARTS)
        self.starts = [given.theta, *(np.clip(theta, *self.bounds.T) for theta in rescaled)]
        self.is_length = np.array(is_length, dtype=bool)
        self.typical = self.starts[1 + _STARTS.index(1)]

    def kernel(self, theta: Array) -> Any:
        return self.given.clone_with_theta(theta)

    def gradient(self, theta: Array, X: Array, by_kernel: Array) -> Array:
        if not _is_stock(self.given):
            return _by_differences(self, theta, X, by_kernel)
        return np.tensordot(by_kernel, self.kernel(theta)(X, eval_gradient=True)[1])
