"""Which decimal mark a table has."""

from collections.abc import Sequence

import numpy as np

from gpexp.checks import Indices
from gpexp.io.cells import counts_up, is_number, readings
from gpexp.io.grid import BETWEEN, Grid, Hints

_LINES_LOOKED_AT = 400


def mark_in(grid: Grid, rows: Indices, columns: Sequence[int]) -> str:
    """That of the first number which can be read in one way only."""
    doubtful, doubt = ",." if grid.separator == ";" else ",", ""  # elsewhere a point does not part thousands
    for row in rows if any(mark.encode() in grid.data for mark in doubtful) else ():
        cells = grid.cells(row)
        for cell in (cells[k] for k in columns if k < len(cells) and ("," in cells[k] or "." in cells[k])):
            if len(values := readings(cell)) == 1:
                return next(iter(values))
            if values and not doubt and any(mark in cell for mark in doubtful):
                doubt = f"line {grid.line(row)}: {cell!r} may be {values['.']:g} or {values[',']:g}"
    if doubt:
        raise ValueError(f"{doubt}; say which with --decimal")
    return "."


def is_one_column(grid: Grid, hints: Hints, length: int) -> bool:
    """A line such as 1,5 is one number or two. The header tells which, or the `length` that is expected."""
    if not grid.separator or hints.separator:
        return False
    top = [row for row in np.flatnonzero(grid.is_filled)[:_LINES_LOOKED_AT] if row not in grid.comments]
    numeric = [row for row in top if any(map(is_number, grid.cells(row, 3)[:2]))]
    lines = [row for row in numeric if is_number(grid.cells(row, 1)[0])]
    if 2 * len(lines) <= len(numeric):
        return False
    if (widths := set(grid.widths[lines].tolist())) == {1}:  # the separator was only in titles
        return True
    texts = (grid.text(row).replace(BETWEEN, ",").strip() for row in lines)
    if grid.separator != "," or hints.row_names or not all(is_number(text, hints.decimal) for text in texts):
        return False
    rows = len(lines) - (grid.text(lines[0]) == "0" and len(lines) == length + 1)  # as pandas heads a column
    if length and (rows > length == 1 or rows < min(length, _LINES_LOOKED_AT / 2)):
        return False
    above = [grid.widths[row] for row in top if row < lines[0]][-1:]
    if hints.decimal != "," and (above == [max(widths)] or hints.header == grid.line(lines[0])):
        return False
    is_counted = length > 1 and counts_up([grid.cells(row)[0] for row in lines])
    if hints.decimal != "," and above != [1] and len(widths) == 1 and (is_counted or not length):
        raise ValueError(
            f"line {grid.line(lines[0])}: its commas may part columns or be decimal marks; "
            f"give --decimal , or {'--row-names yes' if length else '--decimal .'}"
        )
    return True
