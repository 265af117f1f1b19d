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
from gpexp.orthant.budget import MATRIX, MATRIX_AT_MOST, Budget, power_of_two
from gpexp.orthant.ep import Propagation, Sites
from gpexp.orthant.samplers.common_factors import one_factor, safe_strength, several_factors, with_factors
from gpexp.orthant.samplers.dense import Ordered, Proposal, Sequential, fit_for_sampling
from gpexp.orthant.samplers.folded import Folded
from gpexp.orthant.samplers.groups import GROUPS, SMALL
from gpexp.orthant.samplers.ordering import by_least_mass, by_neighbourhood, by_site_strength
from gpexp.orthant.samplers.sweeps import Points

_STRENGTHS = (1.0, 0.6, 0.3, 0.15, 0.07)  # the variance is flat enough near its least for steps of about two
_WEAK = 0.3  # weaker sites are tried only until the weights grow clearly less even
_UNEVEN = 1.5  # the unevenness from which resampling gains more by neighbourhoods than the points lose
_NEARLY_EXACT = 1e-3  # a variance below which no other proposal is worth its set-up
_LIGHT_TAILED = 0.02  # above it, a tuning run is too noisy to rule out a proposal that it has not tried
_FREE, _LEAST_FREEDOM = 0.5, 1e-3  # a site fades between these
_PRECISION_FADING, _CAVITY_FADING = 0.6, 0.2  # powers of the freedom, measured on fields and classifiers
_CLEAR_LOSS = 1.2  # after which weaker sites are not tried
_CLEAR_RISE = 1.5  # in the unevenness; one stray weight can make a smaller one
_SMOOTHEST = 0.2  # the strength below which weights that have precisions gain no more from the points
_MOST_PARTICLES, _LEAST_PARTICLES = 1024, 32  # in a tuning run: more tell little more, and fewer nothing
_REPLICATES = 8  # they tell a variance to within a ratio of about two
_TOLERANCE = 1e-2  # of sites whose means are fitted again
_GOOD_ENOUGH = 7e-5  # the standard error at which the default ends early
_LEAST_WORK = 2**17  # samples × variables; less would save under a few milliseconds
_MOST_WITH_CHEAP_SET_UP = 300  # variables; beyond, fewer proposals are tried
_MOST_TILTED = 700  # variables; beyond, it was found to gain no more than its set-up costs
_NO_TILT_WINS = 0.4  # a variance above which tilting is not worth a large box's set-up

Strengths = tuple[float, ...]


def _risk(sampler: Sequential) -> float:
    """A short run misses the tail of full-strength weights, so they must win clearly."""
    return sampler.variance * (2 if sampler.strength == 1 else 1)


class Tuning:
    """Tries proposals on a small share of the samples, and keeps count of them.

    The proposals that lose are dropped at once: at thousands of variables, each one held counts.
    """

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

    def best(self, *, for_value: bool = False) -> Sequential:
        """A twist; then common factors first; then tilting. A later one is tried only where it may win.

        `for_value` admits proposals whose weights are uneven, in a way that only their mean forgives.
        """
        box, is_large = self.box, len(self.box) > _MOST_WITH_CHEAP_SET_UP
        factors = several_factors(box.correlation) if for_value and is_large and self.is_affordable else None
        try:
            sites = fit_for_sampling(box)
            # Where the limits push along several factors, those will win, and one twist is enough to compare.
            is_pushed = factors is not None and factors.shape[1] > 1 and safe_strength(box, sites) < 0.4
            best = twist = self._strongest_first(sites, _STRENGTHS[1:2] if is_pushed else _STRENGTHS)
        except FloatingPointError:
            return self._counted(Sequential(box, tilted(box)))
        if not self.is_affordable or twist.variance < _NEARLY_EXACT:
            return self._counted(twist)

        if factors is None or factors.shape[1] == 1:
            best = self._with_one_factor(sites, twist)
            if best.variance < twist.variance / 16:
                return self._counted(best)
        factors = several_factors(box.correlation) if for_value and not is_large else factors
        if factors is not None and not best.proposal.is_singular:
            best = min(best, self._with_factors(sites, factors, twist.proposal.order), key=_risk)

        if best is twist:
            with suppress(FloatingPointError):
                best = self.twist(sites) if is_pushed else self._in_neighbourhoods(sites, twist)
        elif best.variance > _NO_TILT_WINS:
            best = min(best, self._in_neighbourhoods(sites, twist), key=_risk)
        del twist

        may_win = not is_large or (
            len(box) <= _MOST_TILTED and best.strength <= _WEAK and best.variance < _NO_TILT_WINS
        )
        if not sites.converged or (may_win and best.variance >= _LIGHT_TAILED):
            best = min(best, self._judge(tilted(box), 0), key=_risk)
        return self._counted(best)

    def twist(self, sites: Sites) -> Sequential:
        return self._counted(self._in_neighbourhoods(sites, self._strongest_first(sites, _STRENGTHS)))

    def sized(self, best: Sequential) -> Sequential:
        """With no more samples than it needs. Stopping on what they show would bias them."""
        needed = best.variance / _GOOD_ENOUGH**2
        if best.is_factored:  # the variance falls at least as the square of a group's size
            needed = min(needed, math.sqrt(needed * GROUPS * self.replicate_size))
        elif best.variance < _NEARLY_EXACT and needed > 8 * self.particles:
            needed = 2 * self._replicate(best.proposal) / _GOOD_ENOUGH**2
        needed = min(max(needed, _LEAST_WORK / len(self.box), 16 * GROUPS), best.allowed[0])
        return replace(best, planned=power_of_two(needed), tolerated=2 * _GOOD_ENOUGH, spent=self.spent)

    def _counted(self, sampler: Sequential) -> Sequential:
        return replace(sampler, spent=self.spent)

    def _strongest_first(self, sites: Sites, strengths: Strengths) -> Sequential:
        ordered = Ordered(self.box, by_site_strength(self.box, sites.precision))
        return self._best_strength(sites, ordered, strengths, hopeless=2 * _UNEVEN)

    def _in_neighbourhoods(self, sites: Sites, first: Sequential) -> Sequential:
        """If `first` is uneven. The two are not compared, since a short run misses its weights' tail."""
        if len(self.box) > SMALL and first.unevenness > _UNEVEN:
            with suppress(FloatingPointError):  # rounding may rule out one order and not the other
                ordered = Ordered(
                    self.box, by_neighbourhood(self.box, first.proposal.order, first.proposal.root)
                )
                return self._best_strength(sites, ordered, _STRENGTHS[1:], hopeless=math.inf)
        return first

    def _best_strength(
        self, sites: Sites, ordered: Ordered, strengths: Strengths, hopeless: float
    ) -> Sequential:
        """They come strongest first. A `hopeless` unevenness short of full strength ends the search."""
        slope, fading = _faded(self.box, sites, ordered)

        def twisted(strength: float) -> Proposal:
            precision = sites.weakened(strength) * fading
            return Proposal(ordered, slope, precision, resample=True, centred=sites.converged)

        if not self.is_affordable:
            strength = 0.5 if len(self.box) <= SMALL else _WEAK
            return Sequential(self.box, twisted(strength), strength, math.inf)
        is_free = fading @ sites.precision > 0.9 * sites.precision.sum()  # or full strength never wins
        first, *weaker = [strength for strength in strengths if is_free or strength < 1]
        best = self._judge(twisted(first), first)
        before, last = math.inf, best.unevenness
        for strength in weaker:
            if best.variance < (_NEARLY_EXACT if best.strength == 1 else _LIGHT_TAILED / 4):
                break
            if (best.strength < 1 and last > hopeless) or (
                strength < _WEAK and (last > _CLEAR_RISE * before or len(self.box) <= SMALL)
            ):
                break
            other = self._judge(twisted(strength), strength)
            before, last = last, other.unevenness
            if _risk(other) < _risk(best):
                best = other
            elif _risk(other) > _CLEAR_LOSS * _risk(best):
                break
            del other  # at thousands of variables, each proposal held counts
        return best

    def _with_one_factor(self, sites: Sites, rival: Sequential) -> Sequential:
        """If it wins clearly. It has no precisions, so its unevenness is all in the factor."""
        if (loadings := one_factor(self.box.correlation)) is None:
            return rival
        proposal = _factors_first(self.box, loadings, sites, rival.proposal.order, 0)
        variance = self._replicate(proposal)
        return (
            Sequential(self.box, proposal, 0, variance, is_factored=True)
            if variance < rival.variance / 4
            else rival
        )

    def _with_factors(self, sites: Sites, loadings: Array, order: Indices) -> Sequential:
        strength = safe_strength(self.box, sites)
        return self._judge_given(
            _factors_first(self.box, loadings, sites, order, strength), strength, loadings.shape[1]
        )

    def unevenness(self, proposal: Proposal | Folded) -> float:
        self.spent += self.particles
        return max(proposal.trial(self.particles, self.rng).unevenness, 0)

    def _judge(self, proposal: Proposal, strength: float) -> Sequential:
        """By the unevenness of the weights, which one small group measures well.

        Quasi-Monte Carlo removes most of that unevenness when sites are weak and the weights smooth and
        bounded, and none of it at full strength; the share between follows measured variances.
        """
        unevenness, left = self.unevenness(proposal), 0.12 + 0.88 * (strength and max(strength, _SMOOTHEST))
        return Sequential(self.box, proposal, strength, unevenness * left, unevenness=unevenness)

    def _judge_given(self, proposal: Proposal, strength: float, leading: int) -> Sequential:
        """By what is left of it given the leading coordinates, which are integrated almost exactly."""
        self.spent += 2 * self.particles
        pair = [Points.drawn(len(proposal.order), self.rng) for _ in range(2)]
        pair[1].keys[:leading] = pair[0].keys[:leading]
        logs = [proposal.trial_at(self.particles, points).log_weights for points in pair]
        first, second = (np.exp(each - logsumexp(each)) * self.particles for each in logs)
        left = float(np.mean((first - second) ** 2)) / 2
        whole = float(np.var([first, second]))  # of which more survives in more dimensions
        return Sequential(self.box, proposal, strength, 0.5 * left + 4e-4 * leading**2 * whole * (1 + whole))

    def _replicate(self, proposal: Proposal) -> float:
        """The variance of log P times the number of samples, measured on a few small groups."""
        self.spent += _REPLICATES * self.replicate_size
        logs = [proposal.trial(self.replicate_size, self.rng).log_estimate for _ in range(_REPLICATES)]
        return float(np.var(logs, ddof=1)) * self.replicate_size


def tilted(box: Box) -> Proposal:
    """With linear sites, at the saddle point that minimises the largest weight (Botev 2017)."""
    ordered = Ordered(box, by_least_mass(box))
    sites = Propagation.of(box.covariance, box.limits).with_fixed(ordered.variance).fit(_TOLERANCE)
    return Proposal(ordered, sites.slope, np.zeros(len(box)), resample=False, centred=sites.converged)


def _factors_first(box: Box, loadings: Array, sites: Sites, order: Indices, strength: float) -> Proposal:
    none = np.zeros(loadings.shape[1])
    ordered = Ordered(with_factors(box, loadings), np.r_[len(box) + np.arange(len(none)), order])
    slope, precision = np.r_[sites.slope, none], np.r_[sites.weakened(strength), none]
    return Proposal(ordered, slope, precision, resample=False, centred=sites.converged)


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
