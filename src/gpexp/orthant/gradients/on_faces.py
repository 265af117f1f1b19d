"""The gradient of log(1 − P) where exits are rare, from draws that are moved onto each face in turn.

P grows with a limit by the density there, times the chance that the other variables are then inside.
"""

import math
from collections.abc import Iterable

import numpy as np

from gpexp.checks import Array, Indices
from gpexp.numerics.jit import compiled
from gpexp.numerics.normal import LOG_ROOT_2PI
from gpexp.orthant.box import Box
from gpexp.orthant.gradients.gradient import Gradient
from gpexp.orthant.gradients.particles import widening


def from_draws(
    box: Box, variables: Indices, signs: Array, groups: Iterable[Array], log_outside: float
) -> Gradient:
    """Face f is where signs[f]·v[variables[f]] meets its limit. Each group has as many draws, one a row."""
    size, values = len(box), np.where(signs > 0, box.upper[variables], box.lower[variables])
    precision, faces = np.linalg.inv(box.correlation), np.arange(len(variables))
    shares, covariances = [], np.zeros((len(faces), size))
    for draws in groups:
        inside = _others_inside(box.correlation, box.lower, box.upper, variables, values, draws)
        shares.append(inside.mean(axis=0))
        inside = (inside - shares[-1]) / (len(draws) - 1)
        covariances += (inside.T @ draws) @ precision
        covariances[faces, variables] -= np.einsum("df,df->f", inside, draws[:, variables])
    share, count = np.mean(shares, axis=0), len(shares)
    scores = covariances / count  # E[Qv, if the others are inside], on each face
    scores[faces, variables] += share * values

    by_variable = np.zeros((size, len(faces)))
    by_variable[variables, faces] = signs * np.exp(-(values**2) / 2 - LOG_ROOT_2PI - log_outside)
    second, error = by_variable @ scores, np.linalg.norm((shares - share) @ by_variable.T, axis=0) / count
    unseen = np.abs(by_variable).sum(axis=1) / (count * len(draws))
    lower, upper = (-by_variable @ (share * (signs == side)) for side in (-1, 1))
    return Gradient(
        -lower - upper, (second + second.T) / 4, lower, upper, np.hypot(widening(count) * error, unseen)
    )


@compiled
def _others_inside(
    correlation: Array, lower: Array, upper: Array, variables: Indices, values: Array, draws: Array
) -> Array:
    inside, low, high = np.empty((len(draws), len(variables))), lower.copy(), upper.copy()
    for face, k in enumerate(variables):
        row, low[k], high[k] = correlation[k], -math.inf, math.inf
        for d in range(len(draws)):
            v, step, crossed = draws[d], values[face] - draws[d, k], 0
            for j in range(len(v)):
                moved = v[j] + step * row[j]
                crossed += (moved < low[j]) | (moved > high[j])
            inside[d, face] = crossed == 0
        low[k], high[k] = lower[k], upper[k]
    return inside
