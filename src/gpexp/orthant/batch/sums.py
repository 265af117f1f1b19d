"""A t and an outside, as sums of normal boxes whose terms do not depend on the data, and so stay smooth."""

import math

import numpy as np

from gpexp.checks import Array
from gpexp.orthant.batch.boxes import Boxes, Found, impossible
from gpexp.orthant.batch.routes import Wanted, normal_inside, singly
from gpexp.orthant.chi import Rule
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
    """The terms of the rule over χ rise to one peak, so each box follows them until they cannot count."""
    (count, _, size), df = boxes.vectors.shape, wanted.df
    tolerance = _TOLERANCE_EXACT if size <= MOST_EXACT else _TOLERANCE_SAMPLED
    step = (rule := Rule.of(df, size, tolerance)).step
    if -math.log(tolerance) / (df * step) > _MOST_NODES:
        return singly(boxes, wanted)
    lower, upper, mean = boxes.vectors.swapaxes(0, 1)
    with np.errstate(over="ignore"):
        distances = np.abs(np.clip(mean, lower, upper) - mean) / np.sqrt(
            boxes.covs.diagonal(axis1=1, axis2=2)
        )
    first = rule.peak(np.minimum(distances.max(axis=1), 1e100))
    total, is_cut_short = impossible(count, size * wanted.gradient), np.zeros(count, dtype=bool)
    for direction, start in ((1, 0), (-1, -1)):
        rows = np.arange(count)
        for offset in range(start, direction * _MOST_NODES, direction):
            nodes = first[rows] + offset
            stretch = np.exp(-2 * step * nodes)[:, None, None]
            own = boxes.rows(rows).afresh(nodes)
            term = normal_inside(own._replace(covs=own.covs * stretch), wanted)
            log = term.log + rule.log_weights(nodes)
            total.put(rows, total.rows(rows).plus(term._replace(log=log, by_covs=term.by_covs * stretch)))
            if not (rows := rows[log > total.log[rows] + math.log(tolerance * min(df * step, 1))]).size:
                break
        is_cut_short[rows] = True
    total.put(is_cut_short, singly(boxes.rows(is_cut_short), wanted))
    return total._replace(log=np.minimum(total.log, 0), error=np.hypot(total.error, 3 * tolerance))
