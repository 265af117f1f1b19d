"""A kernel as a function of log parameters, whether it is gpexp's, scikit-learn's or the default."""

import math
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
from sklearn.gaussian_process.kernels import Kernel

from gpexp.checks import Array
from gpexp.kernels import RBF, Stationary, check_inputs, correlations, squared_distances

_VARIANCES = (1e-3, 1e6)  # on separable data the evidence keeps rising, ever more slowly, with the variance
_RELATIVE_LENGTHSCALES = (1e-3, 1e4)
_STARTS = (0.25, 1.0, 4.0)  # lengthscales, as multiples of the size of the data
_STEP = 1e-4


class Family(Protocol):
    bounds: Array  # a row for each log parameter
    starts: list[Array]  # the first is the kernel as given

    def kernel(self, theta: Array) -> Any: ...

    def gradient(self, theta: Array, X: Array, by_kernel: Array) -> Array:
        """The chain rule, from the derivatives by each entry of the kernel matrix."""


def family_of(kernel: Any, X: Array) -> Family:
    spread = np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 0)
    each = math.sqrt(np.count_nonzero(spread)) * spread
    overall = float(np.linalg.norm(spread)) or 1.0
    if kernel is None:  # one lengthscale in standardised units; a constant column has no say
        typical = np.where(spread > 0, each, 1e100)
        return _Own(RBF(typical), typical, is_tied=True)
    each = np.where(spread > 0, each, overall)
    if isinstance(kernel, Stationary):
        check_inputs(kernel, X.shape[1])
        is_tied = not isinstance(kernel.lengthscale, tuple)
        return _Own(kernel, np.array(overall) if is_tied else each, is_tied=is_tied)
    if isinstance(kernel, Kernel):
        return _ScikitLearn(kernel, overall, each)
    raise TypeError(f"kernel must be one of gpexp's or of scikit-learn's kernels, not {kernel!r}")


def covariance(kernel: Any, left: Array, right: Array | None = None) -> Array:
    if isinstance(kernel, Stationary):
        return kernel.variance * correlations(kernel, left, left if right is None else right)
    return kernel(left, right)


def variances(kernel: Any, X: Array) -> Array:
    return np.full(len(X), kernel.variance) if isinstance(kernel, Stationary) else kernel.diag(X)


class _Own:
    """The logs of the factors by which the variance and the lengthscales differ from the given ones."""

    def __init__(self, given: Any, typical: Array, *, is_tied: bool) -> None:
        self.given, self.is_tied = given, is_tied
        centre = np.atleast_1d(np.log(typical / given.lengthscale))[: 1 if is_tied else None]
        unit = -math.log(given.variance)
        limits = np.vstack([unit + np.log(_VARIANCES), centre[:, None] + np.log(_RELATIVE_LENGTHSCALES)])
        self.bounds = np.column_stack([np.minimum(limits[:, 0], 0), np.maximum(limits[:, 1], 0)])
        self.starts = [np.zeros(len(limits)), *(np.r_[unit + 2, centre + math.log(size)] for size in _STARTS)]

    def kernel(self, theta: Array) -> Any:
        factors = np.exp(theta)
        lengthscale = np.multiply(self.given.lengthscale, factors[1] if self.is_tied else factors[1:])
        return replace(self.given, variance=self.given.variance * factors[0], lengthscale=lengthscale)

    def gradient(self, theta: Array, X: Array, by_kernel: Array) -> Array:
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
        typical, is_length = [], []
        for parameter in given.hyperparameters:
            if not parameter.fixed:
                typical += (
                    list(each) if parameter.n_elements == len(each) > 1 else [overall] * parameter.n_elements
                )
                is_length += [parameter.name.endswith("length_scale")] * parameter.n_elements
        rescaled = (np.where(is_length, np.log(np.multiply(size, typical)), given.theta) for size in _STARTS)
        self.starts = [given.theta, *(np.clip(theta, *self.bounds.T) for theta in rescaled)]

    def kernel(self, theta: Array) -> Any:
        return self.given.clone_with_theta(theta)

    def gradient(self, theta: Array, X: Array, by_kernel: Array) -> Array:
        return np.tensordot(by_kernel, self.kernel(theta)(X, eval_gradient=True)[1])
