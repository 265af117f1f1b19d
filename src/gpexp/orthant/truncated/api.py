"""The public functions about the Gaussian inside a region."""

from __future__ import annotations

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gpexp import checks
from gpexp.checks import Array
from gpexp.orthant.options import Seed, check_effort, check_flag, check_seed
from gpexp.orthant.question import Question, check_question
from gpexp.orthant.sampling.sites import fit_sites
from gpexp.orthant.truncated.draws import draw
from gpexp.orthant.truncated.exact_draws import exact_draws
from gpexp.orthant.truncated.moments import box_moments
from gpexp.orthant.truncated.restriction import Restriction, restrict

_MOST_REPAIR_EFFECT = 0.1  # on the log density


@dataclass(frozen=True, eq=False)
class Moments:
    """What `truncated_moments` returns.

    Parameters
    ----------
    mean : (N,) array
        Within the region.
    cov : (N, N) array
        Within the region.
    mean_error : (N,) array
        The standard error of `mean`.
    log_probability : float
        Of the region; where variables are pinned, given their values.
    samples : int
        How many were spent; 0 if the moments are exact.

    Examples
    --------
    >>> half = gpexp.truncated_moments([[1]], 0, np.inf)
    >>> half.mean.round(4), half.cov.round(4)
    (array([0.7979]), array([[0.3634]]))
    """

    mean: Array
    cov: Array
    mean_error: Array
    log_probability: float
    samples: int


def truncated_moments(
    cov: ArrayLike,
    lower: ArrayLike,
    upper: ArrayLike,
    *,
    mean: ArrayLike | None = None,
    constraints: ArrayLike | None = None,
    samples: int | None = None,
    seed: Seed = None,
) -> Moments:
    """The mean and the covariance of v ~ N(mean, cov), given lower ≤ v ≤ upper.

    Parameters
    ----------
    cov : (N, N) array or data frame
        May be singular, or invalid by no more than rounding.
    lower, upper : float or (N,) array
        May be infinite. Where they are equal, the variable is pinned to that value.
    mean : float or (N,) array, optional
        0 by default.
    constraints : (M, N) array, optional
        A matrix A of any rank. The limits then bound A @ v; the moments are still those of v.
    samples : int, optional
        The total to spend. By default, as many as bring the mean to about 0.002 standard deviations.
    seed : int or numpy.random.Generator, optional
        Fixes the answer.

    Returns
    -------
    Moments
        `mean`, `cov`, `mean_error` and `log_probability`.

    Examples
    --------
    Five independent normals that are in order have the means of the order statistics:

    >>> rising = np.diff(np.eye(5), axis=0)
    >>> gpexp.truncated_moments(np.eye(5), 0, np.inf, constraints=rising, seed=0).mean[[0, 4]].round(2)
    array([-1.16,  1.16])
    """
    effort, rng = check_effort(samples, None), check_seed(seed)
    question = check_question(cov, lower, upper, mean, constraints)
    region = _restricted(question, "moments")
    inner, gain = box_moments(region.box, effort.samples, rng), region.gain
    if inner.estimate.message:
        warnings.warn(inner.estimate.message, checks.AccuracyWarning, stacklevel=2)
    centre, spread = region.mean + gain @ inner.mean, gain @ inner.cov @ gain.T + region.root @ region.root.T
    if constraints is None:
        centre = np.clip(centre, question.lower, question.upper)
    rounding = 1e-9 * np.linalg.norm(gain, axis=1)
    error = np.hypot(np.linalg.norm(inner.deviations @ gain.T, axis=0), rounding)
    return Moments(
        centre, (spread + spread.T) / 2, error, inner.estimate.log_probability, inner.estimate.samples
    )


def truncated_normal(
    cov: ArrayLike,
    lower: ArrayLike,
    upper: ArrayLike,
    *,
    size: int,
    mean: ArrayLike | None = None,
    constraints: ArrayLike | None = None,
    exact: bool = False,
    seed: Seed = None,
) -> Array:
    """Draws from N(mean, cov) within the box.

    By default the draws are nearly independent. They are chosen from a pool of weighted particles whose
    effective size is eight times `size`, and then each is moved by two Gibbs sweeps. The variance of a mean
    over them is thus up to about an eighth more than that of independent draws, and its bias falls as 1/pool.

    Parameters
    ----------
    cov : (N, N) array or data frame
        May be singular, or invalid by no more than rounding.
    lower, upper : float or (N,) array
        May be infinite. Where they are equal, the variable is pinned to that value.
    size : int
        The number of draws.
    mean : float or (N,) array, optional
        0 by default.
    constraints : (M, N) array, optional
        A matrix A of any rank. The limits then bound A @ v; the draws are still of v.
    exact : bool
        Give exactly independent draws, by accepting and rejecting. If too few would be accepted, that is an
        error, raised at once.
    seed : int or numpy.random.Generator, optional
        Fixes the draws.

    Returns
    -------
    (size, N) array
        One draw a row, with the variables in the order of the columns of `cov`.

    Examples
    --------
    >>> draws = gpexp.truncated_normal([[1, 0.5], [0.5, 1]], 0, np.inf, size=20_000, seed=0)
    >>> draws.shape, draws.mean(axis=0).round(1)
    ((20000, 2), array([0.9, 0.9]))
    """
    question = check_question(cov, lower, upper, mean, constraints)
    size, rng, exact = checks.whole("size", size, least=0), check_seed(seed), check_flag("exact", exact)
    checks.require_memory(f"size = {size:,}", 4 * size * max(len(question.mean), len(question.lower)))
    region = _restricted(question, "draws")
    draws = np.tile(region.mean, (size, 1))
    if len(region.box) and size:
        draws += (exact_draws if exact else draw)(region.box, size, rng) @ region.gain.T
    if region.root.any():
        draws += rng.standard_normal((size, region.root.shape[1])) @ region.root.T
    return np.clip(draws, question.lower, question.upper, out=draws) if constraints is None else draws


def _restricted(question: Question, what: str) -> Restriction:
    """With a word if the limits press so hard that a repair of the covariance matters."""
    region, repair = restrict(question), question.covariance.repair
    if repair and len(region.box):
        sites = fit_sites(region.box, 1e-2)
        pressure = sites.slope @ sites.slope + np.sum(1 / (1 / sites.precision + sites.cavity_variance))
        if pressure * repair > _MOST_REPAIR_EFFECT:
            message = (
                f"cov was not a valid covariance until its rounding was repaired, and the {what} depend on it"
            )
            warnings.warn(message, checks.AccuracyWarning, stacklevel=3)
    return region
