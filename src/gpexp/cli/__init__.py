"""The `gpexp` command: argument parsing only."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from gpexp import __version__
from gpexp.cli import pipeline
from gpexp.orthant.methods import METHODS

_VECTOR_OPTIONS = {
    "--lower": "default: 0, or -inf if --upper is given",
    "--upper": "default: inf",
    "--mean": "default: 0",
}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    options, others = parser.parse_known_args(
        _attach_values(sys.argv[1:] if arguments is None else arguments)
    )
    options.others = others
    if others and options.command not in ("run", "report"):
        parser.error(f"unrecognized arguments: {' '.join(others)}")
    try:
        if options.command in ("curve", "orthant", "classify"):
            return import_module(f"gpexp.cli.{options.command}").run(options)
        return pipeline.run(options)
    except (OSError, ValueError) as error:
        print(f"gpexp: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _attach_values(arguments: Sequence[str]) -> list[str]:
    """Otherwise argparse takes -inf and -1,2 for options."""
    rest = iter(arguments)
    return [f"{word}={next(rest, '')}" if word in _VECTOR_OPTIONS else word for word in rest]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="gpexp", description="Gaussian-process learning curves and Gaussian box probabilities."
    )
    parser.add_argument("--version", action="version", version=f"gpexp {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    pipeline.add_parsers(commands)
    for command in (_curve(commands), _orthant(commands), _classify(commands)):
        command.add_argument("--seed", type=int, default=0, help="default: 0")
        command.add_argument(
            "--decimal", choices=[".", ","], metavar="MARK", help=". or , if a file is ambiguous"
        )
    return parser


def _curve(commands: Any) -> argparse.ArgumentParser:
    curve = commands.add_parser(
        "curve",
        help="one learning curve, or how much data is needed",
        description="Print a table and save a plot. A LAW is uniform:LOW:HIGH, normal:MEAN:COV or a file of "
        "points; each part is a number or a list (0,1.5), and COV may be a file.",
        allow_abbrev=False,
    )
    question = curve.add_mutually_exclusive_group(required=True)
    question.add_argument("-n", "--n", type=float, help="simulate the curve up to this many points")
    question.add_argument(
        "--target-error", type=float, metavar="E", help="find the n for this mean squared error"
    )
    curve.add_argument("--pilot", type=Path, metavar="PILOT.csv", help="fit kernel and noise to these rows")
    curve.add_argument("--response", metavar="COLUMN", help="of the pilot; default: y, or else the last")
    curve.add_argument(
        "--kernel", metavar="NAME", help="rbf (default), matern1/2, matern3/2, matern5/2, bessel2, …"
    )
    curve.add_argument(
        "--lengthscale", metavar="L", help="one, or a list with one for each input; default: 1"
    )
    curve.add_argument("--variance", type=float, metavar="V", help="of the kernel; default: 1")
    curve.add_argument("--noise-variance", type=float, metavar="V")
    curve.add_argument("--dimension", type=int, metavar="D", help="default: from the inputs or lengthscales")
    curve.add_argument("--inputs", metavar="LAW", help="default: N(0, I), or a normal fitted to the pilot")
    curve.add_argument("--training-inputs", metavar="LAW", help="default: the same as --inputs")
    curve.add_argument("--autocorrelation", type=float, metavar="R", help="draw them as an AR(1) sequence")
    curve.add_argument("--latin-hypercube", action="store_true", help="draw them as a Latin hypercube")
    curve.add_argument("--ignore", action="append", default=[], metavar="COLUMN", help="leave a column out")
    curve.add_argument("--draws", type=int, default=100, help="training sets for -n; default: 100")
    curve.add_argument("--plot", type=Path, default=Path("curve.png"), metavar="F", help="default: curve.png")
    curve.add_argument("--output", type=Path, metavar="F.nc", help="save the results as netCDF")
    return curve


def _orthant(commands: Any) -> argparse.ArgumentParser:
    orthant = commands.add_parser(
        "orthant",
        help="one Gaussian box probability",
        description="P(lower <= v <= upper). Each V is a number, a list (0,-1.5,inf) or a file.",
        allow_abbrev=False,
    )
    orthant.add_argument("cov_file", type=Path, metavar="COV_FILE", help="the covariance, as text or .npy")
    for option, default in _VECTOR_OPTIONS.items():
        orthant.add_argument(option, metavar="V", help=default)
    orthant.add_argument("--method", choices=METHODS, default="auto")
    orthant.add_argument(
        "--samples", type=float, metavar="M", help="how many to spend; with --rtol, the budget"
    )
    orthant.add_argument("--rtol", type=float, metavar="E", help="the standard error of log P to reach")
    orthant.add_argument("--json", action="store_true", help="print the result's fields as JSON")
    return orthant


def _classify(commands: Any) -> argparse.ArgumentParser:
    classify = commands.add_parser(
        "classify",
        help="fit a Gaussian-process classifier to a table",
        description="Write class probabilities, their Monte Carlo errors and 95% credible intervals.",
        allow_abbrev=False,
    )
    classify.add_argument("train", type=Path, metavar="TRAIN.csv")
    classify.add_argument("--target", required=True, metavar="COLUMN", help="the column of labels")
    classify.add_argument("--predict", type=Path, metavar="TEST.csv", help="default: the training rows")
    classify.add_argument("--output", type=Path, metavar="F", help="default: standard output")
    classify.add_argument(
        "--ignore", action="append", default=[], metavar="COLUMN", help="leave a column out"
    )
    classify.add_argument("--method", default="auto", help="auto, smc, integ, mcmc, ep, laplace or joe")
    return classify
