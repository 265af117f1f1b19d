"""The compiled loops of the sampler that forces an exit.

A face is one finite limit of one variable: the exit is sign·v > limit.
"""

import math

import numpy as np

from gpexp.checks import Array, Indices
from gpexp.numerics.jit import compiled
from gpexp.numerics.normal import fast_quantile, fast_tail, quantile
from gpexp.numerics.sobol import fill_coordinate

_GOLDEN = (math.sqrt(5) - 1) / 2


@compiled
def fill_points(directions: np.ndarray, keys: np.ndarray, points: Array) -> None:
    """Sobol points, one a column: two uniform coordinates, and then normal ones."""
    words = np.empty(points.shape[1], np.uint32)
    for k in range(len(points)):
        row = points[k]
        fill_coordinate(directions[k % len(directions)], keys[k], words, row)
        if k >= 2:
            for i in range(len(row)):
                row[i] = fast_quantile(row[i])


@compiled
def mean_weight(
    rows: Array,
    row_of: Indices,
    lower: Array,
    upper: Array,
    variables: Indices,
    signs: Array,
    cumulative: Array,
    uniform: Array,
    draws: Array,
    samples: int,
) -> float:
    """The mean of 1/(number of limits crossed), over samples that each cross a face chosen by its share.

    A draw v of the whole Gaussian becomes a draw given vₖ = t by adding (t − vₖ) times row k of the
    correlations. So one draw serves many faces, at a cost linear in the number of variables.
    """
    total = 0.0
    for d in range(len(draws)):
        v, uses = draws[d], (samples + d) // len(draws)
        for use in range(uses):
            face = np.searchsorted(cumulative, (use + uniform[0, d]) / uses)
            k, sign = variables[face], signs[face]
            depth = min(max((uniform[1, d] + use * _GOLDEN) % 1, 1e-12), 1 - 1e-12)
            step = sign * quantile(upper[k] if sign > 0 else -lower[k], math.inf, math.inf, depth) - v[k]
            row = rows[row_of[face]]
            own = v[k] + step * row[k]
            crossed = 1 - ((own < lower[k]) | (own > upper[k]))  # rounding must not undo the exit
            for j in range(len(v)):
                moved = v[j] + step * row[j]
                crossed += (moved < lower[j]) | (moved > upper[j])
            total += 1 / crossed
    return total / samples


@compiled
def overlap(correlation: Array, variables: Indices, signs: Array, limits: Array, shares: Array) -> float:
    """Roughly, the chance that a forced exit crosses a nearer face too. Faces come nearest first."""
    total = 0.0
    for far in range(len(limits)):
        if shares[far] < 1e-16:
            break
        row, others = correlation[variables[far]], 0.0
        for near in range(far):
            rho = row[variables[near]] * signs[near] * signs[far]
            sd = math.sqrt(max(1 - rho * rho, 1e-24))
            others += (1 + rho) * fast_tail((limits[near] - rho * limits[far]) / sd)
        total += shares[far] * min(others, 1.0)
    return total


@compiled
def others_inside(
    rows: Array, lower: Array, upper: Array, variables: Indices, values: Array, draws: Array
) -> Array:
    """For each draw and face: whether the others are inside, once the draw is moved onto that face."""
    inside, low, high = np.empty((len(draws), len(variables))), lower.copy(), upper.copy()
    for face, k in enumerate(variables):
        row, low[k], high[k] = rows[face], -math.inf, math.inf
        for d in range(len(draws)):
            v, step, crossed = draws[d], values[face] - draws[d, k], 0
            for j in range(len(v)):
                moved = v[j] + step * row[j]
                crossed += (moved < low[j]) | (moved > high[j])
            inside[d, face] = crossed == 0
        low[k], high[k] = lower[k], upper[k]
    return inside
