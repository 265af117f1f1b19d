"""The two families of normal statistics whose largest has a law that is one integral."""

import math
from collections import Counter

import numpy as np
from scipy.special import log_ndtr, logsumexp, ndtr

from gpexp.checks import Array

_MATCH = 1e-9  # of a correlation
_LEAST_NOISE = 0.2  # beside a factor; with less, its integral needs too many nodes
_MOST_LOADINGS = 30  # different ones; each costs as much as a twentieth of the sampling
_REACH = 8.5  # standard deviations from an integrand's peak


def log_tails(rows: Array, both: bool, limits: Array) -> Array | None:
    """None for any other family."""
    count, rank = rows.shape
    if both and rank > 1 and count == rank * (rank + 1) // 2 and _are_all_pairs(rows):
        return _of_range(rank + 1, math.sqrt(2) * limits)
    if count > rank or (loadings := _one_factor(rows @ rows.T)) is None:
        return None
    kinds = Counter((np.abs(loadings) if both else loadings).round(12).tolist())
    return _given_factor(kinds, both, limits) if len(kinds) <= _MOST_LOADINGS else None


def _are_all_pairs(rows: Array) -> bool:
    """Of equal groups: the pairs with one group have correlations 1/2, and the rest are their differences."""
    links = rows @ rows[0]
    near = (rows * np.sign(links)[:, None])[np.abs(np.abs(links) - 0.5) < _MATCH]
    star = np.vstack([rows[0], near[near @ near[0] > 0.25]]) if len(near) else near
    if len(star) != rows.shape[1] or np.abs(star @ star.T - (1 + np.eye(len(star))) / 2).max() > _MATCH:
        return False
    weights = np.linalg.solve(star.T, rows.T).T
    whole = weights.round()  # a whole combination of unit length is one of them, or a difference
    return bool(np.abs(weights - whole).max() < _MATCH) and len(np.unique(np.abs(whole), axis=0)) == len(rows)


def _of_range(groups: int, widths: Array) -> Array:
    """Sum over where the least is (Hartley 1942)."""
    step = 0.4 / math.sqrt(1 + 2 * math.log(groups))  # the scale of the least of so many
    least = np.arange(-_REACH, _REACH, step) - widths[:, None] / 2
    above = log_ndtr(-least)
    with np.errstate(divide="ignore"):  # at a width of 0
        some = np.log(-np.expm1((groups - 1) * np.log1p(-np.exp(log_ndtr(-least - widths[:, None]) - above))))
    terms = (groups - 1) * above + some - least**2 / 2
    return logsumexp(terms, axis=1) + math.log(groups * step / math.sqrt(2 * math.pi))


def _one_factor(correlation: Array) -> Array | None:
    """The loadings whose products are the correlations. Those of the strongest pair and a third give all."""
    links = correlation - np.eye(len(correlation))
    i, j = np.unravel_index(np.abs(links).argmax(), links.shape)
    k = np.abs(links[i] * links[j]).argmax()
    square = (
        links[i, j] * links[i, k] / links[j, k]
        if abs(links[i, k] * links[j, k]) > _MATCH
        else abs(links[i, j])
    )
    if square < _MATCH:
        return np.zeros(len(links)) if abs(links[i, j]) < _MATCH else None
    loadings = (links[i] + square * (np.arange(len(links)) == i)) / math.sqrt(square)
    is_match = np.abs(links - np.outer(loadings, loadings) + np.diag(loadings**2)).max() < _MATCH
    return loadings if is_match and (1 - loadings**2).min() > _LEAST_NOISE**2 else None


def _given_factor(kinds: Counter[float], both: bool, limits: Array) -> Array:
    """The statistics are then independent (Dunnett 1955). `kinds` counts each loading."""
    noise = math.sqrt(1 - max(map(abs, kinds)) ** 2)
    step, logs = 0.6 * noise / math.sqrt(1 + 2 * math.log(kinds.total())), []
    for part in np.array_split(limits[:, None], 8):  # each needs factors only up to its own limits
        half = math.ceil((max(part.max(), 0) + _REACH) / step)
        factor, none = step * np.arange(-half, half + 1), 0.0
        for loading, count in kinds.items():
            shift, sd = loading * factor, math.sqrt(1 - loading**2)
            beyond = ndtr((shift - part) / sd)
            with np.errstate(divide="ignore"):
                none = none + count * np.log1p(-np.minimum(beyond + both * beyond[:, ::-1], 1))
        tails = -np.expm1(none) @ np.exp(-(factor**2) / 2) * step / math.sqrt(2 * math.pi)
        bonferroni = log_ndtr(-part[:, 0]) + math.log((1 + both) * kinds.total())  # where the tail underflows
        logs.append(np.log(tails, out=bonferroni, where=tails > 1e-290))
    return np.concatenate(logs)
