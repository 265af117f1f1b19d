"""Stationary covariance functions.

A new one is a frozen dataclass here with a `_correlation`, and a line in `_BY_NAME`. Errors, bounds and
sample sizes then take their general routes; a closed form is an optional fast path.
"""

from __future__ import annotations

import math
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from scipy.special import kve

from gpexp.checks import Array, built_in_class, positive
from gpexp.input_names import Names, PointSet, agreed_names, names_along, positions

# Smaller exponents change no result, and the subnormal numbers they lead to slow BLAS tenfold.
LEAST_EXPONENT = -100.0
_LARGE_ORDER = 30.0

Lengthscale = Any  # a number, or a sequence of them, which is kept as a tuple


def floored_exp(exponent: Array, floor: float = LEAST_EXPONENT) -> Array:
    """exp(max(exponent, floor)), in place."""
    return np.exp(np.maximum(exponent, floor, out=exponent), out=exponent)


class NamedScales(tuple[float, ...]):
    """Lengthscales that remember which input each belongs to."""

    names: Names = None

    @classmethod
    def of(cls, values: Any, names: Names) -> tuple[float, ...]:
        if names is None:
            return tuple(values)
        scales = cls(values)
        scales.names = names
        return scales

    def __eq__(self, other: object) -> bool:
        return getattr(other, "names", self.names) == self.names and tuple(self) == other

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = tuple.__hash__

    def __repr__(self) -> str:
        return repr(dict(zip(self.names or (), self, strict=True)))


class Stationary(ABC):
    """variance · correlation(r²), where r is the distance in lengthscales (one, or one per input)."""

    lengthscale: Lengthscale
    variance: float

    def __post_init__(self) -> None:
        for parameter in fields(self):  # type: ignore[arg-type]
            name, value = parameter.name, getattr(self, parameter.name)
            if name == "lengthscale" and np.ndim(value) == 1 and len(value):
                names = value.names if isinstance(value, NamedScales) else names_along(value, 0)
                scales = [positive("each lengthscale", entry) for entry in np.asarray(value, dtype=object)]
                object.__setattr__(self, name, NamedScales.of(scales, names))
            elif (
                name in ("lengthscale", "variance") or name in built_in_class(self, __name__).__annotations__
            ):
                object.__setattr__(self, name, positive(name, value))

    def __call__(self, X: ArrayLike, Y: ArrayLike | None = None) -> np.ndarray:
        """The covariances between the rows of X and those of Y.

        Parameters
        ----------
        X : (m, D) array or data frame
            One point a row. A flat array is a list of points on a line.
        Y : (n, D) array or data frame, optional
            By default, X. Named columns are matched with those of X, and with named lengthscales.

        Returns
        -------
        (m, n) array
            The covariance of each pair.

        Examples
        --------
        >>> import gpexp
        >>> gpexp.RBF(variance=2)([0, 1], [0, 1, 2]).round(3)
        array([[2.   , 1.213, 0.271],
               [1.213, 2.   , 1.213]])
        """
        left = PointSet.of("X", X)
        right = left if Y is None else PointSet.of("Y", Y)
        own = lengthscale_names(self)
        names = agreed_names({"X": left.names, "Y": right.names, "the kernel's lengthscales": own})
        if left.dimension != right.dimension:
            raise ValueError(f"X has {left.dimension} columns but Y has {right.dimension}")
        check_inputs(self, left.dimension)
        # A subclass may not be rebuilt with other lengthscales, so the points take the kernel's order.
        order = positions(names, own)
        return self.variance * correlations(
            self, *(each.ordered_as(names)[:, order] for each in (left, right))
        )

    @abstractmethod
    def _correlation(self, r_squared: Array) -> Array: ...


def lengthscale_names(kernel: Stationary) -> Names:
    return getattr(kernel.lengthscale, "names", None)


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
    """The kernel of infinitely smooth functions: variance · exp(−r²/2), at a distance of r lengthscales.

    Parameters
    ----------
    lengthscale : float, or sequence of D floats
        The distance over which the function changes: one for all inputs, or one for each. Those of a
        pandas Series are matched to the inputs by name.
    variance : float
        The variance of the function at any point, in the units of y squared.

    Examples
    --------
    >>> import gpexp
    >>> kernel = gpexp.RBF([1, 10], variance=4)
    >>> kernel([[0, 0]], [[0, 0], [1, 0], [0, 1]]).round(2)
    array([[4.  , 2.43, 3.98]])
    """

    lengthscale: Lengthscale = 1.0
    variance: float = field(default=1.0, kw_only=True)

    def _correlation(self, r_squared: Array) -> Array:
        return floored_exp(-0.5 * r_squared)


@dataclass(frozen=True)
class Matern(Stationary):
    """The kernel of functions with a limited number of derivatives.

    It is variance · 2¹⁻ᵛ/Γ(ν) · zᵛ K_ν(z), where z is √(2ν) times the distance in lengthscales. This is
    scikit-learn's convention. The modified-Bessel kernel of order r has ν = r − ½.

    Parameters
    ----------
    nu : float
        The smoothness ν > 0. Functions are as rough as Brownian motion at 0.5, have one derivative at 1.5
        and two at 2.5, and approach those of `RBF` as ν grows. Half-integers are the fastest.
    lengthscale : float, or sequence of D floats
        The distance over which the function changes: one for all inputs, or one for each. Those of a
        pandas Series are matched to the inputs by name.
    variance : float
        The variance of the function at any point, in the units of y squared.

    Examples
    --------
    >>> import gpexp
    >>> gpexp.Matern(0.5, lengthscale=2)([0], [0, 2, 4]).round(3)
    array([[1.   , 0.368, 0.135]])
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


_BY_NAME = {"rbf": RBF}  # those whose only parameters are a lengthscale and a variance
SMOOTHNESSES = ("bessel1", "bessel2", "bessel3", "rbf")  # the ones that are compared side by side


def named_kernel(name: str, lengthscale: Lengthscale = 1.0, variance: float = 1.0) -> Stationary:
    """One of `_BY_NAME`, bessel<r> with ν = r − ½, or matern<ν>."""
    if name in _BY_NAME:
        return _BY_NAME[name](lengthscale, variance=variance)
    if not (match := re.fullmatch(r"bessel([1-9]\d?)|matern(\d+/2|\d*\.\d+|\d)", name)):
        listed = ", ".join([*_BY_NAME, "matern1/2", "matern3/2", "matern2.5", "bessel2"])
        raise ValueError(f"kernel must be {listed} or the like, not {name!r}")
    nu = int(match[1]) - 0.5 if match[1] else float(Fraction(match[2]))
    return Matern(nu, lengthscale=lengthscale, variance=variance)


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
