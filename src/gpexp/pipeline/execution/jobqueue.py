"""One dask cluster for a whole run, whose workers are batch jobs. All its traffic is under TLS."""

import asyncio
import itertools
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import dask
from distributed import Scheduler, SchedulerPlugin, Security

from gpexp.pipeline.config.dask_settings import LOOPBACK, WORKER_SETTINGS, DaskSettings
from gpexp.pipeline.execution import batch

_FRUITLESS_ROUNDS = 3


class Fleet(SchedulerPlugin):
    """The batch jobs of a run. One whose workers have come and gone, as at its time limit, is replaced."""

    def __init__(self, settings: DaskSettings, scheduler: Scheduler, label: str, secret: str | Path) -> None:
        assert settings.jobqueue
        self.settings, self.scheduler, self._secret = settings, scheduler, secret
        self._wanted, self._system = settings.jobqueue["jobs"], settings.jobqueue["system"]
        self._names = (f"{label}-{number}" for number in itertools.count())
        self._jobs: dict[str, Any] = {}
        self._seen: dict[str, float] = {}  # when each job last had a worker
        self._fruitless = 0  # jobs that have ended since a task last finished
        self.failure: str | None = None  # why no more workers will come

    def add_worker(self, scheduler: Scheduler, worker: str) -> None:
        name = str(scheduler.workers[worker].name)
        job = name if name in self._jobs else name.rpartition("-")[0]
        if job in self._jobs:
            self._seen[job] = time.monotonic()

    def transition(self, key: Any, start: str, finish: str, *details: Any, **options: Any) -> None:
        if finish == "memory":
            self._fruitless = 0

    async def fill(self) -> None:
        while len(self._jobs) < self._wanted:
            name = next(self._names)
            try:
                self._jobs[name] = batch.new_job(self.settings, self.scheduler.address, name, self._secret)
                await self._jobs[name].start()
            except (OSError, RuntimeError, ValueError) as error:
                self._jobs.pop(name, None)
                raise OSError(
                    f"could not start workers with {self._system}: {batch.words_of(error)}"
                ) from None

    async def tend(self, ended: asyncio.Event) -> None:
        """It is told to end, and not cancelled, which could lose a job that is being submitted."""
        grace = self.settings.timeout / 2  # for a nanny to restart a worker
        while not self.failure:
            with suppress(TimeoutError):
                await asyncio.wait_for(ended.wait(), grace / 4)
                return
            for worker in self.scheduler.workers:
                self.add_worker(self.scheduler, worker)
            now = time.monotonic()
            for name in [name for name, seen in self._seen.items() if now - seen > grace]:
                del self._seen[name]
                self._fruitless += 1
                await self._jobs.pop(name).close()
            try:
                if self._fruitless >= _FRUITLESS_ROUNDS * self._wanted:
                    raise OSError(
                        f"{self._fruitless} batch jobs in a row ended before any task had finished; "
                        "they may need more walltime or memory"
                    )
                await self.fill()
            except OSError as error:
                if not self._jobs:  # while any is left, the run goes on and tries again
                    self.failure = str(error)

    async def cancel(self) -> None:
        await asyncio.gather(*(job.close() for job in self._jobs.values()), return_exceptions=True)


@asynccontextmanager
async def queued_cluster(settings: DaskSettings, scratch: Path) -> AsyncIterator[Fleet]:
    """The keys last for one run."""
    assert settings.jobqueue
    try:
        import_module("dask_jobqueue")
        keys = Security.temporary()
    except ImportError as error:
        raise OSError(f"dask.jobqueue needs gpexp's `cluster` extra: {error}") from None
    tempfile.tempdir = str(scratch)  # job scripts and keys are written there, and only this user may enter it
    tls = {"ca-file": keys.tls_ca_file, "worker": {"cert": keys.tls_worker_cert, "key": keys.tls_worker_key}}
    inherited: dict[str, Any] = {"distributed": {"comm": {"require-encryption": True, "tls": tls}}}
    dask.config.set(WORKER_SETTINGS, config=inherited)
    text = dask.config.serialize(inherited)
    async with AsyncExitStack() as resources:
        file = None
        if settings.jobqueue["system"] in batch.SHOW_VARIABLES:
            folder = resources.enter_context(tempfile.TemporaryDirectory(prefix=".gpexp-", dir=Path.home()))
            (file := Path(folder, "key")).write_text(text)
        try:
            scheduler = Scheduler(
                protocol="tls://",
                interface=settings.jobqueue["interface"],
                port=0,
                security=keys,
                dashboard=False,
                dashboard_address=f"{LOOPBACK}:0",
            )
            await resources.enter_async_context(scheduler)
        except (RuntimeError, ValueError) as error:
            raise OSError(f"could not start workers with {settings.jobqueue['system']}: {error}") from None
        fleet, ended = Fleet(settings, scheduler, scratch.name, file or text), asyncio.Event()
        scheduler.add_plugin(fleet)
        resources.push_async_callback(fleet.cancel)
        await fleet.fill()
        tending = asyncio.create_task(fleet.tend(ended))
        try:
            yield fleet
        finally:
            ended.set()
            await tending
