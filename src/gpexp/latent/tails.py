"""Small probabilities, which too few particles reach, from an integral along a line through each particle.

The line runs the way in which the test point's latent value grows, as far as the training labels allow. Along
it the prior is normal, so the chance of the rarer label is known. Its mean over the lines is still unbiased.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

from gpexp.checks import Array
from gpexp.latent.mixture import evenly_spread
from gpexp.numerics.jit import compiled, fast_exp, inlined
from gpexp.numerics.normal import fast_quantile, fast_tail

_LEAST_MARGIN = 1e-6  # of a particle from a label's wall, which rounding may have crossed
_LONGEST = 1e6  # of a line, in posterior standard deviations


class Lines(NamedTuple):
    """In the terms of `CompactPosterior`. The matrices have a column for each particle."""

    triangles: Array
    scales: Array
    signs: Array
    particles: Array
    pulls: Array  # minus the gradient of the log prior
    nearness: Array  # 1/|z|

    @classmethod
    def through(
        cls, particles: Array, intercept: float, triangles: Array, mean: Array, scales: Array
    ) -> Lines:
        white = _coloured(triangles, scales, particles) + mean[:, None]
        z = blas.dtrmm(1.0, triangles.T, white, trans_a=True) + intercept
        signs = np.sign(z.sum(axis=1))
        pulls = blas.dtrmm(1.0, triangles.T, white, lower=True, trans_a=True, diag=True) * scales[:, None]
        nearness = (1 / np.maximum(signs[:, None] * z, _LEAST_MARGIN)).astype(np.float32, order="C")
        return cls(triangles, scales, signs, particles.astype(float), pulls, nearness)

    def chances(self, offset: Array, spread: Array, direction: Array) -> Array:
        """The mean of Φ(offset + spread·u) along each line (a column), for u = direction·particle."""
        step = _coloured(self.triangles, self.scales, direction.T)
        variance = 1 / np.einsum("ij,ij->j", step, step)  # of u along a line, under the prior
        step = blas.dtrmm(1.0, self.triangles.T, step, trans_a=True, overwrite_b=True).T
        slopes, deviation = (step * self.signs).astype(np.float32, order="C"), np.sqrt(variance)
        places = direction @ self.pulls * deviation[:, None]
        scores = offset[:, None] + spread[:, None] * (direction @ self.particles)
        uniform = evenly_spread(self.particles.shape[1])
        return _along_lines(slopes, self.nearness, places, scores, deviation, spread, uniform)


def _coloured(triangles: Array, scales: Array, columns: Array) -> Array:
    return blas.dtrmm(1.0, triangles.T, columns * scales[:, None], lower=True, diag=True, overwrite_b=True)


@inlined
def _mass(low: float, high: float) -> float:
    side = 1.0 if low + high > 0 else -1.0
    return max(side * (fast_tail(side * low) - fast_tail(side * high)), 0.0)


@inlined
def _chance(low: float, high: float, start: float, slope: float, uniform: float) -> float:
    """Of e < start + slope·x, for standard normal e and x, given low < x < high.

    It is unbiased, from one e that is drawn where the event is likeliest and still possible.
    """
    likeliest = min(start + slope * max(-start * slope / (1 + slope * slope), low), 0.0)
    possible = fast_tail(likeliest - start - slope * high)
    e = likeliest + fast_quantile(uniform * possible)
    weight = possible * fast_exp(min(likeliest * (likeliest / 2 - e), 700.0))
    return weight * _mass(min(max((e - start) / slope, low), high), high) / max(_mass(low, high), 1e-300)


@compiled
def _along_lines(
    slopes: Array,
    nearness: Array,
    places: Array,
    scores: Array,
    deviation: Array,
    spread: Array,
    uniform: Array,
) -> Array:
    """`slopes` are those of each |z| by u. A particle has a score, and a standard place on its line."""
    found, walls = np.empty(places.shape), np.empty((2, len(uniform)), np.float32)
    bits = walls.view(np.int32)  # which sort as the numbers do, and whose maximum vectorises
    for i in range(len(slopes)):
        walls[:] = 1 / _LONGEST  # the inverse distances to the nearest, behind and ahead
        for row in range(len(nearness)):
            wall, near, size = bits[1 if slopes[i, row] < 0 else 0], nearness[row], abs(slopes[i, row])
            for j in range(len(uniform)):
                wall[j] = max(wall[j], np.float32(size * near[j]).view(np.int32))
        behind, ahead, place, score, chance = walls[0], walls[1], places[i], scores[i], found[i]
        unit, slope = 1 / deviation[i], spread[i] * deviation[i]
        for j in range(len(uniform)):
            low, high = place[j] - unit / behind[j], place[j] + unit / ahead[j]
            chance[j] = _chance(low, high, score[j] - slope * place[j], slope, uniform[j])
    return found
