"""The type of each whole column of points or examples: numbers, names, categories, dates or amounts."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile

import numpy as np
import pandas as pd

from gpexp.checks import Array
from gpexp.io.cells import BOUND, is_amount, is_date, name_key
from gpexp.io.gaps import Gaps, at_lines, far
from gpexp.io.tables import Table
from gpexp.io.totals import totals_in
from gpexp.words import listed

MOST_NUMBERED = 10  # categories that are numbers
_TEXTS_LOOKED_AT = 50
_MOST_TYPED = 1000  # as many different words in the first column are names, whatever follows
_LEAST_COUNTED = 5  # rows, for 1, 2, 3, … to be more than a few doses
_LEAST_UNTIED = 20  # steps, among which sorted whole measurements would have a tie
YEARS = range(1500, 2100)
_UNTITLED = re.compile(r"|Unnamed: .*")  # as R and pandas head their row names
_ID = re.compile(r"(?i:(.*[\W_])?(id|uid|identifier)|id[\W_].*|row[\W_]?names?|unnamed: .*)|.*[a-z]I[Dd]")
_COUNTER = re.compile(
    r"(?i)(index|row|record|serial|obs|case|subject|patient|participant|sample|run)?[\W_]?(id|n[or]|number|#)?\.?"
)
_CODE = re.compile(r"0\d{2,}|\d+E\d+|\d{16,}")  # as a number, it would lose its zeros, its letter or its end


@dataclass(frozen=True, eq=False)
class Column:
    table: Table
    place: int
    gaps: Gaps
    stated: str | None  # its kind, by the user's word or the file's
    numbers: Array  # NaN where a cell is none
    texts: list[str]  # empty if it holds only numbers

    @property
    def name(self) -> str:
        return self.table.names[self.place]

    def where(self, texts: Collection[str]) -> np.ndarray:
        return pd.Index(self.texts, object).isin(texts) if texts else np.zeros(len(self.numbers), bool)

    def error(self, where: np.ndarray, problem: str) -> ValueError:
        """About the first such cell."""
        row = int(where.argmax())
        cell = self.table.cell(row, self.place)[:60]
        return ValueError(
            f"line {self.table.line(row)}: {cell!r} in {self.table.where(self.place)} {problem}"
        )

    @cached_property
    def _words(self) -> Counter[str]:
        return Counter(self.texts[k] for k in np.flatnonzero(np.isnan(self.numbers)))

    @cached_property
    def _lacks_number(self) -> np.ndarray:
        return self.where(self.gaps.among_numbers(set(self._words), self.numbers)) | self.gaps.marks(
            self.numbers
        )

    @cached_property
    def is_gap(self) -> np.ndarray:
        is_text = self.kind in ("categories", "labels")
        return self.where(self.gaps.among_categories(set(self.texts))) if is_text else self._lacks_number

    @cached_property
    def is_word(self) -> np.ndarray:
        """Neither a number nor a gap among numbers."""
        return np.isnan(self.numbers) & ~self._lacks_number

    @cached_property
    def kind(self) -> str:
        """Numbers with a word among them are numbers: as categories, measurements would lose their order."""
        blank = self.gaps.among_categories(set(self._words))
        if self.stated or not (words := [text for text in self._words if text not in blank]):
            return self.stated or "numbers"
        count, sample = sum(map(self._words.__getitem__, words)), words[:: len(words) // _TEXTS_LOOKED_AT + 1]
        known = np.flatnonzero(~np.isnan(self.numbers) & ~self._lacks_number)
        numbers = self.numbers[
            [k for k in known if not self.texts[k].partition("E")[2].isdigit()]
        ]  # 3E1 is a name
        for kind, test in (("dates", is_date), ("amounts", is_amount)):
            if 2 * sum(map(test, sample)) > len(sample) and count >= len(numbers):
                return kind
        are_measured = len(set(numbers)) > MOST_NUMBERED or (numbers != numbers.round()).any()
        are_measured |= any(is_amount(text) or BOUND.fullmatch(text) for text in sample)
        if len(numbers) and (count < len(numbers) or are_measured):
            return "numbers"
        filled = [text for text in self.texts if text not in blank]
        return "names" if len(set(filled)) == len(filled) > 2 else "categories"

    @cached_property
    def whole_numbers(self) -> Array:
        """None, unless it holds nothing else but gaps."""
        parts = (
            x[np.isfinite(x)] for x in (self.numbers[:_TEXTS_LOOKED_AT], self.numbers)
        )  # the first is quick
        is_whole = self.kind == "numbers" and not any((x % 1).any() for x in parts)
        return self.numbers[np.isfinite(self.numbers)] if is_whole else np.empty(0)

    @cached_property
    def counts_rows(self) -> bool:
        """Up or down: mostly by ones, or in the first column unevenly, as where many rows are gone."""
        if len(steps := np.diff(self.whole_numbers)) < 2 or not (steps * steps[0] > 0).all():
            return False
        is_uneven = len(steps) >= _LEAST_UNTIED and self.place == 0 and np.diff(steps, 2).any()
        return bool(is_uneven or (abs(steps) == 1).mean() > 0.75)

    def values(self, flags: str = "") -> Array:
        """Its numbers, with NaN for a gap. The `flags` are those that would take it as it is."""
        where = self.table.where(self.place)
        if self.is_word.any():
            may_name = self.place == 0 and len(set(self.texts)) == len(self.texts)
            remedy = (
                f"; make them plain numbers, or give {flags} with its name"
                + ", or --row-names yes" * may_name
            )
            if not (what := {"dates": "a date", "amounts": "an amount"}.get(self.kind)):
                raise self.error(self.is_word, "is not a number" + remedy * bool(flags))
            row = int(self.is_word.argmax())
            problem = f"{where} has values like {self.texts[row]!r}, and {what} is not a number"
            raise ValueError(f"line {self.table.line(row)}: {problem}{remedy}")
        for row in np.flatnonzero(np.isinf(self.numbers) & ~self.is_gap).tolist():
            raise ValueError(f"line {self.table.line(row)}: a value is infinite, in {where}")
        return np.where(self.is_gap, np.nan, self.numbers) if self.is_gap.any() else self.numbers

    def refuse_code(self, known: Array | None = None, *, any_value: bool = True) -> None:
        """For a gap. New rows are judged with those that are `known`."""
        every = self.numbers if known is None else np.r_[self.numbers, known]
        code = self.gaps.code_in(every, any_value=any_value)
        if code is not None and (is_code := self.numbers == code).any():
            may_head = self.table.header is None and bool(is_code[0])
            raise self.error(is_code, far(code, every) + f"; or --header {self.table.line(0)}" * may_head)


def typed(table: Table, kinds: dict[int, str | None], gaps: Gaps) -> list[Column]:
    """The columns at those places, in that order. Categories and labels have no say in the decimal mark."""
    table.require_rectangle()
    counts = Counter(keys := list(map(name_key, table.names)))
    for key in (keys[k] for k in kinds if counts[keys[k]] > 1):
        raise ValueError(f"{counts[key]} columns are named {key!r}")
    places, as_text = sorted(kinds), {k for k, kind in kinds.items() if kind in ("categories", "labels")}
    numbers = table.numbers(places, table.decimal([k for k in places if k not in as_text]))
    if table.hints.totals != "keep" and (found := totals_in(numbers, lambda row: table.cell(row, 0))):
        if not table.hints.totals:
            doubt = f"{at_lines(table, found)} may be a total or a point, to judge by the other rows"
            raise ValueError(f"{doubt}; give --totals drop or --totals keep")
        table, numbers = replace(table, rows=np.delete(table.rows, found)), np.delete(numbers, found, axis=0)
    values = dict(zip(places, numbers.T, strict=True))
    odd = [k for k in places if k in as_text or np.isnan(values[k]).any()]
    texts = dict(zip(odd, table.grid.texts(table.rows, odd), strict=True))
    return [Column(table, k, gaps, kind, values[k], texts.get(k, [])) for k, kind in kinds.items()]


def read_columns(table: Table, label: int | None = None) -> tuple[list[Column], list[str]]:
    """All but those to ignore and the rows' names; and which those are, for the summary."""
    said, gaps = table.hints, Gaps.of(table.hints)
    stated = dict.fromkeys(table.find([*said.categorical, *table.grid.categorical]), "categories")
    stated |= dict.fromkeys(table.find(said.numeric), "numbers")
    ignored, named = table.find(said.ignore), [0] * bool(said.row_names)
    if table.header is not None and said.row_names is not False:
        named = (
            list(takewhile(lambda k: _UNTITLED.fullmatch(table.titles[k]), range(len(table.titles)))) or named
        )
    if len(table.rows) > _MOST_TYPED and said.row_names is None and 0 not in [*named, *stated, *ignored]:
        top = replace(table, rows=table.rows[:_MOST_TYPED], hints=replace(said, totals="keep"))
        named = [0] * (typed(top, {0: None}, gaps)[0].kind == "names")
    kinds = {k: stated.get(k) for k in range(len(table.titles)) if k not in [*ignored, *named, label]}
    columns = typed(table, kinds | ({} if label is None else {label: "labels"}), gaps)
    named += [
        c.place for c in columns if not c.stated and _names_rows(c, label is not None and len(kinds) > 1)
    ]
    titles = [table.where(k).removeprefix("column ") for k in named if k != label]
    more = [f"row names in column {listed(titles)}" * bool(titles)]
    more += [f"ignored {listed([table.names[k] for k in ignored])}" * bool(ignored)]
    return [column for column in columns if column.place == label or column.place not in named], more


def _names_rows(column: Column, is_feature: bool) -> bool:
    """Only the first column can. An identifier is refused elsewhere, and where it may be a measurement."""
    table, whole, is_first = column.table, column.whole_numbers, column.place == 0
    if is_first and table.hints.row_names is False:
        return False
    title, rows, top = table.titles[column.place], len(column.numbers), np.ones(1, bool)
    is_id, is_counter = bool(_ID.fullmatch(title)), is_first and bool(title and _COUNTER.fullmatch(title))
    is_distinct = len(set(column.texts) if column.is_word.any() else pd.unique(whole)) == rows > 2
    is_counted = is_counter and len(whole) > 0 and np.ptp(whole) == rows - 1
    if is_first and (column.kind == "names" or (is_distinct and (is_id or is_counted))):
        return True
    if column.kind == "names":
        problem = "is a name, but only the first column can name the rows; leave it out with --ignore"
        raise column.error(column.is_word, problem)
    if table.header is not None and not title:
        raise column.error(top, f"is under no name in the header; add one, or give --ignore {column.name!r}")
    if len(whole):
        may_count = column.counts_rows or (is_counter and is_distinct)
        may_count &= is_feature and rows >= _LEAST_COUNTED and not np.isin(whole, YEARS).all()
        has_codes = all(map(_CODE.fullmatch, table.texts(column.place, slice(_TEXTS_LOOKED_AT))))
        if is_id or may_count or (has_codes and (is_distinct or whole[0] > 2**53)):
            flags = "--row-names yes or --row-names no" if is_first else "--ignore or --numeric with its name"
            raise column.error(top, f"may be an identifier or a measurement; give {flags}")
    return False
