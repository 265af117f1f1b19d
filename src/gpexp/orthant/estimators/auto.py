"""The default: quadrature where it applies, and otherwise the sampler that a pilot finds best."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from gpexp.checks import Array, Indices
from gpexp.orthant.box import Box
from gpexp.orthant.complement import DEFAULT_RTOL, RARE_FOR_INSIDE, RARE_FOR_OUTSIDE, inside_all, outside_any
from gpexp.orthant.effort import Effort
from gpexp.orthant.estimate import Estimate, flip
from gpexp.orthant.estimators.smc import (
    LIGHT_TAILED,
    NEARLY_EXACT,
    STRENGTHS,
    WEAK,
    Candidate,
    Pilot,
    best_twist,
    fit_for_sampling,
    in_neighbourhoods_if_uneven,
    strongest_first,
)
from gpexp.orthant.estimators.tilting import tilted_proposal
from gpexp.orthant.exact import parts
from gpexp.orthant.gradients.gradient import taken
from gpexp.orthant.gradients.independent import of_parts
from gpexp.orthant.sampling.common_factors import one_factor, safe_strength, several_factors, with_factors
from gpexp.orthant.sampling.folded import Folded, staircase
from gpexp.orthant.sampling.forced_exit import ForcedExit, exit_total
from gpexp.orthant.sampling.groups import GROUPS
from gpexp.orthant.sampling.proposal import Ordered, Proposal, sample_total
from gpexp.orthant.sampling.sites import Sites

_GOOD_ENOUGH = 7e-5  # the standard error at which the default effort ends early
_LEAST_WORK = 2**17  # samples × variables; less would save under a few milliseconds
_MOST_WITH_CHEAP_SET_UP = 300  # variables; beyond, fewer proposals are tried
_MOST_TILTED = 700  # variables; beyond, it was found to gain no more than its set-up costs
_NO_TILT_WINS = 0.4  # a variance above which tilting is not worth a large box's set-up
_MOST_FOLDED_UNEVENNESS = 2.0
_EXIT_PILOT = 4096
_NEGLIGIBLE_WIDTH = 1e-15


def auto(box: Box, effort: Effort, rng: np.random.Generator) -> Estimate:
    exact, rest, places = parts.split(box, chains=not effort.gradient)
    factors = [parts.solve(part, outside=False, gradient=effort.gradient) for part in exact]
    if rest is not None and all(factor.log_probability > -math.inf for factor in factors):
        factors.append(_sample_inside(rest, effort, rng))
    whole = factors[0] if len(factors) == 1 else inside_all(factors)
    return _completed(whole, factors, places, outside=False)


def outside(box: Box, effort: Effort, rng: np.random.Generator) -> Estimate:
    """1 − P, to a small relative error however small it is."""
    exact, rest, places = parts.split(box, chains=not effort.gradient)
    chances = [parts.solve(part, outside=True, gradient=effort.gradient) for part in exact]
    if rest is not None:
        chances.append(_sample_outside(rest, effort.or_until(DEFAULT_RTOL), rng))
    return _completed(outside_any(chances), chances, places, outside=True)


def _completed(whole: Estimate, pieces: list[Estimate], places: list[Indices], outside: bool) -> Estimate:
    if len(pieces) > 1 and whole.gradient:
        whole = replace(whole, gradient=of_parts(places, pieces, whole.log_probability, outside))
    return whole if whole.method else replace(whole, method="quadrature")


def _sample_inside(box: Box, effort: Effort, rng: np.random.Generator) -> Estimate:
    exits, spent = _exits_if_rare(box, RARE_FOR_INSIDE, effort, rng)
    if exits is None:
        return _sample(box, effort, rng, spent)
    return flip(
        exits.run(replace(effort, flipped=True) if effort.rtol else effort.or_until(DEFAULT_RTOL), rng, spent)
    )


def _sample_outside(box: Box, effort: Effort, rng: np.random.Generator) -> Estimate:
    if not effort.gradient and box.width.min() < _NEGLIGIBLE_WIDTH:
        return Estimate(0.0, _NEGLIGIBLE_WIDTH)
    exits, spent = _exits_if_rare(box, RARE_FOR_OUTSIDE, effort, rng)
    if exits is None:
        return flip(_sample(box, replace(effort, flipped=True), rng, spent))
    return exits.run(effort, rng, spent)


def _exits_if_rare(
    box: Box, rare: float, effort: Effort, rng: np.random.Generator
) -> tuple[ForcedExit | None, int]:
    """The sampler of exits if 1 − P seems to be below `rare`, and the samples spent on finding out."""
    logs, pilot = box.log_tails(), min(exit_total(effort, len(box)) // 16, _EXIT_PILOT)
    if logs.max() > math.log(rare):
        return None, 0
    if logsumexp(logs) < math.log(rare):
        return ForcedExit(box), 0
    if pilot < GROUPS:
        return None, 0
    exits = ForcedExit(box)
    return exits if exits.estimate(pilot, rng).probability < rare else None, pilot


def _sample(box: Box, effort: Effort, rng: np.random.Generator, spent: int) -> Estimate:
    total = sample_total(effort, len(box))
    pilot = Pilot(total, rng)
    pilot.spent = spent
    best = best_proposal(box, pilot, for_value=True)
    if pilot.is_affordable and (folded := _folded_if_better(box, best, pilot)):
        total += pilot.spent * (not (effort.samples or effort.rtol))
        return replace(effort.spend(lambda n: folded.estimate(n, rng), total, pilot.spent), method="folded")
    if not (effort.samples or effort.rtol):
        needed = max(_samples_needed(best, pilot), _LEAST_WORK / len(box), 16 * GROUPS)
        needed = min(needed, best.proposal.total(effort))
        best.proposal.tolerated = 2 * _GOOD_ENOUGH
        effort = replace(effort, samples=pilot.spent + 2 ** math.ceil(math.log2(needed)))
    estimate = best.proposal.run(effort, rng, pilot.spent)
    gradient = estimate.gradient and taken(estimate.gradient, np.arange(len(box)))  # without an added factor
    return replace(
        estimate,
        method="smc" if best.strength or len(best.proposal.order) > len(box) else "tilting",
        gradient=gradient,
    )


def _folded_if_better(box: Box, rival: Candidate, pilot: Pilot) -> Folded | None:
    """If its weights are more even. They are also continuous, so Sobol points gain more on them."""
    if not rival.proposal.is_singular or (root := staircase(box)) is None:
        return None
    folded = Folded(box, root, fit_for_sampling(box))
    pilot.spent += 2 * pilot.particles
    own, other = (each.group(pilot.particles, pilot.rng)[1] for each in (folded, rival.proposal))
    return folded if own < min(other, _MOST_FOLDED_UNEVENNESS) else None


def _samples_needed(best: Candidate, pilot: Pilot) -> float:
    """Decided before the samples are drawn, since stopping on what they show would bias them."""
    needed = best.variance / _GOOD_ENOUGH**2
    if best.is_factored:  # the variance falls at least as the square of a group's size
        return min(needed, math.sqrt(needed * GROUPS * pilot.replicate_size))
    if best.variance < NEARLY_EXACT and needed > 8 * pilot.particles:
        return 2 * pilot.replicate(best.proposal) / _GOOD_ENOUGH**2
    return needed


def best_proposal(box: Box, pilot: Pilot, *, for_value: bool = False) -> Candidate:
    """`for_value` admits proposals whose weights are uneven, in a way that only their mean forgives."""
    is_large = len(box) > _MOST_WITH_CHEAP_SET_UP
    factors = several_factors(box.correlation) if for_value and is_large and pilot.is_affordable else None
    try:
        sites = fit_for_sampling(box)
        # Where the limits push along several factors, those will win, and one twist is enough to compare.
        is_pushed = factors is not None and factors.shape[1] > 1 and safe_strength(box, sites) < 0.4
        best = twist = strongest_first(box, sites, pilot, STRENGTHS[1:2] if is_pushed else STRENGTHS)
    except FloatingPointError:
        return Candidate(tilted_proposal(box), 0, math.inf)
    if not pilot.is_affordable or best.variance < NEARLY_EXACT:
        return best
    order = best.proposal.order
    if (factors is None or factors.shape[1] == 1) and (loadings := one_factor(box.correlation)) is not None:
        # Without precisions, so that the unevenness is all in the factor: only replicates can judge it.
        proposal = _with_factors_first(box, loadings, sites, order, 0)
        if (variance := pilot.replicate(proposal)) < best.variance / 16:
            return Candidate(proposal, 0, variance, is_factored=True)
        if variance < best.variance / 4:
            best = Candidate(proposal, 0, variance, is_factored=True)
        del proposal  # at thousands of variables, each proposal held counts
    if for_value and not is_large:
        factors = several_factors(box.correlation)
    if factors is not None and not best.proposal.is_singular:
        strength = safe_strength(box, sites)
        proposal = _with_factors_first(box, factors, sites, order, strength)
        best = min(best, pilot.judge_given(proposal, strength, factors.shape[1]), key=Candidate.risk)
        del proposal
    if best is twist and is_pushed:  # the factors lost after all
        with suppress(FloatingPointError):
            best = best_twist(box, sites, pilot)
    elif best is twist:
        best = in_neighbourhoods_if_uneven(box, sites, pilot, twist)
    elif best.variance > _NO_TILT_WINS:
        best = min(best, in_neighbourhoods_if_uneven(box, sites, pilot, twist), key=Candidate.risk)
    del twist
    is_heavy = best.strength <= WEAK and best.variance < _NO_TILT_WINS
    may_win = not is_large or (is_heavy and len(box) <= _MOST_TILTED)
    if sites.converged and (best.variance < LIGHT_TAILED or not may_win):
        return best
    return min(best, pilot.judge(tilted_proposal(box), 0), key=Candidate.risk)


def _with_factors_first(box: Box, loadings: Array, sites: Sites, order: Indices, strength: float) -> Proposal:
    none = np.zeros(loadings.shape[1])
    ordered = Ordered(with_factors(box, loadings), np.r_[len(box) + np.arange(len(none)), order])
    slope, precision = np.r_[sites.slope, none], np.r_[sites.weakened(strength), none]
    return Proposal(ordered, slope, precision, resample=False, centred=sites.converged)
