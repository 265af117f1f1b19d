"""The one line that says what was read from a table, and what was not."""

from collections.abc import Sequence

from gpexp.io.cells import counts_up
from gpexp.io.tables import Row, Table
from gpexp.io.text import SEPARATORS
from gpexp.words import counted


def listed(texts: Sequence[str], most: int = 8) -> str:
    """On one line, however many and whatever they hold."""
    shown = ", ".join(text if text.isprintable() and text else repr(text) for text in texts[:most])
    return shown + f" and {len(texts) - most:,} more" * (len(texts) > most)


def counter_note(table: Table, rows: Sequence[Row]) -> list[str]:
    """For a first column that is used, and goes 1, 2, 3, …"""
    if table.hints.row_names is None and len(rows) > 2 and counts_up([row.first for row in rows]):
        return ["column 1 is taken for an input; if it only numbers the rows, give --row-names yes"]
    return []


def summary(
    table: Table, header: Row | None, body: Sequence[Row], width: int, names: Sequence[str] | None, *more: str
) -> str:
    used = {row.line for row in body} | {header.line if header else 0}
    skipped = sorted(table.comments + [row for row in table.rows if row.line not in used])
    left_out = [f"line {row.line} ({' '.join(row.text.split())[:30]!r})" for row in skipped]
    if gaps := sum(body[0].line < line < body[-1].line for line in table.blank_lines):
        left_out.insert(0, counted(gaps, "blank line"))
    if table.blank_columns:
        left_out.insert(0, counted(table.blank_columns, "blank column"))
    parts = [
        f"read {counted(len(body), 'row')} and {counted(width, 'column')}"
        + (f" of sheet {table.sheet!r}" if table.sheet else "")
        + (
            f", parted by {SEPARATORS.get(table.separator, repr(table.separator))}" if table.separator else ""
        ),
        f"header on line {header.line}" if header else "no header",
        f"names {listed(names)}" if names else "",
        *more,
        f"skipped {listed(left_out, 4)}" if left_out else "",
    ]
    return "; ".join(filter(None, parts))
