"""A user's CSV as a data set of a study. It is read where the run is, and travels with the tasks."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gpexp.checks import Array, Indices
from gpexp.experiments.datasets import checksum
from gpexp.io.examples import read_examples


def read(entry: Mapping[str, Any]) -> tuple[Array, Indices, str]:
    """Features, labels and their checksum. An entry that has a checksum must still match it."""
    examples = read_examples(
        Path(entry["path"]), entry["target"], entry.get("ignore", ()), entry.get("decimal")
    )
    y = np.unique(examples.labels, return_inverse=True)[1]
    found = checksum(examples.X, y, exact=True)
    if entry.get("checksum", found) != found:
        raise ValueError(f"{entry['path']} has changed since this run was planned; run again")
    return examples.X, y, found
