"""The commands that drive the pipeline: init, run, report and prune."""

import argparse
import gc
import sys
from importlib import import_module
from pathlib import Path
from typing import Any


def run(options: argparse.Namespace, *, may_restart: bool) -> int:
    if sys.platform == "win32":
        raise OSError("the pipeline needs Linux or macOS; on Windows, run it under WSL")
    if options.command in ("run", "report"):
        gc.set_threshold(1_000_000)  # at the usual 700, collecting takes a third of the time of the imports
        if may_restart:
            import_module("gpexp.pipeline.execution.environment").restart_if_unset()
    module = "prune" if options.command == "prune" else "launch"
    return getattr(import_module(f"gpexp.pipeline.{module}"), options.command)(options)


def add_parsers(commands: Any) -> None:
    init = commands.add_parser("init", help="write a commented config/config.yaml")
    init.add_argument("directory", type=Path, nargs="?", default=Path(), metavar="DIR")
    init.add_argument(
        "--custom", action="store_true", help="instead, write a working example with code and data of its own"
    )
    run = commands.add_parser(
        "run",
        help="run the pipeline",
        usage="gpexp run [TARGET ...] [--configfile F] [--cores N] [--profile P] [--dry-run] [OPTION ...]",
        description="Compute the studies of a config into ./results. Other arguments go to Snakemake.",
        allow_abbrev=False,
    )
    report = commands.add_parser(
        "report",
        help="run the pipeline, and write one HTML file of its results",
        description="It shows the default target, and any other that has been run.",
        allow_abbrev=False,
    )
    report.add_argument("--output", type=Path, metavar="F.html", help="default: results/report.html")
    usual = "default: config/config.yaml if there is one, else the published experiments"
    for command in (run, report):
        command.add_argument("--configfile", type=Path, metavar="F", help=usual)
        command.add_argument(
            "--snakefile", "-s", type=Path, metavar="F", help="default: yours, if it includes gpexp.SNAKEFILE"
        )
        command.add_argument("--cores", "-c", metavar="N", help="cells and workers at once; default: all")
        command.add_argument(
            "--profile", metavar="P", help="laptop, slurm, dask, or a Snakemake profile of yours"
        )
        command.add_argument(
            "--verbose", action="store_true", help="show Snakemake's output, instead of logging it"
        )
    prune = commands.add_parser("prune", help="list the results that no study uses", allow_abbrev=False)
    prune.add_argument("--delete", action="store_true", help="and remove them")
    for flag, meaning in (
        ("--configfile", "keep what this config uses, as for all that have run here"),
        ("--forget", "no longer keep what this config used"),
    ):
        prune.add_argument(
            flag, type=Path, action="append", default=[], metavar="F", help=f"{meaning}; may be repeated"
        )
    for command in (run, report, prune):
        command.add_argument(
            "--directory", "-d", type=Path, default=Path(), metavar="DIR", help="work here instead"
        )
