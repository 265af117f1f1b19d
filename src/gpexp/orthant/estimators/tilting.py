"""Minimax exponential tilting (Botev 2017)."""

import numpy as np

from gpexp.orthant.box import Box
from gpexp.orthant.effort import Effort
from gpexp.orthant.estimate import Estimate
from gpexp.orthant.sampling.ordering import by_least_mass
from gpexp.orthant.sampling.proposal import Ordered, Proposal
from gpexp.orthant.sampling.sites import fit_sites


def tilting(box: Box, effort: Effort, rng: np.random.Generator) -> Estimate:
    return tilted_proposal(box).run(effort, rng)


def tilted_proposal(box: Box) -> Proposal:
    """The sequential sampler with linear sites, at the saddle point that minimises the largest weight."""
    ordered = Ordered(box, by_least_mass(box))
    conditional_variance = np.empty(len(box))
    conditional_variance[ordered.order] = ordered.factor.diagonal() ** 2
    sites = fit_sites(box, 1e-2, fixed_variance=conditional_variance)
    return Proposal(ordered, sites.slope, np.zeros(len(box)), resample=False, centred=sites.converged)
