"""Boxes of up to three variables, exactly. A box's arrays may have a leading axis, and so hold many."""

import math

import numpy as np

from gpexp.checks import Array
from gpexp.orthant.box import Box
from gpexp.orthant.compiled.small import log_insides

MOST_VARIABLES = 3  # each further one nests another integral
NEAR_ONE = -0.01  # a log P above which the outside is integrated, to keep its relative accuracy


def log_inside(box: Box) -> Array:
    return _log_inside(box.correlation, _limits(box))


def log_outside(box: Box) -> Array:
    """The sum, over the variables and their limits, of the chance of being the first outside."""
    limits, logs = _limits(box), []
    for last in range(limits.shape[-2]):
        for side, infinity in enumerate((-math.inf, math.inf)):
            beyond, limit = limits[..., : last + 1, :].copy(), limits[..., last, side]
            beyond[..., last, side], beyond[..., last, 1 - side] = infinity, limit
            beyond[..., last, 2] = np.where(np.isinf(limit), 0, math.inf)
            logs.append(_log_inside(box.correlation[..., : last + 1, : last + 1], beyond))
    return np.logaddexp.reduce(logs)


def _limits(box: Box) -> Array:
    limits = np.empty((*box.lower.shape, 3))
    limits[..., 0], limits[..., 1], limits[..., 2] = box.lower, box.upper, box.width
    return limits


def _log_inside(correlation: Array, limits: Array) -> Array:
    *leading, size, _ = limits.shape
    count = math.prod(leading)
    stack = np.ascontiguousarray(correlation).reshape(count, size, size), limits.reshape(count, size, 3)
    return log_insides(*stack).reshape(leading)
