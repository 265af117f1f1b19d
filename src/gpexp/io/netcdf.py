"""The netCDF store. It uses netCDF4 directly, so that a study is written one cell at a time."""

import io
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpexp.io import checksums
from gpexp.io.atomic import replacing

# HDF5's own locks fail on many network file systems, and guard nothing here: a file has its name only once
# it is whole. The library reads this setting as it is loaded.
os.environ.setdefault("HDF5_USE_FILE_LOCKING", "FALSE")

import netCDF4

Contents = tuple[dict[str, tuple[tuple[str, ...], np.ndarray]], dict[str, Any]]


class DamagedError(OSError):
    """The file is there, but its contents are not those that were written."""


class Writer:
    def __init__(self, file: netCDF4.Dataset, long_names: Mapping[str, str]) -> None:
        self._file, self._long_names = file, long_names

    def annotate(self, attributes: Mapping[str, Any]) -> None:
        self._file.setncatts(dict(attributes))

    def coordinate(self, name: str, values: ArrayLike) -> None:
        self._file.createDimension(name, np.size(values))
        self.put(name, (name,), values)

    def put(self, name: str, dimensions: Sequence[str], values: ArrayLike, at: Sequence[int] = ()) -> None:
        """Write a variable, or the part of it whose leading indices are `at`."""
        array = np.asarray(values)
        is_text = array.dtype.kind in "UO"
        if name not in self._file.variables:
            if name not in self._long_names:
                raise ValueError(f"{name!r} is not among the variables that this kind of study defines")
            if is_text:
                variable = self._file.createVariable(name, str, dimensions)
            else:
                chunks = (1,) * len(at) + array.shape if array.ndim else None
                variable = self._file.createVariable(
                    name, array.dtype, dimensions, compression="zlib", complevel=1, chunksizes=chunks
                )
                variable.set_var_chunk_cache(size=2**20)  # each chunk is written once
            variable.long_name = self._long_names[name]
        whole = (slice(None),) * array.ndim
        self._file[name][(*at, *whole)] = array.astype(object) if is_text else array


@contextmanager
def writing(path: Path) -> Iterator[Path]:
    """`replacing`, for a file that the netCDF library writes. It gets a checksum."""
    with replacing(path) as temporary:
        try:
            yield temporary
        except RuntimeError as error:  # how the library reports a full disk
            raise OSError(f"could not write {path}: {error}") from None
        checksums.append(temporary, path.name)


@contextmanager
def create(path: Path, attributes: Mapping[str, Any], long_names: Mapping[str, str]) -> Iterator[Writer]:
    with writing(path) as temporary, netCDF4.Dataset(temporary, "w") as file:
        writer = Writer(file, long_names)
        writer.annotate(attributes)
        yield writer


def pooled(origins: Iterable[Mapping[str, Any]]) -> dict[str, str]:
    """Each version that any part of a result names; where the parts differ, as a list."""
    versions: dict[str, set[str]] = {}
    for origin in origins:
        for key in origin:
            if key.endswith("_version"):
                versions.setdefault(key, set()).update(origin[key].split(", "))
    return {key: ", ".join(sorted(found)) for key, found in versions.items()}


def read(path: Path) -> Contents:
    """Each variable's dimensions and values, and the attributes, of a file that has kept its name."""
    content = path.read_bytes()
    if not checksums.is_right(io.BytesIO(content), path.name):
        raise DamagedError(f"{path} is damaged (its checksum is wrong)")
    with netCDF4.Dataset(path, memory=content) as file:
        file.set_auto_mask(False)
        variables = {name: (v.dimensions, np.asarray(v[...])) for name, v in file.variables.items()}
        return variables, {name: file.getncattr(name) for name in file.ncattrs()}
