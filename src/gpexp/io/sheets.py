"""A table whose columns are found by their names."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress, pairwise
from pathlib import Path

from gpexp.io.cells import BETWEEN, name_key
from gpexp.io.summaries import summary
from gpexp.io.tables import MOST_TITLES, Hints, Row, Table, read_table, too_many


@dataclass(frozen=True)
class Sheet:
    table: Table
    header: Row
    rows: list[Row]
    cells: dict[str, tuple[str, ...]]  # by the key of the column's name

    def texts(self, name: str) -> tuple[str, ...]:
        return self.cells[name_key(name)]

    def column(self, name: str, among: set[str]) -> list[Row]:
        """Its cells that hold one of those texts."""
        pairs = zip(self.rows, self.texts(name), strict=True) if among else ()
        return [Row(row.line, text) for row, text in pairs if text in among]

    def without(self, lines: set[int]) -> "Sheet":
        kept = [row.line not in lines for row in self.rows]
        cells = {key: tuple(compress(column, kept)) for key, column in self.cells.items()}
        return replace(self, rows=list(compress(self.rows, kept)), cells=cells)

    def refuse_twins(self, names: Sequence[str]) -> None:
        """Any of these names that several columns have."""
        counts = Counter(map(name_key, self.header.cells))
        if twins := [key for key in map(name_key, names) if counts[key] > 1]:
            raise ValueError(f"{counts[twins[0]]} columns are named {twins[0]!r}")

    def summary(self, names: Sequence[str], *more: str) -> str:
        return summary(self.table, self.header, self.rows, len(names), names, *more)


def read_sheet(path: Path, names: Sequence[str], hints: Hints, most: int, empty_rows: bool = False) -> Sheet:
    """Its header must have these names. With `empty_rows`, a row of empty cells keeps its place."""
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
    if empty_rows and (lines := _empty_rows(table, header, rows)):
        rows = sorted(rows + [Row(line, BETWEEN * (header.width - 1)) for line in lines])
        table = replace(table, blank_lines=[line for line in table.blank_lines if line not in lines])
    columns = zip(*(row.cells for row in rows), strict=True)
    return Sheet(table, header, rows, dict(zip(map(name_key, header.cells), columns, strict=True)))


def _empty_rows(table: Table, header: Row, rows: Sequence[Row]) -> set[int]:
    """Lines such as ,, and, in a workbook or a single column, any blank one between rows.

    Not double spacing, nor the run of them that a spreadsheet leaves below its table.
    """
    if len(rows) > 2 and all(below.line > above.line + 1 for above, below in pairwise(rows)):
        return set()
    lines, last = [line for line in table.blank_lines if line > header.line], rows[-1].line
    if table.sheet or header.width == 1:
        return {line for line in lines if line < last}
    lines = [line for line in lines if table.separator != " " and table.separator in table.lines[line - 1]]
    is_run = sum(line > last for line in lines) > 1
    return {line for line in lines if line < last or not is_run}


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
