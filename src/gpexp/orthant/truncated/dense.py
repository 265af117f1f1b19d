"""Moments and draws under a covariance that is held as a matrix."""

import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpexp import checks
from gpexp.checks import Array
from gpexp.orthant.estimate import Estimate
from gpexp.orthant.question import Question
from gpexp.orthant.sampling.sites import fit_sites
from gpexp.orthant.truncated.draws import draw
from gpexp.orthant.truncated.exact_draws import exact_draws
from gpexp.orthant.truncated.moments import box_moments
from gpexp.orthant.truncated.restriction import Restriction, restrict

_CONFINED = 0.01  # deviations; a variable that spreads less is computed from its limit, and more finely
_MOST_REPAIR_EFFECT = 0.1  # on the log density


class Found(NamedTuple):
    """Moments in the user's units."""

    mean: Array
    variance: Array
    mean_error: Array
    cov: Array | None
    estimate: Estimate
    deviations: Array | None = None  # rows whose squares sum to the squared errors of any map of the mean


def dense_moments(question: Question, samples: int | None, rng: np.random.Generator) -> Found:
    region = _restricted(question, "moments")
    inner, gain = box_moments(region.box, samples, rng), region.gain
    cov, deviations = gain @ inner.cov @ gain.T + region.root @ region.root.T, inner.deviations @ gain.T
    rounding = 5e-7 if inner.estimate.samples else 1e-9  # particles may be in single precision
    spreads = np.sqrt(np.clip(inner.cov.diagonal() / _CONFINED**2, 0, 1))
    error = np.hypot(np.linalg.norm(deviations, axis=0), rounding * np.linalg.norm(gain * spreads, axis=1))
    estimate = replace(inner.estimate, log_probability=inner.estimate.log_probability + region.log_factor)
    mean = region.anchor + (region.mean + gain @ inner.mean)
    return Found(mean, cov.diagonal().copy(), error, cov, estimate, deviations)


def dense_draws(question: Question, size: int, rng: np.random.Generator, exact: bool) -> Array:
    region = _restricted(question, "draws")
    draws = np.tile(region.mean, (size, 1))
    if len(region.box) and size:
        draws += (exact_draws if exact else draw)(region.box, size, rng) @ region.gain.T
    if region.root.any():
        draws += rng.standard_normal((size, region.root.shape[1])) @ region.root.T
    draws += region.anchor
    return draws


def _restricted(question: Question, what: str) -> Restriction:
    """With a word if the limits press so hard that a repair of the covariance matters."""
    region, repair = restrict(question), question.covariance.repair
    if repair and len(region.box):
        sites = fit_sites(region.box, 1e-2)
        pressure = sites.slope @ sites.slope + np.sum(1 / (1 / sites.precision + sites.cavity_variance))
        if pressure * repair > _MOST_REPAIR_EFFECT:
            message = f"the rounding of cov is coarse for these limits, and the {what} depend on it"
            warnings.warn(message, checks.AccuracyWarning, stacklevel=4)
    return region
