"""What the limits do to a particle's variables, when all else about it is held."""

import math

import numpy as np

from gpexp.checks import Array
from gpexp.numerics.jit import compiled, dot
from gpexp.numerics.normal import LOG_ROOT_2PI, NARROW, fast_density, fast_tail, log_mass

_LEAST_FAST_MASS = 1e-250  # the fast tail and density keep their digits down to 1e-300
_FAR = 1e150  # stands for an infinite limit, and can be squared


@compiled
def to_pulls(centres: Array, table: Array, weights: Array, least: float) -> Array:
    """Replace each conditional mean by its weight times the slope there of the log mass within the limits.

    `centres` has a column for each particle. `table` has a row for each variable: its lower limit, upper
    limit, width and conditional standard deviation. Products below `least` become 0. Returns weighted sums:
    the derivatives of the mass by the mean, by each limit, and twice by the mean, all over the mass.
    """
    size, count = centres.shape
    sums, work, centre = np.empty((4, size)), np.empty((5, count)), np.empty(count)
    mean, at_low, at_high, curvature, mass = work[0], work[1], work[2], work[3], work[4]
    for i in range(size):
        inverse = 1 / table[i, 3]
        low, high = max(table[i, 0] * inverse, -_FAR), min(table[i, 1] * inverse, _FAR)
        width = table[i, 2] * inverse
        for p in range(count):
            centre[p] = centres[i, p] * inverse
        if width == math.inf:
            sign, limit = (1.0, low) if high == _FAR else (-1.0, high)
            for p in range(count):
                a = sign * (limit - centre[p])
                mass[p] = fast_tail(a)
                density = fast_density(a) / mass[p]
                mean[p], curvature[p] = sign * density, max(a, -40.0) * density
            for p in range(count):
                at_low[p], at_high[p] = max(mean[p], 0.0), max(-mean[p], 0.0)
        else:
            for p in range(count):
                a, b = low - centre[p], high - centre[p]
                mass[p] = fast_tail(max(a, -b)) - fast_tail(max(b, -a))
                at_low[p], at_high[p] = fast_density(a) / mass[p], fast_density(b) / mass[p]
            for p in range(count):
                mean[p] = at_low[p] - at_high[p]
                curvature[p] = (low - centre[p]) * at_low[p] - (high - centre[p]) * at_high[p]
        for p in range(count):
            if width < NARROW or mass[p] < _LEAST_FAST_MASS:
                a, b = low - centre[p], high - centre[p]
                log_scale = log_mass(a, b, width) + LOG_ROOT_2PI
                at_low[p], at_high[p] = math.exp(-a * a / 2 - log_scale), math.exp(-b * b / 2 - log_scale)
                mean[p] = (a + b) / 2 if width < NARROW else at_low[p] - at_high[p]
                curvature[p] = mean[p] ** 2 - 1 if width < NARROW else a * at_low[p] - b * at_high[p]
        for p in range(count):
            pull = mean[p] * inverse * weights[p]
            centres[i, p] = pull if abs(pull) > least else 0.0
        sums[0, i], sums[3, i] = dot(mean, weights) * inverse, dot(curvature, weights) * inverse**2
        sums[1, i] = -dot(at_low, weights) * inverse if low > -_FAR else 0.0
        sums[2, i] = dot(at_high, weights) * inverse if high < _FAR else 0.0
    return sums


@compiled
def chord_ends(values: Array, lower: Array, upper: Array, steps: Array) -> tuple[Array, np.ndarray]:
    """How far each particle, a column of `values`, can go back and forth along each row of `steps`.

    Also gives the variable that stops it. Both are (back, forth) × lines × particles.
    """
    shape = 2, len(steps), values.shape[1]
    reach, stops = np.full(shape, math.inf), np.zeros(shape, np.int64)
    for line in range(len(steps)):
        for i in range(len(values)):
            row, step = values[i], steps[line, i]
            for sign, limit in ((-1.0, lower[i]), (1.0, upper[i])):
                if step and math.isfinite(limit):
                    way, rate = int(sign * step > 0), sign / abs(step)
                    least, who = reach[way, line], stops[way, line]
                    for p in range(len(row)):
                        room = (limit - row[p]) * rate
                        who[p] = i if room < least[p] else who[p]
                        least[p] = min(least[p], room)
    return reach, stops
