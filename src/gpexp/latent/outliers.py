"""Values so far from the rest of their column that they would decide its scale."""

from __future__ import annotations

import itertools
import warnings

import numpy as np

from gpexp.checks import AccuracyWarning, Array
from gpexp.input_names import Names

_FENCE = 50  # in typical distances from the median
_MOST_INFLATION, _CODES_INFLATION = 5, 2  # of the standard deviation, by a tail and by codes
_MOST_CODES = 4  # at either end of a column
_GAP = 5  # from a code to the other distinct values, in their interquartile ranges
_ROUNDING = 1e-6  # values that agree to this are one value, as single precision leaves it
_MOST_NAMED = 3  # columns, so that the warning stays short


def outlying(column: Array) -> np.ndarray:
    """Codes, and a long tail of the rest."""
    is_far = _is_code(column)
    is_far[~is_far] = _is_in_tail(column[~is_far])
    return is_far


def _is_code(column: Array) -> np.ndarray:
    """A few values, such as −999, that a wide gap parts from the others, however many rows hold them."""
    values, body = np.unique(column), (-np.inf, np.inf)
    gaps = np.diff(values, prepend=-np.inf, append=np.inf)
    for below, above in itertools.product(range(_MOST_CODES + 1), repeat=2):
        if 0 < below + above < 2 * len(rest := values[below:][: -above or None]):
            low, high = rest[len(rest) // 4], rest[-1 - len(rest) // 4]
            is_apart = min(gaps[below], gaps[-1 - above]) / _GAP > high - low > _ROUNDING * max(-low, high)
            if is_apart and rest[-1] - rest[0] < body[1] - body[0]:
                body = rest[0], rest[-1]
    is_far = (column < body[0]) | (column > body[1])
    repeats = is_far.sum() > len(np.unique(column[is_far]))
    return is_far & (repeats and column.std() > _CODES_INFLATION * column[~is_far].std())


def _is_in_tail(column: Array) -> np.ndarray:
    """Ties at the median have no say in what is typical, so a rare 1 among zeros is no outlier."""
    distance = np.abs(column - np.quantile(column, 0.5, method="lower"))
    if distance.any():
        is_far = distance > _FENCE * np.quantile(distance[distance > 0], 0.5, method="lower")
        if is_far.any() and _inflates(column, is_far):
            return is_far
    return np.zeros(len(column), dtype=bool)


def _inflates(column: Array, is_far: np.ndarray) -> bool:
    return bool(column.std() > _MOST_INFLATION * column[~is_far].std() > 0)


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
        if _inflates(column, is_far := outlying(column)):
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
