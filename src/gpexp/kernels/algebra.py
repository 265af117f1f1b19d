"""What every kernel is, and how kernels combine: with each other, with numbers and with users' functions."""

from __future__ import annotations

import inspect
import numbers
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpexp.checks import EPSILON, Array, positive
from gpexp.input_names import Names, PointSet, agreed_names, names_along, positions

_DIAGONAL_BLOCK = 32
_LONGEST_LABEL = 200


class Kernel:
    """A covariance function, and the base of kernels of your own.

    A subclass defines `__call__(X, Y)`. It gets two arrays with one point a row, of shapes (m, D) and
    (n, D), and returns the (m, n) covariances. The variance may differ from point to point.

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
        own = claims(self)
        names = agreed_names({"X": left.names, "Y": right.names} | {key: own[key][1] for key in own})
        if left.dimension != right.dimension:
            raise ValueError(f"X has {left.dimension} columns but Y has {right.dimension}")
        for count, _ in own.values():
            if count != left.dimension:
                raise ValueError(f"kernel has {count} lengthscales for {left.dimension} inputs")
        return self._between(left.ordered_as(names), None if Y is None else right.ordered_as(names), names)

    def _between(self, left: Array, right: Array | None, names: Names) -> Array:
        """A new array, from checked points whose columns have these names. Without `right`, it includes
        any white noise, as scikit-learn's kernels do."""
        raise TypeError(f"kernel is a {type(self).__name__}, which must define __call__(X, Y)")

    def _diagonal(self, X: Array, names: Names) -> Array:
        """The variance at each point, without white noise."""
        blocks = (X[start : start + _DIAGONAL_BLOCK] for start in range(0, len(X), _DIAGONAL_BLOCK))
        return np.concatenate([self._between(block, block, names).diagonal() for block in blocks])

    def _per_input(self) -> Iterator[tuple[int, Names]]:
        """The length and the names of each parameter that has a value for each input."""
        return iter(())

    def __add__(self, other: Any) -> Kernel:
        return Sum(operand(self), operand(other))

    def __radd__(self, other: Any) -> Kernel:
        return self if isinstance(other, int) and other == 0 else Sum(operand(other), operand(self))

    def __mul__(self, other: Any) -> Kernel:
        return Product(operand(self), operand(other))

    def __rmul__(self, other: Any) -> Kernel:
        return Product(operand(other), operand(self))

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class Shape:
    """A kernel as the numerical code takes it: `variance` times correlations, between checked points.

    Where the variance differs from point to point, `variance` is about its mean over the test inputs.
    """

    lengthscale: Any
    variance: float
    _precision = EPSILON  # of its values

    def _correlations(self, left: Array, right: Array) -> Array:
        raise NotImplementedError

    def _relative_variances(self, X: Array) -> Array:
        return np.ones(len(X))


def claims(kernel: Kernel) -> dict[str, tuple[int, Names]]:
    """What the kernel implies about the number of inputs and their names."""
    return {
        "the kernel's lengthscales" + f" (set {place + 1})" * bool(place): claim
        for place, claim in enumerate(dict.fromkeys(kernel._per_input()))
    }


def operand(value: Any) -> Kernel:
    """As one of gpexp's own classes. Anything else, a subclass included, is only ever called."""
    if isinstance(value, Kernel) and type(value).__module__.startswith("gpexp."):
        return value
    if isinstance(value, numbers.Real):
        return Constant(positive("a number that is added to a kernel or multiplies it", value))
    if callable(value) and not isinstance(value, type):
        return Function(value)
    hint = ""
    if isinstance(value, type):
        hint = f"; call it, as in {value.__name__}()"
    elif hasattr(value, "kernel_"):
        hint = "; pass its kernel_"
    elif len(getattr(value, "shape", ())) == 2:
        hint = "; for a matrix of covariances, pass gpexp.Gram(K)"
    shown = repr(value) if isinstance(value, str | None) else f"this {type(value).__name__}"
    raise TypeError(
        "kernel must be one of gpexp's or of scikit-learn's kernels, or a function k(X, Y), not "
        f"{'a class' if isinstance(value, type) else shown}{hint}"
    )


def leaves(kernel: Kernel) -> list[Kernel]:
    return leaves(kernel.k1) + leaves(kernel.k2) if isinstance(kernel, Pair) else [kernel]


@dataclass(frozen=True, repr=False)
class Constant(Kernel):
    constant_value: float

    def _between(self, left: Array, right: Array | None, names: Names) -> Array:
        return np.full((len(left), len(left if right is None else right)), self.constant_value)

    def _diagonal(self, X: Array, names: Names) -> Array:
        return np.full(len(X), self.constant_value)

    def __repr__(self) -> str:
        return repr(self.constant_value)


@dataclass(frozen=True, repr=False)
class Pair(Kernel):
    k1: Kernel
    k2: Kernel

    @staticmethod
    def _combine(own: Array, other: Array | float) -> Array:
        raise NotImplementedError

    def _between(self, left: Array, right: Array | None, names: Names) -> Array:
        first, second = (self.k2, self.k1) if isinstance(self.k1, Constant) else (self.k1, self.k2)
        other = second.constant_value if isinstance(second, Constant) else second._between(left, right, names)
        return self._combine(first._between(left, right, names), other)

    def _diagonal(self, X: Array, names: Names) -> Array:
        return self._combine(self.k1._diagonal(X, names), self.k2._diagonal(X, names))

    def _per_input(self) -> Iterator[tuple[int, Names]]:
        yield from self.k1._per_input()
        yield from self.k2._per_input()


class Sum(Pair):
    @staticmethod
    def _combine(own: Array, other: Array | float) -> Array:
        return np.add(own, other, out=own)

    def __repr__(self) -> str:
        return f"{self.k1!r} + {self.k2!r}"


class Product(Pair):
    @staticmethod
    def _combine(own: Array, other: Array | float) -> Array:
        return np.multiply(own, other, out=own)

    def __repr__(self) -> str:
        return " * ".join(
            f"({part!r})" if isinstance(part, Sum) else repr(part) for part in (self.k1, self.k2)
        )


class Function(Kernel):
    """Anything that is called as k(X, Y). All that it returns is checked."""

    def __init__(self, function: Any) -> None:
        self.function = function
        # It cannot be rebuilt with its lengthscales in another order, so the points take its order.
        self._names = next((names for _, names in self._per_input() if names), None)
        try:
            self._takes_one = bool(inspect.signature(function).bind(None))
        except (TypeError, ValueError):
            self._takes_one = False

    def _per_input(self) -> Iterator[tuple[int, Names]]:
        if isinstance(self.function, Kernel):
            yield from self.function._per_input()
        elif hasattr(self.function, "get_params") and hasattr(self.function, "hyperparameters"):
            # Stock classes only: a subclass may apply its lengthscales to features of its own.
            parts = [self.function, *self.function.get_params().values()]
            parts = [part for part in parts if hasattr(part, "hyperparameters")]
            if all(type(part).__module__.startswith("sklearn.") for part in parts):
                scales = (getattr(part, "length_scale", 1) for part in parts)
                yield from ((np.size(each), names_along(each, 0)) for each in scales if np.size(each) > 1)

    def _between(self, left: Array, right: Array | None, names: Names) -> Array:
        found = np.array(self._returned(left, right, names), dtype=float, order="C")
        return require_finite(self, found, left, left if right is None else right)

    def _precision_at(self, X: Array, names: Names) -> float:
        kind = self._returned(X, X, names).dtype
        return max(float(np.finfo(kind).eps), EPSILON) if kind.kind == "f" else EPSILON

    def _returned(self, left: Array, right: Array | None, names: Names) -> np.ndarray:
        other, order = left if right is None else right, positions(names, self._names)
        arguments = [left] if right is None and self._takes_one else [left, other]
        try:
            with np.errstate(all="ignore"):
                found = np.asarray(self.function(*(each[:, order].copy() for each in arguments)))
        except MemoryError:
            raise
        except Exception as error:
            raise TypeError(
                f"the kernel {self!r} cannot be evaluated on arrays of shapes {left.shape} and "
                f"{other.shape}, with one point a row: {type(error).__name__}: {error}"
            ) from error
        if found.dtype.kind not in "biuf":
            raise TypeError(f"the kernel {self!r} must return real numbers, not {found.dtype.name} values")
        if found.shape != (len(left), len(other)):
            raise ValueError(
                f"the kernel {self!r} returned shape {found.shape} for {len(left)} and {len(other)} points; "
                f"it must return the covariance of every pair, with shape {len(left), len(other)}"
            )
        return found

    def __repr__(self) -> str:
        return (getattr(self.function, "__name__", None) or repr(self.function))[:_LONGEST_LABEL]


def require_finite(kernel: object, matrix: Array, left: Array, right: Array) -> Array:
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        what = "NaN" if np.isnan(matrix[row, column]) else "an infinite value"
        first, second = (np.array2string(x, precision=4, threshold=8) for x in (left[row], right[column]))
        raise ValueError(f"the kernel {kernel!r} returned {what} for the points {first} and {second}")
    return matrix
