"""Independent pieces of work, shared among threads.

A loop goes through `in_threads`. That uses one thread unless a caller further up is `using` more, so no
function in between has to pass a count on. The pieces must not share a random generator: their keys are drawn
beforehand, and then the numbers are the same for any count.
"""

import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  (loads scipy's own BLAS, so that the limit reaches it)
from threadpoolctl import ThreadpoolController

from gpexp import checks

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_WORKERS: ContextVar[int] = ContextVar("workers", default=1)


@contextmanager
def using(workers: int) -> Iterator[None]:
    """At most as many threads as there are cores to run them; −1 asks for that many."""
    if (workers := checks.whole("workers", workers, least=-1)) == 0:
        raise ValueError("workers must be at least 1, or -1 for all cores")
    if workers < 0:
        workers = 1 if _is_dask_task() else _cores()
    token = _WORKERS.set(min(workers, _cores()) if workers > 1 else 1)
    try:
        yield
    finally:
        _WORKERS.reset(token)


def _is_dask_task() -> bool:
    """A cluster gives a task one thread, and the other cores to other tasks."""
    with suppress(KeyError, ValueError):
        return bool(sys.modules["distributed"].get_worker())
    return False


@cache
def _free_cores() -> threading.Semaphore:
    """Calls from several threads at once share them."""
    return threading.Semaphore(_cores())


@cache
def _cores() -> int:
    """This process's own share, under a container's quota or a batch job's affinity."""
    from joblib import cpu_count  # most calls ask for one thread

    return int(cpu_count())


def in_threads(work: Callable[[_Item], _Result], items: Iterable[_Item]) -> Iterator[_Result]:
    """The results, in order. `items` is read in the caller's thread, and only just ahead of the results."""
    if (workers := _WORKERS.get()) == 1:
        for item in items:
            with serial_blas:
                result = [work(item)]
            yield result.pop()  # so that it is not held while the next is made
        return

    def serially(item: _Item) -> _Result:
        with _free_cores(), serial_blas:
            return work(item)

    pending: deque[Future[_Result]] = deque()
    pool = ThreadPoolExecutor(workers)
    try:
        for item in items:
            pending.append(pool.submit(serially, item))
            if len(pending) > workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


class _SerialBlas:
    """One BLAS thread while anyone is inside. That holds for the process, so the last one resets it."""

    def __init__(self) -> None:
        self.lock, self.inside = threading.Lock(), 0
        self.before: list[int] = []

    def __enter__(self) -> None:
        with self.lock:
            if not self.inside:
                self.before = [library.get_num_threads() for library in _libraries()]
                for library in _libraries():
                    library.set_num_threads(1)
            self.inside += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.inside -= 1
            if not self.inside:
                for library, count in zip(_libraries(), self.before, strict=True):
                    library.set_num_threads(count)


@cache
def _libraries() -> list[Any]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


serial_blas = _SerialBlas()
