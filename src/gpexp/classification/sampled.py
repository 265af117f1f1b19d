"""The exact posterior, held as weighted draws of z.

Given z the latent function is an ordinary regression, so one run of the orthant sampler serves all test
points: the slides' ratio of integrals is the weighted mean of Φ(·) over the particles.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, cholesky, solve_triangular
from scipy.special import logsumexp, ndtr

from gpexp.checks import Array, Indices
from gpexp.classification.model import Fit, Model
from gpexp.orthant.estimators.auto import best_proposal
from gpexp.orthant.estimators.integ import GaussianPoints, reject_and_refill
from gpexp.orthant.estimators.smc import Pilot, best_twist, fit_for_sampling
from gpexp.orthant.sampling.proposal import GROUPS, Proposal, pool

_QUANTILES = 512  # that stand for the particles when an interval is sought
_BISECTIONS = 40


@dataclass(frozen=True)
class SampledPosterior:
    intercept: float
    factor: Array  # of K + I
    whitened: Array  # factor⁻¹(z − intercept), a particle a column
    weights: Array  # summing to 1
    starts: np.ndarray  # where each independent group of particles begins

    @classmethod
    def of(cls, model: Model, groups: Iterable[tuple[Array, Array]]) -> "SampledPosterior":
        """Each group is its draws of z − intercept, as columns, and their log weights."""
        factor = cholesky(model.K + np.eye(len(model.K)), lower=True, overwrite_a=True)
        parts = [(solve_triangular(factor, z, lower=True, check_finite=False), logs) for z, logs in groups]
        whitened, logs = (np.hstack(column) for column in zip(*parts, strict=True))
        starts = np.cumsum([0] + [len(part[1]) for part in parts[:-1]])
        return cls(model.intercept, factor, whitened, np.exp(logs - logsumexp(logs)), starts)

    def _given_particles(self, cross: Array, prior: Array) -> tuple[Array, Array]:
        """The latent mean for each test point and particle, and the variance, which they all share."""
        projected = solve_triangular(self.factor, cross.T, lower=True, check_finite=False).T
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
        shares = np.add.reduceat(self.weights, self.starts)
        with np.errstate(divide="ignore", invalid="ignore"):  # one group alone says nothing of the error
            error = np.sqrt(np.sum(deviations**2, axis=1) / (1 - shares @ shares))
        return probability, error

    def interval(self, cross: Array, prior: Array, level: float) -> tuple[Array, Array]:
        means, variance = self._given_particles(cross, prior)
        tails = np.array([1 - level, 1 + level]) / 2
        lower, upper = ndtr(self._latent_quantiles(means, np.sqrt(variance), tails))
        return lower, upper

    def draws(self, cross: Array, prior: Array, noise: Array) -> Array:
        """Equally weighted draws of the latent value, a column for each standard normal in `noise`."""
        means, variance = self._given_particles(cross, prior)
        return means[:, evenly_chosen(self.weights, len(noise))] + np.sqrt(variance) * noise

    def _latent_quantiles(self, means: Array, sd: Array, tails: Array) -> Array:
        """Of a mixture of normals, by bisection."""
        order = np.argsort(means, axis=1)
        grid = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
        centres = np.array(
            [np.interp(grid, np.cumsum(self.weights[o]), row[o]) for row, o in zip(means, order, strict=True)]
        )
        sd = np.maximum(sd, 1e-12)
        low, high = centres[:, :1] - 9 * sd, centres[:, -1:] + 9 * sd
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            below = ndtr((middle - centres) / sd).mean(axis=-1, keepdims=True) < tails[:, None, None]
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        return middle[..., 0]


def evenly_chosen(weights: Array, count: int) -> Indices:
    """`count` indices, each about as often as its weight asks: systematic resampling."""
    return np.searchsorted(np.cumsum(weights), (np.arange(count) + 0.5) / count * weights.sum())


def by_auto(model: Model, samples: int, rng: np.random.Generator) -> Fit:
    return _from_proposal(model, best_proposal(model.box(), Pilot(samples, rng)).proposal, samples, rng)


def by_smc(model: Model, samples: int, rng: np.random.Generator, count: int = GROUPS) -> Fit:
    """In `count` independent groups. One group makes the most of few samples, but has no error bar."""
    box = model.box()
    proposal = best_twist(box, fit_for_sampling(box), Pilot(samples, rng)).proposal
    return _from_proposal(model, proposal, samples, rng, count)


def _from_proposal(
    model: Model, proposal: Proposal, samples: int, rng: np.random.Generator, count: int = GROUPS
) -> Fit:
    rows = np.argsort(proposal.order)[: len(model.signs)]  # a common factor, if added, is left out
    units, summaries = (model.signs * model.scale)[:, None], []

    def groups() -> Iterable[tuple[Array, Array]]:
        for group in proposal.groups(samples, rng, count):
            summaries.append(group[:2])
            v = blas.dtrmm(1.0, proposal.factor.T, group.innovations.T, side=1).T + proposal.centre[:, None]
            yield units * v[rows], group.log_weights - logsumexp(group.log_weights) + group.log_probability

    posterior = SampledPosterior.of(model, groups())
    evidence = proposal.summarise(np.array(summaries), samples)
    return Fit(posterior, evidence.log_probability, evidence.standard_error, evidence.message)


def by_integ(model: Model, samples: int, rng: np.random.Generator) -> Fit:
    """Independent runs of INTEG; one that loses all its points counts as an estimate of 0."""
    box, size = model.box(), samples // GROUPS
    factor = (model.signs * model.scale)[:, None] * box.factor()
    groups, logs = [], np.full(GROUPS, -math.inf)
    for index in range(GROUPS):
        points = GaussianPoints(box, size, rng)
        if (estimate := reject_and_refill(points, len(box), size, rng)).status != "failed":
            logs[index] = estimate.log_probability
            groups.append((factor @ points.whitened().T, np.full(size, estimate.log_probability)))
    if not groups:
        raise ValueError(
            f"INTEG lost all its points in each of {GROUPS} runs; use method='auto' or more samples"
        )
    log_evidence, error = pool(logs)
    doubt = "few of INTEG's runs carry the weight, so its errors may be far larger than reported"
    return Fit(SampledPosterior.of(model, groups), log_evidence, error, doubt if error > 0.3 else "")
