"""One process a run that holds the dask client, and the cluster if the run starts one.

Importing dask, or matplotlib and xarray, takes longer than most jobs. So jobs pass their actions to this
process, over a socket in a directory that only their user can enter. Cells go to dask; what reads their
files goes to a pool of local processes.
"""

import asyncio
import json
import multiprocessing
import os
import shutil
import signal
import sys
import threading
from concurrent.futures import ProcessPoolExecutor
from contextlib import AsyncExitStack, suppress
from pathlib import Path

from dask.system import CPU_COUNT

from gpexp.pipeline.config.dask_settings import DaskSettings
from gpexp.pipeline.execution import actions
from gpexp.pipeline.execution.cluster import connect
from gpexp.pipeline.execution.job import DISPATCHER
from gpexp.pipeline.execution.submit import Submitter
from gpexp.pipeline.planning.cells import Cell

_MOST_POOLED = 8  # this may be a login node
_CLOSING_SECONDS = 45


class _Dispatcher:
    def __init__(self, resources: AsyncExitStack, settings: DaskSettings, cores: int, scratch: Path) -> None:
        self.resources, self.settings, self.scratch = resources, settings, scratch
        self.workers = min(cores, max(CPU_COUNT, 2))
        self.connecting: asyncio.Task[Submitter] | None = None
        self.pool = ProcessPoolExecutor(
            min(self.workers, _MOST_POOLED), multiprocessing.get_context("spawn"), actions.end_with_parent
        )
        self.jobs: set[asyncio.Task[None]] = set()

    async def _connect(self) -> Submitter:
        settings = self.settings
        client = await self.resources.enter_async_context(connect(settings, self.workers, self.scratch))
        first_wait = settings.jobqueue["wait"] if settings.jobqueue else settings.timeout
        return Submitter(client, settings.timeout, first_wait)

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        def say(event: str, text: str) -> None:
            writer.write(json.dumps([event, text]).encode() + b"\n")

        async def work() -> None:
            try:
                if action == "cell":
                    # Only now, so that a run that only draws starts no cluster.
                    self.connecting = self.connecting or asyncio.create_task(self._connect())
                    cell, submitter = Cell.at(Path(arguments[0])), await asyncio.shield(self.connecting)
                    await submitter.compute(cell, lambda text: say("progress", text))
                else:
                    await asyncio.wrap_future(self.pool.submit(actions.perform, action, *arguments))
                say("done", "")
            except Exception as error:  # whatever went wrong, the job must hear of it
                say("failed", str(error) or repr(error))

        with suppress(OSError, ValueError, asyncio.CancelledError):
            action, *arguments = json.loads(await reader.readline())
            self.jobs.add(task := asyncio.create_task(work()))
            try:
                await reader.read()  # the job hangs up when it has its answer, or when it is killed
            finally:
                task.cancel()
                self.jobs.discard(task)
        writer.close()


async def _main(settings: DaskSettings, cores: int, socket: Path) -> None:
    loop, ended = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(sys.stdin, ended.set)  # nothing is written to it, so it has closed
    loop.add_signal_handler(signal.SIGTERM, ended.set)
    async with AsyncExitStack() as resources:
        dispatcher = _Dispatcher(resources, settings, cores, socket.parent)
        server = await asyncio.start_unix_server(dispatcher.serve, socket)
        print("listening", flush=True)
        await ended.wait()
        loop.remove_reader(sys.stdin)
        # Should closing hang, this ends the process group, which holds only what this process started.
        deadline = threading.Timer(_CLOSING_SECONDS, os.killpg, (os.getpid(), signal.SIGKILL))
        deadline.daemon = True
        deadline.start()
        server.close()
        for task in dispatcher.jobs:
            task.cancel()
        if dispatcher.connecting:
            await asyncio.gather(dispatcher.connecting, return_exceptions=True)
    for child in multiprocessing.active_children():
        child.kill()


if __name__ == "__main__":
    _socket = Path(os.environ[DISPATCHER])
    try:
        asyncio.run(_main(DaskSettings(*json.loads(sys.argv[2])), int(sys.argv[1]), _socket))
    finally:
        shutil.rmtree(_socket.parent, ignore_errors=True)
