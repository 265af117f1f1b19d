"""Which spellings in a column are one category."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal, InvalidOperation
from typing import NamedTuple

import numpy as np

from gpexp.checks import Array
from gpexp.io.cells import finder, name_key

_GENOTYPE = re.compile(r"(?:([a-z])[/|]?\1[ ;]?)+", re.IGNORECASE)


class Categories(NamedTuple):
    spellings: list[str]  # the commonest of each, in the order of the indicators
    keep_case: bool
    notes: list[str]

    def codes(self, texts: Sequence[str]) -> Array:
        """The place of each; NaN for a text that is none of them."""
        find = finder(self.spellings, self.keep_case)
        places = {text: find(text) for text in set(texts)}
        return np.array([places[text] for text in texts], dtype=float)


def categories_of(name: str, texts: Iterable[str], keep_case: bool | None) -> Categories:
    """Unless the user says, case tells codes apart (AA, Aa, aa) and words not (Red, red)."""
    counts, alike, notes = Counter(texts), defaultdict(set), []
    for text in counts:
        alike[name_key(text)].add(name_key(text, keep_case=True))
    clashes = [sorted(group) for group in alike.values() if len(group) > 1]
    if keep_case is None:
        keep_case = any(_are_codes(group, len(alike)) for group in clashes or [list(counts)])
        verdict = "kept apart; --case ignore joins them" if keep_case else "joined; --case keep parts them"
        notes = [
            f"in column {name!r}, spellings such as {' and '.join(map(repr, group))} are {verdict}"
            for group in clashes[:1]
        ]
    spellings: dict[str, str] = {}
    for text, _ in counts.most_common():
        spellings.setdefault(name_key(text, keep_case), text)
    return Categories(
        [spellings[key] for key in sorted(spellings, key=lambda key: (key.casefold(), key))], keep_case, notes
    )


def _are_codes(texts: list[str], categories: int) -> bool:
    """Genotypes; or short texts that differ in case alone, and have a capital inside or are all there is."""
    if all(map(_GENOTYPE.fullmatch, texts)):
        return True
    longest = max(map(len, texts))
    has_inner_capital = any(re.search("[a-z][A-Z]", text) for text in texts)
    is_clash = len(set(map(name_key, texts))) == 1 < len(texts)
    return is_clash and ((longest <= 4 and has_inner_capital) or (longest <= 2 and categories == 1))


def equal_numbers(texts: Iterable[str]) -> list[list[str]]:
    """The groups of texts that spell one number, as 250.1 and 250.10 do; the commonest first."""
    groups = defaultdict(list)
    for text, _ in Counter(texts).most_common():
        try:
            groups[str(Decimal(text.replace(",", ".")).normalize() + 0)].append(text)
        except (InvalidOperation, ArithmeticError):
            continue
    return [group for group in groups.values() if len(set(map(name_key, group))) > 1]
