"""Separation of variables with randomised quasi-Monte Carlo (Genz 1992)."""

import numpy as np

from gpexp.orthant.box import Box
from gpexp.orthant.effort import Effort
from gpexp.orthant.estimate import Estimate
from gpexp.orthant.sampling.ordering import by_least_mass
from gpexp.orthant.sampling.proposal import Ordered, Proposal


def genz(box: Box, effort: Effort, rng: np.random.Generator) -> Estimate:
    """The sequential sampler with no sites."""
    none = np.zeros(len(box))
    return Proposal(Ordered(box, by_least_mass(box)), none, none, resample=False).run(effort, rng)
