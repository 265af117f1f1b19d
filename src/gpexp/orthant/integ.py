"""Algorithm INTEG (Atiya 2011): reject, refill with replacement, multiply the acceptance ratios."""

import math
from typing import Protocol

import numpy as np

from gpexp.checks import Array, Indices, require_memory
from gpexp.orthant.box import Box
from gpexp.orthant.estimate import Estimate

_BLOCK = 24
_FEWEST_SURVIVORS = 10
_FEWEST_FAMILIES = 20


class Points(Protocol):
    """A population of points that grow by one variable at a time."""

    def extend(self, step: int) -> np.ndarray:
        """Draw the next variable of every point; say which points are still within the limits."""

    def refill(self, rejected: Indices, copies: Indices) -> None:
        """Overwrite the rejected points with copies of others."""


def integ(box: Box, samples: int, rng: np.random.Generator) -> Estimate:
    require_memory(f"INTEG with {samples:,} samples of {len(box):,} variables", samples * (2 * len(box) + 80))
    return reject_and_refill(_GaussianPoints(box, samples, rng), len(box), samples, rng)


def reject_and_refill(points: Points, steps: int, samples: int, rng: np.random.Generator) -> Estimate:
    log_probability, fewest = 0.0, samples
    ancestry = _Ancestry(samples)
    for step in range(steps):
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
    doubt = f"only {fewest} of {samples:,} points survived one step" if fewest < _FEWEST_SURVIVORS else ""
    return Estimate(log_probability, math.sqrt(ancestry.variance()), samples=samples, message=doubt)


class _GaussianPoints:
    """v = Lz, with the pull of earlier blocks of z on a block of v found by one matrix product.

    Refilling copies only the current block. The earlier ones follow once, at the block's end.
    """

    def __init__(self, box: Box, samples: int, rng: np.random.Generator) -> None:
        self.box, self.factor, self.rng = box, box.factor(), rng
        self.history: list[Array] = []
        self.block = np.zeros((samples, min(_BLOCK, len(box))))
        self.pull = np.zeros_like(self.block.T, order="C")
        self.origin = np.arange(samples)  # each point's row in `history`

    def extend(self, step: int) -> np.ndarray:
        column = step % _BLOCK
        if step and not column:
            self._close_block(step)
        self.block[:, column] = self.rng.standard_normal(len(self.block))
        v = self.block[:, : column + 1] @ self.factor[step, step - column : step + 1].copy()
        if self.history:
            v += self.pull[column].take(self.origin)
        return (v >= self.box.lower[step]) & (v <= self.box.upper[step])

    def refill(self, rejected: Indices, copies: Indices) -> None:
        rows = self.block.view(f"V{self.block[0].nbytes}").ravel()  # whole rows as items copy faster
        rows[rejected] = rows.take(copies)
        self.origin[rejected] = self.origin.take(copies)

    def _close_block(self, step: int) -> None:
        self.history = [*(block.take(self.origin, axis=0) for block in self.history), self.block.copy()]
        self.origin = np.arange(len(self.block))
        rows = np.split(self.factor[step : step + _BLOCK, :step], len(self.history), axis=1)
        self.pull = np.zeros((len(rows[0]), len(self.block)))
        for coefficients, block in zip(rows, self.history, strict=True):
            self.pull += coefficients @ block.T


class _Ancestry:
    """The variance of log P̂, from how unevenly the first points left descendants (Lee & Whiteley 2018).

    If a share h of the pairs of final points have different founders, then P̂²·h·Π M²/(M² − Rᵢ) is
    unbiased for P², where Rᵢ of the M points were refilled at step i. (The factor is what keeping the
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
        # Dependence between steps only adds to their binomial noise; no rejection does not prove P = 1.
        return max(max(overall, by_stretches) - self.refill_noise, self.binomial, self.samples**-2.0)

    def _diversity_loss(self, founders: Indices) -> float:
        """−log h."""
        sizes = np.bincount(founders)
        unrelated = self.samples**2 - int(sizes @ sizes)
        return -math.log(unrelated / (self.samples * (self.samples - 1))) if unrelated else math.inf
