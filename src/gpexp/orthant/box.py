"""A Gaussian and a box, in standard units."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack
from scipy.special import log_ndtr

from gpexp.checks import EPSILON, Array, Indices

MOST_VARIABLES = 10_000
FARTHEST = 1e150  # standard deviations, whose square can be held
NEAR_COPY = 1 - 8 * EPSILON  # a correlation


@dataclass(frozen=True)
class Box:
    """lower ≤ v ≤ upper, for v of zero mean and unit variances."""

    correlation: Array
    lower: Array
    upper: Array
    width: Array  # taken before the mean is subtracted, which would round a narrow box away
    origin: Indices | None = None  # of each variable, among the user's

    def __len__(self) -> int:
        return len(self.lower)

    @property
    def places(self) -> Indices:
        return np.arange(len(self)) if self.origin is None else self.origin

    def select(self, chosen: np.ndarray) -> "Box":
        """The box of some of the variables, in the order given."""
        limits = self.lower[chosen], self.upper[chosen], self.width[chosen]
        return Box(self.correlation[np.ix_(chosen, chosen)], *limits, self.places[chosen])

    def orthant_signs(self) -> Array | None:
        """If the box is an orthant, the sign of each variable in it."""
        positive = (self.lower == 0) & (self.upper == np.inf)
        negative = (self.lower == -np.inf) & (self.upper == 0)
        return np.where(positive, 1.0, -1.0) if (positive | negative).all() else None

    def log_tails(self) -> Array:
        """Of each lower limit, and then of each upper one. 1 − P lies between the largest and their sum."""
        return log_ndtr(np.r_[self.lower, -self.upper])

    def factor(self) -> Array:
        """A lower triangular root of the correlation matrix, which may be singular."""
        if (factor := root(self.correlation, 1e-10)) is None:
            raise FloatingPointError("cov is too nearly singular for double precision")
        return factor


def root(correlation: Array, *last_resort: float) -> Array | None:
    """The Cholesky factor, with the least jitter on the diagonal that gives one; None if none does."""
    for jitter in (0, 8 * len(correlation) * EPSILON, 1e-11, *last_resort):
        matrix = correlation.copy().T
        np.fill_diagonal(matrix, 1 + jitter)
        factor, failed_at = lapack.dpotrf(matrix, lower=True, overwrite_a=True)
        if not failed_at:
            return factor
    return None


def first_copies(correlation: Array, least: float = NEAR_COPY) -> tuple[Indices, Indices]:
    """The variables that copy an earlier one, or nearly, and the first that each copies."""
    first = np.argmax(np.abs(correlation) >= least, axis=1)
    copies = np.flatnonzero(first < np.arange(len(first)))
    return copies, first[copies]


def low_rank_root(correlation: Array) -> Array:
    """A root with as many columns as the rank, the weightiest first."""
    factor, order, rank, _ = lapack.dpstrf(correlation, lower=True)
    return np.tril(factor[:, :rank])[np.argsort(order)]
