"""What a sampler of the box cannot see: limits that its particles cross too rarely to show.

If one particle in a million would be stopped by a limit, a run of thousands usually meets none. Its groups
then agree closely, and all err the same way. How near the outermost particles came tells how much is missed.
"""

import math

import numpy as np

from gpexp.checks import Array
from gpexp.numerics.jit import compiled
from gpexp.numerics.normal import fast_tail, log_mass
from gpexp.orthant.compiled.steps import HIGH, LOW, SHIFT

_SHARP = 2.0  # a scatter of the outermost particles beside which the limit is a step
_PARTICLES = 1.5  # the most that is added; where more are lost, some group meets one


@compiled
def lost_at(past: Array) -> float:
    """The particles' worth of weight that is missed at one limit.

    A particle whose conditional mean is a past the limit, in conditional standard deviations, loses Φ(a) of
    its weight. `past` holds each group's greatest a. Beyond the greatest of all, a is taken to fall off
    exponentially, on the scale of their scatter.
    """
    outermost, total, squares = -math.inf, 0.0, 0.0
    for a in past:
        outermost, total, squares = max(outermost, a), total + (a - past[0]), squares + (a - past[0]) ** 2
    if not math.isfinite(outermost):
        return 0.0
    scale = math.sqrt(max(squares / len(past) - (total / len(past)) ** 2, 1e-6))
    seen = fast_tail(-outermost)
    log_beyond = log_mass(outermost + 1 / scale, math.inf, math.inf) + (outermost + 0.5 / scale) / scale
    beyond = math.exp(min(log_beyond, 0.0))
    # At a step the groups count particles, and may all count the same number.
    return beyond + seen if scale > _SHARP else max(beyond - seen, 0.0)


@compiled
def allowance(lost: float) -> float:
    """The error to allow for, in particles."""
    return _PARTICLES * math.sqrt(min(lost, 1.0))


@compiled
def unseen_exits(steps: Array, extremes: Array) -> float:
    """The allowance for all limits. `extremes` are those of `sweep`, for each group."""
    lost, past = 0.0, np.empty(len(extremes))
    for k in range(len(steps)):
        for side, limit, sign in ((0, steps[k, LOW], 1.0), (1, steps[k, HIGH], -1.0)):
            for group in range(len(past)):
                past[group] = sign * (limit - steps[k, SHIFT] * extremes[group, k, side])
            lost += lost_at(past)
    return allowance(lost)
