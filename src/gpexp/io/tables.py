"""A user's file as one table, through which every command and study reads."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from gpexp.checks import Array, Indices
from gpexp.io import decimals, formats
from gpexp.io.cells import finder, is_amount, is_number, is_word
from gpexp.io.grid import BETWEEN, Grid, Hints
from gpexp.io.layout import MOST_TITLES, Layout
from gpexp.words import counted, listed

MOST_BYTES = 128 * 10**6
MOST_ROWS = 10**7


@dataclass(frozen=True)
class Table:
    """Its methods count rows from the first of its data."""

    grid: Grid
    hints: Hints
    rows: Indices  # of the grid
    header: int | None = None
    written_titles: Sequence[str] = ()
    notes: Sequence[str] = ()  # other readings, and the flags that choose them

    @cached_property
    def widths(self) -> Indices:
        return self.grid.widths[self.rows]

    @cached_property
    def has_short_header(self) -> bool:
        """R gives its row names no title."""
        return 0 < len(self.written_titles) == int(max(self.widths[[0, -1]])) - 1

    @cached_property
    def titles(self) -> list[str]:
        """One for each column, which may be empty."""
        return [""] * self.has_short_header + list(self.written_titles) or [""] * int(self.widths.max())

    @cached_property
    def names(self) -> list[str]:
        return [title or f"column {k + 1}" for k, title in enumerate(self.titles)]

    def find(self, names: Sequence[str]) -> list[int]:
        """The columns of those that it has."""
        find = finder([name.lstrip("# ") for name in self.names])
        return [place for name in names if (place := find(name.lstrip("# "))) is not None]

    def where(self, column: int) -> str:
        title = "".join(self.titles[column : column + 1])
        return f"column {title!r}" if title else f"column {column + 1}"

    def line(self, row: int) -> int:
        return self.grid.line(self.rows[row])

    def cell(self, row: int, column: int) -> str:
        return "".join(self.grid.cells(self.rows[row], column + 1)[column:])

    def texts(self, column: int, rows: slice | np.ndarray = slice(None)) -> list[str]:
        return self.grid.texts(self.rows[rows], [column])[0]

    def decimal(self, columns: Sequence[int]) -> str:
        return self.hints.decimal or decimals.mark_in(self.grid, self.rows, columns)

    def numbers(self, columns: Sequence[int], decimal: str | None = None) -> Array:
        """NaN for a cell that is none."""
        return self.grid.numbers(self.rows, columns, decimal or self.decimal(columns))

    def headed(self, *notes: str) -> Self:
        """With its first row for the header."""
        row, notes = self.rows[0], (*self.notes, *notes)
        return replace(self, rows=self.rows[1:], header=row, written_titles=self.grid.cells(row), notes=notes)

    def headless(self) -> Self:
        return replace(self, header=None, written_titles=())

    def require_rectangle(self) -> None:
        other, width = "the header", len(self.titles)
        if self.header is None:
            other, width = f"line {self.line(0)}", self.widths[0]
        for k in np.flatnonzero(self.widths != width)[:1].tolist():
            raise self.misshapen(f"line {self.line(k)} has {self.widths[k]} cells but {other} has {width}")

    def misshapen(self, symptom: str) -> ValueError:
        """Names the cause instead, if that is spaces in the names."""
        for row in self.rows[:MOST_TITLES] if self.grid.separator == " " and is_word(self.cell(0, 0)) else ():
            if len(cells := self.grid.cells(row, 3)) == 3 and all(map(is_word, cells[:2])):
                cause = f"spaces part the columns, and also the name {' '.join(cells[:2])!r} in column 1"
                return ValueError(f"line {self.grid.line(row)}: {cause}; quote the names, or save it as CSV")
        return ValueError(symptom)

    def fault(self, row: int, column: int, remedy: str = "") -> ValueError:
        """Of a cell that should be a number."""
        cell, verdict = self.cell(row, column), "is not a number"
        if is_number(cell):
            verdict = "marks a gap" if remedy else "has another decimal mark than the rest"
        elif self.header is None and all(map(is_word, self.grid.cells(self.rows[row]))):
            remedy = f"if the line is the header, give --header {self.line(row)}"
        elif is_amount(cell):
            remedy = "write it as a plain number" + ", as 0.25 for 25%" * ("%" in cell)
        problem = f"{repr(cell[:60]) if cell else 'an empty cell'} {verdict}, in {self.where(column)}"
        return ValueError(f"line {self.line(row)}: {problem}" + f"; {remedy}" * bool(remedy))

    def summary(self, width: int, names: Sequence[str] | None, *more: str) -> str:
        """The one line that says what was read, and what was not."""
        grid, is_left = self.grid, np.ones(len(self.grid.widths), bool)
        is_left[self.rows] = is_left[[] if self.header is None else self.header] = False
        blank_lines = int((is_left & ~grid.is_filled)[self.rows[0] : self.rows[-1]].sum())
        blanks = {"blank column": grid.blank_columns, "blank line": blank_lines}
        skipped = [counted(count, what) for what, count in blanks.items() if count]
        for row in np.flatnonzero(is_left & grid.is_filled).tolist():
            skipped.append(f"line {grid.line(row)} ({' '.join(grid.text(row).split())[:30]!r})")
        separator = formats.SEPARATORS.get(grid.separator, repr(grid.separator))
        parts = [
            f"read {counted(len(self.rows), 'row')} and {counted(width, 'column')}"
            + f" of sheet {grid.sheet!r}" * bool(grid.sheet)
            + f", parted by {separator}" * bool(grid.separator),
            "no header" if self.header is None else f"header on line {grid.line(self.header)}",
            f"names {listed(names)}" if names else "",
            *more,
            f"skipped {listed(skipped, 4)}" if skipped else "",
        ]
        return "; ".join(filter(None, parts))


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Puts the file's name before whatever goes wrong in reading it."""
    try:
        yield
    except OSError as error:
        raise OSError(f"{path}: {error.strerror}") from None
    except (TypeError, ValueError) as error:
        raise ValueError(f"{path}: {error}") from None


def read_table(
    path: Path,
    hints: Hints,
    most: int,
    wanted: Sequence[str] = (),
    *,
    required: bool = False,
    length: int = 0,
) -> Table:
    """Its header should have the `wanted` names, or must. Variables have a `length` as a single column."""
    too_many = ValueError(f"it is too large: the limit is {most:,} {'variables' if length else 'rows'}")
    if required and hints.header == 0:
        raise ValueError("a table of examples needs a header")
    if (size := path.stat().st_size) > MOST_BYTES:
        raise ValueError(f"it has {size / 1e6:,.0f} MB, and the limit for text is {MOST_BYTES / 1e6:.0f} MB")
    try:
        grid = formats.read_grid(path, hints, most + MOST_TITLES)
    except formats.TooManyRowsError:
        raise too_many from None
    if decimals.is_one_column(grid, hints, length):
        grid = replace(grid, data=grid.data.replace(BETWEEN.encode(), grid.separator.encode()), separator="")
    grid = grid.without_blank_columns()
    layout = Layout(grid, hints.header, wanted, required, sized=length > 0)
    if len(layout.rows) > most + (MOST_TITLES if length else 0):
        raise too_many
    return Table(grid, hints, layout.rows, layout.header, layout.titles, grid.notes)
