"""The work behind `gpexp init`, `run`, `report` and `prune`."""

import contextlib
import os
import sys
from argparse import Namespace
from pathlib import Path
from typing import NoReturn

from gpexp.pipeline.bundle import DEFAULT_CONFIG, PROFILES, SNAKEFILE
from gpexp.pipeline.config import loading
from gpexp.pipeline.execution import workspace


def init(options: Namespace) -> int:
    path = options.directory / loading.USER_CONFIG
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("xb") as file:
            file.write(DEFAULT_CONFIG.read_bytes())
    except FileExistsError:
        raise FileExistsError(f"{path} exists already, and was left as it is") from None
    print(f"Wrote {path}")
    return 0


def run(options: Namespace) -> NoReturn:
    """Check the config, then become Snakemake."""
    cores, profile, directory = options.cores, options.profile, options.directory
    if cores and cores != "all" and not (cores.isdigit() and int(cores) > 0):
        raise ValueError(f"--cores must be a positive whole number or 'all', not {cores!r}")
    configfile = options.configfile and options.configfile.resolve()
    directory.mkdir(parents=True, exist_ok=True)
    with contextlib.chdir(directory):  # the paths of users' data are relative to it
        loading.load([configfile or loading.default_file()])
    arguments = ["--configfile", str(configfile)] if configfile else []
    if profile:
        is_bundled = not Path(profile).exists() and profile in os.listdir(PROFILES)
        arguments += ["--profile", str(PROFILES / profile) if is_bundled else profile]
    if cores or not profile:
        arguments += ["--cores", cores or "all"]
    # Recipes and paths say what is stale. Outputs appear whole, so one whose job died is safe to redo.
    arguments += ["--rerun-triggers", "mtime", "--max-checksum-file-size", "0", "--rerun-incomplete"]
    arguments += ["--scheduler", "greedy"]
    arguments += ["--directory", str(directory.resolve()), "--snakefile", str(SNAKEFILE)]
    os.execv(sys.executable, [sys.executable, "-m", "snakemake", *arguments, *options.others])


def report(options: Namespace) -> NoReturn:
    output = (options.output or options.directory / "results" / "report.html").resolve()
    if output.suffix != ".html" or (options.output and not output.parent.is_dir()):
        raise ValueError(f"--output {options.output} must be an .html file in a directory that exists")
    options.others = ["--report", str(output), "--report-after-run", "reported", *options.others]
    run(options)


def prune(options: Namespace) -> int:
    files = [file.resolve() for file in options.configfile]
    with contextlib.chdir(options.directory):
        if not Path("results").is_dir():
            raise ValueError(f"there is no results directory in {Path.cwd()}")
        studies = [
            study for file in files or [loading.default_file()] for study in loading.load([file]).studies
        ]
        workspace.lock()
        workspace.restore_kept()
        unused = workspace.unused_cells(studies)
        amount = f"{len(unused):,} cells ({sum(cell.stat().st_size for cell in unused) / 1e6:,.1f} MB)"
        print(*unused, sep="\n", end="\n" * bool(unused))
        if options.delete:
            workspace.remove_cells(unused)
    advice = "; --delete removes them" * bool(unused)
    print(f"Removed {amount}" if options.delete else f"{amount} are in no study{advice}", file=sys.stderr)
    return 0
