"""A sequential proposal, twisted by Gaussian sites, and the estimate from independent groups of particles.

The sites make a Gaussian q with a known normaliser. Each variable is drawn from q given the earlier ones,
with its own site swapped for its true constraint (Lindsten, Helske & Vihola 2018). The estimate of P is
unbiased for any sites and any order: they decide only the variance.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack
from scipy.special import stdtrit

from gpexp import progress
from gpexp.checks import Array, Indices
from gpexp.orthant.box import Box
from gpexp.orthant.compiled import sobol, sweep
from gpexp.orthant.compiled.unseen import unseen_exits
from gpexp.orthant.effort import Effort
from gpexp.orthant.estimate import Estimate
from gpexp.orthant.gradients.gradient import taken
from gpexp.orthant.gradients.particles import ParticleGradient

GROUPS = 16
_MOST_HELD = 2**24  # variables × particles in one group
_ERROR_PER_VARIABLE = 1e-9  # of the sweep's special functions
_LARGEST_TRUSTED_ERROR = 0.15
_FEWEST_EFFECTIVE = 200
_LEADING = 8  # coordinates, which matter most and are the best
_HOPELESS = 100.0  # in log P
_MOST_BLUR = 1e-2  # of log P, by the rounding of the correlations and any jitter on their diagonal


def sample_total(effort: Effort, size: int) -> int:
    """By default 65,536 samples, fewer past 1000 variables; under `rtol`, a budget that falls with size."""
    default = 2 ** min(16, max(12, 26 - (size - 1).bit_length()))
    return effort.total(default, budget=max(4 * default, 2 ** (29 - (size - 1).bit_length())))


def most_points(held: int, dimension: int) -> int:
    """The largest power of two of Sobol points that fits in `held` numbers."""
    return min(sobol.MOST_POINTS, 1 << (held // dimension).bit_length() - 1)


def group_sizes(samples: int, largest: int, count: int = GROUPS) -> Iterable[int]:
    """At least `count` nearly equal shares, none above `largest`. Going through them shows progress."""
    count = min(max(count, math.ceil(samples / largest)), samples)
    return progress.steps(f"{samples:,} samples", [(samples + index) // count for index in range(count)])


class Ordered:
    """A box's variables in the order of sampling, with the Cholesky factor of their correlations."""

    def __init__(self, box: Box, order: Indices) -> None:
        box = box.select(order)
        self.order, self.lower, self.upper, self.width = order, box.lower, box.upper, box.width
        self.factor = box.factor()


class Group(NamedTuple):
    log_probability: float
    unevenness: float  # the squared coefficient of variation of the weights
    innovations: Array
    log_weights: Array
    extremes: Array  # each variable's least and greatest conditional mean


class Proposal:
    """`slope` and `precision` are those of `Sites`, in the box's own order."""

    def __init__(self, box: Ordered, slope: Array, precision: Array, *, resample: bool) -> None:
        self.order, self.resample_below = box.order, 0.5 if resample else 0.0
        slope, precision = slope[box.order], precision[box.order]
        self.sites, self.limits = np.array([slope, precision]), np.array([box.lower, box.upper, box.width])
        self.is_singular = bool(box.factor.diagonal().min() < 1e-5)
        pull = box.factor.T @ slope
        self.centre = box.factor @ pull
        self.factor, log_determinant = _twist(box.factor, precision)

        # With v = centre + m + s·ε, dividing q by the site leaves ε the precision 1 − τs².
        s = self.factor.diagonal()
        if (precision * s**2).max() >= 1:
            raise FloatingPointError("the sites are too strong for double precision")
        spread = 1 / np.sqrt(1 - precision * s**2)
        scale = s * spread  # the standard deviation of v without its site
        self.steps = np.empty((len(s), 9))
        self.steps[:, sweep.LOW] = (box.lower - self.centre) / scale + slope * scale
        self.steps[:, sweep.HIGH] = (box.upper - self.centre) / scale + slope * scale
        self.steps[:, sweep.WIDTH] = box.width / scale
        self.steps[:, sweep.SHIFT] = spread**2 / scale
        self.steps[:, sweep.OFFSET] = -slope * scale * spread
        self.steps[:, sweep.DRIFT] = precision * scale * spread
        self.steps[:, sweep.SPREAD] = spread
        self.steps[:, sweep.LINEAR] = -slope * spread**2
        self.steps[:, sweep.SQUARE] = precision * spread**2 / 2
        own_terms = np.sum((slope * scale) ** 2 / 2 + np.log(spread))
        self.log_constant = float(own_terms - (pull @ pull + log_determinant) / 2)

        # How fast log P moves with the correlations' diagonal. Narrow limits tell, even without sites.
        narrowness = 1 / (box.factor.diagonal() ** 2 + np.minimum(box.width, 1e100) ** 2 / 12)
        self.sensitivity = float(slope @ slope + np.maximum(precision / spread**2, narrowness).sum())
        self.blur = self.sensitivity * max((float(box.factor[0, 0]) ** 2 - 1) / 2, 1e-15)
        self.rounding = _ERROR_PER_VARIABLE * len(s) + self.blur + 1e-10 * float(pull @ pull)

    def group(self, particles: int, rng: np.random.Generator, shuffled: bool = False) -> Group:
        """A few pairs of Sobol coordinates are correlated; `shuffled` moves them to other variables."""
        size = len(self.order)
        directions = sobol.directions(size)
        if shuffled:
            directions = np.r_[directions[:_LEADING], rng.permutation(directions[_LEADING:])]
        keys = rng.integers(2**32, size=(size, sobol.KEYS + 1), dtype=np.uint32)
        innovations, log_weights = np.empty((size, particles)), np.empty(particles)
        extremes = np.empty((size, 2))
        log_estimate, unevenness = sweep.sweep(
            self.factor,
            self.steps,
            directions,
            keys,
            self.resample_below,
            innovations,
            log_weights,
            extremes,
        )
        return Group(log_estimate + self.log_constant, unevenness, innovations, log_weights, extremes)

    def groups(
        self, samples: int, rng: np.random.Generator, count: int = GROUPS, shuffled: bool = False
    ) -> Iterator[Group]:
        """At least `count` of them, as nearly equal as can be."""
        sizes = group_sizes(samples, most_points(_MOST_HELD, len(self.order)), count)
        return (self.group(size, rng, shuffled) for size in sizes)

    def estimate(self, samples: int, rng: np.random.Generator, gradient: bool = False) -> Estimate:
        slopes = (
            ParticleGradient(self.factor, self.centre, self.sites, self.limits, samples) if gradient else None
        )
        rows, extremes = [], []
        for group in self.groups(samples, rng):
            rows.append(group[:2])
            extremes.append(group.extremes)
            if slopes:
                slopes.add(group.log_probability, group.innovations, group.log_weights)
            del group  # or two would be held at once
        estimate = self.summarise(
            np.array(rows), samples, unseen_exits(self.steps, np.array(extremes)) / samples
        )
        if slopes is None or estimate.status == "failed":
            return estimate
        return replace(estimate, gradient=taken(slopes.result(), np.argsort(self.order)))

    def summarise(self, groups: Array, samples: int, unseen: float = 0.0) -> Estimate:
        """From each group's log probability and unevenness, a row each, and the error that none shows."""
        estimate = summary(groups, samples, math.hypot(unseen, self.rounding))
        if self.blur > _MOST_BLUR and estimate.status != "failed":
            return replace(
                estimate, message="cov is so nearly singular that the answer depends on its rounding"
            )
        return estimate

    def run(self, effort: Effort, rng: np.random.Generator, spent: int = 0) -> Estimate:
        total = sample_total(effort, len(self.order))
        return effort.spend(lambda samples: self.estimate(samples, rng, effort.gradient), total, spent)


def summary(groups: Array, samples: int, hidden_error: float) -> Estimate:
    logs, unevenness = groups.T
    if not np.isfinite(logs).all() or logs.max() - np.median(logs) > _HOPELESS:
        return Estimate.failed("independent groups of samples disagree beyond all use", samples=samples)
    log_probability, error = pool(logs)
    doubt = ""
    if error > _LARGEST_TRUSTED_ERROR or samples / (1 + unevenness.mean()) < _FEWEST_EFFECTIVE:
        doubt = "a few samples carry most of the weight, so the error may be far larger than reported"
    return Estimate(log_probability, math.hypot(error, hidden_error), samples=samples, message=doubt)


def pool(logs: Array) -> tuple[float, float]:
    """The log of the mean of independent unbiased estimates, and its standard error.

    The error is widened by Student's t, so that two of them cover as often as they would for a normal.
    """
    ratios, error = np.exp(logs - logs.max()), math.inf
    if len(logs) > 1:
        widening = stdtrit(len(logs) - 1, 0.97725) / 2
        error = float(widening * ratios.std(ddof=1) / ratios.mean() / math.sqrt(len(logs)))
    return min(float(logs.max()) + math.log(ratios.mean()), 0.0), error


def _twist(prior: Array, precision: Array) -> tuple[Array, float]:
    """The lower Cholesky factor of (Σ⁻¹ + diag τ)⁻¹, in row order, and log |I + Σ diag τ|.

    With Σ = LLᵀ and I + LᵀτL = UUᵀ for upper triangular U, the factor is LU⁻ᵀ. Nothing is subtracted and
    Σ is never inverted, so strong sites and nearly singular covariances both keep their accuracy.
    """
    if not precision.any():
        return np.ascontiguousarray(prior), 0.0
    matrix = lapack.dlauum(prior * np.sqrt(precision)[:, None], lower=True, overwrite_c=True)[0]
    matrix.flat[:: len(matrix) + 1] += 1
    matrix, failed_at = lapack.dpotrf(matrix[::-1, ::-1], lower=False)
    if failed_at:
        raise FloatingPointError("the sites are too strong for double precision")
    matrix = np.asfortranarray(matrix[::-1, ::-1])  # Uᵀ
    factor = blas.dtrsm(1.0, matrix, prior.T, lower=True, trans_a=True).T
    return factor, 2 * float(np.log(matrix.diagonal()).sum())
