"""Which cells of a column have no value, and what is said about them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Self

import numpy as np

from gpexp.checks import Array
from gpexp.io.cells import GAP_WORD, MISSING, WRITTEN_GAP, finder, is_gap, readings
from gpexp.io.grid import Hints
from gpexp.io.tables import Table
from gpexp.words import counted, listed

POLICIES = ("impute", "drop")

_SIGNS = re.compile(r"[-–—−+]+")
# The digits of the usual codes: 999, 9998, 999.25 and the ends of integer types; 99, 88 and -9.
_LONG_CODE = re.compile(r"-?(99+[6-9]|99925|888+|777+|3276[78]|65535|214748364[78])")
_SHORT_CODE = re.compile(r"-?(9[7-9]|88|77)|-[7-9]")
# How far from the rest, in their ranges. With these, few of R's data sets that have no code raise an alarm.
_FAR_LONG_CODE, _FAR_CODE, _FAR = 0.5, 3, 20
_ENOUGH, _MANY = 5, 20  # different values, to say what their range is: roughly, and well
_SAMPLE = 1000


@dataclass(frozen=True)
class Gaps:
    """What the user has said about them."""

    policy: str | None = None  # one of POLICIES; without one, a gap is an error
    markers: tuple[str, ...] = ()  # further texts that are gaps, such as -999
    values: tuple[str, ...] = ()  # texts that are not, such as NA for North America

    @classmethod
    def of(cls, hints: Hints) -> Self:
        return cls(hints.missing, tuple(map(str, hints.missing_value)), tuple(map(str, hints.not_missing)))

    def among_categories(self, texts: set[str]) -> set[str]:
        """Without a policy, only the plainest spellings. Beside + or ++, a dash is a test's result."""
        found = set(filter(MISSING.fullmatch, texts))
        if self.policy:
            signs = set(filter(_SIGNS.fullmatch, texts))
            found |= set(filter(WRITTEN_GAP.fullmatch, texts - signs if "+" in "".join(signs) else texts))
        return (found - _spelt_as(self.values, found)) | self.marked(texts)

    def among_numbers(self, words: set[str], numbers: Array) -> set[str]:
        """Of a column's texts that are no numbers. Beside counts such as 1 and 2, none and nil may mean 0."""
        found = set(filter(is_gap, words))
        if found and len(known := numbers[~np.isnan(numbers)]) and np.isin(known, range(10)).all():
            found = {text for text in found if text.lower() not in ("none", "nil")}
        return (found - _spelt_as(self.values, found)) | self.marked(words)

    def marked(self, texts: set[str]) -> set[str]:
        return _spelt_as(self.markers, texts)

    def marks(self, numbers: Array) -> np.ndarray:
        return np.isin(numbers, _numbers(self.markers))

    def doubts(self, name: str, categories: Iterable[str]) -> list[str]:
        """For a category that may have been meant as a gap."""
        texts = set(filter(GAP_WORD.fullmatch, categories)) if self.policy else set()
        return [
            f"{text!r} in column {name!r} is a category; if it marks a gap, give --missing-value {text!r}"
            for text in sorted(texts - _spelt_as(self.values, texts))
        ]

    def report(self, table: Table, found: dict[int, np.ndarray]) -> list[str]:
        """`found` has the gaps of each column. Without a policy, they are an error."""
        if not (found := {column: where for column, where in found.items() if where.any()}):
            return []
        cells, rows = int(np.sum([*found.values()])), np.flatnonzero(np.any([*found.values()], axis=0))
        if not self.policy:
            row, column = min((int(where.argmax()), column) for column, where in found.items())
            cell = table.cell(row, column)
            problem = f"line {table.line(row)}: {table.where(column)} has no value ({cell!r})"
            more = f", and there {'is' if cells == 2 else 'are'} {counted(cells - 1, 'more gap')}"
            raise ValueError(problem + more * (cells > 1) + "; give --missing impute or --missing drop")
        done = f"imputed {counted(cells, 'cell')} in {counted(len(rows), 'row')}"
        if self.policy == "drop":
            done = f"dropped {len(rows):,} of {counted(len(table.rows), 'row')} ({at_lines(table, rows)})"
        columns = [f"{table.names[column]} ({where.sum():,})" for column, where in found.items()]
        written = {repr(text) for column, where in found.items() for text in table.texts(column, where)}
        return [f"{done}, for gaps in {listed(columns)}; they are written {listed(sorted(written))}"]

    def code_in(self, numbers: Array, *, any_value: bool) -> float | None:
        """One that stands so far from the rest that it may mark a gap, however many rows have it.

        One of the usual codes, or with `any_value` also another that a long tail would not explain.
        """
        some = np.unique(numbers[:_SAMPLE][np.isfinite(numbers[:_SAMPLE])])[1:-1]
        if len(some) > _MANY and not self.markers:  # which mostly spares the sorting of a long column
            ends = float(np.nanmin(numbers)), float(np.nanmax(numbers))
            if not any(_is_usual(end) or _distance(end, some) > _FAR for end in ends):
                return None
        distinct, counts = np.unique(numbers, return_counts=True)
        is_kept = np.isfinite(distinct) & ~np.isin(distinct, _numbers(self.markers))
        distinct, counts = distinct[is_kept], counts[is_kept]
        low, high = (len(list(takewhile(_is_usual, end))) for end in (distinct, distinct[::-1]))
        stated, rest = _numbers(self.values), distinct[low : len(distinct) - high]
        for k in [*range(low), *range(-1, -high - 1, -1)] if len(rest) else ():
            value, is_long = distinct[k], bool(_LONG_CODE.fullmatch(_digits(distinct[k])))
            far = (
                _FAR_LONG_CODE
                if is_long and (value < -99 or (value > 99 and len(rest) >= _MANY))
                else _FAR_CODE
            )
            is_far = _distance(value, rest) > far and (len(rest) > 1 or (is_long and value < 0))
            is_telling = value <= -99 or (counts[k] > 1 and len(rest) > _ENOUGH)  # as the only negative one
            if (is_far or (value < 0 <= rest[0] and is_telling)) and value not in stated:
                return value
        rest = distinct[1:-1]
        for k in (0, -1) if any_value and len(rest) >= _ENOUGH else ():
            if _distance(value := distinct[k], rest) > _FAR and value not in stated:
                is_round = value % 1 == 0 and ((rest % 1).any() or len(_digits(abs(value)).rstrip("0")) < 2)
                if counts[k] > 1 or is_round or value < 0 <= rest[0]:
                    return value
        return None


def far(code: float, numbers: Array) -> str:
    rest, text = numbers[np.isfinite(numbers) & (numbers != code)], str(code).removesuffix(".0")
    return (
        f"is far from the other values, {rest.min():g} to {rest.max():g}; if it marks a gap, give "
        f"--missing-value {text} with --missing drop, and if not, --not-missing {text}"
    )


def at_lines(table: Table, rows: Iterable[int]) -> str:
    lines = [str(table.line(row)) for row in rows]
    return f"line{'s' * (len(lines) > 1)} {listed(lines, 5)}"


def _digits(value: float) -> str:
    return f"{value:.15g}".replace(".", "") if abs(value) > 1 else "0"


def _is_usual(value: float) -> bool:
    digits = _digits(value)
    return bool(_LONG_CODE.fullmatch(digits) or (float(value).is_integer() and _SHORT_CODE.fullmatch(digits)))


def _distance(value: float, rest: Array) -> float:
    return max(rest[0] - value, value - rest[-1]) / (rest[-1] - rest[0] or abs(rest[0]) or 1)


def _numbers(texts: Sequence[str]) -> list[float]:
    return [value for text in texts for value in list(readings(text).values())[:1]]


def _spelt_as(given: Sequence[str], texts: set[str]) -> set[str]:
    find = finder(given)
    return {text for text in texts if find(text) is not None} if given else set()
