"""The weight p(x) in standard form: centred, measured in lengthscales, and along its principal axes.

There the kernel is isotropic with lengthscale 1, whatever the user's inputs and lengthscales were.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.special import eval_genlaguerre, ndtri

from gpexp.checks import Array
from gpexp.distributions import Empirical, Law, Normal, Uniform


class Nodes(NamedTuple):
    """A quadrature rule. Masses are relative: divide by their sum."""

    points: Array
    masses: Array


@dataclass(frozen=True)
class Symmetric:
    widths: tuple[float, ...]

    @property
    def dimension(self) -> int:
        return len(self.widths)


class Gaussian(Symmetric):
    """Its widths are standard deviations."""

    def place(self, unit: Array) -> Nodes:
        """From a wider normal, because late on a curve most of the error lies in the tails of p."""
        z, spread = ndtri(unit), 1 + 4 / len(self.widths)
        excess = np.sum(z**2, axis=1) - len(self.widths)
        return Nodes(math.sqrt(spread) * z * self.widths, np.exp(-0.5 * (spread - 1) * excess))

    def controls(self, unit: Array) -> Array:
        """For each of `place`'s points, 1 and then functions of its radius whose mean under p is 0."""
        dimension = len(self.widths)
        half_square = (1 + 4 / dimension) * np.sum(ndtri(unit) ** 2, axis=1, keepdims=True) / 2
        return eval_genlaguerre(np.arange(5), dimension / 2 - 1, half_square)

    @property
    def is_round(self) -> bool:
        return min(self.widths) >= (1 - 1e-12) * max(self.widths)


class Cuboid(Symmetric):
    """Its widths reach from the centre to each face."""

    def place(self, unit: Array) -> Nodes:
        return Nodes((2 * unit - 1) * self.widths, np.ones(len(unit)))

    def controls(self, unit: Array) -> Array:
        excess = np.sum((2 * unit - 1) ** 2 - 1 / 3, axis=1)
        return np.column_stack([np.ones(len(unit)), excess, excess**2 - 4 / 45 * len(self.widths)])


class Cloud:
    """Distinct points with their probabilities."""

    def __init__(self, rows: Array) -> None:
        self.points, counts = np.unique(rows, axis=0, return_counts=True)
        self.masses, self.dimension = counts / len(rows), rows.shape[1]

    @cached_property
    def in_spatial_order(self) -> Nodes:
        order = KDTree(self.points, leafsize=1).indices
        return Nodes(self.points[order], self.masses[order])


class Frame(NamedTuple):
    """The map from the user's coordinates to the standard ones."""

    centre: Array
    lengthscales: Array
    axes: Array | None = None  # as columns, where the inputs are correlated

    def inward(self, X: Array) -> Array:
        scaled = (X - self.centre) / self.lengthscales
        return scaled if self.axes is None else scaled @ self.axes

    def outward(self, X: Array) -> Array:
        return self.centre + self.lengthscales * (X if self.axes is None else X @ self.axes.T)


class Drawn:
    """A law of which no more is known than how to draw from it."""

    def __init__(self, law: Law, frame: Frame) -> None:
        self.law, self.frame, self.dimension = law, frame, len(frame.lengthscales)

    def draw(self, count: int, rng: np.random.Generator) -> Nodes:
        return Nodes(self.frame.inward(self.law._draw(count, self.dimension, rng)), np.ones(count))

    def place(self, unit: Array) -> Nodes:
        """If the law has normal scores."""
        scores, masses = Gaussian((1.0,) * self.dimension).place(unit)
        return Nodes(self.frame.inward(self.law.transform(scores)), masses)


Weight = Gaussian | Cuboid | Cloud | Drawn


def standardise(law: Law, lengthscales: Array, *, is_exact: bool = False) -> tuple[Frame, Weight]:
    """`is_exact` leaves given points uncentred, so that row numbers and codes come back unrounded."""
    if isinstance(law, Uniform):
        half = (law.high - law.low) / 2
        return Frame(law.low + half, lengthscales), Cuboid(tuple((half / lengthscales).tolist()))
    if isinstance(law, Empirical):
        frame = Frame(np.zeros(len(lengthscales)) if is_exact else law.rows.mean(axis=0), lengthscales)
        return frame, Cloud(frame.inward(law.rows))
    if not isinstance(law, Normal):
        frame = Frame(np.zeros(len(lengthscales)), lengthscales)
        return frame, Drawn(law, frame)
    frame = Frame(law.mean, lengthscales)
    root = Normal(0, law.cov).transform(np.eye(len(lengthscales))) / lengthscales
    widths = root.diagonal()
    if (root != np.diag(widths)).any():
        _, widths, axes = np.linalg.svd(root)
        widths[widths < 1e-14 * widths[0]] = 0
        frame = frame._replace(axes=axes.T)
    return frame, Gaussian(tuple(widths.tolist())) if widths.any() else Cloud(np.zeros((1, len(widths))))
