"""Algorithm INTEG (Atiya 2011): reject, refill with replacement, multiply the acceptance ratios."""

import math
from collections.abc import Callable
from typing import Protocol

import numpy as np

from gpexp import progress
from gpexp.checks import Array, Indices, require_memory
from gpexp.numerics.jit import compiled
from gpexp.orthant.box import Box
from gpexp.orthant.budget import Budget
from gpexp.orthant.estimate import Estimate

_BLOCK = 16  # variables; a row of them fills a cache line
_FEWEST_SURVIVORS = 10  # of a step, below which its ratio's logarithm is far from normal
_FEWEST_FAMILIES = 20  # that a stretch keeps, so that their sizes show its variance
_LARGEST_TRUSTED_ERROR = 0.7  # of log P; about two families are then left


class Points(Protocol):
    """A population of points that grow by one variable at a time."""

    def extend(self, step: int) -> np.ndarray:
        """Draw the next variable of every point; say which points are still within the limits."""

    def refill(self, rejected: Indices, copies: Indices) -> None:
        """Overwrite the rejected points with copies of others."""


def integ(box: Box, budget: Budget, rng: np.random.Generator) -> Estimate:
    return integrate(lambda samples: GaussianPoints(box, samples, rng), len(box), budget, rng)


def integrate(
    start: Callable[[int], Points], steps: int, budget: Budget, rng: np.random.Generator
) -> Estimate:
    """`start` makes a population of a given size."""
    total = budget.total(10_000, most=max(10_000, 10**8 // (steps + 40)))
    require_memory(f"INTEG with {total:,} samples of {steps:,} variables", total * (1.5 * steps + 40))
    return budget.spend(lambda samples: reject_and_refill(start(samples), steps, samples, rng), total)


def reject_and_refill(points: Points, steps: int, samples: int, rng: np.random.Generator) -> Estimate:
    log_probability, fewest = 0.0, samples
    ancestry = _Ancestry(samples)
    for step in progress.steps(f"{samples:,} samples", range(steps)):
        inside = points.extend(step)
        survivors, rejected = np.flatnonzero(inside), np.flatnonzero(~inside)
        if not survivors.size:
            reason = f"none of {samples:,} points survived variable {step + 1} of {steps}"
            return Estimate.failed(reason, samples=samples)
        log_probability += math.log(len(survivors) / samples)
        fewest = min(fewest, len(survivors))
        copies = survivors[rng.integers(len(survivors), size=len(rejected))]
        points.refill(rejected, copies)
        ancestry.refill(rejected, copies)
    error, doubt = math.sqrt(ancestry.variance()), ""
    if fewest < _FEWEST_SURVIVORS:
        doubt = f"only {fewest} of {samples:,} points survived one step"
    elif error > _LARGEST_TRUSTED_ERROR:
        doubt = "the points have too few ancestors left for the error bar to be trusted"
    return Estimate(log_probability, error, samples=samples, message=doubt)


class GaussianPoints:
    """v = Lz, with the pull of earlier blocks of z on a block of v found by one matrix product.

    Refilling copies only the current block. The earlier ones follow once, at the block's end. Single
    precision halves that traffic, and its rounding is far below what counting points can resolve.
    """

    def __init__(self, box: Box, samples: int, rng: np.random.Generator) -> None:
        self.box, self.rng = box, rng
        root = box.root()
        self.root = np.where(np.abs(root) > 1e-15, root, 0).astype(np.float32, order="C")
        self.history = np.empty((samples, 0), np.float32)
        self.block = np.zeros((samples, _BLOCK), np.float32)
        self.pull = np.zeros((_BLOCK, samples), np.float32)
        self.origin = np.arange(samples)  # each point's row in `history`

    def extend(self, step: int) -> np.ndarray:
        column = step % _BLOCK
        if step and not column:
            self.history = _join(self.history, self.origin, self.block)
            self.origin = np.arange(len(self.block))
            self.pull = self.root[step : step + _BLOCK, :step] @ self.history.T
        row = self.root[step, step - column : step + 1]
        normals = self.rng.standard_normal(len(self.block), np.float32)
        limits = self.box.lower[step], self.box.upper[step]
        return _extend(self.block, normals, row, self.pull[column], self.origin, *limits)

    def refill(self, rejected: Indices, copies: Indices) -> None:
        _refill(self.block, self.origin, rejected, copies)

    def whitened(self) -> Array:
        """After the last step, each point's z."""
        return _join(self.history, self.origin, self.block)[:, : len(self.box)]


@compiled
def _extend(
    block: Array, normals: Array, row: Array, pull: Array, origin: Indices, lower: float, upper: float
) -> np.ndarray:
    inside = np.empty(len(block), np.bool_)
    for i in range(len(block)):
        block[i, len(row) - 1] = normals[i]
        v = pull[origin[i]]
        for j in range(len(row)):
            v += row[j] * block[i, j]
        inside[i] = (v >= lower) & (v <= upper)
    return inside


@compiled
def _refill(block: Array, origin: Indices, rejected: Indices, copies: Indices) -> None:
    for i in range(len(rejected)):
        to, source = rejected[i], copies[i]
        origin[to] = origin[source]
        for j in range(_BLOCK):
            block[to, j] = block[source, j]


@compiled
def _join(history: Array, origin: Indices, block: Array) -> Array:
    joined = np.empty((len(block), history.shape[1] + _BLOCK), np.float32)
    for i in range(len(block)):
        to, source = joined[i], history[origin[i]]
        for j in range(len(source)):
            to[j] = source[j]
        for j in range(_BLOCK):
            to[len(source) + j] = block[i, j]
    return joined


class _Ancestry:
    """The variance of log P̂, from how unevenly the first points left descendants (Lee & Whiteley 2018).

    If a share h of the pairs of final points have different founders, then P̂²·h·Π M²/(M² − Rᵢ) is
    unbiased for P², where Rᵢ of the M points were refilled at step i. (The product is what keeping the
    survivors, and refilling only the rest, does to a pair's chance of distinct parents.) Minus the log of
    its ratio to P̂² estimates the variance.

    On a long run few families remain and h is noisy. So the same estimate is also summed over stretches
    short enough to keep many, which can only miss variance, and the larger of the two is taken.
    """

    def __init__(self, samples: int) -> None:
        self.samples = samples
        self.founders, self.recent_founders = np.arange(samples), np.arange(samples)
        self.refill_noise = self.closed_stretches = self.binomial = self.checked_at = 0.0

    def refill(self, rejected: Indices, copies: Indices) -> None:
        self.founders[rejected] = self.founders.take(copies)
        self.recent_founders[rejected] = self.recent_founders.take(copies)
        self.refill_noise -= math.log1p(-len(rejected) / self.samples**2)
        self.binomial += len(rejected) / (self.samples * (self.samples - len(rejected)))
        if self.binomial - self.checked_at > 0.1 / _FEWEST_FAMILIES:
            self.checked_at = self.binomial
            if (loss := self._diversity_loss(self.recent_founders)) > 1 / _FEWEST_FAMILIES:
                self.closed_stretches += min(loss, 1)
                self.recent_founders = np.arange(self.samples)

    def variance(self) -> float:
        by_stretches = self.closed_stretches + min(self._diversity_loss(self.recent_founders), 1)
        overall = min(self._diversity_loss(self.founders), 1)
        # Dependence between steps only adds to their binomial noise, which a few rejections understate.
        return max(max(overall, by_stretches) - self.refill_noise, self.binomial) + 2 / self.samples**2

    def _diversity_loss(self, founders: Indices) -> float:
        """−log h."""
        sizes = np.bincount(founders)
        unrelated = self.samples**2 - int(sizes @ sizes)
        return -math.log(unrelated / (self.samples * (self.samples - 1))) if unrelated else math.inf
