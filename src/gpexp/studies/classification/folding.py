"""Stratified folds that keep equal rows together, so that no row is tested on a copy of itself."""

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from gpexp.checks import Array, Indices

_MANY_ROWS = 3000  # from here on, balancing the folds a row at a time takes longer than a small fit


def duplicates(X: Array) -> Indices:
    """A number for each row, which equal rows share."""
    return np.unique(np.nan_to_num(X, nan=np.inf), axis=0, return_inverse=True)[1].ravel()


def folds(X: Array, y: Indices, count: int, seed: int) -> list[tuple[Indices, Indices]]:
    """The training rows and the test rows of each."""
    groups = duplicates(X)
    return list(StratifiedGroupKFold(count, shuffle=True, random_state=seed % 2**32).split(X, y, groups))


def splits(X: Array, y: Indices, count: int, seed: int) -> list[tuple[Indices, Indices]]:
    """Those folds; but the distinct rows are dealt out by class if they are many, or too few to balance."""
    groups = duplicates(X)
    labels = y[np.unique(groups, return_index=True)[1]]
    if len(labels) <= _MANY_ROWS and count <= np.bincount(labels).max():
        return folds(X, y, count, seed)
    order = np.lexsort((np.random.default_rng(seed).random(len(labels)), labels))
    places = np.argsort(order)[groups] % count
    return [(np.flatnonzero(places != fold), np.flatnonzero(places == fold)) for fold in range(count)]
