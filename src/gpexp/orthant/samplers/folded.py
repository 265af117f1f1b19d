"""A sampler for boxes of low rank, which draws only as many variables as the rank (Genz & Kwong 2000).

A variable that earlier ones determine would only pass or fail. Here its limits are folded into those of the
last one that it depends on, so the weights stay continuous. EP's sites of the limits to come steer each draw.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpexp.checks import Array, Indices
from gpexp.covariance.dense import low_rank_root
from gpexp.numerics import sobol
from gpexp.orthant.box import Box
from gpexp.orthant.budget import MATRIX, MATRIX_AT_MOST
from gpexp.orthant.compiled.folded import log_weights
from gpexp.orthant.compiled.unseen import allowance
from gpexp.orthant.ep import Sites
from gpexp.orthant.estimate import Estimate
from gpexp.orthant.samplers.base import Particles, Sampler, Want
from gpexp.orthant.samplers.groups import group_sizes, lazily, most_points, sobol_keys, summary
from gpexp.orthant.samplers.ordering import by_least_mass

_MOST_RANK = 30  # there is no resampling
_LEAST_PIVOT, _LEAST_WIDTH, _ZERO = (
    1e-2,
    1e-3,
    1e-9,
)  # smaller ones would leave a difference of limits few digits
_STRENGTH = 0.2  # of the sites' precisions; cones give stronger ones heavy-tailed weights
_MOST_HELD = 2**20  # rank × particles in one group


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


@dataclass(frozen=True)
class Folded(Sampler):
    rows: Array  # of the root, in the order in which they end, each over its last entry
    limits: Array
    ends: Indices
    laws: Array

    @classmethod
    def of(cls, box: Box, root: Array, sites: Sites) -> "Folded":
        rank = root.shape[1]
        last = rank - 1 - np.argmax(root[:, ::-1] != 0, axis=1)
        order = np.argsort(last, kind="stable")
        own = root[np.arange(len(root)), last]
        steps = (root / own[:, None])[order]
        limits = np.sort([box.lower / own, box.upper / own], axis=0).take(order, 1)
        ends = np.searchsorted(last[order], np.arange(rank + 1))

        # Each variable's law given those before, under the sites of all later limits: slopes, mean and sd.
        laws, tau = np.zeros((rank, rank + 2)), sites.weakened(_STRENGTH)
        nu, precision, shift = (
            tau * (box.correlation @ sites.slope) + sites.slope,
            np.eye(rank),
            np.zeros(rank),
        )
        for k in reversed(range(rank)):
            laws[k, :k] = -precision[k, :k] / precision[k, k]
            laws[k, -2:] = shift[k] / precision[k, k], precision[k, k] ** -0.5
            rows = root[last == k]
            precision += rows.T @ (tau[last == k, None] * rows)
            shift += nu[last == k] @ rows
            shift -= precision[k] * shift[k] / precision[k, k]
            precision -= np.outer(precision[k], precision[k]) / precision[k, k]
        return cls(steps, limits, ends, laws)

    @property
    def allowed(self) -> tuple[int, int]:
        return MATRIX.of(len(self.rows)), MATRIX_AT_MOST.of(len(self.rows))

    def trial(self, particles: int, rng: np.random.Generator) -> Particles:
        return self._batch(particles, sobol_keys(len(self.laws), rng))

    def groups(self, samples: int, rng: np.random.Generator, want: Want) -> Iterator[Iterator[Particles]]:
        sizes = group_sizes(samples, most_points(_MOST_HELD, len(self.laws)))
        return (lazily(self._batch, size, sobol_keys(len(self.laws), rng)) for size in sizes)

    def _batch(self, count: int, keys: np.ndarray) -> Particles:
        logs = log_weights(
            self.rows, self.limits, self.ends, self.laws, sobol.directions(len(keys)), keys, count
        )
        if not math.isfinite(top := logs.max()):
            return Particles(-math.inf, math.inf, count)
        weights = np.exp(logs - top)
        return Particles(top + math.log(weights.mean()), float(weights.var() / weights.mean() ** 2), count)

    def summary(self, groups: Array, details: list[Any], samples: int) -> Estimate:
        # Any folded limit may cut off a corner that no sample meets.
        return replace(summary(groups, samples, allowance(1.0) / samples + 1e-7), method="folded")
