"""Adaptive Gauss–Kronrod quadrature of errors under a weight on a line."""

import itertools
import math
from collections.abc import Callable

import numpy as np

from gpexp.checks import Array
from gpexp.regression.nodes import REACH, turns
from gpexp.regression.shape import Shape
from gpexp.regression.weights import Cuboid, Gaussian, Nodes

# Rules on [0, 1]: their nodes, their weights, and the difference of those from a cruder rule's.
_KRONROD_NODES = np.array([-math.sqrt(6 / 7), -math.sqrt(1 / 3), 0, math.sqrt(1 / 3), math.sqrt(6 / 7)])
_KRONROD = np.array([98, 243, 308, 243, 98]) / 990
SHORT_RULE = np.array([(1 + _KRONROD_NODES) / 2, _KRONROD, _KRONROD - [0, 0.5, 0, 0.5, 0]])
(_FINE, _FINE_SHARES), (_CRUDE, _CRUDE_SHARES) = map(np.polynomial.legendre.leggauss, (16, 10))
LONG_RULE = (
    np.array([1 + np.r_[_FINE, _CRUDE], np.r_[_FINE_SHARES, 0 * _CRUDE], np.r_[_FINE_SHARES, -_CRUDE_SHARES]])
    / 2
)  # for waves, which take fewer nodes at a high order
_SHORT_PANELS = 4  # that stand for one of the long rule
_MOST_HALVINGS = 24  # which leave panels 1e-7 as wide
MOST_PANELS = 2**14  # to start with; and beyond four times the first ones
_LEAST_TURNS = 3  # show a second peak


def reach(weight: Gaussian | Cuboid) -> float:
    return weight.widths[0] * (REACH if isinstance(weight, Gaussian) else 1)


def panel_count(shape: Shape, weight: Gaussian | Cuboid) -> int:
    """Of equal panels that each hold a few of the kernel's narrowest features; 0 if those do not recur."""
    count = turns(shape, weight)
    return max(count, math.ceil(reach(weight) / 2)) if count >= _LEAST_TURNS else 0


def unrelated(count: int) -> int:
    """A larger number of panels, which share no inner edge with so many."""
    return next(more for more in itertools.count(27 * count // 16) if math.gcd(more, count) == 1)


def gauss_nodes(weight: Gaussian | Cuboid, panels: int) -> Nodes:
    x = reach(weight) * ((2 * np.arange(panels)[:, None] + 1 + _FINE).ravel() / panels - 1)
    masses = np.tile(_FINE_SHARES, panels) * density(weight, x)
    return Nodes(x[:, None], masses / masses.sum())


def density(weight: Gaussian | Cuboid, x: Array) -> Array:
    width = weight.widths[0]
    if isinstance(weight, Cuboid):
        return np.full(x.shape, 0.5 / width)
    return np.exp(-0.5 * (x / width) ** 2) / (math.sqrt(2 * math.pi) * width)


def even_edges(weight: Gaussian | Cuboid, panels: int = 72) -> Array:
    return np.linspace(-reach(weight), reach(weight), panels + 1 if panels else 0)


def edges_at(weight: Gaussian | Cuboid, x: Array, lengthscale: float = 1.0) -> Array:
    """Of panels that cover the weight, split at the training points, where an error has kinks."""
    edges = np.unique(np.concatenate([x[np.abs(x) < reach(weight)], even_edges(weight)]))
    # A panel many lengthscales wide could hide the dip around a training point between its nodes.
    for distance in lengthscale * 4.0 ** np.arange(1, 20):
        if not (wide := np.diff(edges) > 3 * distance).any():
            break
        edges = np.unique(np.concatenate([edges, edges[:-1][wide] + distance, edges[1:][wide] - distance]))
    return edges


def refined(weight: Gaussian | Cuboid, edges: Array, detail: Array) -> tuple[Array, Array]:
    """The panels, also split at edges that would do for the long rule; and the cheaper rule on them."""
    rule = LONG_RULE if _SHORT_PANELS * len(detail) > len(edges) else SHORT_RULE
    if len(detail) and rule is SHORT_RULE:
        coarse = np.union1d(even_edges(weight), detail)
        detail = np.linspace(coarse[:-1], coarse[1:], _SHORT_PANELS + 1)
    edges = np.union1d(edges, detail)
    return np.column_stack([edges[:-1], edges[1:]]), rule


def integrate(
    function: Callable[[Array], Array],
    weight: Gaussian | Cuboid,
    panels: Array,
    allowed: Callable[[Array, Array], Array],
    at_once: int = 512,
    rule: Array = SHORT_RULE,
) -> tuple[Array, Array]:
    """The integral of each column of `function(nodes)` over the panels, and its error.

    A panel is halved while its error exceeds `allowed(its integrals, its probability)` in any column.
    """
    values, errors, many = [], [], _SHORT_PANELS * len(panels)
    for halvings in range(_MOST_HALVINGS + 1):
        unsettled, is_last = [], halvings == _MOST_HALVINGS or len(panels) > many + MOST_PANELS
        rule = LONG_RULE if len(panels) > many else rule  # they are failing everywhere, as on a wave
        for batch in np.array_split(panels, 1 + len(panels) * len(rule[0]) // at_once):
            width = np.diff(batch)
            nodes = batch[:, :1] + width * rule[0]
            weights = rule[1:] * (width * density(weight, nodes))[:, None, :]
            sums = weights @ function(nodes.ravel()).reshape(*nodes.shape, -1)
            part, change, mass = sums[:, 0], np.abs(sums[:, 1]), weights[:, 0].sum(axis=1, keepdims=True)
            settled = (change <= allowed(part, mass)).all(axis=1) | is_last
            values.append(part[settled].sum(axis=0))
            errors.append(change[settled].sum(axis=0))
            unsettled.append(batch[~settled])
        values, errors = [np.sum(values, axis=0)], [np.sum(errors, axis=0)]
        low, high = np.concatenate(unsettled).T
        if not low.size:
            break
        middle = (low + high) / 2
        panels = np.column_stack([np.r_[low, middle], np.r_[middle, high]])
    return values[0], errors[0]
