"""One cell: its draws or trials as tasks, and their results in one file."""

import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from functools import partial
from pathlib import Path
from typing import Any

import dask
import numpy as np

from gpexp.io import netcdf
from gpexp.pipeline.custom.parcel import accept, pack
from gpexp.pipeline.execution import workspace
from gpexp.pipeline.execution.worker import Share, run_task, versions_here
from gpexp.pipeline.planning.cells import Cell
from gpexp.schema import FORMAT

Report = Callable[[str], None]

_TASKS = 10  # a task costs about 10 ms to schedule; a larger cluster gets one for each thread


def tasks_of(cell: Cell, threads: int) -> tuple[Callable[[range | None], Share], list[range | None]]:
    """A function, and the argument of each call: None for the part that is computed once.

    What a shorter cell on disk holds is left out.
    """
    first = sum(len(share.results) for share in _stored_shares(cell)[1:])
    size = math.ceil((cell.repeats - first) / (max(threads, 1) * math.ceil(_TASKS / max(threads, 1))))
    parts = [range(start, min(start + size, cell.repeats)) for start in range(first, cell.repeats, size)]
    values = cell.kind.with_data(cell.values)
    if cell.kind.is_extendable:
        del values[cell.kind.count]
    parcel = pack(cell)
    if parcel and not any("function" in record for record in parcel.records.values()):
        values["custom"], parcel = parcel.records, None  # mere data needs no process to itself
    task = partial(run_task, cell.modules, cell.code, values, parcel)
    return task, [*parts] if first else [None, *parts]


def compute_here(path: str, threads: str, *, report: Report) -> None:
    """On dask's single-machine scheduler, which opens no port."""
    if workspace.take_back(Path(path)):
        return
    cell = Cell.at(Path(path))
    task, parts = tasks_of(cell, int(threads))
    calls = [dask.delayed(partial(task, part), pure=False)() for part in parts]
    scheduler = "processes" if int(threads) > 1 else "synchronous"
    try:
        shares = dask.compute(*calls, scheduler=scheduler, num_workers=int(threads), chunksize=1)
    except BrokenExecutor:
        raise OSError("a process died on this cell; it may be out of memory") from None
    save(cell, shares, report)


def save(cell: Cell, shares: Sequence[Share], report: Report) -> None:
    for warning in sorted({warning for share in shares for warning in share.warnings})[:3]:
        report(f"warning: {warning}")
    tasks = (
        f"from_{share.first}" if place or shares[0].first else "once" for place, share in enumerate(shares)
    )
    accept(cell, [(task, share.receipt) for task, share in zip(tasks, shares, strict=True) if share.receipt])
    if first := shares[0].first:
        shares = [*_stored_shares(cell, first), *shares]
    once, *repeats = shares
    rows = [row for share in repeats for row in share.results]
    if len(rows) != cell.repeats:
        raise OSError(f"the earlier {cell.kind.count} of this cell have gone from the disk; run again")
    if mixed := _mixed(share.provenance for share in shares):
        raise ValueError(f"{cell.label}: its parts were computed with {mixed[0]}; give all workers the same")
    attributes = netcdf.pooled(share.provenance for share in shares) | {
        "gpexp_format": FORMAT,
        "settings": json.dumps(cell.values),
        "cpu_seconds": sum(share.cpu_seconds for share in shares),
    }
    constants, inner = dict(once.results[0]), cell.kind.inner
    with netcdf.create(Path(cell.path), attributes, cell.kind.long_names) as file:
        file.coordinate(cell.kind.repeat, np.arange(cell.repeats))
        for name in inner:
            file.coordinate(name, constants.pop(name))
        for name, values in constants.items():
            file.put(name, inner, values)
        for name, value in rows[0].items():
            file.put(name, (cell.kind.repeat, *inner[: np.ndim(value)]), [row[name] for row in rows])
    workspace.keep(Path(cell.path))


def _mixed(origins: Iterable[Mapping[str, Any]]) -> list[str]:
    """Each library of which they name several versions. gpexp's own code has its fingerprint."""
    versions = {key.removesuffix("_version"): found for key, found in netcdf.pooled(origins).items()}
    return [
        f"{name} {found}"
        for name, found in versions.items()
        if ", " in found and name not in ("gpexp", "python")
    ]


def _stored_shares(cell: Cell, most: int | None = None) -> list[Share]:
    """The part that is computed once, and the first repeats, from the cell that this one continues."""
    if (earlier := cell.beginning()) is None:
        return []
    try:
        variables, attributes = netcdf.read(Path(earlier.path))
    except netcdf.DamagedError:
        Path(earlier.path).unlink()
        return _stored_shares(cell, most)
    if _mixed([attributes, versions_here(cell.modules)]):
        return []
    repeat = cell.kind.repeat
    constants = {name: values for name, (along, values) in variables.items() if repeat not in along}
    columns = {name: values for name, (along, values) in variables.items() if repeat in along}
    rows = [{name: columns[name][i] for name in columns if name != repeat} for i in columns[repeat][:most]]
    return [Share([constants], attributes["cpu_seconds"], [], attributes), Share(rows, 0, [], {})]
