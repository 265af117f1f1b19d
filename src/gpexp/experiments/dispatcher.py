"""One process a run that holds the dask client, and the local cluster if there is one.

Importing dask and connecting cost a job more than a second, which is more than most cells take. So cell
jobs pass their paths to this process, over a socket in a directory that only their user can enter.
"""

import asyncio
import json
import os
import shutil
import sys
from contextlib import AsyncExitStack, suppress
from pathlib import Path

from distributed import Client

from gpexp.experiments.cells import Cell
from gpexp.experiments.cluster import connect
from gpexp.experiments.compute import compute_cell
from gpexp.experiments.job import DISPATCHER, SCHEDULER, TIMEOUT


class _Dispatcher:
    def __init__(self, resources: AsyncExitStack, workers: int, scratch: Path) -> None:
        self.resources, self.workers, self.scratch = resources, workers, scratch
        self.timeout = float(os.environ[TIMEOUT])
        self.connecting: asyncio.Task[Client] | None = None
        self.cells: set[asyncio.Task[None]] = set()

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
                client = await self.client()
                await compute_cell(client, Cell.at(path), self.timeout, lambda text: say("progress", text))
                say("done", "")
            except Exception as error:  # whatever went wrong, the job must hear of it
                say("failed", str(error) or repr(error))

        path = Path((await reader.readline()).decode().strip())
        self.cells.add(task := asyncio.create_task(work()))
        with suppress(OSError, asyncio.CancelledError):
            await reader.read()  # the job hangs up when it has its answer, or when it is killed
        task.cancel()
        self.cells.discard(task)
        writer.close()


async def _main(workers: int, socket: Path) -> None:
    async with AsyncExitStack() as resources:
        dispatcher = _Dispatcher(resources, workers, socket.parent)
        server = await asyncio.start_unix_server(dispatcher.serve, socket)
        print("listening", flush=True)
        await asyncio.to_thread(sys.stdin.buffer.read)
        server.close()
        for task in dispatcher.cells:
            task.cancel()
        if dispatcher.connecting:
            await asyncio.wait([dispatcher.connecting])


if __name__ == "__main__":
    _socket = Path(os.environ[DISPATCHER])
    try:
        asyncio.run(_main(int(sys.argv[1]), _socket))
    finally:
        shutil.rmtree(_socket.parent, ignore_errors=True)
