"""Values so far from the rest of their column that they would decide its scale."""

from __future__ import annotations

import warnings

import numpy as np

from gpexp.checks import AccuracyWarning, Array
from gpexp.input_names import Names

_FENCE = 50  # in typical distances from the median
_MOST_INFLATION = 5  # of the standard deviation
_MOST_NAMED = 3


def outlying(column: Array) -> np.ndarray:
    """Ties at the median have no say in what is typical, so a rare 1 among zeros is no outlier."""
    distance = np.abs(column - np.quantile(column, 0.5, method="lower"))
    if distance.any():
        is_far = distance > _FENCE * np.quantile(distance[distance > 0], 0.5, method="lower")
        if is_far.any() and column.std() > _MOST_INFLATION * column[~is_far].std() > 0:
            return is_far
    return np.zeros(len(column), dtype=bool)


def spreads(X: Array) -> Array:
    """Each column's standard deviation without its outliers; 0 if it is constant."""
    spread = np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 0)
    for index, column in enumerate(X.T):
        if (is_far := outlying(column)).any():
            spread[index] = column[~is_far].std()
    return spread


def warn_of_outliers(X: Array, names: Names) -> None:
    found = []
    for name, column in zip(names or range(X.shape[1]), X.T, strict=True):
        if (is_far := outlying(column)).any():
            far, rest = column[is_far], column[~is_far]
            worst = far[np.abs(far - rest[0]).argmax()]
            what = f"the outlier {worst:g}" if len(far) == 1 else f"{len(far)} outliers, such as {worst:g}"
            found.append(
                f"column {name!r} has {what}, beside values from {rest.min():.3g} to {rest.max():.3g}"
            )
    if found:
        more = f"; so have {len(found) - _MOST_NAMED} more" * (len(found) > _MOST_NAMED)
        warnings.warn(
            f"{'; '.join(found[:_MOST_NAMED])}{more}. The scale is taken from the other rows. Impute a value "
            "that stands for a missing one, and take logarithms of a long tail",
            AccuracyWarning,
            stacklevel=3,
        )
