"""The chance of the box as an integral over the factors, by importance sampling on Sobol points.

The integrand is log-concave, so it falls at least exponentially. Each axis of the proposal is the sinh of a
normal, which falls more slowly than that, so the weights are bounded. The proposal starts from EP's Gaussian.
That is too tight where many variables press on the same side, so tuning runs move it to the true moments.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import ndtri

from gpexp.checks import EPSILON, Array
from gpexp.covariance.factors import FactorCavities
from gpexp.numerics.threads import in_threads
from gpexp.orthant.budget import FACTOR_MOMENTS, FACTORS, FACTORS_AT_MOST, power_of_two
from gpexp.orthant.compiled.factors import to_means
from gpexp.orthant.ep import Propagation
from gpexp.orthant.estimate import Estimate
from gpexp.orthant.gradient import Gradient
from gpexp.orthant.samplers.base import Block, Particles, Sampler, Want
from gpexp.orthant.samplers.factor_model import MOST_POINTS, NO_NOISE, Model, on_sobol_points, weighted
from gpexp.orthant.samplers.groups import pool_size, summary
from gpexp.orthant.samplers.runs import look
from gpexp.orthant.samplers.slopes import Chords

STEP = (
    1e-2  # noise, as a share of what the factors move a variable by, under which few samples meet its limit
)
_GOOD_ENOUGH = 2e-4  # the standard error at which the default ends early
_LEAST_EFFECTIVE = 600  # samples, below which the default does not fall with size
_FIRST_TUNING, _FIRST_LOOK, _FIRST_FOR_MOMENTS = 256, 1024, 2048  # samples, which often prove enough
_LIGHTEST_TAILS, _HEAVIEST_TAILS = 0.05, 0.55  # the latter for one factor
_EFFECTIVE_PER_FACTOR = 25  # in a tuning run that is believed
_SETTLED = 0.15  # the χ² distance by which such a run may still move the proposal
_NO_WEIGHT = -1e100  # a log weight below this stands for a point outside
_ERROR_PER_VARIABLE = 2e-11  # of the special functions
_MOST_BLUR = 1e-2  # of log P, by the rounding of the factors
_NEGLIGIBLE = 1e-12  # of a group's weight
_LEAST_POOL, _SWEEPS = 2048, 2  # behind draws: particles, and the moves that part their copies
_CHORDS_HELD = (
    2**21
)  # variables × particles of one group that go along chords; each variable is drawn for them
_MOST_SWEEPS, _TOLERANCE = 200, 0.02  # of EP; the latter in standard deviations of the factors
_FIRST_FLOOR, _NEGLIGIBLE_FLOOR = 0.01, 0.1  # under the variances of the noise; and beside a variable's own
_LONGEST_STEP = 0.7  # a whole one can leave every limit behind, and start again from the prior


class Fit(NamedTuple):
    """EP's Gaussian: f = centre + root @ z."""

    centre: Array
    root: Array
    slopes: Array  # of each variable's site, at the centre


def fit(model: Model) -> Fit:
    """Many weak sites act together here, so the Gaussian is watched for convergence, and not each site.

    Steps would pin the Gaussian down before it had found the box, so they start blurred and sharpen slowly.
    """
    sharp = Propagation.of(model.covariance, model.limits)
    sharp = replace(sharp, warm_step=_LONGEST_STEP, longest_step=_LONGEST_STEP, most_sweeps=_MOST_SWEEPS)
    found, floor = Fit(np.zeros(model.rank), np.eye(model.rank), np.zeros(len(model))), _FIRST_FLOOR
    sweeps = replace(sharp, noise=np.maximum(sharp.noise, floor)).sweeps(0, None)
    sites = next(sweeps)
    for _ in range(_MOST_SWEEPS):
        last, sites = sites, next(sweeps, sites)
        if sites is last or not isinstance(cavities := sites.cavities, FactorCavities):
            break
        before, found = found, Fit(cavities.centre(sites.shift), cavities.root, sites.slope)
        moved = np.abs(solve_triangular(found.root, found.centre - before.centre)).max() / sites.step
        grown = np.abs(np.log(found.root.diagonal() / before.root.diagonal())).max() / sites.step
        if floor <= _NEGLIGIBLE_FLOOR * (cavities.marginal + sharp.noise).min():
            if max(moved, grown) < _TOLERANCE:
                break
        elif moved < 1:
            floor /= 5
            sweeps = replace(sharp, noise=np.maximum(sharp.noise, floor)).sweeps(0, sites.updated(sites.step))
    return found


@dataclass(frozen=True)
class OverFactors(Sampler):
    """Its states are the factors, f = centre + axes @ (spreads·z). Given those, all is exact.

    Each z is the sinh of a normal times `tails`, rescaled.
    """

    whole: Model
    start: Fit
    centre: Array
    axes: Array  # orthonormal columns
    spreads: Array
    tails: float
    planned: int | None = None  # samples, if fewer than the default will do

    is_smooth = True

    @classmethod
    def tuned(cls, whole: Model, total: int, rng: np.random.Generator, spent: int = 0) -> "OverFactors":
        """Its tuning runs take at most half the total."""
        model = whole.limited
        start, heaviest, size = fit(model), _HEAVIEST_TAILS / model.rank**0.25, _FIRST_TUNING
        sampler = cls(whole, start, start.centre, *_principal(start.root), heaviest)
        for _ in range(16):
            if spent + size > total // 2:
                break
            parts = list(
                chain(*in_threads(list, on_sobol_points(sampler._batch, model.rank, size, rng, count=2)))
            )
            white, log_integrand, logs = map(
                np.concatenate, zip(*(part.detail for part in parts), strict=True)
            )
            run, spent = weighted(white, logs), spent + size
            shift, root = _moved(run, logs)
            distance = shift @ shift + np.sum((root @ root.T - np.eye(model.rank)) ** 2) / 2
            is_believed = (
                size / (1 + run.unevenness) > _EFFECTIVE_PER_FACTOR * model.rank or run.unevenness < 0.3
            )
            # The tails are as heavy as the integrand's departure from a Gaussian warrants.
            tails = heaviest
            if is_settled := is_believed and distance < _SETTLED:
                tails = min(1.2 * (_misfit(run, logs, log_integrand) / model.rank) ** 0.25, heaviest)
            shape = sampler.centre + sampler.root @ shift, *_principal(sampler.root @ root), tails
            sampler = cls(whole, start, *shape, unevenness=run.unevenness)
            if is_settled:
                break
            if not is_believed and spent + 2 * size <= total // 2 and size < 2**14:
                size *= 2
        return replace(sampler, spent=spent)

    @property
    def model(self) -> Model:
        return self.whole.limited

    @property
    def root(self) -> Array:
        return self.axes * self.spreads

    @property
    def allowed(self) -> tuple[int, int]:
        needed = power_of_two(min(FACTORS.of(1), _LEAST_EFFECTIVE * (1 + self.unevenness)))
        return self.planned or max(FACTORS.of(len(self.model)), needed), FACTORS_AT_MOST.of(len(self.model))

    def sized(self, rng: np.random.Generator) -> "OverFactors":
        """With no more samples than a first look shows to be needed."""
        if self.unevenness >= 1:
            return self
        power = 1 if self.model.rank <= 3 else 2  # in few dimensions the error falls as 1/samples
        needed = _FIRST_LOOK * max(look(self, _FIRST_LOOK, rng).standard_error / _GOOD_ENOUGH, 2) ** power
        planned = power_of_two(needed) if needed < self.allowed[0] else None
        return replace(self, planned=planned, spent=self.spent + _FIRST_LOOK)

    def groups(self, samples: int, rng: np.random.Generator, want: Want) -> Iterator[Iterator[Particles]]:
        return on_sobol_points(
            lambda uniform: self._batch(uniform)._replace(detail=None), self.model.rank, samples, rng
        )

    def _batch(self, uniform: Array) -> Particles:
        """Its detail: the points along the axes, and the logs of the integrand and of the weights."""
        tails = np.maximum(self.tails * (1 - self.spreads**2) ** 0.25, _LIGHTEST_TAILS)
        normal, stretch = ndtri(uniform), 1 + 0.8 * tails**2  # the integrand's long tail may lie between axes
        white = np.sinh(tails * normal) * (stretch / tails)
        points = self.centre + white @ self.root.T
        logs = normal**2 / 2 + np.log(np.cosh(tails * normal) * (self.spreads * stretch))
        log_integrand = self.model.log_masses(points) - (points**2).sum(axis=1) / 2
        log_weights = log_integrand + logs.sum(axis=1)
        return weighted(points, log_weights, (white, log_integrand, log_weights))

    def summary(self, groups: Array, details: list[Any], samples: int) -> Estimate:
        if (found := groups[:, 0] > _NO_WEIGHT).sum() <= len(groups) // 2:
            return Estimate.failed("hardly any sample of the factors fell inside the box", samples=samples)
        groups = np.where(found[:, None], groups, [groups[found, 0].min() - 50, groups[found, 1].max()])
        blur = EPSILON * (1 + float(np.abs(self.centre).max())) / float(self.spreads.min())
        rounding = _ERROR_PER_VARIABLE * (len(self.model) + 50) + 1e-13 * abs(groups[:, 0].max()) + blur
        estimate = summary(groups, samples, math.hypot(self.unseen(samples), rounding))
        if blur > _MOST_BLUR and estimate.status != "failed":
            estimate = replace(estimate, message="the box is so thin that the answer depends on rounding")
        return replace(estimate, method="factors")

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

    @cached_property
    def _steps(self) -> tuple[np.ndarray, Model, Chords | None]:
        """Which variables are like steps, the model of the others, and the chords that find the former."""
        model = self.model
        is_step = model.noise < STEP * np.linalg.norm(model.loadings @ self.root, axis=1)
        if not is_step.any():
            return is_step, model, None
        return is_step, model.select(~is_step), Chords(model.loadings, model.limits, self.root)

    def slopes(self, particles: Particles) -> list[Array]:
        (is_step, smooth, chords), model, points = self._steps, self.model, particles.states.T
        slopes = smooth.slopes(points, particles.weights, self.whole.is_small)
        if chords is None:
            return slopes
        count = power_of_two(max(_CHORDS_HELD // len(model), MOST_POINTS // 8))
        weights, factors = particles.weights[:count] * max(len(points) / count, 1), points[:count].T
        common = model.loadings @ factors
        values = common if model.noise.max() <= NO_NOISE else model.draws(factors.T, particles.rng).T.copy()
        vectors, by_loadings, pulls = chords.slopes(values, factors, weights)
        curvature = (
            np.bincount(pulls.row, pulls.data * (values - common)[pulls.coords], len(model)) / model.noise**2
        )
        found = [*vectors, curvature, by_loadings]
        for whole, part in zip(found, slopes, strict=False):
            whole[~is_step] = part
        return [*found, np.empty((0, 0))]

    def gradient(self, slopes: list[Array], error: Array) -> Gradient:
        return self.whole.gradient(slopes, error)

    def allowed_for_moments(self, with_cov: bool) -> tuple[int, int]:
        return _FIRST_FOR_MOMENTS, FACTOR_MOMENTS.of(len(self.whole))

    @cached_property
    def origin(self) -> Array:
        centres = (self.whole.loadings @ self.centre)[:, None]
        to_means(centres, self.whole.table, np.ones(1))
        return centres[:, 0]

    def blocks(self, particles: Particles, whole: bool) -> Iterator[Block]:
        model, kept = self.whole, np.flatnonzero((weights := particles.weights) > _NEGLIGIBLE)
        for chosen in np.array_split(kept, math.ceil(len(kept) / MOST_POINTS)):
            points = particles.states.T[chosen]
            for run, centres in [(slice(None), model.loadings @ points.T)] if whole else model.blocks(points):
                variance = to_means(centres, model.table[run], weights[chosen])
                centres -= self.origin[run, None]
                yield Block(run, centres, weights[chosen], variance)

    def pool(self, draws: int, rng: np.random.Generator) -> int:
        return max(pool_size(draws, self.unevenness, len(self.model)), _LEAST_POOL)

    def moved(self, states: Array, rng: np.random.Generator) -> Array:
        points = states.T.copy()
        if self.model.log_masses(points[:1])[0] < _NO_WEIGHT:
            raise ValueError("no sample of the factors fell inside the box, so there is nothing to draw from")
        for _ in range(_SWEEPS):
            points = self._sliced(points, rng)
        return self.whole.draws(points, rng)

    def _sliced(self, points: Array, rng: np.random.Generator) -> Array:
        """A step of elliptical slice sampling (Murray, Adams & MacKay 2010), about its own Gaussian."""

        def height(white: Array) -> Array:
            at = self.centre + white @ self.root.T
            return self.model.log_masses(at) + (white**2 - at**2).sum(axis=1) / 2

        white = (points - self.centre) @ self.axes / self.spreads
        other, level = rng.standard_normal(white.shape), height(white) - rng.standard_exponential(len(white))
        angle, waiting = rng.uniform(0, 2 * math.pi, len(white)), np.arange(len(white))
        low, high = angle - 2 * math.pi, angle
        for _ in range(50):
            tried = white[waiting] * np.cos(angle)[:, None] + other[waiting] * np.sin(angle)[:, None]
            is_out = height(tried) < level[waiting]
            points[waiting[~is_out]] = self.centre + tried[~is_out] @ self.root.T
            low, high = np.where(angle < 0, angle, low)[is_out], np.where(angle < 0, high, angle)[is_out]
            if not len(waiting := waiting[is_out]):
                break
            angle = rng.uniform(low, high)
        return points


def _principal(root: Array) -> tuple[Array, Array]:
    axes, spreads, _ = np.linalg.svd(root)
    return axes, np.clip(spreads, 1e-150, 1)  # limits can only shrink a spread


def _misfit(run: Particles, log_weights: Array, log_integrand: Array) -> float:
    """The variance of the log of the integrand over the proposal's Gaussian; infinite at a cliff."""
    if (log_weights < log_weights.max() - 30).any():
        return math.inf
    logs, weights = log_integrand + (run.states**2).sum(axis=0) / 2, run.weights
    return float(weights @ (logs - weights @ logs) ** 2)


def _moved(run: Particles, log_weights: Array) -> tuple[Array, Array]:
    """The run's mean and a root of its covariance, each shrunk to the proposal's by what noise explains."""
    weights, white, rank = run.weights, run.states.T, len(run.states)
    if weights @ weights > 1 / (fewest := min(rank + 8, len(weights) // 4)):  # so the best count alike
        weights = np.exp(np.minimum(log_weights - np.sort(log_weights)[-fewest], 0))
        weights /= weights.sum()
    noise, mean = float(weights @ weights), weights @ white
    cov = (white - mean).T * weights @ (white - mean) / (1 - noise)
    sd = np.sqrt(np.maximum(cov.diagonal(), 1e-12))
    logs, correlations = np.log(sd), (cov / sd / sd[:, None]) * (1 - np.eye(rank))
    common = np.array([math.log(np.mean(sd**2)) / 2])
    logs = _shrunk(common, noise / rank) + _shrunk(logs - common, noise * rank)
    matrix = np.eye(rank) + 0.95 * _shrunk(correlations, noise * rank * (rank - 1))
    return _shrunk(mean, noise * rank), np.exp(logs)[:, None] * np.linalg.cholesky(matrix)


def _shrunk(values: Array, noise: float) -> Array:
    """Toward 0, given the sum of squares that noise alone would give (James & Stein 1961)."""
    return values * max(1 - noise / max(float(np.sum(values**2)), 1e-300), 0)
