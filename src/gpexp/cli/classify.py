"""`gpexp classify`: fit a table, and write the probability of each class for each row."""

import csv
import io
import sys
from argparse import Namespace
from collections import Counter

import numpy as np

from gpexp.classification.estimator import GPClassifier
from gpexp.classification.model import Prediction
from gpexp.cli.arguments import check_output, say, saying_warnings
from gpexp.io.atomic import replacing
from gpexp.io.examples import read_examples
from gpexp.io.tables import is_number

_MOST_CLASSES = 50


def run(options: Namespace) -> int:
    output = options.output
    check_output("--output", output, (options.train, options.predict))
    examples = read_examples(options.train, options.target, options.ignore, options.decimal)
    test = examples.encoding.read(options.predict, options.decimal) if options.predict else examples.X
    classes = Counter(examples.labels)
    if not 2 <= len(classes) <= _MOST_CLASSES:
        raise ValueError(
            f"column {options.target!r} must hold 2 to {_MOST_CLASSES} classes, not {len(classes)}"
        )
    for note in examples.notes:
        say(note)
    say(f"fitting {len(examples.X)} rows of {', '.join(examples.encoding.columns)}; {len(classes)} classes")

    with saying_warnings():
        model = GPClassifier(method=options.method, random_state=options.seed).fit(
            examples.X, examples.labels
        )
    text = _table(list(model.classes_), model.predict_uncertainty(test))
    if output:
        with replacing(output) as temporary:
            temporary.write_text(text, encoding="utf-8")
    else:
        sys.stdout.write(text)
    return 0


def _as_text(label: str) -> str:
    """An apostrophe keeps a spreadsheet from running a label as a formula."""
    return f"'{label}" if label.startswith(("=", "+", "-", "@")) and not is_number(label) else label


def _table(classes: list[str], prediction: Prediction) -> str:
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(
        ["row", "prediction", *(f"{field}({name})" for field in Prediction._fields for name in classes)]
    )
    for row, values in enumerate(np.hstack(prediction)):
        likeliest = classes[prediction.probability[row].argmax()]
        writer.writerow([row + 1, _as_text(likeliest), *("" if np.isnan(v) else f"{v:.6g}" for v in values)])
    return buffer.getvalue()
