"""Gibbs sweeps: over many paths of a field at once, and along the columns of a matrix's root."""

import math
from functools import partial

import numpy as np

from gpexp.checks import Array, Indices
from gpexp.numerics.jit import compiled, inlined, internal
from gpexp.numerics.normal import fast_tail, quantile
from gpexp.orthant.compiled.steps import (
    DRIFT,
    HIGH,
    LOW,
    MASSES,
    OFFSET,
    SCRATCH_ROWS,
    SHIFT,
    SPREAD,
    UNIFORM,
    advance,
)

_LEAST_REFLECTED = 1e-3  # a smaller mass gets a fresh draw


@partial(compiled, allocates=False)
def update(
    starts: Indices,
    others: Indices,
    weights: Array,
    table: Array,
    keys: np.ndarray,
    reflect: bool,
    paths: Array,
    work: Array,
) -> None:
    """Draw each variable given all others, in place. `work` has one row more than `advance` needs.

    With `reflect`, the quantile u of its conditional law goes to 1 − u. That keeps the law as well as a fresh
    draw does, and carries slow modes along instead of letting them diffuse (Adler 1981; Neal 1998).
    """
    count, uniform, masses, before = paths.shape[1], work[UNIFORM], work[MASSES], work[SCRATCH_ROWS]
    for k in range(len(paths)):
        row, key = paths[k], keys[k]
        for i in range(count):
            before[i], row[i] = row[i], 0
        for entry in range(starts[k], starts[k + 1]):
            weight, other = weights[entry], paths[others[entry]]
            for i in range(count):
                row[i] += weight * other[i]
        for i in range(count):
            uniform[i], masses[i] = _uniform(key + np.uint64(i) * np.uint64(0x9E3779B97F4A7C15)), 1
        if reflect:
            _reflect(table[k], row, before, uniform)
        advance(table[k], row, work, count)


@internal
def _reflect(step: Array, pull: Array, value: Array, uniform: Array) -> None:
    """Replace each uniform number by the one that `advance` turns into the value's mirror image."""
    low, high, shift, offset, drift = step[LOW], step[HIGH], step[SHIFT], step[OFFSET], step[DRIFT]
    inverse, is_from_below = 1 / step[SPREAD], low == -math.inf and high < math.inf
    for i in range(len(pull)):
        beyond = fast_tail(high - shift * pull[i]) if high < math.inf else 0.0
        mass = (fast_tail(low - shift * pull[i]) if low > -math.inf else 1.0) - beyond
        above = (fast_tail((value[i] - offset - drift * pull[i]) * inverse) - beyond) / mass
        mirrored = above if is_from_below else 1 - above
        uniform[i] = min(max(mirrored, 1e-10), 1 - 1e-10) if mass > _LEAST_REFLECTED else uniform[i]


@inlined
def _uniform(x: np.uint64) -> float:
    """In (0, 1), by the mixing function of SplitMix (Steele, Lea & Flood 2014)."""
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (np.int32(x >> np.uint64(32)) + (2.0**31 + 0.5)) * 2.0**-32


@compiled
def along_columns(
    draws: Array, columns: Array, lower: Array, upper: Array, sweeps: int, rng: np.random.Generator
) -> None:
    """Redraw each z of v = Lz from the standard normal, within what the box allows."""
    size = len(lower)
    z = np.empty(size)
    for v in draws:
        rest = v.copy()
        for j in range(size):
            z[j] = rest[j] / columns[j, j]
            for i in range(j, size):
                rest[i] -= z[j] * columns[j, i]
        for _ in range(sweeps):
            for j in range(size):
                back, forward, column = -math.inf, math.inf, columns[j]
                for i in range(j, size):
                    if column[i]:
                        a, b = (lower[i] - v[i]) / column[i], (upper[i] - v[i]) / column[i]
                        back, forward = max(back, min(a, b)), min(forward, max(a, b))
                if forward > back:
                    step = quantile(z[j] + back, z[j] + forward, forward - back, rng.uniform(1e-16, 1)) - z[j]
                    z[j] += step
                    for i in range(j, size):
                        v[i] += step * column[i]
