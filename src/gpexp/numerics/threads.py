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
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  (loads scipy's own BLAS, so that the limit reaches it)
from threadpoolctl import ThreadpoolController

from gpexp import checks

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_WORKERS: ContextVar[int] = ContextVar("workers", default=1)
_LIMITING = threading.Lock()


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
    """The results, in order. `items` is read in the caller's thread, and only just ahead of the results.

    BLAS has one thread until the last result has been taken.
    """
    with serial_blas():
        workers = _WORKERS.get()
        yield from map(work, items) if workers == 1 else _pooled(work, items, workers)


def _pooled(work: Callable[[_Item], _Result], items: Iterable[_Item], workers: int) -> Iterator[_Result]:
    def serially(item: _Item) -> _Result:
        with _free_cores(), serial_blas():  # some libraries keep a limit for each thread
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


def serial_blas() -> AbstractContextManager[Any]:
    """A caller who finds one thread already sets nothing, and so cannot restore another caller's limit."""
    with _LIMITING:
        is_serial = all(library.get_num_threads() == 1 for library in _blas().lib_controllers)
        return nullcontext() if is_serial else _blas().limit(limits=1)


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")
