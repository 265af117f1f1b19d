"""A box under a factor model, as a function of the factors."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import linprog

from gpexp.checks import Array
from gpexp.covariance.base import MOST_WITH_COV
from gpexp.covariance.factors import Factors
from gpexp.numerics import sobol
from gpexp.numerics.normal import truncated
from gpexp.orthant.box import Problem
from gpexp.orthant.compiled import factors as loops
from gpexp.orthant.compiled.edges import to_pulls
from gpexp.orthant.gradient import Gradient, added
from gpexp.orthant.samplers.base import Particles
from gpexp.orthant.samplers.groups import GROUPS, group_sizes, lazily, most_points, sobol_keys

NO_NOISE = 1e-100  # stands for 0, and can be divided by
MOST_POINTS = 256  # at once, which leaves a block many variables
_BLOCK = 2**16  # variables × points, which stay in the cache
_MOST_HELD = 2**21  # coordinates × points in one group


@dataclass(frozen=True)
class Model(Problem):
    """v = loadings @ f + noise·e within `limits`, for standard normal f and e. Each v has variance 1."""

    covariance: Factors

    @property
    def loadings(self) -> Array:
        return self.covariance.common

    @cached_property
    def noise(self) -> Array:
        return np.maximum(self.covariance.own, NO_NOISE)

    @property
    def rank(self) -> int:
        return self.loadings.shape[1]

    @cached_property
    def table(self) -> Array:
        return np.column_stack([self.limits.lower, self.limits.upper, self.limits.width, self.noise])

    @property
    def is_small(self) -> bool:
        return len(self) <= MOST_WITH_COV

    def select(self, chosen: np.ndarray, *, reduced: bool = False) -> "Model":
        return Model(self.covariance.part(chosen, reduced=reduced), self.limits.select(chosen))

    @property
    def limited(self) -> "Model":
        """Without the variables that have no limits."""
        return self._limited or self

    @cached_property
    def _limited(self) -> "Model | None":
        return None if self.limits.is_limited.all() else self.select(self.limits.is_limited)

    def reduced(self) -> "Model":
        """Nor the factors that only those feel."""
        return self if self.limits.is_limited.all() else self.select(self.limits.is_limited, reduced=True)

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
                loops.add_log_masses(centres, self.table[run], total[own])
        return total

    def exits(self, points: Array) -> tuple[Array, Array]:
        """Given each point, the chance of being outside, and the expected number of variables that are."""
        union, expected = np.zeros((2, len(points)))
        for start in range(0, len(points), MOST_POINTS):
            own = slice(start, start + MOST_POINTS)
            for run, centres in self.blocks(points[own]):
                loops.add_exits(centres, self.table[run], union[own], expected[own])
        return union, expected

    def within(self, mean: Array, sd: Array) -> Array:
        """For each variable as N(mean, sd²): the log mass, and the standardised mean and variance inside."""
        return truncated(self.limits.lower, self.limits.upper, self.limits.width, mean, sd)

    def draws(self, points: Array, rng: np.random.Generator) -> Array:
        """A draw of all variables for each point."""
        draws = np.empty((len(points), len(self)))
        for start in range(0, len(points), MOST_POINTS):
            own = slice(start, start + MOST_POINTS)
            for run, centres in self.blocks(points[own]):
                loops.to_draws(centres, self.table[run], rng.uniform(1e-16, 1, centres.shape))
                draws[own, run] = centres.T
        return draws

    def slopes(self, points: Array, weights: Array, with_cov: bool) -> list[Array]:
        """The derivatives of the log chance of the box given each point, summed by those weights.

        They are by the mean, the two limits, the mean twice and the loadings; and `with_cov`, by pairs of
        means.
        """
        size = len(self)
        sums, by_loadings = np.zeros((4, size)), np.zeros(self.loadings.shape)
        products = np.zeros((size * with_cov,) * 2)
        for start in range(0, len(points), MOST_POINTS):
            own, pulls = slice(start, start + MOST_POINTS), []
            for run, centres in self.blocks(points[own]):
                sums[:, run] += to_pulls(centres, self.table[run], weights[own], 0.0)
                by_loadings[run] += centres @ points[own]
                pulls += [centres / np.sqrt(np.maximum(weights[own], 1e-300))] if with_cov else []
            if with_cov:
                products += (stacked := np.vstack(pulls)) @ stacked.T
        return [*sums, by_loadings, products]

    def gradient(self, slopes: list[Array], error: Array) -> Gradient:
        """From the `slopes` of the limited variables."""
        mean, lower, upper, curvature, by_loadings, products = slopes
        np.fill_diagonal(products, curvature)
        found = Gradient(mean, products / 2 if len(products) else None, lower, upper, error)
        places = np.flatnonzero(self.limits.is_limited)
        loadings, variances, scale = (
            np.zeros(self.loadings.shape),
            np.zeros(len(self)),
            self.covariance.scale[places],
        )
        loadings[places], variances[places] = by_loadings / scale[:, None], curvature / scale / scale / 2
        return replace(
            added(len(self), [(places, found)]), parameters=self.covariance.named(loadings, variances)
        )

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


def on_sobol_points(
    work: Callable[[Array], Particles],
    dimension: int,
    samples: int,
    rng: np.random.Generator,
    count: int = GROUPS,
) -> Iterator[Iterator[Particles]]:
    """Independent groups. `work` gets a group's uniform points, one a row."""
    directions = sobol.directions(dimension)

    def group(size: int, keys: np.ndarray) -> Particles:
        uniform, words = np.empty((dimension, size)), np.empty(size, np.uint32)
        for coordinate in range(dimension):
            sobol.fill_coordinate(directions[coordinate], keys[coordinate], words, uniform[coordinate])
        return work(uniform.T)._replace(rng=np.random.default_rng(keys[0]))

    sizes = group_sizes(samples, most_points(_MOST_HELD, dimension), count)
    return (lazily(group, size, sobol_keys(dimension, rng)) for size in sizes)


def weighted(points: Array, log_weights: Array, detail: object = None) -> Particles:
    """Of factors, one point a row."""
    weights, count = np.exp(log_weights - log_weights.max()), len(points)
    log_total, weights = float(log_weights.max()) + math.log(weights.sum()), weights / weights.sum()
    unevenness = count * float(weights @ weights) - 1
    return Particles(log_total - math.log(count), unevenness, count, points.T, weights, log_total, detail)
