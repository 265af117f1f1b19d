"""One cell: its draws or trials as tasks, and their results in one file."""

import json
import math
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor
from functools import partial
from pathlib import Path

import dask
import numpy as np

from gpexp.io import netcdf
from gpexp.pipeline.execution import workspace
from gpexp.pipeline.execution.worker import Share, run_task
from gpexp.pipeline.planning.cells import Cell
from gpexp.pipeline.planning.fingerprint import fingerprint

Report = Callable[[str], None]

_TASKS = 10  # a task costs about 10 ms to schedule; a larger cluster gets one for each thread


def tasks_of(cell: Cell, threads: int) -> tuple[Callable[[range | None], Share], list[range | None]]:
    """A function, and the argument of each call: None for the part that is computed once."""
    size = math.ceil(cell.repeats / (max(threads, 1) * math.ceil(_TASKS / max(threads, 1))))
    parts = [range(start, min(start + size, cell.repeats)) for start in range(0, cell.repeats, size)]
    values = cell.kind.with_data(cell.values)
    return partial(run_task, cell.modules, fingerprint(*cell.modules), values), [None, *parts]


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
    once, *repeats = shares
    attributes = once.provenance | {
        "settings": json.dumps(cell.values),
        "cpu_seconds": sum(share.cpu_seconds for share in shares),
    }
    constants, inner = dict(once.results[0]), cell.kind.inner
    rows = [row for share in repeats for row in share.results]
    with netcdf.create(Path(cell.path), attributes, cell.kind.long_names) as file:
        file.coordinate(cell.kind.repeat, np.arange(cell.repeats))
        for name in inner:
            file.coordinate(name, constants.pop(name))
        for name, values in constants.items():
            file.put(name, inner, values)
        for name, first in rows[0].items():
            file.put(name, (cell.kind.repeat, *inner[: np.ndim(first)]), [row[name] for row in rows])
    workspace.keep(Path(cell.path))
