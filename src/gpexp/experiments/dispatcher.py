"""One process a run that holds the dask client, and the local cluster if there is one.

Importing dask, or matplotlib and xarray, takes longer than most jobs. So jobs pass their actions to this
process, over a socket in a directory that only their user can enter. Cells go to dask; what reads their
files goes to a pool of local processes.
"""

import asyncio
import json
import multiprocessing
import os
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import AsyncExitStack, suppress
from importlib import import_module
from pathlib import Path

from distributed import Client

from gpexp.experiments.cells import Cell
from gpexp.experiments.cluster import connect
from gpexp.experiments.compute import compute_cell
from gpexp.experiments.job import DISPATCHER, SCHEDULER, TIMEOUT

_ACTIONS = {
    "gather": "gather",
    "summarise": "figures",
    "draw": "figures",
    "tabulate": "figures",
    "train_series": "series_job",
}


def _perform(action: str, *arguments: str) -> None:
    getattr(import_module(f"gpexp.experiments.{_ACTIONS[action]}"), action)(*arguments)


class _Dispatcher:
    def __init__(self, resources: AsyncExitStack, workers: int, scratch: Path) -> None:
        self.resources, self.workers, self.scratch = resources, workers, scratch
        self.timeout = float(os.environ[TIMEOUT])
        self.connecting: asyncio.Task[Client] | None = None
        self.pool = resources.enter_context(
            ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"))
        )
        self.jobs: set[asyncio.Task[None]] = set()

    async def client(self) -> Client:
        """Made when the first cell asks, so that a run that only draws starts no cluster."""
        if not self.connecting:
            connection = connect(os.environ[SCHEDULER], self.workers, self.timeout, self.scratch)
            self.connecting = asyncio.create_task(self.resources.enter_async_context(connection))
        return await asyncio.shield(self.connecting)

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        def say(event: str, text: str) -> None:
            writer.write(json.dumps([event, text]).encode() + b"\n")

        async def work() -> None:
            try:
                if action == "cell":
                    cell, client = Cell.at(Path(*arguments)), await self.client()
                    await compute_cell(client, cell, self.timeout, lambda text: say("progress", text))
                else:
                    await asyncio.wrap_future(self.pool.submit(_perform, action, *arguments))
                say("done", "")
            except Exception as error:  # whatever went wrong, the job must hear of it
                say("failed", str(error) or repr(error))

        action, *arguments = json.loads(await reader.readline())
        self.jobs.add(task := asyncio.create_task(work()))
        with suppress(OSError, asyncio.CancelledError):
            await reader.read()  # the job hangs up when it has its answer, or when it is killed
        task.cancel()
        self.jobs.discard(task)
        writer.close()


async def _main(workers: int, socket: Path) -> None:
    async with AsyncExitStack() as resources:
        dispatcher = _Dispatcher(resources, workers, socket.parent)
        server = await asyncio.start_unix_server(dispatcher.serve, socket)
        print("listening", flush=True)
        await asyncio.to_thread(sys.stdin.buffer.read)
        server.close()
        for task in dispatcher.jobs:
            task.cancel()
        if dispatcher.connecting:
            await asyncio.wait([dispatcher.connecting])


if __name__ == "__main__":
    _socket = Path(os.environ[DISPATCHER])
    try:
        asyncio.run(_main(int(sys.argv[1]), _socket))
    finally:
        shutil.rmtree(_socket.parent, ignore_errors=True)
