"""A user's text file or workbook as rows of cells, and those cells as numbers."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from operator import length_hint
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpexp.checks import Array
from gpexp.io import text, workbooks
from gpexp.io.cells import BETWEEN, DECIMAL_MARKS, is_number, plain, value

MOST_BYTES = 128 * 10**6
MOST_ROWS = 10**7
MOST_TITLES = 200  # rows above the data

# Excel's first line, sep=; counts as one. #DIV/0! does not, nor a column named #.
_COMMENT = re.compile(r'sep=.?$|\s*(?:"# |#(?![A-Z/0]+[!?]|N/A|[,;\t|]))')


@dataclass(frozen=True)
class Hints:
    """What the user has said about a file. The readers take these as keywords, and work out the rest."""

    decimal: str | None = None
    separator: str | None = None
    header: int | None = None  # its line, or 0 if there is none
    row_names: bool | None = None  # whether the first column holds them
    sheet: str | None = None
    encoding: str | None = None


class Row(NamedTuple):
    """Its cells are held as one string, since a string for each would take ten times the memory."""

    line: int
    text: str

    @property
    def cells(self) -> list[str]:
        return self.text.split(BETWEEN)

    @property
    def first(self) -> str:
        return self.text.partition(BETWEEN)[0]

    @property
    def width(self) -> int:
        return self.text.count(BETWEEN) + 1

    def holding(self, cells: Iterable[str]) -> "Row":
        return Row(self.line, BETWEEN.join(cells))

    def without_first(self) -> "Row":
        return Row(self.line, self.text.partition(BETWEEN)[2])


@dataclass(frozen=True)
class Table:
    """The rows and columns of a file that are not blank throughout."""

    rows: list[Row]
    hints: Hints
    separator: str = ""
    lines: list[str] = field(default_factory=list)  # of a text file, as written; of a long one, its two ends
    comments: list[Row] = field(default_factory=list)
    blank_lines: list[int] = field(default_factory=list)
    blank_columns: int = 0
    sheet: str = ""
    notes: list[str] = field(default_factory=list)

    def stated_header(self) -> int | None:
        """The index of the row that the user has named as the header."""
        if not self.hints.header:
            return None
        if self.hints.header not in (lines := [row.line for row in self.rows[:-1]]):
            raise ValueError(
                f"line {self.hints.header} cannot be the header: it must have cells and rows below"
            )
        return lines.index(self.hints.header)

    def is_quoted(self, row: Row) -> bool:
        """Whether only its first cell is, as R marks a row's name."""
        return bool(self.lines and re.fullmatch(r'"[^"]*".*[^"]', self.lines[row.line - 1].strip()))

    def may_be_one_column(self, rows: Iterable[Row]) -> bool:
        """Whether each line that starts with a number could be just one, such as 1,5."""
        return bool(self.lines) and all(
            row.width == 1 or not is_number(row.first) or is_number(self.written(row), self.hints.decimal)
            for row in rows
        )

    def as_one_column(self) -> "Table":
        rows = [row if row.width == 1 else Row(row.line, self.written(row)) for row in self.rows]
        return replace(self, rows=rows, separator="")

    def written(self, row: Row) -> str:
        return self.lines[row.line - 1].strip() if self.lines else ""

    def numbers(self, rows: Sequence[Row]) -> Array:
        """Of rows that are equally wide, with one decimal mark for them all."""
        mark, unread = self.decimal_mark(rows), iter(rows)
        texts = (plain(row.text, mark) or "nan" for row in unread)
        try:
            values = np.loadtxt(texts, delimiter=BETWEEN, comments=None, ndmin=2, max_rows=len(rows))
        except ValueError:
            raise _fault(rows[-1 - length_hint(unread)], mark) from None
        if (gaps := np.isnan(values).any(axis=1)).any():
            raise _fault(rows[int(gaps.argmax())], mark)
        return values

    def decimal_mark(self, rows: Sequence[Row]) -> str:
        """That of the first number which can be read in one way only."""
        doubtful = ",." if self.separator == ";" else ","  # elsewhere a point does not part thousands
        if self.hints.decimal or not any(mark in row.text for mark in doubtful for row in rows):
            return self.hints.decimal or "."
        doubt = ""
        for row in rows:
            for cell in (cell for cell in row.cells if "," in cell or "." in cell):
                if len(marks := [mark for mark in DECIMAL_MARKS if is_number(cell, mark)]) == 1:
                    return marks[0]
                if marks and not doubt:
                    doubt = f"line {row.line}: {cell!r} may be {value(cell, '.'):g} or {value(cell, ','):g}"
        if doubt:
            raise ValueError(f"{doubt}; say which with --decimal")
        return "."


def _fault(row: Row, mark: str) -> ValueError:
    cell = next((cell for cell in row.cells if not is_number(cell, mark)), row.text)
    if is_number(cell):
        return ValueError(f"line {row.line}: {cell!r} has another decimal mark than {mark!r}")
    return ValueError(f"line {row.line}: {repr(cell[:60]) if cell else 'an empty cell'} is not a number")


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Puts the file's name before whatever goes wrong in reading it."""
    try:
        yield
    except OSError as error:
        raise OSError(f"{path}: {error.strerror}") from None
    except (TypeError, ValueError) as error:
        raise ValueError(f"{path}: {error}") from None


def too_many(most: int, unit: str) -> ValueError:
    return ValueError(f"it is too large: the limit is {most:,} {unit}")


def read_table(path: Path, hints: Hints, most: int, unit: str, comments: bool = True) -> Table:
    """A file that has far more than `most` rows is refused before it is split."""
    if (size := path.stat().st_size) > MOST_BYTES:
        raise ValueError(f"it has {size / 1e6:,.0f} MB, and the limit for text is {MOST_BYTES / 1e6:.0f} MB")
    content = path.read_bytes()
    if content.startswith(workbooks.SIGNATURES):
        sheet, notes = workbooks.open_sheet(content, hints.sheet)
        if sheet.height > most + MOST_TITLES:
            raise too_many(most, unit)
        table = Table([], hints, sheet=sheet.name, notes=notes)
        return _filled(table, workbooks.sheet_cells(sheet, hints.decimal))
    whole = text.decoded(content, hints.encoding)
    del content
    if text.has_more_rows(whole, most + MOST_TITLES):
        raise too_many(most, unit)
    lines = whole.split("\n")
    del whole
    remarks = [Row(k, line) for k, line in enumerate(lines, 1) if comments and _COMMENT.match(line)]
    for remark in remarks:
        lines[remark.line - 1] = ""
    separator = hints.separator or text.separator_of(lines)
    return _filled(Table([], hints, separator, lines, remarks), text.line_cells(lines, separator))


def _filled(table: Table, cells_by_line: Iterable[tuple[int, list[str]]]) -> Table:
    rows, blank_lines, remarks = [], [], {row.line for row in table.comments}
    for line, cells in cells_by_line:
        row = Row(line, BETWEEN.join(map(str.strip, cells)))
        # In a single column, a cell that is there but empty is a missing value.
        if row.text.strip() or (cells == [""] and (table.sheet or '"' in table.lines[line - 1])):
            rows.append(row)
        elif line not in remarks:
            blank_lines.append(line)
    table.lines[:] = (line if len(line) < 1000 else line[:500] + line[-500:] for line in table.lines)
    if ends_blank := bool(rows) and all(row.text.endswith(BETWEEN) for row in rows):
        rows = [Row(row.line, row.text[:-1]) for row in rows]
    if blank := _blank_columns(rows):
        kept = (row.holding(cell for k, cell in enumerate(row.cells) if k not in blank) for row in rows)
        rows = [
            new if new.text.strip() else Row(old.line, old.text.strip())
            for old, new in zip(rows, kept, strict=True)
        ]
    return replace(table, rows=rows, blank_lines=blank_lines, blank_columns=len(blank) + ends_blank)


def _blank_columns(rows: list[Row]) -> set[int]:
    """A title that stands alone in its row does not fill a column."""
    blank = every = set(range(max((row.width for row in rows), default=0)))
    for row in rows[-1:] + rows:
        if BETWEEN in row.text.strip() or is_number(row.text.strip()):
            cells = row.cells
            if not (blank := {k for k in blank if k >= len(cells) or not cells[k]}):
                break
    return set() if blank == every else blank
