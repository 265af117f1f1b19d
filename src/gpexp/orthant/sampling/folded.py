"""A sampler for boxes of low rank, which draws only as many variables as the rank (Genz & Kwong 2000).

A variable that earlier ones determine would only pass or fail. Here its limits are folded into those of the
last one that it depends on, so the weights stay continuous. EP's sites of the limits to come steer each draw.
"""

import math

import numpy as np

from gpexp.checks import Array, Indices
from gpexp.numerics import sobol
from gpexp.numerics.jit import compiled, fast_log
from gpexp.numerics.normal import LEAST_FAST_MASS, fast_quantile, fast_tail, log_mass, quantile
from gpexp.orthant.box import Box, low_rank_root
from gpexp.orthant.compiled.unseen import allowance
from gpexp.orthant.estimate import Estimate
from gpexp.orthant.sampling.groups import group_sizes, most_points, summary
from gpexp.orthant.sampling.ordering import by_least_mass
from gpexp.orthant.sampling.sites import Sites

_MOST_RANK = 30  # there is no resampling
_LEAST_PIVOT, _LEAST_WIDTH, _ZERO = 1e-2, 1e-3, 1e-9
_STRENGTH = 0.2  # of the sites' precisions; cones give stronger ones heavy-tailed weights
_MOST_HELD = 2**20


def staircase(box: Box) -> Array | None:
    """A root whose rows end as early as they can, if the rank is clearly low and no width is tiny."""
    if (
        box.width.min() < _LEAST_WIDTH
        or np.vdot(box.correlation, box.correlation) < len(box) ** 2 / _MOST_RANK
    ):
        return None
    root = low_rank_root(box.correlation)
    if root.shape[1] > min(len(box) - 1, _MOST_RANK):
        return None
    columns, order = [], by_least_mass(box)
    for _ in range(root.shape[1]):
        lengths = np.linalg.norm(root, axis=1)
        if lengths.max() < _LEAST_PIVOT:
            return None
        pivot = order[np.argmax(lengths[order] > lengths.max() / 4)]
        direction = root[pivot] / lengths[pivot]
        columns.append(root @ direction)
        root = root - np.outer(columns[-1], direction)
    steps = np.column_stack(columns)
    return np.where(np.abs(steps) > _ZERO, steps, 0)


class Folded:
    def __init__(self, box: Box, root: Array, sites: Sites) -> None:
        rank = root.shape[1]
        last = rank - 1 - np.argmax(root[:, ::-1] != 0, axis=1)
        order = np.argsort(last, kind="stable")
        own = root[np.arange(len(root)), last]
        self.rows = (root / own[:, None])[order]
        self.limits = np.sort([box.lower / own, box.upper / own], axis=0).take(order, 1)
        self.ends = np.searchsorted(last[order], np.arange(rank + 1))

        # Each variable's law given those before, under the sites of all later limits: slopes, mean and sd.
        self.laws, tau = np.zeros((rank, rank + 2)), sites.weakened(_STRENGTH)
        nu, precision, shift = (
            tau * (box.correlation @ sites.slope) + sites.slope,
            np.eye(rank),
            np.zeros(rank),
        )
        for k in reversed(range(rank)):
            self.laws[k, :k] = -precision[k, :k] / precision[k, k]
            self.laws[k, -2:] = shift[k] / precision[k, k], precision[k, k] ** -0.5
            rows = root[last == k]
            precision += rows.T @ (tau[last == k, None] * rows)
            shift += nu[last == k] @ rows
            shift -= precision[k] * shift[k] / precision[k, k]
            precision -= np.outer(precision[k], precision[k]) / precision[k, k]

    def group(self, particles: int, rng: np.random.Generator) -> tuple[float, float]:
        """The log of its estimate, and the squared coefficient of variation of its weights."""
        rank = len(self.laws)
        keys = rng.integers(2**32, size=(rank, sobol.KEYS), dtype=np.uint32)
        logs = _log_weights(
            self.rows, self.limits, self.ends, self.laws, sobol.directions(rank), keys, particles
        )
        if not math.isfinite(top := logs.max()):
            return -math.inf, math.inf
        weights = np.exp(logs - top)
        return top + math.log(weights.mean()), float(weights.var() / weights.mean() ** 2)

    def estimate(self, samples: int, rng: np.random.Generator) -> Estimate:
        sizes = group_sizes(samples, most_points(_MOST_HELD, len(self.laws)))
        groups = np.array([self.group(size, rng) for size in sizes])
        # Any folded limit may cut off a corner that no sample meets.
        return summary(groups, samples, allowance(1.0) / samples + 1e-7)


@compiled
def _log_weights(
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
