"""One dask cluster for a whole run, whose workers are batch jobs. All its traffic is under TLS."""

import asyncio
import sys
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import dask
from distributed import Scheduler

from gpexp.pipeline.batch import script
from gpexp.pipeline.batch.fleet import Fleet
from gpexp.pipeline.config.dask_settings import LOOPBACK, WORKER_SETTINGS, DaskSettings
from gpexp.pipeline.execution.keys import for_one_run


@asynccontextmanager
async def queued_cluster(
    settings: DaskSettings, scratch: Path, ended: asyncio.Event, tell: Callable[[str], None]
) -> AsyncIterator[Fleet]:
    """The keys last for one run. Once it has `ended`, no more jobs are submitted."""
    assert settings.jobqueue
    try:
        import_module("dask_jobqueue")
    except ImportError as error:
        raise OSError(f"dask.jobqueue needs gpexp's `cluster` extra: {error}") from None
    keys = for_one_run()
    tempfile.tempdir = str(scratch)  # job scripts and keys are written there, and only this user may enter it
    shown = keys.get_tls_config_for_role("worker")
    tls = {"ca-file": shown["ca_file"], "worker": {"cert": shown["cert"], "key": shown["key"]}}
    inherited: dict[str, Any] = {"distributed": {"comm": {"require-encryption": True, "tls": tls}}}
    dask.config.set(WORKER_SETTINGS, config=inherited)
    text = dask.config.serialize(inherited)
    async with AsyncExitStack() as resources:
        file = None
        if settings.jobqueue["system"] in script.SHOW_VARIABLES:
            try:
                file = _private_file(text, Path.home(), resources)
            except OSError:
                file = _private_file(text, Path.cwd(), resources)
        try:
            scheduler = Scheduler(
                protocol="tls://",
                interface=settings.jobqueue["interface"],
                port=0,
                security=keys,
                allowed_failures=sys.maxsize,  # the fleet judges when a task is hopeless
                dashboard=False,
                dashboard_address=f"{LOOPBACK}:0",
            )
            await resources.enter_async_context(scheduler)
        except (RuntimeError, ValueError) as error:
            raise OSError(f"could not start workers with {settings.jobqueue['system']}: {error}") from None
        fleet = Fleet(settings, scheduler, file or text, tell)
        scheduler.add_plugin(fleet)
        resources.push_async_callback(fleet.cancel)
        await fleet.fill(ended)
        tending = asyncio.create_task(fleet.tend(ended))
        try:
            yield fleet
        finally:
            ended.set()
            await tending


def _private_file(text: str, place: Path, resources: AsyncExitStack) -> Path:
    folder = resources.enter_context(tempfile.TemporaryDirectory(prefix=".gpexp-", dir=place))
    (file := Path(folder, "key")).write_text(text)
    return file
