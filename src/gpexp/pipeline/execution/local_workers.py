"""The workers of a private cluster, forked from the dispatcher so that they import nothing themselves.

Forking is safe only before a process has threads or an event loop. So one keeper is forked that early, and
it forks the workers, and again any that dies.
"""

import asyncio
import logging
import multiprocessing
import time
from collections.abc import Iterable
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

import dask
import numpy as np
from distributed import Security, Worker

from gpexp.pipeline.config.dask_settings import LOOPBACK, WORKER_SETTINGS
from gpexp.pipeline.execution.actions import end_with_parent
from gpexp.pipeline.execution.worker import prepare

# A private cluster has no status pages, so nobody reads the measurements that are taken for them.
SETTINGS = WORKER_SETTINGS | {
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.scheduler.active-memory-manager.start": False,
}
_FORK = multiprocessing.get_context("fork")


class LocalWorkers:
    def __init__(self, number: int, scratch: Path, code: Iterable[tuple[str, ...]] = ()) -> None:
        """`code` has the modules of each kind of task to come."""
        self.number = number
        theirs, self._orders = _FORK.Pipe(duplex=False)
        self._keeper = _FORK.Process(target=_keep, args=(theirs, number, scratch, code))
        self._keeper.start()

    def start(self, scheduler: str, keys: Security) -> None:
        self._orders.send((scheduler, keys))

    def stop(self) -> None:
        if self._keeper.is_alive():
            self._orders.send(None)
        self._keeper.join()


def _keep(orders: Connection, number: int, scratch: Path, code: Iterable[tuple[str, ...]]) -> None:
    for modules in code:
        with suppress(Exception):  # the task will fail, and say why
            prepare(modules)
    parent = multiprocessing.parent_process()
    assert parent
    ends: list[Connection | int] = [orders, parent.sentinel]
    if parent.sentinel in wait(ends) or not (access := orders.recv()):
        return
    while not wait(ends, timeout=0):
        for _ in range(number - len(multiprocessing.active_children())):
            _FORK.Process(target=_work, args=(*access, scratch)).start()
        time.sleep(0.2)  # in case they cannot start at all
        if len(workers := multiprocessing.active_children()) == number:
            wait([*ends, *(worker.sentinel for worker in workers)])
    for worker in multiprocessing.active_children():
        worker.kill()


def _work(scheduler: str, keys: Security, scratch: Path) -> None:
    async def serve() -> None:
        pages = {"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"}  # or they bind every interface
        place: dict[str, Any] = {"host": LOOPBACK, "protocol": "tls", "security": keys, **pages}
        async with Worker(scheduler, nthreads=1, memory_limit=0, **place) as worker:
            await worker.finished()

    end_with_parent()
    np.random.seed()  # noqa: NPY002  (users' code may draw from it, and a fork copies its state)
    logging.disable(logging.CRITICAL)
    dask.config.set(SETTINGS | {"temporary-directory": str(scratch)})
    asyncio.run(serve())
