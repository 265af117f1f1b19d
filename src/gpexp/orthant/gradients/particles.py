"""The gradient of log P from a proposal's weighted particles.

With Q the inverse correlation, the derivative by the mean is E[Qv], and that by the covariance is
½(E[Qv·vᵀQ] − Q). Each row is averaged exactly over its own variable, given the others. That removes most of
the noise, and gives the density at each limit too.
"""

import math

import numpy as np
from scipy.linalg import blas, lapack
from scipy.special import stdtrit

from gpexp.checks import Array
from gpexp.orthant.compiled.jit import compiled, summing
from gpexp.orthant.compiled.normal import LOG_ROOT_2PI, NARROW, fast_density, fast_tail, log_mass
from gpexp.orthant.gradients.gradient import Gradient

_LEAST_FAST_MASS = 1e-250
_MOST_AT_FULL_COST = 2**22  # variables × samples; beyond it only every second group is used


class ParticleGradient:
    """In the order of sampling. A particle is centre + factor @ innovations."""

    def __init__(self, factor: Array, centre: Array, sites: Array, limits: Array, samples: int) -> None:
        """`sites` has the rows slope and precision, and `limits` the rows lower, upper and width."""
        self.factor, self.centre, self.sites, self.limits = factor, centre, sites, limits
        self.inverse = lapack.dtrtri(factor, lower=True)[0]
        self.precision = self.inverse.T @ self.inverse - np.diag(sites[1])
        self.stride, self.seen = 1 + (len(factor) > 200 and len(factor) * samples > _MOST_AT_FULL_COST), 0
        self.reference, self.products = math.nan, np.zeros_like(self.precision)
        self.weights: list[float] = []
        self.sums: list[Array] = []

    def add(self, log_probability: float, innovations: Array, log_weights: Array) -> None:
        self.seen += 1
        if (self.seen - 1) % self.stride or not math.isfinite(log_probability):
            return
        self.reference = self.reference if self.weights else log_probability
        weight, weights = (
            math.exp(min(log_probability - self.reference, 200)),
            np.exp(log_weights - log_weights.max()),
        )
        weights *= weight / weights.sum()
        moves = blas.dtrmm(1.0, self.factor.T, innovations.T, side=True).T
        scores = blas.dtrmm(1.0, self.inverse, innovations.T, side=True, lower=True).T
        diagonal = self.precision.diagonal().copy()
        self.sums.append(
            _average_rows(moves, scores, self.centre, self.sites, self.limits, diagonal, weights)
        )
        self.weights.append(weight)
        self.products += moves @ scores.T

    def result(self) -> Gradient:
        weights, sums = np.array(self.weights), np.array(self.sums)
        at_lower, at_upper, mean, curvature, raw_mean = sums.sum(axis=0) / weights.sum()
        second = (
            self.products / weights.sum()
            + np.outer(mean, mean - raw_mean)
            + curvature[:, None] * self.precision
        )
        error = np.linalg.norm(sums[:, 2] - np.outer(weights, mean), axis=0) / weights.sum()
        return Gradient(mean, (second + second.T) / 4, -at_lower, at_upper, widening(len(weights)) * error)


def widening(groups: int) -> float:
    """From the root of the groups' summed squared deviations to an error bar, as in `pool`."""
    return stdtrit(groups - 1, 0.97725) / 2 * math.sqrt(groups / (groups - 1)) if groups > 1 else math.nan


@compiled
def _average_rows(
    moves: Array, scores: Array, centre: Array, sites: Array, limits: Array, diagonal: Array, weights: Array
) -> Array:
    """Complete `scores` to Qv, and overwrite `moves` with its weighted mean given the other variables."""
    size, count = moves.shape
    sums, work = np.empty((5, size)), np.empty((5, count))
    at_low, at_high, mean, curvature, mass = work[0], work[1], work[2], work[3], work[4]
    for i in range(size):
        root, move, score = math.sqrt(diagonal[i]), moves[i], scores[i]
        low, high, width = (
            (limits[0, i] - centre[i]) * root,
            (limits[1, i] - centre[i]) * root,
            limits[2, i] * root,
        )
        low, high, slope, precision = max(low, -1e150), min(high, 1e150), sites[0, i], sites[1, i]
        for p in range(count):
            score[p] += slope - precision * move[p]
            move[p] = move[p] * root - score[p] / root  # the conditional mean, in its own deviations
        if width == math.inf:
            sign, limit = (1.0, low) if high == 1e150 else (-1.0, high)
            for p in range(count):
                a = sign * (limit - move[p])
                mass[p] = fast_tail(a)
                density = fast_density(a) / mass[p]
                mean[p], curvature[p] = sign * density, max(a, -40.0) * density
            for p in range(count):
                at_low[p], at_high[p] = max(mean[p], 0.0), max(-mean[p], 0.0)
        else:
            for p in range(count):
                a, b = low - move[p], high - move[p]
                mass[p] = fast_tail(max(a, -b)) - fast_tail(max(b, -a))
                at_low[p], at_high[p] = fast_density(a) / mass[p], fast_density(b) / mass[p]
            for p in range(count):
                mean[p] = at_low[p] - at_high[p]
                curvature[p] = (low - move[p]) * at_low[p] - (high - move[p]) * at_high[p]
        for p in range(count):
            if width < NARROW or mass[p] < _LEAST_FAST_MASS:
                a, b = low - move[p], high - move[p]
                log_scale = log_mass(a, b, width) + LOG_ROOT_2PI
                at_low[p], at_high[p] = math.exp(-a * a / 2 - log_scale), math.exp(-b * b / 2 - log_scale)
                mean[p] = (a + b) / 2 if width < NARROW else at_low[p] - at_high[p]
                curvature[p] = mean[p] ** 2 - 1 if width < NARROW else a * at_low[p] - b * at_high[p]
        for p in range(count):
            curvature[p] -= mean[p] * score[p] / root
            move[p] = mean[p] * root * weights[p]
        for row in range(4):
            sums[row, i] = _dot(work[row], weights) * (root if row < 3 else 1.0)
        sums[4, i] = _dot(score, weights)
    return sums


@summing
def _dot(values: Array, weights: Array) -> float:
    total = 0.0
    for p in range(len(values)):
        total += values[p] * weights[p]
    return total
