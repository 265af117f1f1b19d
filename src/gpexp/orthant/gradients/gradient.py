"""The derivatives of a log probability, and how those of several combine."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from gpexp.checks import Array, Indices


@dataclass(frozen=True, eq=False)
class Gradient:
    """The derivatives of a log probability. From `box_probabilities`, each has a leading batch axis.

    Parameters
    ----------
    mean, lower, upper : (N,) array
        By each entry of those arguments; 0 at an infinite limit.
    cov : (N, N) array
        The symmetric G for which a small change moves log P by the sum of Gᵢⱼ·dcovᵢⱼ over all i and j.
    mean_error : (N,) array
        The standard error of `mean`. A batch has NaN here: its gradient is exactly that of its value.

    Examples
    --------
    >>> gradient = gpexp.orthant_probability(np.eye(2), gradient=True).gradient
    >>> gradient.mean.round(3), gradient.cov.round(3).tolist()
    (array([0.798, 0.798]), [[0.0, 0.318], [0.318, 0.0]])
    """

    mean: Array
    cov: Array
    lower: Array
    upper: Array
    mean_error: Array


def filled(size: int, value: float) -> Gradient:
    return Gradient(**{f.name: np.full((size,) * (1 + (f.name == "cov")), value) for f in fields(Gradient)})


def scaled(gradient: Gradient, factor: float) -> Gradient:
    signed = (factor * part for part in (gradient.mean, gradient.cov, gradient.lower, gradient.upper))
    return Gradient(*signed, mean_error=abs(factor) * gradient.mean_error)  # type: ignore[misc]


def taken(gradient: Gradient, chosen: Indices) -> Gradient:
    cov, lower, upper = gradient.cov[np.ix_(chosen, chosen)], gradient.lower[chosen], gradient.upper[chosen]
    return Gradient(gradient.mean[chosen], cov, lower, upper, gradient.mean_error[chosen])


def added(size: int, terms: Sequence[tuple[Indices, Gradient]]) -> Gradient:
    """The sum of independent estimates, each for the variables at its places."""
    total = filled(size, 0.0)
    for places, term in terms:
        total.mean[places] += term.mean
        total.cov[np.ix_(places, places)] += term.cov
        total.lower[places] += term.lower
        total.upper[places] += term.upper
        total.mean_error[places] = np.hypot(total.mean_error[places], term.mean_error)
    return total
