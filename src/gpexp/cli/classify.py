"""`gpexp classify`: fit a table, and write the probability of each class for each row."""

import csv
import io
import math
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from gpexp.cli.files import Files, add_file_options, check_output
from gpexp.cli.messages import say
from gpexp.io.cells import is_number

_MOST_CLASSES = 50


def add_parser(commands: Any) -> ArgumentParser:
    parser = commands.add_parser(
        "classify",
        help="fit a Gaussian-process classifier to a table",
        description="Write class probabilities, their Monte Carlo errors and 95% credible intervals.",
        allow_abbrev=False,
    )
    parser.add_argument("train", type=Path, metavar="TRAIN.csv")
    parser.add_argument("--target", required=True, metavar="COLUMN", help="the column of labels")
    parser.add_argument("--predict", type=Path, metavar="TEST.csv", help="default: the training rows")
    parser.add_argument("--output", type=Path, metavar="F", help="default: standard output")
    parser.add_argument("--ignore", action="append", default=[], metavar="COLUMN", help="leave a column out")
    parser.add_argument("--method", default="auto", help="auto, smc, integ, mcmc, ep, laplace or joe")
    files = add_file_options(parser, ("train", "predict"))
    files.add_argument(
        "--categorical", action="append", default=[], metavar="COLUMN", help="its values are categories"
    )
    files.add_argument("--case", choices=["keep", "ignore"], help="whether Aa and aa are two categories")
    return parser


def run(options: Namespace) -> int:
    from gpexp.io.atomic import replacing
    from gpexp.io.examples import read_examples
    from gpexp.orthant.box import MOST_VARIABLES

    check_output("--output", options.output, (options.train, options.predict))
    files = Files(options, several=bool(options.predict))
    examples = files.read(
        "train",
        read_examples,
        options.train,
        options.target,
        options.ignore,
        most=MOST_VARIABLES,
        categorical=options.categorical,
        keep_case=options.case and options.case == "keep",
    )
    test = files.read("predict", examples.encoding.read, options.predict) if options.predict else examples
    if not 2 <= (classes := len(set(examples.labels))) <= _MOST_CLASSES:
        raise ValueError(f"column {options.target!r} must hold 2 to {_MOST_CLASSES} classes, not {classes}")
    say(f"fitting {len(examples.X)} rows of {', '.join(examples.encoding.columns)}; {classes} classes")

    from gpexp import GPClassifier  # scikit-learn takes seconds to load, and a faulty file should not wait

    model = GPClassifier(method=options.method, random_state=options.seed).fit(examples.X, examples.labels)
    text = _table(list(model.classes_), model.predict_uncertainty(test.X))
    if options.output:
        with replacing(options.output) as temporary:
            temporary.write_text(text, encoding="utf-8")
    else:
        sys.stdout.write(text)
    return 0


def _as_text(label: str) -> str:
    """An apostrophe keeps a spreadsheet from running a label as a formula."""
    return f"'{label}" if label.startswith(("=", "+", "-", "@")) and not is_number(label) else label


def _table(classes: list[str], prediction: Any) -> str:
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(
        ["row", "prediction", *(f"{field}({name})" for field in prediction._fields for name in classes)]
    )
    for row, probabilities in enumerate(prediction.probability):
        values = ("" if math.isnan(v) else f"{v:.6g}" for field in prediction for v in field[row])
        writer.writerow([row + 1, _as_text(classes[probabilities.argmax()]), *values])
    return buffer.getvalue()
