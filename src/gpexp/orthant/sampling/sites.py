"""Gaussian sites that stand in for a box's constraints, fitted by expectation propagation.

For boxes this is the EP of Cunningham, Hennig & Lacoste-Julien (2011), with all sites updated at once. With
the cavity variances held fixed, the same update is Newton's method for the saddle point of Botev (2017).
"""

import math
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from scipy.linalg import blas, lapack

from gpexp.checks import Array
from gpexp.numerics.normal import truncated
from gpexp.orthant.box import Box

_MOST_ITERATIONS = 60
_NOISES = (*(0.2**k for k in range(20)), 0.0)
_MOST_STRENGTH = 1e6  # relative to the cavity
_LEAST_PRECISION, _LEAST_VARIANCE_RATIO = 1e-30, 1e-20


@dataclass(frozen=True)
class Sites:
    """The Gaussian ∝ N(v; 0, Σ)·Π exp(−τᵢ(vᵢ − cᵢ)²/2 + aᵢ(vᵢ − cᵢ)), whose mean is c = Σa."""

    precision: Array  # τ
    slope: Array  # a
    shift: Array  # τc + a, the sites' linear coefficients about 0
    cavity_variance: Array  # of each variable, under the other sites
    two_sided_precision: Array
    log_probability: float  # EP's approximation
    converged: bool

    def capped(self) -> "Sites":
        """No site so strong that a sampler, dividing it out again, would be left with rounding error."""
        return replace(self, precision=np.minimum(self.precision, _MOST_STRENGTH / self.cavity_variance))

    def weakened(self, strength: float) -> Array:
        """The precisions scaled down, but for the part that comes from a box having two sides."""
        return np.maximum(strength * self.precision, np.minimum(self.precision, self.two_sided_precision))


class Prior(Protocol):
    """A Gaussian of zero mean, as far as EP needs to know it."""

    @property
    def variance(self) -> Array:
        """Of each variable."""

    def times(self, vector: Array) -> Array:
        """Σ @ vector."""

    def condition(self, precision: Array, shift: Array) -> tuple[Array, Array, float] | None:
        """The slopes, the cavity variances and log |I + Σ diag τ|; None if rounding prevents it."""


class Limits(Protocol):
    @property
    def lower(self) -> Array: ...

    @property
    def upper(self) -> Array: ...

    @property
    def width(self) -> Array: ...


@dataclass(frozen=True)
class _DensePrior:
    box: Box
    fixed_variance: Array | None

    @property
    def variance(self) -> Array:
        return self.box.correlation.diagonal() if self.fixed_variance is None else self.fixed_variance

    def times(self, vector: Array) -> Array:
        return self.box.correlation @ vector

    def condition(self, precision: Array, shift: Array) -> tuple[Array, Array, float] | None:
        return _condition(self.box, precision, shift, self.fixed_variance)


def fit_sites(
    box: Box, tolerance: float, fixed_variance: Array | None = None, start: Sites | None = None
) -> Sites:
    """Iterate until no marginal is off by `tolerance`, in mean or spread, relative to its own spread.

    Updating all sites at once can run away when the covariance is nearly singular. Then the fit starts
    again with independent noise on every variable, and follows the fixed point as the noise is removed.
    """
    sites = _iterate(box, tolerance, fixed_variance, start)
    if sites.converged:
        return sites
    reached = None
    for noise in _NOISES:
        noisy = replace(box, correlation=box.correlation + noise * np.eye(len(box)))
        variance = None if fixed_variance is None else fixed_variance + noise
        attempt = _iterate(noisy, 0.1 if noise else tolerance, variance, reached)
        if not attempt.converged:
            break
        if not noise:
            return attempt
        reached = attempt
        is_negligible = noise * (reached.precision.max() + reached.slope @ reached.slope) < 0.1
        if is_negligible and (attempt := _iterate(box, tolerance, fixed_variance, reached)).converged:
            return attempt
    return replace(reached or sites, converged=False)


def refit_means(box: Box, sites: Sites, variance: Array, tolerance: float) -> Sites:
    """With the cavity variances fixed at these."""
    return _iterate(box, tolerance, variance, sites)


def _iterate(box: Box, tolerance: float, fixed_variance: Array | None, start: Sites | None) -> Sites:
    return propagate(
        _DensePrior(box, fixed_variance), box, tolerance, start, means_only=fixed_variance is not None
    )


def propagate(
    prior: Prior, box: Limits, tolerance: float, start: Sites | None = None, *, means_only: bool = False
) -> Sites:
    """One run of damped updates, which may end without having converged."""
    size = len(box.lower)
    two_sided = 4 / np.clip(box.width, 1e-100, 1e100) ** 2  # nothing on an interval has less
    none: Array = np.zeros(size)
    precision, shift, slope, log_determinant = none + _LEAST_PRECISION, none, none, 0.0
    variance = prior.variance
    if start and (update := prior.condition(start.precision, start.shift)):
        precision, shift, (slope, variance, log_determinant) = start.precision, start.shift, update
    damping, previous = 0.7 if start else 1.0, np.zeros(2 * size)
    for _ in range(_MOST_ITERATIONS):
        mean, sd = prior.times(slope), np.sqrt(variance)
        log_mass, offset, ratio = truncated(box.lower, box.upper, box.width, mean - slope * variance, sd)
        ratio = np.clip(ratio, _LEAST_VARIANCE_RATIO, 1)
        log_probability = float(
            np.sum(log_mass + (np.log1p(precision * variance) + slope * (slope * variance - mean)) / 2)
            - log_determinant / 2
        )
        # Against the marginal's spread, but never so finely that rounding in a narrow box could show.
        mismatch = np.r_[
            (offset - slope * sd) / np.sqrt(np.maximum(ratio, 1e-6)),
            (not means_only) * np.log((ratio + 1e-6) / (1 / (1 + precision * variance) + 1e-6)) / 2,
        ]
        converged = bool(np.abs(mismatch).max() < tolerance)
        sites = Sites(precision, slope, shift, variance, two_sided, log_probability, converged)
        if converged:
            break

        overshot = mismatch @ previous < -0.3 * (previous @ previous)
        damping, previous = max(damping / 2, 0.05) if overshot else min(1.2 * damping, 1.0), mismatch
        wanted = np.maximum((1 / ratio - 1) / variance, _LEAST_PRECISION)
        matched_mean = mean - slope * variance + sd * offset
        shift = (1 - damping) * shift + damping * (wanted * matched_mean + offset / sd)
        precision = (1 - damping) * precision + damping * wanted
        if (update := prior.condition(precision, shift)) is None:
            break
        slope, variance, log_determinant = update
    return sites


def site_factor(box: Box, precision: Array) -> tuple[Array, bool]:
    """The lower Cholesky factor of B = I + √τ Σ √τ, and whether rounding left it one."""
    root = np.sqrt(precision)
    matrix = box.correlation * root
    matrix *= root[:, None]
    matrix.flat[:: len(box) + 1] += 1
    factor, failed_at = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    return factor, not failed_at


def _condition(
    box: Box, precision: Array, shift: Array, fixed_variance: Array | None
) -> tuple[Array, Array, float] | None:
    """The slopes, the cavity variances and log |B| that these sites give; None if rounding prevents it."""
    factor, exists = site_factor(box, precision)
    if not exists:
        return None
    root, pivots = np.sqrt(precision), factor.diagonal().copy()
    slope = root * blas.dtrsv(factor, blas.dtrsv(factor, shift / root, lower=True), lower=True, trans=True)
    variance = fixed_variance
    if variance is None:
        # With β = diag B⁻¹, the cavity variance is (1 − β)/τβ. For a weak site β is nearly 1, so 1 − β
        # is put together from terms that are each proportional to τ.
        np.fill_diagonal(factor, 0)
        own = (precision * box.correlation.diagonal() - np.einsum("ij,ij->i", factor, factor)) / pivots**2
        np.fill_diagonal(factor, pivots)
        inverse = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
        np.fill_diagonal(inverse, 0)
        later = np.einsum("ij,ij->j", inverse, inverse)
        variance = (own - later) / (precision * (pivots**-2 + later))
    if not (np.isfinite(slope).all() and (variance > 0).all() and variance.max() < math.inf):
        return None
    return slope, variance, 2 * float(np.log(pivots).sum())
