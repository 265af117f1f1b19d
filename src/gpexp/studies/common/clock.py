"""The processor time of a task, for the kinds that store a trial's `cpu_seconds`."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

import psutil

_CLOCK: ContextVar[Callable[[], float]] = ContextVar("clock", default=time.thread_time)
_IS_LINUX = sys.platform == "linux"


def cpu_time() -> float:
    """In seconds, from an arbitrary start. gpexp's own tasks keep to their thread, so that is what counts."""
    return _CLOCK.get()()


@contextmanager
def whole_process() -> Iterator[None]:
    """For a task that has the process to itself: `cpu_time` counts the threads and processes it starts."""
    spent_on_looking = 0.0

    def read() -> float:
        nonlocal spent_on_looking
        start = time.thread_time()
        others = _of_children() - _of_event_loop()
        spent_on_looking += time.thread_time() - start
        return time.process_time() + others - spent_on_looking

    token = _CLOCK.set(read)
    try:
        yield
    finally:
        _CLOCK.reset(token)


def _of_children() -> float:
    """Of those that have ended, and of those that live on, as a pool's do."""
    import resource  # Windows has none

    seconds = 0.0
    for child in psutil.Process().children(recursive=True) if _may_have_children() else ():
        with suppress(psutil.Error):
            seconds += sum(child.cpu_times()[:4])  # with its own that have ended
    return seconds + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _may_have_children() -> bool:
    """Looking through all of a machine's processes takes longer than a small trial."""
    try:
        if _IS_LINUX:
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _of_event_loop() -> float:
    """A dask worker's main thread receives other tasks meanwhile. Only Linux tells its time."""
    main = threading.main_thread()
    if not _IS_LINUX or main is threading.current_thread():
        return 0
    return time.clock_gettime(time.pthread_getcpuclockid(main.ident or 0))
