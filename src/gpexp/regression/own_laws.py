"""Laws of which gpexp knows only how to draw: a user's sampler, SciPy's laws, and that behind a sample."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial import KDTree
from scipy.special import ndtr

from gpexp import checks
from gpexp.checks import Array, Indices
from gpexp.distributions import Empirical, Law
from gpexp.input_names import Names, PointSet, names_along, positions

_FIRST_BLOCK = 512  # points: enough for most designs in one call
_TRIED = 64  # points, which show its shape and whether it uses its generator
_MOST_SMOOTHED = 4096  # rows
# Of the neighbours' spread, where they are few of the rows; it rises to 1 where they are all. So chosen, the
# errors came nearest to those of the true law.
_SCATTER = 0.75
_FURTHEST_SCORE = 7.0  # 1e-12 of a law lies beyond, where quantiles may overflow


class Sampler(Law):
    """A function (n, dimension, rng) → points. Its `dimension` is None until it has been `tried`."""

    has_scores = False

    def __init__(
        self,
        argument: str,
        function: Callable[[int, int, np.random.Generator], Any],
        label: str,
        dimension: int | None = None,
        names: Names = None,
    ) -> None:
        self.argument, self.function, self.label = argument, function, label
        self.dimension, self.names = dimension, names

    def tried(self, dimension: int) -> "Sampler":
        """With the number and the names of the inputs that it gives when it is asked for so many."""
        first, second = (self._call(_TRIED, dimension, np.random.default_rng(seed)) for seed in (0, 1))
        if np.array_equal(first.rows, second.rows) and np.ptp(first.rows, axis=0).any():
            raise ValueError(
                f"{self.argument}, the sampler {self}, returns the same points each time, so training points "
                "would be test points too; draw them with the rng that it is given"
            )
        return Sampler(self.argument, self.function, self.label, first.dimension, first.names)

    def _call(self, n: int, dimension: int, rng: np.random.Generator) -> PointSet:
        what = f"{self.argument}, the sampler {self},"
        try:
            found = self.function(n, dimension, rng)
        except MemoryError:
            raise
        except Exception as error:
            raise TypeError(
                f"{what} fails when called as (n={n}, dimension={dimension}, rng): "
                f"{type(error).__name__}: {error}"
            ) from error
        rows = checks.points(f"what {what} returns", found)
        if rows.shape != (n, self.dimension or rows.shape[1]):
            raise ValueError(
                f"{what} returned shape {np.shape(found)} for n = {n} and dimension = {dimension}; it must "
                "return one point a row"
            )
        return PointSet(rows, names_along(found, 1))

    def _draw(self, n: int, dimension: int, rng: np.random.Generator) -> Array:
        """In blocks that double, so that a design does not depend on its length."""
        rows = np.empty((0, dimension))
        while len(rows) < n:
            more = self._call(max(len(rows), _FIRST_BLOCK), dimension, rng)
            rows = np.vstack([rows, more.ordered_as(self.names)])
        return rows[:n]

    def transform(self, z: Array) -> Array:
        raise TypeError(f"the sampler {self} gives only independent draws")

    def _ordered_as(self, names: Names) -> Law:
        if isinstance(positions(self.names, names), slice):
            return self
        return Sampler(self.argument, self.function, self.label, self.dimension, names)

    def __repr__(self) -> str:
        return self.label


class Quantiles(Law):
    """Independent inputs, each with a law whose quantiles can be taken from below and from above."""

    def __init__(
        self, argument: str, below: Callable[[Any], Array], above: Callable[[Any], Array], label: str
    ) -> None:
        self._below, self._above, self._label = below, above, label
        medians = np.asarray(below(0.5), dtype=float)
        if medians.ndim > 1 or not np.isfinite(medians).all():
            raise ValueError(
                f"{argument} is {label}, whose parameters must be valid, and each one number or one for each "
                "input"
            )
        self.dimension = len(medians) if medians.ndim else None

    def transform(self, z: Array) -> Array:
        tails = ndtr(-np.minimum(np.abs(z), _FURTHEST_SCORE))
        if self.dimension:
            return np.where(z < 0, self._below(tails), self._above(tails)).astype(float)
        points = np.empty(z.shape)
        points[z < 0], points[z >= 0] = self._below(tails[z < 0]), self._above(tails[z >= 0])
        return points

    def __repr__(self) -> str:
        return self._label


class Smoothed(Law):
    """New points like those of a sample: each is a row, scattered as the rows nearest to it are.

    So it follows clusters and curved surfaces, and keeps the value of an input that those rows share.
    """

    def __init__(self, sample: Empirical) -> None:
        self._count, self.dimension, self.names = len(sample.rows), sample.dimension, sample.names
        self._sample = Empirical(np.random.default_rng(0).permutation(sample.rows)[:_MOST_SMOOTHED])

    @cached_property
    def _neighbours(self) -> Indices:
        """Of each row, from itself on: twice as many as span the inputs."""
        rows = self._sample.rows
        scaled = rows / np.where(np.ptp(rows, axis=0) > 0, rows.std(axis=0), 1)
        return KDTree(scaled).query(scaled, range(1, min(2 * rows.shape[1] + 2, len(rows)) + 1))[1]

    def transform(self, z: Array) -> Array:
        """The scores choose the rows, and seed the scatter."""
        near = self._sample.rows[self._neighbours[self._sample.chosen_by(z)]]
        shares = np.random.default_rng(hash(float(z[0].sum())) % 2**32).standard_normal(near.shape[:2])
        shares = (shares - shares.mean(axis=1, keepdims=True)) / math.sqrt(max(near.shape[1] - 1, 1))
        scatter = _SCATTER + (1 - _SCATTER) * math.sqrt(near.shape[1] / len(self._sample.rows))
        return near[:, 0] + scatter * np.einsum("ik,ikd->id", shares, near - near[:, :1])

    def __repr__(self) -> str:
        return f"new points like {self._count} given ones"
