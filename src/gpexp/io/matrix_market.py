"""A matrix from a Matrix Market file. scipy reads it; what it would misread in silence is refused first."""

import gzip
import io
import re
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from scipy.io import mminfo, mmread

from gpexp.io.formats import decoded

_MOST_BYTES = 2**29  # of text
_REAL = r"[-+]?+(?:(?:\d++\.?+\d*+|\.\d++)(?:e[-+]?+\d++)?+|inf(?:inity)?|nan)"
_VALUES = {"real": _REAL, "double": _REAL, "integer": r"[-+]?+\d++"}


def is_matrix_market(path: Path) -> bool:
    return path.name.lower().endswith((".mtx", ".mtx.gz"))


def read_matrix_market(path: Path, encoding: str | None) -> tuple[Any, str, list[str]]:
    """An array or a sparse matrix, what kind it is, and notes."""
    text = _text(path, encoding)
    head = re.match(r"\s*(%%?MatrixMarket[^\n]*)\n(?:[ \t]*(?:%[^\n]*)?\n)*+([^\n]*)\n", text, re.IGNORECASE)
    if head is None:
        raise ValueError("it does not start with a %%MatrixMarket line and a line of sizes")
    start = f"%%MatrixMarket {' '.join(head[1].split()[1:])}\n{head[2].strip()}\n"
    try:
        rows, columns, entries, layout, field, symmetry = mminfo(io.StringIO(start))
    except (ValueError, OverflowError):
        raise ValueError(
            f"{head[1]!r} and {head[2]!r} are not a Matrix Market heading and its sizes"
        ) from None
    if field not in _VALUES:
        raise ValueError(f"its entries are {field!r}, and must be real numbers")
    if not min(rows, columns) or (symmetry != "general" and rows != columns):
        raise ValueError(f"it says that it is {symmetry}, with {rows:,} rows and {columns:,} columns")
    if layout == "array" and symmetry != "general":
        entries = rows * (rows + (-1 if symmetry == "skew-symmetric" else 1)) // 2
    body = _checked_body(text, head.end(), layout, _VALUES[field], entries)
    padding = "%\n" * (text.count("\n", 0, head.end()) - 2)  # so that scipy's messages count lines rightly
    try:
        matrix = mmread(io.BytesIO((start.replace("\n", f"\n{padding}", 1) + body).encode()), spmatrix=False)
    except OverflowError as error:
        raise ValueError(str(error)) from None
    return matrix, f"Matrix Market, {layout}, {symmetry}", _repeats(matrix, symmetry)


def _text(path: Path, encoding: str | None) -> str:
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        try:
            content = file.read(_MOST_BYTES + 1)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise ValueError("it is not a complete gzip file") from None
    if len(content) > _MOST_BYTES:
        raise ValueError(f"it is too large: the limit is {_MOST_BYTES / 1e6:.0f} MB of text")
    return decoded(content, encoding).decode() + "\n"


def _checked_body(text: str, start: int, layout: str, value: str, entries: int) -> str:
    """scipy reads a line as far as it can, so that 0,5 would be 0, and 1D-3 would be 1."""
    body = text[start:].lower().replace("d", "e").replace("+", "")  # Fortran's exponents
    body = re.sub(r"%[^\n]*", "", body)
    places, what = (
        (r"\d++[ \t]++" * 2, "a row, a column and a number") if layout == "coordinate" else ("", "one number")
    )
    if bad := re.search(rf"^(?![ \t]*+(?:{places}{value}[ \t]*+)?+$)", body, re.MULTILINE | re.ASCII):
        line = text.count("\n", 0, start) + body.count("\n", 0, bad.start())
        found = text.split("\n", line + 1)[line].strip()[:60]
        remedy = "; decimals need a point, and columns a space" * ("," in found or ";" in found)
        kind = "" if value == _REAL else " (a whole one, by the heading)"
        raise ValueError(f"line {line + 1}: {found!r} is not {what}{kind}{remedy}")
    if (count := sum(1 for _ in re.finditer(r"^[ \t]*+\S", body, re.MULTILINE))) != entries:
        raise ValueError(f"its line of sizes promises {entries:,} entries, but it has {count:,}")
    return body


def _repeats(matrix: Any, symmetry: str) -> list[str]:
    if not sparse.issparse(matrix):
        return []
    order = np.lexsort((matrix.col, matrix.row))
    rows, columns = matrix.row[order], matrix.col[order]
    if not len(repeated := np.flatnonzero((rows[1:] == rows[:-1]) & (columns[1:] == columns[:-1]))):
        return []
    place = f"row {rows[repeated[0]] + 1}, column {columns[repeated[0]] + 1}"
    if symmetry != "general":
        raise ValueError(
            f"it gives {place} twice. A {symmetry} file holds one triangle; if this one holds both, write "
            "'general' in its first line"
        )
    return [f"entries that are given more than once are added up, as at {place}"]
