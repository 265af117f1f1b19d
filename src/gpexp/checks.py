"""Validation of arguments. Every message names the argument and the cause."""

import math
import numbers
from contextlib import suppress
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.floating[Any]]
Indices = NDArray[np.int64]

EPSILON = float(np.finfo(float).eps)
LARGEST_SEED = 2**63 - 1  # netCDF attributes and coordinates hold signed 64-bit integers


class AccuracyWarning(UserWarning):
    """A result is less accurate than documented, or its error bar cannot be trusted.

    The result is still returned. The message says what is in doubt, and where to find its size.

    Examples
    --------
    To stop at such a result, turn the warning into an error:

    >>> import warnings
    >>> import numpy as np
    >>> import gpexp
    >>> X = np.random.default_rng(0).normal(size=500)
    >>> with warnings.catch_warnings(action="error", category=gpexp.AccuracyWarning):
    ...     gpexp.bayes_errors(gpexp.RBF(1e6), X, noise_variance=1e-10)  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    gpexp.checks.AccuracyWarning: the generalization error may be off by ...; see integration_error
    """


def positive(name: str, value: Any) -> float:
    """A finite number above zero."""
    number = float(real(name, value))
    if not 0 < number < math.inf:
        raise ValueError(f"{name} must be positive and finite, not {value}")
    return number


def chance(name: str, value: Any) -> None:
    """A number strictly between 0 and 1."""
    if not 0 < real(name, value) < 1:
        raise ValueError(f"{name} must be between 0 and 1, not {value}")


def whole(name: str, value: Any, *, least: int = 1, most: int = LARGEST_SEED) -> int:
    """An integer in a range; 1e5 counts as one."""
    number = real(name, value)
    if not math.isfinite(number) or number != int(number):
        raise ValueError(f"{name} must be a whole number, not {value}")
    if number < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    if number > most:
        raise ValueError(f"{name} must be at most {most}, not {value}")
    return int(number)


def flag(name: str, value: Any) -> bool:
    if np.ndim(value) or value not in (True, False):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def real(name: str, value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a single number, not {type(value).__name__}")
    return value


def real_array(name: str, values: ArrayLike, *, allow_infinite: bool = False) -> Array:
    """A copy as floats, free of NaN."""
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked entries")
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "biufO":
            raise TypeError(f"its entries are of type {array.dtype.name}")
        array = np.array(array, dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must be a rectangular array of real numbers: {error}") from None
    bad = np.isnan(array) if allow_infinite else ~np.isfinite(array)
    if bad.any():
        place = np.argwhere(bad)[0].tolist()
        what = "NaN" if np.isnan(array[tuple(place)]) else "infinite"
        raise ValueError(f"{name}{place or ''} is {what}")
    return array


def points(name: str, values: ArrayLike) -> Array:
    """One point a row; a flat array is a list of points on a line."""
    array = real_array(name, values)
    if array.ndim not in (1, 2) or array.size == 0:
        raise ValueError(f"{name} must have shape (points, dimension) and not be empty; it has {array.shape}")
    return array.reshape(len(array), -1)


def built_in_class(value: Any, module: str) -> Any:
    """The nearest class from that module that the value's own class is, or inherits from; or None."""
    return next((each for each in type(value).__mro__ if each.__module__ == module), None)


def has_memory(floats: float) -> bool:
    return 8 * floats <= _memory()


def require_memory(what: str, floats: float) -> None:
    """Refuse, before allocating, a job that holds more doubles than there is room for."""
    if not has_memory(floats):
        needed, allowed = 8 * floats / 1e9, _memory() / 1e9
        raise ValueError(f"{what} would need {needed:,.1f} GB of memory, and there are {allowed:,.1f} GB")


@cache
def _memory() -> int:
    """The machine's, unless a container, a batch job or ulimit grants less."""
    limits = [psutil.virtual_memory().total]
    with suppress(AttributeError):
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controller, name = line.split(":", 2)
            group = Path("/sys/fs/cgroup", controller, name.lstrip("/"))
            for folder, file in product((group, *group.parents), ("memory.max", "memory.limit_in_bytes")):
                with suppress(OSError, ValueError):
                    limits.append(int((folder / file).read_text()))
    return min(limit for limit in limits if limit > 0)
