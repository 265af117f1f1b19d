"""Data frames: columns are matched by name, and rows that seem to be out of step get a warning."""

from __future__ import annotations

import warnings
from typing import Any

import pandas as pd
from sklearn.utils import _safe_indexing

from gpexp.checks import Indices
from gpexp.input_names import Names, agreed_names, names_along, positions


def in_fitted_order(X: Any, fitted: Names) -> Any:
    """scikit-learn checks only names that are strings, and refuses those in another order."""
    given = names_along(X, 1)
    order = positions(given, agreed_names({"the training data": fitted, "X": given}, "columns"))
    return X if isinstance(order, slice) else _safe_indexing(X, order, axis=1)


def kernel_order(columns: Names, kernel: Any) -> Indices | slice:
    """The index that brings the columns into the order of the kernel's lengthscales, if both have names."""
    own = getattr(getattr(kernel, "lengthscale", None), "names", None)
    return positions(agreed_names({"X": columns, "the kernel's lengthscales": own}), own)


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
