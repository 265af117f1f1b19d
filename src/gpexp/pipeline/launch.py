"""The work behind `gpexp init`, `run` and `report`."""

import contextlib
import gc
import os
import shutil
import tempfile
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path

from gpexp.io.atomic import replacing
from gpexp.pipeline import engine
from gpexp.pipeline.bundle import DEFAULT_CONFIG, EXAMPLE, PROFILES, SNAKEFILE
from gpexp.pipeline.config import history, loading, own_rules
from gpexp.pipeline.console import Console
from gpexp.pipeline.execution import environment, outputs
from gpexp.pipeline.execution.orders import Dispatcher
from gpexp.pipeline.interrupts import Interrupts, end_jobs
from gpexp.pipeline.planning.plan import REPORT
from gpexp.pipeline.prune import left_over
from gpexp.pipeline.run import Launch, Run
from gpexp.studies.common import readings
from gpexp.words import counted

_IN_EVERY_REPORT = b"The menu on the left leads to every figure and table."  # from report/opening.rst


def init(options: Namespace) -> int:
    sources = {loading.USER_CONFIG: DEFAULT_CONFIG}
    if options.custom:
        found = (path for path in sorted(EXAMPLE.rglob("*.*")) if "__pycache__" not in path.parts)
        sources = {path.relative_to(EXAMPLE): path for path in found}
    files = {options.directory / name: source for name, source in sources.items()}
    if taken := next(filter(os.path.lexists, files), None):
        raise FileExistsError(f"{taken} exists already, and was left as it is")
    for path, source in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(source.read_bytes())
        print(f"Wrote {path}")
    return 0


def run(options: Namespace, deliver: Callable[[], Path] | None = None) -> int:
    """Check the config, then run Snakemake in this process. `deliver` puts a report in its place."""
    configfile = options.configfile and options.configfile.resolve()
    directory = options.directory.resolve()
    snakefile = options.snakefile.resolve() if options.snakefile else own_rules.found(directory)
    arguments = _arguments(options, configfile, directory, snakefile, deliver is not None)
    directory.mkdir(parents=True, exist_ok=True)
    environment.find_cache(directory / ".snakemake" / "cache")
    errors: list[str] = []
    status: int | str = 1
    with contextlib.ExitStack() as stack:
        dispatcher = Dispatcher(is_clean=environment.is_set())
        stack.callback(dispatcher.wait)
        with contextlib.chdir(directory), readings.collected() as read:  # users' paths are relative to it
            files = [configfile] if configfile else loading.default_files(snakefile)
            settings = loading.load(files, snakefile=snakefile)
        console = stack.enter_context(contextlib.closing(Console(read, verbose=options.verbose)))
        interrupts = Interrupts(partial(_stop, dispatcher))
        Run.launch = Launch(files, settings, console, dispatcher, interrupts)
        with contextlib.suppress(KeyboardInterrupt):
            status = engine.main(arguments, errors)
        with contextlib.chdir(directory):
            if Run.current:
                Run.current.stop()  # an error of Snakemake's own passes the workflow's hooks by
            if interrupts.first:
                console.complain(
                    "Interrupted. What was finished is kept; the same command goes on from there."
                )
            elif isinstance(status, str):
                console.complain(status)
            elif status:
                console.fail(Run.current.started if Run.current else [], errors)
            else:
                _conclude(console, Run.current, deliver and deliver())
    gc.freeze()  # or the interpreter's last collection walks through all of Snakemake
    return 128 + interrupts.first if interrupts.first else status if isinstance(status, int) else 1


def _stop(dispatcher: Dispatcher, gently: bool) -> None:
    dispatcher.dismiss()
    end_jobs(gently)


def _arguments(
    options: Namespace, configfile: Path | None, directory: Path, snakefile: Path | None, is_report: bool
) -> list[str]:
    cores, profile = options.cores, options.profile
    if cores and cores != "all" and not (cores.isdigit() and int(cores) > 0):
        raise ValueError(f"--cores must be a positive whole number or 'all', not {cores!r}")
    arguments = ["--configfile", str(configfile)] if configfile else []
    if profile:
        is_bundled = not Path(profile).exists() and profile in os.listdir(PROFILES)
        arguments += ["--profile", str(PROFILES / profile) if is_bundled else profile]
    if cores or not profile:
        arguments += ["--cores", cores or "all"]
    # Stamps and paths say what is stale. Outputs appear whole, so one whose job died is safe to redo.
    arguments += ["--rerun-triggers", "mtime"] * (not snakefile)  # a user's rules need the other triggers
    arguments += ["--max-checksum-file-size", "0", "--rerun-incomplete", "--scheduler", "greedy"]
    arguments += ["--directory", str(directory), "--snakefile", str(snakefile or SNAKEFILE)]
    return [*arguments, *[engine.PREFIX * bool(snakefile) + "reported"] * is_report, *options.others]


def _conclude(console: Console, run: Run | None, report: Path | None) -> None:
    if not run or not run.engine.executes:
        console.pass_on()
    elif run.engine.is_dry_run and (run.engine.own_jobs() or any(job.is_due for job in run.engine.jobs())):
        console.preview(run.engine.jobs(), run.engine.own_jobs(), run.settings.studies)
        try:
            run.refuse_to_replace(job for job in run.engine.jobs() if job.is_due)
        except SystemExit as refusal:
            console.complain(str(refusal))
    elif not run.engine.is_quiet:
        console.list_files()
        configs = [run.settings.studies, *(ran.studies for ran in history.standing(history.all_runs()))]
        if old := left_over(configs):
            files = counted(len(old), "file belongs", "files belong")
            console.say(f"{files} to no study any more; see `gpexp prune`.")
        where = f"The report is {report}" if report else f"The results are in {Path('results').absolute()}"
        console.succeed(where, has_worked=run.has_started)


def report(options: Namespace) -> int:
    directory, named = options.directory.resolve(), options.output and options.output.absolute()
    if named and (named.suffix != ".html" or not named.parent.is_dir() or named.is_dir()):
        raise ValueError(f"--output {options.output} must be an .html file in a directory that exists")
    output = named or directory / REPORT
    if not named and output.exists():
        with contextlib.chdir(directory):
            _refuse_another_report()

    def deliver() -> Path:
        if not written.exists():  # as in a dry run
            return output
        if not named:
            _refuse_another_report()
        if output.resolve() == REPORT.resolve():
            outputs.put(written, REPORT)
        else:
            with replacing(output) as temporary:
                shutil.copyfile(written, temporary)
        return output

    with tempfile.TemporaryDirectory(prefix="gpexp-") as folder:
        written = Path(folder, output.name)
        options.others = ["--report", str(written), "--report-after-run", *options.others]
        return run(options, deliver)


def _refuse_another_report() -> None:
    """One from before there were records is known by its words."""
    is_unrecorded = REPORT.is_file() and not outputs.record_of(REPORT).exists()
    if not (is_unrecorded and _IN_EVERY_REPORT in REPORT.read_bytes()):
        outputs.refuse_others([REPORT])
