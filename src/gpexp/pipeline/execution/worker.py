"""What a dask cluster is sent. Its workers return arrays and never touch a file."""

import platform
import socket
import threading
import warnings
from collections.abc import Mapping
from contextlib import ExitStack
from functools import cache
from importlib import import_module, metadata
from typing import Any, NamedTuple

from threadpoolctl import ThreadpoolController

from gpexp.checks import AccuracyWarning
from gpexp.pipeline.custom.importing import versions_of
from gpexp.pipeline.custom.parcel import Parcel, Receipt, unpacked
from gpexp.pipeline.execution.turns import turn
from gpexp.pipeline.execution.warming import warm
from gpexp.pipeline.planning.fingerprint import edited, fingerprint, libraries
from gpexp.schema import provenance
from gpexp.studies.common import clock

_SETTING_UP = threading.Lock()  # Python 3.11 cannot parse source in two threads at once
_TASK = threading.local()


class Share(NamedTuple):
    """What one task computed."""

    results: list[dict[str, Any]]
    cpu_seconds: float
    warnings: list[str]
    provenance: dict[str, str | int]
    first: int = 0  # the number of its first draw or trial
    receipt: Receipt | None = None  # of a user's code


def run_task(
    modules: tuple[str, ...],
    code: str,
    values: Mapping[str, Any],
    parcel: Parcel | None,
    repeats: range | None,
) -> Share:
    """Some of a cell's draws or trials; or, for None, the part that it computes once."""
    with turn(alone=parcel is not None):
        with _SETTING_UP:
            if fingerprint(*modules, wording=False) != code:
                raise ValueError(
                    f"a dask worker on {socket.gethostname()} has other numerical code than this run; "
                    "install the same gpexp there, and restart it"
                )
            tasks, versions = _load(modules), versions_here(modules)
        share = _share(tasks, values, parcel, repeats)
        with _SETTING_UP:
            if changed := edited(*modules):
                raise ValueError(f"{changed[0]} has changed since this run was planned; run again")
    return share._replace(provenance=share.provenance | versions)


def _share(tasks: Any, values: Mapping[str, Any], parcel: Parcel | None, repeats: range | None) -> Share:
    _TASK.warnings, results = (caught := list[str]()), list[dict[str, Any]]()
    own: dict[str, dict[str, Any]] = {}
    receipt = None

    def current() -> int | None:
        return repeats[len(results)] if repeats and len(results) < len(repeats) else None

    with ExitStack() as stack:
        stack.callback(delattr, _TASK, "warnings")
        if parcel:
            own, receipt = stack.enter_context(unpacked(parcel, current))
            stack.enter_context(clock.whole_process())
        cell, start = {**values, "custom": own} if own else values, clock.cpu_time()
        for index in repeats or [None]:
            results.append(tasks.once(cell) if index is None else warm(tasks.repeat, cell, index))
        seconds = clock.cpu_time() - start
    versions = versions_of(name for record in own.values() for name in record.get("packages", ()))
    return Share(results, seconds, caught, {**versions}, repeats.start if repeats else 0, receipt)


def running_workers(dask_scheduler: Any) -> int:
    """Asked of the scheduler. Workers that have paused for lack of memory do not count."""
    return len(dask_scheduler.running)


def _show_warning(message: Any, *details: Any, usual: Any = warnings.showwarning, **options: Any) -> None:
    """`warnings.catch_warnings` would record those of every thread."""
    if hasattr(_TASK, "warnings"):
        _TASK.warnings.append(str(message))
    else:
        usual(message, *details, **options)


@cache
def versions_here(modules: tuple[str, ...]) -> dict[str, str | int]:
    others = {f"{name.replace('-', '_')}_version": metadata.version(name) for name in libraries(*modules)}
    return provenance() | others | {"python_version": platform.python_version()}


@cache
def _load(modules: tuple[str, ...]) -> Any:
    """BLAS is left at one thread, since the order of its sums depends on the number."""
    tasks, *_ = [import_module(module) for module in modules]
    ThreadpoolController().limit(limits=1)
    warnings.showwarning = _show_warning
    warnings.simplefilter("always", AccuracyWarning)
    return tasks
