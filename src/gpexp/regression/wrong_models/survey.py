"""Where a true function has detail that a quadrature could step over.

The function alone costs far less than the error of a prediction, so it is first seen at many more points.
"""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
from numpy.polynomial.chebyshev import chebpts2, chebvander
from numpy.typing import NDArray

from gpexp.checks import Array
from gpexp.regression.errors import line, sampled
from gpexp.regression.nodes import Stream, running, scattered_points, streams, thinned
from gpexp.regression.weights import Cuboid, Drawn, Gaussian, Nodes

Function = Callable[[Array], Array]  # of points in standard form

_LOOKS = 2**20  # points × dimension
_AT_ONCE = 2**13  # points in a call of the user's function, whose memory is unknown
_DEGREE, _PLAIN = 16, 1e-5  # a panel is plain if such a polynomial follows the function so closely
_MOST_HALVINGS = 40  # which leave panels 1e-12 as wide, as at a jump
_STEP = 2e-3  # of a second difference, as a share of the weight's width
_INNER = 0.3679  # where it aims: not at the centre, where spikes are often put
_RARE, _APART = 0.01, 2.0  # a peak is so many times beyond all but this share of the points
_SETTLED = 0.005  # the error in the peaks' part of the function's variance, as a share of it all
_MOST_ROUNDS = 32  # of so many looks, which bounds the time
_KEPT = 256  # of each sequence's hits


def detail_edges(function: Function, weight: Gaussian | Cuboid) -> Array | None:
    """On a line, where to split `line.even_edges` until all panels are plain; None if too many are needed."""
    edges, knots, rng = line.even_edges(weight), chebpts2(_DEGREE + 1), np.random.default_rng(0)
    low, high, found, count, scale = edges[:-1], edges[1:], np.empty(0), _LOOKS, None
    for _ in range(_MOST_HALVINGS):
        # The looks get denser with each halving, so that what has been seen is not lost again.
        count = max(min(3 * count // 4, _LOOKS // len(low)), 2 * _DEGREE)
        looks = 2 * scattered_points(1, count, rng)[:, 0] - 1
        interpolation = np.linalg.solve(chebvander(knots, _DEGREE).T, chebvander(looks, _DEGREE).T)
        middle, half = (low + high)[:, None] / 2, (high - low)[:, None] / 2
        known, values = (_in_blocks(function, middle + half * each) for each in (knots, looks))
        sizes = np.abs(known).max(axis=1)
        scale = np.median(sizes) if scale is None else scale
        gaps = np.abs(values - known @ interpolation).max(axis=1)
        scale = max(scale, _PLAIN * gaps.max())  # the tails of a spike on a background of 0
        rough = gaps > _PLAIN * np.maximum(sizes, scale)
        found = np.r_[found, middle[rough, 0]]
        if len(found) > line.MOST_PANELS:
            return None
        if not rough.any():
            break
        low, high = np.r_[low[rough], middle[rough, 0]], np.r_[middle[rough, 0], high[rough]]
    return found


def _in_blocks(function: Function, x: Array) -> Array:
    parts = np.array_split(x.reshape(-1, 1), 1 + x.size // _AT_ONCE)
    return np.concatenate([function(part) for part in parts]).reshape(x.shape)


class Peaks:
    """The rare places where the function stands out, to be integrated apart from the rest."""

    def __init__(self, function: Function, weight: Gaussian | Cuboid | Drawn) -> None:
        self._function, self._weight = function, weight
        sources: list[Stream]
        if isinstance(weight, Drawn) and not weight.law.has_scores:  # fresh draws, of which any may hit
            rngs = np.random.default_rng(0).spawn(sampled.REPLICATES + 1)
            sources = [partial(weight.draw, rng=rng) for rng in rngs]
        else:
            sources = streams(weight, sampled.REPLICATES + 1)
        points, masses = sources.pop()(_AT_ONCE)
        self._usual = np.median(function(points))
        self._limit = _APART * np.quantile(self._scores(points), 1 - _RARE)
        rest = np.average(self._powers(points) * ~self.holds(points), weights=masses)
        batches = max(_LOOKS // (len(sources) * max(weight.dimension, 2) * _AT_ONCE), 1)
        hits: list[list[Nodes]] = [[] for _ in sources]
        totals, powers = np.zeros((2, len(sources)))
        for _ in range(_MOST_ROUNDS):
            for place, source in list(enumerate(sources)) * batches:
                points, masses = source(_AT_ONCE)
                totals[place] += masses.sum()
                if (inside := self.holds(points)).any():
                    hits[place].append(Nodes(points[inside], masses[inside]))
                    powers[place] += masses[inside] @ self._powers(points[inside])
            power, error = sampled.pooled(powers / totals)
            if error <= _SETTLED * (rest + power):
                break
        self.sequences, self._hits = len(sources), []
        for own, total in zip(hits, totals, strict=True):
            if own:
                points, masses = map(np.concatenate, zip(*own, strict=True))
                self._hits.append(Nodes(points, masses / total))

    @cached_property
    def parts(self) -> list[Nodes]:
        """From each sequence that has met any, with masses that are probabilities."""
        return [self._thinned(nodes, _KEPT) for nodes in self._hits]

    def nodes(self, count: int) -> Nodes:
        """From all sequences together."""
        points, masses = map(np.concatenate, zip(*self.parts, strict=True))
        return self._thinned(Nodes(points, masses / self.sequences), count)

    def _thinned(self, nodes: Nodes, count: int) -> Nodes:
        """Half go by mass and half by the function's square, evenly along its values."""
        points, masses = nodes
        if len(masses) <= count:
            return nodes
        powers = masses * self._powers(points)
        chances = masses / masses.sum() + powers / max(powers.sum(), 1e-300)
        order = np.argsort(self._function(points))
        return thinned(Nodes(points[order], masses[order]), running(chances[order]), count)

    def _powers(self, points: Array) -> Array:
        return (self._function(points) - self._usual) ** 2

    def _scores(self, points: Array) -> Array:
        """A second difference toward an inner point; or, where a step may leave the law, the value itself."""
        if isinstance(self._weight, Drawn):
            return np.abs(self._function(points) - self._usual)
        step = _STEP * (np.multiply(self._weight.widths, _INNER) - points)
        near, middle, far = (self._function(points + each * step) for each in range(3))
        return np.abs(near - 2 * middle + far)

    def holds(self, points: Array) -> NDArray[np.bool_]:
        return self._scores(points) > self._limit
