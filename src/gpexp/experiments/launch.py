"""The work behind `gpexp run` and `gpexp init`."""

import contextlib
import os
import sys
from pathlib import Path
from typing import NoReturn

from gpexp.experiments import config
from gpexp.experiments.bundle import DEFAULT_CONFIG, SNAKEFILE


def write_config(directory: Path) -> Path:
    path = directory / config.USER_CONFIG
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("xb") as file:
            file.write(DEFAULT_CONFIG.read_bytes())
    except FileExistsError:
        raise FileExistsError(f"{path} exists already, and was left as it is") from None
    return path


def run_snakemake(configfile: Path | None, directory: Path, cores: str, others: list[str]) -> NoReturn:
    """Check the config, then become Snakemake."""
    if cores != "all" and not (cores.isdigit() and int(cores) > 0):
        raise ValueError(f"--cores must be a positive whole number or 'all', not {cores!r}")
    configfile = configfile and configfile.resolve()
    directory.mkdir(parents=True, exist_ok=True)
    with contextlib.chdir(directory):  # the paths of users' data are relative to it
        config.load([configfile or config.default_file()])
    arguments = ["--configfile", str(configfile)] if configfile else []
    arguments += ["--cores", cores, "--directory", str(directory.resolve()), "--scheduler", "greedy"]
    # Outputs appear whole or not at all, so one that was being made when a run died is safe to redo.
    arguments += ["--rerun-incomplete", "--snakefile", str(SNAKEFILE)]
    os.execv(sys.executable, [sys.executable, "-m", "snakemake", *arguments, *others])
