"""The one way in for kernels that are not gpexp's own: functions, subclasses, scikit-learn's, and matrices.

Nothing is inferred from the values that such a kernel gives. It is called, unless its class computes it with
the very methods of a class for which gpexp has a twin. So the shortcuts that go by type are safe.
"""

from __future__ import annotations

import inspect
import math
import numbers
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import reduce
from itertools import combinations
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gpexp.checks import EPSILON, Array, Indices, built_in_class, real_array
from gpexp.input_names import Names, agreed_names, names_along, positions
from gpexp.kernels.algebra import (
    Chain,
    Constant,
    Kernel,
    Matrices,
    Pair,
    Parameter,
    Product,
    Role,
    Sum,
    leaves,
)
from gpexp.kernels.standard import RBF, Matern, RationalQuadratic, Stationary
from gpexp.kernels.validity import NotFinite, require_covariances, require_finite
from gpexp.pickling import is_own

_SCIKIT_LEARN = "sklearn.gaussian_process.kernels"  # known by name, since importing it takes a second
_ROLES: dict[str, Role] = {  # of its parameters, by the ends of their names
    "constant_value": "variance",
    "length_scale": "length",
    "periodicity": "period",
    "sigma_0": "offset",
}
_COMPUTING = ("__call__", "_between", "_correlations", "_correlation")  # the methods that decide the values
_LONGEST_LABEL = 200  # characters, so that a message stays a line or two


def adapted(value: Any) -> Kernel:
    """As one of gpexp's own classes."""
    if isinstance(value, Kernel) and is_own(value):
        return value
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        return Constant(float(value))
    if _is(value, "CompoundKernel"):
        raise ValueError("kernel cannot be a CompoundKernel, which has one for each class; give one kernel")
    # scikit-learn takes any operand that is not its own for a constant.
    has_foreign_part = any(callable(getattr(part, "constant_value", None)) for part in _parts(value))
    if has_foreign_part and (twin := _twin(value)):
        return twin
    if callable(value) and not isinstance(value, type):
        return Adapter(value)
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


def as_given(kernel: Kernel) -> Any:
    """The reverse of `adapted`."""
    return kernel.function if isinstance(kernel, Adapter) else kernel


def is_scikit_learns(value: Any) -> bool:
    return built_in_class(value, _SCIKIT_LEARN) is not None


class Adapter(Kernel):
    """Anything that is called as k(X, Y). All that it returns is checked.

    Its parameters are those of a kernel of gpexp's or of scikit-learn's; any other function has none.
    """

    def __init__(self, function: Any, *, may_be_noisy: bool = True) -> None:
        self.function = function
        # It cannot be rebuilt with its lengthscales in another order, so the points take its order.
        self._names = next((names for _, names in self._per_input() if names), None)
        try:
            self._takes_one = may_be_noisy and bool(inspect.signature(function).bind(None))
        except (TypeError, ValueError):
            self._takes_one = False

    def _per_input(self) -> Iterator[tuple[int, Names]]:
        if isinstance(self.function, Kernel):
            yield from self.function._per_input()
        elif _is_stock(self.function):  # a subclass may apply its lengthscales to features of its own
            scales = (getattr(part, "length_scale", 1) for part in _parts(self.function))
            yield from ((np.size(each), names_along(each, 0)) for each in scales if np.size(each) > 1)

    def _parameters(self) -> list[Parameter]:
        if isinstance(kernel := self.function, Kernel):
            if type(kernel).with_theta is Kernel.with_theta:
                return kernel._parameters()
            return [Parameter("other", np.atleast_1d(real_array("theta", kernel.theta)))]
        if not is_scikit_learns(kernel):
            return []
        if self._names:
            raise TypeError("scikit-learn's kernels lose the names of lengthscales when fitted; use gpexp's")
        free = [each for each in kernel.hyperparameters if not each.fixed]
        edges = np.cumsum([each.n_elements for each in free], dtype=int)
        return [
            Parameter(_ROLES.get(each.name.rpartition("__")[2], "other"), logs, None, np.log(each.bounds))
            for each, logs in zip(free, np.split(kernel.theta, edges)[:-1], strict=True)
        ]

    def _at(self, theta: Array) -> Self:
        own = self.function
        moved = own.with_theta(theta) if isinstance(own, Kernel) else own.clone_with_theta(theta)
        return type(self)(moved, may_be_noisy=self._takes_one)

    def _on(self, X: Array, names: Names) -> Matrices:
        """By a twin, else by scikit-learn's gradient; but a subclass may have inherited a false one."""
        kernel = self.function
        kind = type(kernel).__name__ if type(kernel).__module__ == _SCIKIT_LEARN and kernel.n_dims else None
        if kind in ("Sum", "Product", "ConstantKernel", "RBF", "Matern") and (twin := _twin(kernel)):
            matrices = twin._on(X, names)
            return _of_unit_variance(matrices) if isinstance(twin, Stationary) else matrices
        if not (kind and _is_stock(kernel)):
            return super()._on(X, names)

        def at(theta: Array) -> tuple[Array, Chain]:
            moved = self._at(theta)
            return moved._between(X, None, names), lambda by_entry: np.tensordot(
                by_entry, moved.function(X, eval_gradient=True)[1]
            )

        return at

    def _between(self, left: Array, right: Array | None, names: Names) -> Array:
        found = np.array(self._returned(left, right, names), dtype=float, order="C")
        return require_finite(self, found, left, left if right is None else right)

    def _diagonal(self, X: Array, names: Names, *, with_noise: bool = False) -> Array:
        if with_noise and self._takes_one and _is_stock(self.function):
            return np.asarray(self.function.diag(X), dtype=float)
        return super()._diagonal(X, names, with_noise=with_noise)

    def _precision_at(self, X: Array, names: Names) -> float:
        kind = self._returned(X, X, names).dtype
        return max(float(np.finfo(kind).eps), EPSILON) if kind.kind == "f" else EPSILON

    def _returned(self, left: Array, right: Array | None, names: Names) -> np.ndarray:
        other, order = left if right is None else right, positions(names, self._names)
        arguments = [left] if right is None and self._takes_one else [left, other]
        try:
            with np.errstate(all="ignore"):
                found = np.asarray(self.function(*(each[..., order].copy() for each in arguments)))
        except MemoryError:
            raise
        except OverflowError as error:
            raise NotFinite(f"the kernel {self!r} overflowed: {error}") from error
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


def _of_unit_variance(matrices: Matrices) -> Matrices:
    def at(theta: Array) -> tuple[Array, Chain]:
        K, chain = matrices(np.append(0, theta))
        return K, lambda by_entry: chain(by_entry)[1:]

    return at


def _parts(value: Any) -> list[Any]:
    """A kernel of scikit-learn's and all that it is made of."""
    return [value, *filter(is_scikit_learns, value.get_params().values())] if is_scikit_learns(value) else []


def _is_stock(value: Any) -> bool:
    return {type(part).__module__ for part in _parts(value)} == {_SCIKIT_LEARN}


def _is(value: Any, name: str) -> bool:
    """Whether that class of scikit-learn's computes it."""
    origin = built_in_class(value, _SCIKIT_LEARN)
    return origin is not None and origin.__name__ == name and type(value).__call__ is origin.__call__


def _twin(value: Any) -> Kernel | None:
    """The kernel of gpexp's own class that computes the same, if there is one. Its parts are `adapted`."""
    parent = built_in_class(value, RBF.__module__)
    if hasattr(parent, "__dataclass_fields__"):
        methods = (name for name in _COMPUTING if hasattr(parent, name))
        if all(getattr(getattr(value, name), "__func__", None) is getattr(parent, name) for name in methods):
            return parent(**{field.name: getattr(value, field.name) for field in fields(parent)})
    for operation in (Sum, Product):
        if _is(value, operation.__name__):
            return operation(adapted(value.k1), adapted(value.k2))
    if _is(value, "ConstantKernel"):
        constant = value.constant_value
        return adapted(constant if callable(constant) else float(np.squeeze(constant)))
    if not any(_is(value, name) for name in ("RBF", "Matern", "RationalQuadratic")):
        return None
    lengthscale = value.length_scale
    if not (names_along(lengthscale, 0) and np.size(lengthscale) > 1):
        lengthscale = np.squeeze(lengthscale)
    if _is(value, "RationalQuadratic"):
        return RationalQuadratic(value.alpha, lengthscale=lengthscale)
    nu = value.nu if _is(value, "Matern") else math.inf
    return RBF(lengthscale) if nu == math.inf else Matern(nu, lengthscale=lengthscale)


def signal_and_noise(given: Any) -> tuple[Kernel, float | None]:
    """The covariance of the function, and the variance of any WhiteKernel that was added to it.

    The first is `Stationary` wherever it can be, since that opens the closed forms.
    """
    if isinstance(given, numbers.Real):
        raise TypeError(f"kernel must be a kernel or a function k(X, Y), not the number {given}")
    terms = _operands(_with_twins(adapted(given)), Sum)
    noises = [as_given(term).noise_level for term in terms if _is(as_given(term), "WhiteKernel")]
    signals = [term for term in terms if not _is(as_given(term), "WhiteKernel")]
    if not signals:
        raise ValueError("kernel is only white noise, so there is no function to learn")
    noise = float(sum(noises)) if noises else None
    parts = _operands(signals[0], Product) if len(signals) == 1 else []
    shapes = [part for part in parts if not isinstance(part, Constant)]
    if len(shapes) == 1 and isinstance(shapes[0], Stationary):
        scale = math.prod(part.constant_value for part in parts if isinstance(part, Constant))
        return replace(shapes[0], variance=scale * shapes[0].variance), noise  # type: ignore[type-var]
    return reduce(Sum, signals), noise


def _with_twins(kernel: Kernel) -> Kernel:
    if isinstance(kernel, Pair):
        return type(kernel)(_with_twins(kernel.k1), _with_twins(kernel.k2))
    twin = _twin(kernel.function) if isinstance(kernel, Adapter) else None
    return _with_twins(twin) if twin else kernel


def _operands(kernel: Kernel, operation: type[Pair]) -> list[Kernel]:
    if isinstance(kernel, operation):
        return _operands(kernel.k1, operation) + _operands(kernel.k2, operation)
    return [kernel]


class Gram(Kernel):
    """A kernel given by its matrix on a fixed set of items, such as images, graphs or molecules.

    A point is then a row number, from 0. Unless `inputs` lists some rows, all are equally likely.

    Parameters
    ----------
    K : (N, N) array or data frame
        The covariance of each pair of items: symmetric and positive semi-definite, to within rounding.

    Examples
    --------
    >>> import gpexp
    >>> kernel = gpexp.Gram([[2, 1, 0], [1, 2, 1], [0, 1, 2]])
    >>> gpexp.bayes_errors(kernel, [1, 0], noise_variance=0.5).generalization_error.values.round(3)
    array([1.2  , 0.762])
    """

    _labels: Names = None

    def __init__(self, K: ArrayLike) -> None:
        matrix = real_array("K", K)
        if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.size:
            raise ValueError(f"K must be a square matrix; it has shape {matrix.shape}")
        rows, columns = names_along(K, 0), names_along(K, 1)
        if rows and columns and set(rows) == set(columns):
            matrix = matrix[:, positions(columns, agreed_names({"K's rows": rows, "its columns": columns}))]
        require_covariances("K", matrix)
        self._matrix, self._labels = (matrix + matrix.T) / 2, rows

    def _rows(self, X: Array) -> Indices:
        rule = f"a point of this Gram kernel is one row number, from 0 to {len(self._matrix) - 1}"
        if X.shape[1] != 1:
            raise ValueError(f"{rule}, but these points have {X.shape[1]} columns")
        x = X[:, 0]
        if (bad := (x < 0) | (x >= len(self._matrix)) | (x != np.round(x))).any():
            raise ValueError(f"{rule}, not {x[bad][0]:g}")
        return x.astype(np.int64)

    def _between(self, left: Array, right: Array | None, names: Names) -> Array:
        return self._matrix[np.ix_(self._rows(left), self._rows(left if right is None else right))]

    def _diagonal(self, X: Array, names: Names, *, with_noise: bool = False) -> Array:
        return self._matrix.diagonal()[self._rows(X)]

    def __deepcopy__(self, memo: object) -> Gram:
        """It never changes, and may be large."""
        return self

    def __repr__(self) -> str:
        return f"Gram({len(self._matrix)} rows)"


def _grams(kernel: Kernel) -> list[Gram]:
    return [part for part in map(as_given, leaves(kernel)) if isinstance(part, Gram)]


def row_count(kernel: Kernel) -> int | None:
    """The number of items, if the kernel's points are row numbers."""
    counts = {len(part._matrix) for part in _grams(kernel)}
    if len(counts) > 1:
        raise ValueError(f"the kernel combines Gram matrices of different sizes: {sorted(counts)}")
    return next(iter(counts), None)


def row_labels(*kernels: Kernel) -> Names:
    """Those of the items. A row number must mean the same one in every matrix."""
    labels = [part._labels for kernel in kernels for part in _grams(kernel) if part._labels]
    for own, other in combinations(labels, 2):
        order = agreed_names({"one Gram matrix": own, "another": other}, "rows")
        if not isinstance(positions(other, order), slice):
            raise ValueError(
                "two Gram matrices list the same rows in different orders, so a row number has two meanings; "
                "reorder one by other.loc[K.index, K.index], or pair them by position with other.to_numpy()"
            )
    return next(iter(labels), None)


@dataclass(frozen=True)
class Precomputed(Kernel):
    """A kernel that is given as matrices: among the training rows, and between new rows and those.

    A point is a row of covariances with all the training rows, followed by its own variance and, for a
    training row, its number. The second of two sets of points must be training rows.
    """

    @staticmethod
    def points(cross: Array, variances: Array) -> Array:
        return np.column_stack([cross, variances, np.arange(len(cross))])

    def _between(self, left: Array, right: Array | None, names: Names) -> Array:
        return left.take((left if right is None else right)[:, -1].astype(int), axis=1)

    def _diagonal(self, X: Array, names: Names, *, with_noise: bool = False) -> Array:
        return X[:, -2]
