"""`gpexp orthant`: one probability, from files."""

import os
import warnings
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from gpexp.cli import orthant_text
from gpexp.cli.files import Files, add_file_options
from gpexp.cli.messages import say
from gpexp.cli.number_lists import listed_numbers, with_decimal_commas
from gpexp.orthant.methods import METHODS

VECTOR_OPTIONS = {
    "--lower": "default: 0, or -inf if --upper is given",
    "--upper": "default: inf",
    "--mean": "default: 0",
}


def add_parser(commands: Any) -> ArgumentParser:
    parser = commands.add_parser(
        "orthant",
        help="one Gaussian box probability",
        description="P(lower <= v <= upper). Each V is a number, a list (0,-1.5,inf) or a file.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "cov_file",
        type=Path,
        metavar="COV_FILE",
        help="the covariance or one triangle: text, .xlsx, .npy, .npz, .mtx or .mtx.gz",
    )
    parser.add_argument(
        "--precision",
        action="store_true",
        help="COV_FILE holds the inverse of the covariance",
    )
    for option, default in VECTOR_OPTIONS.items():
        parser.add_argument(option, metavar="V", help=default)
    parser.add_argument(
        "--complement", action="store_true", help="estimate 1 - P, the chance of falling outside the box"
    )
    parser.add_argument("--df", type=float, metavar="NU", help="Student's t with these degrees of freedom")
    parser.add_argument(
        "--constraints",
        type=Path,
        metavar="FILE",
        help="a matrix A, one constraint a row; the limits bound A v",
    )
    parser.add_argument(
        "--critical", type=float, metavar="LEVEL", help="instead, find the limit c that has this probability"
    )
    parser.add_argument(
        "--tail",
        choices=["both", "lower", "upper"],
        help="of --critical: |v| <= c (default), v <= c or v >= c",
    )
    parser.add_argument("--method", choices=METHODS, default="auto")
    parser.add_argument(
        "--samples", type=float, metavar="M", help="how many to spend; with --rtol, the budget"
    )
    parser.add_argument("--rtol", type=float, metavar="E", help="the relative standard error to reach")
    parser.add_argument(
        "--workers", type=int, default=1, metavar="K", help="threads, or -1 for all; the result is the same"
    )
    parser.add_argument("--json", action="store_true", help="print the result's fields as JSON")
    add_file_options(parser, ("cov", "lower", "upper", "constraints", "mean")).add_argument(
        "--triangle", action="store_true", help="zeros on one side of the diagonal are padding"
    )
    return parser


def run(options: Namespace) -> int:
    from gpexp import Precision, box_probability, critical_value
    from gpexp.numerics.threads import using

    _check_flags(options)
    matrix, given = _problem(options)
    cov = Precision(matrix) if options.precision else matrix
    given |= {"df": options.df, "seed": options.seed}
    result: Any
    with warnings.catch_warnings(record=True) as caught, using(options.workers):
        if options.critical is None:
            names = ("complement", "method", "samples", "rtol", "workers")
            settings = {name: getattr(options, name) for name in names}
            result = box_probability(cov, **given, **settings)
            text = (orthant_text.as_json if options.json else orthant_text.as_text)(
                result, options.complement
            )
        else:
            del given["lower"], given["upper"]
            result = critical_value(cov, options.critical, tail=options.tail or "both", **given)
            text = (orthant_text.critical_json if options.json else orthant_text.critical_text)(result)
    print(text)
    for warning in caught:
        if not result.message or not str(warning.message).endswith(result.message):
            warnings.warn(warning.message, stacklevel=1)
    if result.message:
        say(f"{'failed' if result.status == 'failed' else 'warning'}: {result.message}")
    return int(result.status == "failed")


def _check_flags(options: Namespace) -> None:
    if options.critical is None:
        if options.tail:
            raise ValueError("--tail goes with --critical; for a probability, give --lower and --upper")
        return
    defaults = {
        "lower": None,
        "upper": None,
        "samples": None,
        "rtol": None,
        "complement": False,
        "method": "auto",
    }
    for name, default in defaults.items():
        if getattr(options, name) != default:
            raise ValueError(f"--critical cannot be combined with --{name}")


def _problem(options: Namespace) -> tuple[Any, dict[str, Any]]:
    """The matrix, and the other arguments in the order of the first file that has names."""
    from gpexp.io.matrices import read_matrix
    from gpexp.io.tables import naming
    from gpexp.io.variables import BY_POSITION, are_same, read_vector
    from gpexp.orthant.box import MOST_VARIABLES

    texts = {"lower": "0" if options.upper is None else "-inf", "upper": "inf", "mean": "0"}
    texts |= {name: getattr(options, name) for name in texts if getattr(options, name) is not None}
    vectors: dict[str, Any] = {
        name: listed_numbers(f"--{name}", text, options.decimal) for name, text in texts.items()
    }
    paths = {name: text for name, text in texts.items() if vectors[name] is None}
    for name, text in paths.items():
        if not os.path.exists(text):
            raise ValueError(f"--{name}: {text!r} is neither a number, a list of numbers nor a file")

    files = Files(options, several=bool(paths or options.constraints))
    kind = {"triangle": options.triangle, "precision": options.precision}
    cov = files.read("cov", read_matrix, options.cov_file, MOST_VARIABLES, **kind)
    names, size, constraints, rows = cov.names, cov.values.shape[0], None, None
    if options.constraints:
        from gpexp.io.points import read_points  # which loads pandas

        expected = {"names": names or (), "most": max(MOST_VARIABLES, size), "are_data": False}
        table = files.read("constraints", read_points, options.constraints, **expected)
        if table.values.shape[1] != size:
            counts = f"{table.values.shape[1]} columns, but there are {size} variables"
            raise ValueError(f"--constraints {options.constraints} has {counts}")
        with naming(options.constraints):
            constraints, names, rows = table.ordered_as(names), names or table.names, table.row_names
    for name, text in texts.items():
        if name in paths and constraints is not None and name != "mean":
            vector = files.read(name, read_vector, Path(text), len(constraints), names=rows)
            is_shuffled = vector.names != names and are_same(vector.names or [], names or [])
            if is_shuffled and not (rows or options.by_position):
                raise ValueError(f"{text}: it names the variables, and not the constraints; {BY_POSITION}")
            vectors[name], rows = vector.values, rows or vector.names
        elif name in paths:
            vector = files.read(name, read_vector, Path(text), size, names=names, are_data=name == "mean")
            vectors[name], names = vector.values, names or vector.names
        elif cov.decimal == "," and (other := with_decimal_commas(text)) not in (None, vectors[name]):
            say(f"--{name} {text} is read as {vectors[name]}; for {other}, give --decimal ,")
    return cov.values, vectors | {"constraints": constraints}
