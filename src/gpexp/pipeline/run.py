"""What the Snakefile needs for one run: the checked config, its plan, and the dispatcher's lifetime."""

import os
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from gpexp.papers.catalogue import Exhibit
from gpexp.pipeline.batch.attempts import Attempts
from gpexp.pipeline.config import history, loading
from gpexp.pipeline.console import Console
from gpexp.pipeline.engine import PREFIX, Engine, Job, has_slurm_plugin, unlock
from gpexp.pipeline.execution import damage, leases, outputs, stamps, workspace
from gpexp.pipeline.execution.actions import OF_RULE, is_cell
from gpexp.pipeline.execution.environment import ONE_THREAD
from gpexp.pipeline.execution.job import DISPATCHER
from gpexp.pipeline.execution.meter import tell
from gpexp.pipeline.execution.orders import Dispatcher, Orders
from gpexp.pipeline.interrupts import Interrupts
from gpexp.pipeline.planning import fingerprint
from gpexp.pipeline.planning.cells import CELLS, Cell, family, pattern
from gpexp.pipeline.planning.plan import Plan

# A local job only waits for the dispatcher, whatever the size of its cell.
_LOCAL = {"threads": 1, "mem_mb": 0, "runtime": 0, "group": None}
_SNAKEMAKE_MB = 225  # any executor but Slurm's starts it again in each job
_MOST_NAMED = 5


class Launch(NamedTuple):
    """What `gpexp run`, which has Snakemake in its own process, has made ready for it."""

    files: list[Path]
    settings: loading.Config
    console: Console
    dispatcher: Dispatcher
    interrupts: Interrupts


class Run:
    launch: ClassVar[Launch | None] = None
    current: ClassVar["Run | None"] = None

    def __init__(self, settings: loading.Config, engine: Engine) -> None:
        self.settings, self.engine = settings, engine
        self.plan = Plan(settings.studies, settings.style)
        self.started: list[Job] = []
        self.has_started = False
        self._origins: dict[str, str] = {}
        self._attempts = Attempts()
        self._old_dates: dict[str, int | None] = {}  # of the cells that are due
        self._dispatcher: Dispatcher | None = None

    @classmethod
    def of(cls, workflow: Any) -> "Run":
        """A user's config replaces the default one; Snakemake's own loading would merge the two."""
        engine = Engine(workflow)
        files = engine.config_files or loading.default_files(engine.own_snakefile)
        try:
            if cls.launch and cls.launch.files == files and not engine.config_overrides:
                run = cls(cls.launch.settings, engine)
            else:
                run = cls(loading.load(files, engine.config_overrides, engine.own_snakefile), engine)
            if engine.is_main_process and not engine.is_dry_run:
                run._prepare()
                history.note(files, engine.config_overrides, run.settings.studies)
        except (OSError, ValueError) as error:
            raise SystemExit(f"gpexp: {error}") from None
        os.environ.pop(DISPATCHER, None)  # a batch job inherits it, and cannot reach it
        # Not a parameter of the rules, or Snakemake would rerun everything after a reinstall.
        os.environ["GPEXP_PYTHON"] = sys.executable
        # Or a user's code.py or statistics.py in the working directory would replace Python's in the
        # Snakemake of a batch job. The scripts of their own rules must find their neighbours, though.
        if not engine.own_snakefile:
            os.environ["PYTHONSAFEPATH"] = "1"
        engine.attach(run, with_studies=cls.launch is not None)
        if has_slurm_plugin():
            from gpexp.pipeline.batch import executor

            executor.register(executor.Overseer(run._attempts, run._is_made, run._tell))
        cls.current = run
        return run

    def names(self, exhibits: Mapping[str, Exhibit] | None = None) -> str:
        """A pattern for the names of studies, or of exhibits. Beside a user's rules it fits no others."""
        studies, is_alone = self.plan.studies, not self.engine.own_snakefile
        if exhibits is None:
            return "[^/]+" if is_alone else "|".join(re.escape(name) for _, name in studies)
        return (
            "|".join(k for k, each in exhibits.items() if is_alone or studies.keys() >= {*each.studies})
            or "(?!)"
        )

    def rule(self, name: str) -> str:
        """Beside a user's rules, ours leave names such as `all` and `summary` to them."""
        return PREFIX * bool(self.engine.own_snakefile) + name

    def _tell(self, text: str) -> None:
        tell(self.launch.console.err if self.launch else sys.stderr, text)

    def makes(self, path: Path) -> bool:
        return self.plan.makes(path)

    def spares(self, path: Path) -> bool:
        """After its job has failed. Only a forced cell that still has its old numbers must go."""
        return not path.is_relative_to(CELLS) or self._is_made(str(path))

    def _is_made(self, cell: str) -> bool:
        return _date(cell) not in (None, self._old_dates.get(cell))

    def before_deleting(self) -> None:
        self.refuse_to_replace(self.engine.jobs())

    def _prepare(self) -> None:
        leases.take(self._tell)
        unlock()
        workspace.clear_leftovers()
        self.plan.write_recipes()
        discarded = damage.discard(self.plan)
        for path in discarded[:_MOST_NAMED]:
            self._tell(f"{path} was damaged, and has been removed")
        if others := discarded[_MOST_NAMED:]:
            self._tell(f"so have {len(others):,} more")

    def need(self, section: str, name: str) -> Callable[..., Any]:
        """One of a cell's demands on a batch system, as the function that a rule takes."""

        def demand(wildcards: Any, attempt: int = 1) -> Any:
            if self.engine.is_main_process and self.engine.runs_cells_here:
                return _LOCAL[name]
            if name == "group" and self.engine.has_own_runtime(f"{section}_cell"):
                return None  # a group would ask for that time once for each of its cells
            path = CELLS / f"{pattern(section).format(**wildcards)}.nc"
            first = getattr(import_module("gpexp.pipeline.planning.resources").demands(path), name)
            if name == "mem_mb" and self.engine.is_main_process and not self.engine.submits_to_slurm:
                first += _SNAKEMAKE_MB
            # Within a batch job, Snakemake only checks that the cell needs no more than the job has.
            return self._attempts.grown(str(path), name, first, attempt if self.engine.is_main_process else 1)

        return demand

    def made_from(self, output: str, origin: Callable[[Any], str]) -> Callable[[Any], list[str]]:
        """An input that names no file, but has the job run unless its first output has this origin."""

        def check(wildcards: Any) -> list[str]:
            path = output.format(**wildcards)
            self._origins[path] = origin(wildcards)
            if Path(path).exists() and not stamps.is_current(path, self._origins[path]):
                self.engine.force(path)
            return []

        return check

    def cells_of(self, wildcards: Any) -> list[str]:
        """To force a cell is to force its relatives too, so none of them stands in for it."""
        study = self.plan.study(wildcards.kind, wildcards.study)
        if self.engine.forces_rule(f"{study.section}_cell"):
            return [cell.path for cell in study.asked]
        forced, paths = {family(path) for path in self.engine.forced_files}, []
        for cell in study.asked:
            if is_forced := family(cell.path) in forced:
                self.engine.force(cell.path)
            paths.append(cell.path if is_forced else cell.stored_or_self().path)
        return paths

    def refuse_to_replace(self, jobs: Iterable[Job]) -> None:
        """The user's own files, under names that these jobs write."""
        paths = []
        for job in jobs:
            if not is_cell(job.rule):
                earlier = outputs.unrecorded(job.outputs, job.log)
                paths += [path for path in job.outputs if path not in earlier]
        try:
            outputs.refuse_others(paths)
        except OSError as error:
            raise SystemExit(f"gpexp: {error}") from None

    def claim_studies(self, wildcards: Any) -> list[str]:
        return [study.path for study in self.plan.claim_studies(self.engine.targets)]

    def claims_origin(self, wildcards: Any) -> str:
        return self.plan.claims_origin(self.engine.targets)

    def start(self) -> None:
        engine, launch = self.engine, self.launch
        if not engine.runs_cells_here and not self.settings.dask.is_local:
            raise SystemExit(
                "gpexp: cells go either to Snakemake's executor or to a dask cluster; choose one"
            )
        engine.skip_search_for_pipes()
        jobs = engine.jobs()
        has_cells = any(job.is_due and is_cell(job.rule) for job in jobs)
        if has_cells and engine.submits_to_slurm and not shutil.which("sbatch"):
            raise SystemExit(
                "gpexp: this machine has no Slurm (there is no sbatch on the PATH); "
                "start the run on a login node, or leave out --profile slurm"
            )
        due = [job for job in jobs if job.is_due]
        self.refuse_to_replace(due)
        self.started, self.has_started = due, True
        _drop_relatives(job for job in due if job.is_forced and is_cell(job.rule))
        workspace.redate_future(output for job in jobs for output in job.outputs)
        self._old_dates = {job.outputs[0]: _date(job.outputs[0]) for job in due if is_cell(job.rule)}
        for job in self.started:
            if not is_cell(job.rule):
                outputs.adopt(*outputs.unrecorded(job.outputs, job.log))
                stamps.forget(job.outputs[0])
            Path(job.log).unlink(missing_ok=True)
        if launch:
            launch.interrupts.listen()  # Snakemake has taken SIGTERM, and would wait for every running job
            launch.console.begin(jobs, engine.own_jobs(), self.settings.studies, quietly=engine.is_quiet)
        log = launch.console.log if launch else None
        rules = {job.outputs[0]: job.rule for job in due}
        writers = {path: OF_RULE[job.rule] for job in due if not is_cell(job.rule) for path in job.outputs}
        os.environ.update(ONE_THREAD)
        fingerprint.remember()
        self._dispatcher = launch.dispatcher if launch else Dispatcher(is_clean=False)
        self._dispatcher.start(
            Orders(
                self.settings.dask,
                engine.cores,
                engine.runs_cells_here,
                rules,
                writers,
                log,
                bool(log) and not engine.is_quiet,
            )
        )

    def stop(self) -> None:
        if not (dispatcher := self._dispatcher):
            return
        self._dispatcher = None
        dispatcher.dismiss()
        with suppress(OSError):  # without its stamp, an output is only made again
            for job in self.engine.jobs():
                if job.is_due and job.is_finished and job.outputs[0] in self._origins:
                    stamps.record(job.outputs[0], self._origins[job.outputs[0]])
        dispatcher.wait()


def _date(path: str) -> int | None:
    with suppress(FileNotFoundError):
        return os.stat(path).st_mtime_ns
    return None


def _drop_relatives(jobs: Iterable[Job]) -> None:
    """Or a forced cell would go on from their old numbers, or later give way to them."""
    for path in {other.path for job in jobs for other in Cell.at(Path(job.outputs[0])).relatives()}:
        os.unlink(path)
