"""Limits or means from a user's file: one row or one column, with or without names."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gpexp.io.arrays import is_array, read_array
from gpexp.io.cells import counts_up, is_number
from gpexp.io.summaries import summary
from gpexp.io.tables import Hints, Row, Table, naming, read_table
from gpexp.io.variables import Variables, are_names, find_numbers
from gpexp.words import counted

_INDEX_TITLES = ("", "id", "index", "name", "unnamed: 0")


def read_vector(
    path: Path, size: int, decimal: str | None = None, *, names: Sequence[str] | None = None, **hints: Any
) -> Variables:
    """Of `size` numbers; in the order of `names`, if the file has names too."""
    with naming(path):
        if is_array(path):
            values, text, notes = read_array(path, Hints(decimal, **hints), size, "variables")
            return Variables(values.squeeze(), None, text, notes)
        table = read_table(path, Hints(decimal, **hints), size, "variables")
        if _has_decimal_commas(table, size):
            table = table.as_one_column()
        return _from_table(table, size, names or []).ordered_as(names)


def _has_decimal_commas(table: Table, size: int) -> bool:
    """Whether lines such as 1,5 are one number each, which the number of variables mostly settles."""
    header, rows = find_numbers(table)
    if table.separator != "," or table.hints.separator or table.hints.row_names:
        return False
    if len(rows) < size or not table.may_be_one_column(rows) or not all(is_number(row.first) for row in rows):
        return False
    if table.hints.decimal == "," or any(row.width != 2 for row in rows):
        return True
    if header and header.width == 2:
        return False
    if counts_up([row.first for row in rows]) and not header:
        raise ValueError(
            f"line {rows[0].line} may be one number with a decimal comma, or a row's name and a number; "
            "give --decimal , or --row-names yes"
        )
    return True


def _from_table(table: Table, size: int, known: Sequence[str]) -> Variables:
    header, rows = find_numbers(table)
    notes = list(table.notes)
    if table.hints.header is None and _has_numeric_header(rows, size, header, known):
        header, rows = rows[0], rows[1:]
        if header.first:
            notes.append(f"line {header.line} is taken for a header; if it holds values, give --header none")
    labels, shape = [row.first for row in rows], (len(rows), *{row.width for row in rows})
    could_be_named = shape in ((size, 2), (1, size + 1))
    has_names = table.hints.row_names
    if has_names is None:
        # Without a header, a single 0 or 1 before a row is as likely to be one number too many.
        is_numbered = counts_up(labels) and (
            len(rows) > 1 or (header is not None and _spares_first(header, size))
        )
        is_known = sorted(labels) == sorted(known) or all(map(table.is_quoted, rows))
        has_names = could_be_named and (are_names(labels) or is_numbered or is_known)
    body = [row.without_first() for row in rows] if has_names else rows
    if (len(body), *{row.width for row in body}) not in ((size, 1), (1, size)):
        raise ValueError(
            f"it must hold {counted(size, 'number')}, one for each variable, in one row or one column, "
            f"but has {counted(len(rows), 'row')} of up to {counted(max(shape[1:]), 'cell')}"
            + "; if the first column holds names, give --row-names yes"
            * could_be_named
        )
    if has_names and table.separator == " " and len(set(labels)) < len(labels):
        raise ValueError("two rows have the same name; if spaces do not part its columns, give --separator")
    if header and header.width not in (body[0].width, rows[0].width):
        header = None
    names = (labels if has_names else None) if len(rows) == size else header and header.cells[-size:]
    text = summary(table, header, rows, body[0].width, names, "row names in column 1" * has_names)
    return Variables(table.numbers(body).ravel(), names or None, text, notes)


def _spares_first(header: Row, size: int) -> bool:
    return header.width == size or header.first.lower() in _INDEX_TITLES


def _has_numeric_header(rows: list[Row], size: int, above: Row | None, known: Sequence[str]) -> bool:
    """Whether the first row is the 0 that pandas writes above a column, or numbers the columns of one row."""
    if len(rows) == size + 1 and rows[0].text == "0":
        return above is None or above.width > 1 or " " in above.text
    if len(rows) == size + 1 and rows[0].cells[1:] == ["0"]:
        return rows[0].first.lower() in _INDEX_TITLES
    columns, labels = rows[0].cells[-size:], [row.first for row in rows]
    if len(rows) != 2 or rows[0].width < size or size == 1:
        return False
    is_column = size == rows[0].width == 2 and (are_names(labels) or counts_up(labels) or labels[0] == "1")
    return not is_column and (counts_up(columns) or sorted(columns) == sorted(known))
