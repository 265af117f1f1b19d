"""Data frames: columns are matched by name."""

from __future__ import annotations

from typing import Any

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
