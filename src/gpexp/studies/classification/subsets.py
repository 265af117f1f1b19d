"""The training rows of a study with `sizes`: nested, stratified, and the same for every classifier."""

from typing import Any

import numpy as np

from gpexp.checks import Indices
from gpexp.studies.classification.folding import splits
from gpexp.studies.classification.rivals import INNER_FOLDS, RIVALS
from gpexp.studies.common import datasets

_MARGIN = 1.25  # another seed moves few rows between folds, so sizes this far inside the limits are safe


def in_order(y: Indices, train: Indices, seed: int, fold: int) -> Indices:
    """At random, but one of each class first, and then each class at the pace of its share."""
    rows = np.random.default_rng([seed, fold]).permutation(train)
    turns = np.empty(len(rows))
    for label in np.unique(y[rows]):
        count = np.sum(members := y[rows] == label)
        turns[members] = np.r_[0, np.arange(1.5, count) / count]
    return rows[np.argsort(turns, kind="stable")]


def first(n: int, y: Indices, train: Indices, seed: int, fold: int) -> Indices:
    """In the table's order, so that all of them give what a study without sizes gives."""
    if n > len(train):
        raise ValueError(f"sizes has {n:,}, but fold {fold} leaves only {len(train):,} rows to train on")
    return np.sort(in_order(y, train, seed, fold)[:n])


def check_data(settings: dict[str, Any], cell: dict[str, Any]) -> None:
    """Whether every fold of the cell's data set can give each of the study's sizes."""
    (X, y), name, count = datasets.of_cell(cell), cell["dataset"], settings["folds"]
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
