"""The gradient of log P from a proposal's weighted particles.

With Q the inverse correlation, the derivative by the mean is E[Qv], and that by the covariance is
½(E[Qv·vᵀQ] − Q). Each row is averaged exactly over its own variable, given the others. That removes most of
the noise, and gives the density at each limit too.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack
from scipy.special import stdtrit

from gpexp.checks import Array
from gpexp.numerics.jit import compiled, summing
from gpexp.numerics.normal import LOG_ROOT_2PI, NARROW, fast_density, fast_tail, log_mass
from gpexp.orthant.gradients.gradient import Gradient
from gpexp.orthant.sampling.sweeps import Group

_LEAST_FAST_MASS = 1e-250
_MOST_AT_FULL_COST = 2**19  # variables × samples; beyond it only a share of the particles is used
_MOST_FOR_HALF = 40  # variables


class Sums(NamedTuple):
    """Over some particles, with weights that total 1."""

    log_weight: float  # their true total
    rows: Array
    products: Array


class ParticleGradient:
    """In the order of sampling. A particle is centre + factor @ innovations."""

    def __init__(self, factor: Array, centre: Array, sites: Array, limits: Array, kind: np.dtype) -> None:
        """`sites` has the rows slope and precision, and `limits` the rows lower, upper and width."""
        self.centre, self.sites, self.limits = centre, sites, limits
        inverse = lapack.dtrtri(factor, lower=True)[0]
        self.precision = inverse.T @ inverse - np.diag(sites[1])
        self.diagonal = self.precision.diagonal().copy()
        self.factor, self.inverse = factor.astype(kind, copy=False), inverse.astype(kind, copy=False)
        self.reference, self.products = math.nan, np.zeros_like(self.precision)
        self.weights: list[float] = []
        self.sums: list[Array] = []

    def share(self, samples: int) -> float:
        """Of each group's particles to use: a particle's gradient costs three or four times its weight."""
        size = len(self.centre)
        return 1.0 if samples * size <= _MOST_AT_FULL_COST else 0.5 if size <= _MOST_FOR_HALF else 0.25

    def with_batch(self, sums: Sums | None, batch: Group, most: int) -> Sums | None:
        """A group's sums, with those of the first particles of another batch."""
        if not math.isfinite(batch.log_probability):
            return sums
        weights = np.exp(batch.log_weights - batch.log_weights.max(), dtype=float)
        used, innovations = weights[:most], batch.innovations[:, :most]
        if not (total := used.sum()):
            return sums
        log_weight = batch.log_probability + math.log(total / weights.mean())
        log_total = float(np.logaddexp(log_weight, sums.log_weight)) if sums else log_weight
        used *= math.exp(log_weight - log_total) / total
        trmm = blas.get_blas_funcs("trmm", (self.factor,))
        moves = trmm(1.0, self.factor.T, innovations.T, side=True).T
        scores = trmm(1.0, self.inverse, innovations.T, side=True, lower=True).T
        rows = _average_rows(moves, scores, self.centre, self.sites, self.limits, self.diagonal, used)
        products = moves @ scores.T
        if sums:
            kept = math.exp(sums.log_weight - log_total)
            rows += kept * sums.rows
            products += kept * sums.products
        return Sums(log_total, rows, products)

    def add(self, sums: Sums) -> None:
        self.reference = self.reference if self.weights else sums.log_weight
        self.weights.append(math.exp(min(sums.log_weight - self.reference, 200)))
        self.sums.append(self.weights[-1] * sums.rows)
        self.products += np.float64(self.weights[-1]) * sums.products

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
    sums, work, move, score = np.empty((5, size)), np.empty((5, count)), np.empty(count), np.empty(count)
    at_low, at_high, mean, curvature, mass = work[0], work[1], work[2], work[3], work[4]
    for i in range(size):
        root = math.sqrt(diagonal[i])
        low, high, width = (
            (limits[0, i] - centre[i]) * root,
            (limits[1, i] - centre[i]) * root,
            limits[2, i] * root,
        )
        low, high, slope, precision = max(low, -1e150), min(high, 1e150), sites[0, i], sites[1, i]
        for p in range(count):
            scores[i, p] = score[p] = scores[i, p] + slope - precision * moves[i, p]
            move[p] = moves[i, p] * root - score[p] / root  # the conditional mean, in its own deviations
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
            moves[i, p] = mean[p] * root * weights[p] if abs(mean[p] * weights[p]) > 1e-25 else 0.0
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
