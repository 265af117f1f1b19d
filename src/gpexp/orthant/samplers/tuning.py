"""The proposals for a matrix, and the tuning runs that judge them and set the strength of their sites.

Where many constraints push the same way, the truth has a heavier tail than EP's Gaussian, and full-strength
sites give heavy-tailed weights. Weakening the precisions while keeping EP's mean cures that. A tuning run's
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
from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from gpexp.checks import Array, Indices
from gpexp.orthant.box import Box
from gpexp.orthant.budget import MATRIX, MATRIX_AT_MOST, Budget
from gpexp.orthant.ep import Propagation, Sites
from gpexp.orthant.samplers.common_factors import with_factors
from gpexp.orthant.samplers.dense import Ordered, Proposal, Sequential
from gpexp.orthant.samplers.folded import Folded
from gpexp.orthant.samplers.groups import SMALL
from gpexp.orthant.samplers.ordering import by_least_mass, by_neighbourhood, by_site_strength
from gpexp.orthant.samplers.sweeps import Points

STRENGTHS = (1.0, 0.6, 0.3, 0.15, 0.07)  # the variance is flat enough near its least for steps of about two
WEAK = 0.3  # weaker sites are tried only until the weights grow clearly less even
UNEVEN = 1.5  # the unevenness from which resampling gains more by neighbourhoods than the points lose
NEARLY_EXACT = 1e-3  # a variance below which no other proposal is worth its set-up
LIGHT_TAILED = 0.02  # above it, a tuning run is too noisy to rule out a proposal that it has not tried
_FREE, _LEAST_FREEDOM = 0.5, 1e-3  # a site fades between these
_PRECISION_FADING, _CAVITY_FADING = 0.6, 0.2  # powers of the freedom, measured on fields and classifiers
_CLEAR_LOSS = 1.2  # after which weaker sites are not tried
_CLEAR_RISE = 1.5  # in the unevenness; one stray weight can make a smaller one
_SMOOTHEST = 0.2  # the strength below which weights that have precisions gain no more from the points
_MOST_PARTICLES, _LEAST_PARTICLES = 1024, 32  # in a tuning run: more tell little more, and fewer nothing
_REPLICATES = 8  # they tell a variance to within a ratio of about two
_TOLERANCE = 1e-2  # of sites whose means are fitted again

Strengths = tuple[float, ...]


def risk(sampler: Sequential) -> float:
    """A short run misses the tail of full-strength weights, so they must win clearly."""
    return sampler.variance * (2 if sampler.strength == 1 else 1)


class Tuning:
    """Tries proposals on a small share of the samples, and keeps count of them."""

    def __init__(self, box: Box, budget: Budget, rng: np.random.Generator, spent: int = 0) -> None:
        self.box, self.rng, self.spent = box, rng, spent
        total = budget.total(MATRIX.of(len(box)), MATRIX_AT_MOST.of(len(box)))
        self.particles = min(
            _MOST_PARTICLES, 1 << max(min(total // 32, max(total // 64, 512)), 1).bit_length() - 1
        )
        self.replicate_size = min(self.particles // 4, 128)

    @property
    def is_affordable(self) -> bool:
        return self.particles >= _LEAST_PARTICLES

    def settled(self, sampler: Sequential) -> Sequential:
        return replace(sampler, spent=self.spent)

    def unevenness(self, proposal: Proposal | Folded) -> float:
        self.spent += self.particles
        return max(proposal.trial(self.particles, self.rng).unevenness, 0)

    def judge(self, proposal: Proposal, strength: float) -> Sequential:
        """By the unevenness of the weights, which one small group measures well.

        Quasi-Monte Carlo removes most of that unevenness when sites are weak and the weights smooth and
        bounded, and none of it at full strength; the share between follows measured variances.
        """
        unevenness, left = self.unevenness(proposal), 0.12 + 0.88 * (strength and max(strength, _SMOOTHEST))
        return Sequential(self.box, proposal, strength, unevenness * left, unevenness=unevenness)

    def judge_given(self, proposal: Proposal, strength: float, leading: int) -> Sequential:
        """By what is left of it given the leading coordinates, which are integrated almost exactly."""
        self.spent += 2 * self.particles
        pair = [Points.drawn(len(proposal.order), self.rng) for _ in range(2)]
        pair[1].keys[:leading] = pair[0].keys[:leading]
        logs = [proposal.trial_at(self.particles, points).log_weights for points in pair]
        first, second = (np.exp(each - logsumexp(each)) * self.particles for each in logs)
        left = float(np.mean((first - second) ** 2)) / 2
        whole = float(np.var([first, second]))  # of which more survives in more dimensions
        return Sequential(self.box, proposal, strength, 0.5 * left + 4e-4 * leading**2 * whole * (1 + whole))

    def replicate(self, proposal: Proposal) -> float:
        """The variance of log P times the number of samples, measured on a few small groups."""
        self.spent += _REPLICATES * self.replicate_size
        logs = [proposal.trial(self.replicate_size, self.rng).log_estimate for _ in range(_REPLICATES)]
        return float(np.var(logs, ddof=1)) * self.replicate_size


def tilted(box: Box) -> Proposal:
    """With linear sites, at the saddle point that minimises the largest weight (Botev 2017)."""
    ordered = Ordered(box, by_least_mass(box))
    sites = Propagation.of(box.covariance, box.limits).with_fixed(ordered.variance).fit(_TOLERANCE)
    return Proposal(ordered, sites.slope, np.zeros(len(box)), resample=False, centred=sites.converged)


def with_factors_first(box: Box, loadings: Array, sites: Sites, order: Indices, strength: float) -> Proposal:
    none = np.zeros(loadings.shape[1])
    ordered = Ordered(with_factors(box, loadings), np.r_[len(box) + np.arange(len(none)), order])
    slope, precision = np.r_[sites.slope, none], np.r_[sites.weakened(strength), none]
    return Proposal(ordered, slope, precision, resample=False, centred=sites.converged)


def best_twist(box: Box, sites: Sites, tuning: Tuning) -> Sequential:
    return in_neighbourhoods_if_uneven(box, sites, tuning, strongest_first(box, sites, tuning))


def strongest_first(box: Box, sites: Sites, tuning: Tuning, strengths: Strengths = STRENGTHS) -> Sequential:
    ordered = Ordered(box, by_site_strength(box, sites.precision))
    return _best_strength(box, sites, tuning, ordered, strengths, hopeless=2 * UNEVEN)


def in_neighbourhoods_if_uneven(box: Box, sites: Sites, tuning: Tuning, first: Sequential) -> Sequential:
    """The two are not compared, since a tuning run does not see the tail of the `first` order's weights."""
    if len(box) > SMALL and first.unevenness > UNEVEN:
        with suppress(FloatingPointError):  # rounding may rule out one order and not the other
            ordered = Ordered(box, by_neighbourhood(box, first.proposal.order, first.proposal.root))
            return _best_strength(box, sites, tuning, ordered, STRENGTHS[1:], hopeless=math.inf)
    return first


def _best_strength(
    box: Box, sites: Sites, tuning: Tuning, ordered: Ordered, strengths: Strengths, hopeless: float
) -> Sequential:
    """They come strongest first. An unevenness that is `hopeless` short of full strength ends the search."""
    slope, fading = _faded(box, sites, ordered)

    def twisted(strength: float) -> Proposal:
        precision = sites.weakened(strength) * fading
        return Proposal(ordered, slope, precision, resample=True, centred=sites.converged)

    if not tuning.is_affordable:
        strength = 0.5 if len(box) <= SMALL else WEAK
        return Sequential(box, twisted(strength), strength, math.inf)
    is_free = fading @ sites.precision > 0.9 * sites.precision.sum()  # or full strength never wins
    first, *weaker = [strength for strength in strengths if is_free or strength < 1]
    best = tuning.judge(twisted(first), first)
    before, last = math.inf, best.unevenness
    for strength in weaker:
        if best.variance < (NEARLY_EXACT if best.strength == 1 else LIGHT_TAILED / 4):
            break
        if (best.strength < 1 and last > hopeless) or (
            strength < WEAK and (last > _CLEAR_RISE * before or len(box) <= SMALL)
        ):
            break
        other = tuning.judge(twisted(strength), strength)
        before, last = last, other.unevenness
        if risk(other) < risk(best):
            best = other
        elif risk(other) > _CLEAR_LOSS * risk(best):
            break
        del other  # at thousands of variables, each proposal held counts
    return best


def _faded(box: Box, sites: Sites, ordered: Ordered) -> tuple[Array, Array]:
    """The slopes, fitted again with narrower cavities, and the share of each precision to keep.

    A singular matrix keeps its sites whole: there a limit without freedom is a wall that only they announce.
    """
    given_earlier = ordered.variance
    freedom = np.clip(given_earlier / sites.cavity_variance / _FREE, _LEAST_FREEDOM, 1)
    if not sites.converged or given_earlier.min() < 1e-10 or freedom.min() > 0.8:
        return sites.slope, np.ones(len(box))
    narrower = Propagation.of(box.covariance, box.limits).with_fixed(
        sites.cavity_variance * freedom**_CAVITY_FADING
    )
    again = narrower.run(_TOLERANCE, (sites.precision, sites.shift))
    return (again if again.converged else sites).slope, freedom**_PRECISION_FADING
