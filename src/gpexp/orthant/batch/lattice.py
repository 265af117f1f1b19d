"""Rank-1 lattices (Sloan & Joe 1994), which beat Sobol points on smooth integrands of few variables."""

import math
from functools import lru_cache

import numpy as np

from gpexp.checks import Array
from gpexp.numerics.jit import inlined, internal

GROUPS = 8
MOST_POINTS = 2048
LEAST_EACH = 10  # samples for each coordinate, so that there are enough different ones to choose
MOST_SMOOTHED = 3  # dimensions; in more, the change of variable adds more variance than it removes
_WEIGHT, _ALL_WEIGHTS = 0.05, 0.5  # of the coordinates; so small that pairs count for much more than triples
_EDGE = 1e-12
_SEARCH = 2**23  # numbers looked at in choosing a lattice, which then takes a tenth of a second


@lru_cache(maxsize=16)
def lattice(points: int, dimension: int) -> Array:
    """Groups × coordinates × points. The groups are shifted copies of one lattice, and together a finer one.

    Each coordinate minimises the worst-case errors of both, given those before it (Cools, Kuo & Nuyens 2006).
    No two are alike, which would be a flaw that no group shows.
    """
    total = GROUPS * points
    rows, products, places = np.empty((dimension, total)), np.ones(total), np.arange(total)
    unused = [step for step in np.random.default_rng(0).permutation(total // 2) if math.gcd(step, total) == 1]
    weight = min(_WEIGHT, _ALL_WEIGHTS / dimension)
    flaw = weight * 2 * math.pi**2 * (places / total * (places / total - 1) + 1 / 6)
    for k in range(dimension):
        candidates = np.outer(unused[: max(_SEARCH // (total * dimension), 1)], places) % total
        flaws = flaw[candidates]
        levels = (flaws[:, ::stride] @ products[::stride] for stride in (1, GROUPS))
        errors = np.sum([level / level.min() for level in levels], axis=0)
        best = np.argmax(errors <= errors.min() + 1e-6)  # ties must not hang on rounding
        rows[k] = candidates[best] / total
        products *= 1 + flaws[best]
        del unused[best]
    return rows.reshape(dimension, points, GROUPS).transpose(2, 0, 1).copy()


@inlined
def _uniform(seed: np.uint64, place: int) -> float:
    """That number of the seed's SplitMix64 stream (Steele, Lea & Flood 2014)."""
    bits = seed + np.uint64(place) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11))) * 2.0**-53


@internal
def shifted(rows: Array, seed: np.uint64, uniform: Array, jacobian: Array) -> None:
    """A group, moved at random and made periodic: by a polynomial in few dimensions, or else by folding."""
    for p in range(len(jacobian)):
        jacobian[p] = 1.0
    for k in range(len(rows)):
        row, out, shift = rows[k], uniform[k], _uniform(seed, k)
        if len(rows) <= MOST_SMOOTHED:
            for p in range(len(row)):
                t = row[p] + shift
                t -= 1.0 if t >= 1 else 0.0
                out[p] = min(max(t * t * (3 - 2 * t), _EDGE), 1 - _EDGE)
                jacobian[p] *= 6 * t * (1 - t)
        else:
            for p in range(len(row)):
                out[p] = min(max(abs(abs(2 * (row[p] + shift) - 2) - 1), _EDGE), 1 - _EDGE)
