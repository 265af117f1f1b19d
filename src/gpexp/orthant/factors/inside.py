"""The chance of the box as an integral over the factors, by importance sampling on Sobol points.

The integrand is log-concave, so it falls at least exponentially. Each axis of the proposal is the sinh of a
normal, which falls more slowly than that, so the weights are bounded. The proposal starts from EP's Gaussian.
That is too tight where many variables press on the same side, so pilots then move it to the true moments.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from gpexp.checks import EPSILON, Array
from gpexp.orthant.effort import Effort
from gpexp.orthant.estimate import Estimate
from gpexp.orthant.factors.fit import Fit
from gpexp.orthant.factors.model import Model
from gpexp.orthant.factors.points import in_groups
from gpexp.orthant.sampling.groups import summary

_GOOD_ENOUGH = 2e-4  # the standard error at which the default effort ends early
_DEFAULT_SAMPLES = 2**16
_LEAST_EFFECTIVE = 600  # samples, below which the default does not fall with size
_FIRST_PILOT, _FIRST_LOOK = 256, 1024
_LIGHTEST_TAILS, _HEAVIEST_TAILS = 0.05, 0.55  # the latter for one factor
_EFFECTIVE_PER_FACTOR = 25  # in a pilot that is believed
_SETTLED = 0.15  # the χ² distance by which such a pilot may still move the proposal
NO_WEIGHT = -1e100  # a log weight below this stands for a point outside
_ERROR_PER_VARIABLE = 2e-11  # of the special functions
_MOST_BLUR = 1e-2


class Sample(NamedTuple):
    points: Array  # the factors, one point a row
    white: Array  # the same, along the proposal's axes
    log_integrand: Array
    log_weights: Array

    @property
    def weights(self) -> Array:
        """Their sum is 1."""
        weights = np.exp(self.log_weights - self.log_weights.max())
        return weights / weights.sum()

    def summary(self) -> tuple[float, float]:
        """The log of the mean weight, and the weights' squared coefficient of variation."""
        weights = self.weights
        log_mean = self.log_weights.max() - math.log(weights.max() * len(weights))
        return float(log_mean), float(len(weights) * (weights @ weights) - 1)


@dataclass(frozen=True)
class FactorProposal:
    """f = centre + axes @ (spreads·z), where each z is the sinh of a normal times `tails`, rescaled."""

    model: Model
    centre: Array
    axes: Array  # orthonormal columns
    spreads: Array
    tails: float
    unevenness: float = 0.0  # of the weights, in the last pilot

    @classmethod
    def around(cls, model: Model, centre: Array, root: Array, tails: float) -> "FactorProposal":
        axes, spreads, _ = np.linalg.svd(root)
        return cls(model, centre, axes, np.clip(spreads, 1e-150, 1), tails)  # limits can only shrink a spread

    @property
    def root(self) -> Array:
        return self.axes * self.spreads

    def sample(self, uniform: Array) -> Sample:
        tails = np.maximum(self.tails * (1 - self.spreads**2) ** 0.25, _LIGHTEST_TAILS)
        normal, stretch = ndtri(uniform), 1 + 0.8 * tails**2  # the integrand's long tail may lie between axes
        white = np.sinh(tails * normal) * (stretch / tails)
        points = self.centre + white @ self.root.T
        logs = normal**2 / 2 + np.log(np.cosh(tails * normal) * (self.spreads * stretch))
        log_integrand = self.model.log_masses(points) - (points**2).sum(axis=1) / 2
        return Sample(points, white, log_integrand, log_integrand + logs.sum(axis=1))

    def estimate(self, samples: int, rng: np.random.Generator) -> Estimate:
        groups = in_groups(lambda uniform: self.sample(uniform).summary(), self.model.rank, samples, rng)
        return self.summarise(np.array(list(groups)), samples)

    def summarise(self, groups: Array, samples: int) -> Estimate:
        if (found := groups[:, 0] > NO_WEIGHT).sum() <= len(groups) // 2:
            return Estimate.failed("hardly any sample of the factors fell inside the box", samples=samples)
        groups = np.where(found[:, None], groups, [groups[found, 0].min() - 50, groups[found, 1].max()])
        blur = EPSILON * (1 + float(np.abs(self.centre).max())) / float(self.spreads.min())
        rounding = _ERROR_PER_VARIABLE * (len(self.model) + 50) + 1e-13 * abs(groups[:, 0].max()) + blur
        estimate = summary(groups, samples, math.hypot(self.unseen(samples), rounding))
        if blur > _MOST_BLUR and estimate.status != "failed":
            estimate = replace(estimate, message="the box is so thin that the answer depends on rounding")
        return replace(estimate, method="factors")

    def run(self, effort: Effort, rng: np.random.Generator, spent: int) -> Estimate:
        total = sample_total(effort, len(self.model))
        if effort.samples or effort.rtol:
            return effort.spend(lambda samples: self.estimate(samples, rng), total, spent)
        needed = min(_DEFAULT_SAMPLES, _LEAST_EFFECTIVE * (1 + self.unevenness))
        total = max(total, 2 ** math.ceil(math.log2(needed)))
        if self.unevenness < 1:  # the size is fixed beforehand, since stopping on a small error bar is biased
            error, spent = self.estimate(_FIRST_LOOK, rng).standard_error, spent + _FIRST_LOOK
            power = 1 if self.model.rank <= 3 else 2  # in few dimensions the error falls as 1/samples
            if (needed := _FIRST_LOOK * max(error / _GOOD_ENOUGH, 2) ** power) < total:
                total = 2 ** math.ceil(math.log2(needed))
        return replace(self.estimate(total, rng), samples=total + spent)

    def unseen(self, samples: int) -> float:
        """Groups agree too well about a step that lies beyond all their points, or between the same two."""
        cut, steepness = self._cliffs
        return min(cut, steepness / samples)

    @cached_property
    def _cliffs(self) -> tuple[float, float]:
        """The mass that the limits cut off, and how like a step the steepest is."""
        model = self.model
        spread = np.linalg.norm(model.loadings @ self.root, axis=1)
        sd = np.hypot(spread, model.noise)
        cut, share = -np.expm1(model.within(model.loadings @ self.centre, sd)[0]), (spread / sd) ** 2
        return float(share @ cut), float((share**2).max(where=cut > 1e-14, initial=0))


def sample_total(effort: Effort, size: int) -> int:
    """By default 65,536 samples, fewer past 2048 variables; under `rtol`, a budget that falls with size."""
    bits = (size - 1).bit_length()
    default = min(_DEFAULT_SAMPLES, 2 ** max(14, 27 - bits))
    return effort.total(default, budget=2 ** min(24, max(17, 32 - bits)))


def adapted(model: Model, start: Fit, total: int, rng: np.random.Generator) -> tuple[FactorProposal, int]:
    """The proposal, and the samples that its pilots took: at most half the total."""
    heaviest = _HEAVIEST_TAILS / model.rank**0.25
    proposal, spent, size = FactorProposal.around(model, start.centre, start.root, heaviest), 0, _FIRST_PILOT
    for _ in range(16):
        if spent + size > total // 2:
            break
        parts = list(in_groups(proposal.sample, model.rank, size, rng, count=2))
        pilot, spent = Sample(*map(np.concatenate, zip(*parts, strict=True))), spent + size
        unevenness = pilot.summary()[1]
        shift, root = _moved(pilot)
        distance = shift @ shift + np.sum((root @ root.T - np.eye(model.rank)) ** 2) / 2
        is_believed = size / (1 + unevenness) > _EFFECTIVE_PER_FACTOR * model.rank or unevenness < 0.3
        # The tails are as heavy as the integrand's departure from a Gaussian warrants.
        tails = heaviest
        if is_believed and distance < _SETTLED:
            tails = min(1.2 * (_misfit(pilot) / model.rank) ** 0.25, heaviest)
        centre, root = proposal.centre + proposal.root @ shift, proposal.root @ root
        proposal = replace(FactorProposal.around(model, centre, root, tails), unevenness=unevenness)
        if is_believed and distance < _SETTLED:
            break
        if not is_believed and spent + 2 * size <= total // 2 and size < 2**14:
            size *= 2
    return proposal, spent


def _misfit(pilot: Sample) -> float:
    """The variance of the log of the integrand over the proposal's Gaussian; infinite at a cliff."""
    if (pilot.log_weights < pilot.log_weights.max() - 30).any():
        return math.inf
    logs, weights = pilot.log_integrand + (pilot.white**2).sum(axis=1) / 2, pilot.weights
    return float(weights @ (logs - weights @ logs) ** 2)


def _moved(pilot: Sample) -> tuple[Array, Array]:
    """The pilot's mean and a root of its covariance, each shrunk to the proposal's by what noise explains."""
    weights, rank = pilot.weights, pilot.white.shape[1]
    if weights @ weights > 1 / (fewest := min(rank + 8, len(weights) // 4)):  # so the best count alike
        weights = np.exp(np.minimum(pilot.log_weights - np.sort(pilot.log_weights)[-fewest], 0))
        weights /= weights.sum()
    noise, mean = float(weights @ weights), weights @ pilot.white
    cov = (pilot.white - mean).T * weights @ (pilot.white - mean) / (1 - noise)
    sd = np.sqrt(np.maximum(cov.diagonal(), 1e-12))
    logs, correlations = np.log(sd), (cov / sd / sd[:, None]) * (1 - np.eye(rank))
    common = np.array([math.log(np.mean(sd**2)) / 2])
    logs = _shrunk(common, noise / rank) + _shrunk(logs - common, noise * rank)
    matrix = np.eye(rank) + 0.95 * _shrunk(correlations, noise * rank * (rank - 1))
    return _shrunk(mean, noise * rank), np.exp(logs)[:, None] * np.linalg.cholesky(matrix)


def _shrunk(values: Array, noise: float) -> Array:
    """Toward 0, given the sum of squares that noise alone would give (James & Stein 1961)."""
    return values * max(1 - noise / max(float(np.sum(values**2)), 1e-300), 0)
