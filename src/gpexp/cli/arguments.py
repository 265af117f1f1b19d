"""What the commands share in reading their arguments and in speaking."""

import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from gpexp.checks import Array


def say(text: str) -> None:
    print(f"gpexp: {text}", file=sys.stderr)


@contextmanager
def saying_warnings() -> Iterator[None]:
    """Each in one line, without the place in the code; a long run of them is cut short."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    for message in list(dict.fromkeys(str(warning.message) for warning in caught))[:5]:
        say(f"warning: {message}")


def listed_numbers(text: str) -> Array | None:
    """A number or a list such as 0,-1.5,inf; None for any other text."""
    try:
        return np.array([float(part) for part in text.replace(",", " ").split()]).squeeze()
    except ValueError:
        return None


def check_output(option: str, output: Path | None, inputs: Iterable[Path | None]) -> None:
    """Before the work is done, and so that no input is overwritten."""
    if output and (output.is_dir() or not output.parent.is_dir()):
        raise ValueError(f"{option} {output} must be a file in a directory that exists")
    if (
        output
        and output.exists()
        and any(path and path.exists() and output.samefile(path) for path in inputs)
    ):
        raise ValueError(f"{option} {output} is one of the inputs")
