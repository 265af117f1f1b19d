"""The chance that a chain stays inside its limits, or leaves them, with a bound on the error."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gpexp.checks import EPSILON, Array
from gpexp.covariance.chain import ROUNDING, Chain
from gpexp.orthant.box import Limits
from gpexp.orthant.compiled.mode import likeliest_path
from gpexp.orthant.compiled.recursion import recurse, workspace
from gpexp.orthant.estimate import NEARLY_SINGULAR, Estimate

_DEPTH = 40.0  # in the logarithm: exits and paths this much rarer than the likeliest exit do not count
_LEAST_TOLERANCE, _MOST_TOLERANCE = 5e-11, 2e-9  # for each panel: longer chains trade digits for time
_MOST_ERROR_A_STEP = 1e-7  # beyond it the panels have failed
_SLIGHT, _DOUBTFUL = 1e-7, 1e-2  # of log P, by the matrix's misfit
_FARTHEST = 1e100  # standard deviations, whose products the path must hold


@dataclass(frozen=True)
class Recursion:
    chain: Chain
    limits: Limits

    def estimate(self, outside: bool) -> Estimate | None:
        """None if the error cannot be bounded."""
        if self.limits.distance > _FARTHEST:
            return None
        chain, own = self.chain, self.limits.select(self.chain.order)
        lower, upper = np.where(chain.sign > 0, [own.lower, own.upper], [-own.upper, -own.lower])
        if not outside:
            return _with_misfit(chain, partial(_log_inside, lower=lower, upper=upper, width=own.width))
        log_tails = Limits(lower, upper, own.width).log_tails().reshape(2, -1).T.copy()
        if log_tails.max() == -math.inf:
            return Estimate(-math.inf, 0.0, method="chain")
        return _with_misfit(chain, partial(_log_outside, lower=lower, upper=upper, log_tails=log_tails))


def _with_misfit(chain: Chain, integral: Callable[[Chain], tuple[float, float]]) -> Estimate | None:
    """Adds what the matrix's distance from the chain is worth.

    Given any event of probability exp(−L), the mean of εᵀEε − tr E is at most 2‖E‖(L + √L) in size, by the
    χ² bound of Laurent & Massart (2000), and half of that mean is the change in log P.
    """
    log_p, error = integral(chain)
    if not math.isfinite(log_p + error):
        return None
    moved = 1.01 * chain.misfit * (math.sqrt(-log_p) - log_p)
    if chain.is_rounding and moved > _SLIGHT:  # the bound is far too wide for near-copies
        innovation = chain.innovation + ROUNDING * chain.link**2
        other, other_error = integral(
            replace(chain, link=chain.link * (1 - ROUNDING / 2), innovation=innovation)
        )
        moved = min(moved, abs(other - log_p) + other_error) if math.isfinite(other) else moved
    is_doubtful = moved > _DOUBTFUL and moved > -1e-5 * log_p
    doubt = NEARLY_SINGULAR if is_doubtful else ""
    return Estimate(log_p, error + moved, method="chain", message=doubt)


def _log_inside(chain: Chain, lower: Array, upper: Array, width: Array) -> tuple[float, float]:
    """Moving the likeliest path to 0 takes out its density, and leaves a tilt wherever it touches a limit."""
    link, innovation, work = np.r_[chain.link, 0], np.r_[chain.innovation, 1], np.zeros((3, len(chain) + 1))
    if lower.max() > 0 or upper.min() < 0:
        likeliest_path(link, innovation, lower, upper, work)
    path, pull = work[0, :-1], work[1, :-1]
    tilt = pull - link[1:] * work[1, 1:]
    below = np.where(path == upper, -width, np.maximum(lower - path, -width))
    above = np.add(below, width, where=width < 1, out=upper - path)
    log_rest, error = _recurse(chain, below, above, tilt, 0.0, np.empty((0, 2)))
    log_p = min(log_rest - float(chain.innovation * pull @ pull) / 2, 0.0)
    slopes = np.abs(work[1]) + innovation**-0.5  # of log P in a step's mean, which the path's rounding moves
    rounding = 4 * EPSILON * float((slopes[:-1] + link[1:] * slopes[1:]) @ np.abs(path))
    return log_p, error + rounding - 1e-13 * log_p


def _log_outside(chain: Chain, lower: Array, upper: Array, log_tails: Array) -> tuple[float, float]:
    """The sum, over the variables and their limits, of the chance of being the first outside."""
    least = float(log_tails.max())
    if least < -1e10:  # all that lies between one exit and all of them is lost in the logarithm's rounding
        return least, math.log(log_tails.size) - 1e-13 * least
    counts = log_tails >= least - _DEPTH
    heights = -(np.where(counts, np.array([lower, upper]).T, 0) ** 2) / 2
    exits = np.exp(least - heights, where=counts, out=np.full(counts.shape, math.inf))
    _, error = _recurse(chain, lower, upper, np.zeros(len(chain)), math.sqrt(2 * (_DEPTH - least)), exits)
    total = float(np.exp(heights[counts] - least) @ exits[counts])
    return (min(least + math.log(total), 0.0), error - 1e-13 * least) if total > 0 else (math.nan, math.inf)


def _recurse(
    chain: Chain, lower: Array, upper: Array, tilt: Array, window: float, exits: Array
) -> tuple[float, float]:
    tolerance = min(max(2e-13 * len(chain), _LEAST_TOLERANCE), _MOST_TOLERANCE)
    sd = np.sqrt(chain.innovation)
    value, error = recurse(chain.link, sd, lower, upper, tilt, tolerance, window, exits, *workspace())
    return value, error if error < _MOST_ERROR_A_STEP * max(len(chain), 100) else math.inf
