"""The chance of falling outside: from independent parts, and from an estimate of the inside."""

import math
from dataclasses import replace

import numpy as np

from gpexp.checks import Array
from gpexp.orthant.estimate import Estimate, flip

DEFAULT_RTOL = 1e-3
RARE_FOR_INSIDE, RARE_FOR_OUTSIDE = 0.05, 0.25  # the 1 − P below which exits are forced, for each question
_LARGEST_TRUSTED_ERROR = 0.1


def inside_all(factors: list[Estimate]) -> Estimate:
    """Of independent parts, given each one's. The last speaks for the status and the samples."""
    return replace(
        factors[-1],
        log_probability=math.fsum(factor.log_probability for factor in factors),
        standard_error=sum(factor.standard_error for factor in factors),
        message=next((factor.message for factor in reversed(factors) if factor.message), ""),
    )


def outside_any(chances: list[Estimate]) -> Estimate:
    """The same for the outside."""
    if len(chances) == 1 or chances[-1].status == "failed":
        return chances[-1]
    logs, errors = np.array([(chance.log_probability, chance.standard_error) for chance in chances]).T
    doubt = next((chance.message for chance in reversed(chances) if chance.message), "")
    inside = inside_all([flip(chance) for chance in chances])
    if logs.max() < -50:  # two parts are never outside at once, and the inside may round to 1
        log_total = float(np.logaddexp.reduce(logs))
        total = Estimate(log_total, float(np.exp(logs - log_total) @ errors))
    elif inside.log_probability == -math.inf:
        total = Estimate(0.0, 0.0)
    else:
        total = flip(inside)
    return replace(
        chances[-1], log_probability=total.log_probability, standard_error=total.standard_error, message=doubt
    )


def from_inside(inside: Estimate, log_tails: Array) -> Estimate:
    """One minus an estimate of P, in doubt where that has few digits left or the faces' tails rule it out."""
    outside = flip(inside)
    if log_tails.max() < -1e-17:  # no single limit shows P to be negligible, so a doubt about it stands
        outside = replace(outside, message=inside.message)
    if outside.message or outside.status == "failed":
        return outside
    advice = "this method estimates P, which is too near 1 to tell 1 − P; use method 'auto'"
    if outside.log_probability == -math.inf:
        return Estimate.failed(advice, samples=inside.samples)
    slack = 1e-3 + 4 * np.nan_to_num(outside.standard_error)
    is_possible = log_tails.max() - slack <= outside.log_probability <= np.logaddexp.reduce(log_tails) + slack
    is_near_one = outside.log_probability < math.log(1e-3) and outside.status == "approximate"
    if not is_possible or is_near_one or outside.standard_error > _LARGEST_TRUSTED_ERROR:
        return replace(outside, message=advice)
    return outside
