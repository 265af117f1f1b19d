"""Labelled examples from a user's table: a header, a column of labels, and numeric or text features."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpexp.checks import Array
from gpexp.io.categories import Categories, categories_of, holds_numbers
from gpexp.io.cells import BETWEEN, is_missing, name_key
from gpexp.io.summaries import counter_note, listed, summary
from gpexp.io.tables import MOST_ROWS, MOST_TITLES, Hints, Row, Table, naming, read_table, too_many

_MOST_CATEGORIES = 100


@dataclass(frozen=True)
class _Sheet:
    table: Table
    header: Row
    rows: list[Row]
    cells: dict[str, tuple[str, ...]]  # by the key of the column's name

    def column(self, name: str) -> list[Row]:
        cells = [Row(row.line, cell) for row, cell in zip(self.rows, self.cells[name_key(name)], strict=True)]
        if gap := next((cell for cell in cells if is_missing(cell.text)), None):
            raise ValueError(
                f"line {gap.line}: column {name!r} has no value ({gap.text!r}); fill it in or drop the row"
            )
        return cells

    def summary(self, names: Sequence[str], *more: str) -> str:
        return summary(self.table, self.header, self.rows, len(names), names, *more)


class Features(NamedTuple):
    X: Array
    summary: str
    notes: list[str]


@dataclass(frozen=True)
class Encoding:
    """The feature columns, with the categories of each that holds text."""

    columns: dict[str, Categories | None]

    def read(self, path: Path, decimal: str | None = None, **hints: Any) -> Features:
        """Another file's features, found by name. Its other columns are ignored."""
        with naming(path):
            sheet = _sheet(path, list(self.columns), Hints(decimal, **hints), MOST_ROWS)
            keys = set(map(name_key, self.columns))
            others = [name for name in sheet.header.cells if name_key(name) not in keys]
            text = sheet.summary(
                list(self.columns), "matched by name", f"ignored {listed(others)}" * bool(others)
            )
            return Features(self.apply(sheet), text, sheet.table.notes)

    def apply(self, sheet: _Sheet) -> Array:
        features = {}
        if numeric := [name for name, categories in self.columns.items() if categories is None]:
            by_row = zip(*map(sheet.column, numeric), strict=True)
            values = sheet.table.numbers([cells[0].holding(cell.text for cell in cells) for cells in by_row])
            if not (finite := np.isfinite(values).all(axis=1)).all():
                raise ValueError(f"line {sheet.rows[finite.argmin()].line}: a feature is infinite")
            features = dict(zip(numeric, values.T, strict=True))
        for name, categories in self.columns.items():
            if categories is not None:
                features[name] = _indicators(name, sheet.column(name), categories)
        return np.column_stack([features[name] for name in self.columns])


def _indicators(name: str, cells: list[Row], categories: Categories) -> Array:
    """Two categories need only one."""
    places = {key: place for place, key in enumerate(categories.spellings)}
    codes = [places.get(categories.key(cell.text), -1) for cell in cells]
    if -1 in codes:
        line, text = cells[codes.index(-1)]
        raise ValueError(f"line {line}: {text!r} in column {name!r} is not in the training data")
    return np.eye(len(places))[codes, len(places) <= 2 :]


@dataclass(frozen=True)
class Examples:
    X: Array
    labels: list[str]
    encoding: Encoding
    summary: str
    notes: list[str]  # what was decided on the user's behalf


def read_examples(
    path: Path,
    target: str,
    ignore: Sequence[str] = (),
    decimal: str | None = None,
    *,
    most: int = MOST_ROWS,
    categorical: Sequence[str] = (),
    keep_case: bool | None = None,
    **hints: Any,
) -> Examples:
    """Of at most `most` rows. The `categorical` columns hold categories, whatever they look like."""
    with naming(path):
        sheet = _sheet(path, [target, *ignore, *categorical], Hints(decimal, **hints), most)
        columns: dict[str, Categories | None] = {}
        notes, labels = list(sheet.table.notes), []
        for k, name in enumerate(sheet.header.cells):
            if name_key(name) in map(name_key, (target, *ignore)):
                continue
            stated = sheet.table.hints.row_names if k == 0 else None
            if stated or (stated is None and (not name or name.startswith("Unnamed: "))):
                labels.append(str(k + 1))
                continue
            is_categorical = name_key(name) in map(name_key, categorical)
            if not is_categorical and holds_numbers(name, sheet.column(name)):
                columns[name] = None
                continue
            categories = categories_of(name, sheet.column(name), keep_case)
            count = len(categories.spellings)
            if count == len(sheet.rows) > 2 and not is_categorical and stated is None:
                labels.append(repr(name))
            elif count > _MOST_CATEGORIES:
                raise ValueError(f"column {name!r} has over {_MOST_CATEGORIES} different texts; leave it out")
            else:
                columns[name] = categories
                notes += [f"column {name!r} is text, with {count} categories", *categories.notes]
        if not columns:
            raise ValueError(f"it has no feature column beside {target!r}")
        if sheet.header.first in columns:
            notes += counter_note(sheet.table, sheet.rows)
        encoding, cells = Encoding(columns), sheet.column(target)
        classes = categories_of(target, cells, keep_case)
        more = (
            f"row names in column {listed(labels)}" * bool(labels),
            f"ignored {listed(ignore)}" * bool(ignore),
        )
        return Examples(
            encoding.apply(sheet),
            [classes.spellings[classes.key(cell.text)] for cell in cells],
            encoding,
            sheet.summary([*columns, target], *more),
            notes + classes.notes,
        )


def _sheet(path: Path, names: Sequence[str], hints: Hints, most: int) -> _Sheet:
    table = read_table(path, hints, most, "rows", comments=False)
    if hints.header == 0:
        raise ValueError("a table of examples needs a header")
    if len(names) == 1 and table.may_be_one_column(table.rows) and table.rows[-1:]:
        single = table.as_one_column()
        if any(name_key(row.text) == name_key(names[0]) for row in single.rows[:MOST_TITLES]):
            table = single
    index = _header(table, names)
    header = table.rows[index]
    rows = [row for row in table.rows[index + 1 :] if row.text != header.text]  # as in files that were joined
    if not rows:
        raise ValueError("it has a header but no rows")
    if len(rows) > most:
        raise too_many(most, "rows")
    if all(row.width == header.width + 1 for row in rows):  # R leaves its row names without a title
        header = Row(header.line, BETWEEN + header.text)
    if odd := next((row for row in rows if row.width != header.width), None):
        raise ValueError(f"line {odd.line} has {odd.width} cells but the header has {header.width}")
    keys = [name_key(name) for name in header.cells]
    key, count = Counter(keys).most_common(1)[0]
    if count > 1:
        raise ValueError(f"{count} columns are named {key!r}")
    columns = zip(*(row.cells for row in rows), strict=True)
    return _Sheet(table, header, rows, dict(zip(keys, columns, strict=True)))


def _header(table: Table, names: Sequence[str]) -> int:
    """The row that has all the names. A title may have them too, but not in as many cells as the rows."""
    stated, wanted = table.stated_header(), set(map(name_key, names))
    top = range(min(len(table.rows), MOST_TITLES)) if stated is None else [stated]
    found = {k: wanted & set(map(name_key, table.rows[k].cells)) for k in top}
    if not (complete := [k for k in top if found[k] == wanted]):
        closest = max(found.values(), key=len, default=set())
        missing = [name for name in names if name_key(name) not in closest]
        raise ValueError(f"no header row has a column named {', '.join(map(repr, missing))}")
    width = table.rows[-1].width
    return next((k for k in complete if 0 <= width - sum(map(bool, table.rows[k].cells)) <= 1), complete[0])
