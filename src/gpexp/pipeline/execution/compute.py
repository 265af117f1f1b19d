"""One cell: its repeats as tasks, and their results in one file."""

import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from functools import partial
from pathlib import Path
from typing import Any

import dask

from gpexp.io import netcdf
from gpexp.pipeline.custom.parcel import accept, pack
from gpexp.pipeline.execution.layout import first, joined
from gpexp.pipeline.execution.worker import Share, run_task, versions_here
from gpexp.pipeline.planning.cells import Cell
from gpexp.schema import FORMAT
from gpexp.studies.calling import Variable

Report = Callable[[str], None]

_TASKS = 10  # a task costs about 10 ms to schedule; a larger cluster gets one for each thread


def tasks_of(cell: Cell, threads: int) -> tuple[Callable[[range | None], Share], list[range | None]]:
    """A function, and the argument of each call: None for the part that is computed once.

    What a shorter cell on disk holds is left out.
    """
    done = len(stored.variables[cell.repeat].values) if (stored := _stored(cell)) else 0
    size = math.ceil((cell.repeats - done) / (max(threads, 1) * math.ceil(_TASKS / max(threads, 1))))
    parts = [range(start, min(start + size, cell.repeats)) for start in range(done, cell.repeats, size)]
    task = partial(run_task, cell, cell.code, cell.arguments(), pack(cell))
    return task, [None, *parts] if cell.functions[1:] and not done else [*parts]


def compute_here(path: str, threads: str, *, report: Report) -> None:
    """On dask's single-machine scheduler, which opens no port."""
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
    accept(cell, [("once" if s.first is None else f"from_{s.first}", s.receipt) for s in shares if s.receipt])
    if done := shares[0].first:
        if not (stored := _stored(cell)) or len(stored.variables[cell.repeat].values) < done:
            raise OSError(f"the earlier {cell.repeat}s of this cell have gone from the disk; run again")
        shares = [stored._replace(variables=first(stored.variables, cell.repeat, done)), *shares]
    if mixed := _mixed(share.provenance for share in shares):
        raise ValueError(f"{cell.label}: its parts were computed with {mixed[0]}; give all workers the same")
    attributes = netcdf.pooled(share.provenance for share in shares) | {
        "gpexp_format": FORMAT,
        "settings": json.dumps(cell.values),
        "cpu_seconds": sum(share.cpu_seconds for share in shares),
    }
    try:
        variables = joined([share.variables for share in shares], cell.repeat)
    except ValueError as error:
        raise ValueError(f"{cell.label}: {error}") from None
    with netcdf.create(Path(cell.path), attributes, {}) as file:
        for name, variable in variables.items():
            file.put(name, *variable)


def _mixed(origins: Iterable[Mapping[str, Any]]) -> list[str]:
    """Each library of which they name several versions. gpexp's own code has its fingerprint."""
    versions = {key.removesuffix("_version"): found for key, found in netcdf.pooled(origins).items()}
    return [
        f"{name} {found}"
        for name, found in versions.items()
        if ", " in found and name not in ("gpexp", "python")
    ]


def _stored(cell: Cell) -> Share | None:
    """The cell that this one continues."""
    if (earlier := cell.beginning()) is None:
        return None
    try:
        variables, attributes = netcdf.read(Path(earlier.path))
    except netcdf.DamagedError:
        Path(earlier.path).unlink()
        return _stored(cell)
    if _mixed([attributes, versions_here(cell.modules)]):
        return None
    return Share(
        {k: Variable(*each) for k, each in variables.items()}, attributes["cpu_seconds"], [], attributes
    )
