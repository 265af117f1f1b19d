"""The chance that the largest statistic, or the largest in size, passes a limit.

The statistics are rows @ z, for unit rows and a standard normal z, perhaps divided by a χ variable. Their
law is held as the normal's chance over that of one statistic alone, which is smooth and lies between 1 and
their count.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import log_ndtr, ndtri, stdtrit

from gpexp.checks import Array, Indices
from gpexp.orthant.chi import Rule
from gpexp.orthant.maxima import directions, exact

_REACH = 40.0  # beyond it, the normal's chance underflows
_LEAST = -8.5  # and below it, it rounds to 1
_EXACT, _SAMPLED = (
    (600, 1e-7),
    (160, 3e-5),
)  # limits in the grid; and the relative error of interpolating them
_TOLERANCE = 1e-9  # of the rule over χ
_AT_ONCE = 2**15  # nodes of all limits


class Maximum(NamedTuple):
    limits: Array  # a grid
    log_ratios: Array  # independent groups × sets of statistics × limits
    rank: int
    both: bool
    df: float
    floor: float  # the relative error that no group shows

    def log_tails(self, limits: Array, sets: Indices | int = -1) -> Array:
        """Each group's, a row each, for each limit and its set."""
        sets = np.broadcast_to(sets, limits.shape)
        nodes, rule = np.zeros(1, int), None
        if self.df < math.inf:
            rule, root = Rule.of(self.df, self.rank, _TOLERANCE), math.sqrt(self.df)
            reach = (25 / self.df + 6 / root) / rule.step, math.log1p(12 / root) / rule.step
            nodes = np.arange(-math.ceil(reach[0]), math.ceil(reach[1]) + 1)
        logs, step = np.empty((len(self.log_ratios), len(limits))), _AT_ONCE // len(nodes) + 1
        for start in range(0, len(limits), step):
            own = slice(start, start + step)
            t, log_weights = limits[own, None], 0 * limits[own, None]
            if rule:
                places = rule.peak(t.clip(0)) + nodes
                t, log_weights = t * np.exp(rule.step * places), rule.log_weights(places)
            terms = log_weights + log_ndtr(-t) + self._interpolated(t, sets[own])
            logs[:, own] = np.logaddexp.reduce(terms, axis=2) + self.both * math.log(2)
        return logs

    def _interpolated(self, t: Array, sets: Indices) -> Array:
        """By the cubic through the four nearest limits, which are evenly spaced in asinh(t/2)."""
        first, second = np.arcsinh(self.limits[:2] / 2)
        place = (np.arcsinh(t.clip(*self.limits[[0, -1]]) / 2) - first) / (second - first)
        left = np.clip(place.astype(int) - 1, 0, len(self.limits) - 4)
        x, (a, b, c, d) = place - left, (self.log_ratios[:, sets[:, None], left + k] for k in range(4))
        return (x - 2) * (x - 3) * (x * b / 2 - (x - 1) * a / 6) + x * (x - 1) * (
            (x - 2) * d / 6 - (x - 3) * c / 2
        )

    def tails(self, limits: Array, sets: Indices | int = -1) -> tuple[Array, Array]:
        """With their standard errors."""
        each = np.exp(self.log_tails(limits, sets))
        tails, groups = each.mean(axis=0), len(each)
        spread = np.divide(each, tails, out=np.ones_like(each), where=tails > 0).std(axis=0)
        widening = stdtrit(groups - 1, 0.99865) / 3 / math.sqrt(groups - 1) if groups > 1 else 0
        return np.minimum(tails, 1), tails * np.hypot(widening * spread, self.floor)

    def quantile(self, level: float) -> tuple[float, float]:
        """Of the whole set, with its standard error. It lies between one statistic's and Bonferroni's."""

        def excess(limit: float) -> float:
            return math.log(np.exp(self.log_tails(np.array([limit]))).mean() / (1 - level))

        alone = (1 - level) / (1 + self.both) / np.array([1, math.exp(self.log_ratios.max())])
        low, high = -(ndtri(alone) if self.df == math.inf else stdtrit(self.df, alone))
        nudge = 1e-3 * (abs(low) + abs(high) + 1e-3)
        limit = brentq(excess, low - nudge, high + nudge, xtol=1e-8)
        tails, errors = self.tails(np.array([limit - nudge, limit + nudge]))
        return limit, float(errors[0] * 2 * nudge / (tails[0] - tails[1]))


def exactly(rows: Array, both: bool, df: float, level: float | None = None) -> Maximum | None:
    """If the statistics are all pairs of equal groups, or share one factor as comparisons with a control do.

    With a `level`, it need only serve for that quantile.
    """
    limits = _grid(both, _EXACT[0])
    if level and df == math.inf:
        low, high = np.searchsorted(limits, -ndtri((1 - level) / (1 + both) / np.array([1, len(rows)])))
        limits = limits[max(low - 4, 0) : high + 4]
    if (log_tails := exact.log_tails(rows, both, limits)) is None:
        return None
    log_ratios = log_tails - log_ndtr(-limits) - both * math.log(2)
    return Maximum(limits, log_ratios[None, None], rows.shape[1], both, df, _EXACT[1])


def sampled(
    rows: Array, both: bool, df: float, samples: int | None, rng: np.random.Generator, *, nested: bool = False
) -> Maximum:
    """If `nested`, set k is the statistics up to k; otherwise the only set is all of them."""
    limits = _grid(both, _SAMPLED[0])
    ratios = directions.ratios(rows, both, limits, samples, rng, nested)
    return Maximum(limits, np.log(ratios), rows.shape[1], both, df, _SAMPLED[1])


def unit_rows(root: Array) -> Array:
    """Of those variables in standard units, with as many columns as their rank, the weightiest first."""
    left, lengths, _ = np.linalg.svd(root / np.linalg.norm(root, axis=1)[:, None], full_matrices=False)
    return (left * lengths)[:, lengths > 1e-9]


def _grid(both: bool, count: int) -> Array:
    """`count` limits are above 0, and they are closest where the ratio changes most."""
    step = math.asinh(_REACH / 2) / count
    return 2 * np.sinh(step * np.arange(0 if both else round(math.asinh(_LEAST / 2) / step), count + 1))
