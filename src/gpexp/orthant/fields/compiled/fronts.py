"""Entries moved from one block's front to the next."""

import numpy as np

from gpexp.checks import Array, Indices
from gpexp.numerics.jit import compiled


@compiled
def take_off(panel: Array, taken: Array, places: Indices, count: int) -> int:
    """Subtract the rows that are the block's own. Returns how many belong to its `count` parents."""
    split = 0
    for i in range(len(places)):
        if places[i] < count:
            split += 1
            continue
        row = panel[places[i] - count]
        for j in range(i + 1):
            row[places[j]] -= taken[i, j]
    return split


@compiled
def add_at(total: Array, values: Array, places: Indices) -> None:
    """In the lower triangle only."""
    for i in range(len(places)):
        row, own = total[places[i]], values[i]
        for j in range(i + 1):
            row[np.uint64(places[j])] += own[j]


@compiled
def gather(parents: Array, panel: Array, kept: Indices, out: Array) -> None:
    """Part of the symmetric matrix that has `parents` as its first rows and columns, and then `panel`."""
    count, split = len(parents), 0
    for i in range(len(kept)):
        split += kept[i] < count
    for i in range(split):
        for j in range(split):
            out[i, j] = parents[np.uint64(kept[i]), np.uint64(kept[j])]
    for i in range(split, len(kept)):
        for j in range(len(kept)):
            out[i, j] = out[j, i] = panel[kept[i] - count, kept[j]]
