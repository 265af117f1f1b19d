"""In a table of points: which row is the header, and which rows are data."""

import re
import statistics
from collections.abc import Collection
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gpexp.io.cells import are_units, counts_up, is_broken, is_missing, is_number, name_key, value
from gpexp.io.tables import MOST_TITLES, Row, Table

_ROWS_LOOKED_AT = 20
_PROSE = re.compile(r"\w: |^[*`]|(\S+\s+){3}\S")
_NUMBERED_NAME = re.compile(r"\d+[ _-]?[^\W\d].*|\(\d+\)|\d+-\d[\d-]*")  # 10Y, (2), 2024-01
_TOTAL = re.compile(r"(grand )?(totals?|sum)( *:)?", re.IGNORECASE)


class Layout(NamedTuple):
    table: Table
    header: Row | None  # as wide as the body
    body: list[Row]
    notes: list[str]  # other readings, and the flags that choose them


def find_layout(table: Table, wanted: Collection[str]) -> Layout:
    """`wanted` are names that the header is expected to have."""
    stated, notes = table.stated_header(), list(table.notes)
    first = _first_numbers(table.rows, 0 if stated is None else stated + 1)
    if _is_one_column(table, first, notes):
        table = table.as_one_column()
    rows = table.rows
    top = [row.cells for row in rows[first : first + _ROWS_LOOKED_AT]]
    width = statistics.median_high(map(len, top))
    numeric = {k for cells in top for k, cell in enumerate(cells) if is_number(cell)}
    while first > (0 if stated is None else stated + 1) and _is_broken_row(rows, first - 1, width, numeric):
        first -= 1
    last = len(rows)
    while last > first + 1 and _is_note(rows[last - 1], rows[last - 2], width, numeric):
        last -= 1

    index = stated if table.hints.header is not None else _header(table, first, width, wanted, notes)
    if index is not None:
        first = index + 1 + (index + 2 == first and _may_be_units(rows[index + 1], numeric))
    header = None if index is None else rows[index]
    body = [row for row in rows[first:last] if not header or row.text != header.text or is_number(row.first)]
    if not body:
        raise ValueError("it has a header but no rows")
    if header and header.width == width - 1:  # R gives its row names no title
        is_header = _has_row_names(table, header, body, notes) or stated is not None
        header = header.holding(["", *header.cells]) if is_header else None
    if _TOTAL.fullmatch(body[-1].first):
        raise ValueError(f"line {body[-1].line} may be a total or a point; delete it, or rename the point")
    return Layout(table, header, body, notes)


def _first_numbers(rows: list[Row], start: int) -> int:
    """A title may have a number in it too, but is narrower than the table."""
    top = range(start, min(start + MOST_TITLES, len(rows)))
    numeric = [k for k in top if any(map(is_number, rows[k].cells))]
    if not numeric:
        raise ValueError("it has no row of numbers")
    width = statistics.median_high(rows[k].width for k in numeric)
    return next(k for k in numeric if rows[k].width >= width or all(map(is_number, rows[k].cells)))


def _is_one_column(table: Table, first: int, notes: list[str]) -> bool:
    """A line such as 1,5 is one number or two, and the header settles which."""
    rows = table.rows[first:]
    if table.hints.separator or not is_number(rows[0].first) or not table.may_be_one_column(rows):
        return False
    widths = {row.width for row in rows if row.width == 1 or is_number(row.first)}
    above = table.rows[first - 1].width if first else 0
    if widths == {1} or table.separator != ",":
        return widths == {1}
    if table.hints.decimal == ",":
        return True
    if above == max(widths) or table.hints.row_names or table.hints.header == rows[0].line:
        return False
    if above != 1 and len(widths) == 1:
        raise ValueError("its commas may part columns or be decimal marks; give --decimal . or --decimal ,")
    notes.append("each line is taken for one number; if its commas part columns, give --separator ,")
    return True


def _is_broken_row(rows: list[Row], index: int, width: int, numeric: set[int]) -> bool:
    """Whether it is a point without one good value, which must not pass for a header or a title."""
    row, is_under_header = rows[index], index and sum(map(bool, rows[index - 1].cells[1:])) == width - 1
    values = [cell for k, cell in enumerate(row.cells) if k in numeric]
    is_title = width > 1 and not any(values) and _PROSE.search(row.first) and not is_under_header
    has_names = any(map(_NUMBERED_NAME.fullmatch, values)) and not is_under_header
    is_text = is_title or has_names or set(values) == {"-"}
    return row.width == width and all(map(is_broken, values)) and not is_text


def _is_note(row: Row, before: Row, width: int, numeric: set[int]) -> bool:
    """Whether it is a remark below the table, and not a last point that has lost its values."""
    filled = [cell for cell in row.cells if cell]
    if not filled or any(is_number(cell) or is_broken(cell) for cell in filled):
        return False
    is_short = row.width < width or (len(filled) == 1 < width and row.first and 0 in numeric)
    is_apart = 0 in numeric or row.line > before.line + 1
    is_unlike_a_point = row.width != width or ":" in row.first or (len(filled) == 1 and is_apart)
    is_prose = is_unlike_a_point and _PROSE.search(" ".join(filled))
    return bool(is_prose or (is_short and is_apart))


def _may_be_units(row: Row, numeric: set[int]) -> bool:
    """A column of names has no unit, so a name there marks a point."""
    has_value = re.search(r"\d[.,]\d", row.text) and not are_units(row.cells)
    return not has_value and are_units([cell for k, cell in enumerate(row.cells) if k not in numeric])


def _header(table: Table, first: int, width: int, wanted: Collection[str], notes: list[str]) -> int | None:
    """One of the two rows above the first point, or else that row itself, or none."""
    rows, upper, lower = table.rows, first - 2, first - 1
    top = rows[first : first + _ROWS_LOOKED_AT]

    def fits(k: int) -> bool:
        return k >= 0 and rows[k].width == width and all(rows[k].cells[1:]) and bool(rows[k].text)

    if first:
        above = rows[lower]
        is_prose, is_full = _PROSE.search(above.text), above.width == width
        is_apart = above.line + 1 < top[0].line == top[-1].line - len(top) + 1
        is_counted = top[0].first in ("", "0") and counts_up(top[0].cells[not top[0].first :])
        if is_counted and (not is_full or (is_apart and is_prose)):
            return first if _is_numeric_header(top, notes) else None
        if fits(upper) and fits(lower):
            return _likelier_header(table, upper, wanted, notes)
        if fits(upper) and is_full and are_units(above.cells):
            return upper
        if fits(lower) or above.width == width - 1:
            return lower
        if is_full and all(above.cells[:2]) and not is_prose:
            raise ValueError(f"line {above.line} looks like a header, but a column has no name in it")
    return first if _is_numeric_header(top, notes) else None


def _likelier_header(table: Table, upper: int, wanted: Collection[str], notes: list[str]) -> int:
    """Two rows of text are a title above a header, or a header above units."""
    rows, lower = table.rows, upper + 1
    is_title = (
        rows[upper].line + 1 < rows[lower].line
        or len(set(rows[upper].cells)) < rows[upper].width
        or not rows[upper].first
        or (", " in table.written(rows[upper]) and ", " not in table.written(rows[lower]))
    )

    def merit(k: int) -> tuple[bool, ...]:
        """The weightiest sign first."""
        keys = set(map(name_key, rows[k].cells))
        return (
            bool(keys & set(map(name_key, wanted))),
            not are_units(rows[k].cells),
            "y" in keys,
            k == lower or not is_title,
            " " not in rows[k].text,
            k == upper,
        )

    chosen, other = sorted((upper, lower), key=merit, reverse=True)
    line = rows[other].line
    notes.append(f"the header may be line {rows[chosen].line}, as read, or line {line}: give --header {line}")
    return chosen


def _is_numeric_header(rows: list[Row], notes: list[str]) -> bool:
    """Whether the first row is the 0, 1, 2, … that pandas writes above an array. Years get a note only."""
    line, cells = rows[0].line, rows[0].cells
    names = cells[not cells[0].isdecimal() :]
    if len(rows) == 1 or not names or not all(map(str.isdecimal, names)):
        return False
    if not cells[0] and counts_up(names):
        return True
    steps = [int(name) - int(names[0]) for name in names]
    if steps != list(range(len(names))) or (len(names) == 1 and names != ["0"]):
        return False
    others = [cell for row in rows[1:] for cell in row.cells]
    gaps = np.array([b - a for a, b in pairwise(value(row.first.replace(",", "."), ".") for row in rows)])
    is_ordered = (gaps > 0).all() or (gaps < 0).all()  # so the first row starts a run
    is_grid = len(gaps) > 1 and np.allclose(gaps, gaps[0], rtol=0.02, atol=0)
    are_long = min(map(len, others)) > 9  # as pandas writes them, beside which a bare 0 is out of place
    if len(cells) == 1:
        is_header = are_long and not is_ordered
    else:
        are_fractions = not any(cell.lstrip("-").isdigit() for cell in others)
        is_header = cells[0] == "0" and are_fractions and not is_grid and (are_long or not is_ordered)
    if is_header:
        notes.append(
            f"line {line} is taken for the header that pandas writes; if it is a point, give --header none"
        )
    else:
        notes.append(f"line {line} is taken for a point; if it is a header, give --header {line}")
    return is_header


def _has_row_names(table: Table, header: Row, body: list[Row], notes: list[str]) -> bool:
    """Under a line that is one cell short: a header above names, or else a title."""
    if table.hints.row_names is not None:
        return table.hints.row_names
    names = [row.first for row in body]
    if len(set(names)) < len(names):
        return False
    if table.is_quoted(body[0]) or not any(is_number(name) or is_missing(name) for name in names):
        return True
    if not all(map(str.isdigit, names)):
        return False
    is_counted = counts_up(names) and len(names) > 2
    doubt = f"line {header.line} may be a header above row names, or a title above a column of inputs"
    if header.width > 1 and not is_counted:
        raise ValueError(f"{doubt}; give --row-names yes or --row-names no")
    notes.append(
        f"{doubt}; for the {'second, give --row-names no' if is_counted else 'first, give --row-names yes'}"
    )
    return is_counted
