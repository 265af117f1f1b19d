"""Stationary covariance functions."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from scipy.special import kve

from gpexp.checks import Array, points, positive

# Smaller exponents change no result, and the subnormal numbers they lead to slow BLAS tenfold.
LEAST_EXPONENT = -100.0
_LARGE_ORDER = 30.0

Lengthscale = Any  # a number, or a sequence of them, which is kept as a tuple


def floored_exp(exponent: Array, floor: float = LEAST_EXPONENT) -> Array:
    """exp(max(exponent, floor)), in place."""
    return np.exp(np.maximum(exponent, floor, out=exponent), out=exponent)


class Stationary(ABC):
    """variance · correlation(r²), where r is the distance in lengthscales (one, or one per input)."""

    lengthscale: Lengthscale
    variance: float

    def __post_init__(self) -> None:
        for parameter in fields(self):  # type: ignore[arg-type]
            name, value = parameter.name, getattr(self, parameter.name)
            if name == "lengthscale" and np.ndim(value) == 1 and len(value):
                object.__setattr__(self, name, tuple(positive("each lengthscale", entry) for entry in value))
            else:
                object.__setattr__(self, name, positive(name, value))

    def __call__(self, X: ArrayLike, Y: ArrayLike | None = None) -> Array:
        """The covariances between the rows of X and those of Y (by default, of X)."""
        left = points("X", X)
        right = left if Y is None else points("Y", Y)
        if left.shape[1] != right.shape[1]:
            raise ValueError(f"X has {left.shape[1]} columns but Y has {right.shape[1]}")
        check_inputs(self, left.shape[1])
        return self.variance * correlations(self, left, right)

    @abstractmethod
    def _correlation(self, r_squared: Array) -> Array: ...


def check_inputs(kernel: Stationary, dimension: int) -> None:
    if isinstance(kernel.lengthscale, tuple) and len(kernel.lengthscale) != dimension:
        raise ValueError(f"kernel has {len(kernel.lengthscale)} lengthscales for {dimension} inputs")


def squared_distances(kernel: Stationary, left: Array, right: Array) -> Array:
    """In lengthscales. Differences are taken before scaling, which would round points far from 0."""
    if isinstance(kernel.lengthscale, tuple):
        return cdist(left, right, "sqeuclidean", w=np.power(kernel.lengthscale, -2.0))
    r_squared = cdist(left, right, "sqeuclidean")
    r_squared *= kernel.lengthscale**-2
    return r_squared


def correlations(kernel: Stationary, left: Array, right: Array) -> Array:
    """The kernel at unit variance, between points that are already checked."""
    return kernel._correlation(squared_distances(kernel, left, right))


@dataclass(frozen=True)
class RBF(Stationary):
    """variance · exp(−r²/2), where r is the distance in lengthscales."""

    lengthscale: Lengthscale = 1.0
    variance: float = field(default=1.0, kw_only=True)

    def _correlation(self, r_squared: Array) -> Array:
        return floored_exp(-0.5 * r_squared)


@dataclass(frozen=True)
class Matern(Stationary):
    """variance · 2¹⁻ᵛ/Γ(ν) · zᵛ K_ν(z), where z is √(2ν) times the distance in lengthscales.

    This is scikit-learn's convention. The modified-Bessel kernel of order r has ν = r − ½.
    """

    nu: float
    lengthscale: Lengthscale = field(default=1.0, kw_only=True)
    variance: float = field(default=1.0, kw_only=True)

    def _correlation(self, r_squared: Array) -> Array:
        z = np.sqrt(2 * self.nu * r_squared)
        if self.nu > _LARGE_ORDER:
            return _matern_of_large_order(self.nu, z)
        np.minimum(z, -LEAST_EXPONENT + 2 * self.nu, out=z)
        if self.nu % 1 == 0.5:
            return _matern_of_half_integer_order(self.nu, z)
        with np.errstate(all="ignore"):  # at z ≈ 0 this is 0 · ∞, and the limit is 1
            value = 2 / math.gamma(self.nu) * (z / 2) ** self.nu * kve(self.nu, z) * np.exp(-z)
        return np.where(np.isfinite(value), value, 1.0)


def _matern_of_half_integer_order(nu: float, z: Array) -> Array:
    """A polynomial of degree ν − ½ times exp(−z), by Horner's rule."""
    degree = int(nu)
    polynomial: Array | float = 1.0
    for k in range(degree, 0, -1):
        polynomial = 1 + polynomial * (2 * (degree - k + 1) / (k * (2 * degree - k + 1))) * z
    return polynomial * np.exp(-z)


def _matern_of_large_order(nu: float, z: Array) -> Array:
    """Debye's uniform expansion of K_ν, divided by its own value at 0, since K_ν itself overflows."""
    t_squared = (z / nu) ** 2
    root = np.sqrt(1 + t_squared)
    excess = t_squared / (1 + root)  # root − 1
    series = _debye_series(nu)
    return floored_exp(nu * (np.log1p(excess / 2) - excess)) * series(1 / root) / (series(1) * np.sqrt(root))


@cache
def _debye_series(nu: float) -> Polynomial:
    """Σ (−1)ᵏ uₖ(p)/νᵏ, with terms enough for double precision above order 30."""
    p = Polynomial([0, 1])
    term = total = Polynomial([1])
    for _ in range(10):
        term = -(p**2 * (1 - p**2) * term.deriv() / 2 + ((1 - 5 * p**2) * term).integ() / 8) / nu
        total = total + term
    return total
