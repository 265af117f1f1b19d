"""Limits in standard units, alone and with a matrix of correlations."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import log_ndtr

from gpexp.checks import Array, Indices
from gpexp.covariance.base import MOST_VARIABLES as MOST_VARIABLES
from gpexp.covariance.base import Covariance
from gpexp.covariance.dense import Dense, jittered_root

FARTHEST = 1e150  # standard deviations, whose square can be held
TOO_FAR = "the box lies too far out for double precision"
_LAST_JITTER = 1e-10  # ten times what the matrix was accepted with, since another order may need more


@dataclass(frozen=True)
class Limits:
    """On every variable, in standard deviations from its mean.

    No width is 0. A variable without variance has no limits here.
    """

    lower: Array
    upper: Array
    width: Array  # taken before the mean is subtracted, which would round a narrow box away

    def __len__(self) -> int:
        return len(self.lower)

    @property
    def is_limited(self) -> np.ndarray:
        return np.isfinite(self.lower) | np.isfinite(self.upper)

    def select(self, chosen: np.ndarray) -> "Limits":
        return Limits(self.lower[chosen], self.upper[chosen], self.width[chosen])

    def log_tails(self) -> Array:
        """Of each lower limit, and then of each upper one. 1 − P lies between the largest and their sum."""
        return log_ndtr(np.concatenate([self.lower, -self.upper]))

    @property
    def distance(self) -> float:
        """How far beyond the mean the farthest limit lies; negative if the mean is inside."""
        return float(np.maximum(self.lower, -self.upper).max(initial=-np.inf))


@dataclass(frozen=True)
class Problem:
    """Limits under a form that is not held as a matrix."""

    covariance: Covariance
    limits: Limits

    def __len__(self) -> int:
        return len(self.limits)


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

    @property
    def limits(self) -> Limits:
        return Limits(self.lower, self.upper, self.width)

    @property
    def covariance(self) -> Dense:
        return Dense(self.correlation, np.ones(len(self)))

    def groups(self) -> list[Indices]:
        """Of variables that are independent of the rest."""
        if len(self) <= 2 or self.correlation[0].all():
            return [np.arange(len(self))]
        count, labels = connected_components(self.correlation != 0, directed=False)
        return [np.flatnonzero(labels == label) for label in range(count)]

    def select(self, chosen: np.ndarray) -> "Box":
        """The box of some of the variables, in the order given."""
        limits = self.lower[chosen], self.upper[chosen], self.width[chosen]
        return Box(self.correlation[np.ix_(chosen, chosen)], *limits, self.places[chosen])

    def orthant_signs(self) -> Array | None:
        """If the box is an orthant, the sign of each variable in it."""
        positive = (self.lower == 0) & (self.upper == np.inf)
        negative = (self.lower == -np.inf) & (self.upper == 0)
        return np.where(positive, 1.0, -1.0) if (positive | negative).all() else None

    def root(self) -> Array:
        """A lower triangular root of the correlation matrix, which may be singular."""
        if (root := jittered_root(self.correlation, _LAST_JITTER)) is None:
            raise FloatingPointError("cov is too nearly singular for double precision")
        return root
