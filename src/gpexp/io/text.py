"""From the bytes of a text file to its lines, its separator and its cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from bs4 import UnicodeDammit
from clevercsv import Detector

from gpexp.io.cells import BETWEEN, is_number

SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}

_ENCODINGS = ["utf-8", "cp1252", "latin-1"]  # statistical detectors misread files that are mostly digits
_SAMPLE_LINES, _SAMPLE_WIDTH = 40, 1000
_FILLED = re.compile(r"[^ \t,;|]")


def decoded(content: bytes, encoding: str | None) -> str:
    """With one kind of line ending, and without the marks that no editor shows."""
    if not content:
        return ""
    try:
        text = (
            content.decode(encoding)
            if encoding
            else UnicodeDammit(content, user_encodings=_ENCODINGS).unicode_markup or ""
        )
    except LookupError:
        raise ValueError(f"there is no encoding named {encoding!r}") from None
    if "\0" in text or BETWEEN in text:
        raise ValueError("it is not a text file; save it as CSV, or say how it is encoded with --encoding")
    for old, new in (("\r\n", "\n"), ("\r", "\n"), ("\ufeff", ""), ("\u200b", ""), ("\x1a", "")):
        text = text.replace(old, new)
    return text


def has_more_rows(text: str, most: int) -> bool:
    """Without splitting it. Blank lines, comments and line breaks in quotes do not count."""
    if text.count("\n") <= most:
        return False
    text = re.sub(r'"[^"]+"', "q", text)
    return text.count("\n") - re.subn(r'\n(?:[ \t,;|"]*(?=\n)|#)', "", text)[1] > most


def separator_of(lines: Sequence[str]) -> str:
    """Empty for a single column. Only marks on the lines that are richest in numbers are candidates."""
    top = [line[:_SAMPLE_WIDTH] for line in islice(filter(_FILLED.search, lines), _SAMPLE_LINES)]
    if _tabs_only_align(top):
        top = [line.replace("\t", " ") for line in top]
    has_listed_names = any(re.fullmatch(r'[^\d"]+,[^\s\d][^"]*', line) for line in top)
    outlines = [_outline(line, has_listed_names) for line in top]
    counts = Counter(outlines)
    # A lone number says nothing: it may be the tip of a triangle.
    telling = [outline for outline in outlines if len(outline) > 1 or counts["0"] > 1]
    telling.sort(key=lambda outline: (-outline.count("0") / len(outline), -counts[outline]))
    if not (marks := [mark for mark in SEPARATORS if mark in "".join(telling[: len(telling) // 2 or 1])]):
        return ""
    if (dialect := Detector().detect("\n".join(telling), delimiters=marks, method="consistency")) is None:
        raise ValueError("more than one character could part its columns; say which with --separator")
    return dialect.delimiter or ""


def _tabs_only_align(lines: Sequence[str]) -> bool:
    """As in a typed table, whose lines have equally many words but not equally many tabs."""
    numeric = [line for line in lines if sum(map(is_number, line.split())) > 1]
    tabbed = [line for line in lines if "\t" in line] if any("\t\t" in line for line in numeric) else []
    return any(
        len({line.rstrip().count("\t") for line in group}) > 1 == len({len(line.split()) for line in group})
        for group in (numeric, numeric + tabbed)
    )


def _outline(line: str, has_listed_names: bool) -> str:
    """With 0 for each number and a for each text, so that 0,5 or New York offers no separator.

    Under a header such as site,x the line "plot 1,5" holds 5 and not 1.5.
    """

    def symbol(text: str) -> str:
        return "0" if is_number(text) else "a"

    line = re.sub(r"\[\d*,\d*]", "a", line)  # as R prints the names of a matrix
    line = re.sub(r'"([^"]*)"', lambda match: symbol(match[1]) + ".", line)
    line = re.sub(r"\s*([,;|])\s*| *(\t) *| +", lambda match: match[1] or match[2] or " ", line.strip(" "))
    if re.search(r"[\t;|]", line) or (" " in line and not has_listed_names):
        line = re.sub(r"[^ \t;|]+", lambda match: "0" if is_number(match[0]) else match[0], line)
    line = re.sub(r"[^ \t,;|]+", lambda match: symbol(match[0]), line)
    return re.sub(r"a( [a0])+", "a", line) if re.search(r"[\t,;|]", line) else line


def line_cells(lines: Sequence[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the line on which it starts."""
    if separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    reader = csv.reader(
        (f"{line}\n" for line in lines), delimiter=separator or BETWEEN, skipinitialspace=True
    )
    start = 0
    try:
        for cells in reader:
            if reader.line_num > start + 1:
                _check_quotes(lines[start : reader.line_num], separator or BETWEEN, len(cells))
            yield start + 1, cells
            start = reader.line_num
    except csv.Error:
        raise ValueError(f"line {start + 1}: a quotation mark is not closed, and hides later rows") from None


def _check_quotes(lines: Sequence[str], separator: str, width: int) -> None:
    """A cell may hold line breaks, if its quotes are in order and its lines are not whole rows."""
    if len(filled := [line for line in lines if line.strip()]) > 1:
        list(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
        if all(line.count(separator) == width - 1 for line in filled):
            raise csv.Error
