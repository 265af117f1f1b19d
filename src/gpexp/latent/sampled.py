"""The exact posterior, held as weighted draws of z.

Given z the latent function is an ordinary regression, so one run of the orthant sampler serves all test
points: the slides' ratio of integrals is the weighted mean of Φ(·) over the particles.
"""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, cholesky, solve_triangular
from scipy.special import logsumexp, ndtr

from gpexp import progress
from gpexp.checks import Array
from gpexp.latent.compact import CompactPosterior, from_any_draws, whitening
from gpexp.latent.mixture import Mixture, evenly_chosen
from gpexp.latent.model import Fit, Model
from gpexp.orthant.estimators.auto import best_proposal
from gpexp.orthant.estimators.integ import GaussianPoints, reject_and_refill
from gpexp.orthant.estimators.smc import Candidate, Pilot, best_twist, fit_for_sampling
from gpexp.orthant.sampling.groups import GROUPS, pool
from gpexp.orthant.sampling.proposal import Proposal
from gpexp.orthant.sampling.sites import Sites, fit_sites
from gpexp.orthant.sampling.sweeps import Group

_GOOD_TWIST = 2.0  # the variance of the log evidence, times the samples


@dataclass(frozen=True)
class SampledPosterior(Mixture):
    """Particles in double precision: the few behind an interval, and those that release 0.1.0 pickled."""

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
        return probability, self._error(deviations)

    def draws(self, cross: Array, prior: Array, noise: Array) -> Array:
        """Equally weighted draws of the latent value, a column for each standard normal in `noise`."""
        means, variance = self._given_particles(cross, prior)
        return means[:, evenly_chosen(self.weights, len(noise))] + np.sqrt(variance) * noise


def by_auto(model: Model, samples: int, rng: np.random.Generator) -> Fit:
    """With sites from the search, their twist is tried first; the other proposals seldom beat it."""
    best = None
    if model.sites:
        with suppress(FloatingPointError):
            best = _twisted(model, samples, rng)
    if best is None or best.variance > _GOOD_TWIST:
        best = best_proposal(model.box(), Pilot(samples, rng))
    return _from_candidate(model, best, samples, rng)


def by_smc(model: Model, samples: int, rng: np.random.Generator) -> Fit:
    return _from_candidate(model, _twisted(model, samples, rng), samples, rng)


def in_one_group(model: Model, samples: int, rng: np.random.Generator) -> SampledPosterior:
    """That makes the most of few samples, but has no error bar."""
    proposal = _twisted(model, samples, rng).proposal
    groups = proposal.groups(samples, rng, 1)
    return SampledPosterior.of(model, ((_centred_z(model, proposal, g), _log_weights(g)) for g in groups))


def _twisted(model: Model, samples: int, rng: np.random.Generator) -> Candidate:
    box = model.box()
    if not model.sites:
        return best_twist(box, fit_for_sampling(box), Pilot(samples, rng))
    precision, shift = model.sites
    to_z, unused = model.scale / np.maximum(1 - precision, 1e-6), np.zeros(len(box))
    start = Sites(precision * to_z * model.scale, unused, shift * to_z * model.signs, unused, unused, 0, True)
    return best_twist(box, fit_sites(box, 0.1, start=start).capped(), Pilot(samples, rng))


def _log_weights(group: Group) -> Array:
    top = group.log_weights.max()
    return group.log_weights - top - np.log(np.exp(group.log_weights - top).sum()) + group.log_probability


def _centred_z(model: Model, proposal: Proposal, group: Group) -> Array:
    rows = np.argsort(proposal.order)[: len(model.signs)]  # a common factor, if added, is left out
    v = blas.dtrmm(1.0, proposal.factor.T, group.innovations.T, side=1).T + proposal.centre[:, None]
    return (model.signs * model.scale)[:, None] * v[rows]


def _from_candidate(model: Model, candidate: Candidate, samples: int, rng: np.random.Generator) -> Fit:
    """A twist leaves the innovations nearly white, and so fit for single precision as they are."""
    proposal, summaries, groups = candidate.proposal, [], []
    is_twisted = candidate.strength > 0
    for group in proposal.groups(samples, rng):
        summaries.append(group[:2])
        columns = group.innovations.astype(np.float32) if is_twisted else _centred_z(model, proposal, group)
        groups.append((columns, _log_weights(group)))
    evidence = proposal.summarise(np.array(summaries), samples)
    if is_twisted:
        order = proposal.order
        factor, units = whitening(model.K, order), (model.signs * model.scale)[order]
        mapping, shift = (
            solve_triangular(factor, part, lower=True, overwrite_b=True, check_finite=False)
            for part in (units[:, None] * proposal.factor, units * proposal.centre)
        )
        posterior = CompactPosterior.of(model.intercept, order, factor, mapping, shift, groups)
    else:
        posterior = from_any_draws(model.intercept, model.K, groups)
    return Fit(posterior, evidence.log_probability, evidence.standard_error, evidence.message)


def by_integ(model: Model, samples: int, rng: np.random.Generator) -> Fit:
    """Independent runs of INTEG; one that loses all its points counts as an estimate of 0."""
    box, size = model.box(), samples // GROUPS
    factor = (model.signs * model.scale)[:, None] * box.factor()
    groups, logs = [], np.full(GROUPS, -math.inf)
    for index in progress.steps(f"{samples:,} samples", range(GROUPS)):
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
    posterior = from_any_draws(model.intercept, model.K, groups)
    return Fit(posterior, log_evidence, error, doubt if error > 0.3 else "")
