"""Boxes with exact answers; all but one are orthants.

Each is a fixed function of its dimension, and each is the leading block of its larger versions. So the
exact answers come for every leading block at once, and with them the conditional probabilities Pᵢ
that the error formula of Atiya (2011) asks for.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, log_ndtr, logsumexp, ndtr

from gpexp.checks import Array

# The slides give log P = −16.8587 for a 20-dimensional example, but not its covariance. One factor with
# alternating loadings of this size has that value and stands in for it.
_STAND_IN_LOADING = 5.6079
MARKOV_VARIANCE, MARKOV_LENGTHSCALE, MARKOV_SPACING = 25.0, 2.0, 0.1  # as in a confident classifier
_FAMILYWISE_CORRELATION, _FAMILYWISE_LIMIT = 0.9, 5.0  # they leave 1 − P tiny
_FIRST_GROUP = 5  # the rank is about N over this
_GRID = np.linspace(-10, 10, 501) * math.sqrt(MARKOV_VARIANCE)  # a fraction of a step's deviation apart


class Problem(NamedTuple):
    """The functions take the indices 1, …, N. All variables have the same limits."""

    covariance: Callable[[Array], Array]
    log_probabilities: Callable[[Array], Array]  # that v₁, …, vᵢ are inside, for each i
    limits: tuple[float, float] = (0, math.inf)


def covariance(problem: str, dimension: int) -> Array:
    return PROBLEMS[problem].covariance(np.arange(1.0, dimension + 1))


def log_probabilities(problem: str, dimension: int) -> Array:
    """Of the first 1, 2, … variables; the last entry is the problem's answer."""
    return PROBLEMS[problem].log_probabilities(np.arange(1.0, dimension + 1))


def _one_factor(loadings: Callable[[Array], Array]) -> Problem:
    """I + ddᵀ, for which P = ∫ φ(z) Π Φ(dᵢz) dz."""

    def exact(i: Array) -> Array:
        d = loadings(i)
        step = 0.5 / math.sqrt(1 + d @ d)  # half the least width that the integrand can have
        z = step * np.arange(-math.ceil(10 / step), math.ceil(10 / step) + 1)
        log_terms = math.log(step / math.sqrt(2 * math.pi)) - z**2 / 2
        result = np.empty(len(d))
        for index, loading in enumerate(d):
            log_terms += log_ndtr(loading * z)
            result[index] = logsumexp(log_terms)
        return result

    return Problem(lambda i: np.eye(len(i)) + np.outer(loadings(i), loadings(i)), exact)


def _up_down_covariance(i: Array) -> Array:
    """Of sᵢ(xᵢ₊₁ − xᵢ), for independent x."""
    signs = np.sign(np.sin(i**2))
    return np.outer(signs, signs) * (2 * np.eye(len(i)) - np.eye(len(i), k=1) - np.eye(len(i), k=-1))


def _up_down_exact(i: Array) -> Array:
    """The share of permutations with the pattern, counted by the rank of their last element."""
    by_rank, steps = np.ones(1), []
    for rises in np.sin(i**2) > 0:
        by_rank = np.r_[0, np.cumsum(by_rank)] if rises else np.r_[np.cumsum(by_rank[::-1])[::-1], 0]
        steps.append(math.log(by_rank.mean()))
        by_rank /= by_rank.sum()
    return np.cumsum(steps)


def _near_one_exact(i: Array) -> Array:
    """Given the common factor z, each variable leaves on its own. The chance of leaving is integrated."""
    z, step = np.linspace(-12, 12, 1201, retstep=True)
    centre, sd = math.sqrt(_FAMILYWISE_CORRELATION) * z, math.sqrt(1 - _FAMILYWISE_CORRELATION)
    leaves = ndtr((centre - _FAMILYWISE_LIMIT) / sd) + ndtr((-centre - _FAMILYWISE_LIMIT) / sd)
    log_stays = np.log1p(-np.minimum(leaves, 1 - 1e-16))
    return np.log1p(np.expm1(i[:, None] * log_stays) @ np.exp(-(z**2) / 2) * step / math.sqrt(2 * math.pi))


def _singular_covariance(i: Array) -> Array:
    """Of the differences yⱼ − xₖ between five independent x and more and more y: the rank is about N/5."""
    j, k = np.divmod(i - 1, _FIRST_GROUP)
    return np.equal.outer(j, j) + np.equal.outer(k, k).astype(float)


def _singular_exact(i: Array) -> Array:
    """Count orders: all x are below j of the y, and the next y is above the greatest of r of the x."""
    j, r = np.divmod(i, _FIRST_GROUP)
    whole = gammaln(_FIRST_GROUP + 1) + gammaln(j + 1) - gammaln(_FIRST_GROUP + j + 1)
    return whole + np.log1p(-(_FIRST_GROUP + 1) * r / (r + 1) / (_FIRST_GROUP + j + 1))


def markov_labels(i: Array) -> Array:
    return np.sign(np.sin(i / 7) + 0.5 * np.sin(i**2))


def _markov_covariance(i: Array) -> Array:
    """I + yyᵀ∘K: the evidence of a probit classifier with an exponential kernel on a line."""
    K = MARKOV_VARIANCE * np.exp(-np.abs(i[:, None] - i) * MARKOV_SPACING / MARKOV_LENGTHSCALE)
    return np.eye(len(i)) + np.outer(markov_labels(i), markov_labels(i)) * K


def _markov_filter(labels: Array) -> Iterator[tuple[float, Array]]:
    """On the grid: each label's probability given those before, and the law of f given it too."""
    belief, transition = np.exp(-(_GRID**2) / (2 * MARKOV_VARIANCE)), _markov_transition(MARKOV_SPACING)
    for label in labels:
        belief = belief / belief.sum() * ndtr(label * _GRID)
        yield belief.sum(), belief
        belief = transition @ belief


def _markov_transition(distance: float) -> Array:
    rho = math.exp(-distance / MARKOV_LENGTHSCALE)
    return np.exp(-((_GRID[:, None] - rho * _GRID) ** 2) / (2 * MARKOV_VARIANCE * (1 - rho**2)))


def _markov_exact(i: Array) -> Array:
    """The latent function is a Markov chain, so filter it on a grid."""
    return np.cumsum([math.log(chance) for chance, _ in _markov_filter(markov_labels(i))])


def markov_predictions(size: int) -> Array:
    """The posterior probability of a positive label halfway between each two points of markov_probit."""
    labels, half_step = markov_labels(np.arange(1.0, size + 1)), _markov_transition(MARKOV_SPACING / 2)
    from_left, from_right = (np.array([law for _, law in _markov_filter(y)]) for y in (labels, labels[::-1]))
    laws = (from_left[:-1] @ half_step.T) * (from_right[-2::-1] @ half_step.T)
    laws *= np.exp(_GRID**2 / (2 * MARKOV_VARIANCE))  # each side has counted the prior
    return laws @ ndtr(_GRID) / laws.sum(axis=1)


PROBLEMS = {
    "identity": Problem(lambda i: np.eye(len(i)), lambda i: -i * math.log(2)),
    "equicorrelated": Problem(lambda i: (np.eye(len(i)) + 1) / 2, lambda i: -np.log1p(i)),
    "one_factor": _one_factor(lambda i: 3 * np.sin(i**2)),
    "alternating": _one_factor(lambda i: _STAND_IN_LOADING * (-1) ** i),
    "random_walk": Problem(lambda i: np.minimum.outer(i, i), lambda i: np.cumsum(np.log1p(-0.5 / i))),
    "up_down": Problem(_up_down_covariance, _up_down_exact),
    "markov_probit": Problem(_markov_covariance, _markov_exact),
    "near_one": Problem(
        lambda i: _FAMILYWISE_CORRELATION + (1 - _FAMILYWISE_CORRELATION) * np.eye(len(i)),
        _near_one_exact,
        (-_FAMILYWISE_LIMIT, _FAMILYWISE_LIMIT),
    ),
    "singular": Problem(_singular_covariance, _singular_exact),
}
