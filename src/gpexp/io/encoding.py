"""From the named columns of a table to numbers: a column's own, or the place of a category."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpexp.checks import Array
from gpexp.io.categories import Categories
from gpexp.io.columns import Column, typed
from gpexp.io.gaps import Gaps
from gpexp.io.grid import Hints
from gpexp.io.tables import MOST_ROWS, Table, naming, read_table
from gpexp.words import listed


class NewRows(NamedTuple):
    values: Array
    summary: str
    notes: list[str]


@dataclass(frozen=True)
class Encoding:
    """The feature columns, with the categories of each that holds text."""

    columns: dict[str, Categories | None]

    def read(self, path: Path, gaps: Gaps, known: Array | None = None, **hints: Any) -> NewRows:
        """Another file's features, found by name. Rows that are `known` help to tell a code for a gap."""
        names = list(self.columns)
        with naming(path):
            table = read_table(path, replace(Hints(**hints), totals="keep"), MOST_ROWS, names, required=True)
            table, places = _with_empty_rows(table) if gaps.policy else table, table.find(names)
            kinds = ["categories" if categories else "numbers" for categories in self.columns.values()]
            columns = typed(table, dict(zip(places, kinds, strict=True)), gaps)
            values = []
            for k, (column, categories) in enumerate(zip(columns, self.columns.values(), strict=True)):
                values.append(_codes(column, categories) if categories else column.values())
                if not categories:  # a new row may well be far from the old ones
                    column.refuse_code(None if known is None else known[:, k], any_value=False)
            notes = gaps.report(table, dict(zip(places, map(np.isnan, values), strict=True)))
            others = listed([name for k, name in enumerate(table.names) if k not in places])
            text = table.summary(len(names), names, "matched by name", f"ignored {others}" * bool(others))
            return NewRows(np.column_stack(values), text, [*table.notes, *notes])

    def features(self, values: Array) -> Array:
        """With indicators in place of categories. A gap is NaN in all of them."""
        pairs = zip(values.T, self.columns.values(), strict=True)
        return np.column_stack(
            [column if c is None else indicators(column, np.arange(len(c.spellings))) for column, c in pairs]
        )


def _codes(column: Column, categories: Categories) -> Array:
    """What was a category in training stays one, unless the user names it."""
    codes = categories.codes(column.texts)
    if (is_unseen := np.isnan(codes) & ~column.is_gap).any():
        text, *others = dict.fromkeys(repr(column.texts[k]) for k in np.flatnonzero(is_unseen))
        problem = "is not in the training data" + f" (nor {listed(others)})" * bool(others)
        remedy = f"to take it for a gap, give --missing-value {text} with --missing"
        raise column.error(is_unseen, f"{problem}, which has {listed(categories.spellings)}; {remedy}")
    return np.where(column.where(column.gaps.marked(set(column.texts))), np.nan, codes)


def _with_empty_rows(table: Table) -> Table:
    """Lines such as ,, and, in a single column, any blank one between rows, keep their place.

    Not double spacing, nor the run of them that a spreadsheet leaves below its table.
    """
    grid, rows = table.grid, table.rows
    if len(rows) > 2 and (np.diff(rows) > 1).all():
        return table
    blank = np.flatnonzero(~grid.is_filled & (grid.widths == table.widths[0]))
    below = blank[(blank > rows[-1]) & (table.widths[0] > 1)]
    inside = blank[(blank > (table.header or 0)) & (blank < rows[-1])]
    return replace(table, rows=np.sort(np.r_[rows, inside, below[: len(below) == 1]]))


def indicated(categories: Any) -> Any:
    """Those that get an indicator: two categories need only one."""
    return categories[1:] if len(categories) <= 2 else categories


def indicators(codes: Array, categories: np.ndarray) -> Array:
    return np.where(np.isnan(codes[:, None]), np.nan, codes[:, None] == indicated(categories))
