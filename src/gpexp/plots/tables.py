"""Datasets → tables → files."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from gpexp.io.atomic import replacing
from gpexp.plots.statistics import repeats_of, standard_error


def frame(columns: Mapping[Any, Any], first: Sequence[str], last: Sequence[str] = ()) -> pd.DataFrame:
    """A row for each point. Of these coordinates, those that it has come before and after its other axes."""
    found = columns if isinstance(columns, xr.Dataset) else xr.Dataset(columns)
    found = found.expand_dims([name for name in first if name in found.coords and name not in found.dims])
    order = dict.fromkeys([*first, *(name for name in found.dims if name not in last), *last])
    return found.to_dataframe([name for name in order if name in found.dims]).reset_index()


def means(results: xr.Dataset, axes: Sequence[str]) -> pd.DataFrame:
    """Of an experiment, over its seeds and repeats. Arrays along unrelated dimensions have rows apart."""
    groups: dict[tuple[Any, ...], dict[str, xr.DataArray]] = {}
    inner = {
        name: [d for d in values.dims if d not in (*axes, *repeats_of(values))]
        for name, values in results.items()
    }
    for name, values in results.items():
        over, widest = (
            repeats_of(values),
            max((each for each in inner.values() if {*each} >= {*inner[name]}), key=len),
        )
        columns = groups.setdefault(tuple(widest), {})
        if values.dtype.kind not in "biuf":
            columns[str(name)] = values.reduce(_texts, over) if over else values
        elif all(values.sizes[dimension] == 1 for dimension in over):
            columns[str(name)] = values.squeeze(over, drop=True)
        else:
            columns |= {
                f"{name}_mean": values.mean(over),
                f"{name}_standard_error": standard_error(values, over),
            }
            if (missing := values.isnull().sum(over)).any():
                columns[f"{name}_missing"] = missing
    frames = []
    for last, columns in groups.items():
        grid = xr.Dataset(columns).assign_coords({axis: results[axis] for axis in axes})
        frames.append(
            frame(grid, axes, last) if grid.dims else pd.DataFrame([{k: v.item() for k, v in grid.items()}])
        )
    table = pd.concat(frames or [pd.DataFrame()])
    return table[sorted(table, key=lambda name: name not in results.dims)]


def _texts(values: Any, axis: tuple[int, ...]) -> Any:
    """The different ones, in one entry."""
    rows = np.moveaxis(values, axis, range(-len(axis), 0))
    shape = rows.shape[: rows.ndim - len(axis)]
    return np.reshape(
        [", ".join(filter(None, sorted({*row}))) for row in rows.reshape(math.prod(shape), -1)], shape
    )


def save_table(table: pd.DataFrame, path: Path, digits: int = 6) -> None:
    with replacing(path) as temporary:
        table.to_csv(temporary, index=False, float_format=f"%.{digits}g")
