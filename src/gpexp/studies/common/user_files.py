"""Users' files in a study, which name their cells by a checksum of their numbers."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gpexp.checks import Array, Indices
from gpexp.io.examples import read_examples
from gpexp.io.points import read_points
from gpexp.io.tables import naming


def examples(entry: dict[str, Any]) -> tuple[Array, Indices]:
    found = read_examples(Path(entry["path"]), entry["target"], entry.get("ignore", ()), entry.get("decimal"))
    y = np.unique(found.labels, return_inverse=True)[1]
    _stamp(entry, found.X, y)
    return found.X, y


def with_examples(cell: Mapping[str, Any]) -> dict[str, Any]:
    """A cell's settings, with the rows of its table if that is the user's."""
    return {**cell, "data": examples(cell["file"])} if "file" in cell else dict(cell)


def with_points(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of a study or a cell, with the inputs that they name by a path."""
    values, names = dict(settings), None
    for key in ("inputs", "training_inputs"):
        if "path" in (entry := values.get(key, {})):
            columns = read_points(Path(entry["path"]), entry.get("ignore", ()), entry.get("decimal"))
            with naming(Path(entry["path"])):
                if columns.not_found:
                    raise ValueError(f"it has no column {columns.not_found[0]!r} to ignore")
                rows, names = columns.ordered_as(names), columns.names
            _stamp(entry, rows)
            values[key] = entry | {"points": rows}
    return values


def _stamp(entry: dict[str, Any], *arrays: np.ndarray) -> None:
    """The first reading gives the entry its checksum, which names its cells. Later ones must match."""
    content = b"".join(repr(array.shape).encode() + array.astype("<f8").tobytes() for array in arrays)
    found = hashlib.sha256(content).hexdigest()[:16]
    if entry.setdefault("checksum", found) != found:
        raise ValueError(f"{entry['path']} has changed since this run was planned; run again")
