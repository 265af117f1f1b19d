"""The exact posterior, held as weighted draws of z.

Given z the latent function is an ordinary regression, so one run of the orthant sampler serves all test
points: the slides' ratio of integrals is the weighted mean of Φ(·) over the particles.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.special import logsumexp, ndtr

from gpexp.checks import Array
from gpexp.latent.compact import CompactPosterior, from_any_draws, whitening
from gpexp.latent.mixture import Mixture
from gpexp.latent.model import Fit, Model
from gpexp.numerics.resampling import evenly_chosen
from gpexp.orthant.weighted import Weighted, weighted_draws


@dataclass(frozen=True)
class SampledPosterior(Mixture):
    """Particles in double precision: the few behind an interval, and those that release 0.1.0 pickled."""

    intercept: float
    root: Array  # of K + I
    whitened: Array  # root⁻¹(z − intercept), a particle a column
    weights: Array  # summing to 1
    starts: np.ndarray  # where each independent group of particles begins

    @classmethod
    def of(cls, model: Model, groups: Iterable[tuple[Array, Array]]) -> "SampledPosterior":
        """Each group is its draws of z − intercept, as columns, and their log weights."""
        root = cholesky(model.K + np.eye(len(model.K)), lower=True, overwrite_a=True)
        parts = [(solve_triangular(root, z, lower=True, check_finite=False), logs) for z, logs in groups]
        whitened, logs = (np.hstack(column) for column in zip(*parts, strict=True))
        starts = np.cumsum([0] + [len(part[1]) for part in parts[:-1]])
        return cls(model.intercept, root, whitened, np.exp(logs - logsumexp(logs)), starts)

    def _given_particles(self, cross: Array, prior: Array) -> tuple[Array, Array]:
        projected = solve_triangular(self.root, cross.T, lower=True, check_finite=False).T
        variance = np.maximum(prior - np.sum(projected**2, axis=1), 0)
        return self.intercept + projected @ self.whitened, variance[:, None]

    def latent(self, cross: Array, prior: Array) -> tuple[Array, Array]:
        means, variance = self._given_particles(cross, prior)
        mean = means @ self.weights
        return mean, variance[:, 0] + (means - mean[:, None]) ** 2 @ self.weights

    def probability(self, cross: Array, prior: Array) -> Array:
        means, variance = self._given_particles(cross, prior)
        return np.minimum(ndtr(means / np.sqrt(1 + variance)) @ self.weights, 1)

    def probability_and_error(self, cross: Array, prior: Array) -> tuple[Array, Array]:
        means, variance = self._given_particles(cross, prior)
        chances = ndtr(means / np.sqrt(1 + variance))
        probability = np.minimum(chances @ self.weights, 1)
        deviations = np.add.reduceat((chances - probability[:, None]) * self.weights, self.starts, axis=1)
        return probability, self._error(deviations)

    def draws(self, cross: Array, prior: Array, noise: Array) -> Array:
        """Equally weighted draws of the latent value, a column for each standard normal in `noise`."""
        means, variance = self._given_particles(cross, prior)
        return means[:, evenly_chosen(self.weights, len(noise), 0.5)] + np.sqrt(variance) * noise


def by_auto(model: Model, samples: int, rng: np.random.Generator) -> Fit:
    return _fit(model, weighted_draws(model.box(), "auto", samples, rng, _start(model)))


def by_smc(model: Model, samples: int, rng: np.random.Generator) -> Fit:
    return _fit(model, weighted_draws(model.box(), "smc", samples, rng, _start(model)))


def by_integ(model: Model, samples: int, rng: np.random.Generator) -> Fit:
    return _fit(model, weighted_draws(model.box(), "integ", samples, rng))


def in_one_group(model: Model, samples: int, rng: np.random.Generator) -> SampledPosterior:
    """That makes the most of few samples, but has no error bar."""
    found = weighted_draws(model.box(), "smc", samples, rng, _start(model), groups=1)
    return SampledPosterior.of(model, centred_z(model, found))


def centred_z(model: Model, found: Weighted) -> list[tuple[Array, Array]]:
    """Each group's draws of z − intercept, as columns, and their log weights."""
    units = (model.signs * model.scale)[:, None]
    return [(units * values, logs) for values, logs in found.values(len(units))]


def _start(model: Model) -> tuple[Array, Array] | None:
    """The model's sites on f, as sites on the variables of its box."""
    if not model.sites:
        return None
    precision, shift = model.sites
    to_z = model.scale / np.maximum(1 - precision, 1e-6)
    return precision * to_z * model.scale, shift * to_z * model.signs


def _fit(model: Model, found: Weighted) -> Fit:
    if found.is_white:
        root, units = whitening(model.K, found.order), (model.signs * model.scale)[found.order]
        mapping, shift = (
            solve_triangular(root, part, lower=True, overwrite_b=True, check_finite=False)
            for part in (units[:, None] * found.root, units * found.centre)
        )
        posterior = CompactPosterior.of(model.intercept, found.order, root, mapping, shift, found.groups)
    else:
        posterior = from_any_draws(model.intercept, model.K, centred_z(model, found))
    evidence = found.estimate
    return Fit(posterior, evidence.log_probability, evidence.standard_error, evidence.message)
