"""Adaptive Gauss–Kronrod quadrature of errors under a weight on a line."""

import math
from collections.abc import Callable

import numpy as np

from gpexp.checks import Array
from gpexp.regression.weights import Cuboid, Gaussian

# The five-point Kronrod rule on [0, 1], and its difference from the two-point Gauss rule inside it.
_NODES = (1 + np.array([-math.sqrt(6 / 7), -math.sqrt(1 / 3), 0, math.sqrt(1 / 3), math.sqrt(6 / 7)])) / 2
_KRONROD = np.array([98, 243, 308, 243, 98]) / 990
_RULES = np.array([_KRONROD, _KRONROD - [0, 0.5, 0, 0.5, 0]])
REACH = 9.0  # N(0, 1) has 2e-19 of its mass beyond
_MOST_HALVINGS = 24
_MOST_PANELS = 2**14  # beyond four times the first ones


def density(weight: Gaussian | Cuboid, x: Array) -> Array:
    width = weight.widths[0]
    if isinstance(weight, Cuboid):
        return np.full(x.shape, 0.5 / width)
    return np.exp(-0.5 * (x / width) ** 2) / (math.sqrt(2 * math.pi) * width)


def edges_at(weight: Gaussian | Cuboid, x: Array, lengthscale: float = 1.0) -> Array:
    """Of panels that cover the weight, split at the training points, where an error has kinks."""
    reach = weight.widths[0] * (REACH if isinstance(weight, Gaussian) else 1)
    edges = np.unique(np.concatenate([x[np.abs(x) < reach], np.linspace(-reach, reach, 73)]))
    # A panel many lengthscales wide could hide the dip around a training point between its nodes.
    for distance in lengthscale * 4.0 ** np.arange(1, 20):
        if not (wide := np.diff(edges) > 3 * distance).any():
            break
        edges = np.unique(np.concatenate([edges, edges[:-1][wide] + distance, edges[1:][wide] - distance]))
    return edges


def integrate(
    function: Callable[[Array], Array],
    weight: Gaussian | Cuboid,
    panels: Array,
    allowed: Callable[[Array, Array], Array],
    at_once: int = 512,
) -> tuple[Array, Array]:
    """The integral of each column of `function(nodes)` over the panels, and its error.

    A panel is halved while its error exceeds `allowed(its integrals, its probability)` in any column.
    """
    values, errors, most = [], [], 4 * len(panels) + _MOST_PANELS
    for halvings in range(_MOST_HALVINGS + 1):
        unsettled, is_last = [], halvings == _MOST_HALVINGS or len(panels) > most
        for batch in np.array_split(panels, 1 + len(panels) * len(_NODES) // at_once):
            width = np.diff(batch)
            nodes = batch[:, :1] + width * _NODES
            weights = _RULES * (width * density(weight, nodes))[:, None, :]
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
