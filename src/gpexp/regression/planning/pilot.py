"""The posterior of a kernel's parameters given pilot data, and its evidence, by tempered SMC.

The model is y = constant + GP + noise, with a flat prior on the constant. A particle holds the logarithms of
the lengthscales, the variance and, unless it is known, the noise. Units are the columns' standard deviations.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal, multivariate_t

from gpexp.checks import Array
from gpexp.kernels.standard import Stationary
from gpexp.regression.problem import LEAST_NOISE

_PARTICLES = 256  # which leave six beyond each end of a 95% interval
_MOVES = 4  # of each particle in a round, and more with many inputs
_MOST_ROWS_FROM_PRIOR = 120  # with more, tempering all the way from the prior is too dear
_JITTER = 10 * LEAST_NOISE  # relative to the kernel's variance; it is added to any noise
# Chosen on the tuning sets of benchmarks/pilots.py.
_REACH, _SHARED_SPREAD, _OWN_SPREAD, _VARIANCE_SPREAD, _NOISE_SHAPE = 2.0, 1.0, 0.6, 1.5, 0.5


class ParameterDraws(NamedTuple):
    """Equally weighted draws, in the user's units."""

    lengthscales: Array  # a row for each draw
    variances: Array
    noise_variances: Array
    log_evidence: float
    kurtosis: float  # of the standardised leave-one-out residuals, at the posterior median


def fit(
    shape: Stationary, X: Array, y: Array, rng: np.random.Generator, noise_variance: float | None = None
) -> ParameterDraws:
    x_unit, y_unit, dimension = X.std(axis=0), y.std(), X.shape[1]
    known = None if noise_variance is None else noise_variance / y_unit**2
    likelihood = _Likelihood(shape, (X - X.mean(axis=0)) / x_unit, (y - y.mean()) / y_unit, known)
    prior = _Prior(dimension, has_noise=known is None)

    def log_posterior(logs: Array) -> Array:
        return likelihood(logs) + prior.log_density(logs)

    # A large pilot's likelihood is dear, but its posterior is nearly normal, and tempering may start there.
    is_large = len(y) > _MOST_ROWS_FROM_PRIOR
    start = _Laplace(log_posterior, prior, rng) if is_large else prior
    count, moves = (_PARTICLES // 2, 1) if is_large else (_PARTICLES, _MOVES + dimension // 3)

    particles = start.draw(count, rng)
    fits, temperature, log_evidence = log_posterior(particles) - start.log_density(particles), 0.0, 0.0
    while temperature < 1:
        step = _next_step(fits, 1 - temperature)
        temperature = 1.0 if step == 1 - temperature else temperature + step
        log_evidence += logsumexp(step * fits) - math.log(count)
        places = (rng.random() + np.arange(count)) / count
        chosen = np.minimum(np.searchsorted(np.cumsum(softmax(step * fits)), places), count - 1)
        particles, fits = particles[chosen], fits[chosen]
        for move in range(moves * (2 if temperature == 1 else 1)):
            proposals, log_ratio = _propose(particles, rng, independent=move % 2 == 0)
            densities = start.log_density(proposals)
            log_ratio += densities - start.log_density(particles)
            proposed = log_posterior(proposals) - densities
            accepted = np.log(rng.random(count)) < log_ratio + temperature * (proposed - fits)
            particles[accepted], fits[accepted] = proposals[accepted], proposed[accepted]

    lengthscales, variances, noises = likelihood.parameters(rng.permutation(particles))
    return ParameterDraws(
        lengthscales * x_unit,
        variances * y_unit**2,
        variances * noises * y_unit**2,
        log_evidence - (len(y) - 1) * math.log(y_unit),
        likelihood.kurtosis(np.median(particles, axis=0)),
    )


class _Prior:
    """The lengthscales share a multiplier, and the noise has a gamma law, so it is seldom tiny.

    With free lengthscales, and a noise as likely to be 0.1% as 50%, a pilot's noise is taken for signal.
    """

    def __init__(self, dimension: int, *, has_noise: bool) -> None:
        cov = np.diag([*[_OWN_SPREAD**2] * dimension, _VARIANCE_SPREAD**2])
        cov[:-1, :-1] += _SHARED_SPREAD**2
        self.normal = multivariate_normal(np.log([*[_REACH * math.sqrt(dimension)] * dimension, 1]), cov)
        self.dimension, self.has_noise = dimension, has_noise

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        logs = self.normal.rvs(count, random_state=rng)
        return np.c_[logs, np.log(rng.gamma(_NOISE_SHAPE, size=count))] if self.has_noise else logs

    def log_density(self, logs: Array) -> Array:
        if not self.has_noise:
            return self.normal.logpdf(logs)
        noise = _NOISE_SHAPE * logs[:, -1] - np.exp(logs[:, -1]) - math.lgamma(_NOISE_SHAPE)
        return self.normal.logpdf(logs[:, :-1]) + noise


class _Laplace:
    """A t law about the posterior's mode, with its curvature. Differences take steps well above rounding."""

    def __init__(
        self, log_posterior: Callable[[Array], Array], prior: _Prior, rng: np.random.Generator
    ) -> None:
        tries = prior.draw(32, rng)
        tries[:, : prior.dimension] -= np.linspace(0, 6, 32)[:, None]  # fine detail may be passing for noise
        eye = np.eye(tries.shape[1])

        def loss(logs: Array) -> tuple[float, Array]:
            values = -log_posterior(np.vstack([logs, logs + 1e-3 * eye]))
            return values[0], (values[1:] - values[0]) / 1e-3

        best, options = tries[log_posterior(tries).argmax()], {"gtol": 0.3, "maxfun": 60, "maxls": 5}
        mode = minimize(loss, best, jac=True, bounds=[(-25, 20)] * len(eye), options=options).x
        moves = np.vstack([0 * mode, 0.05 * eye])
        left, right = np.tril_indices(len(moves))
        values = np.empty((len(moves), len(moves)))
        values[left, right] = values[right, left] = log_posterior(mode + moves[left] + moves[right])
        curvatures, axes = np.linalg.eigh(
            (values[:1, 1:] + values[1:, :1] - values[1:, 1:] - values[0, 0]) / 0.05**2
        )
        self.law = multivariate_t(mode, axes / np.maximum(curvatures, 0.25) @ axes.T, df=10)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        return self.law.rvs(count, random_state=rng)

    def log_density(self, logs: Array) -> Array:
        return self.law.logpdf(logs)


class _Likelihood:
    def __init__(self, shape: Stationary, X: Array, y: Array, noise: float | None) -> None:
        self.shape, self.y, self.noise = shape, y, noise
        left, right = np.tril_indices(len(y), -1)
        self.gaps, self.places = np.square(X[left] - X[right]).T, left * (len(y) + 2) + right

    def parameters(self, logs: Array) -> tuple[Array, Array, Array]:
        """Lengthscales, variances, and noises relative to those."""
        values, dimension = np.exp(logs), len(self.gaps)
        noise = values[:, -1] if self.noise is None else self.noise
        return values[:, :dimension], values[:, dimension], noise / values[:, dimension] + _JITTER

    def __call__(self, logs: Array) -> Array:
        """For each particle, with the constant integrated out."""
        step = 1 + 2**16 // len(self.y) ** 2  # so many matrices stay in cache
        return np.concatenate([self._at(logs[start : start + step]) for start in range(0, len(logs), step)])

    def _at(self, logs: Array) -> Array:
        roots, n, variances = self._roots(logs), len(self.y), self.parameters(logs)[1]
        ones, y = roots[:, n, :n], roots[:, n + 1, :n]
        norms = np.sum(ones**2, axis=1)
        residuals = y - ones * (np.sum(ones * y, axis=1) / norms)[:, None]
        log_determinants = 2 * np.log(np.einsum("pii->pi", roots)[:, :n]).sum(axis=1) + np.log(norms)
        log_determinants += (n - 1) * np.log(2 * math.pi * variances)
        return -0.5 * (log_determinants + np.sum(residuals**2, axis=1) / variances)

    def _roots(self, logs: Array) -> Array:
        """Cholesky roots L, with two more rows that come out as L⁻¹1 and L⁻¹y."""
        (lengthscales, _, noises), n = self.parameters(logs), len(self.y)
        flat = np.zeros((len(logs), (n + 2) ** 2))
        flat[:, self.places] = self.shape._correlation(lengthscales**-2 @ self.gaps)
        flat[:, :: n + 3] = 1 + noises[:, None]
        matrices = flat.reshape(-1, n + 2, n + 2)
        matrices[:, n, :n], matrices[:, n + 1, :n] = 1, self.y
        matrices[:, n, n] = matrices[:, n + 1, n + 1] = 1e30
        return np.linalg.cholesky(matrices)

    def kurtosis(self, logs: Array) -> float:
        whitener = np.linalg.inv(self._roots(logs[None])[0, :-2, :-2])
        ones = whitener.sum(axis=1)
        contrasts = whitener - np.outer(ones, ones @ whitener) / (ones @ ones)
        squares = (contrasts.T @ (contrasts @ self.y)) ** 2 / np.sum(contrasts**2, axis=0)
        return float(np.mean(squares**2) / np.mean(squares) ** 2)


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
