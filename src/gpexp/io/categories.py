"""Whether a column of examples holds numbers or categories, and which spellings are one category."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from gpexp.io.cells import is_number, is_unit, name_key
from gpexp.io.tables import Row

_AMOUNT = re.compile(
    r"[-+]?[$€£¥] ?-?[\d.,]+[kKM]?|[-+−]?[\d.,]+ ?[$€£¥%]|[-+−]?\d+[.,]\d+ ?[^\W\d]+|\d{4}-\d\d-\d\d"
    r"|[-+−]?\d[\d.,]*\s+[^\W\d][\w/]*|\([\d.,]+\)|[\d.,]+ ?± ?[\d.,]+"
)
_WITH_UNIT = re.compile(r"[-+−]?\d[\d.,]*\s*(\D.*)")
_BOUND = re.compile(r"[<>≤≥~]=? ?[-+−]?[.,]?\d.*")
_GENOTYPE = re.compile(r"(?:([a-z])[/|]?\1[ ;]?)+", re.IGNORECASE)
_MOST_NUMBERED = 10  # categories that are whole numbers, beside others that are words


class Categories(NamedTuple):
    spellings: dict[str, str]  # the commonest of each, by its key, in the order of the indicators
    keep_case: bool
    notes: list[str]

    def key(self, cell: str) -> str:
        return name_key(cell, self.keep_case)


def holds_numbers(name: str, cells: Sequence[Row]) -> bool:
    """Measurements that are not all plain numbers are an error: as categories they would lose their order."""
    texts = [cell for cell in cells if not is_number(cell.text)]
    if not texts:
        return True
    remedy = "make them plain numbers, or give --categorical or --ignore with its name"
    if 2 * sum(_is_amount(cell.text) for cell in texts) > len(texts) >= len(cells) / 2:
        raise ValueError(f"column {name!r} has values like {texts[0].text!r}; {remedy}")
    numbers = {cell.text for cell in cells} - {cell.text for cell in texts}
    are_measured = len(numbers) > _MOST_NUMBERED or any(re.search(r"[.,]\d*[1-9]", text) for text in numbers)
    is_censored = any(_BOUND.fullmatch(cell.text) or _is_amount(cell.text) for cell in texts)
    if numbers and (2 * len(texts) < len(cells) or are_measured or is_censored):
        raise ValueError(
            f"line {texts[0].line}: {texts[0].text!r} in column {name!r} is not a number; {remedy}"
        )
    return False


def _is_amount(text: str) -> bool:
    return bool(_AMOUNT.fullmatch(text) or ((match := _WITH_UNIT.fullmatch(text)) and is_unit(match[1])))


def categories_of(name: str, cells: Sequence[Row], keep_case: bool | None) -> Categories:
    """Unless the user says, case tells codes apart (AA, Aa, aa) and words not (Red, red)."""
    counts = Counter(cell.text for cell in cells)
    alike = defaultdict(set)
    for text in counts:
        alike[name_key(text)].add(name_key(text, keep_case=True))
    clashes = [sorted(group) for group in alike.values() if len(group) > 1]
    notes = []
    if keep_case is None:
        keep_case = any(_are_codes(group, len(alike)) for group in clashes or [list(counts)])
        if clashes:
            example = " and ".join(map(repr, clashes[0]))
            verdict = (
                "kept apart; --case ignore joins them" if keep_case else "joined; --case keep parts them"
            )
            notes.append(f"in column {name!r}, spellings such as {example} are {verdict}")
    spellings: dict[str, str] = {}
    for text, _ in counts.most_common():
        spellings.setdefault(name_key(text, keep_case), text)
    return Categories(
        dict(sorted(spellings.items(), key=lambda item: item[0].casefold() + "\0" + item[0])),
        keep_case,
        notes,
    )


def _are_codes(texts: list[str], categories: int) -> bool:
    """Genotypes; or short texts that differ in case alone, and have a capital inside or are all there is."""
    if all(map(_GENOTYPE.fullmatch, texts)):
        return True
    longest = max(map(len, texts))
    has_inner_capital = any(re.search("[a-z][A-Z]", text) for text in texts)
    is_clash = len(set(map(name_key, texts))) == 1 < len(texts)
    return is_clash and ((longest <= 4 and has_inner_capital) or (longest <= 2 and categories == 1))
