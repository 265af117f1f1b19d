"""What a sampler of the box cannot see: limits that its particles cross too rarely to show.

If one particle in a million would be stopped by a limit, a run of thousands usually meets none. Its groups
then agree closely, and all err the same way. How near the outermost particles came tells how much is missed.
"""

import math

import numpy as np
from scipy.special import log_ndtr, ndtr

from gpexp.checks import Array
from gpexp.orthant.compiled import sweep

_SHARP = 2.0  # a scatter of the outermost particles beside which the limit is a step
_SEEN = 1.0  # a loss of this many times the outermost particle's shows in the spread of the groups
_PARTICLES = 1.5  # the most that is added; where more are lost, some group meets one


def unseen_exits(steps: Array, extremes: Array) -> float:
    """The error to allow for, in particles. `extremes` are those of `sweep`, for each group.

    A particle whose conditional mean is a past a limit, in conditional standard deviations, loses Φ(a) of
    its weight. Beyond the outermost particle, a is taken to fall off exponentially, on the scale of the
    scatter between the groups' outermost ones.
    """
    shift = steps[:, sweep.SHIFT]
    past = np.hstack(
        [steps[:, sweep.LOW] - shift * extremes[..., 0], shift * extremes[..., 1] - steps[:, sweep.HIGH]]
    )
    past = past[:, np.isfinite(past).all(axis=0)]
    outermost, scale = past.max(axis=0), np.maximum(past.std(axis=0), 1e-3)
    seen = ndtr(outermost)
    log_beyond = outermost / scale + 0.5 / scale**2 + log_ndtr(-outermost - 1 / scale)
    beyond = np.exp(np.minimum(log_beyond, 0))
    # At a step the groups count particles, and may all count the same number.
    lost = np.where(scale > _SHARP, beyond + seen, np.maximum(beyond - _SEEN * seen, 0))
    return _PARTICLES * math.sqrt(min(float(lost.sum()), 1))
