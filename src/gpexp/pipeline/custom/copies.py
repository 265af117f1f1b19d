"""The copy of a user's files in which a process computes their tasks."""

import importlib
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import chdir, contextmanager, suppress
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import Any

import dask
import psutil
from threadpoolctl import ThreadpoolController

from gpexp.pipeline.custom import importing
from gpexp.pipeline.custom.sources import MOST_BYTES, state_of
from gpexp.pipeline.custom.watch import Event, Watch
from gpexp.pipeline.planning.fingerprint import digest

Record = Mapping[str, Any]
_compiled: dict[str, int] = {}  # a hash of each compiled module that this process has been sent


class Copy:
    """Of the files that one run has sent so far, at their own paths under a temporary folder."""

    def __init__(self, origin: tuple[str, str]) -> None:
        self._folder = tempfile.TemporaryDirectory(
            prefix="gpexp-", dir=dask.config.get("temporary-directory", None), ignore_cleanup_errors=True
        )
        self._origin, self.top = origin, os.path.join(os.path.realpath(self._folder.name), "files")
        self.home = Path(self.top + origin[1])
        self.home.mkdir(parents=True, exist_ok=True)
        self._files: dict[str, bytes] = {}
        self._states: dict[str, list[int] | None] = {}  # of all its files, between tasks
        self._modules: set[str] = set()
        self._functions: dict[str, Any] = {}
        self._watches: dict[str, Watch] = {}

    def fits(self, origin: tuple[str, str], files: Mapping[str, bytes]) -> bool:
        is_same = all(self._files.get(name, content) == content for name, content in files.items())
        return is_same and origin == self._origin and self.home.is_dir()

    @contextmanager
    def entered(self, files: Mapping[str, bytes], records: Sequence[Record]) -> Iterator[Watch]:
        """The process works in it and imports from it. The watch is that of all tasks with these records."""
        importing.shield([os.getcwd()])  # a worker that was started in the user's folder has it on its path
        with chdir(self.home):
            self._add(files, records)
            if (key := digest(repr(records))) not in self._watches:
                self._watches[key] = Watch(Path(self._folder.name, key), [self.top])
            with importing.on_path(root for record in records for root in record["roots"]):
                yield self._watches[key]

    def _add(self, files: Mapping[str, bytes], records: Sequence[Record]) -> None:
        for name in files.keys() - self._files.keys():
            is_compiled = name.endswith(tuple(EXTENSION_SUFFIXES))
            if is_compiled and _compiled.setdefault(name, hash(files[name])) != hash(files[name]):
                raise ValueError(f"{name} has changed, and a process loads it only once; restart the workers")
            (path := Path(os.path.abspath(name))).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(files[name])
            self._files[name], self._states[name] = files[name], state_of(name)
            importlib.invalidate_caches()
        for record in records:
            for folder in record["folders"]:
                os.makedirs(os.path.abspath(folder), exist_ok=True)
            if new := {*record["modules"]} - self._modules:
                importing.forget(new)
                self._modules |= new

    def function(self, record: Record) -> Any:
        """The same object each time, with the record's parameters set."""
        source, parameters = record["function"], record.get("parameters", {})
        if (key := repr([source, parameters])) not in self._functions:
            if "release" in record and importing.release_of(source) != record["release"]:
                raise ValueError(
                    f"this worker has another version of {source}; install the same, and restart it"
                )
            self._functions[key] = importing.with_parameters(importing.function_of(source), parameters)
            ThreadpoolController().limit(limits=1)  # it may have loaded another BLAS
        return self._functions[key]

    def written(self, events: Sequence[Event]) -> dict[str, bytes]:
        """What the last task wrote here, or added to a file, unless the code reads that back itself."""
        read, appended = ({e.name for e in events if e.action == action} for action in ("read", "append"))
        files = (
            file for file in Path(self.top).rglob("*") if file.is_file() and "__pycache__" not in file.parts
        )
        before, self._states = self._states, {(name := os.path.relpath(f)): state_of(name) for f in files}
        found: dict[str, bytes] = {}
        for name, state in self._states.items():
            if state != (old := before.get(name)) and name not in read:
                with open(name, "rb") as file:
                    file.seek(old[0] if old and name in appended else 0)
                    found[name] = file.read(MOST_BYTES + 1)
            if sum(map(len, found.values())) > MOST_BYTES:
                raise ValueError(f"with {name}, your code writes too much to send back; use an absolute path")
        return found

    def remove(self) -> None:
        """With the processes that its code has left in it: a pool's would go on with the old modules."""
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                if Path(child.cwd()).is_relative_to(self.top):
                    child.terminate()
        importing.forget(self._modules, files=True)
        self._folder.cleanup()
