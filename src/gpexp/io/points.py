"""Input points from a user's file: one a row, with or without a header."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpexp.checks import Array, points
from gpexp.io.arrays import is_array, read_array
from gpexp.io.cells import is_missing, is_number, name_key
from gpexp.io.layouts import Layout, find_layout
from gpexp.io.summaries import counter_note, listed, summary
from gpexp.io.tables import MOST_ROWS, Hints, Row, naming, read_table, too_many


class Columns(NamedTuple):
    names: list[str] | None
    values: Array
    summary: str
    notes: list[str]  # other readings, and the flags that choose them
    not_found: tuple[str, ...] = ()  # of the columns to ignore

    def place(self, name: str) -> int:
        if name_key(name) not in (keys := [name_key(own) for own in self.names or []]):
            raise ValueError(f"there is no column of numbers named {name!r}")
        return keys.index(name_key(name))

    def ordered_as(self, names: Sequence[str] | None) -> Array:
        """By name where both files have a header, and otherwise as they stand."""
        if names is None or self.names is None:
            return self.values
        return self.values[:, [self.place(name) for name in names]]


def read_points(
    path: Path,
    ignore: Sequence[str] = (),
    decimal: str | None = None,
    *,
    names: Sequence[str] = (),
    most: int = MOST_ROWS,
    **hints: Any,
) -> Columns:
    """`names` that the file is expected to have tell its header from a title."""
    with naming(path):
        if is_array(path):
            values, text, notes = read_array(path, Hints(decimal, **hints), most, "points")
            return Columns(None, points("the array", values), text, notes, tuple(ignore))
        table = read_table(path, Hints(decimal, **hints), most, "rows")
        layout = find_layout(table, [*names, *ignore])
        if len(layout.body) > most:
            raise too_many(most, "rows")
        return _columns(layout, ignore)


def _columns(layout: Layout, ignore: Sequence[str]) -> Columns:
    table, header, rows, notes = layout
    width = (header or rows[0]).width
    if odd := next((row for row in rows if row.width != width), None):
        raise ValueError(f"line {odd.line} has {odd.width} cells where {width} are expected")
    titles = header.cells if header else []
    keys = [name_key(title) for title in titles]
    if len(set(keys)) < len(keys):
        raise ValueError(f"two columns are named {max(keys, key=keys.count)!r}")

    kept, labels, ignored = [], [], []
    for k in range(width):
        if header and keys[k] in map(name_key, ignore):
            ignored.append(titles[k])
        elif _holds_names(layout, k):
            labels.append(repr(titles[k]) if header and titles[k] else str(k + 1))
        else:
            kept.append(k)
    if not kept:
        raise ValueError("it has no column of numbers")
    if kept[0] == 0 and len(kept) > 1:
        notes += counter_note(table, rows)

    values = table.numbers(rows if len(kept) == width else [_only(row, kept) for row in rows])
    if not (finite := np.isfinite(values).all(axis=1)).all():
        raise ValueError(f"line {rows[finite.argmin()].line}: a value is infinite")
    names = [titles[k] for k in kept] if header else None
    more = (
        f"row names in column {listed(labels)}" * bool(labels),
        f"ignored {listed(ignored)}" * bool(ignored),
    )
    not_found = tuple(name for name in ignore if name_key(name) not in keys)
    return Columns(names, values, summary(table, header, rows, len(kept), names, *more), notes, not_found)


def _only(row: Row, columns: list[int]) -> Row:
    return row.holding(map(row.cells.__getitem__, columns))


def _holds_names(layout: Layout, column: int) -> bool:
    """As a column without a title does, or one of distinct words; but not amounts such as $5 or 12%."""
    table, header, rows, _ = layout
    title = header.cells[column] if header else None
    if column == 0 and table.hints.row_names is not None:
        return table.hints.row_names
    if title is not None and (not title or title.startswith("Unnamed: ")):
        return True
    if rows[0].width == 1 or any(is_number(row.cells[column]) for row in rows):
        return False
    cells = [row.cells[column] for row in rows]
    if len(set(cells)) == len(cells) > 2 and all(cell[:1].isalpha() for cell in cells):
        return True
    if title and cells[0][:1].isalpha() and not any(map(is_missing, cells)):
        raise ValueError(f"column {title!r} holds text, such as {cells[0]!r}; leave it out with --ignore")
    return False
