"""Means over a weight from independent sequences of nodes, whose scatter gives the error."""

import math
from collections.abc import Callable

import numpy as np

from gpexp.checks import Array
from gpexp.regression.errors.posterior import Integral
from gpexp.regression.nodes import streams
from gpexp.regression.weights import Cuboid, Drawn, Gaussian, Nodes

REPLICATES, MOST_NODES = 16, 2**15  # sequences, and the nodes of each
_IN_STEP = 2  # sequences at each end may have fallen in step with a wave, whose phase is random
ROUGH = 0.02  # the relative accuracy that the manual promises under a law of the user's, or another truth


def pooled(estimates: Array, trimmed: int = 0) -> Integral:
    """The mean without so many at each end, and four of its standard errors."""
    count, ordered = len(estimates), np.sort(estimates, axis=0)
    kept = ordered[trimmed : count - trimmed]
    deviation = ordered.clip(kept[0], kept[-1]).std(axis=0, ddof=1)
    return Integral(kept.mean(axis=0), 4 * deviation * math.sqrt(count) / len(kept))


def integrate(
    summed: Callable[[Nodes], Array],
    weight: Gaussian | Cuboid | Drawn,
    X: Array,
    tolerance: float,
    batch: int,
    *,
    has_waves: bool = False,
) -> Integral:
    """`summed` gives Σ mass × function, for a batch of nodes. They double until the tolerance is met.

    Random nodes depend on the design X, so that their errors average out over the draws of a curve.
    """
    sources = streams(weight, REPLICATES, has_waves=has_waves, seed=hash(float(X.sum())) % 2**32)
    totals, masses, taken = [np.zeros(1)] * REPLICATES, np.zeros((REPLICATES, 1)), 0
    while True:
        more = max(taken, batch)
        for place, source in enumerate(sources):
            for _ in range(more // batch):
                nodes = source(batch)
                totals[place] = totals[place] + summed(nodes)
                masses[place] += nodes.masses.sum()
        found, taken = pooled(np.array(totals) / masses, _IN_STEP * has_waves), taken + more
        if (found.error <= tolerance * found.value).all() or taken >= MOST_NODES:
            return found
