"""Files that hold an array and no table: .npy, .npz and Matrix Market."""

import math
import zipfile
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from gpexp.checks import real_array, require_memory
from gpexp.io.grid import Hints
from gpexp.io.matrix_market import is_matrix_market, read_matrix_market
from gpexp.words import listed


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
        (array, kind), notes = _read_npz(path, hints.sheet), []
    else:
        array, kind, notes = _read_npy(path), "", []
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


def _read_npy(path: Path) -> np.ndarray:
    """Mapped, so that its size can be judged before it is read."""
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except (EOFError, ValueError):
        raise ValueError("it is not a complete .npy file of numbers") from None


def _read_npz(path: Path, name: str | None) -> tuple[Any, str]:
    """A sparse matrix as scipy saves it, or the array of that name; and which it is."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            if {"format", "shape", "data"} <= set(archive):
                matrix = sparse.load_npz(path)
                if hasattr(matrix, "check_format"):  # scipy loads indices that are out of range
                    matrix.check_format()
                return matrix, "saved by scipy"
            if {"indices", "indptr", "shape", "data"} <= set(archive):
                raise ValueError("it does not say if it holds rows or columns; use scipy.sparse.save_npz")
            name = _chosen(list(archive), name)
            try:
                return np.asarray(archive[name]), f"named {name!r}"
            except ValueError:
                raise ValueError(f"{name!r} holds no numbers; for a sparse matrix, use save_npz") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, NotImplementedError):
        raise ValueError("it is not a complete .npz file") from None


def _chosen(names: list[str], name: str | None) -> str:
    if name in names or (name is None and len(names) == 1):
        return name or names[0]
    problem = "say which with --sheet NAME" if name is None else f"none is named {name!r}"
    raise ValueError(f"it holds the arrays {listed(names)}; {problem}" if names else "it holds no array")
