"""A trapezoid rule in log s, for the χ variable s by which a t's normal is divided."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import logsumexp

from gpexp.checks import Array, Indices


@dataclass(frozen=True)
class Rule:
    """Its nodes are the whole multiples of a step."""

    df: float
    step: float

    @classmethod
    @cache
    def of(cls, df: float, rank: int, tolerance: float) -> Self:
        """Along any ray the integrand is a shifted density of log χ, so one step serves every region.

        On that density the rule errs by 2|Γ(a + iy)|/Γ(a), where a is (df + rank)/2 and y is π over the step.
        """
        a = (df + rank) / 2

        def excess(y: float) -> float:
            return (a - 0.5) / 2 * math.log1p((y / a) ** 2) - y * math.atan(y / a) - math.log(tolerance / 2)

        return cls(df, math.pi / brentq(excess, 1, 100 * (1 + math.sqrt(a))))

    def peak(self, distance: Array) -> Indices:
        """About the node that counts most, for a region so many deviations from the mean."""
        return np.round(-np.log(np.hypot(1, distance / math.sqrt(self.df))) / self.step).astype(int)

    def log_weights(self, nodes: Indices) -> Array:
        return _log_density(self.step * nodes, self.df) - _log_total(self.step, self.df)


def _log_density(log_s: Array, df: float) -> Array:
    """But for a constant."""
    return df * (log_s - np.expm1(2 * log_s) / 2)


@cache
def _log_total(step: float, df: float) -> float:
    reach = 40 / df + 7 / math.sqrt(df)  # beyond it the density is below e⁻⁴⁰ of its peak
    nodes = np.arange(-math.ceil(reach / step), math.ceil(min(reach, 5) / step) + 1)
    return float(logsumexp(_log_density(step * nodes, df)))
