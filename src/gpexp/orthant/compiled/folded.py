"""The loop of the sampler that folds the limits of dependent variables into those of the others."""

import math

import numpy as np

from gpexp.checks import Array, Indices
from gpexp.numerics import sobol
from gpexp.numerics.jit import compiled, fast_log
from gpexp.numerics.normal import LEAST_FAST_MASS, fast_quantile, fast_tail, log_mass, quantile


@compiled
def log_weights(
    rows: Array,
    limits: Array,
    ends: Indices,
    laws: Array,
    directions: np.ndarray,
    keys: np.ndarray,
    count: int,
) -> Array:
    z, logs, words = np.zeros((len(laws), count)), np.zeros(count), np.empty(count, np.uint32)
    uniform, mean, known, mass = np.empty(count), np.empty(count), np.empty(count), np.empty(count)
    low, high, y = np.empty(count), np.empty(count), np.empty(count)
    for k in range(len(laws)):
        sd = laws[k, -1]
        _combine(laws[k, -2], laws[k, :k], z, mean)
        low[:], high[:] = -math.inf, math.inf
        for i in range(ends[k], ends[k + 1]):
            _combine(0.0, rows[i, :k], z, known)
            lower, upper = limits[0, i], limits[1, i]
            for p in range(count):
                low[p], high[p] = max(low[p], lower - known[p]), min(high[p], upper - known[p])
        for p in range(count):
            low[p], high[p] = (low[p] - mean[p]) / sd, (high[p] - mean[p]) / sd
        sobol.fill_coordinate(directions[k], keys[k], words, uniform)
        for p in range(count):
            sign = 1.0 if high[p] > -low[p] else -1.0  # mirror the interval into the upper tail
            beyond = fast_tail(max(high[p], -low[p]))
            mass[p] = fast_tail(max(low[p], -high[p])) - beyond
            y[p] = sign * (beyond + mass[p] * (0.5 - sign * (uniform[p] - 0.5)))
        for p in range(count):
            y[p] = fast_quantile(abs(y[p])) * (-1.0 if y[p] > 0 else 1.0)
        for p in range(count):
            if not high[p] > low[p]:
                mass[p], y[p], logs[p] = 1.0, 0.0, -math.inf
            elif mass[p] < LEAST_FAST_MASS:
                mass[p], y[p] = 1.0, quantile(low[p], high[p], high[p] - low[p], uniform[p])
                logs[p] += log_mass(low[p], high[p], high[p] - low[p])
        drawn = z[k]
        for p in range(count):
            drawn[p] = mean[p] + sd * y[p]
            logs[p] += fast_log(mass[p] * sd) + (y[p] * y[p] - drawn[p] * drawn[p]) / 2
    return logs


@compiled
def _combine(constant: float, slopes: Array, z: Array, out: Array) -> None:
    out[:] = constant
    for j in range(len(slopes)):
        slope, row = slopes[j], z[j]
        if slope:
            for p in range(len(out)):
                out[p] += slope * row[p]
