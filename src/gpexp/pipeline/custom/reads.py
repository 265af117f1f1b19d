"""The data files that a user's code opens, seen through Python's audit events."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

from gpexp.pipeline.custom.sources import is_own

_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/")
_watches: list[dict[str, bool]] = []  # for each path, whether it has only been read


@contextmanager
def watching() -> Iterator[dict[str, bool]]:
    _install()
    opened: dict[str, bool] = {}
    _watches.append(opened)
    try:
        yield opened
    finally:
        _watches.pop()


def data_files(opened: dict[str, bool], folders: list[str]) -> set[str]:
    """Relative paths for those that travel: the ones that were named so, or lie in one of the folders."""
    written = {os.path.abspath(name) for name, is_read in opened.items() if not is_read}
    found = set()
    for name in opened:
        path = Path(os.path.abspath(name))
        if str(path) in written or not path.is_file() or not is_own(name):
            continue
        if not os.path.isabs(name) or any(path.is_relative_to(os.path.abspath(top)) for top in folders):
            found.add(os.path.relpath(path))
        elif not name.startswith(_SYSTEM) and "/." not in str(path):  # a library's settings or cache
            found.add(str(path))
    return found


@cache
def _install() -> None:
    """A hook cannot be removed, so it does nothing outside `watching`."""
    sys.addaudithook(_hook)


def _hook(event: str, arguments: tuple[Any, ...]) -> None:
    if _watches and event == "open" and not isinstance(arguments[0], int) and _is_asked_for(sys._getframe(1)):
        name, is_read = os.fsdecode(arguments[0]), not arguments[2] & (os.O_WRONLY | os.O_RDWR)
        _watches[-1][name] = is_read and _watches[-1].get(name, True)


def _is_asked_for(frame: FrameType | None) -> bool:
    """By the user's code, and not by the import of a library, which happens only once in a process."""
    while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
        if is_own(frame.f_code.co_filename):
            return True
        frame = frame.f_back
    return False
