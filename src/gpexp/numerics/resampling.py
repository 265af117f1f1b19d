"""Systematic resampling: each particle is chosen about as often as its weight asks."""

import numpy as np

from gpexp.checks import Array, Indices
from gpexp.numerics.jit import compiled, internal


def resampled(weights: Array, count: int, rng: np.random.Generator) -> Indices:
    """In random order. The particles are shuffled first, since quasi-random points have strides."""
    shuffled = rng.permutation(len(weights))
    return rng.permutation(shuffled[evenly_chosen(weights[shuffled], count, 1 - rng.random())])


@compiled
def evenly_chosen(weights: Array, count: int, u: float) -> Indices:
    """In order. A `u` of 0.5 takes the middle of each equal share of the weight."""
    parents = np.empty(count, np.int64)
    systematic(weights, len(weights), weights.sum(), u, parents, count)
    return parents


@internal
def systematic(
    weights: Array, count: int, total: float, u: float, parents: np.ndarray, children: int
) -> None:
    """Among the first `count` weights, which have that total. `u` is uniform."""
    spacing, parent, reached = total / children, 0, 0.0 + weights[0]
    for child in range(children):
        while reached < (child + u) * spacing and parent < count - 1:
            parent += 1
            reached += weights[parent]
        parents[child] = parent
