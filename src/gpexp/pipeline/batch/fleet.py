"""The batch jobs of a run's workers: submitted, watched, replaced and cancelled.

Dask-jobqueue's clusters do not serve: they never learn that a job has ended without a worker, all their jobs
have one size, and their keys need a folder that the nodes share.
"""

import asyncio
import itertools
import os
import re
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from distributed import Scheduler, SchedulerPlugin
from distributed.scheduler import WorkerState

from gpexp.pipeline.batch import script
from gpexp.pipeline.batch.growth import Growth, Request
from gpexp.pipeline.batch.queues import Queue
from gpexp.pipeline.batch.slurm import Slurm
from gpexp.pipeline.batch.states import MOST_OUSTED, NOTICE_SECONDS, Fate, Status
from gpexp.pipeline.config.dask_settings import DaskSettings
from gpexp.pipeline.config.directives import stated

_FRUITLESS_ROUNDS = 3
_ROUNDS_A_QUERY = 4  # so Slurm is asked twice a minute at the default timeout, and when a worker has died


class _Death(NamedTuple):
    """Of a worker, at that age and so many seconds into a task."""

    tasks: list[Hashable]
    age: float
    busy: float


@dataclass
class _Job:
    request: Request
    number: str = ""
    status: Status | None = None  # only Slurm tells
    seen: float | None = None  # when it last had a worker
    deaths: list[_Death] = field(default_factory=list)  # that are yet to be judged
    is_unwanted: bool = False  # as its size is wrong

    @property
    def fate(self) -> Fate | None:
        return self.status.fate if self.status else None

    @property
    def ending(self) -> Status | None:
        return self.status if self.fate and self.fate.has_ended else None


class _Worker(NamedTuple):
    state: WorkerState
    job: str
    born: float


def _excess(asked: Request, given: Request) -> dict[str, int]:
    """What was given, of each resource of which more was asked."""
    return {name: less for name, more, less in zip(Request._fields, asked, given, strict=True) if more > less}


class Fleet(SchedulerPlugin):
    """A job that has ended, or whose workers have come and gone, is replaced; if need be, by a larger."""

    def __init__(
        self, settings: DaskSettings, scheduler: Scheduler, secret: str | Path, tell: Callable[[str], None]
    ) -> None:
        asked = settings.jobqueue
        assert asked
        self.settings, self.scheduler, self._secret, self._tell = settings, scheduler, secret, cache(tell)
        self._wanted, self._options, said = asked["jobs"], script.export(asked), stated(asked)
        self._granted = Request.of(asked)  # the last that the batch system took
        self._started = self._granted  # the most that it has started
        self._patience, self._staffed_at = asked["wait"] / 2, time.monotonic()
        self.growth = Growth(self._granted, asked.get("doublings", 3))
        self.growth.limit(**{name: most for name, most in self._granted._asdict().items() if name in said})
        label = re.sub(r"\W", "_", said.get("name", "gpexp")) + f"-{os.urandom(6).hex()}"
        self._queue = Slurm(label) if asked["system"] == "slurm" else Queue(asked["system"])
        self._names = (f"{label}-{number}" for number in itertools.count())
        self._jobs: dict[str, _Job] = {}
        self._workers: dict[str, _Worker] = {}
        self._fruitless: list[Status | None] = []  # how jobs have ended since a task last finished
        self.failure: str | None = None  # why no more workers will come

    @property
    def waiting(self) -> str:
        statuses = sorted({str(job.status) for job in self._jobs.values() if job.status})
        return (
            f"their jobs are {' and '.join(statuses)}"
            if statuses
            else "their jobs are queued, or have failed to start"
        )

    def add_worker(self, scheduler: Scheduler, worker: str) -> None:
        name = str(scheduler.workers[worker].name)
        job = name if name in self._jobs else name.rpartition("-")[0]
        if job in self._jobs:
            self._jobs[job].seen = self._staffed_at = time.monotonic()
            self._started = Request(*map(max, self._started, self._jobs[job].request))
            self._workers.setdefault(worker, _Worker(scheduler.workers[worker], job, time.monotonic()))

    def transition(self, key: Any, start: str, finish: str, *details: Any, **options: Any) -> None:
        if finish == "memory":
            self.growth.note_success()
            self._fruitless.clear()

    def log_event(self, topic: str, msg: Any) -> None:
        """Unlike `remove_worker`, this is told while the worker still has its tasks."""
        if topic not in self._workers or msg.get("action") != "remove-worker":
            return
        state, name, born = self._workers.pop(topic)
        if (job := self._jobs.get(name)) and state.processing:
            # What it was executing is known as of its last heartbeat.
            busy = max(state.executing.values(), default=0) + time.time() - state.last_seen
            tasks: list[Hashable] = [task.key for task in state.executing or state.processing]
            job.deaths.append(_Death(tasks, time.monotonic() - born, busy))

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
        name, secret = next(self._names), self._secret
        self._jobs[name] = job = _Job(request)
        try:
            text = script.written(self.settings, self.scheduler.address, name, secret, request)
            secrets = {script.SECRET: secret} if isinstance(secret, str) else {}
            job.number = await asyncio.to_thread(self._queue.submit, text, self._options, secrets)
        except (OSError, ValueError) as error:
            del self._jobs[name]
            raise OSError(f"could not start workers with {self._queue.system}: {error}") from None
        self._granted = request

    async def tend(self, ended: asyncio.Event) -> None:
        """It is told to end, and not cancelled, which could lose a job that is being submitted."""
        grace = self.settings.timeout / 2  # for a nanny to restart a worker
        rounds = itertools.count()
        while not self.failure:
            with suppress(TimeoutError):
                await asyncio.wait_for(ended.wait(), grace / 4)
                return
            dying = {name for name, job in self._jobs.items() if job.deaths}
            if next(rounds) % _ROUNDS_A_QUERY == 0 or dying:
                await self._look()
            for worker in self.scheduler.workers:
                self.add_worker(self.scheduler, worker)
            unstaffed = time.monotonic() - self._staffed_at
            if unstaffed > NOTICE_SECONDS and any(not job.seen for job in self._jobs.values()):
                self._tell(f"waiting for workers: {self.waiting}")
            for name, job in list(self._jobs.items()):
                if unstaffed > self._patience or job.fate is Fate.REFUSED:
                    self._shrink(job)
                if name in dying and not (job.status and job.status.state == "COMPLETING"):
                    self._judge(job)  # once Slurm has said why, if the job is ending
                if job.is_unwanted or job.ending or (job.seen and time.monotonic() - job.seen > grace):
                    await self._retire(name, job)
            try:
                self._check_fruit()
                await self.fill(ended)
            except OSError as error:
                if not self._jobs:  # while any is left, the run goes on and tries again
                    self.failure = str(error)

    async def _look(self) -> None:
        statuses = await asyncio.to_thread(self._queue.statuses)
        for job in self._jobs.values():
            job.status = statuses.get(job.number)
            if most := self._queue.shortened.get(job.number):
                self.growth.limit(walltime=most)
                job.request = job.request._replace(walltime=most)
                self._granted = self._granted._replace(walltime=min(self._granted.walltime, most))

    def _shrink(self, job: _Job) -> None:
        """A queue may take a job that is too large for it, and never start it."""
        if excess := _excess(job.request, self._started):
            self.growth.limit(**excess)
            self._granted, job.is_unwanted = self.growth.request, True

    def _judge(self, job: _Job) -> None:
        """A job that was ousted or suspended lacked nothing."""
        deaths, job.deaths = [] if job.fate in (Fate.OUSTED, Fate.QUEUED) else job.deaths, []
        for tasks, age, busy in deaths:
            lacked = self.growth.cut_off(tasks, job.request, age=age, busy=busy)
            if lacked and self.growth.request != job.request:
                self._fruitless.clear()
                job.is_unwanted |= job.request.memory < self.growth.request.memory

    async def _retire(self, name: str, job: _Job) -> None:
        if job.ending:  # dask would wait five minutes for the workers of a node that is lost
            for address in [address for address, worker in self._workers.items() if worker.job == name]:
                await self.scheduler.remove_worker(address, stimulus_id=f"{name}-ended")
        self._judge(job)
        del self._jobs[name]
        if not job.is_unwanted:
            self._fruitless.append(job.ending)
        if job.fate is Fate.OUSTED:
            self._tell(f"a job of workers was {job.status}, and is replaced")
        await asyncio.to_thread(self._queue.drop, job.number)

    def _check_fruit(self) -> None:
        fates = [status and status.fate for status in self._fruitless]
        if Fate.REFUSED in fates:
            raise OSError(
                f"Slurm would never run a job of workers: it is {self._fruitless[fates.index(Fate.REFUSED)]}"
            )
        ousted = fates.count(Fate.OUSTED)
        if ousted <= MOST_OUSTED * self._wanted and len(fates) - ousted < _FRUITLESS_ROUNDS * self._wanted:
            return
        if self.growth.give_up():  # the other cells may yet be finished
            self._fruitless.clear()
        else:
            last = f", the last as {self._fruitless[-1]}" * bool(self._fruitless[-1])
            raise OSError(
                f"{len(fates)} batch jobs in a row ended before any task had finished{last}; "
                f"they may need more walltime or memory, or {script.LOGS} may say why"
            )

    async def cancel(self) -> None:
        await asyncio.to_thread(self._queue.close, self._tell)
