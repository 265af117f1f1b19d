"""The dask cluster of a run: a private one on loopback, or one that is already running."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

import dask
from distributed import Client, LocalCluster

_LOOPBACK = "127.0.0.1"
_SETTINGS = {
    # The statistical profiler samples every thread a hundred times a second, and nobody reads it here.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    # Dask's default makes glibc return every large array to the system, and the page faults that
    # follow cost a third of the run.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 2**28,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 2**25,
}


@asynccontextmanager
async def connect(scheduler: str, workers: int, timeout: float, scratch: Path) -> AsyncIterator[Client]:
    for name in ("asyncio", "distributed", "tornado"):  # failures are reported through the cells
        logging.getLogger(name).setLevel(logging.CRITICAL)
    async with AsyncExitStack() as resources:
        if scheduler == "local":
            resources.enter_context(dask.config.set(_SETTINGS | {"temporary-directory": str(scratch)}))
            cluster = await resources.enter_async_context(_local_cluster(workers))
            scheduler = cluster.scheduler_address
        client = Client(scheduler, asynchronous=True, timeout=timeout, set_as_default=False)
        try:
            await asyncio.wait_for(client, timeout)
        except OSError:
            raise OSError(f"no dask scheduler answered at {scheduler} within {timeout:g} s") from None
        try:
            yield client
        finally:
            with suppress(OSError):
                await asyncio.wait_for(client.close(), 5)


def _local_cluster(workers: int) -> LocalCluster:
    """The status pages bind every interface unless each is given an address of its own."""
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host=_LOOPBACK,
        dashboard_address=f"{_LOOPBACK}:0",
        worker_dashboard_address=f"{_LOOPBACK}:0",
        scheduler_kwargs={"dashboard": False},
        memory_limit=0,
        silence_logs=logging.CRITICAL,
        asynchronous=True,
    )


async def watch(client: Client, timeout: float) -> None:
    """Never returns. Raises once the scheduler has been silent, or without workers, for `timeout` seconds."""
    clock = asyncio.get_running_loop().time
    scheduler, staffed_at = client.scheduler, clock()
    while True:
        try:
            if client.status != "running":
                raise ConnectionError
            if await asyncio.wait_for(scheduler.ncores(), timeout):
                staffed_at = clock()
        except (OSError, RuntimeError):
            raise OSError("the dask scheduler stopped answering") from None
        if clock() - staffed_at > timeout:
            raise OSError(f"the dask scheduler has had no workers for {timeout:g} s")
        await asyncio.sleep(min(2, timeout / 4))
