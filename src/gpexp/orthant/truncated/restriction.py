"""From a question with pins and constraints to a plain box, and from its variables back to the user's."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_solve

from gpexp.checks import Array
from gpexp.orthant.box import Box
from gpexp.orthant.forms.dense import from_root
from gpexp.orthant.question import Question

ROUNDING = 1e-9  # of the numbers in an equation, by which it may fail to hold
EMPTY = "the box is empty, or has probability 0 under this covariance"


@dataclass(frozen=True)
class Restriction:
    """v = mean + gain @ c + root @ z, for c in `box` and independent standard normal z."""

    box: Box
    mean: Array
    gain: Array
    root: Array


def restrict(question: Question) -> Restriction:
    is_plain, mean, root = question.constraints is None, question.mean, question.covariance.root()
    A = np.eye(len(mean)) if question.constraints is None else question.constraints
    lower, upper, sizes = question.lower, question.upper, np.abs(A) @ question.covariance.scale
    slack = ROUNDING * (sizes + np.abs(A) @ np.abs(mean))
    if (pins := (lower == upper) & np.isfinite(lower)).any():
        mean, root = _pinned(mean, root, A[pins], lower[pins], sizes[pins], slack[pins])
    rows, centres = (root, mean) if is_plain else (A @ root, A @ mean)
    covariance = question.covariance if is_plain and not pins.any() else from_root(rows, sizes)
    is_met = pins | ((covariance.scale == 0) & (centres >= lower - slack) & (centres <= upper + slack))
    box = Question(
        covariance, centres, np.where(is_met, -np.inf, lower), np.where(is_met, np.inf, upper)
    ).essential_box()
    if box is None:
        raise ValueError(EMPTY if is_plain else f"the constraints cannot all hold: {EMPTY}")

    sd = covariance.scale[box.places]
    unit = rows[box.places] / sd[:, None]
    gain = root @ cho_solve((box.factor(), True), unit).T if len(box) else np.empty((len(mean), 0))
    rest = root - gain @ unit
    if is_plain:  # the box's variables are the user's own, and need no regression
        gain[box.places], rest[box.places] = np.diag(sd), 0
        mean, gain[pins], rest[pins] = np.where(pins, lower, mean), 0, 0
    return Restriction(box, mean, gain, rest)


def _pinned(
    mean: Array, root: Array, A: Array, values: Array, sizes: Array, slack: Array
) -> tuple[Array, Array]:
    """The Gaussian given A @ v = values."""
    units = np.where(sizes > 0, sizes, 1)
    left, singular, right = np.linalg.svd(A @ root / units[:, None])
    rank = np.count_nonzero(singular > 1e-12)
    mean = mean + root @ (
        right[:rank].T @ (left[:, :rank].T @ ((values - A @ mean) / units) / singular[:rank])
    )
    if (np.abs(A @ mean - values) > slack + ROUNDING * np.abs(values)).any():
        raise ValueError(
            f"the variables cannot all take the values at which lower == upper pins them: {EMPTY}"
        )
    return mean, root @ right[rank:].T
