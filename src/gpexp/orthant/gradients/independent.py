"""The gradient of a box from those of its independent parts."""

import math
from collections.abc import Sequence

import numpy as np

from gpexp.checks import Indices
from gpexp.orthant.estimate import Estimate, flip
from gpexp.orthant.gradients.gradient import Gradient, added, filled, scaled


def of_parts(places: Sequence[Indices], parts: Sequence[Estimate], whole: float, outside: bool) -> Gradient:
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
