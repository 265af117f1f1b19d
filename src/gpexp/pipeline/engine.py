"""Snakemake, as the pipeline uses it. Whatever touches its internals is here."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple


class Job(NamedTuple):
    rule: str
    outputs: list[str]
    log: str
    is_due: bool  # in this run
    is_finished: bool


class Engine:
    """The `workflow` of a Snakefile."""

    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow
        self.config_files = [Path(file) for file in workflow.overwrite_configfiles]
        self.config_overrides = workflow.config_settings.config
        self.is_main_process: bool = workflow.is_main_process
        self.is_dry_run: bool = workflow.output_settings.dryrun
        self.is_quiet = bool(workflow.output_settings.quiet)

    # The rest is known only once the Snakefile has been parsed.

    @property
    def cores(self) -> int:
        return self._workflow.resource_settings.cores or 1

    @property
    def targets(self) -> list[str]:
        return list(self._workflow.dag_settings.targets)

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

    def force(self, output: str) -> None:
        """As --forcerun does, but without making it a target."""
        self._workflow.dag.forcefiles.add(output)

    def jobs(self) -> list[Job]:
        """All that the targets lead to."""
        dag = self._workflow.dag
        due = set(dag.needrun_jobs(exclude_finished=False))
        return [
            Job(job.rule.name, [*map(str, job.output)], str(job.log[0]), job in due, dag.finished(job))
            for job in dag.jobs
            if job.output
        ]

    def report_slurms_failures(self) -> None:
        """For a group, Snakemake drops what Slurm said of it.

        And if a group cannot be submitted, the plugin's report raises in an unwatched thread; the run hangs.
        """
        from snakemake.logging import logger

        scheduler = self._workflow.scheduler
        submit, report = scheduler._executor.run_job, scheduler._executor.report_job_error

        def report_job_error(job: Any, msg: str | None = None, **details: Any) -> None:
            if msg:
                logger.error(msg.partition("sbatch call:")[0].strip())
            report(job, msg=msg, **details)

        def run_job(job: Any) -> None:
            try:
                submit(job)
            except Exception as error:
                cause = error.__context__ or error
                logger.error(f"could not submit a job to Slurm: {cause}")
                scheduler.executor_error_callback(cause)

        scheduler._executor.run_job, scheduler._executor.report_job_error = run_job, report_job_error

    def lift_rate_limit(self) -> None:
        """It is meant for batch queues.

        Under it each finished job leaves behind a timer that has all waiting jobs reconsidered once a second,
        for the rest of the run.
        """
        self._workflow.scheduler.job_rate_limiter = None


def forget_dead_runs() -> None:
    """Only for the holder of the directory. Outputs appear whole or not at all, so none is "incomplete"."""
    for name in ("locks", "incomplete", "backups"):
        for path in Path(".snakemake", name).rglob("*"):
            if path.is_file():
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
