"""Expectation propagation for the probit likelihood, arranged to need few factorisations.

All sites are updated at once. A factorisation costs N³ and a solve with it N², so between factorisations the
sites' means are matched several times with their precisions held.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack
from scipy.special import erfcx, log_ndtr

from gpexp.checks import Array
from gpexp.latent.model import Model

LEAST_PRECISION = 1e-30
_CHEAP_STEPS = 12
_FINER = 30  # how much more closely the means are matched than the spreads


class Factored(NamedTuple):
    """For site precisions τ, with B = I + √τ K √τ."""

    precision: Array
    factor: Array  # of B
    inverse: Array  # of that factor
    cavity_variance: Array


class State(NamedTuple):
    """The sites are exp(shift·f − τf²/2), in f − intercept."""

    factored: Factored
    shift: Array
    weights: Array  # K⁻¹ times the posterior mean
    cavity_mean: Array
    log_evidence: float
    wanted_precision: Array
    wanted_weights: Array
    mismatch: Array  # of the means, and then of the spreads, in units of the spreads

    def wanted_shift(self, precision: Array) -> Array:
        mean = self.cavity_mean + self.factored.cavity_variance * self.wanted_weights
        return self.wanted_weights + precision * mean


def hazard(x: Array) -> Array:
    """φ(x)/Φ(x)."""
    return np.sqrt(2 / np.pi) / erfcx(np.maximum(-x, -37) / np.sqrt(2))


def factored(K: Array, precision: Array) -> Factored | None:
    """None if rounding prevents it."""
    root = np.sqrt(precision)
    matrix = K * root
    matrix *= root[:, None]
    matrix.flat[:: len(K) + 1] += 1
    factor, failed_at = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    if failed_at:
        return None
    pivots, inverse = factor.diagonal().copy(), lapack.dtrtri(factor, lower=True)[0]
    # With β = diag B⁻¹ the variance is (1 − β)/τβ, and for a weak site 1 − β must not come from subtracting.
    for triangle in (factor, inverse):
        np.fill_diagonal(triangle, 0)
    later = np.einsum("ij,ij->j", inverse, inverse)
    rest = (precision * K.diagonal() - np.einsum("ij,ij->i", factor, factor)) / pivots**2 - later
    np.fill_diagonal(factor, pivots)
    np.fill_diagonal(inverse, 1 / pivots)
    variance = rest / (precision * (pivots**-2 + later))
    return Factored(precision, factor, inverse, np.maximum(variance, 0)) if (variance > -1e-3).all() else None


def state(model: Model, parts: Factored, shift: Array) -> State:
    precision, factor, _, variance = parts
    root = np.sqrt(precision)
    weights = root * blas.dtrsv(factor, blas.dtrsv(factor, shift / root, lower=True), lower=True, trans=True)
    mean = blas.dsymv(1.0, model.K.T, weights)
    cavity_mean, noisy = mean - weights * variance, 1 + variance
    x = model.signs * (model.intercept + cavity_mean) / np.sqrt(noisy)
    ratio = hazard(x)
    shrinkage = np.clip(ratio * (x + ratio), 0, 1)
    wanted = np.maximum(shrinkage / (1 + variance * (1 - shrinkage)), LEAST_PRECISION)
    wanted_weights = model.signs * ratio / np.sqrt(noisy)
    terms = log_ndtr(x) + (np.log1p(precision * variance) - weights * cavity_mean) / 2
    mismatch = np.r_[
        (wanted_weights - weights) * np.sqrt(noisy * (1 + wanted * noisy)),
        np.log((1 + precision * noisy) / (1 + wanted * noisy)) / 2,
    ]
    log_evidence = float(terms.sum() - np.log(factor.diagonal()).sum())
    return State(parts, shift, weights, cavity_mean, log_evidence, wanted, wanted_weights, mismatch)


def _with_means_matched(model: Model, current: State, tolerance: float) -> State:
    """For as long as it helps."""
    size, step = len(model.signs), 1.0
    for _ in range(_CHEAP_STEPS):
        means, spreads = current.mismatch[:size], current.mismatch[size:]
        if np.abs(means).max() < max(tolerance, np.abs(spreads).max()) / _FINER:
            break
        change = current.wanted_shift(current.factored.precision) - current.shift
        trial = state(model, current.factored, current.shift + step * change)
        if np.linalg.norm(trial.mismatch[:size]) < np.linalg.norm(means):
            current = trial
        elif (step := step / 2) < 0.3:
            break
    return current


def propagate(
    model: Model, precision: Array, shift: Array, tolerance: float, sweeps: int
) -> tuple[State | None, bool]:
    """From these sites, the last state that could be computed, and whether it is within the tolerance."""
    current, damping = None, 1.0
    previous: Array = np.zeros(2 * len(shift))
    for _ in range(sweeps):
        if (parts := factored(model.K, precision)) is None:
            break
        current = _with_means_matched(model, state(model, parts, shift), tolerance)
        if np.abs(current.mismatch).max() < tolerance:
            return current, True
        overshot = current.mismatch @ previous < -0.3 * (previous @ previous)
        damping, previous = max(damping / 2, 0.05) if overshot else min(1.2 * damping, 1.0), current.mismatch
        shift = current.shift + damping * (current.wanted_shift(current.wanted_precision) - current.shift)
        precision = (1 - damping) * precision + damping * current.wanted_precision
    return current, False


def first_sites(model: Model) -> tuple[Array, Array]:
    """The precision and the shift that each site would have alone."""
    variance = model.K.diagonal()
    x = model.signs * model.intercept / model.scale
    ratio = hazard(x)
    shrinkage = ratio * (x + ratio)
    precision = np.maximum(shrinkage / (1 + variance * (1 - shrinkage)), LEAST_PRECISION)
    return precision, model.signs * ratio / model.scale * (1 + precision * variance)
