"""Plain Monte Carlo: the baseline of Atiya (2011)."""

import math

import numpy as np

from gpexp import progress
from gpexp.orthant.box import Box
from gpexp.orthant.budget import Budget
from gpexp.orthant.estimate import Estimate

_DRAWS_AT_ONCE = 2**14  # they stay in the cache
_VARIABLES_AT_ONCE = 4  # at first; most draws leave the box within so many
_FEWEST_HITS = 5  # below which the count's logarithm is far from normal


def monte_carlo(box: Box, budget: Budget, rng: np.random.Generator) -> Estimate:
    return budget.spend(lambda samples: _count(box, samples, rng), budget.total(100_000, most=10**7))


def _count(box: Box, samples: int, rng: np.random.Generator) -> Estimate:
    """The share of Gaussian draws that land in the box."""
    root, hits = box.root(), 0
    for done in progress.steps(f"{samples:,} samples", range(0, samples, _DRAWS_AT_ONCE)):
        normals = np.empty((0, min(_DRAWS_AT_ONCE, samples - done)))
        # A draw that has left the box cannot come back, so its later variables are never generated.
        while len(normals) < len(box) and normals.shape[1]:
            start = len(normals)
            new = slice(start, min(start + max(_VARIABLES_AT_ONCE, start // 2), len(box)))
            normals = np.vstack([normals, rng.standard_normal((new.stop - start, normals.shape[1]))])
            v = root[new, : new.stop] @ normals
            normals = normals[:, ((v >= box.lower[new, None]) & (v <= box.upper[new, None])).all(axis=0)]
        hits += normals.shape[1]

    if hits == 0:
        return Estimate.failed(f"none of {samples:,} draws landed in the box", samples=samples)
    misses = samples - hits + 2  # a few misses, or none, understate their own noise
    doubt = f"only {hits} of {samples:,} draws landed in the box" if hits < _FEWEST_HITS else ""
    return Estimate(
        math.log(hits / samples), math.sqrt(misses / (samples * hits)), samples=samples, message=doubt
    )
