"""A covariance or a precision from a user's file: whole or as a triangle, with or without names."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from gpexp.checks import Array
from gpexp.io.arrays import Stored, as_dense, is_array, read_stored
from gpexp.io.cells import counts_up, is_missing, is_number
from gpexp.io.summaries import summary
from gpexp.io.tables import Hints, Row, Table, naming, read_table, too_many
from gpexp.io.variables import Variables, are_names, find_numbers

_PADDING = {"-", "–", "—", "."}  # besides what marks a missing value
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
            matrix = _from_table(read_table(path, given, most, "variables"), most)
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
        return matrix.ordered_as(names)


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
        raise ValueError(
            f"it has shape {shape}, and the limit for a covariance is {most:,} variables; {remedy}"
        )
    return stored._replace(notes=[*stored.notes, f"it is taken for the covariance; {remedy}"])


def _sparse_precision(stored: Stored, triangle: bool) -> Variables:
    values, text, notes = stored
    if values.ndim != 2 or values.shape[0] != values.shape[1]:
        raise ValueError(f"the matrix must be square, but has shape {values.shape}")
    if values.nnz < values.shape[0]:
        raise ValueError(
            f"its {values.nnz:,} entries cannot fill the diagonal of {values.shape[0]:,} variables"
        )
    below, above = sparse.tril(values, -1), sparse.triu(values, 1)
    if below.data.any() != above.data.any():
        side, half = ("lower", below) if below.data.any() else ("upper", above)
        _require_triangle(triangle, side, "precision")
        values, text = values + half.T, f"{text}; the {side} triangle is mirrored"
    return Variables(values, None, text, notes)


def _from_table(table: Table, most: int) -> Variables:
    header, rows = find_numbers(table)
    is_alone = [row.text for row in rows[:-1]] in ([], ["0"]) and (not header or header.width != 2)
    if is_alone and not table.hints.row_names and is_number(rows[-1].first) and table.may_be_one_column(rows):
        table = table.as_one_column()  # one variance, such as 1,5
        header, rows = find_numbers(table)
    if table.hints.header is None and _has_numeric_header(rows):
        header, rows = rows[0], rows[1:]
    size, width = len(rows), max(row.width for row in rows)
    if size > most or width > most + 1:
        raise too_many(most, "variables")
    if header and header.width not in (size, size + 1):
        header = None
    columns, names = header.cells[-size:] if header else [], [row.first for row in rows]
    has_names = table.hints.row_names
    if has_names is None:
        is_numbered = counts_up(names) or names == columns or all(map(table.is_quoted, rows))
        has_names = width > 1 and (are_names(names) or (width == size + 1 and is_numbered))
    body = [row.without_first() for row in rows] if has_names else rows
    if has_names and names != columns and sorted(names) == sorted(columns):
        raise ValueError("its rows and its columns name the variables in different orders")

    side, above = _side(body), [row.cells for row in table.rows if row.line < rows[0].line][-2:]
    is_shifted = side and columns[1:] == names[:-1] != columns[:-1]
    if has_names and (is_shifted or _starts_with_bare_name(above)):
        raise ValueError("its triangle lacks the diagonal; add the variances, or ones for correlations")
    if side:
        body = [_padded_with_zeros(row, k, size, side) for k, row in enumerate(body)]
    else:
        _check_square(rows, has_names)
    values = table.numbers(body)
    if side:
        _mirror(values, side)
    if not has_names or (columns and counts_up(names)):
        names = columns
    more = ["row names in column 1"] * has_names + [f"the {side} triangle is mirrored"] * bool(side)
    text = summary(table, header, rows, size, names, *more)
    return Variables(values, names or None, text, table.notes, table.decimal_mark(body))


def _has_numeric_header(rows: list[Row]) -> bool:
    """Whether the first row only numbers the columns: 0, 1, 2, …, or the same years as the rows."""
    first, names = rows[0].cells, [row.first for row in rows[1:]]
    columns = first[-len(names) :]
    if not names or (first == ["1"] and rows[1].width == 2):  # the tip of a triangle
        return False
    if len(first) == len(names):
        return counts_up(columns) or (columns == names and rows[-1].width > len(names))
    if len(first) != len(names) + 1 or is_number(first[0]):
        return False
    if max(rows[1].width, rows[-1].width) != len(first):
        return False
    # A matrix with a broken first entry also has the same first row and column.
    distinct_whole = len(set(columns)) == len(columns) > 1 and all(map(str.isdigit, columns)) and not first[0]
    return counts_up(columns) or (sorted(columns) == sorted(names) and distinct_whole)


def _starts_with_bare_name(above: list[list[str]]) -> bool:
    """Whether the first variable has a line of its own under the header, without numbers."""
    return len(above) == 2 and not any(above[1][1:]) and above[1][0] in above[0]


def _check_square(rows: list[Row], has_names: bool) -> None:
    for row in rows:
        if row.width != rows[0].width:
            raise ValueError(
                f"line {row.line} has {row.width} cells but line {rows[0].line} has {rows[0].width}"
            )
    if (width := rows[0].width - has_names) != len(rows):
        remedies = {
            1: "; if the first column holds names, give --row-names yes" * (not has_names),
            -1: f"; if line {rows[0].line} is a header, give --header {rows[0].line}",
        }
        remedy = remedies.get(width - len(rows), "")
        raise ValueError(f"the matrix must be square, but has {len(rows)} rows of {width} numbers{remedy}")


def _side(rows: list[Row]) -> str | None:
    """Which triangle the rows hold, if the other is absent or padded throughout."""
    size = len(rows)

    def is_padding(cells: list[str]) -> bool:
        return all(is_missing(cell) or cell in _PADDING for cell in set(cells))

    if size == 1:
        return None
    if all(k < row.width <= size and is_padding(row.cells[k + 1 :]) for k, row in enumerate(rows)):
        return "lower"
    if all(size - k <= row.width <= size and is_padding(row.cells[: k - size]) for k, row in enumerate(rows)):
        return "upper"
    return None


def _padded_with_zeros(row: Row, k: int, size: int, side: str) -> Row:
    if side == "lower":
        return row.holding(row.cells[: k + 1] + ["0"] * (size - k - 1))
    return row.holding(["0"] * k + row.cells[k - size :])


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
