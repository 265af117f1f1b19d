"""What the text in one cell of a user's table stands for: a number, a gap, a unit or a name."""

import math
import re
import unicodedata
from collections.abc import Sequence

BETWEEN = "\x1f"  # parts the cells of a row that is held as one string
DECIMAL_MARKS = (".", ",")

_TYPOGRAPHY = str.maketrans("−–’\u00a0\u202f\u2009０１２３４５６７８９．－", "--'   0123456789.-")
_GROUP_MARKS = {".": ", '", ",": ". '"}
_GROUPED = {
    mark: re.compile(rf"(?<![^{BETWEEN}])[+-]?[1-9]\d{{0,2}}(?:[{groups}]\d{{3}})+(?![\d{groups}])")
    for mark, groups in _GROUP_MARKS.items()
}
# Fortran's D is an exponent. What Python would accept and the file's convention forbids becomes a "!".
_TO_PYTHON = {".": str.maketrans("dD_", "ee!"), ",": str.maketrans("dD_.,", "ee!!.")}
_MISSING = {"", "na", "nan", "n/a", "#n/a", "null", "?"}
_BROKEN = re.compile(r"#\S*[!?]|[-–—.*]+|n\.[ad]\.?|none|missing|[<>≤≥~$€£¥(+−-]*\s?[.,]?\d.*", re.IGNORECASE)
_UNIT = re.compile(
    r"[(\[].*[)\]]|[-–%‰$€£¥]|.*°.*|\w{1,4}/\w{1,4}|[nµμumcdkMG]?(?:[gmslLMVWJNK]|Hz|Pa|mol|Wh|B)[23²³]?"
    r"|(?i:min|sec|hr?|yr?|ppm|ppb|lbs?|ft|mph|ha|usd|eur|gbp|deg(?:ree)?s?|(?:hour|day|week|year|unit)s)"
)


def plain(text: str, decimal: str) -> str:
    """A cell or a row, with its numbers spelt as Python spells them."""
    if not text.isascii():
        text = text.translate(_TYPOGRAPHY)
    if any(map(text.__contains__, _GROUP_MARKS[decimal])):
        text = _GROUPED[decimal].sub(lambda match: re.sub(r"[^\d+-]", "", match[0]), text)
    return text.translate(_TO_PYTHON[decimal])


def value(cell: str, decimal: str) -> float:
    """NaN for anything but a number."""
    try:
        return float(plain(cell, decimal).encode("ascii"))
    except ValueError:
        return math.nan


def is_number(cell: str, decimal: str | None = None) -> bool:
    return any(not math.isnan(value(cell, mark)) for mark in decimal or DECIMAL_MARKS)


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def is_broken(cell: str) -> bool:
    """Whether it stands where a number should, as NA, #DIV/0! and <0.1 do, and so is no name."""
    return is_missing(cell) or bool(_BROKEN.fullmatch(cell))


def is_unit(cell: str) -> bool:
    return bool(_UNIT.fullmatch(cell))


def are_units(cells: Sequence[str]) -> bool:
    return all(map(is_unit, filter(None, cells)))


def counts_up(cells: Sequence[str]) -> bool:
    """As the default names of pandas and R do."""
    return any(all(cell == str(k) for k, cell in enumerate(cells, first)) for first in (0, 1))


def name_key(text: str, keep_case: bool = False) -> str:
    """Case and spacing do not distinguish names or labels, nor does the spelling of a number."""
    text = " ".join(unicodedata.normalize("NFKC", text.translate(_TYPOGRAPHY)).split())
    if not math.isnan(number := value(text.replace(",", "."), ".")) and " " not in text:
        return repr(number + 0.0)
    return text if keep_case else text.casefold()
