"""What every kernel is: its values, its parameters and their derivatives, and its sums and products."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from gpexp.checks import Array, positive, real_array
from gpexp.input_names import Names, PointSet, agreed_names
from gpexp.pickling import Pickled

STEP = 1e-4  # of central differences in a logarithm: they then err by 1e-8, and bear single precision
_DIAGONAL_BLOCK = 32  # points in a call, whose matrix then costs about as much as the call itself

# A length and a period are in the units of the inputs, as is an offset from them; an angle is in radians.
Role = Literal["variance", "length", "period", "offset", "angle", "other"]
Chain = Callable[[Array], Array]  # from the derivatives by each entry of a matrix to those by theta
Matrices = Callable[[Array], tuple[Array, Chain]]  # on fixed points, as a function of theta


class Parameter(NamedTuple):
    role: Role
    logs: Array  # one, or one for each input
    names: Names = None  # of those inputs
    bounds: Array | None = None  # a row for each logarithm, if the user has set them


class NamedScales(Pickled, tuple[float, ...]):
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


class _Derived(cached_property[Array]):
    """A property that leaves a subclass free to have a field of the same name. It caches nothing."""

    def __get__(self, kernel: Any, owner: Any = None) -> Any:
        if kernel is None and not owner.__module__.startswith("gpexp."):
            raise AttributeError(self.attrname)  # or a dataclass would take it for the field's default
        return self if kernel is None else self.func(kernel)


class Kernel(Pickled):
    """A covariance function, and the base of kernels of your own.

    A subclass defines `__call__(X, Y)`. It gets two arrays with one point a row, of shapes (m, D) and
    (n, D), and returns the (m, n) covariances. The variance may differ from point to point. If Y is optional,
    what k(X) adds to the diagonal of k(X, X) counts as noise.

    `GPClassifier` fits a subclass's attributes `variance` and `lengthscale`, if it has both. For other
    parameters, define `theta` and `with_theta`. A subclass of a built-in kernel keeps that kernel's closed
    forms unless it replaces a method that computes the values.

    Kernels combine by `+` and `*`: with each other, with positive numbers, with scikit-learn's kernels and
    with functions k(X, Y).

    Examples
    --------
    >>> import numpy as np
    >>> import gpexp
    >>> class Brownian(gpexp.Kernel):
    ...     def __call__(self, X, Y):
    ...         return np.minimum(X, Y.T)
    >>> kernel = 2 * Brownian() + 1
    >>> kernel([1, 2])
    array([[3., 3.],
           [3., 5.]])
    >>> errors = gpexp.bayes_errors(kernel, [0.5], noise_variance=0.1, inputs=gpexp.Uniform(0, 1))
    >>> round(errors.generalization_error.item(), 3)
    0.492
    """

    _ROLES: ClassVar[dict[str, Role]] = {"variance": "variance", "lengthscale": "length"}  # by attribute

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
        names = agreed_inputs(self, {"X": left.names, "Y": right.names}, left.dimension)
        if left.dimension != right.dimension:
            raise ValueError(f"X has {left.dimension} columns but Y has {right.dimension}")
        return self._between(left.ordered_as(names), None if Y is None else right.ordered_as(names), names)

    @_Derived
    def theta(self) -> Array:
        """The logarithms of the parameters that can be fitted.

        They are the variance, each lengthscale and any period. A sum or a product lists those of its parts in
        turn, but a product has only one overall variance. A function or a matrix has none.

        Examples
        --------
        >>> np.exp((2 * gpexp.RBF([3, 4]) + gpexp.Periodic(12, variance=5)).theta).round(1)
        array([ 2.,  3.,  4.,  5.,  1., 12.])
        """
        return joined(self._parameters())

    def with_theta(self, theta: ArrayLike) -> Self:
        """A kernel of the same form with other parameters.

        Parameters
        ----------
        theta : (parameters,) array
            Their logarithms, laid out like `theta`.

        Returns
        -------
        Kernel
            A new one; this one stays as it is.

        Examples
        --------
        >>> (2 * gpexp.RBF(3)).with_theta([0, 0])
        1.0 * RBF(lengthscale=1.0, variance=1.0)
        """
        theta, shape = np.atleast_1d(real_array("theta", theta)), joined(self._parameters()).shape
        if theta.shape != shape:
            raise ValueError(f"theta must have shape {shape}, like the kernel's own, not {theta.shape}")
        return self._at(theta) if len(theta) else self

    def _parameters(self) -> list[Parameter]:
        values: list[Any] = [getattr(self, name, None) for name in self._ROLES]
        if not all(np.asarray(each).dtype.kind in "iuf" and np.min(each) > 0 for each in values):
            return []
        return [
            Parameter(role, np.log(np.ravel(each)), getattr(each, "names", None))
            for role, each in zip(self._ROLES.values(), values, strict=True)
        ]

    def _at(self, theta: Array) -> Self:
        """From a copy, since a subclass may have a constructor and attributes of its own."""
        kernel, values = copy(self), iter(np.exp(theta).tolist())
        for name, parameter in zip(self._ROLES, self._parameters(), strict=False):
            old, new = getattr(self, name), [positive(name, next(values)) for _ in parameter.logs]
            each = NamedScales.of(new, parameter.names) if isinstance(old, tuple) else np.array(new)
            vars(kernel)[name] = each if np.ndim(old) else new[0]
        if hasattr(kernel, "__post_init__"):
            kernel.__post_init__()
        return kernel

    def _scales(self) -> list[int]:
        """The places in `_parameters` of the variances that together scale the whole kernel, if any do."""
        return []

    def _between(self, left: Array, right: Array | None, names: Names) -> Array:
        """A new array, from checked points whose columns have these names. Without `right`, it includes
        any white noise, as scikit-learn's kernels do."""
        raise TypeError(f"kernel is a {type(self).__name__}, which must define __call__(X, Y)")

    def _diagonal(self, X: Array, names: Names, *, with_noise: bool = False) -> Array:
        """The variance at each point."""
        blocks = (X[start : start + _DIAGONAL_BLOCK] for start in range(0, len(X), _DIAGONAL_BLOCK))
        return np.concatenate([self._between(b, None if with_noise else b, names).diagonal() for b in blocks])

    def _on(self, X: Array, names: Names) -> Matrices:
        """By differences, unless a kernel knows better. The matrices must not be written to."""
        if not self._parameters():
            fixed = self._between(X, None, names)
            return lambda theta: (fixed, lambda by_entry: np.empty(0))

        def matrix(theta: Array) -> Array:
            return self._at(theta)._between(X, None, names)

        return lambda theta: (
            matrix(theta),
            lambda by_entry: differences(lambda at: np.vdot(by_entry, matrix(at)), theta),
        )

    def _per_input(self) -> Iterator[tuple[int, Names]]:
        """The length and the names of each parameter that has a value for each input."""
        return iter(())

    def __add__(self, other: Any) -> Kernel:
        return Sum(_operand(self), _operand(other))

    def __radd__(self, other: Any) -> Kernel:
        return self if isinstance(other, int) and other == 0 else Sum(_operand(other), _operand(self))

    def __mul__(self, other: Any) -> Kernel:
        return Product(_operand(self), _operand(other))

    def __rmul__(self, other: Any) -> Kernel:
        return Product(_operand(other), _operand(self))

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


def _operand(value: Any) -> Kernel:
    from gpexp.kernels.adapters import adapted  # which builds on this module

    return adapted(value)


def joined(parameters: list[Parameter]) -> Array:
    return np.concatenate([np.empty(0), *(parameter.logs for parameter in parameters)])


def differences(function: Callable[[Array], Any], theta: Array) -> Array:
    """The gradient, by central ones."""
    steps = STEP * np.eye(len(theta))
    return np.array([function(theta + step) - function(theta - step) for step in steps]) / (2 * STEP)


def claims(kernel: Kernel) -> dict[str, tuple[int, Names]]:
    """What the kernel implies about the number of inputs and their names."""
    return {
        "the kernel's lengthscales" + f" (set {place + 1})" * bool(place): claim
        for place, claim in enumerate(dict.fromkeys(kernel._per_input()))
    }


def agreed_inputs(kernel: Kernel, given: dict[str, Names], dimension: int) -> Names:
    """The order of the inputs, on whose names and number these arguments and the kernel must agree."""
    own = claims(kernel)
    names = agreed_names(given | {key: own[key][1] for key in own})
    for count, _ in own.values():
        if count != dimension:
            raise ValueError(f"kernel has {count} lengthscales for {dimension} inputs")
    return names


def leaves(kernel: Kernel) -> list[Kernel]:
    return leaves(kernel.k1) + leaves(kernel.k2) if isinstance(kernel, Pair) else [kernel]


@dataclass(frozen=True, repr=False)
class Constant(Kernel):
    constant_value: float

    _ROLES: ClassVar[dict[str, Role]] = {"constant_value": "variance"}

    def __post_init__(self) -> None:
        positive("a number that is added to a kernel or multiplies it", self.constant_value)

    def _scales(self) -> list[int]:
        return [0]

    def _between(self, left: Array, right: Array | None, names: Names) -> Array:
        return np.full((len(left), len(left if right is None else right)), self.constant_value)

    def _diagonal(self, X: Array, names: Names, *, with_noise: bool = False) -> Array:
        return np.full(len(X), self.constant_value)

    def _on(self, X: Array, names: Names) -> Matrices:
        return lambda theta: (
            np.broadcast_to(np.exp(theta), (len(X), len(X))),
            lambda by_entry: np.exp(theta) * by_entry.sum(),
        )

    def __repr__(self) -> str:
        return repr(self.constant_value)


@dataclass(frozen=True, repr=False)
class Pair(Kernel):
    k1: Kernel
    k2: Kernel

    _combine: ClassVar[np.ufunc]

    def _scales_of_both(self) -> tuple[list[int], list[int]]:
        """As places among the parameters of both parts."""
        return self.k1._scales(), [len(self.k1._parameters()) + place for place in self.k2._scales()]

    def _held(self) -> int | None:
        """The place there of a parameter that theta leaves out, since another does the same."""
        return None

    def _parameters(self) -> list[Parameter]:
        held, both = self._held(), self.k1._parameters() + self.k2._parameters()
        return [parameter for place, parameter in enumerate(both) if place != held]

    def _layout(self) -> tuple[np.ndarray, Callable[[Array], list[Array]]]:
        """Which entries of the parts' thetas are free, and the way from those to each part's theta."""
        first, held = self.k1._parameters(), self._held()
        both, size = first + self.k2._parameters(), len(joined(first))
        is_free = np.array([place != held for place, each in enumerate(both) for _ in each.logs], dtype=bool)

        def split(theta: Array) -> list[Array]:
            whole = joined(both)
            whole[is_free] = theta
            return [whole[:size], whole[size:]]

        return is_free, split

    def _at(self, theta: Array) -> Self:
        first, second = self._layout()[1](theta)
        return type(self)(self.k1.with_theta(first), self.k2.with_theta(second))

    def _between(self, left: Array, right: Array | None, names: Names) -> Array:
        first, second = (self.k2, self.k1) if isinstance(self.k1, Constant) else (self.k1, self.k2)
        other = second.constant_value if isinstance(second, Constant) else second._between(left, right, names)
        return self._combine(matrix := first._between(left, right, names), other, out=matrix)

    def _diagonal(self, X: Array, names: Names, *, with_noise: bool = False) -> Array:
        return self._combine(
            *(part._diagonal(X, names, with_noise=with_noise) for part in (self.k1, self.k2))
        )

    def _on(self, X: Array, names: Names) -> Matrices:
        (is_free, split), parts = self._layout(), (self.k1._on(X, names), self.k2._on(X, names))

        def at(theta: Array) -> tuple[Array, Chain]:
            (K1, chain1), (K2, chain2) = (part(own) for part, own in zip(parts, split(theta), strict=True))

            def chain(by_entry: Array) -> Array:
                by_each = chain1(self._by_part(by_entry, K2)), chain2(self._by_part(by_entry, K1))
                return np.concatenate(by_each)[is_free]

            return self._combine(K1, K2), chain

        return at

    def _by_part(self, by_entry: Array, other: Array) -> Array:
        """The derivatives by the entries of one part, given the matrix of the other."""
        raise NotImplementedError

    def _per_input(self) -> Iterator[tuple[int, Names]]:
        yield from self.k1._per_input()
        yield from self.k2._per_input()


class Sum(Pair):
    _combine = np.add

    def _by_part(self, by_entry: Array, other: Array) -> Array:
        return by_entry

    def _scales(self) -> list[int]:
        first, second = self._scales_of_both()
        return first + second if first and second else []

    def __repr__(self) -> str:
        return f"{self.k1!r} + {self.k2!r}"


class Product(Pair):
    _combine = np.multiply

    def _by_part(self, by_entry: Array, other: Array) -> Array:
        return by_entry * other

    def _kept_and_spare(self) -> list[list[int]]:
        """The scales of the parts. Those of a sum are kept, since they also weigh its terms."""
        return sorted(self._scales_of_both(), key=len, reverse=True)

    def _held(self) -> int | None:
        return next(iter(self._kept_and_spare()[1]), None)

    def _scales(self) -> list[int]:
        held = self._held()
        return [place - (held is not None and place > held) for place in self._kept_and_spare()[0]]

    def __repr__(self) -> str:
        return " * ".join(
            f"({part!r})" if isinstance(part, Sum) else repr(part) for part in (self.k1, self.k2)
        )
