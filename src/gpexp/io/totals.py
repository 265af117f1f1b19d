"""Rows that sum up other rows. They are known by their values, and so in any language."""

import math
import re
from collections.abc import Callable, Iterator
from decimal import Decimal

import numpy as np

from gpexp.checks import Array

_TOTAL = re.compile(r"(?i)(grand |sub-?)?(totals?|sum)( *:)?")  # is refused even if it has not kept up
_CHANCE = 1e-3  # a row that would match by accident less often than this is no accident
_UNLIKE, _CENTRE, _MISS = 0.01, 0.2, 10  # its factors for an odd name, a centre, and a column that fails
_MOST_BELOW = 8  # rows of statistics under a table, as many as pandas' describe gives
_MOST_GROUPED, _MOST_COLUMNS, _ROWS_LOOKED_AT = 500, 50, 30
_SINGLE = 1e-6  # the rounding of a sum in single precision


def totals_in(values: Array, name: Callable[[int], str]) -> list[int]:
    """The places of such rows. `values` is NaN where a cell is no number; `name` gives a row's first cell."""
    columns = np.flatnonzero(np.isfinite(values[:_MOST_GROUPED]).sum(axis=0) > 2)[:_MOST_COLUMNS]
    last = len(values) - 1
    is_named = _TOTAL.fullmatch(name(last)) and name(last) not in map(name, range(min(last, _MOST_GROUPED)))
    found = [last] * bool(last and is_named)
    if len(columns):
        with np.errstate(all="ignore"):
            rows = _Rows(values if len(columns) == values.shape[1] else values[:, columns], name)
            found += (subtotals := list(rows.subtotals())) + rows.totals(subtotals)
    return sorted(set(found))


def _step(value: float) -> float:
    """The unit of its last digit that is not 0."""
    if not (np.isfinite(value) and value):
        return np.inf
    return float(Decimal(1).scaleb(int(Decimal(str(value)).normalize().as_tuple().exponent)))


def _tolerance(row: Array) -> Array:
    return np.minimum(list(map(_step, row)), 1) / 2 + _SINGLE * abs(row)


class _Rows:
    def __init__(self, values: Array, name: Callable[[int], str]) -> None:
        self.values, self.name, self.sample = values, name, values[:-1][:_ROWS_LOOKED_AT]
        self.steps = np.array([min(map(_step, column)) for column in self.sample.T])
        # The cells may be rounded, while their sum is of the exact numbers. Whole ones are exact.
        self.rounding = np.where(self.steps < 1, self.steps / 2, 0)

    def subtotals(self) -> Iterator[int]:
        """Each is of the rows since the last."""
        start = 0
        while len(group := self.values[start : start + _MOST_GROUPED]) > 3:
            sums, counts = np.nancumsum(group, axis=0)[:-1], np.isfinite(group).cumsum(axis=0)[:-1]
            slack = self.rounding * (1 + np.sqrt(counts)) + _SINGLE * abs(sums)
            is_near = (abs(group[1:] - sums) <= slack) | (abs(group[1:] - sums / counts) < 2 * self.rounding)
            is_most = 3 * is_near.sum(axis=1) >= 2 * np.isfinite(group[1:]).sum(axis=1).clip(1)
            for k in (np.flatnonzero(is_most[2:]) + 3).tolist():
                if self.chance(start + k, group[:k], sums[k - 1], counts[k - 1]) * len(group) < _CHANCE:
                    yield (start := start + k + 1) - 1
                    break
            else:
                return

    def totals(self, subtotals: list[int]) -> list[int]:
        """The last few rows, or the first: beside a sum or a mean, there may be other statistics."""
        data = np.delete(self.values, subtotals, axis=0) if subtotals else self.values
        is_known, places = np.isfinite(data), np.delete(np.arange(len(self.values)), subtotals)
        sums, counts = data.sum(axis=0, where=is_known), is_known.sum(axis=0)
        below = [(slice(-k, None), slice(-k)) for k in range(1, min(_MOST_BELOW, len(data) - 2) + 1)]
        for apart, rest in [*below, (slice(1), slice(1, None))]:
            moments = sums - np.nansum(data[apart], axis=0), counts - is_known[apart].sum(axis=0)
            rows = places[apart].tolist()
            if found := [k for k in rows if self.chance(k, data[rest], *moments) * len(rows) ** 2 < _CHANCE]:
                found += [k for k in rows if self.is_statistic(self.values[k], data[rest])]
                if rows[0] in found:
                    return found
        return []

    def chance(self, place: int, rest: Array, sums: Array, counts: Array) -> float:
        """That a row of data would come as near to the sums or the means of the rest."""
        tolerance, is_filled = _tolerance(row := self.values[place]), np.isfinite(self.values[place])
        is_sum = abs(row - sums) <= tolerance + self.rounding * np.sqrt(counts)
        is_mean = abs(row - sums / counts) <= tolerance + self.rounding / np.sqrt(counts)
        if 2 * (is_match := is_filled & (is_sum | is_mean)).sum() < max(is_filled.sum(), 1):
            return 1
        is_exact, is_centre = {}, False  # by the chance of each column, so that its copies count once
        for k in np.flatnonzero(is_match & (counts > 1)):
            value, step, x = row[k], self.steps[k], rest[np.isfinite(rest[:, k]), k]
            if value in x or (is_sum[k] and abs(value - 2 * x[-1] + x[-2]) <= 3 * tolerance[k]):
                continue  # no surprise: a level that recurs, or 3 after 0, 1, 2
            if abs(value - (x.min() + x.max()) / 2) <= tolerance[k] / 10:
                is_centre = True  # of a design, whose inputs are all at their means at once
                continue
            error, spread = abs(value - (sums[k] if is_sum[k] else x.mean())), max(x.std(), step / 2)
            density = 1 / (np.pi * spread * (1 + ((value - x.mean()) / spread) ** 2))  # Cauchy's
            if (chance := density * max(min(step, _step(value)), 2 * error)) < 0.1:
                is_exact[chance] = not is_sum[k] or error < min(step, 1) / 2 + _SINGLE * abs(value)
        if not (is_unlike := self.is_unlike(place)) and (len(rest) < 3 or [*is_exact.values()] == [False]):
            return 1  # in a series that doubles, each is nearly the sum of those before
        misses = float(is_filled.sum() - is_match.sum())
        return math.prod(is_exact) * _MISS**misses * _CENTRE**is_centre * _UNLIKE**is_unlike

    def is_unlike(self, place: int) -> bool:
        """Whether its name is empty, has no digit where the others do, or is English for a statistic."""
        own, others = self.name(place), [self.name(k) for k in range(len(self.sample)) if k != place]
        if own in others or re.search(r"\d", own):
            return False
        are_numbered = 2 * sum(bool(re.search(r"\d", name)) for name in others) > len(others)
        return are_numbered or own.lower() in ("", "mean", "average", "all") or bool(_TOTAL.fullmatch(own))

    def is_statistic(self, row: Array, rest: Array) -> bool:
        matches = []
        for value, tolerance, column in zip(row, _tolerance(row) + self.rounding, rest.T, strict=True):
            if np.isfinite(value) and len(x := column[np.isfinite(column)]) > 1:
                spreads = x.std(), x.std(ddof=1), x.var(), x.var(ddof=1), x.std(ddof=1) / len(x) ** 0.5
                known = np.r_[len(x), x.sum(), x.mean(), spreads, np.quantile(x, np.linspace(0, 1, 5))]
                matches.append(abs(known - value) <= tolerance)
        return bool(matches) and bool(np.all(matches, axis=0).any())
