"""A cell's custom entries, packed where the run is and unpacked where its tasks are computed.

A task always runs in a copy of the user's files, on this machine too. So what it can read is what its digest
covers, and editing a file in the meantime does no harm. A process has one working directory and one module of
each name, so tasks that need another copy wait their turn.
"""

import importlib
import os
import sys
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import dask
from threadpoolctl import ThreadpoolController

from gpexp.pipeline.custom import importing
from gpexp.pipeline.custom.sources import read_files
from gpexp.pipeline.planning.cells import Cell

_SENDER = uuid.uuid4().hex


class Parcel(NamedTuple):
    label: str  # of the cell
    repeat: str  # such as "trial"
    origin: tuple[str, str]  # the process that packed it, and its working directory
    files: dict[str, bytes]
    records: dict[str, dict[str, Any]]  # by axis, with the `data` read


def pack(cell: Cell) -> Parcel | None:
    if "custom" not in cell.values:
        return None
    files: dict[str, bytes] = {}
    records = dict(cell.values["custom"])
    for axis, record in records.items():
        if "function" in record:
            contents, found = read_files(record["files"])
            files |= contents
        else:
            read = cell.kind.custom[axis].read
            assert read
            tried = read(record["data"])
            records[axis], found = record | {"data": tried.data}, tried.digest
        if found != record["digest"]:
            raise ValueError(
                f"the files of {cell.values[axis]} have changed since this run was planned; run again"
            )
    return Parcel(cell.label, cell.kind.repeat, (_SENDER, os.getcwd()), files, records)


class _Copy:
    """Of the files that one run has sent so far, at their own paths under a temporary folder."""

    def __init__(self, origin: tuple[str, str]) -> None:
        self._folder = tempfile.TemporaryDirectory(
            prefix="gpexp-", dir=dask.config.get("temporary-directory", None), ignore_cleanup_errors=True
        )
        self.origin, self.top = origin, os.path.realpath(self._folder.name)
        self.home = Path(self.top + origin[1])
        self.home.mkdir(parents=True, exist_ok=True)
        self.files: dict[str, bytes] = {}
        self.roots: list[str] = []
        self.modules: set[str] = set()
        self.functions: dict[str, Any] = {}

    def fits(self, parcel: Parcel) -> bool:
        is_same = all(self.files.get(name, content) == content for name, content in parcel.files.items())
        return is_same and parcel.origin == self.origin and self.home.is_dir()

    def add(self, parcel: Parcel) -> None:
        for name in parcel.files.keys() - self.files.keys():
            path = Path(os.path.normpath(self.home / name))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(parcel.files[name])
            self.files[name] = parcel.files[name]
            importlib.invalidate_caches()
        for record in parcel.records.values():
            self.roots += [os.path.normpath(self.home / root) for root in record.get("roots", ())]
            if new := {*record.get("modules", ())} - self.modules:
                importing.forget(new)
                self.modules |= new
        self.roots = list(dict.fromkeys(self.roots))

    def function(self, record: Mapping[str, Any]) -> Any:
        if (source := record["function"]) not in self.functions:
            if "release" in record and importing.release_of(source) != record["release"]:
                raise ValueError(
                    f"this worker has another version of {source}; install the same, and restart it"
                )
            self.functions[source] = importing.function_of(source)
            ThreadpoolController().limit(limits=1)  # it may have loaded another BLAS
        return self.functions[source]

    def remove(self) -> None:
        importing.forget(self.modules, files=True)
        self._folder.cleanup()


class _Process:
    """While any task is inside, the process works in the copy and imports from it."""

    def __init__(self) -> None:
        self.turn, self.inside, self.outside = threading.Condition(), 0, ""
        self.copy: _Copy | None = None

    @contextmanager
    def within(self, parcel: Parcel) -> Iterator[_Copy]:
        with self.turn:
            self.turn.wait_for(lambda: not self.inside or (self.copy and self.copy.fits(parcel)))
            if self.copy and not self.copy.fits(parcel):
                self.copy.remove()
                self.copy = None
            copy = self.copy = self.copy or _Copy(parcel.origin)
            copy.add(parcel)
            if not self.inside:
                self.outside = os.getcwd()
                os.chdir(copy.home)
            sys.path[:0] = [root for root in copy.roots if root not in sys.path]
            self.inside += 1
        try:
            yield copy
        finally:
            with self.turn:
                self.inside -= 1
                if not self.inside:
                    sys.path[:] = [root for root in sys.path if root not in copy.roots]
                    os.chdir(self.outside)
                    self.turn.notify_all()


_PROCESS = _Process()


@contextmanager
def unpacked(parcel: Parcel | None, current: Callable[[], int | None]) -> Iterator[dict[str, dict[str, Any]]]:
    """The records with their functions. An error names the cell, its current repeat and the user's line."""
    if parcel is None:
        yield {}
        return
    with _PROCESS.within(parcel) as copy:
        try:
            with _PROCESS.turn:
                functions = {axis: copy.function(r) for axis, r in parcel.records.items() if "function" in r}
            yield {
                axis: record | {"function": functions[axis]} if axis in functions else record
                for axis, record in parcel.records.items()
            }
        except (Exception, SystemExit) as error:
            line = importing.line_of(error, lambda file: file.startswith(copy.top))
            cause = f"{line}: " * bool(line) + importing.summary_of(error).replace(f"{copy.home}{os.sep}", "")
            if not line and type(error) is ValueError:
                cause = cause.removeprefix("ValueError: ")
            if isinstance(error, FileNotFoundError):
                cause += "; to have a file sent with the code, list it under `files` in its custom entry"
            place = parcel.label + ("" if (index := current()) is None else f", {parcel.repeat} {index}")
            failure = ValueError(f"{place}: {cause}")
            failure.add_note(importing.traceback_of(error))
            try:
                raise failure from None
            finally:
                failure.__context__ = None  # dask would send it, and the run does not have the user's classes
