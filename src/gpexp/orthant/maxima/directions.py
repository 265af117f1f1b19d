"""One set of directions answers every limit, since the distance along each can be integrated out.

Along a direction of z, the largest statistic is a χ variable times a *reach*. That serves where it often
passes. For a rare limit, split z into one statistic t and the rest: that statistic is the largest where t
passes another χ variable times a reach, and this is likely however rare the limit. Both come from the same
draws, and are weighed as in multiple importance sampling (Veach & Guibas 1995).
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import sparse
from scipy.interpolate import CubicSpline
from scipy.special import gammainc, log_ndtr, ndtr, ndtri, ndtri_exp

from gpexp.checks import Array, Indices
from gpexp.numerics.threads import in_threads

_GROUPS = 16
_POINTS, _MOST_WORK = 2**15, 2**32  # of a group by default; and its points × statistics × rank
_SPLIT = 8  # one draw in so many is also split, which costs several times as much
_ENTRIES = 2**18  # of the statistics that are held at once, to stay in the cache
_BINS, _BIN = 2**14, 1 / 400  # of asinh(reach/4); they span reaches of ±1e9, and bias a chance by 1e-5
_COPY = 1 - 1e-12  # a correlation
_ROOTS, _WEIGHTS = np.polynomial.laguerre.laggauss(32)


def ratios(
    rows: Array, both: bool, limits: Array, samples: int | None, rng: np.random.Generator, nested: bool
) -> Array:
    """The chance that the largest passes each limit, over one statistic's: groups × sets × limits."""
    count, rank = rows.shape
    points = samples / _GROUPS if samples else min(_POINTS, 2 ** (11 + rank // 2), _MOST_WORK / rows.size)
    points = 1 << max(math.ceil(math.log2(points)), 6)
    turns = math.ceil(points / _SPLIT / count)  # that each statistic has at being split off
    work = partial(_group, rows, both, nested, points, turns)
    plain, split = zip(*in_threads(work, rng.spawn(_GROUPS)), strict=True)

    sizes = np.arange(1.0, count + 1)[:, None] if nested else np.full((1, 1), count)
    alone = (1 + both) * np.exp(log_ndtr(-limits))
    odds = (sizes * points / (turns * count)) ** 2 * alone  # times `alone`, of the plain draws' weight
    say = ndtr(4 * (limits - 1))  # of the split draws; below 0 the rule for their tails fails
    passes = [1 - each for each in _chances_below(plain, rank, limits)]
    is_largest = (each @ _tail_means(limits) for each in _chances_below(split, rank - 1, limits))
    each = [
        (odds * one + say * other) / (odds * alone + say)
        for one, other in zip(passes, is_largest, strict=True)
    ]
    return np.where(sizes > 1, each, 1)


def _group(
    rows: Array, both: bool, nested: bool, points: int, turns: int, rng: np.random.Generator
) -> tuple[sparse.csr_array, sparse.csr_array]:
    """The two histograms of reaches. Each set's row is the change from the set before it."""
    from scipy.stats import qmc  # takes longer to load than an exact answer does

    (count, rank), single = rows.shape, rows.astype(np.float32)
    z = ndtri(qmc.Sobol(rank, rng=rng).random(points) + 2.0**-31).astype(np.float32)
    squares, step = np.einsum("pr,pr->p", z, z), max(_ENTRIES // count, 64)

    def plain() -> Iterator[tuple[Array, ...]]:
        for start in range(0, points, step):
            values = single @ z[start : start + step].T
            reaches = np.abs(values, out=values) if both else values
            yield _changes(reaches, np.sqrt(rank / squares[start : start + step]), 1 / points, nested)

    def split() -> Iterator[tuple[Array, ...]]:
        order = rng.permutation(count)
        for start in range(0, turns * count, step):
            draws = np.arange(start, min(start + step, turns * count))
            chosen, own = order[draws // turns], z[draws % points]
            t = np.einsum("pr,pr->p", own, single[chosen])
            rest = own - t[:, None] * single[chosen]
            different, which = np.unique(chosen, return_inverse=True)
            reaches = _reaches(single @ rest.T, rows @ rows[different].T, different, which, both)
            unit = np.sqrt(max(rank - 1, 1) / np.maximum(np.einsum("pr,pr->p", rest, rest), 1e-30))
            yield _changes(reaches, unit, 1 / turns, nested, chosen)

    return _histogram(plain(), count if nested else 1), _histogram(split(), count if nested else 1)


def _reaches(rests: Array, links: Array, different: Indices, which: Indices, both: bool) -> Array:
    """The t from which the chosen statistic is above each other one. Of copies, the first is largest."""
    is_copy = (np.abs(links) if both else links) > _COPY
    with np.errstate(divide="ignore"):
        up, down = (np.where(is_copy, 0, 1 / (1 - sign * links)).astype(np.float32) for sign in (1, -1))
    reaches = rests * up[:, which]
    if both:
        np.maximum(reaches, rests * -down[:, which], out=reaches)
    reaches[(is_copy & (np.arange(len(links))[:, None] < different))[:, which]] = math.inf
    return reaches


def _changes(
    reaches: Array, units: Array, weight: float, nested: bool, first: Indices | int = 0
) -> tuple[Array, ...]:
    """Sets, reaches and weights. A draw counts from its `first` set on, and only when its reach changes."""
    if not nested:
        return np.zeros(len(units), int), reaches.max(axis=0) * units, np.full(len(units), weight)
    highest = np.maximum.accumulate(reaches, axis=0)
    places = np.arange(len(reaches))[:, None]
    is_new = (places == first) | ((places > first) & (highest > np.roll(highest, 1, axis=0)))
    draws, sets = np.nonzero(is_new.T)
    values, is_later = highest[sets, draws] * units[draws], np.diff(draws, prepend=-1) == 0
    signs = np.r_[np.ones(len(sets)), -np.ones(is_later.sum())]
    return np.r_[sets, sets[is_later]], np.r_[values, np.roll(values, 1)[is_later]], weight * signs


def _histogram(parts: Iterator[tuple[Array, ...]], sets: int) -> sparse.csr_array:
    """Each reach is shared between the two nearest bins."""
    rows, reaches, weights = map(np.concatenate, zip(*parts, strict=True))
    bins, share = np.divmod(np.clip(np.arcsinh(reaches / 4, dtype=float) / _BIN + _BINS / 2, 0, _BINS - 2), 1)
    places = np.r_[rows, rows], np.r_[bins, bins + 1].astype(int)
    return sparse.csr_array((np.r_[weights * (1 - share), weights * share], places), shape=(sets, _BINS))


def _chances_below(histograms: tuple[sparse.csr_array, ...], rank: int, limits: Array) -> Iterator[Array]:
    """For each group, the total chance that reach × χ/√rank is below each limit: sets × limits."""
    used = np.unique(np.concatenate([each.indices for each in histograms]))
    reaches = 4 * np.sinh((used[:, None] - _BINS / 2) * _BIN)
    within = gammainc(max(rank, 1) / 2, max(rank, 1) / 2 * (limits / np.where(reaches, reaches, 1e-9)) ** 2)
    below = np.where(reaches >= 0, within * (limits > 0), np.where(limits >= 0, 1, 1 - within))
    return (np.cumsum(each[:, used] @ below, axis=0) for each in histograms)


def _tail_means(limits: Array) -> Array:
    """The matrix from a function's values at the limits to its means over the normal's tails beyond them."""
    beyond = np.minimum(-ndtri_exp(log_ndtr(-limits)[:, None] - _ROOTS), limits[-1])
    return (_WEIGHTS @ CubicSpline(limits, np.eye(len(limits)))(beyond)).T
