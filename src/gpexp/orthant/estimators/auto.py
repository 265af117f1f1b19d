"""The default: quadrature where it applies, and otherwise the proposal that a pilot finds best."""

import math
from dataclasses import replace

import numpy as np
from scipy.sparse.csgraph import connected_components

from gpexp.checks import Array
from gpexp.orthant.box import Box
from gpexp.orthant.compiled import quadrature
from gpexp.orthant.effort import Effort
from gpexp.orthant.estimate import Estimate
from gpexp.orthant.estimators.smc import (
    LIGHT_TAILED,
    NEARLY_EXACT,
    Candidate,
    Pilot,
    best_twist,
    fit_for_sampling,
)
from gpexp.orthant.estimators.tilting import tilted_proposal
from gpexp.orthant.sampling.proposal import GROUPS, Ordered, Proposal, sample_total
from gpexp.orthant.sampling.sites import Sites

_GOOD_ENOUGH = 7e-5  # the standard error at which the default effort ends early
_LEAST_WORK = 2**17  # samples × variables; less would save under a few milliseconds
_MOST_UNEXPLAINED = 0.05  # of the squared correlations, for a common factor to be tried


def auto(box: Box, effort: Effort, rng: np.random.Generator) -> Estimate:
    small, rest = _independent_parts(box)
    exact = math.fsum(quadrature.log_probability(part) for part in small)
    if rest is None:
        return Estimate(exact, quadrature.error(exact, len(small)), method="quadrature")
    estimate = _sample(rest, effort, rng)
    return replace(estimate, log_probability=estimate.log_probability + exact)


def _independent_parts(box: Box) -> tuple[list[Box], Box | None]:
    """The independent groups of variables that are small enough for quadrature, and the rest."""
    if len(box) <= quadrature.MOST_VARIABLES:
        return [box], None
    if np.count_nonzero(box.correlation, axis=1).min() > quadrature.MOST_VARIABLES:
        return [], box
    _, labels = connected_components(box.correlation != 0, directed=False)
    is_small = np.bincount(labels) <= quadrature.MOST_VARIABLES
    small = [box.select(labels == label) for label in np.flatnonzero(is_small)]
    return small, None if is_small.all() else box.select(~is_small[labels]) if small else box


def _sample(box: Box, effort: Effort, rng: np.random.Generator) -> Estimate:
    total = sample_total(effort, len(box))
    pilot = Pilot(total, rng)
    best = best_proposal(box, pilot)
    if effort == Effort():
        needed = max(_samples_needed(best, pilot), _LEAST_WORK / len(box), 16 * GROUPS)
        effort = Effort(pilot.spent + 2 ** math.ceil(math.log2(min(needed, total))))
    estimate = best.proposal.run(effort, rng, pilot.spent)
    return replace(estimate, method="smc" if best.strength or best.is_factored else "tilting")


def _samples_needed(best: Candidate, pilot: Pilot) -> float:
    """Decided before the samples are drawn, since stopping on what they show would bias them."""
    needed = best.variance / _GOOD_ENOUGH**2
    if best.is_factored:  # the variance falls at least as the square of a group's size
        return min(needed, math.sqrt(needed * GROUPS * pilot.replicate_size))
    if best.variance < NEARLY_EXACT and needed > 8 * pilot.particles:
        return 2 * pilot.replicate(best.proposal) / _GOOD_ENOUGH**2
    return needed


def best_proposal(box: Box, pilot: Pilot) -> Candidate:
    try:
        sites = fit_for_sampling(box)
        best = best_twist(box, sites, pilot)
    except FloatingPointError:
        return Candidate(tilted_proposal(box), 0, math.inf)
    if not pilot.is_affordable or best.variance < NEARLY_EXACT:
        return best
    if (loadings := _common_factor(box.correlation)) is not None:
        factored = _with_factor_first(box, loadings, sites, best.proposal.order, pilot)
        if factored.variance < best.variance / 4:
            return factored
        del factored  # at thousands of variables, each proposal held counts
    if best.variance < LIGHT_TAILED and sites.converged:
        return best
    return min(best, pilot.judge(tilted_proposal(box), 0), key=Candidate.risk)


def _common_factor(correlation: Array) -> Array | None:
    """The correlations of the variables with one factor, if it explains nearly all of theirs.

    Each iterate belongs to a noisy linear function of the variables, so it is valid whether or not the
    one-factor model holds. Where it does, that model is the fixed point.
    """
    loadings = 0.7 * correlation[np.einsum("ij,ij->i", correlation, correlation).argmax()]
    for _ in range(30):
        weights = loadings / np.maximum(1 - loadings**2, 1e-12)
        covariance = correlation @ weights
        previous, loadings = loadings, covariance / math.sqrt(weights @ (covariance + loadings) + 1)
        if np.abs(np.arctanh(loadings * (1 - 1e-12)) - np.arctanh(previous * (1 - 1e-12))).max() < 1e-4:
            break
    squares = np.vdot(correlation, correlation) - len(loadings)
    explained = 2 * (loadings @ correlation @ loadings - loadings @ loadings)
    explained -= (loadings @ loadings) ** 2 - np.sum(loadings**4)
    return loadings if explained > (1 - _MOST_UNEXPLAINED) * squares else None


def _with_factor_first(box: Box, loadings: Array, sites: Sites, order: np.ndarray, pilot: Pilot) -> Candidate:
    """Add the factor as a variable without limits, and draw it first.

    The weights then depend mostly on one coordinate of the Sobol points, which integrates them almost
    exactly. Their unevenness says nothing about that, so this proposal is judged by replicates.
    """
    ordered = Ordered(box.with_free_variable(loadings), np.r_[len(box), order])
    proposal = Proposal(ordered, np.r_[sites.slope, 0], np.r_[sites.weakened(0), 0], resample=False)
    return Candidate(proposal, 0, pilot.replicate(proposal), is_factored=True)
