"""Input points from a user's file: one a row, with or without a header."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpexp.checks import Array, points
from gpexp.io.arrays import is_array, read_array
from gpexp.io.cells import counts_up, finder, is_number
from gpexp.io.columns import YEARS, Column, read_columns
from gpexp.io.gaps import Gaps, far
from gpexp.io.grid import Hints
from gpexp.io.layout import ROWS_LOOKED_AT
from gpexp.io.tables import MOST_ROWS, Table, naming, read_table
from gpexp.io.variables import BY_POSITION


class Points(NamedTuple):
    names: list[str] | None
    values: Array
    summary: str
    notes: list[str]  # other readings, and the flags that choose them
    not_found: tuple[str, ...] = ()  # of the columns to ignore
    by_position: bool = False
    row_names: list[str] | None = None  # of constraints

    def place(self, name: str) -> int:
        if (place := finder(self.names or [])(name)) is None:
            raise ValueError(f"there is no column of numbers named {name!r}")
        return place

    def ordered_as(self, names: Sequence[str] | None) -> Array:
        """By name where both files have a header, and otherwise as they stand."""
        if names is None or self.names is None or self.by_position:
            return self.values
        if set(map(finder(self.names), names)) == {None}:
            raise ValueError(f"it has no column of numbers named {names[0]!r}; {BY_POSITION}")
        return self.values[:, [self.place(name) for name in names]]


def read_points(
    path: Path, *, names: Sequence[str] = (), most: int = MOST_ROWS, are_data: bool = True, **hints: Any
) -> Points:
    """`names` that it is expected to have tell its header from a title. Constraints are no data.

    Only data can have totals, and codes for gaps.
    """
    said = Hints(**hints) if are_data else replace(Hints(**hints), totals="keep")
    with naming(path):
        if is_array(path):
            values, text, notes = read_array(path, said, most, "points")
            values = points("the array", values)
            values = _without_codes(values, Gaps.of(said), notes) if are_data else values
            return Points(None, values, text, notes, tuple(said.ignore))
        table = read_table(path, said, most, [*names, *said.ignore])
        columns, more = read_columns(table if said.header is not None else _settled(table))
        if not columns:
            raise ValueError("it has no column of numbers")
        table, values = columns[0].table, np.array([_numbers(column, are_data) for column in columns]).T
        notes = list(table.notes)
        if said.row_names is None and columns[0].place == 0 and columns[0].counts_rows and columns[1:]:
            notes.append("column 1 is taken for an input; if it only numbers the rows, give --row-names yes")
        if dropped := Gaps.of(said).report(table, {column.place: column.is_gap for column in columns}):
            values = values[~np.isnan(values).any(axis=1)]
        if not len(values):
            raise ValueError(f"no row is left: {dropped[0]}")
        titles = None if table.header is None else [column.name for column in columns]
        not_found = tuple(name for name in said.ignore if not table.find([name]))
        text = table.summary(len(columns), titles, *more)
        row_names = table.texts(0) if columns[0].place and not are_data else None
        return Points(titles, values, text, notes + dropped, not_found, said.by_position, row_names)


def _without_codes(values: Array, gaps: Gaps, notes: list[str]) -> Array:
    """Of an array. Without a policy, a code stays to be refused."""
    if gaps.policy and (is_gap := gaps.marks(values).any(axis=1)).any():
        notes.append(f"dropped {is_gap.sum():,} of {len(values):,} rows, for gaps")
        values = values[~is_gap]
    for k, x in enumerate(values.T):
        if (code := Gaps(values=gaps.values).code_in(x, any_value=True)) is not None:
            raise ValueError(f"row {(x == code).argmax() + 1}: {code:g} in column {k + 1} {far(code, x)}")
    return values


def _numbers(column: Column, are_data: bool) -> Array:
    table, place = column.table, column.place
    if column.kind == "categories" and np.isnan(column.numbers).all():
        first = int(column.is_word.argmax())
        problem = f"{table.where(place)} holds text, such as {column.texts[first]!r}"
        raise ValueError(f"line {table.line(first)}: {problem}; leave it out with --ignore")
    if column.kind in ("numbers", "categories") and column.is_word.any():
        raise table.fault(int(column.is_word.argmax()), place)
    values = column.values("--ignore")
    if are_data:
        column.refuse_code()
    if column.gaps.policy is None and column.is_gap.any():
        raise table.fault(int(column.is_gap.argmax()), place, "--missing drop leaves out its row" * are_data)
    return values


def _settled(table: Table) -> Table:
    """Points have no shape that would tell a header of numbers from a point, or a short one from a title."""
    line, first = table.line(0), table.grid.cells(table.rows[0])
    if (table.header is None or table.has_short_header or not first[0]) and is_pandas_header(table):
        note = f"line {line} is taken for the header that pandas writes; if it is a point, give --header none"
        return table.headed(*[note] * bool(first[0]))
    if table.header is None and len(first) > 1 and counts_up(first):
        note = f"line {line} is taken for a point; if it is a header, give --header {line}"
        return replace(table, notes=[*table.notes, note])
    are_years = len(first) > 1 and all(cell.isdecimal() and int(cell) in YEARS for cell in first[1:])
    if table.header is None and are_years and not all(map(str.isdecimal, table.texts(1))):
        raise ValueError(f"line {line} may be a header or a point; give --header {line} or --header none")
    if table.header is None or not table.has_short_header or table.hints.row_names:
        return table
    names = table.texts(0)
    if table.hints.row_names is False or len(set(names)) < len(names):
        return table.headless()
    if table.grid.quotes_names or not is_number(names[0]) or (counts_up(names) and len(names) > 2):
        return table
    if not all(map(str.isdigit, names)) or len(table.titles) == 2:
        return table.headless()
    doubt = f"line {table.grid.line(table.header)} may be a header above row names, or a title above inputs"
    raise ValueError(f"{doubt}; give --row-names yes or --row-names no")


def is_pandas_header(table: Table, columns: slice = slice(None)) -> bool:
    """Whether the first row is the 0, 1, 2, … that pandas writes: above fractions, and starting no run."""
    first, *others = map(table.grid.cells, table.rows[:ROWS_LOOKED_AT])
    if not others or not any(first) or not counts_up(first[not first[0] :]):
        return False
    if not first[0] or len(first) == len(others[0]) - 1:
        return True
    texts = [cell for other in others for cell in other[columns]]
    if first[0] != "0" or not all(is_number(text) and not text.lstrip("-").isdigit() for text in texts):
        return False
    steps = np.diff(table.numbers([0])[:ROWS_LOOKED_AT, 0])
    is_ordered, are_long = (steps > 0).all() or (steps < 0).all(), min(map(len, texts), default=0) > 9
    is_grid = len(steps) > 1 and np.allclose(steps, steps[0], rtol=0.02, atol=0)
    return are_long and not is_ordered if len(first) == 1 else not is_grid and (are_long or not is_ordered)
