"""How inner loops are compiled, and an exp and a log that the compiler can vectorise.

The C library's functions take one number at a time, and a single call to one keeps a whole loop scalar.
"""

import hashlib
import math
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic
from numpy.polynomial import Chebyshev, Polynomial

from gpexp.checks import Array
from gpexp.numerics.cache import CheckedCache
from gpexp.numerics.notice import announce_compiling

announce_compiling()

# Fused multiply-adds are allowed; assuming that nothing is infinite, as full fastmath would, is not.
_OPTIONS: dict[str, Any] = {"fastmath": {"contract"}, "error_model": "numpy", "nogil": True}
_OPTIONS["no_cfunc_wrapper"] = True
inlined: Any = numba.njit(forceinline=True, **_OPTIONS)
# For what only compiled code calls and what allocates nothing: it compiles sooner, and counts no references.
PLAIN: Any = _OPTIONS | {"_nrt": False, "no_cpython_wrapper": True}
internal: Any = numba.njit(**PLAIN)
internal_summing: Any = numba.njit(**PLAIN | {"fastmath": {"contract", "reassoc", "nsz"}})

# Numba drops cached code when the function's own file changes, but not when one that it calls does. So the
# cache is kept under a digest of all that it may call into: this folder, and its own.
_HERE = Path(__file__).parent


@cache
def _digest(folder: Path) -> str:
    files = sorted({*_HERE.glob("*.py"), *folder.glob("*.py")})
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]


def compiled(function: Callable[..., Any], *, reordered: bool = False, allocates: bool = True) -> Any:
    options = _OPTIONS | {"fastmath": {"contract", "reassoc", "nsz"}} if reordered else _OPTIONS
    options = options | {"_nrt": allocates}
    config: Any = numba.config
    chosen = config.CACHE_DIR
    digest = _digest(Path(function.__code__.co_filename).parent)
    # If that folder cannot be written to, numba takes another, but still names its files after the function.
    function.__qualname__ += f"_{digest}"
    config.CACHE_DIR = str(Path(chosen or _HERE / "__pycache__", digest))
    loop = numba.njit(**options)(function)
    with suppress(RuntimeError):  # nowhere to write a cache
        loop._cache = CheckedCache(function)  # as `cache=True` would, with its own class
    config.CACHE_DIR = chosen
    return loop


def summing(function: Callable[..., Any]) -> Any:
    """Compiled with leave to reorder its sums, so that they vectorise. That would break `fast_exp`."""
    return compiled(function, reordered=True)


@summing
def dot(left: Array, right: Array) -> float:
    """Over the length of `left`."""
    total = 0.0
    for k in range(len(left)):
        total += left[k] * right[k]
    return total


_LOG_2 = math.log(2)
_ROUNDER = 1.5 * 2**52  # adding it leaves the nearest integer in the low bits
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_TWO_TO_52_BITS = int(np.float64(2.0**52).view(np.int64))


def interpolant(function: Callable[[Array], Array], low: float, high: float, terms: int) -> tuple[float, ...]:
    """The coefficients, lowest first, of the polynomial through an even number of Chebyshev points."""
    series = Chebyshev.interpolate(function, terms - 1, domain=[low, high]).convert(kind=Polynomial)
    return tuple(map(float, series.coef))


@inlined
def polynomial(coefficients: tuple[float, ...], x: float) -> float:
    """Horner's rule on the even and odd terms side by side, which halves the chain of dependence."""
    square, even, odd = x * x, coefficients[-2], coefficients[-1]
    for k in range(len(coefficients) - 4, -1, -2):
        even = even * square + coefficients[k]
        odd = odd * square + coefficients[k + 1]
    return even + x * odd


def reinterpret(source: Any, target: Any) -> Any:
    @intrinsic
    def cast(_context: Any, _value: Any) -> Any:
        def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            return builder.bitcast(arguments[0], context.get_value_type(target))

        return target(source), emit

    return cast


_bits_of = reinterpret(numba.float64, numba.int64)
_float_of = reinterpret(numba.int64, numba.float64)

_EXP = interpolant(np.exp, -_LOG_2 / 2, _LOG_2 / 2, 10)
_ATANH = interpolant(lambda s: 2 * np.arctanh(np.sqrt(s)) / np.sqrt(s), 0, 0.0295, 6)


@inlined
def fast_exp(x: float) -> float:
    """For x ≤ 700, to 1e-13; below −700 it stays at exp(−700)."""
    x = max(x, -700.0)
    shifted = x * (1 / _LOG_2) + _ROUNDER
    return polynomial(_EXP, x - (shifted - _ROUNDER) * _LOG_2) * _float_of((_bits_of(shifted) + 1023) << 52)


@inlined
def fast_log(x: float) -> float:
    """For normal positive x, to 1e-13."""
    offset = _bits_of(x) - _ROOT_HALF_BITS + (1023 << 52)
    exponent = _float_of(((offset >> 52) & 2047) | _TWO_TO_52_BITS) - (2.0**52 + 1023)
    mantissa = _float_of((offset & (2**52 - 1)) + _ROOT_HALF_BITS)
    s = (mantissa - 1) / (mantissa + 1)
    return exponent * _LOG_2 + s * polynomial(_ATANH, s * s)


@inlined
def _ordinal(bits: int) -> int:
    """Turns a double's bits into an integer that sorts as the double does, and back."""
    return bits ^ ((bits >> 63) & (2**63 - 1))


@inlined
def fast_range(values: Array) -> tuple[float, float]:
    """The least and the greatest. Comparing them as integers spares the rules for NaN."""
    least = greatest = _ordinal(_bits_of(values[0]))
    for i in range(len(values)):
        ordinal = _ordinal(_bits_of(values[i]))
        least, greatest = min(least, ordinal), max(greatest, ordinal)
    return _float_of(_ordinal(least)), _float_of(_ordinal(greatest))
