"""Snakemake, as the pipeline uses it. Whatever touches its internals is here."""

import logging
import re
import shutil
import threading
from base64 import urlsafe_b64decode
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from gpexp.pipeline.bundle import SNAKEFILE
from gpexp.pipeline.execution import slurm
from gpexp.pipeline.execution.attempts import Attempts
from gpexp.pipeline.execution.job import CAUSE
from gpexp.pipeline.planning import resources
from gpexp.pipeline.planning.cells import CELLS

PREFIX = "gpexp_"  # of the names of our rules, where they stand beside a user's


class Job(NamedTuple):
    rule: str
    outputs: list[str]
    log: str
    is_due: bool  # in this run
    is_finished: bool
    is_forced: bool


class Engine:
    """The `workflow` of a Snakefile."""

    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow
        self.config_files = [Path(file) for file in workflow.overwrite_configfiles]
        self.config_overrides = workflow.config_settings.config
        self.is_main_process: bool = workflow.is_main_process
        self.is_dry_run: bool = workflow.output_settings.dryrun
        self.is_quiet = bool(workflow.output_settings.quiet)
        self._slurm: _SlurmExecutor | None = None
        main = Path(workflow.main_snakefile)
        self.own_snakefile = None if main.samefile(SNAKEFILE) else main  # a user's, which includes ours

    def surround(self, start: Callable[[], None], stop: Callable[[], None], *, with_studies: bool) -> None:
        """A user's `onstart`, `onsuccess` or `onerror` would replace ours, so ours are added after parsing.

        An included rule is never the default target. `with_studies` makes ours one, beside the user's.
        """
        workflow, prepare = self._workflow, self._workflow._prepare_dag

        def prepare_surrounded(*arguments: Any, **options: Any) -> None:
            prepare(*arguments, **options)
            for name, ours in (("_onstart", start), ("_onsuccess", stop), ("_onerror", stop)):
                theirs = getattr(workflow, name)
                setattr(workflow, name, lambda log, ours=ours, theirs=theirs: (ours(), theirs(log)))
            first, is_report = workflow.default_target, self.targets == ["reported"]
            is_default = not self.targets and not workflow.dag_settings.target_jobs
            if self.own_snakefile and (is_report or (is_default and (with_studies or not first))):
                added = map(workflow.get_rule, filter(None, (first, f"{PREFIX}all")))
                rules = [*workflow.dag.targetrules, *added]
                workflow.dag.targetrules = {rule for rule in rules if not rule.has_wildcards()}

        workflow._prepare_dag = prepare_surrounded

    def guard_outputs(self, is_ours: Callable[[Path], bool], before_deleting: Callable[[], None]) -> None:
        """Our outputs appear whole, so none needs the copy that Snakemake would put back after a failure.

        It then removes only a cell. --delete-all-output calls none of the workflow's hooks.
        """
        workflow, prepare = self._workflow, self._workflow._prepare_dag

        def prepare_guarded(*arguments: Any, **options: Any) -> None:
            prepare(*arguments, **options)
            back_up, restore = workflow.persistence.backup_output, workflow.persistence.restore_output
            workflow.persistence.backup_output = lambda path: is_ours(path) or back_up(path)
            workflow.persistence.restore_output = lambda path: (
                not path.is_relative_to(CELLS) if is_ours(path) else restore(path)
            )
            clean = workflow.dag.clean

            async def clean_checked(only_temp: bool, dryrun: bool) -> None:
                if not only_temp:
                    before_deleting()
                await clean(only_temp, dryrun)

            workflow.dag.clean = clean_checked

        workflow._prepare_dag = prepare_guarded

    # The rest is known only once the Snakefile has been parsed.

    @property
    def cores(self) -> int:
        return self._workflow.resource_settings.cores or 1

    @property
    def targets(self) -> list[str]:
        return [name.removeprefix(PREFIX) for name in self._workflow.dag_settings.targets]

    @property
    def runs_cells_here(self) -> bool:
        return self._workflow.local_exec

    @property
    def submits_to_slurm(self) -> bool:
        return self.executes and self._workflow.executor_plugin.name == "slurm"

    @property
    def executes(self) -> bool:
        """If only in a dry run; and not under options that just inform, such as --dag or --summary."""
        return self._workflow.executor_plugin is not None

    def has_own_runtime(self, rule: str) -> bool:
        """From the user, by --set-resources or a profile."""
        return "runtime" in self._workflow.resource_settings.overwrite_resources.get(rule, {})

    def forces_rule(self, name: str) -> bool:
        return any(rule.name == name for rule in self._workflow.dag.forcerules)

    @property
    def forced_files(self) -> list[str]:
        return [*map(str, self._workflow.dag.forcefiles)]

    def force(self, output: str) -> None:
        """As --forcerun does, but without making it a target."""
        self._workflow.dag.forcefiles.add(output)

    def jobs(self) -> list[Job]:
        """All of ours that the targets lead to."""
        dag = self._workflow.dag
        due = set(dag.needrun_jobs(exclude_finished=False))
        forced = set() if self._workflow.touch else {job for job in due if dag.reason(job).forced}
        return [
            Job(
                job.rule.name.removeprefix(PREFIX),
                [*map(str, job.output)],
                str(job.log[0]),
                job in due,
                dag.finished(job),
                job in forced,
            )
            for job in dag.jobs
            if job.output and _is_ours(job)
        ]

    def own_jobs(self) -> list[str]:
        """The rule of each job of the user's that is due."""
        due = self._workflow.dag.needrun_jobs(exclude_finished=False)
        return sorted(job.rule.name for job in due if not (_is_ours(job) or job.rule.norun))

    def oversee_slurm(self, attempts: Attempts) -> None:
        self._slurm = _SlurmExecutor(self._workflow.scheduler, self._workflow.executor_settings, attempts)

    def cancel_batch_jobs(self) -> None:
        """After an error of its own, Snakemake leaves them."""
        if self._slurm:
            self._slurm.cancel()

    def lift_rate_limit(self) -> None:
        """It is meant for batch queues.

        Under it each finished job leaves behind a timer that has all waiting jobs reconsidered once a second,
        for the rest of the run.
        """
        self._workflow.scheduler.job_rate_limiter = None

    def keep_one_timer(self) -> None:
        """Of those that `lift_rate_limit` describes, where the limit must stay."""
        scheduler, is_set = self._workflow.scheduler, threading.Lock()

        def ring() -> None:
            is_set.release()
            scheduler._open_jobs.release()

        def set_timer(delay: float) -> None:
            if is_set.acquire(blocking=False):
                threading.Timer(delay, ring).start()

        scheduler._schedule_reevalutation = set_timer

    def skip_search_for_pipes(self) -> None:
        """For each input of a job, Snakemake goes through all the others: 20,000 cells take a minute."""
        jobs = self._workflow.dag.jobs
        if not any(job.pipe_or_service_output for job in jobs):
            import_module("snakemake.jobs").Job.is_pipe_or_service_input = lambda job, path: False

    def narrow_choice(self) -> None:
        """Whenever a job ends, Snakemake weighs all that wait. As many as could start are enough."""
        scheduler = self._workflow.scheduler
        scheduler.subsample = scheduler.subsample or max(
            self.cores, self._workflow.resource_settings.nodes or 1
        )


def _is_ours(job: Any) -> bool:
    return _has_our_rules(job.rule.snakefile)


@cache
def _has_our_rules(file: str) -> bool:
    return Path(file).resolve().is_relative_to((SNAKEFILE.parent / "workflow" / "rules").resolve())


class _SlurmExecutor:
    """Each public method takes the place of the plugin's own, and says why."""

    def __init__(self, scheduler: Any, settings: Any, attempts: Attempts) -> None:
        plugin: Any = import_module("snakemake_executor_plugin_slurm")
        self._scheduler, self._attempts, self._has_submitted = scheduler, attempts, False
        self._stuck: dict[str, str] = {}
        self._executor = executor = scheduler._executor
        self._run_job, executor.run_job = executor.run_job, self.run_job
        self._failed, executor.report_job_error = executor.report_job_error, self.failed
        self._query, plugin.query_job_status = plugin.query_job_status, self.query
        self._by_squeue = plugin.query_job_status_squeue(executor.run_uuid)
        executor.cancel = self.cancel
        executor.wait_thread.join = lambda: None  # it only sleeps by then, for up to three minutes
        # Slurm would run a lost node's job again, beside Snakemake's own next attempt.
        settings.no_requeue = not settings.requeue
        if scheduler.keepgoing:  # also with the other cells of a group
            arguments = executor.additional_general_args
            executor.additional_general_args = lambda: f"{arguments()} --keep-going"

    def run_job(self, job: Any) -> None:
        """If a group cannot be submitted, the plugin raises in an unwatched thread, and the run hangs."""
        self._has_submitted = True
        self._executor._failed_nodes.discard("None assigned")  # what `sacct` says of a requeued job
        try:
            if job.is_group() and all(map(_is_ours, job)):
                self._set_runtime(job)
            self._run_job(job)
        except Exception as error:
            cause = error.__context__ or error
            self._executor.logger.error(f"could not submit a job to Slurm: {' '.join(str(cause).split())}")
            self._scheduler.executor_error_callback(cause)

    def _set_runtime(self, group: Any) -> None:
        """Snakemake adds up whole minutes, in which each cell has the start of a job to itself."""
        cells = [Path(str(path)) for job in group for path in job.output]
        minutes = self._attempts.grown(str(cells[0]), "runtime", resources.runtime(cells), group.attempt)
        group._resources = dict(group.resources.items()) | {"runtime": minutes}

    async def query(self, command: str, logger: Any) -> tuple[dict[str, str] | None, float | None]:
        """The plugin waits for ever on "CANCELLED by 1000", a stuck job, or a `sacct` without accounts."""
        states, seconds = await self._query(command, logger)
        if states is None:
            states, seconds = await self._query(self._by_squeue, logger)
        if states and "PENDING" in states.values():
            self._stuck |= slurm.free_or_cancel(self._executor.run_uuid)
        return states and {job: state.partition(" ")[0] for job, state in states.items()}, seconds

    def failed(self, info: Any, msg: str | None = None, **details: Any) -> None:
        """Snakemake does not ask why, and for a group it drops what Slurm said."""
        job, said = info.job, " ".join((msg or "").partition("sbatch call:")[0].split())
        state = found[1] if (found := re.search(r"SLURM status is: '(\w+)'", said)) else None
        lacked, is_worth_trying = self._attempts.note(state, [*map(str, job.output)], [*map(str, job.log)])
        if state:
            self._executor.next_seconds_between_status_checks = 0  # it backs off until a job succeeds
            fate = f"ended as {state}" + f", most likely for lack of {lacked}" * bool(lacked)
            logs = "".join(f"; see {log}" for log in details.get("aux_logs", ()))
            if reason := self._stuck.get(info.external_jobid):
                fate, logs, is_worth_trying = f"would never start ({reason})", "", False
            asked = f"{job.resources.get('mem_mb')} MB and {job.resources.get('runtime')} min"
            said = f"Slurm job {info.external_jobid} {fate}; attempt {job.attempt} asked for {asked}{logs}"
        if not is_worth_trying:
            job.attempt = job.restart_times + 1
        self._executor.logger.error(CAUSE * (job.attempt > job.restart_times) + said)
        self._failed(info, msg=msg, **details)

    def cancel(self) -> None:
        """The plugin misses the jobs that it is submitting, or asking about."""
        executor = self._executor
        executor.wait = False
        executor._job_submission_executor.shutdown(cancel_futures=True)
        if self._has_submitted:
            self._has_submitted = False
            slurm.cancel(executor.run_uuid, executor._submitted_job_clusters)
            shutil.rmtree(executor.tmpdir, ignore_errors=True)


def forget_dead_runs(is_ours: Callable[[Path], bool]) -> None:
    """Only for the holder of the directory. Our outputs appear whole, so none is "incomplete"."""
    for path in filter(Path.is_file, Path(".snakemake/locks").rglob("*")):
        path.unlink()
    for path in filter(Path.is_file, (marks := Path(".snakemake/incomplete")).rglob("*")):
        name = "".join(part.removeprefix("@") for part in path.relative_to(marks).parts)
        with suppress(ValueError):  # it is no mark
            if is_ours(Path(urlsafe_b64decode(name).decode())):
                path.unlink()


def main(arguments: Sequence[str], errors: list[str]) -> int | str:
    """Snakemake's command, in this process: its exit status, or a message. Its errors go to the list too."""
    from snakemake import cli
    from snakemake.logging import logger

    def note(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.ERROR and record.msg:
            errors.append(f"{record.getMessage()}\n{getattr(record, 'rule_msg', None) or ''}".strip())
        return True

    logger.addFilter(note)
    try:
        cli.main(list(arguments))
    except SystemExit as end:
        return end.code or 0
    return 0
