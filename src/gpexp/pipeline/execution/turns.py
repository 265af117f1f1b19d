"""A task of a user's code has its process to itself.

A process has one working directory and one module of each name, and its clock cannot tell whose a new thread
or child is. gpexp's own tasks run side by side.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

_CHANGE = threading.Condition()
_running: list[bool] = []  # for each task, whether it must be alone


@contextmanager
def turn(*, alone: bool) -> Iterator[None]:
    with _CHANGE:
        _CHANGE.wait_for(lambda: not _running or not (alone or any(_running)))
        _running.append(alone)
    try:
        yield
    finally:
        with _CHANGE:
            _running.remove(alone)
            _CHANGE.notify_all()
