"""What a user's code asks of the file system, also where it finds nothing, and what it imports by name.

Python's audit events show most of it. The functions that raise none are wrapped while the code runs.
"""

import glob
import importlib
import json
import os
import re
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, chdir, contextmanager, suppress
from functools import cache, wraps
from itertools import islice
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple
from unittest.mock import patch

from gpexp.pipeline.custom.sources import is_own, state_of

_LIVE = ("/proc", "/sys", "/dev")
_SYSTEM = ("/etc", "/usr", "/bin", "/lib", sys.prefix, sys.base_prefix)
_IMPORTING = (
    "importlib._bootstrap",
    "_frozen_importlib",
    "importlib.metadata",
    "importlib_metadata",
    "zipimport",
    "numba.",
)
SEEKING, WRITING = ("read", "probe", "search"), ("write", "append")
_PATH = re.compile(r"/|\.[A-Za-z]\w*$")
_watches: list["Watch"] = []
_within_hook = threading.local()


class Event(NamedTuple):
    action: str  # one of SEEKING or WRITING, or "import"
    name: str  # a path, relative if it lies inside; for a search, a pattern; or a module
    by: str  # the user's outermost file on the stack
    state: list[int] | None  # of the file, at that moment

    @property
    def pattern(self) -> str:
        return self.name if self.action == "search" else glob.escape(self.name)


class Watch:
    """It notes each event once, in a journal, to which the code's forked processes add theirs.

    A path lies inside if it was named from the working directory, or is in one of the `folders`.
    """

    def __init__(self, journal: Path, folders: Sequence[str]) -> None:
        self._journal, self._home = journal, os.getcwd()
        self._folders = [os.path.abspath(folder) for folder in folders]
        self._noted: set[tuple[str, str, str]] = set()
        journal.touch()

    @contextmanager
    def on(self) -> Iterator[None]:
        _install()
        with chdir(self._home), ExitStack() as patches:
            for module, name, action in _UNAUDITED:
                patches.enter_context(patch.object(module, name, _noting(getattr(module, name), action)))
            _watches.append(self)
            patches.callback(_watches.pop)
            yield

    def events(self) -> list[Event]:
        return [Event(*json.loads(line)) for line in self._journal.read_bytes().splitlines()]

    def note(self, action: str, name: str, frames: list[FrameType]) -> None:
        files = [frame.f_code.co_filename for frame in frames if _module(frame) != "__main__"]
        own, is_direct = [*filter(is_own, files)], is_own(frames[0].f_code.co_filename)
        spelt = glob.escape if action == "search" else str
        if action == "import":
            if not is_direct:
                return
        elif not os.path.isabs(name) or any(Path(name).is_relative_to(spelt(top)) for top in self._folders):
            name = os.path.relpath(os.path.join(spelt(os.getcwd()), name), spelt(self._home))
        elif not own or _is_under(name, _LIVE) or (action == "search" and _is_of_a_library(frames)):
            return
        elif not (is_direct and action == "read") and ("/." in name or _is_under(name, _SYSTEM)):
            return  # a library's settings or cache
        by = os.path.relpath(own[-1], self._home) if own else ""
        if (action, name, by) not in self._noted and (action == "import" or is_own(name)):
            self._noted.add((action, name, by))
            with self._journal.open("a") as journal:
                print(json.dumps([action, name, by, state_of(os.path.join(self._home, name))]), file=journal)


def sought(events: Sequence[Event]) -> list[Event]:
    """Those that look for what the code had not made itself."""
    made, first, found = set[str](), set[str](), []
    for event in events:
        if event.action in WRITING and event.name not in first:
            made.add(event.name)
        elif event.action in SEEKING and made.isdisjoint(map(str, (event.name, *Path(event.name).parents))):
            first.add(event.name)
            found.append(event)
    return found


def matches(pattern: str) -> set[str]:
    """Files and folders; of those outside, only files. No wildcard takes in the run's own results."""
    found = {os.path.normpath(path) for path in glob.glob(pattern, recursive=True) if is_own(path)}
    if not pattern.startswith("results"):
        found = {path for path in found if Path(path).parts[:1] != ("results",)}
    return {
        path for path in found if os.path.isfile(path) or (os.path.isdir(path) and not os.path.isabs(path))
    }


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _is_of_a_library(frames: list[FrameType]) -> bool:
    """Whether one made the call, as when it looks through its cache."""
    callers = (frame for frame in frames if _module(frame).partition(".")[0] not in sys.stdlib_module_names)
    return not any(is_own(frame.f_code.co_filename) for frame in islice(callers, 1))


def _is_under(name: str, folders: Sequence[str]) -> bool:
    return any(map(Path(name).is_relative_to, folders))


@cache
def _install() -> None:
    """A hook cannot be removed, so it does nothing unless a watch is on."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if _watches and event in _MEANINGS:
            _hear(event, arguments)

    sys.addaudithook(hook)


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if getattr(_within_hook, "is_set", False):
        return
    _within_hook.is_set = True
    try:
        with suppress(OSError, TypeError, ValueError):  # such as a descriptor in place of a name
            if frames := _asking(sys._getframe(2), is_search="glob" in event):
                for action, name in _MEANINGS[event](*arguments):
                    _watches[-1].note(action, os.fsdecode(name), frames)
    finally:
        _within_hook.is_set = False


def _asking(frame: FrameType | None, *, is_search: bool) -> list[FrameType]:
    """The stack, from the inside; or nothing within a search, or while code is found, loaded or compiled."""
    frames, is_theirs = [], False
    while frame:
        code, module = frame.f_code, _module(frame)
        is_theirs = is_theirs or is_own(code.co_filename)
        is_searching = module == "glob" or code.co_name in ("glob", "rglob")
        if not is_theirs and (module.startswith(_IMPORTING) or (is_searching and not is_search)):
            return []
        frames.append(frame)
        frame = frame.f_back
    return frames


@cache
def _noting(function: Callable[..., Any], action: str) -> Callable[..., Any]:
    @wraps(function)
    def noted(*arguments: Any, **options: Any) -> Any:
        if _watches and arguments and options.get("dir_fd") is None:
            _hear(action, arguments[:1])
        return function(*arguments, **options)

    for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):  # shutil asks these
        able.update([noted] * (function in able))
    return noted


def _opening(name: Any, mode: Any, flags: int) -> list[tuple[str, Any]]:
    return [("append" if flags & os.O_APPEND else "write" if flags & os.O_CREAT else "read", name)]


def _search(folder: Any, pattern: Any) -> list[tuple[str, Any]]:
    return [("search", os.path.join(glob.escape(os.fsdecode(folder or "")), os.fsdecode(pattern)))]


def _command(program: Any, words: Any, folder: Any, environment: Any) -> list[tuple[str, Any]]:
    """What another program opens cannot be seen, but its command may name it."""
    words = [os.fsdecode(word) for word in ([words] if isinstance(words, str | bytes) else words)]
    names = {*words, *(part.strip("'\"") for word in words for part in word.replace("=", " ").split())}
    paths = {name: os.path.join(folder or "", name) for name in sorted(names)}
    return [("probe", path) for name, path in paths.items() if _PATH.search(name) or os.path.isfile(path)]


_UNAUDITED = (
    (os, "stat", "probe"),
    (os, "access", "probe"),
    (os.path, "lexists", "probe"),
    (importlib, "import_module", "by name"),
)
_MEANINGS: dict[str, Callable[..., list[tuple[str, Any]]]] = {
    "probe": lambda name: [("probe", name)],
    "by name": lambda name: [("import", name)] * (not name.startswith(".")),
    "open": _opening,
    **dict.fromkeys(("sqlite3.connect", "ctypes.dlopen"), lambda name: [("probe", name)]),
    **dict.fromkeys(("os.mkdir", "tempfile.mkdtemp"), lambda name, *others: [("write", name)]),
    "os.rename": lambda old, new, *others: [("write", new)],
    **dict.fromkeys(("os.listdir", "os.scandir"), lambda folder: _search(folder, "*")),
    "glob.glob/2": lambda pattern, recursive, folder, descriptor: _search(folder, pattern),
    "pathlib.Path.glob": _search,
    "pathlib.Path.rglob": lambda folder, pattern: _search(folder, f"**/{pattern}"),
    "subprocess.Popen": _command,
    "os.system": lambda words: _command(None, words, None, None),
}
