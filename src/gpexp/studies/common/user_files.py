"""Users' files in a study, which name their cells by a checksum of their numbers."""

import hashlib
import re
from collections.abc import Callable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from gpexp.checks import Array, Indices
from gpexp.io.examples import read_examples
from gpexp.io.grid import Hints
from gpexp.io.matrices import read_matrix
from gpexp.io.points import Points, read_points
from gpexp.io.tables import naming
from gpexp.studies.common import readings

_KEYS = [field.name for field in fields(Hints)]
_SWITCHES = ("triangle", "by_position")
_FLAGS = "|".join([*_KEYS, "triangle", "case"]).replace("_", "-")
_VALUE = r"(-?\d[\d.e+]*|none|yes|no|keep|ignore|impute|drop)\b"
_FLAG = re.compile(rf"(?<= )--({_FLAGS})(?![\w-])(?: {_VALUE}| ([.,]))?")
_MOST_INPUTS = 1000


def read(reader: Callable[..., Any], entry: Mapping[str, Any], *arguments: Any, **more: Any) -> Any:
    """With the entry's hints. Where a reader's message offers a flag, it offers the key of the config."""
    hints = {key: entry[key] for key in _KEYS if key in entry}
    if mark := hints.get("separator"):
        hints["separator"] = {"tab": "\t", "space": " "}.get(mark, mark)
    try:
        found = reader(Path(entry["path"]), *arguments, **hints, **more)
    except ValueError as error:
        raise ValueError(_FLAG.sub(_as_key, str(error))) from None
    notes = [_FLAG.sub(_as_key, note) for note in found.notes]
    readings.report(f"{entry['path']}: {'; '.join([found.summary, *notes])}", has_notes=bool(notes))
    return found


def _as_key(flag: re.Match[str]) -> str:
    key, value = flag[1].replace("-", "_"), flag[2] or (flag[3] and f'"{flag[3]}"')
    return f"{key}: {value or 'yes'}" if value or key in _SWITCHES else f"the key {key}"


def covariance_of_inputs(path: str) -> list[list[float]]:
    try:
        return read(read_matrix, {"path": path}, _MOST_INPUTS).values.tolist()
    except ValueError as error:
        raise ValueError(
            f"{error} (normal:MEAN:COV takes no keys; mend the file, or write out cov)"
        ) from None


def examples(entry: dict[str, Any]) -> tuple[Array, Indices]:
    keep_case = entry["case"] == "keep" if "case" in entry else None
    found = read(read_examples, entry, entry["target"], keep_case=keep_case)
    y = np.unique(found.labels, return_inverse=True)[1]
    _stamp(entry, found.X, y)
    return found.X, y


def table(file: dict[str, Any] | None = None) -> dict[str, Any]:
    """A cell's further argument, if its data set is the user's."""
    return {"data": examples(file)} if file else {}


def points(inputs: Any = None, training_inputs: Any = None, true_values: str | None = None) -> dict[str, Any]:
    """Those of a cell's two laws that name a file, with its rows."""
    laws, names = {}, None
    for key, entry in {"inputs": inputs, "training_inputs": training_inputs}.items():
        if isinstance(entry, dict) and "path" in entry:
            columns = read(read_points, entry)
            with naming(Path(entry["path"])):
                if columns.not_found:
                    raise ValueError(f"it has no column {columns.not_found[0]!r} to ignore")
                arrays = {}
                if key == "inputs" and true_values is not None:
                    arrays["values"], columns = _split(columns, true_values)
                order = np.argsort(columns.names or range(columns.values.shape[1]))  # it pairs the two files
                _stamp(entry, *arrays.values(), columns.values, order)
                arrays["points"], names = columns.ordered_as(names), columns.names
            laws[key] = entry | arrays
    return laws


def _split(columns: Points, name: str) -> tuple[Array, Points]:
    """That column, and the others."""
    place = columns.place(name)
    if not (others := [other for k, other in enumerate(columns.names or []) if k != place]):
        raise ValueError(f"it has no column of inputs beside {name!r}")
    return columns.values[:, place], columns._replace(
        names=others, values=np.delete(columns.values, place, 1)
    )


def _stamp(entry: dict[str, Any], *arrays: np.ndarray) -> None:
    """The first reading gives the entry its checksum, which names its cells. Later ones must match."""
    content = b"".join(repr(array.shape).encode() + array.astype("<f8").tobytes() for array in arrays)
    found = hashlib.sha256(content).hexdigest()[:16]
    if entry.setdefault("checksum", found) != found:
        raise ValueError(f"{entry['path']} has changed since this run was planned; run again")
