"""Modified-Bessel kernels on a line, in time linear in n for each size.

Order r is a Markov process with r states (Hartikainen & Särkkä 2010). A Kalman filter along the sorted
points gives the entropic error. With an information filter from the other end it gives the variance
anywhere, and so the training and generalization errors. All is for a kernel in standard form.
"""

import math
from typing import Any

import numpy as np

from gpexp.checks import EPSILON, Array, Indices
from gpexp.kernels.standard import Matern
from gpexp.regression.errors import line, sampled
from gpexp.regression.errors.posterior import Curve
from gpexp.regression.weights import Cloud, Cuboid, Drawn, Gaussian, Nodes, Weight

MOST_ORDER = 6  # the noise of a short step is a Hilbert matrix of this size
MOST_SIZES = 1000  # each is a pass of its own
_AT_ONCE = 2**16  # panels, so that memory does not grow with n
_FIRST_DRAWS = 2**12  # of each sequence


def order_of(shape: Any, dimension: int) -> int:
    """The number of states, or 0 if this route cannot take the kernel."""
    is_markov = dimension == 1 and isinstance(shape, Matern) and shape.nu % 1 == 0.5 and shape.nu < MOST_ORDER
    return math.ceil(shape.nu) if is_markov else 0


def cost(order: int, weight: Weight, sizes: Indices) -> tuple[float, float]:
    """Roughly the operations, as a matrix product would count them, and the doubles."""
    usual = sampled.REPLICATES * _FIRST_DRAWS if isinstance(weight, Drawn) else 5000
    nodes = len(weight.points) if isinstance(weight, Cloud) else usual
    points = sizes.sum(dtype=float) + nodes * len(sizes)
    return 15_000 * (1 + order) * points, (2 * order**2 + 16) * float(sizes[-1])


class Chain:
    """The posterior given noisy values at the points x, which ascend."""

    def __init__(self, order: int, x: Array, noise: float) -> None:
        from gpexp.regression.errors import kalman  # numba is slow to import

        self._rate, self._ends, self._between = (
            math.sqrt(2 * order - 1),
            np.r_[-np.inf, x, np.inf],
            kalman.between,
        )
        self._roots = np.zeros((2, len(x) + 1, order, order))
        self.given_left, self.given_others = kalman.sweep(
            self._rate * np.diff(self._ends), noise, *self._roots
        )
        self.x, self.at_points = x, self.given_others * noise / (self.given_others + noise)

    def variance(self, nodes: Array) -> Array:
        gaps = np.searchsorted(self.x, nodes)
        after, before = nodes - self._ends[gaps], self._ends[gaps + 1] - nodes
        return self._between(gaps, self._rate * after, self._rate * before, *self._roots)


def curve(
    order: int, weight: Weight, X: Array, sizes: Indices, noise: float, tolerance: float, marks: Array | None
) -> Curve:
    marks = np.zeros(len(X)) if marks is None else marks
    return Curve(
        *np.transpose([_at_size(order, weight, X[:n, 0], noise, tolerance, marks[:n]) for n in sizes])
    )


def _at_size(
    order: int, weight: Weight, x: Array, noise: float, tolerance: float, marks: Array
) -> tuple[float, ...]:
    chain = Chain(order, np.sort(x), noise)

    def summed(nodes: Nodes) -> Array:
        return np.array([nodes.masses @ chain.variance(nodes.points[:, 0])])

    if isinstance(weight, Cloud):
        value, error = summed(Nodes(weight.points, weight.masses))[0], 0.0
    elif isinstance(weight, Drawn):
        found = sampled.integrate(summed, weight, x, tolerance, _FIRST_DRAWS)
        value, error = found.value[0], found.error[0]
    else:
        value, error = _integral(chain, weight, tolerance)
    entropic = 0.5 * np.log1p(chain.given_left / noise).sum()
    step = chain.given_others[np.searchsorted(chain.x, x[-1])]
    rounding = 64 * EPSILON * (order**2 + math.sqrt(len(x))) * value
    marked = chain.at_points[np.searchsorted(chain.x, x[marks > 0])].sum()
    return chain.at_points.mean(), value, entropic, step, error + rounding, marked


def _integral(chain: Chain, weight: Gaussian | Cuboid, tolerance: float) -> tuple[float, float]:
    """Most gaps are so short that the variance at their ends, which is known, and one node settle them."""
    edges = line.edges_at(weight, chain.x)
    places = np.searchsorted(chain.x, edges).clip(max=len(chain.x) - 1)
    heights, others = chain.at_points[places], chain.x[places] != edges
    heights[others] = chain.variance(edges[others])
    heights *= line.density(weight, edges)
    value, error, rest = 0.0, 0.0, []
    for start in range(0, len(edges) - 1, _AT_ONCE):
        at, height = edges[start : start + _AT_ONCE + 1], heights[start : start + _AT_ONCE + 1]
        width, middle, trapezium = np.diff(at), (at[:-1] + at[1:]) / 2, (height[:-1] + height[1:]) / 2
        simpson = (trapezium + 2 * chain.variance(middle) * line.density(weight, middle)) / 3
        change = np.abs(simpson - trapezium)
        settled = (change <= 0.25 * tolerance * simpson) & (np.abs(np.diff(height)) <= 0.01 * simpson)
        value, error = value + (width * simpson)[settled].sum(), error + (width * change)[settled].sum()
        rest.append(np.column_stack([at[:-1], at[1:]])[~settled])
    if len(panels := np.concatenate(rest)):
        share = chain.at_points.min() / len(panels) / 4
        more, doubt = line.integrate(
            chain.variance, weight, panels, lambda part, _: 0.25 * tolerance * (part + share), _AT_ONCE
        )
        value, error = value + more[0], error + doubt[0]
    return value, error
