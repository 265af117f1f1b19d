"""What the text of a cell stands for: a number, a gap, an amount, a date, a unit or a name."""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence

from dateutil import parser

DECIMAL_MARKS = (".", ",")

_TYPOGRAPHY = str.maketrans("−–’\u00a0\u202f\u2009０１２３４５６７８９．－", "--'   0123456789.-")
_GROUP_MARKS = {".": ", '", ",": ". '"}
_GROUPED = {
    mark: re.compile(rf"^[+-]?[1-9]\d{{0,2}}(?:[{groups}]\d{{3}})+(?![\d{groups}])", re.MULTILINE)
    for mark, groups in _GROUP_MARKS.items()
}
_NOT_FORTRAN = re.compile(r"^\d+[dD]\d+$", re.MULTILINE)  # which writes 1D-3 or 1.0D3; 1D2 is a name
# What Python would accept and the file's convention forbids becomes a "!".
_TO_PYTHON = {".": str.maketrans("dD_", "ee!"), ",": str.maketrans("dD_.,", "ee!!.")}

# A gap anywhere: these include the errors of a spreadsheet in any language, such as #DIV/0! and #WERT!
MISSING = re.compile(r"(?i:|na|nan|n/a|null|\?|#n/?a)|#[¡¿]?[^\Wa-z][^\sa-z]*[!?]|#NV|#\w/\w|#{3,}|Err:\d+")
# Also as people, databases, SAS and pandas write them.
WRITTEN_GAP = re.compile(
    r"[-–—−]+|\.+|\?+|n\. ?[ad]\.?|n\\a|[<(\[](?:na|n/a|null|missing|blank|empty)[>)\]]|-nan|\\n|missing"
    r"|not available",
    re.IGNORECASE,
)
# Gaps among numbers, but among categories they may well be one.
GAP_WORD = re.compile(r"none|nil|n/?d|unk(?:nown)?|blank|empty|undefined|not applicable|\*+", re.IGNORECASE)
UNIT = re.compile(
    r"[(\[].*[)\]]|[-–—%‰$€£¥]|.*°.*|\w{1,4}/\w{1,4}|[nµμumcdkMG]?(?:[gmslLMVWJNK]|Hz|Pa|mol|Wh|B)[23²³]?"
    r"|(?i:min|sec|hr?|yr?|ppm|ppb|lbs?|ft|mph|ha|usd|eur|gbp|deg(?:ree)?s?|celsius|kelvin|percent"
    r"|\w*(?:met(?:re|er)|lit(?:re|er)|gram|second|minute|hour|day|week|month|year|unit)s)"
)
_DIGITS, _MONEY = r"[-+−]?[.,]?\d[\d.,' ]*", r"[$¢-¥₠-⃀֏؋৳฿﷼円元원]"
BOUND = re.compile(rf"[<>≤≥~]=?\s?{_DIGITS}.*")
_PRICE = re.compile(
    rf"[-+(]?[A-Z]{{0,3}}{_MONEY}\s?{_DIGITS}\w*\)?|{_DIGITS}\s?[kM]?(?:[%‰]|{_MONEY})"
    r"|\(\d+[.,][\d.,]+\)|\d[\d.,]*-"  # negative, as accountants write it
)
_AMOUNT = re.compile(
    rf"(?:USD|EUR|GBP|CHF|JPY|CNY|INR|AUD|CAD|SEK|NOK|DKK|PLN|BRL|ZAR|RM|(?i:r[sp]|kr|fr))\.?\s?{_DIGITS}"
    r"|[^\W\d]+\.?\s[-+−]?\d[\d,.']*[.,]\d+|[-+−]?\d+[.,]\d+\s?[^\W\d]+"  # any word beside a fraction
    rf"|{_DIGITS}\s+[^\W\d][\w/]*|\({_DIGITS}\)|{_DIGITS}(?:[/±]|\+/?-)\s?{_DIGITS}|\d' ?\d\d?.?"
)
_WITH_UNIT = re.compile(r"[-+−]?\d[\d.,]*\s*(\D.*)")
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
# A year beside something else, three short parts, a time, or a spreadsheet's 5-Jan and Jan-24. dateutil would
# also take 10-14 and 1st.
_DATED = re.compile(
    r"(?:\w.*\W)?(?:1[7-9]|20)\d\d(?:\D+\d\d?(?!\d).*|\D*)|\d\d?([-/. ])\w+\1\d\d\b.*|\d\d?:\d\d.*"
    rf"|\d\d?-{_MONTH}|{_MONTH}-\d\d"
)


def as_numbers(cells: Sequence[str], decimal: str) -> list[float]:
    """NaN for anything but a number."""
    text = "\n".join(cells)
    if not text.isascii():
        text = text.translate(_TYPOGRAPHY)
    if any(map(text.__contains__, _GROUP_MARKS[decimal])):
        text = _GROUPED[decimal].sub(lambda match: re.sub(r"[^\d+-]", "", match[0]), text)
    if "d" in text or "D" in text:
        text = _NOT_FORTRAN.sub("!", text)
    return list(map(_float, text.translate(_TO_PYTHON[decimal]).split("\n")[: len(cells)]))


def _float(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def readings(cell: str) -> dict[str, float]:
    """Its value under each decimal mark that gives it one."""
    values = {mark: as_numbers([cell], mark)[0] for mark in DECIMAL_MARKS}
    return {mark: value for mark, value in values.items() if not math.isnan(value)}


def is_number(cell: str, decimal: str | None = None) -> bool:
    return any(not math.isnan(as_numbers([cell], mark)[0]) for mark in decimal or DECIMAL_MARKS)


def is_gap(cell: str) -> bool:
    """Where a number should stand."""
    return any(pattern.fullmatch(cell) for pattern in (MISSING, WRITTEN_GAP, GAP_WORD))


def is_value(cell: str) -> bool:
    """A number, though perhaps not a plain one: 25%, <0.1. INF may be a name."""
    return (is_number(cell) and cell != "INF") or bool(BOUND.fullmatch(cell) or _PRICE.fullmatch(cell))


def is_word(cell: str) -> bool:
    """It may start with a digit, as 3M does."""
    return not (is_value(cell) or is_gap(cell) or cell == "INF")


def is_amount(cell: str) -> bool:
    unit = _WITH_UNIT.fullmatch(cell)
    return bool(_PRICE.fullmatch(cell) or _AMOUNT.fullmatch(cell) or (unit and UNIT.fullmatch(unit[1])))


def is_date(cell: str) -> bool:
    """After a day or a year, a month may be in any language."""
    text = re.sub(r"[^\W\d]{3,}\.?", "Jan", cell, count=1) if cell[:1].isdigit() else cell
    try:
        return bool(
            _DATED.fullmatch(cell)
            and parser.parse(re.sub("[.年月日] ?", "-", text).strip("-"), ignoretz=True)
        )
    except (ValueError, OverflowError):
        return False


def counts_up(cells: Sequence[str]) -> bool:
    """As the default names of pandas and R do."""
    return any(all(cell == str(k) for k, cell in enumerate(cells, first)) for first in (0, 1))


def name_key(text: str, keep_case: bool = False) -> str:
    """Case and spacing do not distinguish names or labels. Digits do: 250.1 is not 250.10."""
    text = " ".join(unicodedata.normalize("NFKC", text.translate(_TYPOGRAPHY)).split())
    return text if keep_case else text.casefold()


def finder(names: Sequence[str], keep_case: bool = False) -> Callable[[str], int | None]:
    """The place of a text among the names. Another program may have written 12 as 12.0, or 8.5 as 8,5."""

    def respelt(key: str) -> str:
        return key.replace(",", ".").removesuffix(".0") if re.fullmatch(r"-?\d+[.,]\d+", key) else key

    exact = {name_key(name, keep_case): place for place, name in reversed(list(enumerate(names)))}
    loose = {respelt(key): place for key, place in exact.items()}
    return lambda text: exact.get(key := name_key(text, keep_case), loose.get(respelt(key)))
