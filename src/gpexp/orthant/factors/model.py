"""A box under a factor model, as a function of the factors."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import linprog

from gpexp.checks import Array
from gpexp.numerics.normal import truncated
from gpexp.orthant.factors import kernels
from gpexp.orthant.forms.limits import Limits

NO_NOISE = 1e-100  # stands for 0, and can be divided by
MOST_POINTS = 256  # at once
_BLOCK = 2**16  # variables × points, which stay in the cache
_NO_RANK = 1e-14  # of the largest singular value


@dataclass(frozen=True)
class Model:
    """v = loadings @ f + noise·e within `limits`, for standard normal f and e. Each v has variance 1."""

    loadings: Array
    noise: Array
    limits: Limits

    def __len__(self) -> int:
        return len(self.noise)

    @property
    def rank(self) -> int:
        return self.loadings.shape[1]

    @cached_property
    def table(self) -> Array:
        return np.column_stack([self.limits.lower, self.limits.upper, self.limits.width, self.noise])

    def select(self, chosen: np.ndarray) -> "Model":
        return Model(self.loadings[chosen], self.noise[chosen], self.limits.select(chosen))

    def limited(self) -> "Model":
        """Without the variables that have no limits. The factors stay as they are."""
        return self if self.limits.is_limited.all() else self.select(self.limits.is_limited)

    def blocks(self, points: Array) -> Iterator[tuple[slice, Array]]:
        """Runs of variables, with their means given the points, which are rows."""
        step = max(_BLOCK // len(points), 1)
        for start in range(0, len(self), step):
            yield slice(start, start + step), self.loadings[start : start + step] @ points.T

    def log_masses(self, points: Array) -> Array:
        """The log chance of the box, given each point. Every variable must have a limit."""
        total = np.zeros(len(points))
        for start in range(0, len(points), MOST_POINTS):
            own = slice(start, start + MOST_POINTS)
            for run, centres in self.blocks(points[own]):
                kernels.add_log_masses(centres, self.table[run], total[own])
        return total

    def exits(self, points: Array) -> tuple[Array, Array]:
        """Given each point, the chance of being outside, and the expected number of variables that are."""
        union, expected = np.zeros((2, len(points)))
        for start in range(0, len(points), MOST_POINTS):
            own = slice(start, start + MOST_POINTS)
            for run, centres in self.blocks(points[own]):
                kernels.add_exits(centres, self.table[run], union[own], expected[own])
        return union, expected

    def within(self, mean: Array, sd: Array) -> Array:
        """For each variable as N(mean, sd²): the log mass, and the standardised mean and variance inside."""
        return truncated(self.limits.lower, self.limits.upper, self.limits.width, mean, sd)

    def is_empty(self) -> bool:
        """Whether the variables without noise leave no room, by linear programs on those that matter."""
        rigid = self.select(self.noise <= NO_NOISE)
        limits = np.r_[-rigid.limits.lower, rigid.limits.upper]
        margins = np.tile(np.minimum(rigid.limits.width, 1), 2)
        rows = np.c_[np.r_[-rigid.loadings, rigid.loadings], margins][np.isfinite(limits)]
        limits, cost = limits[np.isfinite(limits)], np.r_[np.zeros(self.rank), -1]
        point, used = -cost, np.zeros(len(limits), bool)
        while True:
            excess = np.where(used, 0, rows @ point - limits)
            if not (excess > 1e-3 * point[-1] * rows[:, -1]).any():
                return False
            used[np.argsort(-excess)[: 4 * self.rank + 20]] = True
            solution = linprog(
                cost, rows[used], limits[used], bounds=[(None, None)] * self.rank + [(None, 1)]
            )
            if solution.status or solution.x[-1] <= 1e-12:
                return solution.status in (0, 2)
            point = solution.x


def essential(loadings: Array) -> Array:
    """The same products of rows, from as many columns as the rank, the weightiest first."""
    if not loadings.size:
        return loadings[:, :0]
    square = loadings if len(loadings) <= loadings.shape[1] else np.linalg.qr(loadings, mode="r")
    _, singular, right = np.linalg.svd(square, full_matrices=False)
    return loadings @ right[singular > _NO_RANK * singular[0]].T
