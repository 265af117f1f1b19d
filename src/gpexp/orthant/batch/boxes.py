"""Boxes of one size, and the results for them, with the ways in which results combine."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from gpexp.checks import Array, Indices

MOST_VARIABLES = 200  # for `box_probabilities`; beyond them, single calls are more accurate for their time
SMOOTH = ("quadrature", "lattice")  # the methods whose gradient is exactly their value's
_NOTABLE, _NEGLIGIBLE = 0.03, 1e-9  # shares of a sum: for a term's doubt to count, and its method


class Boxes(NamedTuple):
    """Every array has an entry for each box."""

    covs: Array
    vectors: Array  # (lower, upper, mean) × variables
    seeds: np.ndarray

    def rows(self, chosen: Any) -> Boxes:
        return Boxes(*(array[chosen] for array in self))

    def variables(self, places: Indices) -> Boxes:
        """`places` has a row for each box."""
        covs = self.covs[block(np.arange(len(places)), places)]
        return Boxes(covs, np.take_along_axis(self.vectors, places[:, None], 2), self.seeds)

    def afresh(self, term: Indices | int) -> Boxes:
        """With other seeds for each term of a sum, so that the terms' errors are independent."""
        odd = self.seeds * np.uint64(0xD1342543DE82EF95) | np.uint64(1)
        return self._replace(seeds=self.seeds + odd * np.asarray(term).astype(np.uint64))


class Found(NamedTuple):
    """The results, likewise. Without a gradient, the derivatives are by no variables."""

    log: Array
    error: Array
    samples: np.ndarray
    method: np.ndarray
    message: np.ndarray
    by_covs: Array
    by_vectors: Array

    @classmethod
    def blank(cls, count: int, size: int, log: float = 0.0, method: str = "quadrature") -> Found:
        texts = (np.full(count, text, dtype=object) for text in (method, ""))
        slopes = (np.zeros((count, rows, size)) for rows in (size, 3))
        return cls(np.full(count, log), np.zeros(count), np.zeros(count, dtype=int), *texts, *slopes)

    def rows(self, chosen: Any) -> Found:
        return Found(*(array[chosen] for array in self))

    def put(self, rows: Any, part: tuple[Any, ...], places: Indices | None = None) -> None:
        """With `places`, this undoes `Boxes.variables`."""
        for whole, array in zip(self[:5], part[:5], strict=True):
            whole[rows] = array
        if places is None:
            self.by_covs[rows], self.by_vectors[rows] = part[5:]
        elif self.by_covs.size:
            self.by_covs[block(rows, places)] = part[5]
            self.by_vectors[rows[:, None], :, places] = part[6].swapaxes(1, 2)

    def slopes(self, factor: Array | float) -> tuple[Array, Array]:
        """Times a factor for each box. Where that is 0, it does not matter that there are none."""
        each = np.reshape(factor, (-1, 1, 1))
        return np.where(each, self.by_covs, 0) * each, np.where(each, self.by_vectors, 0) * each

    def plus(self, other: Found) -> Found:
        """Of the sum of two probabilities that were estimated independently."""
        with np.errstate(invalid="ignore"):  # of two that are 0, or one that failed
            log = np.logaddexp(self.log, other.log)
            own, share = (np.nan_to_num(np.exp(each.log - log)) for each in (self, other))
        is_rougher = (self.method == "quadrature") | ~np.isin(other.method, SMOOTH)
        kept = np.where((own > _NOTABLE) | np.isnan(self.log), self.message, "")
        is_told = ((share > _NOTABLE) | np.isnan(other.log)) & (other.message != "")
        return Found(
            log,
            np.hypot(own * np.nan_to_num(self.error), share * np.nan_to_num(other.error)),
            self.samples + other.samples,
            np.where((own < _NEGLIGIBLE) | ((share > _NEGLIGIBLE) & is_rougher), other.method, self.method),
            np.where(is_told, other.message, kept),
            *map(np.add, self.slopes(own), other.slopes(share)),
        )

    def flipped(self) -> Found:
        """Of one minus each probability, which must be below 1."""
        rest = -np.expm1(self.log)
        odds = np.exp(self.log) / rest
        log = np.where(odds < 1, np.log1p(-np.exp(self.log)), np.log(rest))
        return Found(log, odds * self.error, self.samples, self.method, self.message, *self.slopes(-odds))

    def giving_way(self, better: Found, height: Array, by_height: tuple[Array, Array]) -> Found:
        """From `better` at a height of 0 to these at 1, so that the value stays smooth."""
        share = height**3 * (10 + height * (6 * height - 15))
        gap, slope = self.log - better.log, 30 * (height * (1 - height)) ** 2
        moved = (part * (gap * slope)[:, None, None] for part in by_height)
        slopes = map(np.add, map(np.add, self.slopes(share), better.slopes(1 - share)), moved)
        error = better.error + share * (self.error - better.error)
        return Found(better.log + share * gap, error, better.samples, better.method, better.message, *slopes)


def block(rows: Indices, places: Indices) -> tuple[Indices, Indices, Indices]:
    """The index of each of those matrices' entries between its own `places`."""
    return rows[:, None, None], places[:, :, None], places[:, None]


def impossible(count: int, size: int) -> Found:
    return Found.blank(count, size, -math.inf)
