"""One process a run that holds the dask client, and the cluster if the run starts one.

Importing dask, scipy or matplotlib takes longer than most jobs. So this process imports what the run's jobs
need, once, and forks the processes that do them. Jobs pass their actions to it over a socket in a directory
that only their user can enter. Cells go to dask. What reads their files goes to a pool of local processes,
and so do cells that are not worth a cluster.
"""

import asyncio
import gc
import itertools
import json
import math
import multiprocessing
import os
import signal
import socket
import sys
import threading
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import AsyncExitStack, suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from gpexp.pipeline.config.dask_settings import DaskSettings
from gpexp.pipeline.execution import actions
from gpexp.pipeline.execution.job import explain
from gpexp.pipeline.execution.meter import Meter, tell
from gpexp.pipeline.execution.orders import Orders, ending
from gpexp.pipeline.planning import resources
from gpexp.pipeline.planning.cells import Cell

if TYPE_CHECKING:
    from gpexp.pipeline.execution.local_workers import LocalWorkers
    from gpexp.pipeline.execution.submit import Submitter

_MOST_POOLED = 8  # this may be a login node
_CLUSTER_SECONDS, _CLOSING_SECONDS = 1, 45  # to start one, and at most to close it


class _Dispatcher:
    def __init__(self, orders: Orders, scratch: Path, screen: TextIO) -> None:
        """Every fork happens here, while there is only one thread."""
        self.orders, self.scratch, self.screen, self.meter = orders, scratch, screen, Meter(orders.due)
        cells = [path for path, rule in orders.due.items() if orders.has_cells and actions.is_cell(rule)]
        others = [rule for rule in orders.due.values() if not actions.is_cell(rule)]
        self.has_cluster = bool(cells) and not (orders.dask.is_local and _are_slight(cells))
        code = _import_for(cells, others, orders.dask, self.has_cluster)
        cores = min(orders.cores, max(import_module("dask.system").CPU_COUNT, 2))
        self.workers: LocalWorkers | None = None
        if self.has_cluster and orders.dask.is_local:
            from gpexp.pipeline.execution import local_workers

            self.workers = local_workers.LocalWorkers(cores, scratch, code)
        pooled = max(min(cores, len(others), _MOST_POOLED), 1)
        self.pool = ProcessPoolExecutor(pooled, multiprocessing.get_context("fork"), actions.end_with_parent)
        self.pool.submit(int)  # the first task forks them all
        self.resources, self.ended = AsyncExitStack(), asyncio.Event()
        self.connecting: asyncio.Task[Submitter] | None = None
        self.tasks: set[asyncio.Task[None]] = set()

    async def _connect(self) -> "Submitter":
        from gpexp.pipeline.execution.cluster import connect

        return await self.resources.enter_async_context(
            connect(self.orders.dask, self.workers, self.scratch, self.ended, partial(tell, self.screen))
        )

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        def say(*event: str) -> None:
            writer.write(json.dumps(event).encode() + b"\n")

        async def work() -> None:
            try:
                if action == "cell" and not self.has_cluster:
                    seconds, notes = await asyncio.wrap_future(
                        self.pool.submit(actions.compute, arguments[0])
                    )
                    for note in notes:
                        say("progress", note)
                elif action == "cell":
                    self.connecting = self.connecting or asyncio.create_task(self._connect())
                    cell, submitter = Cell.at(Path(arguments[0])), await asyncio.shield(self.connecting)
                    advance = partial(self.meter.advance, arguments[0])
                    seconds = await submitter.compute(cell, partial(say, "progress"), advance)
                else:
                    written = [name for name in arguments if self.orders.writers.get(name) == action]
                    done = self.pool.submit(actions.perform, action, arguments, written)
                    seconds = await asyncio.wrap_future(done)
                self.meter.finish(arguments, seconds)
                say("ended")
            except BrokenExecutor:
                say("ended", "a process died during this job; it may be out of memory", "")
            except Exception as error:  # whatever went wrong, the job must hear of it
                say("ended", *explain(error))

        with suppress(OSError, ValueError, asyncio.CancelledError):
            action, *arguments = json.loads(await reader.readline())
            self.tasks.add(task := asyncio.create_task(work()))
            try:
                await reader.read()  # the job hangs up when it has its answer, or when it is killed
            finally:
                task.cancel()
                self.tasks.discard(task)
        writer.close()

    async def _show_progress(self) -> None:
        with suppress(OSError):
            await self.meter.show(self.screen, by_files=not self.orders.has_cells)

    async def run(self, listener: socket.socket) -> None:
        loop, ended = asyncio.get_running_loop(), self.ended
        loop.add_reader(0, ended.set)  # nothing more is written to it, so it has closed
        loop.add_signal_handler(signal.SIGTERM, ended.set)
        async with self.resources:
            server = await asyncio.start_unix_server(self._serve, sock=listener, backlog=socket.SOMAXCONN)
            if self.orders.shows_progress:
                self.tasks.add(asyncio.create_task(self._show_progress()))
            await ended.wait()
            loop.remove_reader(0)
            # Should closing hang, this ends the process group, which holds only what this process started.
            deadline = threading.Timer(_CLOSING_SECONDS, os.killpg, (os.getpid(), signal.SIGKILL))
            deadline.daemon = True
            deadline.start()
            server.close()
            for task in self.tasks:
                task.cancel()
            if self.connecting:
                await asyncio.gather(self.connecting, return_exceptions=True)
            if self.workers:
                self.workers.stop()


def _are_slight(paths: list[str]) -> bool:
    """Whether they take less than starting a cluster. Of a user's code, that is never known."""
    seconds = 0.0
    with suppress(Exception):  # the cell's own job will say what is wrong
        for path in map(Path, paths):
            seconds += math.inf if Cell.at(path).custom else resources.cold_seconds(path)
            if seconds > _CLUSTER_SECONDS:
                return False
        return True
    return False


def _import_for(
    cells: list[str], rules: list[str], dask: DaskSettings, has_cluster: bool
) -> set[tuple[str, ...]]:
    """The result has the modules of each kind of task.

    Garbage collection would take a third of the time, and later make each fork copy all the modules.
    """
    gc.disable()
    code = set()
    if dask.is_local:  # a site's files are for its own clusters
        import_module("dask.config").refresh(paths=[])
    modules = [actions.MODULES[actions.OF_RULE[rule]] for rule in rules]
    if cells:
        modules.append(f"gpexp.pipeline.execution.{'cluster' if has_cluster else 'compute'}")
    if cells and dask.is_local:
        modules.append("pandas")  # each worker imports it, to report its version
        with suppress(OSError, ValueError):
            code = {Cell.at(Path(path)).modules for path in cells}
    for module in [*modules, *itertools.chain(*code)]:
        with suppress(Exception):  # the job that needs it will fail, and say why
            import_module(module)
    if "xarray" in sys.modules and sys.modules.setdefault("dask.array", None) is None:  # type: ignore[arg-type]
        sys.modules["xarray"].Variable("x", [0])  # its first array would import that, which no figure needs
        del sys.modules["dask.array"]
    gc.freeze()
    gc.set_threshold(2000)  # a fork has the run's, under which a worker's arrays would pile up
    gc.enable()
    return code


def serve(scratch: Path, listener: int) -> None:
    orders = Orders.read(scratch)
    screen = open(os.dup(2), "w", errors="backslashreplace")  # noqa: SIM115
    if orders.log:
        os.dup2(os.open(orders.log, os.O_WRONLY | os.O_APPEND), 2)
    os.dup2(2, 1)
    asyncio.run(_Dispatcher(orders, scratch, screen).run(socket.socket(fileno=listener)))


if __name__ == "__main__":
    with ending(Path(sys.argv[1])):
        serve(Path(sys.argv[1]), int(sys.argv[2]))
