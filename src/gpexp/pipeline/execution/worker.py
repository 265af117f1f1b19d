"""What a dask cluster is sent. Its workers return arrays and never touch a file."""

import platform
import socket
import threading
import warnings
from contextlib import ExitStack
from functools import cache
from importlib import import_module, metadata
from typing import Any, NamedTuple

from threadpoolctl import ThreadpoolController

from gpexp.checks import AccuracyWarning
from gpexp.pipeline.custom.importing import versions_of
from gpexp.pipeline.custom.parcel import Parcel, Receipt, unpacked
from gpexp.pipeline.execution.layout import joined, within
from gpexp.pipeline.execution.turns import turn
from gpexp.pipeline.execution.warming import warm
from gpexp.pipeline.planning.cells import Cell
from gpexp.pipeline.planning.fingerprint import edited, libraries
from gpexp.schema import provenance
from gpexp.studies.calling import Variables, computed_once, repeater
from gpexp.studies.common import clock
from gpexp.studies.experiment import Values, built_in

_SETTING_UP = threading.Lock()  # Python 3.11 cannot parse source in two threads at once
_TASK = threading.local()


class Share(NamedTuple):
    """What one task computed."""

    variables: Variables
    cpu_seconds: float
    warnings: list[str]
    provenance: dict[str, str | int]
    first: int | None = None  # the number of its first repeat
    receipt: Receipt | None = None  # of a user's code


def run_task(cell: Cell, code: str, arguments: Values, parcel: Parcel | None, repeats: range | None) -> Share:
    """Some of a cell's repeats; or, for None, the part that it computes once."""
    with turn(alone=parcel is not None):
        with _SETTING_UP:
            if cell.code != code:
                raise ValueError(
                    f"a dask worker on {socket.gethostname()} has other numerical code than this run; "
                    "install the same gpexp there, and restart it"
                )
            versions = prepare(cell.modules)
        share = _share(cell, dict(arguments), parcel, repeats)
        with _SETTING_UP:
            if changed := edited(*cell.modules):
                raise ValueError(f"{changed[0]} has changed since this run was planned; run again")
    return share._replace(provenance=share.provenance | versions)


def prepare(modules: tuple[str, ...]) -> dict[str, str | int]:
    """A process does this once, for tasks of these modules. The result is the versions that it has."""
    _load(modules)
    return versions_here(modules)


def _share(cell: Cell, arguments: dict[str, Any], parcel: Parcel | None, repeats: range | None) -> Share:
    _TASK.warnings, parts = (caught := list[str]()), list[Variables]()
    own: dict[str, Any] = {}
    receipt = None

    def place() -> str:
        return cell.label + "".join(f", {cell.repeat} {index}" for index in (repeats or ())[len(parts) :][:1])

    with ExitStack() as stack:
        stack.callback(delattr, _TASK, "warnings")
        if parcel:
            own, receipt = stack.enter_context(unpacked(parcel, place))
            stack.enter_context(clock.whole_process())
        arguments |= {
            key: arguments[key]._replace(function=own[key]) for key in own.keys() & arguments.keys()
        }
        function, *once = (own[source] if source in own else built_in(source) for source in cell.functions)
        start, compute = (
            clock.cpu_time(),
            repeater(function, arguments, cell.repeat, cell.point, cell.functions[0] in own),
        )
        for index in repeats or ():
            parts.append(within(warm(compute, index, cell, [*own.values()]), {cell.repeat: index}))
        parts += [computed_once(each, arguments, cell.point) for each in once if repeats is None]
        seconds, variables = clock.cpu_time() - start, joined(parts, cell.repeat)
    versions = versions_of(name for record in cell.custom.values() for name in record.get("packages", ()))
    return Share(variables, seconds, caught, {**versions}, repeats.start if repeats else None, receipt)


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
def _load(modules: tuple[str, ...]) -> None:
    """BLAS is left at one thread, since the order of its sums depends on the number."""
    for module in modules:
        import_module(module)
    ThreadpoolController().limit(limits=1)
    warnings.showwarning = _show_warning
    warnings.simplefilter("always", AccuracyWarning)
