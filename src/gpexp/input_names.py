"""Matching by name the inputs of data frames, series and labelled arrays."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gpexp import checks
from gpexp.checks import Array, Indices

Names = tuple[Hashable, ...] | None


def names_along(values: Any, axis: int) -> Names:
    """The labels of that axis, if it has any. By attributes, so that no library of tables is imported."""
    if hasattr(values, "dims") and hasattr(values, "indexes"):  # xarray
        labels = values.indexes.get(values.dims[axis]) if axis < len(values.dims) else None
    elif hasattr(values, "axes"):  # pandas
        labels = values.axes[axis] if axis < len(values.axes) else None
    else:  # Arrow and Polars
        labels = getattr(values, "column_names", getattr(values, "columns", None)) if axis == 1 else None
    return None if labels is None else tuple(labels)


def agreed_names(claims: Mapping[str, Names], what: str = "inputs") -> Names:
    """The one order for arguments that each have an entry per input: that of the first.

    Those without names are taken to be in that order. The labels 0, 1, … that pandas makes up count as
    names only beside other integers.
    """
    chosen = [names for names in claims.values() if names and not _is_default(names)]
    if not chosen:
        return None
    named = {
        argument: names
        for argument, names in claims.items()
        if names and (not _is_default(names) or _are_integers(chosen[0]))
    }
    (first, order), *others = named.items()
    for argument, names in others:
        if names == order:
            continue
        if set(names) != set(order):
            raise ValueError(
                f"{first} and {argument} name different {what}: {_only(first, order, names)} and "
                f"{_only(argument, names, order)}. To match them by position, give one as a plain array"
            )
        if len(set(order)) < max(len(order), len(names)):
            raise ValueError(
                f"{first} and {argument} cannot be matched, since a name of their {what} repeats"
            )
        if (leader := next(iter(claims))) != first:
            raise ValueError(
                f"{first} and {argument} list their {what} in different orders, and {leader} has no names to "
                "say which it follows"
            )
    return order


def positions(own: Names, wanted: Names) -> Indices | slice:
    """The index that brings entries with these names into an order from `agreed_names`."""
    if own is None or wanted is None or own == wanted or set(own) != set(wanted):
        return slice(None)
    places = {name: place for place, name in enumerate(own)}
    return np.array([places[name] for name in wanted])


def refuse_shuffled_rows(arguments: Mapping[str, Any]) -> None:
    """Of arguments whose rows are paired by position, no two may have the same labels in another order.

    Either pairing could be meant: one may have been made afresh, in the order of the other once shuffled.
    """
    labelled = [(name, rows) for name, values in arguments.items() if (rows := names_along(values, 0))]
    for (first, order), (second, rows) in combinations(labelled, 2):
        if rows != order and Counter(rows) == Counter(order):
            raise ValueError(
                f"{first} and {second} have the same row labels in different orders: pass "
                f"{second}.loc[{first}.index] to pair their rows by label, or {second}.to_numpy() by position"
            )


def row_order(labels: Mapping[str, Names]) -> Indices | slice:
    """The index that brings the rows of the second argument into the order of the first's, by label."""
    _, second = labels.values()
    return positions(second, agreed_names(labels, "rows"))


def _is_default(names: Sequence[Hashable]) -> bool:
    return _are_integers(names) and list(names) == list(range(len(names)))


def _are_integers(names: Sequence[Hashable]) -> bool:
    return all(isinstance(name, int | np.integer) for name in names)


def _only(argument: str, own: Sequence[Hashable], others: Sequence[Hashable]) -> str:
    known = set(others)
    extra = [name for name in own if name not in known]
    listed = ", ".join(map(repr, extra[:3])) + ", …" * (len(extra) > 3)
    return f"only {argument} has {listed}" if extra else f"{argument} has no others"


class PointSet(NamedTuple):
    """Checked points, one a row, with the names of their columns."""

    rows: Array
    names: Names = None

    @classmethod
    def of(cls, argument: str, values: ArrayLike) -> PointSet:
        return cls(checks.points(argument, values), names_along(values, 1))

    @property
    def dimension(self) -> int:
        return self.rows.shape[1]

    def ordered_as(self, names: Names) -> Array:
        return np.ascontiguousarray(self.rows[:, positions(self.names, names)])
