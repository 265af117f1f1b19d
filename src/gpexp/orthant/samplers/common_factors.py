"""A few common factors that explain most of a dense matrix's correlations.

A sampler that draws them first has weights that depend mostly on a few coordinates, which quasi-Monte Carlo
integrates almost exactly. Each factor is a noisy linear function of the variables, so it is valid whether or
not a factor model holds.
"""

import math

import numpy as np
from scipy.special import softmax

from gpexp.checks import Array
from gpexp.orthant.box import Box
from gpexp.orthant.ep import Sites

_MOST_UNEXPLAINED_BY_ONE, _MOST_UNEXPLAINED = 0.05, 0.3  # of the squared correlations
_SOUGHT, _ROUNDS, _MOST_FACTORS = 24, 5, 13  # Sobol points integrate no more factors almost exactly
_GAP = 1.35  # the least ratio of the last factor's eigenvalue to the next
_FLAT = 2.0  # the most by which the rest may fall among those sought; a smooth field's keep falling
_NOISE = 10.0  # the largest eigenvalue that is taken for noise where too few follow it to show that
_STRENGTHS, _MOST_FROM_TAIL = (0.45, 0.3, 0.15, 0.05), 3e-4  # the latter of the weights' mean square


def with_factors(box: Box, loadings: Array) -> Box:
    """With the factors as further variables, last, that have no limits."""
    count = loadings.shape[1]
    matrix, far = np.block([[box.correlation, loadings], [loadings.T, np.eye(count)]]), np.full(count, np.inf)
    return Box(matrix, np.r_[box.lower, -far], np.r_[box.upper, far], np.r_[box.width, far])


def one_factor(correlation: Array) -> Array | None:
    """Its correlations with the variables, as a column. Where one factor is all, it is the fixed point."""
    loadings = 0.7 * correlation[np.einsum("ij,ij->i", correlation, correlation).argmax()]
    for _ in range(30):
        weights = loadings / np.maximum(1 - loadings**2, 1e-12)
        covariance = correlation @ weights
        previous, loadings = loadings, covariance / math.sqrt(weights @ (covariance + loadings) + 1)
        if np.abs(np.arctanh(loadings * (1 - 1e-12)) - np.arctanh(previous * (1 - 1e-12))).max() < 1e-4:
            break
    return (
        loadings[:, None] if _unexplained(correlation, loadings[:, None]) < _MOST_UNEXPLAINED_BY_ONE else None
    )


def several_factors(correlation: Array) -> Array | None:
    """Those that stand clear of the noise: factor analysis, with a step of subspace iteration a round."""
    size = len(correlation)
    if (sought := min(_SOUGHT, size // 3)) < 3:
        return None
    own_sd, basis = np.ones((size, 1)), correlation[:, np.linspace(0, size - 1, sought).astype(int)]
    for _ in range(_ROUNDS):
        basis = np.linalg.qr(basis / own_sd)[0] / own_sd
        image = correlation @ basis
        values, turn = (part[..., ::-1] for part in np.linalg.eigh(basis.T @ image))
        basis, count = image @ turn, _before_gap(values)
        if not count:
            return None
        loadings = basis[:, :count] * np.sqrt(values[:count] - 1) / values[:count]
        own_sd = np.sqrt(np.maximum(1 - np.sum(loadings**2, axis=1, keepdims=True), 1e-4))
    last = 3 * sought // 4
    is_flat = values[count] < min(_FLAT * max(values[last], 1), _NOISE if 2 * count > last else math.inf)
    return (
        loadings
        if is_flat and count <= _MOST_FACTORS and _unexplained(correlation, loadings) < _MOST_UNEXPLAINED
        else None
    )


def _before_gap(values: Array) -> int:
    """How many eigenvalues stand before the last clear gap. The smallest few have not converged."""
    values = np.maximum(values[: 3 * len(values) // 4 + 1], 1)
    return int(np.flatnonzero(values[:-1] > _GAP * values[1:]).max(initial=-1)) + 1


def safe_strength(box: Box, sites: Sites) -> float:
    """The strongest sites that leave the factors' weights a light tail, which a tuning run would not see.

    Along the direction in which the limits push, the truth is the prior times a wall on one side. The wall is
    taken to be Gumbel's, with EP's slope and curvature, and the far side is compared with the proposal.
    """
    direction = box.correlation @ sites.slope
    if (push := math.sqrt(abs(float(sites.slope @ direction)))) < 1e-3:
        return _STRENGTHS[0]
    squares = (direction / push) ** 2
    softness = push / max(float(sites.precision @ squares), 1e-9)
    z = np.linspace(-5, 5.2, 200)  # as far as a run's samples reach
    for strength in _STRENGTHS:
        t = z / math.sqrt(1 + strength * sites.precision @ squares)
        truth = softmax(-((push + t) ** 2) / 2 - push * softness * np.expm1(np.minimum(-t / softness, 50)))
        from_mean = z - truth @ z
        if np.sum(truth**2 / softmax(-(from_mean**2) / 2), where=from_mean > 2.5) < _MOST_FROM_TAIL:
            return strength
    return 0.0


def _unexplained(correlation: Array, loadings: Array) -> float:
    """The share of the squares off the diagonal."""
    common = np.sum(loadings**2, axis=1)
    explained = 2 * (np.vdot(loadings, correlation @ loadings) - common.sum())
    explained -= np.sum((loadings.T @ loadings) ** 2) - common @ common
    return float(1 - explained / max(np.vdot(correlation, correlation) - len(common), 1e-300))
