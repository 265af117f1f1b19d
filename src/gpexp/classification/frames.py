"""Data frames: columns are matched by name, and rows that seem to be out of step get a warning."""

from __future__ import annotations

import warnings
from typing import Any

import pandas as pd


def column_names(X: Any) -> list[Any]:
    return list(X.columns) if isinstance(X, pd.DataFrame) else []


def in_fitted_order(X: Any, fitted: list[Any]) -> Any:
    """scikit-learn checks only names that are strings, and refuses those in another order."""
    given = column_names(X)
    if not (given and fitted) or given == fitted:
        return X
    if set(given) == set(fitted) and len(set(given)) == len(given) == len(fitted):
        return X.iloc[:, [given.index(name) for name in fitted]]
    if list(range(len(given))) in (given, fitted):  # pandas' default numbers, which are no names
        return X
    if all(isinstance(name, str) for name in given + fitted):  # scikit-learn will name the difference
        return X
    raise ValueError(f"X has the columns {given}, but the classifier was fitted to {fitted}")


def warn_of_shuffled_labels(X: Any, y: Any) -> None:
    """Either pairing could be meant: y may have been made afresh, in the order of a shuffled X."""
    if not (isinstance(X, pd.DataFrame) and isinstance(y, pd.Series | pd.DataFrame)):
        return
    if not X.index.equals(y.index) and set(X.index) == set(y.index):
        warnings.warn(
            "X and y have the same index in different orders, and their rows are paired by position; "
            "pass y.loc[X.index] to pair them by index, or y.to_numpy() to keep the positions",
            stacklevel=3,
        )
