"""The chance of falling outside a box, from samples that are forced to (Owen, Maximov & Chertkov 2019).

Choose a face in proportion to its own tail, and draw the rest given that it is crossed. The sum of the tails,
over the number of faces crossed, is then unbiased for 1 − P. That weight is bounded on both sides.
"""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from gpexp.checks import Array
from gpexp.numerics import sobol
from gpexp.numerics.threads import in_threads
from gpexp.orthant.box import Box, low_rank_root
from gpexp.orthant.compiled import exits
from gpexp.orthant.effort import Effort
from gpexp.orthant.estimate import Estimate
from gpexp.orthant.gradients.on_faces import from_draws
from gpexp.orthant.sampling.groups import GROUPS, group_sizes, most_points, pool

_MOST_HELD = 2**21  # variables × draws in one group
_MOST_USES = 512  # of one draw
_FEWEST_DRAWS = 32  # in a group, before any is used twice
_FEWEST_TRUSTED = 200


def exit_total(effort: Effort, size: int) -> int:
    """The most samples to spend. One costs a twentieth of what a sample of the inside does, or less."""
    return effort.samples or min(max(2 ** (32 - (size - 1).bit_length()), 2**20), 2**24)


class ForcedExit:
    def __init__(self, box: Box) -> None:
        logs = box.log_tails()
        self.box, self.log_sum = box, float(logsumexp(logs))
        shares = np.exp(logs - logs.max())
        faces = np.flatnonzero(shares)
        self.shares = shares[faces] / shares.sum()
        self.variables, self.signs = faces % len(box), np.where(faces < len(box), -1.0, 1.0)
        self.limits = np.r_[-box.lower, box.upper][faces]
        self.cumulative = np.r_[np.cumsum(self.shares[:-1]), 1.0]
        self.root = low_rank_root(box.correlation)

    def run(self, effort: Effort, rng: np.random.Generator, spent: int) -> Estimate:
        estimate = effort.spend(lambda n: self.estimate(n, rng), exit_total(effort, len(self.box)), spent)
        if not effort.gradient:
            return estimate
        count = min(max(estimate.samples // (GROUPS * len(self.signs)), _FEWEST_DRAWS), self._most_draws)
        groups = (self._draws(1 << count.bit_length() - 1, self._keys(rng))[1] for _ in range(GROUPS))
        gradient = from_draws(self.box, self.variables, self.signs, groups, estimate.log_probability)
        return replace(estimate, gradient=gradient)

    def estimate(self, samples: int, rng: np.random.Generator) -> Estimate:
        """Of 1 − P."""
        uses = max(min(len(self.box) // 4, _MOST_USES, samples // (GROUPS * _FEWEST_DRAWS)), 1)
        uses = 1 << uses.bit_length() - 1  # Sobol points are best in powers of two
        sizes = group_sizes(samples, uses * self._most_draws)
        tasks = ((size, self._keys(rng)) for size in sizes)
        weights = np.array(list(in_threads(lambda task: self._group(task[0], task[1], uses), tasks)))
        log_weight, error = pool(np.log(weights))
        # A run may meet no second crossing where they are rare, and no lone one where they are the rule.
        unseen = math.expm1(-log_weight) / samples
        if error < 3 * uses / samples:
            unseen += min(self._overlap, 1.5 * uses / samples)
        rounding = 1e-12 + 1e-14 * abs(self.log_sum)
        doubt = f"{samples} samples are too few for an error bar" if samples < _FEWEST_TRUSTED else ""
        log_outside, error = min(self.log_sum + log_weight, 0.0), math.hypot(error, unseen, rounding)
        return Estimate(log_outside, error, method="forced_exit", samples=samples, message=doubt)

    def _group(self, samples: int, keys: np.ndarray, uses: int) -> float:
        box, faces = self.box, (self.variables, self.signs, self.cumulative)
        points = self._draws(math.ceil(samples / uses), keys)
        return exits.mean_weight(box.correlation, box.lower, box.upper, *faces, *points, samples)

    def _keys(self, rng: np.random.Generator) -> np.ndarray:
        return rng.integers(2**32, size=(self.root.shape[1] + 2, sobol.KEYS), dtype=np.uint32)

    def _draws(self, count: int, keys: np.ndarray) -> tuple[Array, Array]:
        """Two rows of uniform numbers, and draws of the whole Gaussian."""
        points = np.empty((len(keys), count))
        exits.fill_points(sobol.directions(len(keys)), keys, points)
        return points[:2], points[2:].T @ self.root.T

    @property
    def _most_draws(self) -> int:
        return most_points(_MOST_HELD, len(self.box))

    @cached_property
    def _overlap(self) -> float:
        order = np.argsort(self.limits)
        faces = self.variables, self.signs, self.limits, self.shares
        return exits.overlap(self.box.correlation, *(column[order] for column in faces))
