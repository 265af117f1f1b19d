"""The training rows of a study with `sizes`: nested, stratified, and the same for every classifier."""

import numpy as np

from gpexp.checks import Indices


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
