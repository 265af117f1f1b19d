"""The dask cluster of a run: a private one on loopback, one that is running, or one from a batch queue."""

import asyncio
import logging
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import dask
from distributed import Client, Scheduler, Security

from gpexp.pipeline.batch.jobqueue import queued_cluster
from gpexp.pipeline.config.dask_settings import LOOPBACK, WORKER_SETTINGS, DaskSettings
from gpexp.pipeline.execution.keys import for_one_run
from gpexp.pipeline.execution.local_workers import SETTINGS, LocalWorkers
from gpexp.pipeline.execution.submit import Submitter


@asynccontextmanager
async def connect(
    settings: DaskSettings,
    workers: LocalWorkers | None,
    scratch: Path,
    ended: asyncio.Event,
    tell: Callable[[str], None],
) -> AsyncIterator[Submitter]:
    logging.disable(logging.CRITICAL)  # failures are reported through the cells, without tracebacks
    async with AsyncExitStack() as resources:
        resources.enter_context(dask.config.set(WORKER_SETTINGS | {"temporary-directory": str(scratch)}))
        options: dict[str, Any]
        fleet = None
        if settings.jobqueue:
            fleet = await resources.enter_async_context(queued_cluster(settings, scratch, ended, tell))
            options = {"address": fleet.scheduler.address, "security": fleet.scheduler.security}
        elif workers:
            resources.enter_context(dask.config.set(SETTINGS))
            keys = for_one_run()  # every user of this machine can reach its loopback
            scheduler = Scheduler(
                protocol="tls",
                host=LOOPBACK,
                port=0,
                security=keys,
                dashboard=False,
                dashboard_address=f"{LOOPBACK}:0",  # or its HTTP server binds every interface
            )
            await resources.enter_async_context(scheduler)
            workers.start(scheduler.address, keys)
            options = {"address": scheduler.address, "security": keys}
        else:
            options = (
                {"scheduler_file": settings.scheduler_file}
                if settings.scheduler_file
                else {"address": settings.scheduler}
            )
            if tls := settings.tls:
                files = {
                    "tls_ca_file": tls["ca_file"],
                    "tls_client_cert": tls["cert"],
                    "tls_client_key": tls.get("key"),
                }
                options["security"] = Security(require_encryption=True, **files)
        client = await _client(options, settings.timeout)
        try:
            if workers:  # a cell is split for those that are there
                with suppress(TimeoutError):
                    await client.wait_for_workers(workers.number, timeout=settings.timeout)  # type: ignore[misc, func-returns-value]
            yield Submitter(client, settings, fleet)
        finally:
            with suppress(OSError):
                await asyncio.wait_for(client.close(), 5)


async def _client(options: dict[str, Any], timeout: float) -> Client:
    place = options.get("address") or f"the address in {options['scheduler_file']}"
    try:
        client = Client(**options, asynchronous=True, timeout=timeout, set_as_default=False)
        return await asyncio.wait_for(client, timeout)
    except (OSError, RuntimeError, TypeError) as error:
        if isinstance(error, TimeoutError) or str(error).startswith("Timed out"):
            hint = "; check its certificates too" if "security" in options else ""
            raise OSError(f"no dask scheduler answered at {place} within {timeout:g} s{hint}") from None
        cause = error.__cause__ if isinstance(error.__cause__, ssl.SSLError) else error
        raise OSError(
            f"could not connect to the dask scheduler at {place}; check dask.tls: {cause}"
        ) from None
