"""The posterior of a kernel's parameters given pilot data, and its evidence, by tempered SMC.

The model is y = constant + GP + noise, with a flat prior on the constant. In units of each column's standard
deviation, the priors of the logarithms are normal: each lengthscale around √D, the variance around 1, and
the noise as a share of the variance around 0.03.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import brentq
from scipy.special import logsumexp, softmax
from scipy.stats import truncnorm

from gpexp.checks import Array
from gpexp.kernel_algebra import Shape
from gpexp.kernels import correlations
from gpexp.regression.problem import LEAST_NOISE

_PARTICLES = 256
_MOVES = 4
_SPREAD, _NOISE_SPREAD = 1.5, 3.5


class ParameterDraws(NamedTuple):
    """Equally weighted draws, in the user's units."""

    lengthscales: Array  # a row for each draw
    variances: Array
    noise_variances: Array
    log_evidence: float


def fit(shape: Shape, X: Array, y: Array, rng: np.random.Generator) -> ParameterDraws:
    x_unit, y_unit = X.std(axis=0), y.std()
    likelihood = _Likelihood(shape, (X - X.mean(axis=0)) / x_unit, (y - y.mean()) / y_unit)
    dimension = X.shape[1]
    centre = np.log([*[math.sqrt(dimension)] * dimension, 1, 0.03])
    spread = np.array([*[_SPREAD] * (dimension + 1), _NOISE_SPREAD])
    least = np.array([*[-4.0] * (dimension + 1), (math.log(10 * LEAST_NOISE) - centre[-1]) / _NOISE_SPREAD])
    prior = truncnorm(least, 8, centre, spread)

    particles = prior.rvs((_PARTICLES, len(centre)), random_state=rng)
    fits, temperature, log_evidence = np.array([likelihood(row) for row in particles]), 0.0, 0.0
    while temperature < 1:
        step = _next_step(fits, 1 - temperature)
        temperature = 1.0 if step == 1 - temperature else temperature + step
        log_evidence += logsumexp(step * fits) - math.log(_PARTICLES)
        places = (rng.random() + np.arange(_PARTICLES)) / _PARTICLES
        chosen = np.minimum(np.searchsorted(np.cumsum(softmax(step * fits)), places), _PARTICLES - 1)
        particles, fits = particles[chosen], fits[chosen]
        for move in range((_MOVES + dimension // 2) * (2 if temperature == 1 else 1)):
            proposals, log_ratio = _propose(particles, rng, independent=move % 2 == 0)
            log_ratio += prior.logpdf(proposals).sum(axis=1) - prior.logpdf(particles).sum(axis=1)
            allowed = np.isfinite(log_ratio)
            proposed = np.array(
                [likelihood(row) if ok else -np.inf for row, ok in zip(proposals, allowed, strict=True)]
            )
            accepted = np.log(rng.random(_PARTICLES)) < log_ratio + temperature * (proposed - fits)
            particles[accepted], fits[accepted] = proposals[accepted], proposed[accepted]

    values = np.exp(particles)
    variances = values[:, -2] * y_unit**2
    log_evidence -= (len(y) - 1) * math.log(y_unit)
    return ParameterDraws(values[:, :-2] * x_unit, variances, variances * values[:, -1], log_evidence)


class _Likelihood:
    def __init__(self, shape: Shape, X: Array, y: Array) -> None:
        self.shape, self.X, self.columns = shape, X, np.column_stack([np.ones_like(y), y])

    def __call__(self, logs: Array) -> float:
        """With the constant integrated out."""
        scaled = self.X * np.exp(-logs[:-2])
        matrix = correlations(self.shape, scaled, scaled).T
        np.fill_diagonal(matrix, 1 + math.exp(logs[-1]))
        root, failed = lapack.dpotrf(matrix, lower=True, clean=False, overwrite_a=True)
        if failed:
            return -math.inf
        ones, y = lapack.dtrtrs(root, self.columns, lower=True)[0].T
        residual = y - ones * (ones @ y) / (ones @ ones)
        log_determinant = 2 * np.log(root.diagonal()).sum() + math.log(ones @ ones)
        log_determinant += (len(y) - 1) * (logs[-2] + math.log(2 * math.pi))
        return -0.5 * (log_determinant + residual @ residual * math.exp(-logs[-2]))


def _next_step(fits: Array, remaining: float) -> float:
    """The rise in temperature that leaves half of the particles effective."""

    def excess(log_step: float) -> float:
        return 1 / np.sum(softmax(math.exp(log_step) * fits) ** 2) - np.isfinite(fits).sum() / 2

    return (
        remaining if excess(math.log(remaining)) >= 0 else math.exp(brentq(excess, -60, math.log(remaining)))
    )


def _propose(particles: Array, rng: np.random.Generator, *, independent: bool) -> tuple[Array, Array]:
    """From a normal fitted to the particles, or by a random step; and the log ratio of the two directions."""
    mean, count = particles.mean(axis=0), particles.shape[1]
    root = np.linalg.cholesky(np.cov(particles.T) + 1e-8 * np.eye(count))
    z = rng.standard_normal(particles.shape)
    if not independent:
        return particles + 1.7 / math.sqrt(count) * z @ root.T, np.zeros(len(particles))
    current = np.linalg.solve(root, (particles - mean).T)
    return mean + z @ root.T, 0.5 * (np.sum(z**2, axis=1) - np.sum(current**2, axis=0))
