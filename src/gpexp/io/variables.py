"""A vector from a user's file, and what it shares with a matrix: the names of its variables."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpexp.checks import Array
from gpexp.io.arrays import is_array, read_array
from gpexp.io.cells import counts_up, finder, is_number, is_word, name_key, readings
from gpexp.io.gaps import Gaps
from gpexp.io.grid import Hints
from gpexp.io.tables import Table, naming, read_table
from gpexp.words import counted, listed

_INDEX_TITLES = ("", "id", "index", "name", "unnamed: 0")
NAMES_FIRST = "; if the first column holds names, give --row-names yes"
BY_POSITION = "to pair the files in the order that they have, give --by-position"


class Variables(NamedTuple):
    """A vector or a square matrix."""

    values: Array
    names: list[str] | None
    summary: str
    notes: Sequence[str]  # other readings, and the flags that choose them
    decimal: str = "."

    def ordered_as(self, names: Sequence[str] | None) -> "Variables":
        """By name where both sides have names, and otherwise as they stand. 0, 1, 2, … only count."""
        if not names or not self.names or self.names == names or (counts_up(names) and counts_up(self.names)):
            return self
        order = list(map(finder(self.names, keep_case=len(set(map(name_key, names))) < len(names)), names))
        if set(order) == {None} and (_only_count(names) or _only_count(self.names)):
            return self._replace(summary=f"{self.summary}; matched by position")
        if None in order:
            raise ValueError(
                f"it has no variable named {names[order.index(None)]!r}; its names are {listed(self.names)}; "
                + BY_POSITION
            )
        if not len(self.names) == len(order) == len(set(order)):
            raise ValueError(f"its names ({listed(self.names)}) do not pair off with {listed(names)}")
        values = self.values[np.ix_(*[np.array(order)] * self.values.ndim)]
        return self._replace(values=values, names=list(names), summary=f"{self.summary}; matched by name")


def _only_count(names: Sequence[str]) -> bool:
    """As the names do that pandas and R make up: 0, V1 or [1,]."""
    return counts_up([name.strip("V[,]") for name in names])


def are_same(cells: Sequence[str], names: Sequence[str]) -> bool:
    """In any order, and each once."""
    return len(cells) == len(names) > 0 and set(map(finder(names, True), cells)) == set(range(len(names)))


def labelled(table: Table, fits: Callable[[int, int], bool], known: Sequence[str] = ()) -> tuple[Table, bool]:
    """The table with its header, and whether it has row names.

    Either may be numbers, if they count or are names elsewhere, and if the rest `fits` in rows and columns.
    """
    may_head = table.hints.header is None and len(table.rows) > 1 and _may_be_header(table, known)
    for each in [table.headed(), table] if may_head else [table]:
        names, width, stated = each.texts(0), int(each.widths.max()), each.hints.row_names
        # Among other names, NA, None and INF are names too.
        are_words = any(map(is_word, names)) and all(n and (n.isalpha() or not is_number(n)) for n in names)
        # Without a header, a single 0 or 1 before a row is as likely to be one number too many.
        is_untitled = each.header is not None and each.titles[0].lower() in _INDEX_TITLES
        are_known = are_same(names, known) or are_same(names, each.titles[1:]) or each.grid.quotes_names
        are_numbers = are_known or (counts_up(names) and (len(names) > 1 or is_untitled))
        has_names = width > 1 and (are_words or (are_numbers and fits(len(names), width - 1)))
        has_names = has_names if stated is None else stated
        has_corner = has_names and not each.has_short_header  # which is never a number
        if fits(len(names), width - has_names) and not (has_corner and is_number(each.titles[0])):
            break
    return each.headless() if each.has_short_header and not has_names else each, has_names


def _may_be_header(table: Table, known: Sequence[str]) -> bool:
    (corner, *titles), names = (first := table.grid.cells(table.rows[0])), table.texts(0)[1:]
    if first == ["1"] or (first == ["0"] and table.header is not None and " " not in table.titles[0]):
        return False  # the tip of a triangle, or a first value
    if is_number(corner):
        is_short = len(first) < table.widths[1:].max()
        return counts_up(first) or are_same(first, known) or (is_short and are_same(first, names))
    if counts_up(titles) or are_same(titles, known):
        return len(titles) > 1 or (titles == ["0"] and corner.lower() in _INDEX_TITLES)
    if not are_same(titles, names) or (corner and not (corner[0].isalpha() and is_word(corner))):
        return False
    # A matrix with a broken first entry also has the same first row and column, but they seldom rise.
    values = np.array([next(iter(readings(title).values()), np.nan) for title in titles])
    are_labels = values[0] >= 0 and (values[1:] > values[:-1]).all()
    are_labels |= not corner and "".join(titles).isdigit()
    return bool(np.isnan(values).any() or (len(titles) > 1 and are_labels))


def read_vector(
    path: Path, size: int, *, names: Sequence[str] | None = None, are_data: bool = False, **hints: Any
) -> Variables:
    """Of `size` numbers in one row or one column; in the order of `names`, if the file has names too.

    Means are data, and may have a code for a gap. Among limits, -999 stands for no limit.
    """
    said = Hints(**hints)
    with naming(path):
        if is_array(path):
            values, text, notes = read_array(path, said, size, "variables")
            return Variables(values.squeeze(), None, text, notes)
        table = read_table(path, said, size, length=size)
        table, has_names = labelled(table, lambda *shape: shape in ((size, 1), (1, size)), names or ())
        rows, width, labels = len(table.rows), int(table.widths.max()), table.texts(0) if has_names else []
        if (rows, *set(table.widths - has_names)) not in ((size, 1), (1, size)):
            raise table.misshapen(
                f"it must hold {counted(size, 'number')}, one for each variable, in one row or one column, "
                f"but has {counted(rows, 'row')} of up to {counted(width, 'cell')}"
                + NAMES_FIRST
                * (rows * (width - 1) == size)
            )
        if table.grid.separator == " " and len(set(labels)) < len(labels):
            raise ValueError("two rows have one name; if spaces do not part its columns, give --separator")
        values = table.numbers(range(has_names, width))
        for row, column in np.argwhere(np.isnan(values)):
            raise table.fault(row, column + has_names)
        code = Gaps.of(said).code_in(values.ravel(), any_value=False) if are_data else None
        for row, column in np.argwhere(values == code):
            cell = f"line {table.line(row)}: {code:g} in {table.where(column + has_names)}"
            raise ValueError(f"{cell} may mark a gap; fill it in, or give --not-missing {code:g}")
        own = labels if rows == size else table.titles[has_names:] * all(table.titles[has_names:])
        text = table.summary(width - has_names, own, "row names in column 1" * has_names)
        vector = Variables(values.ravel(), own or None, text, table.notes)
        return vector if said.by_position else vector.ordered_as(names)
