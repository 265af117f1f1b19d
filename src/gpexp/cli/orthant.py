"""`gpexp orthant`: one probability, from files."""

import dataclasses
import json
import math
import warnings
from argparse import Namespace
from pathlib import Path

import numpy as np

from gpexp.checks import AccuracyWarning, Array
from gpexp.cli.arguments import listed_numbers, say
from gpexp.io.matrices import read_matrix, read_vector
from gpexp.orthant.api import box_probability
from gpexp.orthant.box import MOST_VARIABLES
from gpexp.orthant.estimate import Estimate


def run(options: Namespace) -> int:
    cov = np.atleast_2d(read_matrix(options.cov_file, MOST_VARIABLES, options.decimal))
    texts = {"lower": "0" if options.upper is None else "-inf", "upper": "inf", "mean": "0"}
    texts |= {name: getattr(options, name) for name in texts if getattr(options, name) is not None}
    lower, upper, mean = (_values(name, text, len(cov), options.decimal) for name, text in texts.items())
    settings = {name: getattr(options, name) for name in ("method", "samples", "rtol", "seed")}
    with warnings.catch_warnings(action="ignore", category=AccuracyWarning):
        estimate = box_probability(cov, lower, upper, mean=mean, **settings)
    print(_as_json(estimate) if options.json else _as_text(estimate))
    if estimate.message:
        say(f"{'failed' if estimate.status == 'failed' else 'warning'}: {estimate.message}")
    return int(estimate.status == "failed")


def _values(name: str, text: str, size: int, decimal: str | None) -> Array:
    if (numbers := listed_numbers(text)) is not None:
        return numbers
    if not Path(text).exists():
        raise ValueError(f"--{name}: {text!r} is neither a number, a list of numbers nor a file")
    return read_vector(Path(text), size, decimal)


def _as_json(estimate: Estimate) -> str:
    """JSON has no NaN or infinity: NaN is null, and 1e999 is a number that parsers read as infinite."""
    fields = dataclasses.asdict(estimate) | {"probability": estimate.probability}
    spellings = {"NaN": "null", "Infinity": "1e999", "-Infinity": "-1e999"}
    texts = {name: json.dumps(value) for name, value in fields.items()}
    return "{" + ", ".join(f'"{name}": {spellings.get(text, text)}' for name, text in texts.items()) + "}"


def _as_text(estimate: Estimate) -> str:
    log_p, error = estimate.log_probability, estimate.standard_error
    digits = min(max(1 - math.floor(math.log10(error)), 1), 10) if 0 < error < math.inf else 6
    lines = {"status": estimate.status, "method": estimate.method, "samples": f"{estimate.samples:,}"}
    if estimate.status != "failed":
        probability = "0"
        if log_p > -math.inf:  # from the logarithm, since the number itself may underflow
            power, fraction = divmod(log_p / math.log(10), 1)
            probability = (
                f"{math.exp(log_p):.{digits + 1}g}"
                if power > -300
                else f"{10**fraction:.{digits}f}e{power:.0f}"
            )
        bar = "" if math.isnan(error) else f" ± {error:.2g}"
        lines = {"log P": f"{log_p:.{digits}f}{bar}", "P": probability} | lines
    return "\n".join(f"{name:<8} {text}" for name, text in lines.items())
