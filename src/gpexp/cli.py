"""The `gpexp` command: argument parsing only."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from gpexp import __version__


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    options, others = parser.parse_known_args(arguments)
    if others and options.command != "run":
        parser.error(f"unrecognized arguments: {' '.join(others)}")
    try:
        return _dispatch(options, others)
    except (OSError, ValueError) as error:
        print(f"gpexp: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _dispatch(options: argparse.Namespace, others: list[str]) -> int:
    from gpexp.experiments import launch

    if options.command == "init":
        print(f"Wrote {launch.write_config(options.directory)}")
        return 0
    launch.run_snakemake(options.configfile, options.directory, options.cores, others)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="gpexp", description="Gaussian-process learning curves and Gaussian box probabilities."
    )
    parser.add_argument("--version", action="version", version=f"gpexp {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    run = commands.add_parser(
        "run",
        help="run the pipeline",
        usage="gpexp run [TARGET ...] [--configfile F] [--cores N] [--directory DIR] [Snakemake options]",
        description="Compute the studies of a config into ./results. Other arguments go to Snakemake.",
        allow_abbrev=False,
    )
    run.add_argument(
        "--configfile",
        type=Path,
        metavar="F",
        help="default: config/config.yaml if there is one, else the published experiments",
    )
    run.add_argument(
        "--cores", "-c", default="all", metavar="N", help="cells and workers at once; default: all"
    )
    run.add_argument("--directory", "-d", type=Path, default=Path(), metavar="DIR", help="work here instead")

    init = commands.add_parser("init", help="write a commented config/config.yaml")
    init.add_argument("directory", type=Path, nargs="?", default=Path(), metavar="DIR")
    return parser
