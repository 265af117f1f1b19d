"""Sequential Monte Carlo twisted by EP's sites, with their strength chosen by a pilot.

Where many constraints push the same way, the truth has a heavier tail than EP's Gaussian, and full-strength
sites give heavy-tailed weights. Weakening the precisions while keeping EP's mean cures that. The pilot's
samples choose the strength and are then thrown away, so the estimate stays unbiased.
"""

import math
from dataclasses import dataclass

import numpy as np

from gpexp.orthant.box import Box
from gpexp.orthant.effort import Effort
from gpexp.orthant.estimate import Estimate
from gpexp.orthant.sampling.ordering import by_site_strength
from gpexp.orthant.sampling.proposal import Ordered, Proposal, sample_total
from gpexp.orthant.sampling.sites import Sites, fit_sites

STRENGTHS = (1.0, 0.6, 0.3)
NEARLY_EXACT = 1e-3  # a variance below which no other proposal is worth its set-up
LIGHT_TAILED = 0.02  # above it, a pilot is too noisy to rule out a proposal that it has not tried
_PILOT_PARTICLES = 512
_LEAST_PILOT_PARTICLES = 32
_REPLICATES = 8


@dataclass(frozen=True)
class Candidate:
    proposal: Proposal
    strength: float
    variance: float  # predicted for log P, times the number of samples
    is_factored: bool = False

    def risk(self) -> float:
        """A short run misses the tail of full-strength weights, so they must win clearly."""
        return self.variance * (2 if self.strength == 1 else 1)


class Pilot:
    """Tries proposals on a small share of the samples, and keeps count of them."""

    def __init__(self, total: int, rng: np.random.Generator) -> None:
        self.rng, self.spent = rng, 0
        self.particles = min(_PILOT_PARTICLES, 1 << max(total // 32, 1).bit_length() - 1)
        self.replicate_size = self.particles // 4

    @property
    def is_affordable(self) -> bool:
        return self.particles >= _LEAST_PILOT_PARTICLES

    def judge(self, proposal: Proposal, strength: float) -> Candidate:
        """By the unevenness of the weights, which one small group measures well.

        Quasi-Monte Carlo removes most of that unevenness when sites are weak and the weights smooth and
        bounded, and none of it at full strength; the factor between follows measured variances.
        """
        self.spent += self.particles
        unevenness = max(proposal.group(self.particles, self.rng).unevenness, 0)
        return Candidate(proposal, strength, unevenness * (0.12 + 0.88 * strength))

    def replicate(self, proposal: Proposal) -> float:
        """The variance of log P times the number of samples, measured on a few small groups."""
        self.spent += _REPLICATES * self.replicate_size
        logs = [proposal.group(self.replicate_size, self.rng).log_probability for _ in range(_REPLICATES)]
        return float(np.var(logs, ddof=1)) * self.replicate_size


def smc(box: Box, effort: Effort, rng: np.random.Generator) -> Estimate:
    pilot = Pilot(sample_total(effort, len(box)), rng)
    return best_twist(box, fit_for_sampling(box), pilot).proposal.run(effort, rng, pilot.spent)


def fit_for_sampling(box: Box) -> Sites:
    """Rough sites will do, since they decide only the variance."""
    return fit_sites(box, 1e-2).capped()


def best_twist(box: Box, sites: Sites, pilot: Pilot) -> Candidate:
    """The best of the strengths."""
    ordered = Ordered(box, by_site_strength(box, sites.precision))

    def twisted(strength: float) -> Proposal:
        return Proposal(ordered, sites.slope, sites.weakened(strength), resample=True)

    if not pilot.is_affordable:
        return Candidate(twisted(0.5), 0.5, math.inf)
    best = pilot.judge(twisted(STRENGTHS[0]), STRENGTHS[0])
    for strength in STRENGTHS[1:]:
        if best.variance < (NEARLY_EXACT if best.strength == 1 else LIGHT_TAILED):
            break
        best = min(best, pilot.judge(twisted(strength), strength), key=Candidate.risk)
    return best
