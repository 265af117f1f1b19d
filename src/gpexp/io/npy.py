"""An array from a user's .npy file."""

from pathlib import Path

import numpy as np

from gpexp.checks import Array, real_array


def is_npy(path: Path) -> bool:
    return path.suffix.lower() == ".npy"


def read_npy(path: Path, most: int, unit: str) -> tuple[Array, str]:
    """The array and its summary. Short floats keep their type, which tells how they were rounded."""
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except (EOFError, ValueError):
        raise ValueError("it is not a complete .npy file of numbers") from None
    if max(array.shape, default=0) > most:
        raise ValueError(f"it has shape {array.shape}, and the limit is {most:,} {unit}")
    values = real_array("the entry ", array, allow_infinite=True)
    if array.dtype.kind == "f" and array.itemsize < 8:
        values = values.astype(array.dtype.name)
    return values, f"read an array of shape {array.shape} and type {array.dtype.name}"
