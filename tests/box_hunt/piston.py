"""log P(v ≤ upper) for any correlations, by a route that shares no idea with gpexp's samplers.

A particle swings in the Gaussian's potential and bounces off the limits, which start far out and are pushed
slowly into place. The mean of exp(−work) is then P, at any speed (Jarzynski 1997). The work is a sum of
hundreds of small kicks, so it is nearly normal, and its error bar can be believed.
"""

import math

import numba
import numpy as np

_START = 6.5  # standard deviations, at which the limits cut off nothing
_STROKES_PER_MOMENTUM = 16


def log_probability(correlation, upper, rng, particles=200, strokes=480):
    """And its standard error."""
    root = np.linalg.cholesky(correlation + 1e-10 * np.eye(len(upper)))
    offsets = (_START - upper.min()) * np.linspace(1, 0, strokes + 1) ** 1.3
    positions, work = rng.standard_normal((particles, len(upper))) @ root.T, np.zeros(particles)
    for first in range(0, strokes, _STROKES_PER_MOMENTUM):
        momenta, own = (
            rng.standard_normal(positions.shape) @ root.T,
            offsets[first:][: _STROKES_PER_MOMENTUM + 1],
        )
        work += [_push(correlation, upper, v, p, own, rng) for v, p in zip(positions, momenta, strict=True)]
    weights = np.exp(work.min() - work)
    return math.log(weights.mean()) - work.min(), weights.std(ddof=1) / weights.mean() / math.sqrt(particles)


@numba.njit(error_model="numpy")
def _push(correlation, upper, v, p, offsets, rng):
    """In a stroke the limits swing as the particle does, from phase −1 to 1: bounces have a closed form."""
    work, nearness = 0.0, np.empty(len(v))
    for stroke in range(len(offsets) - 1):
        middle = (offsets[stroke] + offsets[stroke + 1]) / 2
        reach, t = (offsets[stroke + 1] - middle) / math.sin(1), -1.0
        while t < 1:
            shift, speed = reach * math.sin(t), reach * math.cos(t)
            for i in range(len(v)):  # the cotangent of half the time to each limit
                limit, x, q = upper[i] + middle, v[i] - shift, p[i] - speed
                gap = max(limit - x, 1e-300)
                square = q * q - gap * (limit + x)
                root = math.sqrt(abs(square))
                ratio = (q + root if q > 0 else limit + x) / (gap if q > 0 else q - root)
                nearness[i] = ratio if square > 0 else 0.0
            hit = nearness.argmax()
            wait = 2 * math.atan2(1, nearness[hit])
            cos, sin, kick = math.cos(min(wait, 1 - t)), math.sin(min(wait, 1 - t)), 0.0
            t += wait
            if t < 1:  # it leaves the limit at a speed drawn afresh, which carries off the heat
                speed = reach * math.cos(t)
                kick = cos * p[hit] - sin * v[hit] - speed + math.sqrt(2 * rng.standard_exponential())
                work -= speed * kick
            for i in range(len(v)):
                v[i], p[i] = cos * v[i] + sin * p[i], cos * p[i] - sin * v[i] - kick * correlation[hit, i]
    return work
