"""The cells of a file, held as one string of bytes: a string for each would take ten times the memory."""

import io
import re
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np

from gpexp.checks import Array, Indices
from gpexp.io.cells import as_numbers, is_number

BETWEEN = "\x1f"  # parts the cells of a row
_COMMENT = r" *#(?![^\s\x1fa-z]+[!?]|N/?[AV]\b|##+[\x1f\n])"  # #DIV/0! starts none
_FEW_CELLS = 20_000  # take less time than pandas takes to load
_FEW_COLUMNS, _ROWS_LOOKED_AT = 20, 1000
_CELLS_AT_ONCE = 2**22


@dataclass(frozen=True)
class Hints:
    """What the user has said about a file. The readers take these as keywords, and work out the rest."""

    decimal: str | None = None
    separator: str | None = None
    header: int | None = None  # its line, or 0 if there is none
    row_names: bool | None = None  # whether the first column holds them
    sheet: str | None = None
    encoding: str | None = None
    by_position: bool = False  # whether to pair it with other files whatever their names
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    totals: str | None = None  # drop or keep
    missing: str | None = None  # impute or drop
    missing_value: Sequence[str | float] = ()
    not_missing: Sequence[str | float] = ()


@dataclass(frozen=True)
class Grid:
    """Its rows count from 0, and include the blank ones."""

    data: bytes  # a line break, and then each row with another after it
    first_lines: Sequence[int] = ()  # of the first rows; after those, each row takes one line
    separator: str = ""
    sheet: str = ""
    quotes_names: bool = False  # whether only a row's first cell is quoted, as R marks its name
    categorical: tuple[str, ...] = ()  # the columns that the file itself declares to be
    blank_columns: int = 0  # that were left out
    notes: tuple[str, ...] = ()

    @cached_property
    def _breaks(self) -> Indices:
        return np.flatnonzero(np.frombuffer(self.data, np.uint8) == ord("\n"))

    @cached_property
    def widths(self) -> Indices:
        marks = self.data.translate(None, bytes(set(range(256)) - set(f"{BETWEEN}\n".encode())))
        return np.diff(np.flatnonzero(np.frombuffer(marks, np.uint8) == ord("\n")))

    @cached_property
    def is_filled(self) -> np.ndarray:
        data = np.frombuffer(self.data, np.uint8)
        is_filled = data[self._breaks[:-1] + 1] > ord(" ")
        breaks = self._breaks[: np.flatnonzero(~is_filled).max(initial=-1) + 2]  # of the rows in doubt
        is_filled[: len(breaks) - 1] = np.maximum.reduceat(data[: breaks[-1] + 1], breaks)[:-1] > ord(" ")
        return is_filled

    @cached_property
    def comments(self) -> set[int]:
        return set(self.starting(_COMMENT).tolist()) if b"#" in self.data else set()

    def without_blank_columns(self) -> Self:
        """A title does not fill a column: it stands alone in its row, or is narrower than the table."""
        rows, mark = np.flatnonzero(self.is_filled), BETWEEN.encode()
        width = statistics.median_high(self.widths[rows[:_ROWS_LOOKED_AT]].tolist() or [0])
        blank = set(range(width))
        for row in map(int, chain(rows[-1:], rows)):
            if self.widths[row] < width or row in self.comments:
                continue
            if sum(map(bool, cells := self.cells(row))) > 1 or is_number("".join(cells)):
                blank = {k for k in blank if not cells[k]}
            if not blank or width == 1:
                return self
        if len(blank) == width:
            return self
        lines, places = self.data.split(b"\n"), sorted(blank, reverse=True)
        for k, parts in enumerate(line.split(mark) for line in lines):
            for place in (place for place in places if place < len(parts) and not parts[place].strip()):
                del parts[place]
            lines[k] = mark.join(parts)
        return replace(self, data=b"\n".join(lines), blank_columns=len(blank))

    def line(self, row: int) -> int:
        known = min(row + 1, len(self.first_lines))
        return int((self.first_lines[known - 1] if known else 0) + row + 1 - known)

    def text(self, row: int) -> str:
        return self.data[self._breaks[row] + 1 : self._breaks[row + 1]].decode()

    def cells(self, row: int, most: int = -1) -> list[str]:
        return [cell.strip() for cell in self.text(row).split(BETWEEN, most)[: most if most > 0 else None]]

    def starting(self, pattern: str) -> Indices:
        """The rows that start with a regular expression."""
        places = [match.start() for match in re.finditer(f"\n{pattern}".encode(), self.data)]
        return np.searchsorted(self._breaks, places)

    def texts(self, rows: Indices, places: Sequence[int]) -> list[list[str]]:
        """A list for each column. A row that is too short has empty cells."""
        if len(places) == 1 and self.widths[rows].max(initial=0) > _FEW_COLUMNS:
            return [["".join(self.cells(row, places[0] + 1)[places[0] :]) for row in rows]]
        columns: list[list[str]] = [[] for _ in places]
        for part in self._parts(rows) if places else ():
            widths, text = self.widths[part], self._joined(part).decode()
            if (width := max(widths.max(), max(places) + 1)) > widths.min():
                lines = zip(text.split("\n"), widths, strict=True)
                text = "\n".join(line + BETWEEN * (width - own) for line, own in lines)
            cells = text.replace("\n", BETWEEN).split(BETWEEN)
            for column, place in zip(columns, places, strict=True):
                column += map(str.strip, cells[place::width])
        return columns

    def numbers(self, rows: Indices, places: Sequence[int], decimal: str) -> Array:
        """NaN for a cell that is no number. The places ascend."""
        is_long = len(places) <= _FEW_COLUMNS < len(rows)  # and so is worked on by columns
        values, done = np.empty((len(rows), len(places)), order="F" if is_long else "C"), 0
        for part in self._parts(rows) if places else ():
            block, done = values[done : done + len(part)], done + len(part)
            is_odd = np.ones(len(places), bool)
            if values.size > _FEW_CELLS:
                is_odd = self._read_in_bulk(part, places, decimal, block)
            odd = np.flatnonzero(is_odd).tolist()
            for k, texts in zip(odd, self.texts(part, [places[k] for k in odd]), strict=True):
                block[:, k] = as_numbers(texts, decimal)
        return values

    def _read_in_bulk(self, rows: Indices, places: Sequence[int], decimal: str, into: Array) -> np.ndarray:
        """Returns which columns have more in them than plain numbers and gaps."""
        import pandas as pd

        zeros = BETWEEN.join("0" * max(self.widths[rows].max(), places[-1] + 1))  # sets the width
        frame = pd.read_csv(
            io.BytesIO(b"\n".join([zeros.encode(), self._joined(rows), b""])),
            sep=BETWEEN,
            header=None,
            usecols=places,
            decimal=decimal,
            quoting=3,
            na_values=["-", "?"],
            skip_blank_lines=False,
            low_memory=False,
        )
        is_plain = np.array([dtype.kind in "if" for dtype in frame.dtypes])
        plain = slice(None) if is_plain.all() else is_plain  # a slice copies less
        into[:, plain] = frame.iloc[:, plain].to_numpy(float)[1:]
        return ~is_plain

    def _parts(self, rows: Indices) -> Iterable[Indices]:
        """Of an eighth at most, since the reading of a part takes many times its memory."""
        cells = len(rows) * int(self.widths[rows].max(initial=0))
        parts = max(cells // _CELLS_AT_ONCE, 8 if cells > _FEW_CELLS else 1)
        return np.array_split(rows, min(len(rows), parts))

    def _joined(self, rows: Indices) -> bytes:
        ends = np.flatnonzero(np.diff(rows) != 1)
        starts, stops = self._breaks[rows[np.r_[0, ends + 1]]], self._breaks[rows[np.r_[ends, -1]] + 1]
        return b"\n".join(self.data[start + 1 : stop] for start, stop in zip(starts, stops, strict=True))
