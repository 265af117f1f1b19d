"""Plain Monte Carlo: the baseline of Atiya (2011)."""

import math

import numpy as np

from gpexp import progress
from gpexp.orthant.box import Box
from gpexp.orthant.effort import Effort
from gpexp.orthant.estimate import Estimate

_DRAWS_AT_ONCE = 2**14
_VARIABLES_AT_ONCE = 4
_FEWEST_HITS = 5


def monte_carlo(box: Box, effort: Effort, rng: np.random.Generator) -> Estimate:
    return effort.spend(lambda samples: _count(box, samples, rng), effort.total(100_000, budget=10**7))


def _count(box: Box, samples: int, rng: np.random.Generator) -> Estimate:
    """The share of Gaussian draws that land in the box."""
    factor, hits = box.factor(), 0
    for done in progress.steps(f"{samples:,} samples", range(0, samples, _DRAWS_AT_ONCE)):
        normals = np.empty((0, min(_DRAWS_AT_ONCE, samples - done)))
        # A draw that has left the box cannot come back, so its later variables are never generated.
        while len(normals) < len(box) and normals.shape[1]:
            start = len(normals)
            new = slice(start, min(start + max(_VARIABLES_AT_ONCE, start // 2), len(box)))
            normals = np.vstack([normals, rng.standard_normal((new.stop - start, normals.shape[1]))])
            v = factor[new, : new.stop] @ normals
            normals = normals[:, ((v >= box.lower[new, None]) & (v <= box.upper[new, None])).all(axis=0)]
        hits += normals.shape[1]

    if hits == 0:
        return Estimate.failed(f"none of {samples:,} draws landed in the box", samples=samples)
    misses = samples - hits + 2  # a few misses, or none, understate their own noise
    doubt = f"only {hits} of {samples:,} draws landed in the box" if hits < _FEWEST_HITS else ""
    return Estimate(
        math.log(hits / samples), math.sqrt(misses / (samples * hits)), samples=samples, message=doubt
    )
