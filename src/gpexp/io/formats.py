"""From the bytes of a text file, a workbook or an ARFF file to its cells. A library reads each."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from bs4 import UnicodeDammit
from clevercsv import Detector
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from gpexp.io.cells import is_number
from gpexp.io.grid import BETWEEN, Grid, Hints

SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # instruments also give the name .xls to plain text

_MOST_WORKBOOK_BYTES = 32 * 10**6  # a sheet is unpacked whole
_ENCODINGS = ["utf-8", "cp1252", "latin-1"]  # statistical detectors misread files that are mostly digits
_SAMPLE_LINES, _SAMPLE_WIDTH = 40, 300
_EMPTY = "\u00a0"  # a single column's cell that is there but empty is a gap, and no blank line
Records = Iterable[tuple[int, list[str]]]  # each row's line and cells


class TooManyRowsError(ValueError):
    pass


def read_grid(path: Path, hints: Hints, most: int) -> Grid:
    """Of no more than `most` rows that are neither blank nor comments."""
    if (data := path.read_bytes()).startswith(_WORKBOOKS):
        return _workbook_grid(data, hints.sheet, hints.decimal, most)
    data = decoded(data, hints.encoding)
    if path.suffix.lower() == ".arff":
        return _arff_grid(data, hints.decimal, most)
    separator, quote = _dialect(data, hints.separator)
    cut = data.rfind(quote.encode()) + 1  # below it, a row is a line and each separator parts two cells
    cut = cut and (data.find(b"\n", cut) + 1 or len(data))
    quoted, data = data[:cut].decode().removesuffix("\n").split("\n") * bool(cut), data[cut:]
    quotes_names = bool(quoted and re.fullmatch(r'"[^"]*".*[^"]', quoted[-1].strip()))
    if separator == " ":
        quoted, data = [line.replace("\t", " ").strip() for line in quoted], data.replace(b"\t", b" ")
        while len(data) > len(data := data.replace(b"  ", b" ")):
            pass
        data = data.replace(b"\n ", b"\n").replace(b" \n", b"\n").strip(b" ")
    head, lines = _joined(_records(quoted, separator or BETWEEN, quote), most)
    data = data.replace((separator or BETWEEN).encode(), BETWEEN.encode())
    data = b"".join([head, data, b"\n" * (data[-1:] not in b"\n")])
    grid = Grid(data, [*lines, len(quoted) + 1], separator, quotes_names=quotes_names)
    if grid.is_filled.sum() - len(grid.comments) > most:
        raise TooManyRowsError
    return grid


def decoded(content: bytes, encoding: str | None) -> bytes:
    """As UTF-8, with one kind of line ending, and without the marks that no editor shows."""
    if encoding or not content.isascii():
        try:
            found = encoding or UnicodeDammit(content, user_encodings=_ENCODINGS).original_encoding
            content = content.decode(found or "").replace("\ufeff", "").replace("\u200b", "").encode()
        except LookupError:
            raise ValueError(f"there is no encoding named {encoding!r}") from None
    if b"\0" in content or BETWEEN.encode() in content:
        raise ValueError("it is not a text file; save it as CSV, or say how it is encoded with --encoding")
    content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in content else content
    return content.replace(b"\x1a", b"")


def _dialect(data: bytes, separator: str | None) -> tuple[str, str]:
    """The separator, empty for a single column, and the quotation mark: by the lines richest in numbers."""
    lines = (line[:_SAMPLE_WIDTH].decode(errors="ignore").strip(" \n") for line in io.BytesIO(data))
    top = list(islice((line for line in lines if line.strip(" \t,;|")), _SAMPLE_LINES * 5))
    top = [line for line in top if not line.startswith("# ")] or top
    top = top[:1] + top[1:][-_SAMPLE_LINES:]
    tabbed = [line for line in top if "\t" in line and ("\t\t" in "".join(top) or re.search(r"\d", line))]
    if len({line.rstrip().count("\t") for line in tabbed}) > 1 == len({len(line.split()) for line in tabbed}):
        top = [line.replace("\t", " ") for line in top]  # they only align a typed table
    has_listed_names = any(re.fullmatch(r'[^\d"]+,[^\s\d][^"]*', line) for line in top)
    counts = Counter(outlines := [_outline(line, has_listed_names) for line in top])
    sample = [line for line in outlines if len(line) > 1 or counts["0"] > 1]  # one 0 may tip a triangle
    sample.sort(key=lambda line: (-line.count("0") / len(line), -counts[line]))
    marks = separator or [mark for mark in SEPARATORS if mark in "".join(sample[: len(sample) // 2 or 1])]
    found: Any = Detector().detect("\n".join(sample), delimiters=list(marks), method="consistency")
    if marks and not (found or separator):
        raise ValueError("more than one character could part its columns; say which with --separator")
    quote = "'" if found and found.quotechar == "'" and b'"' not in data else '"'
    return separator or (found.delimiter if marks else ""), quote


def _outline(line: str, has_listed_names: bool) -> str:
    """With 0 for each number and a for each text, so that 0,5 or New York offers no separator.

    Under a header such as site,x the line "plot 1,5" holds 5 and not 1.5.
    """
    line = re.sub(r"\[\d*,\d*]", "a", line)  # as R prints the names of a matrix
    line = re.sub(r'"([^"]*)"', lambda match: "0." if is_number(match[1]) else "a", line)
    line = re.sub(r"(?<![^\s,;|])'(?:\\.|[^'])*'(?![^\s,;|])", "\0", line)
    line = re.sub(r"\s*([,;|])\s*| *(\t) *| +", lambda match: match[1] or match[2] or " ", line)
    if re.search(r"[\t;|]", line) or (" " in line and not has_listed_names):
        line = re.sub(r"[^ \t;|]+", lambda match: "0" if is_number(match[0]) else match[0], line)
    line = re.sub(r"[^ \t,;|\0]+", lambda match: "0" if is_number(match[0]) else "a", line)
    return (re.sub(r"a( [a0])+", "a", line) if re.search(r"[\t,;|]", line) else line).replace("\0", "'a'")


def _records(lines: list[str], separator: str, quote: str) -> Iterator[tuple[int, list[str]]]:
    """A cell may hold line breaks, if its quotes are in order and its lines are not whole rows."""
    dialect: dict[str, Any] = {"delimiter": separator, "quotechar": quote, "skipinitialspace": True}
    dialect["escapechar"] = "\\" if quote == "'" else None  # as Weka writes
    lines = [text.replace(quote, "", text.count(quote) % 2) if text[:2] == "# " else text for text in lines]
    reader, start = csv.reader((f"{line}\n" for line in lines), **dialect), 0
    try:
        for cells in reader:
            if reader.line_num > start + 1 or (cells and cells[-1].endswith("\n")):
                list(csv.reader(spanned := lines[start : reader.line_num], strict=True, **dialect))
                if {line.count(separator) for line in spanned if line.strip()} == {len(cells) - 1} != {0}:
                    raise csv.Error
            yield start + 1, [] if cells == [""] and quote not in lines[start] else cells
            start = reader.line_num
    except csv.Error:
        raise ValueError(f"line {start + 1}: a quotation mark is not closed, and hides later rows") from None


def _joined(records: Records, most: int) -> tuple[bytes, list[int]]:
    """The data of a grid, and each row's line."""
    rows, lines = [""], []
    for line, cells in records:
        rows.append(row := _EMPTY if cells == [""] else BETWEEN.join(cells).replace("\n", " "))
        lines.append(line)
        if (most := most - bool(row.strip() and row[0] != "#")) < 0:
            raise TooManyRowsError
    return "\n".join([*rows, ""]).encode(), lines


def _workbook_grid(content: bytes, name: str | None, decimal: str | None, most: int) -> Grid:
    """Of the named sheet, or else of the first visible one with cells."""
    if len(content) > _MOST_WORKBOOK_BYTES:
        raise ValueError(f"the limit for a workbook is {_MOST_WORKBOOK_BYTES / 1e6:.0f} MB; save it as CSV")
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        if name is not None and name not in book.sheet_names:
            raise ValueError(f"it has no sheet {name!r}, only {', '.join(map(repr, book.sheet_names))}")
        visible = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
        sheets = [sheet for sheet in map(book.get_sheet_by_name, [name] if name else visible) if sheet.start]
    except CalamineError:
        raise ValueError("it is not a text file, nor a complete workbook without a password") from None
    if not sheets:
        raise ValueError("it is empty")
    sheet, others = sheets[0], ", ".join(repr(sheet.name) for sheet in sheets[1:])
    if sheet.height > most:
        raise TooManyRowsError
    rows = ([_written(cell, decimal) for cell in cells] for cells in sheet.to_python())
    notes = (f"sheet {sheet.name!r} is read, not {others}; choose with --sheet",) * bool(others)
    records = enumerate(rows, (sheet.start or (0, 0))[0] + 1)
    return Grid(*_joined(records, most), sheet=sheet.name, notes=notes)


def _arff_grid(data: bytes, decimal: str | None, most: int) -> Grid:
    from scipy.io import arff

    try:
        rows, about = arff.loadarff(io.StringIO(data.decode()))
    except (arff.ArffError, csv.Error, NotImplementedError, ValueError, LookupError, StopIteration) as error:
        raise ValueError(f"it cannot be read as ARFF ({str(error)[:100]}); save it as CSV") from None
    filled = [k for k, line in enumerate(data.split(b"\n"), 1) if line.strip() and line[:1] != b"%"]
    cells = ([_written(cell, decimal).strip("'") for cell in row] for row in [about.names(), *rows.tolist()])
    nominal = tuple(name for name in about.names() if any(map(is_number, about[name][1] or ())))
    return Grid(*_joined(zip(filled[-len(rows) - 1 :], cells, strict=True), most), categorical=nominal)


def _written(cell: Any, decimal: str | None) -> str:
    """As a text file would hold it. With a fourth decimal, 1.125 cannot pass for a thousand."""
    if isinstance(cell, float):
        text = re.sub(r"^(-?[1-9]\d*\.\d{3})$", r"\g<1>0", repr(cell).removesuffix(".0"))
        return text.replace(".", decimal or ".")
    text = cell.decode() if isinstance(cell, bytes) else str(cell)
    return text.upper() if isinstance(cell, bool) else text.replace(BETWEEN, " ")
