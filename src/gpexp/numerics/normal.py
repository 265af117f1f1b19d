"""The standard normal on an interval: mass, moments and quantiles, however far out or narrow it is.

An interval is given by both limits and its width, since a narrow one's limits may round to the same number.
"""

import math

import numpy as np
from scipy.special import erfcx, ndtri

from gpexp.checks import Array
from gpexp.numerics.jit import compiled, fast_exp, fast_log, inlined, interpolant, polynomial

LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)
NARROW = 1e-4  # within a narrower interval the log density is a straight line, to 1e-9
LEAST_FAST_MASS = 1e-18  # times the smallest uniform number, still within the range of `fast_quantile`

_PIVOT = 4.5  # the x that the tail's series maps to the middle of its range


def _tail_shape(t: Array) -> Array:
    x = _PIVOT * (1 + t) / (1 - t)
    return erfcx(x / math.sqrt(2)) * (x + _PIVOT) / 2


# The quantile is (2p − 1)·r·g(1/r), where r² = 6 − log 4p(1 − p) and g is smooth down to p = 1e-30.
_INVERSE_R = (1 / math.sqrt(6 - math.log(4e-30)), 1 / math.sqrt(6))
_R_SCALE = 2 / (_INVERSE_R[1] - _INVERSE_R[0])
_R_SHIFT = 1 + _R_SCALE * _INVERSE_R[0]


def _quantile_shape(t: Array) -> Array:
    r = _R_SCALE / (t + _R_SHIFT)
    centred = np.sqrt(-np.expm1(6 - r**2))  # 1 − 2p
    return -ndtri(np.exp(6 - r**2) / (2 + 2 * centred)) / (centred * r)


_TAIL = interpolant(_tail_shape, -1, 1, 18)
_QUANTILE = interpolant(_quantile_shape, -1, 1, 24)


@inlined
def _scaled_tail(x: float) -> float:
    """P(Z > x)·exp(x²/2), for x ≥ 0."""
    inverse = 1 / (x + _PIVOT)
    return polynomial(_TAIL, 1 - 2 * _PIVOT * inverse) * inverse


@inlined
def fast_tail(x: float) -> float:
    """P(Z > x), to a relative 1e-11 above 1e-300."""
    size = min(abs(x), 40.0)
    smaller = fast_exp(-0.5 * size * size) * _scaled_tail(size)
    return smaller if x > 0 else 1 - smaller


@inlined
def fast_density(x: float) -> float:
    """Beside `fast_tail` of the same x it is free: the compiler shares the exponential."""
    size = min(abs(x), 40.0)
    return fast_exp(-0.5 * size * size) * (1 / math.sqrt(2 * math.pi))


@inlined
def fast_quantile(p: float) -> float:
    """The x with P(Z < x) = p, to 3e-9, for p from 1e-30 to below 1."""
    r = math.sqrt(6 - fast_log(max(4 * p * (1 - p), 4e-30)))
    return (2 * p - 1) * r * polynomial(_QUANTILE, _R_SCALE / r - _R_SHIFT)


@inlined
def _tail_ratio(low: float, high: float, width: float) -> float:
    """P(Z > high)/P(Z > low), for low ≥ 0."""
    if high == math.inf:
        return 0.0
    return math.exp(-0.5 * width * (low + high)) * _scaled_tail(high) / _scaled_tail(low)


@compiled
def log_mass(low: float, high: float, width: float) -> float:
    """log P(low ≤ Z ≤ high)."""
    if high < -low:
        low, high = -high, -low
    if width < NARROW:
        drop = width * (low + width / 2)
        flatness = -math.expm1(-drop) / drop if abs(drop) > 1e-14 else 1.0
        return math.log(width * flatness) - 0.5 * low * low + width * width / 12 - LOG_ROOT_2PI
    if low > 8:
        return math.log(_scaled_tail(low) * (1 - _tail_ratio(low, high, width))) - 0.5 * low * low
    beyond = 0.5 * math.erfc(high * math.sqrt(0.5)) if high < 40 else 0.0
    if low > 0:
        return math.log(0.5 * math.erfc(low * math.sqrt(0.5)) - beyond)
    return math.log1p(-0.5 * math.erfc(-low * math.sqrt(0.5)) - beyond)


@compiled
def quantile(low: float, high: float, width: float, u: float) -> float:
    """The point of the interval that has the share u of its mass below it."""
    sign = 1.0
    if high < -low:
        low, high, u, sign = -high, -low, 1 - u, -1.0
    if width < NARROW:
        drop = width * (low + width / 2)
        return sign * (low + width * (-math.log1p(u * math.expm1(-drop)) / drop if abs(drop) > 1e-14 else u))
    if low < 5:
        x = -fast_quantile((1 - u) * fast_tail(low) + u * fast_tail(high))
    else:  # Newton's method on the log of the tail
        target = math.log1p(-u * (1 - _tail_ratio(low, high, width)))
        x = math.sqrt(low * low - 2 * target)
        for _ in range(3):
            excess = math.log(_scaled_tail(x) / _scaled_tail(low)) - 0.5 * (x - low) * (x + low) - target
            x += excess * _scaled_tail(x) * math.sqrt(2 * math.pi)
    return sign * min(max(x, low), high)


_ROOTS, _WEIGHTS = np.polynomial.legendre.leggauss(32)


@compiled
def moments(low: float, high: float, width: float) -> tuple[float, float]:
    """The mean and the variance."""
    sign = 1.0
    if high < -low:
        low, high, sign = -high, -low, -1.0
    if low < 4 and width > 0.5:
        log_scale = LOG_ROOT_2PI + log_mass(low, high, width)
        low, high = max(low, -40.0), min(high, 40.0)
        at_low, at_high = math.exp(-0.5 * low * low - log_scale), math.exp(-0.5 * high * high - log_scale)
        mean = at_low - at_high
        return sign * mean, 1 + low * at_low - high * at_high - mean * mean
    # The closed form cancels here, so integrate over the distance from the nearer limit.
    reach = min(width, 36 / max(low, 1.0))
    mass = first = second = 0.0
    for k in range(len(_ROOTS)):
        t = (1 + _ROOTS[k]) / 2
        weight = _WEIGHTS[k] * math.exp(-reach * t * (low + reach * t / 2))
        mass, first, second = mass + weight, first + weight * t, second + weight * t * t
    return sign * (low + reach * first / mass), reach * reach * (second / mass - (first / mass) ** 2)


@compiled
def truncated(lower: Array, upper: Array, width: Array, mean: Array, sd: Array) -> Array:
    """For each N(mean, sd²) on its interval: the log mass, and the mean and variance in standard units."""
    result = np.empty((3, len(mean)))
    for i in range(len(mean)):
        low, high, span = (lower[i] - mean[i]) / sd[i], (upper[i] - mean[i]) / sd[i], width[i] / sd[i]
        result[0, i] = log_mass(low, high, span)
        result[1, i], result[2, i] = moments(low, high, span)
    return result
