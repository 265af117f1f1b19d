"""The built-in kernels.

A new one is a frozen dataclass here, and a line in `BY_NAME`. It is `Stationary` with a `_correlation`, or
else `Parametric` with `_correlations`. Errors, bounds and sample sizes then take their general routes, and
the classifier fits the attributes in its `_ROLES` by differences. Closed forms are optional fast paths.
"""

from __future__ import annotations

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from fractions import Fraction
from functools import cache, partial
from typing import Any, ClassVar

import numpy as np
from numpy.polynomial import Polynomial as Series
from scipy.spatial.distance import cdist
from scipy.special import kve

from gpexp.checks import Array, built_in_class, flag, positive, real, whole
from gpexp.input_names import Names, names_along, positions
from gpexp.kernels.algebra import STEP, Chain, Kernel, Matrices, NamedScales, Parameter, Role

# Smaller exponents change no result, and the subnormal numbers they lead to slow BLAS tenfold.
LEAST_EXPONENT = -100.0
_LARGE_ORDER = 30.0  # of a Matérn kernel, above which its Bessel function may overflow
_COINCIDENT = 1e-12  # a squared distance, in lengthscales, below which a correlation's slope is all rounding

Lengthscale = Any  # a number, or a sequence of them, which is kept as a tuple


def floored_exp(exponent: Array, floor: float = LEAST_EXPONENT) -> Array:
    """exp(max(exponent, floor)), in place."""
    return np.exp(np.maximum(exponent, floor, out=exponent), out=exponent)


class Parametric(Kernel):
    """A built-in kernel. Its parameters are positive, unless a field has a `check` in its metadata."""

    lengthscale: Lengthscale
    variance: float

    def __post_init__(self) -> None:
        built_in = {"lengthscale", "variance", *built_in_class(self, __name__).__annotations__}
        for parameter in fields(self):  # type: ignore[arg-type]
            name, value = parameter.name, getattr(self, parameter.name)
            if name == "lengthscale" and np.ndim(value) == 1 and len(value):
                names = value.names if isinstance(value, NamedScales) else names_along(value, 0)
                scales = [positive("each lengthscale", entry) for entry in np.asarray(value, dtype=object)]
                object.__setattr__(self, name, NamedScales.of(scales, names))
            elif name in built_in:
                object.__setattr__(self, name, parameter.metadata.get("check", positive)(name, value))

    def _correlations(self, left: Array, right: Array) -> Array:
        """The covariances over the variance, between checked points in the order of the lengthscales."""
        raise NotImplementedError

    def _scales(self) -> list[int]:
        return [0]

    def _between(self, left: Array, right: Array | None, names: Names) -> Array:
        # A subclass may not be rebuilt with other lengthscales, so the points take the kernel's order.
        order = positions(names, lengthscale_names(self))
        matrix = self._correlations(left[:, order], (left if right is None else right)[:, order])
        return self.variance * matrix if self.variance != 1 else matrix

    def _per_input(self) -> Iterator[tuple[int, Names]]:
        if isinstance(getattr(self, "lengthscale", None), tuple):
            yield len(self.lengthscale), lengthscale_names(self)


class Stationary(Parametric, ABC):
    """variance · correlation(r²), where r is the distance in lengthscales (one, or one per input)."""

    @abstractmethod
    def _correlation(self, r_squared: Array) -> Array: ...

    def _correlations(self, left: Array, right: Array) -> Array:
        return self._correlation(_squared_distances(left, right, self.lengthscale))

    def _diagonal(self, X: Array, names: Names, *, with_noise: bool = False) -> Array:
        return np.full(len(X), self.variance)

    def _by_log_length(self, r_squared: Array, K: Array, variance: float) -> Array:
        """The derivative of K as all lengthscales grow together."""
        longer, shorter = (self._correlation(r_squared * math.exp(step)) for step in (-STEP, STEP))
        return (longer - shorter) * (variance / STEP)

    def _on(self, X: Array, names: Names) -> Matrices:
        """With one lengthscale, the distances are found only once."""
        X = X[:, positions(names, lengthscale_names(self))]
        plain = _squared_distances(X, X, 1.0) if np.size(self.lengthscale) == 1 else None

        def at(theta: Array) -> tuple[Array, Chain]:
            variance, scales = math.exp(theta[0]), np.exp(theta[1:])
            r_squared = _squared_distances(X, X, scales) if plain is None else plain * scales[0] ** -2
            K = self._correlation(r_squared)
            K *= variance

            def chain(by_entry: Array) -> Array:
                slopes = self._by_log_length(r_squared, K, variance)
                if plain is not None:
                    return np.array([np.vdot(by_entry, K), np.vdot(by_entry, slopes)])
                return np.r_[np.vdot(by_entry, K), _shared_out(by_entry * slopes, r_squared, X, scales)]

            return K, chain

        return at


def lengthscale_names(kernel: Parametric) -> Names:
    return getattr(kernel.lengthscale, "names", None)


def _squared_distances(left: Array, right: Array, lengthscale: Lengthscale) -> Array:
    """In lengthscales. Differences are taken before scaling, which would round points far from 0."""
    if np.ndim(lengthscale):
        return cdist(left, right, "sqeuclidean", w=np.power(lengthscale, -2.0))
    r_squared = cdist(left, right, "sqeuclidean")
    r_squared *= lengthscale**-2
    return r_squared


def _shared_out(terms: Array, r_squared: Array, X: Array, scales: Array) -> Array:
    """For each input, the sum over the pairs of its share (xᵢ − xⱼ)²/r² of these symmetric terms.

    Wide gaps are closed first: no correlation spans them, and a far value's square would swamp the rest.
    """
    pairs = np.divide(terms, r_squared, out=np.zeros_like(r_squared), where=r_squared > _COINCIDENT)
    order = X.argsort(axis=0)
    ordered, scaled = np.take_along_axis(X, order, axis=0), np.empty(X.shape)
    gaps = np.diff(ordered, axis=0, prepend=ordered[:1]) / scales
    np.put_along_axis(scaled, order, np.minimum(gaps, -LEAST_EXPONENT).cumsum(axis=0), axis=0)
    return 2 * (pairs.sum(axis=1) @ scaled**2 - np.sum(scaled * (pairs @ scaled), axis=0))


def _not_negative(name: str, value: Any) -> float:
    if not 0 <= real(name, value) < math.inf:
        raise ValueError(f"{name} must be finite and at least 0, not {value}")
    return float(value)


@dataclass(frozen=True)
class RBF(Stationary):
    """The kernel of infinitely smooth functions: variance · exp(−r²/2), at a distance of r lengthscales.

    Atiya's β·exp(−αd²) is `RBF(1 / sqrt(2α), variance=β)`.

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

    def _by_log_length(self, r_squared: Array, K: Array, variance: float) -> Array:
        slopes = np.minimum(r_squared, -2 * LEAST_EXPONENT)
        return np.multiply(slopes, K, out=slopes)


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
        z = 2 * self.nu * r_squared
        np.sqrt(z, out=z)
        if self.nu > _LARGE_ORDER:
            return _matern_of_large_order(self.nu, z)
        np.minimum(z, -LEAST_EXPONENT + 2 * self.nu, out=z)
        if self.nu % 1 == 0.5:
            return _matern_of_half_integer_order(self.nu, z)
        with np.errstate(all="ignore"):  # at z ≈ 0 this is 0 · ∞, and the limit is 1
            value = 2 / math.gamma(self.nu) * (z / 2) ** self.nu * kve(self.nu, z) * np.exp(-z)
        return np.where(np.isfinite(value), value, 1.0)


@dataclass(frozen=True)
class RationalQuadratic(Stationary):
    """A mixture of `RBF` kernels of all lengthscales: variance · (1 + r²/2α)^(−α), at r lengthscales.

    Parameters
    ----------
    alpha : float
        α > 0. The smaller it is, the more the lengthscales differ; as it grows, the kernel approaches `RBF`.
    lengthscale : float, or sequence of D floats
        The distance over which the function changes: one for all inputs, or one for each. Those of a
        pandas Series are matched to the inputs by name.
    variance : float
        The variance of the function at any point, in the units of y squared.

    Examples
    --------
    >>> import gpexp
    >>> gpexp.RationalQuadratic(0.5)([0], [0, 1, 10]).round(3)
    array([[1.   , 0.707, 0.1  ]])
    """

    alpha: float = 1.0
    lengthscale: Lengthscale = field(default=1.0, kw_only=True)
    variance: float = field(default=1.0, kw_only=True)

    def _correlation(self, r_squared: Array) -> Array:
        if self.alpha == 1:
            return 2 / (2 + r_squared)
        return floored_exp(-self.alpha * np.log1p(r_squared / (2 * self.alpha)))


@dataclass(frozen=True)
class Periodic(Parametric):
    """The kernel of smooth functions that repeat along each input.

    It is variance · exp(−2 Σ sin²(π(xᵢ − yᵢ)/period)/lengthscaleᵢ²), with the sum over the inputs. On a line
    this is scikit-learn's ExpSineSquared.

    Parameters
    ----------
    period : float
        The distance after which the function repeats, in the units of the inputs.
    lengthscale : float, or sequence of D floats
        The angle, in radians, over which it changes: one for all inputs, or one for each. Those of a
        pandas Series are matched to the inputs by name.
    variance : float
        The variance of the function at any point, in the units of y squared.
    fit_period : bool
        Whether the period is part of `theta`, and so is fitted. Pass False if it is known.

    Examples
    --------
    >>> import gpexp
    >>> gpexp.Periodic(12)([0], [0, 6, 12]).round(3)
    array([[1.   , 0.135, 1.   ]])
    """

    period: float = 1.0
    lengthscale: Lengthscale = field(default=1.0, kw_only=True)
    variance: float = field(default=1.0, kw_only=True)
    fit_period: bool = field(default=True, kw_only=True, repr=False, metadata={"check": flag})

    _ROLES: ClassVar[dict[str, Role]] = {"variance": "variance", "lengthscale": "angle", "period": "period"}

    def _parameters(self) -> list[Parameter]:
        return [each for each in super()._parameters() if self.fit_period or each.role != "period"]

    def _correlations(self, left: Array, right: Array) -> Array:
        angles = [np.fmod(X, self.period) * (2 * np.pi / self.period) for X in (left, right)]
        on_circles = [np.hstack([np.cos(a) / self.lengthscale, np.sin(a) / self.lengthscale]) for a in angles]
        return floored_exp(-0.5 * cdist(on_circles[0], on_circles[1], "sqeuclidean"))


@dataclass(frozen=True)
class Polynomial(Parametric):
    """The kernel of polynomials: variance · (offset + x·y)^degree, with x and y in lengthscales.

    Parameters
    ----------
    degree : int
        From 1, which gives linear regression, to 20.
    offset : float
        The weight of the lower degrees. At 0 there are none.
    lengthscale : float, or sequence of D floats
        The unit in which the inputs are measured: one for all inputs, or one for each. Those of a
        pandas Series are matched to the inputs by name.
    variance : float
        The multiplier in front, in the units of y squared.

    Examples
    --------
    >>> import gpexp
    >>> gpexp.Polynomial(2)([1, 2])
    array([[ 4.,  9.],
           [ 9., 25.]])
    """

    degree: int = field(default=2, metadata={"check": partial(whole, most=20)})
    offset: float = field(default=1.0, kw_only=True, metadata={"check": _not_negative})
    lengthscale: Lengthscale = field(default=1.0, kw_only=True)
    variance: float = field(default=1.0, kw_only=True)

    def _correlations(self, left: Array, right: Array) -> Array:
        base = self.offset + (left / self.lengthscale) @ (right / self.lengthscale).T
        return math.prod([base] * (self.degree - 1), start=base)  # several times faster than a power


@dataclass(frozen=True)
class ArcCosine(Parametric):
    """The kernel of a neural network with one infinitely wide hidden layer (Cho & Saul 2009).

    It is 2 · variance · E[g(w·x + b) g(w·y + b)], with x and y in lengthscales, standard normal weights w,
    and a normal bias b. The activation g(z) is z^order for z > 0, and otherwise 0.

    Parameters
    ----------
    order : {0, 1, 2}
        0 for steps, 1 for rectified linear units, and 2 for their squares.
    offset : float
        The variance of the bias. At 0 this is Cho and Saul's own kernel.
    lengthscale : float, or sequence of D floats
        The unit in which the inputs are measured: one for all inputs, or one for each. Those of a
        pandas Series are matched to the inputs by name.
    variance : float
        The multiplier in front, in the units of y squared.

    Examples
    --------
    >>> import gpexp
    >>> gpexp.ArcCosine(1, offset=0)([[1, 0]], [[1, 0], [0, 1], [-1, 0]]).round(3)
    array([[1.   , 0.318, 0.   ]])
    """

    order: int = field(default=1, metadata={"check": partial(whole, least=0, most=2)})
    offset: float = field(default=1.0, kw_only=True, metadata={"check": _not_negative})
    lengthscale: Lengthscale = field(default=1.0, kw_only=True)
    variance: float = field(default=1.0, kw_only=True)

    def _correlations(self, left: Array, right: Array) -> Array:
        (u, u_length), (v, v_length) = self._polar(left), self._polar(right)
        # Chords keep the angle exact near 0 and π, where an arc cosine would lose half its digits.
        near, far = cdist(u, v), cdist(u, -v)
        rest, sine, cosine = 2 * np.arctan2(far, near), near * far / 2, (far - near) * (far + near) / 4
        if self.order == 2:
            rest = 3 * sine * cosine + rest * (1 + 2 * cosine**2)
        elif self.order == 1:
            rest = sine + rest * cosine
        return rest * np.outer(u_length / np.pi, v_length)

    def _polar(self, X: Array) -> tuple[Array, Array]:
        """Each point's direction, and its length to the power of the order. No unit is active at 0."""
        extended = np.column_stack([X / self.lengthscale, np.full(len(X), math.sqrt(self.offset))])
        length = np.linalg.norm(extended, axis=1)
        return extended / np.where(length > 0, length, 1)[:, None], (length > 0) * length**self.order


# A number after the name is the first parameter, as in polynomial3.
BY_NAME: dict[str, Any] = {
    "periodic": Periodic,
    "rational_quadratic": RationalQuadratic,
    "polynomial": Polynomial,
    "arccosine": ArcCosine,
}
SMOOTHNESSES = ("bessel1", "bessel2", "bessel3", "rbf")  # the ones that are compared side by side


def named_kernel(name: str, lengthscale: Lengthscale = 1.0, variance: float = 1.0) -> Any:
    """rbf, matern<ν>, bessel<r> with ν = r − ½, or one of `BY_NAME`."""
    if name == "rbf":
        return RBF(lengthscale, variance=variance)
    if match := re.fullmatch(rf"({'|'.join(BY_NAME)})(\d*\.?\d+)?", name):
        first = [float(match[2])] if match[2] else []
        return BY_NAME[match[1]](*first, lengthscale=lengthscale, variance=variance)
    if not (match := re.fullmatch(r"bessel([1-9]\d?)|matern(\d+/2|\d*\.\d+|\d)", name)):
        listed = ", ".join(["rbf", "matern1/2", "matern3/2", "matern2.5", "bessel2", *BY_NAME])
        raise ValueError(f"kernel must be {listed} or the like, not {name!r}")
    nu = int(match[1]) - 0.5 if match[1] else float(Fraction(match[2]))
    return Matern(nu, lengthscale=lengthscale, variance=variance)


def _matern_of_half_integer_order(nu: float, z: Array) -> Array:
    """A polynomial of degree ν − ½ times exp(−z), by Horner's rule."""
    degree = int(nu)
    value = np.negative(z)
    np.exp(value, out=value)
    if degree:
        polynomial = np.ones_like(z)
        for k in range(degree, 0, -1):
            polynomial *= 2 * (degree - k + 1) / (k * (2 * degree - k + 1))
            polynomial *= z
            polynomial += 1
        value *= polynomial
    return value


def _matern_of_large_order(nu: float, z: Array) -> Array:
    """Debye's uniform expansion of K_ν, divided by its own value at 0, since K_ν itself overflows."""
    t_squared = (z / nu) ** 2
    root = np.sqrt(1 + t_squared)
    excess = t_squared / (1 + root)  # root − 1
    series = _debye_series(nu)
    return floored_exp(nu * (np.log1p(excess / 2) - excess)) * series(1 / root) / (series(1) * np.sqrt(root))


@cache
def _debye_series(nu: float) -> Series:
    """Σ (−1)ᵏ uₖ(p)/νᵏ, with terms enough for double precision above order 30."""
    p = Series([0, 1])
    term = total = Series([1])
    for _ in range(10):
        term = -(p**2 * (1 - p**2) * term.deriv() / 2 + ((1 - 5 * p**2) * term).integ() / 8) / nu
        total = total + term
    return total
