"""The probability of a box under a field: the choice of twist, of effort, and the estimate."""

import math
from dataclasses import dataclass, replace

import numpy as np

from gpexp.checks import EPSILON, Array
from gpexp.numerics.threads import in_threads
from gpexp.orthant.effort import Effort
from gpexp.orthant.estimate import Estimate
from gpexp.orthant.fields.factor import Factor
from gpexp.orthant.fields.particles import Twisted
from gpexp.orthant.fields.sites import fitted
from gpexp.orthant.forms.limits import Limits
from gpexp.orthant.sampling.groups import AIM, GROUPS, group_sizes, summary

_STRENGTH, _STRONGER, _WEAKER = 0.7, (0.85, 1.0), (0.5, 0.3, 0.15, 0.05)
_EVEN = 0.01  # an unevenness that is not worth improving on
_ROUGH = 0.02  # the error in log P that single precision may cost where log P is not the aim
_PILOT_PARTICLES, _LEAST_PILOT_PARTICLES = 128, 32
_LARGEST_GROUP = 2048

# Work is counted in draws of one variable, as `Twisted.cost` does.
_LEAST_WORK, _MOST_WORK, _MOST_WORK_FOR_RTOL = 2**27, 3 * 2**29, 2**32


@dataclass(frozen=True)
class Tuned:
    proposal: Twisted
    strength: float
    unevenness: float  # about the variance of log P, times the number of samples
    together: float = 0.0
    spent: int = 0


def tuned(prior: Factor, limits: Limits, samples: int | None, rng: np.random.Generator) -> Tuned:
    """EP's sites, weakened as far as a pilot finds best.

    Where limits push the same way, the truth has a heavier tail than EP's Gaussian. The pilot's samples are
    thrown away, so the estimate stays unbiased. `limits` are in the order of the factor.
    """
    (sites, centre, together), spent = fitted(prior, limits), 0
    particles = max(_PILOT_PARTICLES, min(2**20 // len(centre), 512))
    particles = 1 << max(min(particles, (samples or 2**30) // 32), 1).bit_length() - 1

    def tried(strength: float) -> Tuned:
        nonlocal spent
        proposal = Twisted(prior, limits, centre, sites.weakened(strength))
        proposal.allow(_ROUGH * sites.converged)
        if particles < _LEAST_PILOT_PARTICLES:
            return Tuned(proposal, strength, 0.0)
        spent += particles
        return Tuned(proposal, strength, max(float(proposal.run(particles, rng).unevenness[0]), 0))

    # A pilot misses the tail of the stronger sites' weights, so they must win clearly. That tail is heaviest
    # where the variables that are pushed can all give way together, as with an intercept.
    caution = 1.5 + 4 * together

    def risk(each: Tuned) -> float:
        return each.unevenness * math.exp(caution * each.strength)

    best = tried(_STRENGTH)
    for strengths in (_WEAKER, _STRONGER) if best.unevenness > _EVEN else ():
        for strength in strengths if best.strength == _STRENGTH else ():
            other = tried(strength)
            best = min(best, other, key=risk)
            if risk(other) > (1 + 2 * together) * risk(best):
                break
    return replace(best, together=together, spent=spent)


def sampled_probability(plan: Tuned, effort: Effort, rng: np.random.Generator, blur: float = 0.0) -> Estimate:
    """`blur` is what the rounding of Q is worth."""
    proposal = plan.proposal

    def estimate(samples: int) -> Estimate:
        def group(item: tuple[int, np.random.Generator]) -> tuple[float, float]:
            run = proposal.run(*item)
            return run.log_probability[0], run.unevenness[0]

        if proposal.is_single:
            proposal.allow(0.1 * math.sqrt(max(plan.unevenness, 0.1) / samples))
        sizes = group_sizes(samples, _LARGEST_GROUP)
        groups = np.array(list(in_threads(group, ((size, rng.spawn(1)[0]) for size in sizes))))
        return summarise(proposal, groups, samples, blur)

    least = max(min(_LEAST_WORK / proposal.cost, 2**16), 2048)
    needed = plan.unevenness * (1 + 4 * plan.together) / AIM**2
    default = _in_groups(max(least, min(needed, _MOST_WORK / proposal.cost)))
    budget = max(4 * default, _in_groups(min(_MOST_WORK_FOR_RTOL / proposal.cost, 2**22)))
    total = effort.samples or plan.spent + (budget if effort.rtol else default)
    return effort.spend(estimate, total, plan.spent)


def _in_groups(samples: float) -> int:
    """Rounded to groups of 2ᵏ or 3·2ᵏ⁻¹ particles, which suit Sobol points."""
    unit = GROUPS << max(int(samples / GROUPS).bit_length() - 2, 0)
    return unit * max(round(samples / unit), 1)


def summarise(proposal: Twisted, groups: Array, samples: int, blur: float = 0.0) -> Estimate:
    """From each group's log probability and unevenness, a row each."""
    rounding = blur + 1e-9 * proposal.fronts.size + 4 * EPSILON * proposal.magnitude
    rounding += proposal.single_error * proposal.is_single
    unseen = 1.5 / samples  # a limit that no particle came near
    estimate = summary(groups, samples, math.hypot(rounding, unseen), stretches=4)
    return replace(estimate, method="smc")
