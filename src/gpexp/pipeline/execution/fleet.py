"""The batch jobs of a run's workers: submitted, watched, replaced and cancelled."""

import asyncio
import itertools
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from distributed import Scheduler, SchedulerPlugin
from distributed.scheduler import WorkerState

from gpexp.pipeline.config.dask_settings import DaskSettings
from gpexp.pipeline.execution import batch, slurm
from gpexp.pipeline.execution.growth import Growth, Request

_FRUITLESS_ROUNDS = 3
_ROUNDS_A_QUERY = 4  # so Slurm is asked about waiting jobs twice a minute, at the default timeout


@dataclass
class _Job:
    handle: Any
    request: Request
    seen: float | None = None  # when it last had a worker
    is_unwanted: bool = False  # as its size is wrong


class _Worker(NamedTuple):
    state: WorkerState
    job: str
    born: float


def _excess(asked: Request, given: Request) -> dict[str, int]:
    """What was given, of each resource of which more was asked."""
    return {name: less for name, more, less in zip(Request._fields, asked, given, strict=True) if more > less}


class Fleet(SchedulerPlugin):
    """A job whose workers have come and gone, as at its time limit, is replaced; if need be, by a larger."""

    def __init__(self, settings: DaskSettings, scheduler: Scheduler, label: str, secret: str | Path) -> None:
        assert settings.jobqueue
        self.settings, self.scheduler, self._secret = settings, scheduler, secret
        self._wanted, self._system = settings.jobqueue["jobs"], settings.jobqueue["system"]
        self._granted = Request.of(settings.jobqueue)  # the last that the batch system took
        self._started = self._granted  # the most that it has started
        self._patience, self._staffed_at = settings.jobqueue["wait"] / 2, time.monotonic()
        self.growth = Growth(self._granted, settings.jobqueue.get("doublings", 3))
        self._names = (f"{label}-{number}" for number in itertools.count())
        self._jobs: dict[str, _Job] = {}
        self._workers: dict[str, _Worker] = {}
        self._fruitless = 0  # jobs that have ended, for no known reason, since a task last finished
        self.failure: str | None = None  # why no more workers will come

    def add_worker(self, scheduler: Scheduler, worker: str) -> None:
        name = str(scheduler.workers[worker].name)
        job = name if name in self._jobs else name.rpartition("-")[0]
        if job in self._jobs:
            self._jobs[job].seen = self._staffed_at = time.monotonic()
            self._started = Request(*map(max, self._started, self._jobs[job].request))
            self._workers.setdefault(worker, _Worker(scheduler.workers[worker], job, time.monotonic()))

    def transition(self, key: Any, start: str, finish: str, *details: Any, **options: Any) -> None:
        if finish == "memory":
            self._fruitless = 0

    def log_event(self, topic: str, msg: Any) -> None:
        """Unlike `remove_worker`, this is told while the worker still has its tasks."""
        if topic not in self._workers or msg.get("action") != "remove-worker":
            return
        state, name, born = self._workers.pop(topic)
        if (job := self._jobs.get(name)) and state.processing:
            # What it was executing is known as of its last heartbeat.
            busy = max(state.executing.values(), default=0) + time.time() - state.last_seen
            tasks = [task.key for task in state.executing or state.processing]
            if self.growth.cut_off(tasks, job.request, age=time.monotonic() - born, busy=busy):
                self._fruitless = 0
                job.is_unwanted = job.request.memory < self.growth.request.memory

    async def fill(self, ended: asyncio.Event) -> None:
        while len(self._jobs) < self._wanted and not ended.is_set():
            request, granted = self.growth.request, self._granted
            try:
                await self._submit(request)
            except OSError:
                if request == granted:
                    raise
                await self._submit(granted)  # if this is taken, the other was refused for its size
                self.growth.limit(**_excess(request, granted))

    async def _submit(self, request: Request) -> None:
        name = next(self._names)
        try:
            handle = batch.new_job(self.settings, self.scheduler.address, name, self._secret, request)
            self._jobs[name] = _Job(handle, request)
            await handle.start()
        except (OSError, RuntimeError, ValueError) as error:
            self._jobs.pop(name, None)
            raise OSError(f"could not start workers with {self._system}: {batch.words_of(error)}") from None
        self._granted = request

    async def _fit_to_partition(self) -> None:
        waiting = {job.handle.job_id: job for job in self._jobs.values() if not job.seen}
        if self._system == "slurm" and waiting:
            for number, most in (await asyncio.to_thread(slurm.fit_to_partition, waiting)).items():
                self.growth.limit(walltime=most)
                waiting[number].request = waiting[number].request._replace(walltime=most)
                self._granted = self._granted._replace(walltime=min(self._granted.walltime, most))

    async def tend(self, ended: asyncio.Event) -> None:
        """It is told to end, and not cancelled, which could lose a job that is being submitted."""
        grace = self.settings.timeout / 2  # for a nanny to restart a worker
        rounds = itertools.count()
        while not self.failure:
            with suppress(TimeoutError):
                await asyncio.wait_for(ended.wait(), grace / 4)
                return
            if next(rounds) % _ROUNDS_A_QUERY == 0:
                await self._fit_to_partition()
            for worker in self.scheduler.workers:
                self.add_worker(self.scheduler, worker)
            now = time.monotonic()
            if now - self._staffed_at > self._patience:
                self._shrink()
            for name, job in list(self._jobs.items()):
                if job.is_unwanted or (job.seen and now - job.seen > grace):
                    self._fruitless += not job.is_unwanted
                    await self._jobs.pop(name).handle.close()
            try:
                if self._fruitless >= _FRUITLESS_ROUNDS * self._wanted:
                    raise OSError(
                        f"{self._fruitless} batch jobs in a row ended before any task had finished; "
                        "they may need more walltime or memory"
                    )
                await self.fill(ended)
            except OSError as error:
                if not self._jobs:  # while any is left, the run goes on and tries again
                    self.failure = str(error)

    def _shrink(self) -> None:
        """A queue may take a job that is too large for it, and never start it."""
        for job in self._jobs.values():
            if excess := _excess(job.request, self._started):
                self.growth.limit(**excess)
                self._granted, job.is_unwanted = self.growth.request, True

    async def cancel(self) -> None:
        await asyncio.gather(*(job.handle.close() for job in self._jobs.values()), return_exceptions=True)
