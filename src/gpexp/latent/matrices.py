"""The kernel matrix on fixed rows as the parameters vary, with a short cut for the commonest kernels."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from sklearn.gaussian_process import kernels

from gpexp.checks import Array
from gpexp.kernels.standard import RBF, Matern, squared_distances
from gpexp.latent.families import Family, covariance

_STEP = 1e-4


class Matrices:
    def __init__(self, family: Family, X: Array) -> None:
        self.family, self.X = family, X

    def at(self, theta: Array) -> Array:
        return covariance(self.family.kernel(theta), self.X)

    def gradient(self, theta: Array, K: Array, by_kernel: Array) -> Array:
        return self.family.gradient(theta, self.X, by_kernel)


class _Isotropic(Matrices):
    """A variance and one lengthscale, so that the distances need be found only once."""

    def __init__(self, family: Family, X: Array, first: RBF | Matern) -> None:
        super().__init__(family, X)
        self.first, self.r_squared = first, squared_distances(first, X, X)

    def _with_length(self, theta: Array, further: float) -> Array:
        change, is_length = theta - self.family.starts[0], self.family.is_length
        K = self.first._correlation(self.r_squared * math.exp(-2 * (change[is_length].sum() + further)))
        K *= self.first.variance * math.exp(change[~is_length].sum())
        return K

    def at(self, theta: Array) -> Array:
        return self._with_length(theta, 0)

    def gradient(self, theta: Array, K: Array, by_kernel: Array) -> Array:
        is_length = self.family.is_length
        if isinstance(self.first, RBF):
            stretch = math.exp(-2 * (theta - self.family.starts[0])[is_length].sum())
            by_length = stretch * np.vdot(by_kernel, K * self.r_squared)
        else:
            longer, shorter = (np.vdot(by_kernel, self._with_length(theta, step)) for step in (_STEP, -_STEP))
            by_length = (longer - shorter) / (2 * _STEP)
        return np.where(is_length, by_length, np.vdot(by_kernel, K))


def matrices(family: Family, X: Array) -> Matrices:
    first, is_length = _as_own(family.kernel(family.starts[0])), family.is_length
    if first is None or is_length.sum() != 1 or len(is_length) > 2:
        return Matrices(family, X)
    return _Isotropic(family, X, first)


def _as_own(kernel: Any) -> RBF | Matern | None:
    """By exact types, since a subclass may mean something else."""
    variance = 1.0
    if type(kernel) is kernels.Product and type(kernel.k1) is kernels.ConstantKernel:
        variance, kernel = kernel.k1.constant_value, kernel.k2
    if type(kernel) in (RBF, Matern):
        return kernel
    if type(kernel) not in (kernels.RBF, kernels.Matern) or np.size(kernel.length_scale) > 1:
        return None
    length, nu = float(np.squeeze(kernel.length_scale)), getattr(kernel, "nu", math.inf)
    return (
        RBF(length, variance=variance)
        if nu == math.inf
        else Matern(nu, lengthscale=length, variance=variance)
    )
