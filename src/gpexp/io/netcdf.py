"""The netCDF store. It uses netCDF4 directly, so that a study is written one cell at a time."""

import io
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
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

Contents = tuple[dict[str, tuple[tuple[str, ...], np.ndarray, dict[str, Any]]], dict[str, Any]]


class DamagedError(OSError):
    """The file is there, but its contents are not those that were written."""


class Writer:
    def __init__(self, file: netCDF4.Dataset, long_names: Mapping[str, str]) -> None:
        self._file, self._long_names = file, long_names

    def coordinate(self, name: str, values: ArrayLike, attributes: Mapping[str, Any] | None = None) -> None:
        self.put(name, (name,), np.asarray(values), attributes or {})

    def put(
        self, name: str, dimensions: Sequence[str], values: np.ndarray, attributes: Mapping[str, Any]
    ) -> None:
        self.declare(name, dict(zip(dimensions, values.shape, strict=True)), values.dtype, attributes)
        self.write(name, (slice(None),) * values.ndim, values)

    def declare(
        self,
        name: str,
        shape: Mapping[str, int],
        dtype: np.dtype,
        attributes: Mapping[str, Any],
        outer: Collection[str] = (),
        *,
        has_gaps: bool = False,
    ) -> None:
        """A variable that is written for one value of each `outer` dimension at a time."""
        for dimension in (each for each in shape if each not in self._file.dimensions):
            self._file.createDimension(dimension, shape[dimension])
        if dtype.kind in "UO":
            variable = self._file.createVariable(name, str, tuple(shape))
        else:
            chunks = [1 if dimension in outer else size for dimension, size in shape.items()]
            variable = self._file.createVariable(
                name,
                np.int8 if dtype.kind == "b" else dtype,
                tuple(shape),
                compression="zlib",
                complevel=1,
                chunksizes=chunks if shape.keys() - outer else None,
                fill_value=np.nan if has_gaps else None,
            )
            variable.set_var_chunk_cache(size=2**20)  # each chunk is written once
        boolean = {"dtype": "bool"} if dtype.kind == "b" else {}  # as xarray marks it
        variable.setncatts({"long_name": self._long_names.get(name, name), **attributes, **boolean})

    def write(self, name: str, block: tuple[slice, ...], values: np.ndarray) -> None:
        self._file[name][block] = values.astype(object) if values.dtype.kind == "U" else values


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
        file.setncatts(dict(attributes))
        yield Writer(file, long_names)


def pooled(origins: Iterable[Mapping[str, Any]]) -> dict[str, str]:
    """Each version that any part of a result names; where the parts differ, as a list."""
    versions: dict[str, set[str]] = {}
    for origin in origins:
        for key in origin:
            if key.endswith("_version"):
                versions.setdefault(key, set()).update(origin[key].split(", "))
    return {key: ", ".join(sorted(found)) for key, found in versions.items()}


def read(path: Path) -> Contents:
    """Each variable's dimensions, values and attributes, and those of a file that has kept its name."""
    content = path.read_bytes()
    if not checksums.is_right(io.BytesIO(content), path.name):
        raise DamagedError(f"{path} is damaged (its checksum is wrong)")
    with netCDF4.Dataset(path, memory=content) as file:
        file.set_auto_mask(False)
        variables = {}
        for name, variable in file.variables.items():
            own = {key: variable.getncattr(key) for key in variable.ncattrs()}
            if own.get("long_name") == name:
                del own["long_name"]
            variables[name] = variable.dimensions, np.asarray(variable[...], own.pop("dtype", None)), own
        return variables, {name: file.getncattr(name) for name in file.ncattrs()}
