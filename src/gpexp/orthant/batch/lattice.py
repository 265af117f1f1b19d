"""Rank-1 lattices (Sloan & Joe 1994), which beat Sobol points on smooth integrands of few variables."""

import math
from functools import lru_cache

import numpy as np

from gpexp.checks import Array
from gpexp.numerics.jit import compiled

MOST_POINTS = 2048
_MOST_SMOOTHED = 3  # dimensions; in more, the change of variable adds more variance than it removes
_WEIGHT = 0.05  # of each coordinate; so small that pairs count for much more than triples
_EDGE = 1e-12


@lru_cache(maxsize=32)
def lattice(points: int, dimension: int) -> Array:
    """One coordinate a row, each chosen to minimise the worst-case error given those before it."""
    rows, products = np.empty((dimension, points)), np.ones(points)
    candidates = np.outer(np.arange(1, max(points // 2, 2), 2), np.arange(points)) % points / points
    kernels = 2 * math.pi**2 * (candidates * (candidates - 1) + 1 / 6)
    for k in range(dimension):
        errors = kernels @ products
        best = np.flatnonzero(errors <= errors.min() + 1e-9 * products.sum())[
            0
        ]  # ties must not hang on rounding
        rows[k] = candidates[best]
        products *= 1 + kernels[best] * _WEIGHT
    return rows


def random_shifts(boxes: int, groups: int, points: int, dimension: int, rng: np.random.Generator) -> Array:
    """Each is uniform, but in every coordinate a box's groups share out the gap between two points.

    Independent shifts can bunch. Where one coordinate makes most of the error, the groups then all err alike.
    """
    shape = boxes, groups, dimension
    strata = rng.permuted(np.broadcast_to(np.arange(groups)[:, None], shape), axis=1)
    return (rng.integers(points, size=shape) + (strata + rng.random(shape)) / groups) / points


@compiled
def shifted(rows: Array, turn: int, shifts: Array, uniform: Array, jacobian: Array) -> None:
    """The lattice moved and made periodic: by a polynomial in few dimensions, and otherwise by folding.

    Each group gives the rows to other variables, so that no one flaw of the lattice is common to them all.
    """
    jacobian[:] = 1
    for k in range(len(rows)):
        row, out, shift = rows[(k + turn) % len(rows)], uniform[k], shifts[k]
        if len(rows) <= _MOST_SMOOTHED:
            for p in range(len(row)):
                t = row[p] + shift
                t -= 1.0 if t >= 1 else 0.0
                out[p] = min(max(t * t * (3 - 2 * t), _EDGE), 1 - _EDGE)
                jacobian[p] *= 6 * t * (1 - t)
        else:
            for p in range(len(row)):
                out[p] = min(max(abs(abs(2 * (row[p] + shift) - 2) - 1), _EDGE), 1 - _EDGE)
