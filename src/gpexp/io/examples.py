"""Labelled examples from a user's table: a header, a column of labels, and numeric or text features."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpexp.checks import Array
from gpexp.io.categories import Categories, categories_of, holds_numbers
from gpexp.io.cells import name_key
from gpexp.io.encoding import Encoding
from gpexp.io.gaps import Gaps, at_lines
from gpexp.io.sheets import Sheet, read_sheet
from gpexp.io.summaries import counter_note, listed
from gpexp.io.tables import MOST_ROWS, Hints, Row, naming
from gpexp.words import counted

_MOST_CATEGORIES = 100


@dataclass(frozen=True)
class Examples:
    values: Array  # of the rows to learn from, as `Encoding.values` gives them
    labels: list[str]
    encoding: Encoding
    gaps: Gaps
    all_values: Array  # with the rows that were dropped
    summary: str
    notes: list[str]  # what was decided on the user's behalf

    @property
    def X(self) -> Array:
        return self.encoding.features(self.values)


class _Features:
    """Sorts the columns into numbers, categories and row names, and finds the gaps in each."""

    def __init__(self, sheet: Sheet, gaps: Gaps, keep_case: bool | None) -> None:
        self.sheet, self.gaps, self.keep_case = sheet, gaps, keep_case
        self.blanks: dict[str, set[str]] = {}  # of each feature
        self.numeric: set[str] = set()
        self.row_names: list[str] = []
        self.notes: list[str] = []

    def add(self, place: int, name: str, is_categorical: bool) -> None:
        stated = self.sheet.table.hints.row_names if place == 0 else None
        if stated or (stated is None and (not name or name.startswith("Unnamed: "))):
            self.row_names.append(str(place + 1))
            return
        blank = self.gaps.among_categories(set(self.sheet.texts(name)))
        if not (cells := _filled(self.sheet, name, blank)) and self.gaps.policy:
            self.notes.append(f"column {name!r} has no values, and is left out")
        elif not is_categorical and self._holds_numbers(name, cells):
            self.numeric.add(name)
            self.blanks[name] = self.gaps.among_numbers(set(self.sheet.texts(name)))
        elif not is_categorical and stated is None and self._are_names(name, cells):
            self.row_names.append(repr(name))
        else:
            self.blanks[name] = blank

    def _holds_numbers(self, name: str, cells: list[Row]) -> bool:
        """A word such as unknown is a gap where it cannot be a category."""
        try:
            return holds_numbers(name, cells)
        except ValueError:
            blank = self.gaps.among_numbers(set(self.sheet.texts(name)))
            if holds_numbers(name, _filled(self.sheet, name, blank)):
                return True
            raise

    def _are_names(self, name: str, cells: list[Row]) -> bool:
        return len(categories_of(name, cells, self.keep_case).spellings) == len(cells) > 2

    def encoding(self, kept: Sheet) -> Encoding:
        """Only the rows to learn from give categories."""
        columns: dict[str, Categories | None] = {}
        for name, blank in self.blanks.items():
            if not (cells := _filled(kept, name, blank)):
                self.notes.append(f"column {name!r} has no values in rows with a label, and is left out")
            elif name in self.numeric:
                columns[name] = None
            else:
                columns[name] = categories = categories_of(name, cells, self.keep_case)
                if (count := len(categories.spellings)) > _MOST_CATEGORIES:
                    raise ValueError(
                        f"column {name!r} has over {_MOST_CATEGORIES} different texts; leave it out"
                    )
                self.notes += [f"column {name!r} is text, with {count} categories", *categories.notes]
                self.notes += self.gaps.doubts(name, categories.spellings.values())
        return Encoding(columns)


def _filled(sheet: Sheet, name: str, blank: set[str]) -> list[Row]:
    return sheet.column(name, set(sheet.texts(name)) - blank)


def read_examples(
    path: Path,
    target: str,
    ignore: Sequence[str] = (),
    decimal: str | None = None,
    *,
    most: int = MOST_ROWS,
    categorical: Sequence[str] = (),
    keep_case: bool | None = None,
    missing: str | None = None,
    missing_value: Sequence[str | float] = (),
    not_missing: Sequence[str] = (),
    **hints: Any,
) -> Examples:
    """Of at most `most` rows. The `categorical` columns hold categories, whatever they look like."""
    gaps = Gaps(missing, tuple(map(str, missing_value)), tuple(not_missing))
    with naming(path):
        sheet = read_sheet(path, [target, *ignore, *categorical], Hints(decimal, **hints), most)
        sheet.refuse_twins(sheet.header.cells)
        features = _Features(sheet, gaps, keep_case)
        for place, name in enumerate(sheet.header.cells):
            if name_key(name) not in map(name_key, (target, *ignore)):
                features.add(place, name, name_key(name) in map(name_key, categorical))
        kept, about_gaps = _to_learn_from(sheet, target, features.blanks, gaps)
        if not (encoding := features.encoding(kept)).columns:
            raise ValueError(f"it has no feature column beside {target!r}")
        notes = sheet.table.notes + features.notes
        if sheet.header.first in encoding.columns:
            notes += counter_note(sheet.table, sheet.rows)
        classes = categories_of(target, _filled(kept, target, set()), keep_case)
        more = (
            f"row names in column {listed(features.row_names)}" * bool(features.row_names),
            f"ignored {listed(ignore)}" * bool(ignore),
        )
        about_gaps += _lost(sheet, Encoding(encoding.columns | {target: classes}), gaps)
        values, lines = encoding.values(sheet, features.blanks), {row.line for row in kept.rows}
        return Examples(
            values[[row.line in lines for row in sheet.rows]],
            [classes.spellings[classes.key(text)] for text in kept.texts(target)],
            encoding,
            gaps,
            values,
            sheet.summary([*encoding.columns, target], *more),
            notes + classes.notes + gaps.doubts(target, classes.spellings.values()) + about_gaps,
        )


def _lost(sheet: Sheet, encoding: Encoding, gaps: Gaps) -> list[str]:
    """Notes on the categories and classes that went with the dropped rows."""
    return [
        f"only dropped rows have {listed(sorted(map(repr, lost)))} in column {name!r}"
        for name in encoding.columns
        if (lost := encoding.unseen(sheet, name) - gaps.among_categories(set(sheet.texts(name))))
    ]


def _to_learn_from(
    sheet: Sheet, target: str, blanks: dict[str, set[str]], gaps: Gaps
) -> tuple[Sheet, list[str]]:
    """The rows that stay, and the notes. A label is never imputed."""
    blanks = blanks | {target: gaps.among_categories(set(sheet.texts(target)))}
    gaps.require_policy(found := {name: sheet.column(name, blank) for name, blank in blanks.items()})
    if gaps.policy == "drop":
        notes = gaps.report(found, len(sheet.rows))
        kept = sheet.without({cell.line for cells in found.values() for cell in cells})
    else:
        kept = sheet.without(lines := {cell.line for cell in found[target]})
        notes = [f"dropped {counted(len(lines), 'row')} without a label ({at_lines(lines)})"] * bool(lines)
        notes += gaps.report({name: kept.column(name, blanks[name]) for name in blanks}, len(kept.rows))
    if not kept.rows:
        raise ValueError(f"no row is left to learn from: {notes[0]}")
    return kept, notes
