"""The pattern of a precision matrix in its order of sampling, cut into blocks of consecutive variables."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from gpexp import checks
from gpexp.checks import Array, Indices
from gpexp.covariance.ordering import front_widths, last_links, narrow_order

_ROOTS_HELD = 4  # at once: the prior's, two twisted ones, and the covariances
_MOST_OPERATIONS = 1e12  # in one factorisation: about half a minute


class Block(NamedTuple):
    own: slice
    parents: Indices  # the earlier variables that it, or a later block, is linked to
    kept: Indices  # where those stand in the front of the block before
    panel: Array  # a row for each of its variables, and a column for each in its front: parents, then its own


class Fronts:
    """Refuses a pattern that would fill in too far, before anything of that size is allocated."""

    def __init__(self, matrix: sparse.csr_array) -> None:
        self.order = narrow_order(matrix)
        self.ranks = np.argsort(self.order)  # of the user's variables, in that order
        self.size = size = len(self.order)
        last = last_links(matrix, self.order)
        widths = front_widths(last)
        self.width = float(widths.mean())
        self.step = step = 32 if self.width < 96 else 64
        _require_room(widths, step)

        self.parents, self.kept = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
        for start in range(step, size, step):
            front = np.r_[self.parents[-1], start - step : start]
            self.kept.append(np.flatnonzero(last[front] >= start))
            self.parents.append(front[self.kept[-1]])
        self.counts = np.array([len(each) for each in self.parents])
        self.all_kept, self.widest = np.concatenate(self.kept), int(self.counts.max())
        heights = np.minimum(step, size - step * np.arange(len(self.counts)))
        self.offsets = np.r_[0, np.cumsum(heights * (self.counts + heights))]

    def blocks(self, panels: Array) -> Iterator[Block]:
        for k, start in enumerate(range(0, self.size, self.step)):
            stop = min(start + self.step, self.size)
            panel = panels[self.offsets[k] : self.offsets[k + 1]].reshape(stop - start, -1)
            yield Block(slice(start, stop), self.parents[k], self.kept[k], panel)

    def places(self, rows: Indices, columns: Indices) -> Indices:
        """Where entries of the lower triangle stand among the panels."""
        block, within = np.divmod(rows.astype(np.int64), self.step)
        start, counts = rows - within, self.counts[block]
        keys = np.concatenate([k * self.size + each for k, each in enumerate(self.parents)])
        among_parents = np.searchsorted(keys, block * self.size + columns)
        among_parents -= (np.cumsum(self.counts) - self.counts)[block]
        column = np.where(columns < start, among_parents, counts + columns - start)
        return self.offsets[block] + within * (counts + np.minimum(self.step, self.size - start)) + column


def _require_room(widths: Array, step: int) -> None:
    entries, operations = float(np.sum(widths + 2 * step)), float(widths @ widths)
    what = (
        f"Q fills in: in the best order found for its {len(widths):,} variables, its Cholesky root has "
        f"{entries:,.0f} entries ({8 * entries / 1e9:,.1f} GB), up to {widths.max():,.0f} a row. Using it"
    )
    checks.require_memory(what, _ROOTS_HELD * (entries + widths.max() ** 2))
    if operations > _MOST_OPERATIONS:
        raise ValueError(
            f"{what} would need {8 * _ROOTS_HELD * entries / 1e9:,.1f} GB of memory and {operations:.1e} "
            f"operations at each of many factorisations; the limit is {_MOST_OPERATIONS:.0e}"
        )
