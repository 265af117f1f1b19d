"""Rank-1 lattices (Sloan & Joe 1994), which beat Sobol points on smooth integrands of few variables."""

import math
from functools import lru_cache

import numpy as np

from gpexp.checks import Array
from gpexp.numerics.jit import inlined, internal

GROUPS = 8
MOST_POINTS = 2048
_MOST_SMOOTHED = 3  # dimensions; in more, the change of variable adds more variance than it removes
_WEIGHT = 0.05  # of each coordinate; so small that pairs count for much more than triples
_EDGE = 1e-12


@lru_cache(maxsize=64)
def lattice(points: int, dimension: int) -> Array:
    """One coordinate a row, each chosen to minimise the worst-case error given those before it."""
    rows, products = np.empty((dimension, points)), np.ones(points)
    steps = [step for step in range(1, points // 2 + 1) if math.gcd(step, points) == 1]
    candidates = np.outer(steps, np.arange(points)) % points / points
    flaws = 2 * math.pi**2 * (candidates * (candidates - 1) + 1 / 6)
    for k in range(dimension):
        errors = flaws @ products
        best = np.argmax(errors <= errors.min() + 1e-9 * products.sum())  # ties must not hang on rounding
        rows[k] = candidates[best]
        products *= 1 + flaws[best] * _WEIGHT
    return rows


@inlined
def _uniform(seed: np.uint64, place: int) -> float:
    """That number of the seed's SplitMix64 stream (Steele, Lea & Flood 2014)."""
    bits = seed + np.uint64(place) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11))) * 2.0**-53


@internal
def draw_shifts(seed: np.uint64, points: int, shifts: Array) -> None:
    """Each is uniform, but in every coordinate the groups share out the gap between two points.

    Independent shifts can bunch. Where one coordinate makes most of the error, the groups then all err alike.
    """
    for k in range(shifts.shape[1]):
        for group in range(GROUPS):
            place = 2 * (k * GROUPS + group)
            whole = _uniform(seed, place) * points
            other = int(_uniform(seed, place + 1) * (group + 1))  # Fisher and Yates's shuffle
            shifts[group, k] = shifts[other, k]
            shifts[other, k] = (int(whole) + (group + whole - int(whole)) / GROUPS) / points


@internal
def shifted(rows: Array, turn: int, shifts: Array, uniform: Array, jacobian: Array) -> None:
    """The lattice moved and made periodic: by a polynomial in few dimensions, and otherwise by folding.

    Each group gives the rows to other variables, so that no one flaw of the lattice is common to them all.
    """
    for p in range(len(jacobian)):
        jacobian[p] = 1.0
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
