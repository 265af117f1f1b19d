"""Whether the data sets of a study can give its `sizes`."""

from typing import Any

import numpy as np

from gpexp.checks import Array, Indices
from gpexp.orthant.box import MOST_VARIABLES
from gpexp.studies.classification.folding import splits
from gpexp.studies.classification.rivals import INNER_FOLDS, RIVALS
from gpexp.studies.classification.subsets import in_order
from gpexp.studies.common import datasets, user_files

_MARGIN = 1.25  # another seed moves few rows between folds, so sizes this far inside the limits are safe


def check(settings: dict[str, Any], gps: list[str]) -> None:
    if gps and (largest := max(settings["sizes"])) > MOST_VARIABLES:
        raise ValueError(f"sizes has {largest:,}, and the limit for {gps[0]} is {MOST_VARIABLES:,} rows")
    for name in settings["dataset"]:
        file = settings.get("files", {}).get(name)
        _check_data(settings, name, *(user_files.examples(file) if file else datasets.load(name)))


def _check_data(settings: dict[str, Any], name: str, X: Array, y: Indices) -> None:
    """Whether every fold of the data set can give each of the study's sizes."""
    count = settings["folds"]
    smallest, largest = min(settings["sizes"]), max(settings["sizes"])
    tuned = [classifier for classifier in settings["classifier"] if classifier in RIVALS]
    each = INNER_FOLDS if tuned else 1
    reason = f"{each} rows of each class, which {tuned[0]} needs to be tuned" if tuned else "every class"
    least, most = 0, len(y)
    for seed in settings["seed"]:
        for fold, (train, _) in enumerate(splits(X, y, count, seed)):
            labels = y[in_order(y, train, seed, fold)]
            places = [np.flatnonzero(labels == label) for label in np.unique(y)]
            if min(map(len, places)) < each:
                raise ValueError(f"with {count} folds, {name} has no training set that holds {reason}")
            least, most = max(least, *(1 + rows[each - 1] for rows in places)), min(most, len(train))
        if _MARGIN * least <= smallest and _MARGIN * largest <= most:
            return
    if largest > most:
        raise ValueError(
            f"sizes has {largest:,}, but {count} folds of the {len(y):,} rows of {name} leave only "
            f"{most:,} to train on; give sizes up to {most:,}" + ", or more folds" * (largest < len(y))
        )
    if smallest < least:
        raise ValueError(
            f"sizes has {smallest:,}, but it takes {least:,} rows of {name} to hold {reason}; "
            f"give sizes from {least:,}"
        )
