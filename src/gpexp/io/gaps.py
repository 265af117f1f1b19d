"""Which cells of a table of examples have no value, and what is said about them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from gpexp.io.cells import is_missing, name_key
from gpexp.io.summaries import listed
from gpexp.io.tables import Row
from gpexp.words import counted

POLICIES = ("impute", "drop")

# As people, spreadsheets, databases, SAS and pandas write them.
_WRITTEN = re.compile(
    r"[-–—−]+|\.+|\?+|n\. ?[ad]\.?|n\\a|[<(\[](?:na|n/a|null|missing|blank|empty)[>)\]]|-nan|\\n|missing"
    r"|not available|#(?:na|nv|null!|div/0!|value!|ref!|num!|name\?)",
    re.IGNORECASE,
)
# Gaps among numbers, but among categories they may well be one.
_WORDS = re.compile(r"none|nil|n/?d|unk(?:nown)?|blank|empty|undefined|not applicable|\*+", re.IGNORECASE)
_SIGNS = re.compile(r"[-–—−+]+")
_COUNT = re.compile(r"\d")


@dataclass(frozen=True)
class Gaps:
    """What the user has said about them."""

    policy: str | None = None  # one of POLICIES; without one, a gap is an error
    markers: tuple[str, ...] = ()  # further texts that are gaps, such as -999
    values: tuple[str, ...] = ()  # texts that are not, such as NA for North America

    def among_categories(self, texts: set[str]) -> set[str]:
        """Without a policy, only the plainest spellings. Beside + or ++, a dash is a test's result."""
        found = set(filter(is_missing, texts))
        if self.policy:
            signs = set(filter(_SIGNS.fullmatch, texts))
            found |= set(filter(_WRITTEN.fullmatch, texts - signs if "+" in "".join(signs) else texts))
        return self._as_stated(found, texts)

    def among_numbers(self, texts: set[str]) -> set[str]:
        """Beside counts such as 1 and 2, none and nil may mean 0."""
        found = {
            text for text in texts if is_missing(text) or _WRITTEN.fullmatch(text) or _WORDS.fullmatch(text)
        }
        if (others := texts - found) and all(map(_COUNT.fullmatch, others)):
            found = {text for text in found if text.lower() not in ("none", "nil")}
        return self._as_stated(found, texts)

    def marked(self, texts: set[str]) -> set[str]:
        return _spelt_as(self.markers, texts)

    def _as_stated(self, found: set[str], texts: set[str]) -> set[str]:
        return (found - _spelt_as(self.values, found)) | self.marked(texts)

    def doubts(self, name: str, categories: Iterable[str]) -> list[str]:
        """For a category that may have been meant as a gap."""
        texts = set(filter(_WORDS.fullmatch, categories)) if self.policy else set()
        return [
            f"{text!r} in column {name!r} is a category; if it marks a gap, give --missing-value {text!r}"
            for text in sorted(texts - _spelt_as(self.values, texts))
        ]

    def require_policy(self, found: Mapping[str, Sequence[Row]]) -> None:
        """`found` has the gaps of each column."""
        if not self.policy and (firsts := [(cells[0], name) for name, cells in found.items() if cells]):
            (line, text), name = min(firsts)
            more = sum(map(len, found.values())) - 1
            raise ValueError(
                f"line {line}: column {name!r} has no value ({text!r})"
                + f", and there {'is' if more == 1 else 'are'} {counted(more, 'more gap')}" * bool(more)
                + "; give --missing impute or --missing drop"
            )

    def report(self, found: Mapping[str, Sequence[Row]], rows: int) -> list[str]:
        if not (cells := [cell for column in found.values() for cell in column]):
            return []
        lines = {cell.line for cell in cells}
        if self.policy == "drop":
            done = f"dropped {len(lines):,} of {counted(rows, 'row')} ({at_lines(lines)}), for gaps"
        else:
            done = f"imputed {counted(len(cells), 'cell')} in {counted(len(lines), 'row')}, for gaps"
        columns = [f"{name} ({len(column):,})" for name, column in found.items() if column]
        spellings = sorted({repr(cell.text) for cell in cells})
        return [f"{done} in {listed(columns)}; they are written {listed(spellings)}"]


def at_lines(lines: Iterable[int]) -> str:
    numbers = list(map(str, sorted(lines)))
    return f"line{'s' * (len(numbers) > 1)} {listed(numbers, 5)}"


def _spelt_as(given: Sequence[str], texts: set[str]) -> set[str]:
    keys = set(map(name_key, given))
    return {text for text in texts if name_key(text) in keys} if keys else set()
