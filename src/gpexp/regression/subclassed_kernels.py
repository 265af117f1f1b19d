"""Users' subclasses of gpexp's kernels, judged by what they compute and never by their type."""

from collections.abc import Callable
from dataclasses import dataclass, fields

import numpy as np

from gpexp.checks import Array, built_in_class
from gpexp.kernels.standard import RBF, Lengthscale, NamedScales, Stationary, correlations

_SQUARED_DISTANCES = np.append(0, np.geomspace(1e-16, 1e8, 4095)).reshape(64, 64)
_MOST_PROBES, _PROBES_AT_ONCE = 8192, 128


@dataclass(frozen=True, repr=False)
class OwnKernel(Stationary):
    """A correlation for which there is no closed form, so that only the general routes take it."""

    correlation: Callable[[Array], Array]
    label: str
    lengthscale: Lengthscale
    variance: float

    def __post_init__(self) -> None:
        checked = RBF(self.lengthscale, variance=self.variance)
        for parameter in fields(checked):
            object.__setattr__(self, parameter.name, getattr(checked, parameter.name))

    def _correlation(self, r_squared: Array) -> Array:
        return self.correlation(r_squared)

    def __repr__(self) -> str:
        return self.label


def without_subclass(kernel: Stationary) -> Stationary:
    """The built-in kernel with the same correlation, or else an `OwnKernel`."""
    parent = built_in_class(kernel, Stationary.__module__)
    if parent is type(kernel):
        return kernel
    name = type(kernel).__name__
    if not (hasattr(kernel, "lengthscale") and hasattr(kernel, "variance")):
        raise TypeError(f"kernel is a {name}, which must have a lengthscale and a variance")
    try:
        values = np.asarray(kernel._correlation(_SQUARED_DISTANCES.copy()), dtype=float)
    except Exception as error:
        raise TypeError(f"kernel is a {name}, whose correlation cannot be evaluated: {error!r}") from error
    if values.shape != _SQUARED_DISTANCES.shape or not np.isfinite(values).all() or not values[0, 0] > 0:
        raise ValueError(
            f"kernel is a {name}, whose correlation must be finite everywhere, and positive at 0"
        )
    if parent is not Stationary:
        plain = parent(**{field.name: getattr(kernel, field.name) for field in fields(parent)})
        if np.allclose(values, plain._correlation(_SQUARED_DISTANCES.copy()), rtol=0, atol=1e-14):
            return plain
    # A new function each time, so that no cached spectrum outlives a change to the user's object.
    peak, unit = float(values[0, 0]), _true_lengthscale(values)
    return OwnKernel(
        lambda r_squared: kernel._correlation(r_squared * unit**2) / peak,
        repr(kernel),
        _times(kernel.lengthscale, unit),
        kernel.variance * peak,
    )


def _true_lengthscale(values: Array) -> float:
    """As a multiple of the stated one. Quadrature expects the variance to dip so near a training point."""
    has_fallen = values.ravel() < 0.6 * values[0, 0]
    distance = np.sqrt(_SQUARED_DISTANCES.flat[has_fallen.argmax()]) if has_fallen.any() else 1.0
    return 2.0 ** round(np.log2(distance)) if distance < 0.25 else 1.0


def _times(lengthscale: Lengthscale, factor: float) -> Lengthscale:
    if isinstance(lengthscale, NamedScales):
        return NamedScales.of(np.multiply(lengthscale, factor), lengthscale.names)
    return np.multiply(lengthscale, factor)


def is_as_inherited(given: Stationary, plain: Stationary, places: list[Array]) -> bool:
    """Whether the kernel is `plain` at and around these points. Refuses one that then is no covariance."""
    name, rng = type(given).__name__, np.random.default_rng(0)
    rows = np.vstack([each[:: 1 + len(each) // _MOST_PROBES] for each in places])
    for left in np.array_split(rng.permutation(rows), 1 + len(rows) // _PROBES_AT_ONCE):
        steps = rng.standard_normal(left.shape) * 10 ** rng.uniform(-4, 2, (len(left), 1))
        right = left + steps * plain.lengthscale
        if not all(_agree(given, plain, *pair) for pair in ((left,), (left, left), (left, right))):
            return False
    if isinstance(plain, OwnKernel):
        dimension = rows.shape[1]
        for spread in (0.1, 1, 10):
            X = rng.normal(0, spread / dimension**0.5, (_PROBES_AT_ONCE, dimension)) * plain.lengthscale
            if np.linalg.eigvalsh(correlations(plain, X, X))[0] < -1e-9:
                raise ValueError(
                    f"kernel is a {name}, which is not positive semi-definite in dimension {dimension}"
                )
    return True


def _agree(given: Stationary, plain: Stationary, *points: Array) -> bool:
    """To rounding. A kernel that fails on plain arrays is not its parent."""
    try:
        found = np.asarray(given(*(each.copy() for each in points)), dtype=float)
    except Exception:
        return False
    expected = plain(*points)
    return found.shape == expected.shape and np.allclose(found, expected, rtol=0, atol=1e-12 * plain.variance)
