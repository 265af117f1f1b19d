"""What `gpexp classify` writes: the predictions, and the table of cross-validated scores."""

import csv
import math
from collections.abc import Mapping, Sequence
from typing import Any, TextIO

import numpy as np

from gpexp.checks import Array
from gpexp.io.cells import is_number


def _as_text(label: str) -> str:
    """An apostrophe keeps a spreadsheet from running a label as a formula."""
    return f"'{label}" if label.startswith(("=", "+", "-", "@")) and not is_number(label) else label


def write_predictions(classes: Sequence[str], prediction: Any, file: TextIO) -> None:
    """A row that was dropped has only its number."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(
        ["row", "prediction", *(f"{field}({name})" for field in prediction._fields for name in classes)]
    )
    for row, probabilities in enumerate(prediction.probability):
        label = "" if math.isnan(probabilities[0]) else _as_text(classes[probabilities.argmax()])
        values = ("" if math.isnan(v) else f"{v:.6g}" for field in prediction for v in field[row])
        writer.writerow([row + 1, label, *values])


def score_table(scores: Mapping[str, Mapping[str, Array]], folds: int) -> str:
    """From each row's scores under two classifiers. Their difference is paired, and so has its own error."""
    first, second = scores.values()
    lines = {name: [_mean(values) for values in each.values()] for name, each in scores.items()}
    lines["difference"] = [_mean(first[score] - second[score], "+") for score in first]
    rows = len(next(iter(first.values())))
    return "\n".join(
        [
            f"{folds}-fold cross-validation of {rows:,} rows; ± is one standard error",
            *(
                f"{name:<19}" + "".join(f"{cell:>17}" for cell in cells)
                for name, cells in {"": list(first), **lines}.items()
            ),
        ]
    )


def _mean(values: Array, sign: str = "") -> str:
    return f"{values.mean():{sign}z.3f} ± {np.std(values, ddof=1) / math.sqrt(len(values)):.3f}"
