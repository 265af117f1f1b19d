"""A cell's custom entries, packed where the run is and unpacked where its tasks are computed.

A task always runs in a copy of the user's files, on this machine too. So what it can read is what its digest
covers, and editing a file in the meantime does no harm.
"""

import os
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from gpexp.io.atomic import replacing
from gpexp.pipeline.custom import importing, libraries, needs
from gpexp.pipeline.custom.copies import Copy
from gpexp.pipeline.custom.sources import read_files
from gpexp.pipeline.planning.cells import CELLS, Cell
from gpexp.studies.roles import name_of

WRITTEN = Path("results/custom")
_SENDER = uuid.uuid4().hex
_copies: list[Copy] = []  # this process's, once it has one


class Parcel(NamedTuple):
    origin: tuple[str, str]  # the process that packed it, and its working directory
    files: dict[str, bytes]
    records: dict[str, dict[str, Any]]  # by what each stands for


@dataclass
class Receipt:
    """What a task sends back beside its numbers, filled in as it ends."""

    sought: set[needs.Need] = field(default_factory=set)
    files: dict[str, bytes] = field(default_factory=dict)


def pack(cell: Cell) -> Parcel | None:
    """None unless it has code of the user's."""
    files: dict[str, bytes] = {}
    records = {key: record for key, record in cell.custom.items() if "files" in record}
    for key, record in records.items():
        contents, found = read_files(record["files"], record.get("spared", ()))
        if found != record["digest"]:
            name = name_of(cell.values.get(key, key))
            raise ValueError(f"the files of {name} have changed since this run was planned; run again")
        scratch = [name for name in record["scratch"] if not os.path.isabs(name) and os.path.isfile(name)]
        files |= read_files(scratch)[0] | contents
    return Parcel((_SENDER, os.getcwd()), files, records) if records else None


def accept(cell: Cell, receipts: Sequence[tuple[str, Receipt]]) -> None:
    """Raise unless the tasks had all that they looked for. What each wrote is kept under its name."""
    records = [record for record in cell.custom.values() if "files" in record]
    try:
        needs.settle({need for _, receipt in receipts for need in receipt.sought}, records)
    except ValueError as error:
        raise ValueError(f"{cell.label}: {error}") from None
    if any(os.path.isabs(file) for record in records for file in record["files"]):
        pack(cell)  # those are read in place, and must not have changed
    for task, receipt in receipts:
        for name, content in receipt.files.items():
            parts = ("up" if part == os.pardir else part for part in Path(name).parts)
            folder = WRITTEN / Path(cell.path).relative_to(CELLS).with_suffix("") / task
            with replacing(folder.joinpath(*parts)) as temporary:
                temporary.write_bytes(content)


@contextmanager
def unpacked(parcel: Parcel, place: Callable[[], str]) -> Iterator[tuple[dict[str, Any], Receipt]]:
    """The records' functions, for a task that has the process to itself. `place` names its current repeat."""
    records, receipt = [*parcel.records.values()], Receipt()
    if _copies and not _copies[0].fits(parcel.origin, parcel.files):
        _copies.pop().remove()
    if not _copies:
        _copies.append(Copy(parcel.origin))
    copy = _copies[0]
    _check_libraries(records)
    with copy.entered(parcel.files, records) as watch, _blaming(copy, place):
        with watch.on():
            yield {key: copy.function(record) for key, record in parcel.records.items()}, receipt
        events = watch.events()
        receipt.sought, receipt.files = needs.reported(events, records), copy.written(events)
    _check_libraries(records)


def _check_libraries(records: Sequence[dict[str, Any]]) -> None:
    for record in records:
        libraries.check(record["packages"], record["libraries"])


@contextmanager
def _blaming(copy: Copy, place: Callable[[], str]) -> Iterator[None]:
    """An error names the cell, its current repeat and the user's line."""
    try:
        yield
    except (Exception, SystemExit) as error:
        line = importing.line_of(error, lambda file: file.startswith(copy.top))
        cause = f"{line}: " * bool(line) + importing.summary_of(error).replace(f"{copy.home}{os.sep}", "")
        if not line and type(error) is ValueError:
            cause = cause.removeprefix("ValueError: ")
        if isinstance(error, FileNotFoundError):
            cause += "; to have a file sent with the code, list it under `files` in the config"
        failure = ValueError(f"{place()}: {cause}")
        failure.add_note(importing.traceback_of(error))
        try:
            raise failure from None
        finally:
            failure.__context__ = None  # dask would send it, and the run does not have the user's classes
