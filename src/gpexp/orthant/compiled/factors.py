"""The loops over a factor model's variables and points.

`centres` has a row for each variable and a column for each point: the variable's mean given those factors.
`table` has a row for each variable: its lower limit, upper limit, width, and the size of its own noise.
"""

import math

import numpy as np

from gpexp.checks import Array
from gpexp.numerics.jit import compiled, fast_exp, fast_log, inlined
from gpexp.numerics.normal import _scaled_tail, fast_tail, log_mass, moments, quantile

_NARROW = 1e-3  # in units of the noise; below it a difference of tails loses too many digits
_HUGE = 1e15  # stands for an infinite limit, whose tail's series would be NaN
_RUN = 16  # masses that can be multiplied without underflow
_ROOT_2PI = math.sqrt(2 * math.pi)


@inlined
def _one_sided(low: float) -> float:
    """P(Z > low), without the multiplier exp(−low²/2) if low > 0."""
    near = _scaled_tail(min(abs(low), _HUGE))
    return near if low > 0 else 1 - fast_exp(-0.5 * low * low) * near


@inlined
def _two_sided(low: float, high: float, ratio: float) -> float:
    """The same for an interval with high ≥ |low|, whose ends have that ratio of densities."""
    near, far = _scaled_tail(min(abs(low), _HUGE)), ratio * _scaled_tail(min(high, _HUGE))
    return near - far if low > 0 else 1 - fast_exp(-0.5 * low * low) * (near + far)


@compiled
def add_log_masses(centres: Array, table: Array, total: Array) -> None:
    """To each point's total, the log chance that all these variables are within their limits."""
    product = np.ones(len(total))
    for i in range(len(table)):
        row, lower, upper, inverse = centres[i], table[i, 0], table[i, 1], 1 / table[i, 3]
        width = table[i, 2] * inverse
        if width == math.inf:
            limit, slope = (lower, -inverse) if upper == math.inf else (upper, inverse)
            for p in range(len(row)):
                low = (row[p] - limit) * slope
                product[p] *= _one_sided(low)
                total[p] -= 0.5 * max(low, 0.0) ** 2
        elif width > _NARROW:
            for p in range(len(row)):
                below, above = (lower - row[p]) * inverse, (row[p] - upper) * inverse
                low, high = max(below, above), -min(below, above)
                product[p] *= _two_sided(low, high, fast_exp(-0.5 * width * (low + high)))
                total[p] -= 0.5 * max(low, 0.0) ** 2
        else:
            for p in range(len(row)):
                total[p] += log_mass((lower - row[p]) * inverse, (upper - row[p]) * inverse, width)
        if i % _RUN == _RUN - 1 or i == len(table) - 1:
            for p in range(len(total)):
                total[p] += fast_log(product[p])
                product[p] = 1.0


@compiled
def add_exits(centres: Array, table: Array, union: Array, expected: Array) -> None:
    """To each point's chance that some variable is outside, and to the number of them that it expects."""
    for i in range(len(table)):
        row, lower, upper, inverse = centres[i], table[i, 0], table[i, 1], 1 / table[i, 3]
        if table[i, 2] == math.inf:
            limit, slope = (lower, inverse) if upper == math.inf else (upper, -inverse)
            for p in range(len(row)):
                chance = fast_tail((row[p] - limit) * slope)
                union[p] += chance * (1 - union[p])
                expected[p] += chance
        else:
            for p in range(len(row)):
                chance = fast_tail((row[p] - lower) * inverse) + fast_tail((upper - row[p]) * inverse)
                union[p] += chance * (1 - union[p])
                expected[p] += chance


@compiled
def to_means(centres: Array, table: Array, weights: Array) -> Array:
    """Replace each centre by the mean within the limits. Returns each variable's average variance there."""
    averages = np.empty(len(table))
    shifts, variances = np.empty(len(weights)), np.empty(len(weights))
    for i in range(len(table)):
        row, lower, upper, noise = centres[i], table[i, 0], table[i, 1], table[i, 3]
        inverse, width = 1 / noise, table[i, 2] / noise
        for p in range(len(row)):
            below, above = (lower - row[p]) * inverse, (row[p] - upper) * inverse
            low, high = max(below, above, -40.0), min(-min(below, above), 80.0)
            ratio = fast_exp(-0.5 * (high - low) * (low + high)) if high > -low else 1.0
            near = (1.0 if low > 0 else fast_exp(-0.5 * low * low)) / (
                _ROOT_2PI * _two_sided(low, high, ratio)
            )
            shift = near * (1 - ratio)
            shifts[p] = shift if below > above else -shift
            variances[p] = 1 + near * (low - high * ratio) - shift * shift if low < 20 else -1.0
        average = 0.0
        for p in range(len(row)):
            if variances[p] < 1e-4 or width < 0.05:  # the closed form has cancelled
                shifts[p], variances[p] = moments(
                    (lower - row[p]) * inverse, (upper - row[p]) * inverse, width
                )
            row[p] += noise * shifts[p]
            average += weights[p] * variances[p]
        averages[i] = average * noise * noise
    return averages


@compiled
def to_draws(centres: Array, table: Array, uniform: Array) -> None:
    """Replace each centre by a draw within the limits."""
    for i in range(len(table)):
        row, lower, upper, noise = centres[i], table[i, 0], table[i, 1], table[i, 3]
        for p in range(len(row)):
            low, high = (lower - row[p]) / noise, (upper - row[p]) / noise
            row[p] += noise * quantile(low, high, table[i, 2] / noise, uniform[i, p])
