"""The one compiled loop behind every sequential sampler: a group of particles, a variable at a time."""

import math

import numpy as np

from gpexp.checks import Array
from gpexp.orthant.compiled.jit import compiled, fast_exp, fast_log, fast_range, inlined
from gpexp.orthant.compiled.normal import (
    LEAST_FAST_MASS,
    NARROW,
    fast_quantile,
    fast_tail,
    log_mass,
    quantile,
)
from gpexp.orthant.compiled.sobol import fill_coordinate

# Earlier blocks reach a block's conditional means by one matrix product, and earlier strips of the
# block by a small one. Weights are looked at between strips.
_BLOCK, _STRIP = 64, 8

# The columns of `steps`. Given its conditional mean m, a variable's innovation is
# OFFSET + DRIFT·m + SPREAD·y, where y is standard normal between LOW − SHIFT·m and HIGH − SHIFT·m.
# The log weight gains the log mass of that interval, and LINEAR·m + SQUARE·m².
LOW, HIGH, WIDTH, SHIFT, OFFSET, DRIFT, SPREAD, LINEAR, SQUARE = range(9)


@compiled
def sweep(
    factor: Array,
    steps: Array,
    directions: np.ndarray,
    keys: np.ndarray,
    resample_below: float,
    innovations: Array,
    log_weights: Array,
    extremes: Array,
) -> tuple[float, float]:
    """Fill `innovations` (variables × particles), `log_weights`, and each variable's `extremes` of m.

    Returns the log of the estimate, and the squared coefficient of variation of the weights summed over
    the stretches between resamplings. Particles are resampled when their effective share falls below
    `resample_below`.
    """
    size, count = innovations.shape
    block_means, strip_means = np.zeros((_BLOCK, count)), np.zeros((_STRIP, count))
    uniform, mass, draw, masses = np.empty(count), np.empty(count), np.empty(count), np.empty(count)
    words = np.empty(count, np.uint32)
    log_weights[:] = 0
    log_estimate = unevenness = 0.0
    for start in range(0, size, _STRIP):
        block, stop = start - start % _BLOCK, min(start + _STRIP, size)
        if start == block and start:
            rows = factor[start : start + _BLOCK, :start].copy()
            np.dot(rows, innovations[:start], block_means[: len(rows)])
        if start > block:
            rows = factor[start:stop, block:start].copy()
            np.dot(rows, innovations[block:start], strip_means[: len(rows)])
        else:
            strip_means[:] = 0
        masses[:] = 1
        for k in range(start, stop):
            mean = block_means[k - block]
            _add(mean, 1.0, strip_means[k - start])
            for j in range(start, k):
                _add(mean, factor[k, j], innovations[j])
            extremes[k, 0], extremes[k, 1] = fast_range(mean)
            fill_coordinate(directions[k], keys[k], words, uniform)
            _draw(steps[k], mean, uniform, mass, draw, log_weights)
            _advance(steps[k], mean, mass, draw, innovations[k], masses, log_weights)
        for i in range(count):
            log_weights[i] += fast_log(masses[i])

        if resample_below > 0 or stop == size:
            log_mean, effective = _normalise(log_weights, mass)
            if stop == size or effective < resample_below:
                log_estimate += log_mean
                unevenness += 1 / effective - 1
            if stop < size and effective < resample_below:
                parents = _systematic(mass, (keys[start, -1] + 0.5) * 2.0**-32)
                _take_columns(innovations[:stop], parents, draw)
                if block:
                    _take_columns(block_means[stop - block :], parents, draw)
                log_weights[:] = 0
    return log_estimate, unevenness


@inlined
def _add(total: Array, scale: float, values: Array) -> None:
    for i in range(len(total)):
        total[i] += scale * values[i]


@compiled
def _draw(step: Array, mean: Array, uniform: Array, mass: Array, draw: Array, log_weights: Array) -> None:
    """The mass of each particle's interval, and a draw from it. Masses too small to hold go to the logs."""
    low, high, width, shift = step[LOW], step[HIGH], step[WIDTH], step[SHIFT]
    if width < NARROW:
        mass[:] = 0
    elif width == math.inf:
        sign, limit = (1.0, low) if high == math.inf else (-1.0, high)
        for i in range(len(mean)):
            mass[i] = fast_tail(sign * (limit - shift * mean[i]))
        for i in range(len(mean)):
            draw[i] = -sign * fast_quantile(mass[i] * (0.5 - sign * (uniform[i] - 0.5)))
    else:
        for i in range(len(mean)):
            a, b = low - shift * mean[i], high - shift * mean[i]
            sign = 1.0 if b > -a else -1.0  # mirror the interval into the upper tail
            beyond = fast_tail(max(b, -a))
            mass[i] = fast_tail(max(a, -b)) - beyond
            draw[i] = sign * (beyond + mass[i] * (0.5 - sign * (uniform[i] - 0.5)))
        for i in range(len(mean)):
            draw[i] = fast_quantile(abs(draw[i])) * (-1.0 if draw[i] > 0 else 1.0)
    for i in range(len(mean)):
        if mass[i] < LEAST_FAST_MASS:
            a, b = low - shift * mean[i], high - shift * mean[i]
            mass[i], draw[i] = 1.0, quantile(a, b, width, uniform[i])
            log_weights[i] += log_mass(a, b, width)


@compiled
def _advance(
    step: Array, mean: Array, mass: Array, draw: Array, innovation: Array, masses: Array, log_weights: Array
) -> None:
    offset, drift, spread, linear, square = (
        step[OFFSET],
        step[DRIFT],
        step[SPREAD],
        step[LINEAR],
        step[SQUARE],
    )
    for i in range(len(mean)):
        innovation[i] = offset + drift * mean[i] + spread * draw[i]
    for i in range(len(mean)):
        masses[i] *= mass[i]
        log_weights[i] += mean[i] * (linear + square * mean[i])


@compiled
def _normalise(log_weights: Array, weights: Array) -> tuple[float, float]:
    """Fill `weights`, scaled to a largest of 1; return the log of the true mean, and the effective share."""
    top = -math.inf
    for value in log_weights:
        top = max(top, value)
    for i in range(len(weights)):
        weights[i] = fast_exp(log_weights[i] - top)
    total = weights.sum()
    return top + math.log(total / len(weights)), total * total / (len(weights) * np.dot(weights, weights))


@compiled
def _systematic(weights: Array, u: float) -> np.ndarray:
    parents = np.empty(len(weights), np.uint32)
    spacing, parent, reached = weights.sum() / len(weights), 0, weights[0]
    for child in range(len(weights)):
        while reached < (child + u) * spacing and parent < len(weights) - 1:
            parent += 1
            reached += weights[parent]
        parents[child] = parent
    return parents


@compiled
def _take_columns(matrix: Array, columns: np.ndarray, scratch: Array) -> None:
    for k in range(len(matrix)):
        row = matrix[k]
        for i in range(len(row)):
            scratch[i] = row[columns[i]]
        for i in range(len(row)):
            row[i] = scratch[i]
