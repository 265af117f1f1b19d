"""An array from a user's .npy or .npz file."""

import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from gpexp.words import listed


def read_npy(path: Path) -> np.ndarray:
    """Mapped, so that its size can be judged before it is read."""
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except (EOFError, ValueError):
        raise ValueError("it is not a complete .npy file of numbers") from None


def read_npz(path: Path, name: str | None) -> tuple[Any, str]:
    """A sparse matrix as scipy saves it, or the array of that name; and which it is."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            if {"format", "shape", "data"} <= set(archive):
                return _checked(sparse.load_npz(path)), "saved by scipy"
            if {"indices", "indptr", "shape", "data"} <= set(archive):
                raise ValueError(
                    "it does not say whether it holds rows or columns; use scipy.sparse.save_npz"
                )
            name = _chosen(list(archive), name)
            try:
                return np.asarray(archive[name]), f"named {name!r}"
            except ValueError:
                raise ValueError(
                    f"{name!r} is not an array of numbers; save a sparse matrix with scipy.sparse.save_npz"
                ) from None
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, NotImplementedError):
        raise ValueError("it is not a complete .npz file") from None


def _chosen(names: list[str], name: str | None) -> str:
    if name in names or (name is None and len(names) == 1):
        return name or names[0]
    if not names:
        raise ValueError("it holds no array")
    raise ValueError(
        f"it holds the arrays {listed(names)}; say which with --sheet NAME"
        if name is None
        else f"it has no array named {name!r}; it holds {listed(names)}"
    )


def _checked(matrix: Any) -> Any:
    """scipy loads indices without looking whether they are in range."""
    if hasattr(matrix, "check_format"):
        matrix.check_format()
    return matrix
