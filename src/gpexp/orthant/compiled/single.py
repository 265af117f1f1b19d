"""One variable's draw in single precision: half the memory, twice the numbers in a vector, shorter series.

A mass is good to about 3e-7 of itself, and a draw to 1e-6 standard deviations in the bulk. Far tails lose no
range, since exp(−a²/2) goes straight to the log weight.
"""

import math
from typing import Any

import numba
import numpy as np
from numba import float32, int32, uint32
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx, ndtri_exp

from gpexp.checks import Array
from gpexp.numerics.jit import inlined, internal, polynomial, reinterpret
from gpexp.orthant.compiled.steps import (
    DRIFT,
    FIRST,
    HIGH,
    LINEAR,
    LOGS,
    LOW,
    MASSES,
    OFFSET,
    SECOND,
    SHIFT,
    SPREAD,
    SQUARE,
    UNIFORM,
    WIDTH,
)

_NODES = np.cos(np.pi * (np.arange(200) + 0.5) / 200)


def _fitted(values: Array, weights: Array | None, terms: int, reach: float = 1.0) -> tuple[np.float32, ...]:
    """By least squares at `reach` times the nodes."""
    series = Chebyshev.fit(reach * _NODES, values, terms - 1, w=weights).convert(kind=Polynomial)
    return tuple(series.coef.astype(np.float32))


_PIVOT, _FLOOR, _REACH = 2.5, 4.0, 40.0  # as in `normal`, for the range of single precision
_INVERSE_R = ((_FLOOR + _REACH) ** -0.5, _FLOOR**-0.5)
_R_SCALE = 2 / (_INVERSE_R[1] - _INVERSE_R[0])
_R_SHIFT = 1 + _R_SCALE * _INVERSE_R[0]


def _tail_series() -> tuple[np.float32, ...]:
    x = _PIVOT * (1 + _NODES) / (1 - _NODES)
    shape = erfcx(x / math.sqrt(2)) * (x + _PIVOT) / 2
    return _fitted(shape, np.where(x < 4, 1, 0.03) / shape, 10)


def _quantile_series() -> tuple[np.float32, ...]:
    """The form is that of `normal.fast_quantile`. The rarer a draw, the less its error counts."""
    r = _R_SCALE / (_NODES + _R_SHIFT)
    centred = np.sqrt(-np.expm1(_FLOOR - r**2))
    x = -ndtri_exp(_FLOOR - r**2 - np.log(2 + 2 * centred))
    return _fitted(x / (centred * r), 1 / np.minimum(1 + (x / 3) ** 8, 300), 12)


_TAIL, _QUANTILE = _tail_series(), _quantile_series()
_POWER = (np.float32(1), *_fitted(np.expm1(math.log(2) * _NODES / 2) / (_NODES / 2), None, 5, 0.5))
_CENTRE, _HALF_RANGE = (2**0.5 + 2**-0.5) / 2 - 1, (2**0.5 - 2**-0.5) / 2
_NEAR_ZERO = _CENTRE + _HALF_RANGE * _NODES
_LOG = tuple(
    Chebyshev.fit(_NEAR_ZERO, np.log1p(_NEAR_ZERO) / _NEAR_ZERO, 7).convert(kind=Polynomial).coef.astype("f")
)
_ROOT_HALF_BITS = int(np.float32(math.sqrt(0.5)).view(np.int32))

bits_of, float_of = reinterpret(numba.float32, numba.int32), reinterpret(numba.int32, numba.float32)


@inlined
def exp(x: float) -> float:
    """For x ≤ 0. Below −40 it stays, which keeps its products clear of the slow subnormal numbers."""
    floor: Any = float32(-40)
    power = max(x, floor) * float32(1 / math.log(2))
    shifted = power + float32(1.5 * 2**23)
    fraction = polynomial(_POWER, power - (shifted - float32(1.5 * 2**23)))
    return float_of(int32(bits_of(fraction) + int32(bits_of(shifted) << 23)))


@inlined
def log(x: float) -> float:
    exponent = int32(int32(bits_of(x) - _ROOT_HALF_BITS) >> 23)
    rest = float_of(int32(bits_of(x) - int32(exponent << 23))) - float32(1)
    return float32(exponent) * float32(math.log(2)) + rest * polynomial(_LOG, rest)


@inlined
def _scaled_tail(x: float) -> float:
    inverse = float32(1) / (x + float32(_PIVOT))
    return polynomial(_TAIL, float32(1) - float32(2 * _PIVOT) * inverse) * inverse


@internal
def fill_uniform(words: np.ndarray, out: Array, count: int) -> None:
    """Small numbers keep all their digits. The largest stays below 1, also after a product is rounded."""
    for i in range(count):
        whole = float32(int32(uint32(words[i] >> 1)))
        out[i] = min(whole * float32(2.0**-31) + float32(2.0**-32), float32(1 - 2.0**-23))


@internal
def advance(step: Array, row: Array, work: Array, count: int) -> None:
    """Turn a row of conditional means into innovations.

    The interval is mirrored into the upper tail, where it starts at a. The chance of lying beyond the draw is
    p = q·exp(−max(a, 0)²/2). Each loop is short, so that the processor overlaps many of its rounds.
    """
    low, high, shift = float32(step[LOW]), float32(step[HIGH]), float32(step[SHIFT])
    uniform, masses, logs, first, second = work[UNIFORM], work[MASSES], work[LOGS], work[FIRST], work[SECOND]
    zero, half, one = float32(0), float32(0.5), float32(1)
    if step[WIDTH] == math.inf:
        sign = one if step[HIGH] == math.inf else -one
        limit, slope = max(low if sign > 0 else -high, float32(-1e15)), sign * shift
        for i in range(count):
            a = limit - slope * row[i]
            tail, bell = _scaled_tail(abs(a)), exp(-half * a * a)
            mass, is_far = one - tail * bell, a > zero
            q = (tail if is_far else mass) * uniform[i]
            p = q * bell if is_far else q
            masses[i] *= tail if is_far else mass
            first[i], second[i] = q * (one - p), sign * (half - p)
        for i in range(count):
            a = max(limit - slope * row[i], zero)
            logs[i] -= half * a * a
            first[i] = half * a * a - log(first[i])
    else:
        for i in range(count):
            left, right = low - shift * row[i], high - shift * row[i]
            sign = one if right > -left else -one
            a, b = max(left, -right), max(right, -left)
            tail, bell, is_far = _scaled_tail(abs(a)), exp(-half * a * a), a > zero
            beyond = _scaled_tail(b) * exp(-half * ((b - a) * (b + a) if is_far else b * b))
            mass = max((tail if is_far else one - tail * bell) - beyond, float32(1e-4))
            q = beyond + mass * (uniform[i] if sign > zero else min(one - uniform[i], float32(1 - 2.0**-23)))
            p = q * bell if is_far else q
            masses[i] *= mass
            first[i], second[i] = q * max(one - p, float32(1e-8)), sign * (half - p)
        for i in range(count):
            a = max(max(low - shift * row[i], shift * row[i] - high), zero)
            logs[i] -= half * a * a
            first[i] = half * a * a - log(first[i])
    offset, drift, spread = float32(step[OFFSET]), float32(step[DRIFT]), float32(2 * step[SPREAD])
    linear, square = float32(step[LINEAR]), float32(step[SQUARE])
    for i in range(count):
        r, mean = math.sqrt(first[i] + float32(_FLOOR - math.log(4))), row[i]
        shape = polynomial(_QUANTILE, max(float32(_R_SCALE) / r - float32(_R_SHIFT), -one))
        logs[i] += mean * (linear + square * mean)
        row[i] = offset + drift * mean + spread * second[i] * r * shape
