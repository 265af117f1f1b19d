"""Snakemake, as the pipeline uses it. Whatever it offers no public interface for is here.

tests/workflow/test_engine.py fails if any of that moves, or if a workaround is no longer needed. Numbers are
those of issues and pull requests at github.com/snakemake/snakemake.
"""

import gc
import logging
import shutil
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from gpexp.pipeline.bundle import SNAKEFILE

PREFIX = "gpexp_"  # of the names of our rules, where they stand beside a user's
_USUAL_LIMIT = 100, 1  # jobs, in so many seconds


class Job(NamedTuple):
    rule: str
    outputs: list[str]
    log: str
    is_due: bool  # in this run
    is_finished: bool
    is_forced: bool


class Hooks(Protocol):
    """What Snakemake is made to ask of a run, and to tell it."""

    def start(self) -> None: ...
    def stop(self) -> None: ...
    def makes(self, path: Path) -> bool: ...
    def spares(self, path: Path) -> bool: ...
    def before_deleting(self) -> None: ...


class Engine:
    """The `workflow` of a Snakefile."""

    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow
        self.config_files = [Path(file) for file in workflow.overwrite_configfiles]
        self.config_overrides = workflow.config_settings.config
        self.is_main_process: bool = workflow.is_main_process
        self.is_dry_run: bool = workflow.output_settings.dryrun
        self.is_quiet = bool(workflow.output_settings.quiet)
        main = Path(workflow.main_snakefile)
        self.own_snakefile = None if main.samefile(SNAKEFILE) else main  # a user's, which includes ours

    def attach(self, run: Hooks, *, with_studies: bool) -> None:
        """Nothing is called between reading the Snakefile and planning, whose first step is so wrapped."""
        prepare = self._workflow._prepare_dag

        def prepare_adapted(*arguments: Any, **options: Any) -> None:
            prepare(*arguments, **options)
            self._add_handlers(run)
            self._add_targets(with_studies)
            self._go_first()
            self._trust_outputs(run)
            self._ask_before_deleting(run)
            self._lighten_scheduling()

        self._workflow._prepare_dag = prepare_adapted

    def _add_handlers(self, run: Hooks) -> None:
        """A workflow has one `onstart`, `onsuccess` and `onerror`, so a user's would replace ours (3920)."""
        for name, ours in (("_onstart", run.start), ("_onsuccess", run.stop), ("_onerror", run.stop)):
            theirs = getattr(self._workflow, name)
            setattr(self._workflow, name, lambda log, ours=ours, theirs=theirs: (ours(), theirs(log)))

    def _add_targets(self, with_studies: bool) -> None:
        """An included rule is never the default target (2773). `with_studies` makes ours one too."""
        workflow = self._workflow
        first, is_report = workflow.default_target, self.targets == ["reported"]
        is_default = not self.targets and not workflow.dag_settings.target_jobs
        if self.own_snakefile and (is_report or (is_default and (with_studies or not first))):
            added = map(workflow.get_rule, filter(None, (first, f"{PREFIX}all")))
            rules = [*workflow.dag.targetrules, *added]
            workflow.dag.targetrules = {rule for rule in rules if not rule.has_wildcards()}

    def _go_first(self) -> None:
        """A user's pattern may fit our files too. `ruleorder` must name their rules, which come later."""
        patterns = [rule for rule in self._workflow.rules if rule.has_wildcards()]
        ours = [rule for rule in patterns if _has_our_rules(rule.snakefile)]
        for theirs in (rule for rule in patterns if rule not in ours):
            self._workflow.ruleorder(*(rule.name for rule in ours), theirs.name)

    def _trust_outputs(self, run: Hooks) -> None:
        """Ours appear whole, so none is ever "incomplete", or needs the copy that an `update` gets (3833).

        Putting that copy back would undo a link, and a failed group would lose the cells that it finished.
        The options for this hold for the user's rules too.
        """
        persistence = self._workflow.persistence
        back_up, restore, cut_off = (
            persistence.backup_output,
            persistence.restore_output,
            persistence.incomplete,
        )

        async def incomplete(job: Any) -> list[Any]:
            return [] if _is_ours(job) else await cut_off(job)

        persistence.backup_output = lambda path: run.makes(path) or back_up(path)
        persistence.restore_output = lambda path: run.spares(path) if run.makes(path) else restore(path)
        persistence.incomplete = incomplete

    def _ask_before_deleting(self, run: Hooks) -> None:
        """--delete-all-output calls no handler, and would delete a user's file that has an output's name."""
        clean = self._workflow.dag.clean

        async def clean_checked(only_temp: bool, dryrun: bool) -> None:
            if not only_temp:
                run.before_deleting()
            await clean(only_temp, dryrun)

        self._workflow.dag.clean = clean_checked

    def _lighten_scheduling(self) -> None:
        """Snakemake weighs all waiting jobs whenever one ends, where as many as could start are enough.

        Under its default limit on jobs a second, each that ends also leaves a timer that has them weighed
        again every second (3067). No option lifts that limit.
        """
        if settings := self._workflow.scheduling_settings:
            settings.subsample = settings.subsample or max(
                self.cores, self._workflow.resource_settings.nodes or 1
            )
            if (limit := settings.max_jobs_per_timespan) and (limit.max_jobs, limit.timespan) == _USUAL_LIMIT:
                settings.max_jobs_per_timespan = None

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

    def skip_search_for_pipes(self) -> None:
        """For each input of a job, Snakemake goes through all the others: 20,000 cells take a minute."""
        jobs = self._workflow.dag.jobs
        if not any(job.pipe_or_service_output for job in jobs):
            import_module("snakemake.jobs").Job.is_pipe_or_service_input = lambda job, path: False


def _is_ours(job: Any) -> bool:
    return _has_our_rules(job.rule.snakefile)


@cache
def _has_our_rules(file: str) -> bool:
    return Path(file).resolve().is_relative_to((SNAKEFILE.parent / "workflow" / "rules").resolve())


def unlock() -> None:
    """After a run that was killed; only with the lease. Snakemake's --unlock is a command of its own."""
    shutil.rmtree(".snakemake/locks", ignore_errors=True)


def has_slurm_plugin() -> bool:
    from snakemake_interface_executor_plugins.registry import ExecutorPluginRegistry

    return ExecutorPluginRegistry().is_installed("slurm")


def main(arguments: Sequence[str], errors: list[str]) -> int | str:
    """Snakemake's command, in this process: its exit status, or a message. Its errors go to the list too."""
    from snakemake import cli
    from snakemake.logging import logger

    def note(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.ERROR and record.msg:
            errors.append(f"{record.getMessage()}\n{getattr(record, 'rule_msg', None) or ''}".strip())
        return True

    logger.addFilter(note)
    gc.freeze()  # or each collection walks through all that has been imported
    gc.set_threshold(100_000)
    try:
        cli.main(list(arguments))
    except SystemExit as end:
        return end.code or 0
    return 0
