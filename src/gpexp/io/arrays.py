"""Files that hold an array and no table: .npy, .npz and Matrix Market."""

import math
from pathlib import Path
from typing import Any, NamedTuple

from scipy import sparse

from gpexp.checks import real_array, require_memory
from gpexp.io.grid import Hints
from gpexp.io.matrix_market import is_matrix_market, read_matrix_market
from gpexp.io.npy import read_npy, read_npz


class Stored(NamedTuple):
    values: Any
    summary: str
    notes: list[str]


def is_array(path: Path) -> bool:
    return path.suffix.lower() in (".npy", ".npz") or is_matrix_market(path)


def read_stored(path: Path, hints: Hints) -> Stored:
    """As it is in the file, which may be sparse."""
    if is_matrix_market(path):
        array, kind, notes = read_matrix_market(path, hints.encoding)
    elif path.suffix.lower() == ".npz":
        (array, kind), notes = read_npz(path, hints.sheet), []
    else:
        array, kind, notes = read_npy(path), "", []
    if sparse.issparse(array):
        text = f"read a sparse matrix of shape {array.shape} with {array.nnz:,} entries"
    else:
        text = f"read an array of shape {array.shape} and type {array.dtype.name}"
    return Stored(array, f"{text} ({kind})" if kind else text, notes)


def as_dense(stored: Stored, most: int, unit: str) -> Stored:
    """Short floats keep their type, which tells how they were rounded."""
    array = stored.values
    if max(array.shape, default=0) > most:
        raise ValueError(f"it has shape {array.shape}, and the limit is {most:,} {unit}")
    if sparse.issparse(array):
        require_memory(f"a full array of shape {array.shape}", 3 * math.prod(array.shape))
        array = array.toarray()
    values = real_array("the entry ", array, allow_infinite=True)
    if array.dtype.kind == "f" and array.itemsize < 8:
        values = values.astype(array.dtype.name)
    return stored._replace(values=values)


def read_array(path: Path, hints: Hints, most: int, unit: str) -> Stored:
    return as_dense(read_stored(path, hints), most, unit)
