"""Independent draws inside a box, by accepting or rejecting those of the tilted proposal (Botev 2017).

Under linear sites a draw's log weight is a sum with one concave term for each variable, a function of its
conditional mean alone. Each term is bounded on its own. At the minimax tilt the bounds are all reached
together, and at any other they are still bounds, so the draws are exact however well the tilt was found.
"""

import math

import numpy as np

from gpexp.checks import Array
from gpexp.numerics.jit import compiled, summing
from gpexp.numerics.normal import log_mass, moments, quantile
from gpexp.orthant.box import Box
from gpexp.orthant.compiled.steps import HIGH, LOW, OFFSET, SHIFT, WIDTH
from gpexp.orthant.effort import Effort
from gpexp.orthant.estimators.auto import auto
from gpexp.orthant.sampling.ordering import by_least_mass
from gpexp.orthant.sampling.proposal import Ordered, Proposal
from gpexp.orthant.sampling.sites import fit_sites

_MOST_WORK = 2e9  # proposals × variables: a minute or two
_AT_ONCE = 2**22  # of that work in one compiled call, so that Ctrl-C is heard


def exact_draws(box: Box, size: int, rng: np.random.Generator) -> Array:
    """In standard units, one draw a row."""
    proposal, bounds = min(_candidates(box), key=lambda pair: pair[0].log_constant + pair[1].sum())
    inside = auto(box, Effort(4096), rng).log_probability
    log_rate = min(inside - proposal.log_constant - bounds.sum(), 0)
    if not math.log(size * len(box) / _MOST_WORK) < log_rate:
        raise ValueError(
            f"exact=True would accept only about 1 in 10^{-log_rate / math.log(10):.0f} proposals, too few "
            f"for {size:,} draws; exact=False gives nearly independent ones at once"
        )
    innovations, done = np.empty((size, len(box))), 0
    while done < size:
        done += _accept(
            proposal.factor, proposal.steps, bounds, innovations[done:], _AT_ONCE // len(box), rng
        )
    return (proposal.centre + innovations @ proposal.factor.T)[:, np.argsort(proposal.order)]


def _candidates(box: Box) -> list[tuple[Proposal, Array]]:
    """With the tilt, and without: for a singular covariance it may not be found."""
    ordered, none = Ordered(box, by_least_mass(box)), np.zeros(len(box))
    variance = ordered.factor.diagonal()[np.argsort(ordered.order)] ** 2
    slope = fit_sites(box, 1e-4, fixed_variance=variance).slope
    # A tilt toward a side without a limit would leave the weight unbounded.
    slope = np.clip(slope, np.where(box.upper < np.inf, -np.inf, 0), np.where(box.lower > -np.inf, np.inf, 0))
    proposals = [Proposal(ordered, tilt, none, resample=False) for tilt in (slope, none)]
    return [(each, _bounds(each.steps, np.tril(each.factor, -1).any(axis=1))) for each in proposals]


@compiled
def _term(step: Array, t: float) -> float:
    """A variable's log weight, when its conditional mean is t of its conditional standard deviations."""
    return log_mass(step[LOW] - t, step[HIGH] - t, step[WIDTH]) + step[OFFSET] * t


@compiled
def _bounds(steps: Array, can_move: np.ndarray) -> Array:
    """Each term's maximum, by bisection on its slope."""
    bounds = np.empty(len(steps))
    for k in range(len(steps)):
        step, left, right = steps[k], -45.0, 45.0
        for _ in range(100):
            middle = (left + right) / 2
            t = math.sinh(middle)
            rises = moments(step[LOW] - t, step[HIGH] - t, step[WIDTH])[0] + step[OFFSET] > 0
            left, right = (middle, right) if rises else (left, middle)
        bounds[k] = _term(step, math.sinh(right) if can_move[k] else 0.0)
        if step[OFFSET] == 0 and step[WIDTH] == math.inf and can_move[k]:
            bounds[k] = 0  # approached as the limit is left behind
    return bounds


@summing
def _mean(row: Array, innovations: Array) -> float:
    total = 0.0
    for j in range(len(row)):
        total += row[j] * innovations[j]
    return total


@compiled
def _accept(
    factor: Array, steps: Array, bounds: Array, out: Array, tries: int, rng: np.random.Generator
) -> int:
    """Fill rows of `out`, and count them. A proposal is dropped as soon as it has fallen too far short."""
    done = 0
    for _ in range(tries):
        innovations, allowed = out[done], rng.standard_exponential()
        for k in range(len(steps)):
            step = steps[k]
            t = step[SHIFT] * _mean(factor[k, :k], innovations)
            allowed -= bounds[k] - _term(step, t)
            if allowed < 0:
                break
            u = rng.uniform(1e-16, 1)
            innovations[k] = step[OFFSET] + quantile(step[LOW] - t, step[HIGH] - t, step[WIDTH], u)
        done += allowed >= 0
        if done == len(out):
            break
    return done
