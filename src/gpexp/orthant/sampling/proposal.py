"""A sequential proposal, twisted by Gaussian sites, and the estimate from independent groups of particles.

The sites make a Gaussian q with a known normaliser. Each variable is drawn from q given the earlier ones,
with its own site swapped for its true constraint (Lindsten, Helske & Vihola 2018). The estimate of P is
unbiased for any sites and any order: they decide only the variance.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack

from gpexp.checks import Array, Indices
from gpexp.numerics import sobol
from gpexp.numerics.threads import in_threads, serial_blas
from gpexp.orthant.box import Box
from gpexp.orthant.compiled import steps
from gpexp.orthant.compiled.unseen import unseen_exits
from gpexp.orthant.effort import Effort
from gpexp.orthant.estimate import Estimate
from gpexp.orthant.gradients.gradient import taken
from gpexp.orthant.gradients.particles import ParticleGradient, Sums
from gpexp.orthant.sampling import lattice
from gpexp.orthant.sampling.groups import AIM, GROUPS, SMALL, group_sizes, joined, most_points, pool, summary
from gpexp.orthant.sampling.sweeps import Group, Points, batches, single_error

_DEFAULT_SAMPLES = 2**16
_MOST_HELD = 2**24  # variables × particles in one group
_BATCH, _LEAST_BATCH_WORK = 512, 2**15  # particles swept together, and the fewest variables × particles
_BATCH_PER_UNEVENNESS = 64  # a batch resamples on its own, so very uneven weights need a larger one
_FEWEST_FOR_LATTICE = 32  # variables
_ERROR_PER_VARIABLE = 1e-9  # of the sweep's special functions
_MOST_BLUR = 1e-2  # of log P, by the rounding of the correlations and any jitter on their diagonal
_LAST_DIGITS = 1e-12  # of log P; far in a tail, any matrix blurs so much


def sample_total(effort: Effort, size: int) -> int:
    """By default 65,536 samples, fewer past 1000 variables; under `rtol`, a budget that falls with size."""
    default = min(_DEFAULT_SAMPLES, 2 ** max(12, 26 - (size - 1).bit_length()))
    return effort.total(default, budget=max(4 * default, 2 ** (29 - (size - 1).bit_length())))


class Ordered:
    """A box's variables in the order of sampling, with the Cholesky factor of their correlations."""

    def __init__(self, box: Box, order: Indices) -> None:
        box = box.select(order)
        self.order, self.lower, self.upper, self.width = order, box.lower, box.upper, box.width
        self.factor = box.factor()


class Proposal:
    """`slope` and `precision` are those of `Sites`, in the box's own order.

    Sites that are `centred`, having converged, tell the size of a sweep's numbers beforehand. It then runs in
    single precision where that is safe, until its error would show beside the sampling error.
    """

    def __init__(
        self, box: Ordered, slope: Array, precision: Array, *, resample: bool, centred: bool = False
    ) -> None:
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
        self.steps[:, steps.LOW] = (box.lower - self.centre) / scale + slope * scale
        self.steps[:, steps.HIGH] = (box.upper - self.centre) / scale + slope * scale
        self.steps[:, steps.WIDTH] = box.width / scale
        self.steps[:, steps.SHIFT] = spread**2 / scale
        self.steps[:, steps.OFFSET] = -slope * scale * spread
        self.steps[:, steps.DRIFT] = precision * scale * spread
        self.steps[:, steps.SPREAD] = spread
        self.steps[:, steps.LINEAR] = -slope * spread**2
        self.steps[:, steps.SQUARE] = precision * spread**2 / 2
        own_terms = np.sum((slope * scale) ** 2 / 2 + np.log(spread))
        self.log_constant = float(own_terms - (pull @ pull + log_determinant) / 2)

        # How fast log P moves with the correlations' diagonal. Narrow limits tell, even without sites.
        narrowness = 1 / (box.factor.diagonal() ** 2 + np.minimum(box.width, 1e100) ** 2 / 12)
        self.sensitivity = float(slope @ slope + np.maximum(precision / spread**2, narrowness).sum())
        self.blur = self.sensitivity * max((float(box.factor[0, 0]) ** 2 - 1) / 2, 1e-15)
        self.rounding = _ERROR_PER_VARIABLE * len(s) + self.blur + 1e-10 * float(pull @ pull)
        self.single_error = single_error(self.factor, self.steps) if centred else math.inf
        self.unevenness = 0.0  # as far as a pilot has seen
        self.tolerated = 0.0  # an error of log P that is not worth double precision

    @property
    def is_single(self) -> bool:
        return self.single_error < math.inf

    @cached_property
    def _single_factor(self) -> Array:
        # Entries too small to count would make subnormal products, which some processors are slow at.
        factor = self.factor.astype(np.float32, order="C")
        factor[np.abs(factor) < 1e-20] = 0
        return factor

    @property
    def _swept_factor(self) -> Array:
        return self._single_factor if self.is_single else self.factor

    def _batches(self, points: Points, particles: int, batch: int) -> Iterator[Group]:
        return batches(self._swept_factor, self.steps, self.resample_below, points, particles, batch)

    def group(self, particles: int, rng: np.random.Generator, shuffled: bool = False) -> Group:
        return self.group_at(particles, Points.drawn(len(self.order), rng, shuffled))

    def group_at(self, particles: int, points: Points) -> Group:
        """Swept all at once. The innovations may be in single precision."""
        with serial_blas():
            group = next(self._batches(points, particles, particles))
        log_weights = group.log_weights.astype(float)
        return group._replace(
            log_probability=group.log_probability + self.log_constant, log_weights=log_weights
        )

    def groups(
        self, samples: int, rng: np.random.Generator, count: int = GROUPS, shuffled: bool = False
    ) -> Iterator[Group]:
        """At least `count` of them, as nearly equal as can be."""
        sizes = group_sizes(samples, most_points(_MOST_HELD, len(self.order)), count)
        return (self.group(size, rng, shuffled) for size in sizes)

    def estimate(self, samples: int, rng: np.random.Generator, gradient: bool = False) -> Estimate:
        size = len(self.order)
        wanted = max(_BATCH, _LEAST_BATCH_WORK / size, _BATCH_PER_UNEVENNESS * min(self.unevenness, 1e9))
        batch = min(2 ** math.ceil(math.log2(wanted)), most_points(_MOST_HELD, size))
        slopes = (
            ParticleGradient(self.factor, self.centre, self.sites, self.limits, self._swept_factor.dtype)
            if gradient
            else None
        )
        share = slopes.share(samples) if slopes else 0.0

        def one_group(order: tuple[int, Points]) -> tuple[tuple[float, float], Array, Sums | None]:
            (particles, points), sums = order, None
            rows: list[tuple[float, float, float]] = []
            for group in self._batches(points, particles, batch):
                count = len(group.log_weights)
                if slopes and (used := math.ceil(share * particles) - batch * len(rows)) > 0:
                    sums = slopes.with_batch(sums, group, used)
                rows.append((group.log_probability, group.unevenness, count / particles))
            return joined(rows), group.extremes, sums

        def order_for(particles: int) -> tuple[int, Points]:
            """A gradient would use only part of a lattice. Without precisions one gains nothing."""
            points, is_suited = Points.drawn(size, rng), size >= _FEWEST_FOR_LATTICE and self.sites[1].any()
            own = lattice.steps(particles, size) if is_suited and not gradient else None
            return particles, points if own is None else points._replace(directions=own)

        rows, extremes = [], []
        orders = map(order_for, group_sizes(samples, sobol.MOST_POINTS))
        for row, reach, sums in in_threads(one_group, orders):
            rows.append(row)
            extremes.append(reach)
            if slopes and sums:
                slopes.add(sums)
        groups = np.add(rows, [self.log_constant, 0])
        if self.tolerated < self.single_error < math.inf and not pool(groups[:, 0])[1] > self.single_error:
            self.single_error = math.inf
            return self.estimate(samples, rng, gradient)
        estimate = self.summarise(groups, samples, unseen_exits(self.steps, np.array(extremes)) / samples)
        if slopes is None or estimate.status == "failed":
            return estimate
        return replace(estimate, gradient=taken(slopes.result(), np.argsort(self.order)))

    def summarise(self, groups: Array, samples: int, unseen: float = 0.0) -> Estimate:
        """From each group's log probability and unevenness, a row each, and the error that none shows."""
        hidden = math.hypot(unseen, self.rounding, self.single_error if self.is_single else 0)
        estimate = summary(groups, samples, hidden, is_small=len(self.order) <= SMALL)
        most = max(_MOST_BLUR, -_LAST_DIGITS * estimate.log_probability)
        if self.blur > most and estimate.status != "failed":
            return replace(
                estimate, message="cov is so nearly singular that the answer depends on its rounding"
            )
        return estimate

    def total(self, effort: Effort) -> int:
        """The samples to spend. Unless the user says, single precision buys more of them in the same time.

        Nor does the default fall with size below what uneven weights need.
        """
        if effort.samples:
            return effort.samples
        size = len(self.order)
        more = 1 if not self.is_single else 4 if size <= 1024 else 2
        needed = min(max(1, 2 * self.unevenness / AIM**2), _DEFAULT_SAMPLES)
        return max(more * sample_total(effort, size), 2 ** math.ceil(math.log2(needed)))

    def run(self, effort: Effort, rng: np.random.Generator, spent: int = 0) -> Estimate:
        if effort.rtol and not effort.flipped:
            self.tolerated = effort.rtol / 4
        return effort.spend(lambda n: self.estimate(n, rng, effort.gradient), self.total(effort), spent)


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
    factor, rows = np.zeros(prior.shape), max(-(-len(prior) // 6), 128)
    for start in range(0, len(prior), rows):  # a band of rows at a time, which skips most of the zeros
        own, before = slice(start, start + rows), slice(start + rows)
        factor[own, before] = blas.dtrsm(1.0, matrix[before, before], prior[own, before], side=1, lower=True)
    return factor, 2 * float(np.log(matrix.diagonal()).sum())
