"""A covariance or a precision from a user's file: whole or as a triangle, with or without names."""

import operator
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from gpexp.checks import Array
from gpexp.io.arrays import Stored, as_dense, is_array, read_stored
from gpexp.io.cells import counts_up, finder, is_gap
from gpexp.io.grid import Hints
from gpexp.io.tables import Table, naming, read_table
from gpexp.io.variables import NAMES_FIRST, Variables, are_same, labelled

_ROUNDING = 1e-3  # a smaller correlation opposite a zero is left for the library to judge


def read_matrix(
    path: Path,
    most: int,
    decimal: str | None = None,
    *,
    names: Sequence[str] | None = None,
    triangle: bool = False,
    precision: bool | None = None,
    **hints: Any,
) -> Variables:
    """Of at most `most` variables; in the order of `names`, if the file has names too.

    With `triangle`, zeros on one side of the diagonal are padding. `precision` is None where the caller takes
    none. Only a precision stays sparse, and may then have any size.
    """
    with naming(path):
        given = Hints(decimal, **hints)
        if not is_array(path):
            matrix = _from_table(read_table(path, given, most, length=1), most)
        elif sparse.issparse((stored := read_stored(path, given)).values) and precision:
            return _sparse_precision(stored, triangle)
        else:
            if sparse.issparse(stored.values) and precision is not None:
                stored = _sparse_covariance(stored, most)
            values, text, notes = as_dense(stored, most, "variables")
            matrix = Variables(np.atleast_2d(values), None, text, notes)
        if side := _side_opposite_zeros(matrix.values):
            _require_triangle(triangle, side, "precision" if precision else "covariance")
            _mirror(matrix.values, side)
            matrix = matrix._replace(summary=f"{matrix.summary}; the {side} triangle is mirrored")
        return matrix.ordered_as(None if given.by_position else names)


def _require_triangle(triangle: bool, side: str, what: str) -> None:
    if not triangle:
        raise ValueError(
            f"it is zero outside its {side} triangle, so it may be half of a {what} or a "
            "Cholesky factor; give --triangle for the first, and multiply out the second"
        )


def _sparse_covariance(stored: Stored, most: int) -> Stored:
    """Most sparse files hold a precision, but that is for the user to say."""
    remedy = "if it is the inverse of the covariance, give --precision"
    if max(shape := stored.values.shape) > most:
        raise ValueError(f"it has shape {shape}; the limit for a covariance is {most:,} variables; {remedy}")
    return stored._replace(notes=[*stored.notes, f"it is taken for the covariance; {remedy}"])


def _sparse_precision(stored: Stored, triangle: bool) -> Variables:
    values, text, notes = stored
    if values.ndim != 2 or values.shape[0] != values.shape[1]:
        raise ValueError(f"the matrix must be square, but has shape {values.shape}")
    if values.nnz < values.shape[0]:
        raise ValueError(f"its {values.nnz:,} entries cannot fill the diagonal of {values.shape[0]:,} rows")
    below, above = sparse.tril(values, -1), sparse.triu(values, 1)
    if below.data.any() != above.data.any():
        side, half = ("lower", below) if below.data.any() else ("upper", above)
        _require_triangle(triangle, side, "precision")
        values, text = values + half.T, f"{text}; the {side} triangle is mirrored"
    return Variables(values, None, text, notes)


def _from_table(table: Table, most: int) -> Variables:
    table, has_names = labelled(table, operator.eq)
    size, widths = len(table.rows), table.widths - has_names
    if max(size, widths.max()) > most:
        raise table.misshapen(f"it is too large: the limit is {most:,} variables")
    names, titles = table.texts(0) * has_names, table.titles[has_names:] * all(table.titles[has_names:])
    if are_same(names, titles) and list(map(finder(titles, keep_case=True), names)) != list(range(size)):
        raise ValueError("its rows and its columns name the variables in different orders")
    columns = range(has_names, has_names + widths.max())
    values = table.numbers(columns, decimal := table.decimal(columns))
    shifts = np.arange(size) * (widths == np.arange(size, 0, -1)).all()  # of rows that start at the diagonal
    for k in range(size * shifts.any()):
        values[k] = np.roll(values[k], k)
    is_shifted = names and titles[1:size] == names[:-1] != titles[: size - 1] and np.isnan(values[0, -1])
    if size > 1 and (is_shifted or (np.isnan(values.diagonal()).all() and not np.isnan(values).all())):
        raise ValueError("its triangle lacks the diagonal; add the variances, or ones for correlations")
    side = "upper" if shifts.any() else _side(table, values, has_names)
    if not side:
        _require_square(table, has_names)
    for k in (k for k, row in enumerate(values) if size > 1 and np.isnan(row).all()):
        if all(map(is_gap, table.grid.cells(table.rows[k])[has_names:])):
            where = f"line {table.line(k)} and {table.where(k + has_names)}"
            raise ValueError(f"{where} have no values, as a constant has no correlations; delete both")
    for k, row in enumerate(values):
        start, stop = k * (side == "upper"), k + 1 if side == "lower" else size
        for column in np.flatnonzero(np.isnan(row[start:stop])).tolist():
            raise table.fault(k, has_names + start + column - shifts[k])
    if side:
        _mirror(values, side)
    names = titles if len(titles) == size and counts_up(names) else names
    more = ["row names in column 1"] * has_names + [f"the {side} triangle is mirrored"] * bool(side)
    return Variables(values, names or None, table.summary(size, names, *more), table.notes, decimal)


def _side(table: Table, values: Array, has_names: bool) -> str | None:
    """Which triangle the rows hold, if the other is absent or padded throughout."""
    size = len(values)
    if values.shape != (size, size) or size == 1 or (table.widths - has_names <= np.arange(size)).any():
        return None
    if (table.widths - has_names == np.arange(size) + 1).all():
        return "lower"
    for side, half in (("lower", values), ("upper", values.T)):
        if all(np.isnan(row[k + 1 :]).all() for k, row in enumerate(half)):
            rows = (table.grid.cells(row)[has_names:] for row in table.rows)
            padding = (set(cells[k + 1 :] if side == "lower" else cells[:k]) for k, cells in enumerate(rows))
            return side if all(map(is_gap, set().union(*padding))) else None
    return None


def _require_square(table: Table, has_names: bool) -> None:
    table.require_rectangle()
    if (width := int(table.widths[0]) - has_names) != (size := len(table.rows)):
        remedy = NAMES_FIRST * (width == size + 1 and not has_names)
        if width == size - 1 and table.header is None:
            remedy = f"; if line {table.line(0)} is a header, give --header {table.line(0)}"
        elif width == size - 1:
            remedy = f"; if line {table.line(-1)} is a total, delete it"
        raise table.misshapen(f"the matrix must be square, but has {size} rows of {width} numbers{remedy}")


def _side_opposite_zeros(values: Array) -> str | None:
    if values.shape != (len(values),) * 2:
        return None
    scales = np.sqrt(np.abs(values.diagonal()))
    for side, rows in (("lower", values), ("upper", values.T)):
        is_zero = not any(row[k + 1 :].any() for k, row in enumerate(rows))
        large = (np.abs(row[:k]) > _ROUNDING * scales[k] * scales[:k] for k, row in enumerate(rows))
        if is_zero and any(map(np.any, large)):
            return side
    return None


def _mirror(values: Array, side: str) -> None:
    """In place, since the matrix may fill much of the memory."""
    rows = values if side == "lower" else values.T
    for k in range(len(rows)):
        rows[:k, k] = rows[k, :k]
