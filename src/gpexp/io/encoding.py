"""From the named columns of a table to numbers: a column's own, or the place of a category."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpexp.checks import Array
from gpexp.io.categories import Categories
from gpexp.io.cells import is_number, name_key
from gpexp.io.gaps import Gaps
from gpexp.io.sheets import Sheet, read_sheet
from gpexp.io.summaries import listed
from gpexp.io.tables import MOST_ROWS, Hints, naming

Blanks = Mapping[str, set[str]]  # for each column, the texts in it that are gaps


class NewRows(NamedTuple):
    values: Array
    summary: str
    notes: list[str]


@dataclass(frozen=True)
class Encoding:
    """The feature columns, with the categories of each that holds text."""

    columns: dict[str, Categories | None]

    def read(self, path: Path, gaps: Gaps, decimal: str | None = None, **hints: Any) -> NewRows:
        """Another file's features, found by name. Its other columns are ignored."""
        with naming(path):
            names = list(self.columns)
            sheet = read_sheet(path, names, Hints(decimal, **hints), MOST_ROWS, bool(gaps.policy))
            sheet.refuse_twins(names)
            blanks = {name: self._gaps_in(sheet, name, gaps) for name in names}
            gaps.require_policy(found := {name: sheet.column(name, blanks[name]) for name in names})
            for name in names:
                self._refuse_unseen(sheet, name, blanks[name])
            keys = set(map(name_key, names))
            others = [name for name in sheet.header.cells if name_key(name) not in keys]
            text = sheet.summary(names, "matched by name", f"ignored {listed(others)}" * bool(others))
            notes = sheet.table.notes + gaps.report(found, len(sheet.rows))
            return NewRows(self.values(sheet, blanks), text, notes)

    def unseen(self, sheet: Sheet, name: str) -> set[str]:
        """The texts in a column of categories that are none of them."""
        categories = self.columns[name]
        if categories is None:
            return set()
        return {text for text in set(sheet.texts(name)) if categories.key(text) not in categories.spellings}

    def _gaps_in(self, sheet: Sheet, name: str, gaps: Gaps) -> set[str]:
        """What was a category in training stays one, unless the user names it."""
        texts = set(sheet.texts(name))
        if self.columns[name] is None:
            return gaps.among_numbers(texts)
        return (gaps.among_categories(texts) & self.unseen(sheet, name)) | gaps.marked(texts)

    def _refuse_unseen(self, sheet: Sheet, name: str, blank: set[str]) -> None:
        if (categories := self.columns[name]) and (
            cells := sheet.column(name, self.unseen(sheet, name) - blank)
        ):
            (line, text), others = cells[0], list(map(repr, Counter(cell.text for cell in cells)))[1:]
            raise ValueError(
                f"line {line}: {text!r} in column {name!r} is not in the training data"
                + f" (nor {listed(others)})" * bool(others)
                + f", which has {listed(list(categories.spellings.values()))}; "
                f"to take it for a gap, give --missing-value {text!r} with --missing"
            )

    def values(self, sheet: Sheet, blanks: Blanks) -> Array:
        """A column for each of the table's. A gap, or a category that is not known, is NaN."""
        found = {}
        if numeric := [name for name, categories in self.columns.items() if categories is None]:
            texts = (
                ["0" if text in blanks[name] else text for text in sheet.texts(name)] for name in numeric
            )
            rows = [row.holding(cells) for row, *cells in zip(sheet.rows, *texts, strict=True)]
            try:
                numbers = sheet.table.numbers(rows)
            except ValueError:
                _name_the_column(sheet, numeric, blanks)
                raise
            if not (finite := np.isfinite(numbers).all(axis=1)).all():
                raise ValueError(f"line {sheet.rows[finite.argmin()].line}: a feature is infinite")
            found = dict(zip(numeric, numbers.T, strict=True))
        for name, categories in self.columns.items():
            column, blank = sheet.texts(name), blanks[name]
            if categories is not None:
                places = {key: float(place) for place, key in enumerate(categories.spellings)}
                codes = {text: places.get(categories.key(text), np.nan) for text in set(column)}
                found[name] = np.array([codes[text] for text in column])
            found[name][[text in blank for text in column]] = np.nan
        return np.column_stack([found[name] for name in self.columns])

    def features(self, values: Array) -> Array:
        """With indicators in place of categories. A gap is NaN in all of them."""
        pairs = zip(values.T, self.columns.values(), strict=True)
        return np.column_stack(
            [column if c is None else indicators(column, np.arange(len(c.spellings))) for column, c in pairs]
        )


def _name_the_column(sheet: Sheet, numeric: list[str], blanks: Blanks) -> None:
    for name in numeric:
        if cells := sheet.column(
            name, {t for t in set(sheet.texts(name)) - blanks[name] if not is_number(t)}
        ):
            line, text = cells[0]
            raise ValueError(f"line {line}: {text[:60]!r} in column {name!r} is not a number") from None


def indicated(categories: Any) -> Any:
    """Those that get an indicator: two categories need only one."""
    return categories[1:] if len(categories) <= 2 else categories


def indicators(codes: Array, categories: np.ndarray) -> Array:
    return np.where(np.isnan(codes[:, None]), np.nan, codes[:, None] == indicated(categories))
