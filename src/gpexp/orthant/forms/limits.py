"""A box without its Gaussian."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr

from gpexp.checks import Array


@dataclass(frozen=True)
class Limits:
    """On every variable, in the user's order, in standard deviations from its mean.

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
        return log_ndtr(np.r_[self.lower, -self.upper])
