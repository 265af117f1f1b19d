"""A box of rank two is a polygon in the plane of two independent normals, x and y.

Between its corners the polygon is a strip from one straight floor to one straight ceiling.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from gpexp.checks import EPSILON, Array, Indices
from gpexp.numerics.jit import compiled
from gpexp.numerics.normal import log_mass
from gpexp.orthant.box import Box
from gpexp.orthant.compiled.quadrature import Line, log_strip

_ROUNDING = 32 * EPSILON  # of the variance that two variables leave to a third
_NO_FLOOR, _NO_CEILING = (-math.inf, 0.0), (math.inf, 0.0)


@dataclass(frozen=True)
class Polygon:
    """x lies in `span`, which is (lower, upper, width), and each lower ≤ a·x + b·y ≤ upper, with b > 0."""

    span: Array
    a: Array
    b: Array
    lower: Array
    upper: Array
    width: Array

    def log_inside(self) -> float:
        return _log_sum([log_strip(*strip) for strip in self._strips()])

    def log_outside(self) -> float:
        """Left of the first strip, right of the last, and under and over each."""
        if not (strips := list(self._strips())):
            return 0.0
        left, right = strips[0][0][0], strips[-1][0][1]
        logs = [log_mass(edge, math.inf, math.inf) for edge in (-left, right) if edge < math.inf]
        for span, floor, ceiling, _ in strips:
            if floor[0] > -math.inf:
                logs.append(log_strip(span, _NO_FLOOR, floor, _NO_CEILING))
            if ceiling[0] < math.inf:
                logs.append(log_strip(span, ceiling, _NO_CEILING, _NO_CEILING))
        return _log_sum(logs)

    def nudged(self) -> "Polygon":
        """Changed by as much as the rounding of the correlations could."""
        largest = self.b.max()
        limits = np.r_[self.span[:2], self.lower, self.upper]
        reach = 1 + np.abs(limits[np.abs(limits) < 1e3]).max(initial=0)
        step = np.minimum(4 * EPSILON * reach / largest, 1e-9 * self.width)
        b = self.b * math.sqrt(1 + 8 * EPSILON / largest**2)
        return replace(
            self, b=b, lower=self.lower - step, upper=self.upper + step, width=self.width + 2 * step
        )

    def _strips(self) -> Iterator[tuple[Array, Line, Line, Line]]:
        """From left to right, as the arguments of `log_strip`."""
        slopes, floors, ceilings = -self.a / self.b, self.lower / self.b, self.upper / self.b
        (floor_from, highest), (ceiling_from, lowest) = (
            _envelope(floors, slopes),
            _envelope(-ceilings, -slopes),
        )
        left, right, width = self.span
        corners = np.unique(np.r_[floor_from, ceiling_from])
        for start, stop in pairwise([left, *corners[(corners > left) & (corners < right)], right]):
            i = highest[np.searchsorted(floor_from, start, "right") - 1]
            j = lowest[np.searchsorted(ceiling_from, start, "right") - 1]
            gap = (
                (ceilings[j] - floors[i], slopes[j] - slopes[i])
                if i != j
                else (self.width[i] / self.b[i], 0.0)
            )
            if gap[1] > 0:
                start = max(start, -gap[0] / gap[1])
            elif gap[1] < 0:
                stop = min(stop, -gap[0] / gap[1])
            length = width if (start, stop) == (left, right) else stop - start if start < stop else 0
            if length > 0 and (gap[1] or gap[0] > 0):
                yield np.array([start, stop, length]), (floors[i], slopes[i]), (ceilings[j], slopes[j]), gap


def polygon(box: Box) -> Polygon | None:
    """If the box, in which no variable is a copy of another, has rank two. x is its narrowest variable."""
    first = int(box.width.argmin())
    others = np.arange(len(box)) != first
    a = box.correlation[first, others]
    left_over = (1 - a) * (1 + a)
    second = left_over.argmax()
    b = (box.correlation[others.nonzero()[0][second], others] - a[second] * a) / math.sqrt(left_over[second])
    if (left_over - b**2).max() > _ROUNDING or not b.all():
        return None
    lower, upper = np.where(
        b > 0, [box.lower[others], box.upper[others]], [-box.upper[others], -box.lower[others]]
    )
    span = np.array([box.lower[first], box.upper[first], box.width[first]])
    return Polygon(span, a * np.sign(b), np.abs(b), lower, upper, box.width[others])


@compiled
def _envelope(heights: Array, slopes: Array) -> tuple[Array, Indices]:
    """The lines that are highest somewhere, from left to right: where each takes over, and its index."""
    starts, lines, count = np.full(len(slopes), -math.inf), np.zeros(len(slopes), np.int64), 0
    for new in np.argsort(slopes):
        if heights[new] == -math.inf:
            continue
        start = -math.inf
        while count:
            old = lines[count - 1]
            drop = heights[old] - heights[new]
            start = drop / (slopes[new] - slopes[old]) if drop else 0.0
            if start > starts[count - 1]:
                break
            start, count = -math.inf, count - 1
        if start < math.inf:
            starts[count], lines[count], count = start, new, count + 1
    return starts[: max(count, 1)], lines[: max(count, 1)]


def _log_sum(logs: list[float]) -> float:
    return min(float(np.logaddexp.reduce(logs)), 0.0)
