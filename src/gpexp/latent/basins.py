"""The kernel of highest evidence: a climb from the usual starts, then from where the residuals point."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpexp import progress
from gpexp.checks import Array, Indices
from gpexp.estimators.settings import Settings
from gpexp.latent.families import Family, Lengths
from gpexp.latent.scales import Hint, hints, strongest_period
from gpexp.latent.search import MOST_ROWS, Search, Top

_NOTABLE_GAIN = 1e-2  # in the log evidence; a climb that gains less has found the same top
_NEW_BASIN = 0.5  # a gain after which the residuals are worth reading again
_LEAST_SCORE = 2.0  # of a hint, whose basin is then about score²/2 nats deep
_LEAST_SCORE_OF_MANY = 4.0  # above MOST_ROWS, where following one is dear
_MOST_HINTS, _MOST_ROUNDS = 3, 4
_IDLE = 3.0  # the log lengthscale, in its units, at which an input is dropped and can still come back
_WEAK, _STRONG = -2.5, 6.0  # log variances, from that of the usual starts
_BLOCK_ROWS = 500


class Found(NamedTuple):
    theta: Array
    doubts: list[str]
    sites: tuple[Array, Array] | None = None  # EP's, at theta or near it


def best_parameters(
    family: Family, X: Array, signs: Array, settings: Settings, seed: int, earlier: Array | None
) -> Found:
    if (family.bounds[:, 0] == family.bounds[:, 1]).all():
        return Found(family.bounds[:, 0], [])
    if settings.restarts and not np.isfinite(family.bounds).all():
        raise ValueError("n_restarts_optimizer above 0 requires that all bounds are finite")
    search, is_own = Search(family, *searched_rows(X, signs), settings), callable(settings.optimizer)
    if earlier is not None and earlier.shape == family.starts[0].shape:
        starts = [earlier]
    else:
        starts = family.starts[:1] if is_own else family.starts
    top, rng = search.climb(search.best_of(starts)), np.random.default_rng(seed)
    if not is_own:
        top = _across_basins(search, top)
    for _ in progress.steps("restarts", range(settings.restarts)) if settings.restarts else ():
        top = _better(top, search.climb(Top(math.inf, rng.uniform(family.bounds[:, 0], family.bounds[:, 1]))))
    search.trials.close()
    if len(X) > MOST_ROWS:
        top = top._replace(sites=None) if is_own else _with_all_rows(family, X, signs, settings, top.theta)
    return Found(top.theta, search.doubts, None if settings.inference.method == "laplace" else top.sites)


def _better(top: Top, other: Top) -> Top:
    return other if other.value < top.value - _NOTABLE_GAIN else top


def _across_basins(search: Search, top: Top) -> Top:
    family, X, labels = search.family, search.X, search.signs - search.signs.mean()
    for place in np.flatnonzero(family.is_period):
        starts = np.array([top.theta, *family.starts, family.starts[0] + _STRONG * family.is_variance])
        starts[:, place] = math.log(strongest_period(X[:, 0], labels))
        top = _better(top, search.climb(search.best_of(list(starts))))
    if any(
        len(term.places) > 1 for term in family.lengths
    ):  # idle inputs can overfit, and leave no residuals
        for hint, term in _best_hints(family, X, labels, _LEAST_SCORE)[:1]:
            top = _followed(search, top, hint, term, _LEAST_SCORE**2)
    for _ in range(_MOST_ROUNDS):
        before = top
        for hint, term in _best_hints(family, X, top.residuals, _LEAST_SCORE):
            top = _followed(search, top, hint, term, hint.score**2)  # twice what the hint promises
            if top.value < before.value - _NEW_BASIN:
                break
        else:
            break
    return top


def _followed(search: Search, top: Top, hint: Hint, term: Lengths, most_below: float) -> Top:
    foot = search.best_of(list(_starts(search.family, top.theta, hint, term)))
    return _better(top, search.climb(foot)) if foot.value < top.value + most_below else top


def _with_all_rows(family: Family, X: Array, signs: Array, settings: Settings, theta: Array) -> Top:
    """They may show finer structure than the searched ones. Blocks of neighbours keep that, and are quick."""
    whole = Search(family, X, signs, settings)
    top = whole.best_of([theta])
    for hint, term in _best_hints(family, X, top.residuals, _LEAST_SCORE_OF_MANY)[:1]:
        search = Search(
            family, X, signs, settings, _blocks((X / term.units)[:, hint.inputs], np.arange(len(X)))
        )
        other = search.climb(search.best_of(list(_starts(family, theta, hint, term))))
        search.trials.close()
        top = _better(top, whole.best_of([other.theta]))
    whole.trials.close()
    return top


def _best_hints(
    family: Family, X: Array, residuals: Array | None, least: float
) -> list[tuple[Hint, Lengths]]:
    if residuals is None:
        return []
    found = [
        (hint, term)
        for term in family.lengths
        for hint in hints(X / term.units, residuals, can_drop_inputs=len(term.places) > 1)
        if hint.score > least
    ]
    return sorted(found, key=lambda pair: -pair[0].score)[: _MOST_HINTS * len(family.lengths)]


def _starts(family: Family, theta: Array, hint: Hint, term: Lengths) -> Iterator[Array]:
    """Near the hint's lengthscale, with the other inputs and without.

    The last lies halfway to theta's with a large variance: a few wrong labels can be fitted exactly there.
    """
    own = list(hint.inputs) if len(term.places) > 1 else [0]
    hinted = term.at_units[own] + math.log(hint.length)
    halfway = (hinted + theta[term.places[own]]) / 2
    for others in (term.at_units + _IDLE, theta[term.places])[: 1 + (len(own) < len(term.places))]:
        for lengths, strength in (
            (hinted, _WEAK),
            (hinted, 0),
            (hinted + math.log(2), 0),
            (halfway, _STRONG),
        ):
            start = np.where(family.is_variance, family.starts[-1] + strength, theta)
            start[term.places] = others
            start[term.places[own]] = lengths
            yield start


def _blocks(points: Array, rows: Indices) -> list[Indices]:
    """By halving along the widest input."""
    if len(rows) <= _BLOCK_ROWS:
        return [rows]
    order = points[rows, np.ptp(points[rows], axis=0).argmax()].argsort()
    return [block for half in np.array_split(rows[order], 2) for block in _blocks(points, half)]


def searched_rows(X: Array, signs: Array) -> tuple[Array, Array]:
    """All of them, or about MOST_ROWS evenly spaced through each class, of which at least one is kept."""
    if len(X) <= MOST_ROWS:
        return X, signs
    classes = [np.flatnonzero(signs == sign) for sign in (-1, 1)]
    counts = [max(1, len(rows) * MOST_ROWS // len(signs)) for rows in classes]
    rows = np.concatenate(
        [r[np.linspace(0, len(r) - 1, n).astype(int)] for r, n in zip(classes, counts, strict=True)]
    )
    return X[rows], signs[rows]
