"""Snakemake's jobs on Slurm: an executor plugin that takes the place of the usual one, and has its options.

The usual one still turns a job's resources into sbatch's options. It is replaced for the rest because it
- waits for ever on a job that is preempted, forgotten, or can never start (its pull request 132, issue 157);
- misses jobs when it cancels (its issue 397), and cancels none if Snakemake is killed or fails;
- passes paths through three shells, and starts Snakemake twice in each job. Here a cell's job is its command.
"""

import ast
import os
import re
import shlex
import sys
import threading
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any, ClassVar, NamedTuple

import snakemake_executor_plugin_slurm as usual
from snakemake_executor_plugin_slurm.submit_string import get_submit_command
from snakemake_executor_plugin_slurm.utils import set_gres_string
from snakemake_executor_plugin_slurm.validation import validate_slurm_extra
from snakemake_interface_common.exceptions import WorkflowError
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo
from snakemake_interface_executor_plugins.registry import ExecutorPluginRegistry

from gpexp.pipeline.batch.attempts import Attempts
from gpexp.pipeline.batch.slurm import Slurm
from gpexp.pipeline.batch.states import MOST_OUSTED, NOTICE_SECONDS, Fate, Status
from gpexp.pipeline.execution.job import CAUSE, DISPATCHER
from gpexp.pipeline.planning import resources
from gpexp.pipeline.planning.cells import CELLS

# The minutes that a job may wait while none of the run's is running, unless it has a `slurm_wait`.
_PATIENCE = {Fate.QUEUED: 7 * 24 * 60, Fate.STALLED: 60}
_BUSY = re.compile("timed out|unable to contact|temporarily|unexpected message", re.IGNORECASE)
_GIVEN_UP = {
    Fate.REFUSED: "would never run: it is {}",
    Fate.OUSTED: f"was {{}}, and {MOST_OUSTED} before it were ousted too",
    **dict.fromkeys(_PATIENCE, "was still {}; to wait longer, give --default-resources slurm_wait=MINUTES"),
}
_PATH_LITERAL = re.compile(r"""(?<= )(['"])/(?:\\.|(?!\1).)*\1(?= |$)""")
_FULL = re.compile(r"(Max|Grp)Submit")


class Overseer(NamedTuple):
    """What the executor needs of the run."""

    attempts: Attempts
    is_made: Callable[[str], bool]  # of a cell, in this run
    tell: Callable[[str], None]


@dataclass(eq=False)
class _Order(SubmittedJobInfo):
    options: tuple[str, ...] = ()
    steps: tuple[tuple[str, str], ...] = ()  # each command, after the file that shows it to be done
    status: Status | None = None  # until Slurm is first asked to take it
    since: float = 0  # when its fate last changed
    ousted: int = 0

    __eq__, __hash__ = object.__eq__, object.__hash__

    def note(self, status: Status | None) -> None:
        if (status and status.fate) is not (self.status and self.status.fate):
            self.since = time.monotonic()
        self.status = status


class _Executor(usual.Executor):
    """`run_jobs` only takes orders. The watching thread submits them, and again if they are ousted."""

    overseer: ClassVar[Overseer]

    def __init__(self, workflow: Any, logger: Any) -> None:
        self._woken, self._tell = threading.Event(), cache(self.overseer.tell)
        self._looked_at = self._ran_at = time.monotonic()
        self._causes: dict[Any, str] = {}  # of the jobs that have failed
        self._hopeless: set[Any] = set()
        super().__init__(workflow, logger)
        self._slurm = Slurm(self.run_uuid)

    def run_jobs(self, jobs: list[Any]) -> None:
        for job in jobs:
            self.run_job_pre(job)
            try:
                if job in self._hopeless:  # Snakemake would use up all its retries
                    self.report_job_error(SubmittedJobInfo(job))
                else:
                    self.report_job_submission(
                        _Order(job, options=self._options(job), steps=self._steps(job))
                    )
            except WorkflowError as error:
                self._fail(_Order(job), f"could not submit a job to Slurm: {' '.join(str(error).split())}")
        self._woken.set()

    def _options(self, job: Any) -> tuple[str, ...]:
        asked = dict(job.resources.items())
        if job.is_group() and (cells := _cells(job)):  # Snakemake would add up their whole minutes
            minutes = resources.runtime(map(Path, cells))
            asked["runtime"] = self.overseer.attempts.grown(cells[0], "runtime", minutes, job.attempt)
        validate_slurm_extra(job)
        given = {"run_uuid": self.run_uuid, "slurm_logfile": os.devnull, "comment_str": f"rule_{job.name}"}
        given |= {"account": next(self.get_account_arg(job)), "partition": self.get_partition_arg(job)}
        settings = self.workflow.executor_settings
        line = get_submit_command(
            SimpleNamespace(resources=type(job.resources)(fromdict=asked), threads=job.threads),
            given | {"workdir": None},
            settings,
            {*filter(None, (settings.exclude_failed_nodes or "").replace(" ", "").split(","))},
        )
        line = line.replace(" --mem ", " --mem=", 1) + set_gres_string(job)
        # Slurm's own requeueing would hide that a job keeps being ousted.
        return (*shlex.split(line)[1:], *["--no-requeue"] * (not settings.requeue))

    def _steps(self, job: Any) -> tuple[tuple[str, str], ...]:
        if not _cells(job):
            done = f"{self.tmpdir}/{job.jobid}.{job.attempt}.done"
            return ((done, f"{self.format_job_exec(job)} && touch {shlex.quote(done)}"),)
        for path in (*job.output, *job.log):
            Path(path).parent.mkdir(parents=True, exist_ok=True)
        return tuple((str(cell.output[0]), cell.shellcmd) for cell in (job if job.is_group() else [job]))

    def _left(self, order: _Order) -> list[str]:
        is_done = self.overseer.is_made if _cells(order.job) else os.path.exists
        return [command for proof, command in order.steps if not is_done(proof)]

    def format_job_exec(self, job: Any) -> str:
        """For a rule of the user's. Snakemake quotes most paths as Python would, and not for a shell."""

        def requoted(literal: re.Match[str]) -> str:
            with suppress(SyntaxError):
                if os.path.exists(path := ast.literal_eval(literal[0])):
                    return shlex.quote(path)
            return literal[0]

        return _PATH_LITERAL.sub(requoted, super().format_job_exec(job))

    def get_python_executable(self) -> str:
        return shlex.quote(sys.executable)

    def additional_general_args(self) -> str:
        return ""

    async def check_active_jobs(self, active_jobs: list[Any]) -> AsyncIterator[Any]:
        if not (orders := active_jobs):  # as when this thread starts, before the executor is ready
            return
        if time.monotonic() >= self._next_look:
            self._looked_at, statuses = time.monotonic(), self._slurm.statuses() if self._slurm.jobs else {}
            if {status.fate for status in statuses.values()} & {Fate.RUNNING, Fate.DONE, Fate.FAILED}:
                self._ran_at = self._looked_at
            for order in orders:
                order.note(statuses.get(order.external_jobid, order.status))
            orders = [order for order in orders if not order.status or self._goes_on(order, order.status)]
        for order in self._submit(orders):
            yield order

    @property
    def _next_look(self) -> float:
        return self._looked_at + self.workflow.executor_settings.init_seconds_before_status_checks

    async def sleep(self) -> None:
        self._woken.wait(max(self._next_look - time.monotonic(), 0) if self.active_jobs else None)
        self._woken.clear()

    def _submit(self, orders: list[_Order]) -> list[_Order]:
        """Those that go on. Jobs share an array only if they ask for the same."""
        alike, refused = defaultdict[object, list[_Order]](list), set()
        for order in (order for order in orders if not order.external_jobid):
            alike[order.options if {"all", order.job.name} & self.array_jobs else order].append(order)
        size = self.max_array_size
        batches = [same[at : at + size] for same in alike.values() for at in range(0, len(same), size)]
        for place, batch in enumerate(batches):
            try:
                if self.wait:
                    self._hand_in(batch)
            except OSError as error:
                if _FULL.search(str(error)) or _BUSY.search(str(error)):
                    status = Status("PENDING" if _FULL.search(str(error)) else "unsubmitted", str(error))
                    for order in (order for later in batches[place:] for order in later):
                        order.note(status)
                    break
                for order in batch:
                    self._fail(order, f"could not submit a job to Slurm: {error}")
                refused.update(batch)
        return [order for order in orders if order not in refused]

    def _hand_in(self, batch: list[_Order]) -> None:
        """A cell that fails does not stop the others of its group."""
        is_array = len(batch) > 1
        number = "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID" if is_array else "$SLURM_JOB_ID"
        # The script opens its log, since Slurm would expand a % or a backslash in the folder's name.
        script = ["#!/bin/sh", f"exec >>{shlex.quote(str(self.slurm_logdir))}/{number}.log 2>&1"]
        script += [f"unset {DISPATCHER}", "failed=0", "case ${SLURM_ARRAY_TASK_ID:-1} in"]
        for task, order in enumerate(batch, 1):
            script += [f"{task})", *(f"{command} || failed=1" for command in self._left(order)), ";;"]
        self.slurm_logdir.mkdir(parents=True, exist_ok=True)
        job = self._slurm.submit(
            "\n".join([*script, "esac", "exit $failed\n"]),
            [*batch[0].options, *[f"--array=1-{len(batch)}"] * is_array],
        )
        for task, order in enumerate(batch, 1):
            order.external_jobid = re.sub(r"^\d+", rf"\g<0>_{task}", job) if is_array else job
            order.note(Status("PENDING"))
            self._slurm.add(order.external_jobid)
            self.logger.info(f"Job {order.job.jobid} is Slurm job {order.external_jobid}.")
        if is_array:
            self._slurm.drop(job, cancel=False)

    def _goes_on(self, order: _Order, status: Status) -> bool:
        number, fate = order.external_jobid, status.fate
        is_done = fate is Fate.DONE or (fate is not Fate.RUNNING and not self._left(order))
        if fate is Fate.RUNNING or not (is_done or fate.has_ended or self._is_overdue(order, status)):
            return True
        if number:
            self._slurm.drop(number, cancel=not is_done and fate not in (Fate.FAILED, Fate.FORGOTTEN))
        if is_done:
            if not self.workflow.executor_settings.keep_successful_logs:
                self._log(order).unlink(missing_ok=True)
            self._causes.pop(order.job, None)
            self.report_job_success(order)
        elif fate is Fate.OUSTED and order.ousted < MOST_OUSTED:
            self._tell(f"a Slurm job was {status}, and is submitted again")
            order.external_jobid, order.status, order.ousted = None, None, order.ousted + 1
            return True
        elif fate in _GIVEN_UP:
            name = f"Slurm job {number}" if number else "a job for Slurm"
            self._fail(order, f"{name} {_GIVEN_UP[fate].format(status)}")
        else:
            self._ran_and_failed(order, status)
        return False

    def _is_overdue(self, order: _Order, status: Status) -> bool:
        """Meanwhile the user hears why it waits, unless that is only behind the run's own jobs."""
        now, idle_since = time.monotonic(), max(order.since, self._ran_at)
        if now - (idle_since if status.fate is Fate.QUEUED else order.since) > NOTICE_SECONDS:
            self._tell(f"waiting for Slurm: a job is {status}")
        return now - idle_since > 60 * order.job.resources.get("slurm_wait", _PATIENCE[status.fate])

    def _ran_and_failed(self, order: _Order, status: Status) -> None:
        job, log = order.job, self._log(order)
        lacked, is_worth_trying = self.overseer.attempts.note(status.state, [*map(str, job.output)], job.log)
        guess = f", most likely for lack of {lacked}" * bool(lacked and _cells(job))
        asked = " ".join(re.findall(r"-t \S+|--mem\S+", " ".join(order.options)))
        where = f"see {log}" if log.exists() else "it wrote no log: can the nodes see this folder?"
        said = f"ended as {status}{guess}; attempt {job.attempt} asked for {asked}; {where}"
        self._fail(order, f"Slurm job {order.external_jobid} {said}", is_final=not is_worth_trying)

    def _log(self, order: _Order) -> Path:
        return self.slurm_logdir / f"{str(order.external_jobid).partition(';')[0]}.log"

    def _fail(self, order: _Order, cause: str, *, is_final: bool = True) -> None:
        self._causes[order.job] = cause
        self._hopeless.update([order.job] * is_final)
        self.logger.error(cause)
        self.report_job_error(order)

    def cancel(self) -> None:
        self._causes.clear()
        self.shutdown()

    def shutdown(self) -> None:
        self.wait = False
        self._woken.set()
        try:
            super().shutdown()
        finally:
            self._slurm.close(self._tell)
        for cause in self._causes.values():
            self.logger.error(CAUSE + cause)


def _cells(job: Any) -> list[str]:
    """Its outputs, unless any is not a cell."""
    paths = [*map(str, job.output)]
    return paths if all(Path(path).is_relative_to(CELLS) for path in paths) else []


def register(overseer: Overseer) -> None:
    """As `--executor slurm`. Snakemake looks an executor up after it has read the Snakefile."""
    plugin: Any = SimpleNamespace(
        Executor=type("Executor", (_Executor,), {"overseer": overseer}),
        ExecutorSettings=usual.ExecutorSettings,
        common_settings=usual.common_settings,
    )
    ExecutorPluginRegistry().register_plugin(usual.__name__, plugin)
