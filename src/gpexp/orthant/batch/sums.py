"""A t and an outside, as sums of normal boxes whose terms do not depend on the data, and so stay smooth."""

import math
from functools import cache

import numpy as np
from scipy.optimize import brentq
from scipy.special import logsumexp

from gpexp.checks import Array
from gpexp.orthant.batch.boxes import Boxes, Found, impossible
from gpexp.orthant.batch.routes import Wanted, normal_inside, singly
from gpexp.orthant.exact.small import MOST_VARIABLES as MOST_EXACT

_TOLERANCE_EXACT, _TOLERANCE_SAMPLED = 1e-10, 1e-7  # of the rule over χ: far below the error of its terms
_MOST_NODES = 400  # on one side of the first; more cost more than a single call, whose rule stretches
_RARE = 0.02  # an outside below which the inside's error is too large a share of it; it alone serves at 4×
_DEPTH = 30.0  # of a variable's log tail below the largest, from which its exits cannot count


def probability(boxes: Boxes, wanted: Wanted) -> Found:
    return _outside(boxes, wanted) if wanted.complement else _inside(boxes, wanted)


def _inside(boxes: Boxes, wanted: Wanted) -> Found:
    is_normal = wanted.df == math.inf or not boxes.covs.size
    return normal_inside(boxes, wanted) if is_normal else _student(boxes, wanted)


def _outside(boxes: Boxes, wanted: Wanted) -> Found:
    inside = _inside(boxes, wanted._replace(complement=False))
    rest = -np.expm1(inside.log)
    height = np.log2(np.maximum(rest, _RARE) / _RARE) / 2
    found = inside._replace(log=np.minimum(inside.log, math.log1p(-_RARE))).flipped()
    if (rare := np.flatnonzero(height < 1)).size:
        own = found.rows(rare)
        exits = _first_exits(boxes.rows(rare), wanted._replace(complement=False))
        exits.samples[:] += own.samples
        mixed = np.flatnonzero(height[rare] > 0)
        by_height = own.rows(mixed).slopes(1 / math.log(4))
        exits.put(mixed, own.rows(mixed).giving_way(exits.rows(mixed), height[rare[mixed]], by_height))
        found.put(rare, exits)
    return found


def _first_exits(boxes: Boxes, wanted: Wanted) -> Found:
    """The sum, over the variables and their limits, of the chance of being the first outside."""
    count, _, size = boxes.vectors.shape
    total, depths = impossible(count, size * wanted.gradient), _depths(boxes, wanted.df)
    counts = np.isfinite(depths) & (depths <= depths.min(axis=(1, 2), keepdims=True, initial=np.inf) + _DEPTH)
    for side, last in np.argwhere(counts.any(axis=0)):
        rows = np.flatnonzero(counts[:, side, last])
        places = np.tile(np.r_[last, :last], (len(rows), 1))  # the exit is sampled first
        beyond = boxes.rows(rows).variables(places).afresh((2 * last + side + 1) * 2**32)
        beyond.vectors[:, 1 - side, 0] = beyond.vectors[:, side, 0]
        beyond.vectors[:, side, 0] = math.inf if side else -math.inf
        part, term = _inside(beyond, wanted), impossible(count, size * wanted.gradient)
        part.by_vectors[:, :2, :1] = part.by_vectors[:, 1::-1, :1].copy()
        term.put(rows, part, places)
        total = total.plus(term)
    return total


def _depths(boxes: Boxes, df: float) -> Array:
    """About minus the log of each variable's tail beyond each limit; infinite where there is none."""
    lower, upper, mean = boxes.vectors.swapaxes(0, 1)
    with np.errstate(over="ignore"):
        squares = np.stack([mean - lower, upper - mean], axis=1).clip(0) ** 2
        squares /= boxes.covs.diagonal(axis1=1, axis2=2)[:, None]
    return squares / 2 if df == math.inf else df / 2 * np.log1p(squares / df)


def _student(boxes: Boxes, wanted: Wanted) -> Found:
    """A trapezoid rule in log s, for the χ variable s by which the normal is divided.

    Its terms rise to one peak, so each box follows them outward until they cannot count.
    """
    (count, _, size), df = boxes.vectors.shape, wanted.df
    tolerance = _TOLERANCE_EXACT if size <= MOST_EXACT else _TOLERANCE_SAMPLED
    step = _step(df + size, tolerance)
    if -math.log(tolerance) / (df * step) > _MOST_NODES:
        return singly(boxes, wanted)
    lower, upper, mean = boxes.vectors.swapaxes(0, 1)
    with np.errstate(over="ignore"):
        squares = ((np.clip(mean, lower, upper) - mean) ** 2 / boxes.covs.diagonal(axis1=1, axis2=2)).max(
            axis=1
        )
    first = np.round(-np.log1p(np.minimum(squares, 1e200) / df) / (2 * step)).astype(int)
    total, is_cut_short = impossible(count, size * wanted.gradient), np.zeros(count, dtype=bool)
    for direction, start in ((1, 0), (-1, -1)):
        rows = np.arange(count)
        for offset in range(start, direction * _MOST_NODES, direction):
            nodes = first[rows] + offset
            stretch = np.exp(-2 * step * nodes)[:, None, None]
            own = boxes.rows(rows).afresh(nodes)
            term = normal_inside(own._replace(covs=own.covs * stretch), wanted)
            log = term.log + _log_density(step * nodes, df) - _log_total(step, df)
            total.put(rows, total.rows(rows).plus(term._replace(log=log, by_covs=term.by_covs * stretch)))
            if not (rows := rows[log > total.log[rows] + math.log(tolerance * min(df * step, 1))]).size:
                break
        is_cut_short[rows] = True
    total.put(is_cut_short, singly(boxes.rows(is_cut_short), wanted))
    return total._replace(log=np.minimum(total.log, 0), error=np.hypot(total.error, 3 * tolerance))


@cache
def _step(degrees: float, tolerance: float) -> float:
    """Along a ray the integrand is a shifted density of log χ, on which the rule errs by 2|Γ(a + iy)|/Γ(a).

    Here a is half of df + N, and y is π over the step. So one step serves every box.
    """
    a = degrees / 2

    def excess(y: float) -> float:
        return (a - 0.5) / 2 * math.log1p((y / a) ** 2) - y * math.atan(y / a) - math.log(tolerance / 2)

    return math.pi / brentq(excess, 1, 100 * (1 + math.sqrt(a)))


def _log_density(log_s: Array, df: float) -> Array:
    """But for a constant."""
    return df * (log_s - np.expm1(2 * log_s) / 2)


@cache
def _log_total(step: float, df: float) -> float:
    reach = 40 / df + 7 / math.sqrt(df)  # beyond it the density is below e⁻⁴⁰ of its peak
    nodes = np.arange(-math.ceil(reach / step), math.ceil(min(reach, 5) / step) + 1)
    return float(logsumexp(_log_density(step * nodes, df)))
