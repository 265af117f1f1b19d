"""Either side's chance from those of independent parts, and the outside's from an estimate of the inside."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gpexp.checks import Array, Indices
from gpexp.orthant.estimate import Estimate, flip
from gpexp.orthant.gradient import Gradient, added, filled, scaled

_LARGEST_TRUSTED_ERROR = 0.1  # relative; beyond it, 1 − P has not one digit


def of_parts(places: Sequence[Indices], parts: list[Estimate], outside: bool) -> Estimate:
    """Of independent groups of variables, from each one's estimate of the same side."""
    if len(parts) == 1:
        return parts[0]
    whole = _outside_any(parts) if outside else _inside_all(parts)
    if not whole.gradient:
        return whole
    return replace(whole, gradient=_gradient(places, parts, whole.log_probability, outside))


def _inside_all(parts: list[Estimate]) -> Estimate:
    """Of independent parts, given each one's. The last speaks for the status and the samples."""
    return replace(
        parts[-1],
        log_probability=math.fsum(part.log_probability for part in parts),
        standard_error=sum(part.standard_error for part in parts),
        message=next((part.message for part in reversed(parts) if part.message), ""),
    )


def _outside_any(chances: list[Estimate]) -> Estimate:
    """The same for the outside."""
    if chances[-1].status == "failed":
        return chances[-1]
    logs, errors = np.array([(chance.log_probability, chance.standard_error) for chance in chances]).T
    doubt = next((chance.message for chance in reversed(chances) if chance.message), "")
    inside = _inside_all([flip(chance) for chance in chances])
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


def _gradient(places: Sequence[Indices], parts: Sequence[Estimate], whole: float, outside: bool) -> Gradient:
    """`whole` is the log probability of the inside or the `outside`, and `parts` estimate the same side.

    A covariance between two parts is 0, but log P has a slope in it: half the product of their slopes.
    """
    size = sum(map(len, places))
    insides = [(flip(part) if outside else part).log_probability for part in parts]
    log_inside, terms, slopes = math.fsum(insides), [], np.zeros(size)
    if log_inside == -math.inf:
        return filled(size, 0.0 if outside else math.nan)
    for own, part, own_inside in zip(places, parts, insides, strict=True):
        assert part.gradient is not None
        log_odds = part.log_probability - own_inside
        terms.append((own, scaled(part.gradient, math.exp(log_odds + log_inside - whole))))
        slopes[own] = part.gradient.mean * math.exp(log_odds + (log_inside - whole) / 2)
    total, between = added(size, terms), np.outer(slopes, slopes) / (-2 if outside else 2)
    for own in places:
        between[np.ix_(own, own)] = 0
    total.cov[:] += between
    return total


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
