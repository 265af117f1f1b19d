"""The work behind `gpexp init`, `run` and `report`."""

import contextlib
import gc
import os
from argparse import Namespace
from pathlib import Path

from gpexp.pipeline import engine
from gpexp.pipeline.bundle import DEFAULT_CONFIG, EXAMPLE, PROFILES, SNAKEFILE
from gpexp.pipeline.config import loading
from gpexp.pipeline.console import Console
from gpexp.pipeline.execution.orders import ONE_THREAD
from gpexp.pipeline.interrupts import Interrupts
from gpexp.pipeline.prune import left_over
from gpexp.pipeline.run import Run
from gpexp.studies.common import readings
from gpexp.words import counted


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


def run(options: Namespace, report: Path | None = None) -> int:
    """Check the config, then run Snakemake in this process."""
    os.environ.update(ONE_THREAD)
    gc.set_threshold(100_000)  # at the usual 700, collecting takes a third of the time of the imports
    configfile = options.configfile and options.configfile.resolve()
    directory = options.directory.resolve()
    arguments = _arguments(options, configfile, directory)
    directory.mkdir(parents=True, exist_ok=True)
    with contextlib.chdir(directory), readings.collected() as read:  # users' paths are relative to it
        files = [configfile or loading.default_file()]
        Run.checked = files, loading.load(files)
    interrupts = Interrupts()
    errors: list[str] = []
    with contextlib.closing(Console(read, verbose=options.verbose)) as console:
        Run.console = console
        status = engine.main(arguments, errors)
        with contextlib.chdir(directory):
            if Run.current:
                Run.current.stop()  # an error of Snakemake's own passes the workflow's hooks by
            if interrupts.have_come:
                console.complain(
                    "Interrupted. What was finished is kept; the same command goes on from there."
                )
            elif isinstance(status, str):
                console.complain(status)
            elif status:
                console.fail(Run.current.started if Run.current else [], errors)
            else:
                _conclude(console, Run.current, report)
    gc.freeze()  # or the interpreter's last collection walks through all of Snakemake
    return 130 if interrupts.have_come else status if isinstance(status, int) else 1


def _arguments(options: Namespace, configfile: Path | None, directory: Path) -> list[str]:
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
    arguments += ["--rerun-triggers", "mtime", "--max-checksum-file-size", "0", "--rerun-incomplete"]
    arguments += ["--scheduler", "greedy"]
    return [*arguments, "--directory", str(directory), "--snakefile", str(SNAKEFILE), *options.others]


def _conclude(console: Console, run: Run | None, report: Path | None) -> None:
    if not run or not run.engine.executes:
        console.pass_on()
    elif run.engine.is_dry_run and any(job.is_due for job in run.engine.jobs()):
        console.preview(run.engine.jobs(), run.settings.studies)
    elif not run.engine.is_quiet:
        console.list_files()
        if old := left_over([run.settings.studies]):
            files = counted(len(old), "file belongs", "files belong")
            console.say(f"{files} to no study of this config; see `gpexp prune`.")
        where = f"The report is {report}" if report else f"The results are in {Path('results').absolute()}"
        console.succeed(run.started, where)


def report(options: Namespace) -> int:
    output = (options.output or options.directory / "results" / "report.html").resolve()
    if output.suffix != ".html" or (options.output and not output.parent.is_dir()):
        raise ValueError(f"--output {options.output} must be an .html file in a directory that exists")
    options.others = ["--report", str(output), "--report-after-run", "reported", *options.others]
    return run(options, output)
