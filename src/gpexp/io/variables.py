"""What matrices and vectors share: where their numbers stand in a table, and the names of their variables."""

import statistics
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpexp.checks import Array
from gpexp.io.cells import BETWEEN, are_units, counts_up, is_broken, is_number, name_key
from gpexp.io.summaries import listed
from gpexp.io.tables import Row, Table

_CELLS_LOOKED_AT = 50  # at each end of a row


class Variables(NamedTuple):
    """A vector or a square matrix."""

    values: Array
    names: list[str] | None
    summary: str
    notes: list[str]  # other readings, and the flags that choose them
    decimal: str = "."

    def ordered_as(self, names: Sequence[str] | None) -> "Variables":
        """By name where both sides have names, and otherwise as they stand."""
        if not names or not self.names or self.names == names or (counts_up(names) and counts_up(self.names)):
            return self
        keep_case = len(set(map(name_key, names))) < len(names)
        own, wanted = ([name_key(name, keep_case) for name in side] for side in (self.names, names))
        places = {key: place for place, key in enumerate(own)}
        if not places.keys() & set(wanted):
            note = f"its names are not {listed(names, 3)}, so it is matched by position"
            return self._replace(notes=[*self.notes, note])
        if missing := [name for name, key in zip(names, wanted, strict=True) if key not in places]:
            raise ValueError(f"it has no variable named {missing[0]!r}; its names are {listed(self.names)}")
        if not len(own) == len(wanted) == len(set(wanted)):
            raise ValueError(f"its names ({listed(self.names)}) do not pair off with {listed(names)}")
        order = [places[key] for key in wanted]
        values = self.values[np.ix_(*[order] * self.values.ndim)]
        return self._replace(values=values, names=list(names), summary=f"{self.summary}; matched by name")


def is_name(cell: str) -> bool:
    """Not a number, nor what stands for one. A name may start with a digit, as 3M does."""
    return not is_number(cell) and (not is_broken(cell) or cell[:1].isdigit())


def are_names(cells: Sequence[str]) -> bool:
    """Among other names, NA and None are names too."""
    return any(map(is_name, cells)) and all(cell and not is_number(cell) for cell in cells)


def find_numbers(table: Table) -> tuple[Row | None, list[Row]]:
    """The row that may be the header, and the rows of numbers. Titles above and notes below are left out."""
    stated = table.stated_header()
    rows = table.rows if stated is None else table.rows[stated + 1 :]
    width = statistics.median_high([row.width for row in rows] or [0])
    widths = [row.width for row in rows if is_number(row.text.rpartition(BETWEEN)[2])]
    is_ragged = len(widths) > 1 and set(np.diff(widths)) in ({1}, {-1})

    def is_data(index: int) -> bool:
        cells = rows[index].cells
        if len(cells) > 2 * _CELLS_LOOKED_AT:
            cells = cells[:_CELLS_LOOKED_AT] + cells[-_CELLS_LOOKED_AT:]
        if not any(map(is_number, cells)):  # a row of broken values must not pass for a title
            values = cells[len(cells) > 1 :]
            names_next_row = index + 1 < len(rows) and rows[index + 1].first == values[0] != cells[0]
            is_header = are_units(cells) or names_next_row
            return (
                any(values)
                and not is_header
                and all(is_broken(cell) and not is_name(cell) for cell in values)
            )
        texts = sum(map(is_name, cells))
        is_named = is_ragged and texts == is_name(cells[0])
        most = max(1 if table.separator == " " else 2, len(cells) // 2)  # spaces part a title's words too
        return not texts or is_named or (texts <= most and rows[index].width >= width)

    if (first := next(filter(is_data, range(len(rows))), None)) is None:
        raise ValueError("it has no row of numbers")
    body = rows[first : next(filter(is_data, reversed(range(len(rows))))) + 1]
    if stated is not None:
        return table.rows[stated], body
    above = rows[:first] if table.hints.header is None else []
    is_double = len(above) > 1 and above[-2].width == above[-1].width and all(above[-2].cells[1:])
    if is_double and are_units(above[-1].cells):
        above.pop()
    return above[-1] if above else None, body
