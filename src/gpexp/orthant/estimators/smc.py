"""Sequential Monte Carlo twisted by EP's sites, with their strength chosen by a pilot.

Where many constraints push the same way, the truth has a heavier tail than EP's Gaussian, and full-strength
sites give heavy-tailed weights. Weakening the precisions while keeping EP's mean cures that. The pilot's
samples choose the strength and are then thrown away, so the estimate stays unbiased.

EP also counts twice. Where the variables drawn earlier nearly fix a later one, their own limits already keep
it inside, and its site is too strong. So a site fades with its variable's freedom: its variance given those
before it, over its variance in EP's cavity.

The strongest sites come first, which suits quasi-random points. On a large field that goes from coarse to
fine, and what a coarse draw is worth shows only when resampling has long since chosen among them. Such
weights have a heavy tail, so there the variables are taken one neighbourhood after another.
"""

import math
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from gpexp.checks import Array
from gpexp.orthant.box import Box
from gpexp.orthant.effort import Effort
from gpexp.orthant.estimate import Estimate
from gpexp.orthant.sampling.groups import SMALL
from gpexp.orthant.sampling.ordering import by_neighbourhood, by_site_strength
from gpexp.orthant.sampling.proposal import Ordered, Proposal, sample_total
from gpexp.orthant.sampling.sites import Sites, fit_sites, refit_means
from gpexp.orthant.sampling.sweeps import Points

STRENGTHS = (1.0, 0.6, 0.3, 0.15, 0.07)
WEAK = 0.3  # weaker sites are tried only while the weights grow more even
UNEVEN = 1.5  # the unevenness from which resampling gains more by neighbourhoods than the points lose
NEARLY_EXACT = 1e-3  # a variance below which no other proposal is worth its set-up
LIGHT_TAILED = 0.02  # above it, a pilot is too noisy to rule out a proposal that it has not tried
_FREE, _LEAST_FREEDOM = 0.5, 1e-3  # a site fades between these
_PRECISION_FADING, _CAVITY_FADING = 0.6, 0.2  # powers of the freedom, measured on fields and classifiers
_CLEAR_LOSS = 1.2  # after which weaker sites are not tried
_SMOOTHEST = 0.2  # the strength below which weights that have precisions gain no more from the points
_PILOT_PARTICLES = 1024
_LEAST_PILOT_PARTICLES = 32
_REPLICATES = 8

Strengths = tuple[float, ...]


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
        self.particles = min(
            _PILOT_PARTICLES, 1 << max(min(total // 32, max(total // 64, 512)), 1).bit_length() - 1
        )
        self.replicate_size = min(self.particles // 4, 128)

    @property
    def is_affordable(self) -> bool:
        return self.particles >= _LEAST_PILOT_PARTICLES

    def judge(self, proposal: Proposal, strength: float) -> Candidate:
        """By the unevenness of the weights, which one small group measures well.

        Quasi-Monte Carlo removes most of that unevenness when sites are weak and the weights smooth and
        bounded, and none of it at full strength; the factor between follows measured variances.
        """
        self.spent += self.particles
        proposal.unevenness = max(proposal.group(self.particles, self.rng).unevenness, 0)
        left = 0.12 + 0.88 * (strength and max(strength, _SMOOTHEST))
        return Candidate(proposal, strength, proposal.unevenness * left)

    def judge_given(self, proposal: Proposal, strength: float, leading: int) -> Candidate:
        """By what is left of it given the leading coordinates, which are integrated almost exactly."""
        self.spent += 2 * self.particles
        pair = [Points.drawn(len(proposal.order), self.rng) for _ in range(2)]
        pair[1].keys[:leading] = pair[0].keys[:leading]
        logs = [proposal.group_at(self.particles, points).log_weights for points in pair]
        first, second = (np.exp(each - logsumexp(each)) * self.particles for each in logs)
        left = float(np.mean((first - second) ** 2)) / 2
        whole = float(np.var([first, second]))  # of which more survives in more dimensions
        return Candidate(proposal, strength, 0.5 * left + 4e-4 * leading**2 * whole * (1 + whole))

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
    return in_neighbourhoods_if_uneven(box, sites, pilot, strongest_first(box, sites, pilot))


def strongest_first(box: Box, sites: Sites, pilot: Pilot, strengths: Strengths = STRENGTHS) -> Candidate:
    ordered = Ordered(box, by_site_strength(box, sites.precision))
    return _best_strength(box, sites, pilot, ordered, strengths, hopeless=2 * UNEVEN)


def in_neighbourhoods_if_uneven(box: Box, sites: Sites, pilot: Pilot, first: Candidate) -> Candidate:
    """The two are not compared, since a pilot does not see the tail of the `first` order's weights."""
    if len(box) > SMALL and first.proposal.unevenness > UNEVEN:
        with suppress(FloatingPointError):  # rounding may rule out one order and not the other
            ordered = Ordered(box, by_neighbourhood(box, first.proposal.order, first.proposal.factor))
            return _best_strength(box, sites, pilot, ordered, STRENGTHS[1:], hopeless=math.inf)
    return first


def _best_strength(
    box: Box, sites: Sites, pilot: Pilot, ordered: Ordered, strengths: Strengths, hopeless: float
) -> Candidate:
    """They come strongest first. An unevenness that is `hopeless` short of full strength ends the search."""
    slope, fading = _faded(box, sites, ordered)

    def twisted(strength: float) -> Proposal:
        precision = sites.weakened(strength) * fading
        return Proposal(ordered, slope, precision, resample=True, centred=sites.converged)

    if not pilot.is_affordable:
        strength = 0.5 if len(box) <= SMALL else WEAK
        return Candidate(twisted(strength), strength, math.inf)
    is_free = fading @ sites.precision > 0.9 * sites.precision.sum()  # or full strength never wins
    first, *weaker = [strength for strength in strengths if is_free or strength < 1]
    best = pilot.judge(twisted(first), first)
    before, last = math.inf, best.proposal.unevenness
    for strength in weaker:
        if best.variance < (NEARLY_EXACT if best.strength == 1 else LIGHT_TAILED / 4):
            break
        if (best.strength < 1 and last > hopeless) or (
            strength < WEAK and (last > before or len(box) <= SMALL)
        ):
            break
        other = pilot.judge(twisted(strength), strength)
        before, last = last, other.proposal.unevenness
        if other.risk() < best.risk():
            best = other
        elif other.risk() > _CLEAR_LOSS * best.risk():
            break
        del other  # at thousands of variables, each proposal held counts
    return best


def _faded(box: Box, sites: Sites, ordered: Ordered) -> tuple[Array, Array]:
    """The slopes, fitted again with narrower cavities, and the share of each precision to keep.

    A singular matrix keeps its sites whole: there a limit without freedom is a wall that only they announce.
    """
    given_earlier = ordered.factor.diagonal()[np.argsort(ordered.order)] ** 2
    freedom = np.clip(given_earlier / sites.cavity_variance / _FREE, _LEAST_FREEDOM, 1)
    if not sites.converged or given_earlier.min() < 1e-10 or freedom.min() > 0.8:
        return sites.slope, np.ones(len(box))
    again = refit_means(box, sites, sites.cavity_variance * freedom**_CAVITY_FADING, 1e-2)
    return (again if again.converged else sites).slope, freedom**_PRECISION_FADING
