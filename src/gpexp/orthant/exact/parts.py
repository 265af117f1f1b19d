"""A box's independent groups of variables, and the exact answer for those that have one."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from gpexp.checks import EPSILON, Indices
from gpexp.orthant.box import Box, first_copies
from gpexp.orthant.chains.finding import chain_of_correlation
from gpexp.orthant.chains.probability import rarer_side
from gpexp.orthant.compiled.quadrature import TOLERANCE
from gpexp.orthant.estimate import Estimate, flip
from gpexp.orthant.exact import small
from gpexp.orthant.exact.plane import Polygon, polygon
from gpexp.orthant.gradients.faces import from_faces
from gpexp.orthant.gradients.gradient import scaled


class SolvedChain(NamedTuple):
    """A chain is solved as soon as it is found: only then is it known that it needs no sampler."""

    estimate: Estimate
    is_outside: bool


Integrable = Box | Polygon
Part = Integrable | SolvedChain

_ILL_CONDITIONED = 1e-5  # a determinant below which the rounding of the correlations may show
_PARALLEL = 1 - 32 * EPSILON  # a correlation, beyond which a polygon cannot tell its sides apart
_DOUBTFUL = 1e-2


def split(box: Box, *, chains: bool = False) -> tuple[list[Part], Box | None, list[Indices]]:
    """The independent groups that have an exact answer; the rest; and where the variables of each stand.

    Markov chains count only on request, since their recursion gives no gradient.
    """
    everywhere = [np.arange(len(box))]
    if len(box) <= 2 or box.correlation[0].all():
        part = _as_part(box, chains)
        return ([], box, everywhere) if part is None else ([part], None, everywhere)
    count, labels = connected_components(box.correlation != 0, directed=False)
    groups = [np.flatnonzero(labels == label) for label in range(count)]
    parts = [_as_part(box if count == 1 else box.select(group), chains) for group in groups]
    found = [(part, group) for part, group in zip(parts, groups, strict=True) if part is not None]
    if not found:
        return [], box, everywhere
    found.sort(key=lambda pair: isinstance(pair[0], SolvedChain))  # the last part names the method
    exact, places = [part for part, _ in found], [group for _, group in found]
    rest = np.flatnonzero(np.array([part is None for part in parts])[labels])
    return (exact, box.select(rest), [*places, rest]) if len(rest) else (exact, None, places)


def solve(part: Part, *, outside: bool, gradient: bool) -> Estimate:
    if isinstance(part, SolvedChain):
        return part.estimate if outside == part.is_outside else flip(part.estimate)
    estimate, is_outside = _with_error(_log_inside, part), False
    if estimate.log_probability > small.NEAR_ONE:
        estimate, is_outside = _with_error(_log_outside, part), True
    if gradient and isinstance(part, Box):
        slopes = from_faces(part, estimate.log_probability)
        estimate = replace(estimate, gradient=scaled(slopes, -1) if is_outside else slopes)
    return estimate if outside == is_outside else flip(estimate)


def _as_part(box: Box, chains: bool) -> Part | None:
    if len(box) > 2 and (flat := polygon(box)) and not len(first_copies(box.correlation, _PARALLEL)[0]):
        return flat
    if len(box) <= small.MOST_VARIABLES:
        return box
    chain = chain_of_correlation(box.correlation) if chains else None
    solved = chain and rarer_side(chain, box.lower, box.upper, box.width)
    return SolvedChain(*solved) if solved else None


def _with_error(integral: Callable[[Integrable], float], part: Integrable) -> Estimate:
    """The error is the quadrature's, and what the last digit of the correlations is worth."""
    log_p = integral(part)
    if log_p == -math.inf:
        return Estimate(log_p, 0.0)
    nudged = _nudged(part)
    moved = 0.0 if nudged is None else abs(integral(nudged) - log_p)
    doubt = "cov is so nearly singular that the answer depends on its rounding" if moved > _DOUBTFUL else ""
    return Estimate(log_p, TOLERANCE + 1e-13 * abs(log_p) + moved, message=doubt)


def _nudged(part: Integrable) -> Integrable | None:
    if isinstance(part, Polygon):
        return part.nudged()
    a, b, c = (part.correlation.item(i, j) if j < len(part) else 0.0 for i, j in ((0, 1), (0, 2), (1, 2)))
    if 1 + 2 * a * b * c - a * a - b * b - c * c > _ILL_CONDITIONED:
        return None
    correlation = part.correlation * (1 - 2 * EPSILON)
    np.fill_diagonal(correlation, 1)
    return replace(part, correlation=correlation)


def _log_inside(part: Integrable) -> float:
    return part.log_inside() if isinstance(part, Polygon) else float(small.log_inside(part))


def _log_outside(part: Integrable) -> float:
    return part.log_outside() if isinstance(part, Polygon) else float(small.log_outside(part))
