"""Large smooth fields whose limits all push one way, which gives a sampler's weights their heaviest tails.

Each family gives a covariance, upper limits, and log P with its error from a route of its own.
"""

import math
import time
import warnings
from dataclasses import replace

import numpy as np
from scipy import linalg, stats
from scipy.spatial.distance import cdist
from scipy.special import ndtr

import gpexp
from box_hunt import piston, truths
from box_hunt.families import between
from box_hunt.judging import Outcome

KERNELS = {
    "exponential": lambda d: np.exp(-d),
    "Matérn 3/2": lambda d: (1 + d) * np.exp(-d),
    "Matérn 5/2": lambda d: (1 + d + d**2 / 3) * np.exp(-d),
    "RBF": lambda d: np.exp(-(d**2) / 2),
}


def on_a_grid(count, kernel, lengthscale, nugget):
    """The first points of a square grid on the unit square."""
    side = math.isqrt(count) + 1
    points = np.column_stack(np.divmod(np.arange(count), side)) / side
    return KERNELS[kernel](cdist(points, points) / lengthscale) + nugget * np.eye(count)


def by_piston(cov, upper, rng, **effort):
    sd = np.sqrt(cov.diagonal())
    return piston.log_probability(cov / sd / sd[:, None], upper / sd, rng, **effort)


def hidden_chain(count, rho, nugget, upper):
    """A Markov chain plus noise is none itself. The chain's density is carried along a grid."""
    step, noise = math.sqrt(1 - rho**2), math.sqrt(nugget)
    x, spacing = np.linspace(-10, 8, math.ceil(30 / min(step, noise)), retstep=True)
    moves = spacing * stats.norm.pdf(x[:, None], rho * x, step)
    density, log_p = spacing * stats.norm.pdf(x), 0.0
    for limit in np.broadcast_to(upper, count):
        density *= ndtr((limit - x) / noise)
        log_p += math.log(density.sum())
        density = moves @ (density / density.sum())
    return linalg.toeplitz(rho ** np.arange(count)) + nugget * np.eye(count), log_p


def arcs(copies, length, angle, nugget, upper, rng):
    """Loadings of independent arcs of a wave with two factors each, all rotated together."""
    angles, sd = np.linspace(0, angle, length), math.sqrt(1 + nugget)
    wave = np.c_[np.cos(angles), np.sin(angles)]
    with np.errstate(all="ignore"):
        log_p = truths.factors(wave / sd, np.full(length, -np.inf), np.full(length, upper / sd))[0]
    return np.kron(np.eye(copies), wave) @ stats.ortho_group.rvs(2 * copies, random_state=rng), copies * log_p


def _hidden_chain(rng, count):
    upper = rng.uniform(-1, 1) + rng.choice([0, 0.5]) * np.sin(np.linspace(0, 9, count))
    cov, log_p = hidden_chain(count, 1 - between(rng, 3e-3, 0.05), between(rng, 0.01, 0.3), upper)
    return cov, upper, (log_p, 0.0)


def _arcs(rng, count, as_factors=False):
    copies, nugget, upper = rng.integers(8, 40), between(rng, 0.02, 0.3), rng.uniform(-0.5, 1)
    loadings, log_p = arcs(copies, count // copies, rng.uniform(0.5, 2.5), nugget, upper, rng)
    cov = gpexp.Factors(loadings, nugget)
    return cov if as_factors else np.asarray(cov), np.full(len(loadings), upper), (log_p, 0.0)


def _plane(rng, count):
    nugget = between(rng, 1e-4, 0.1) * rng.choice([0, 1, 1])
    cov = on_a_grid(count, rng.choice(list(KERNELS)), between(rng, 0.1, 0.5), nugget)
    upper = np.full(count, rng.uniform(-0.7, 1))
    return cov, upper, by_piston(cov, upper, rng)


FAMILIES = {
    "hidden chain": _hidden_chain,
    "arcs": _arcs,
    "arcs as factors": lambda rng, count: _arcs(rng, count, as_factors=True),
    "plane": _plane,
}


def attempt(seed, index, count, samples=None):
    """Its estimate's error includes the truth's. A matrix is shuffled, and some of its signs are turned."""
    rng, family = np.random.default_rng([seed, index]), list(FAMILIES)[index % len(FAMILIES)]
    cov, upper, (truth, error) = FAMILIES[family](rng, count)
    lower = np.full(len(upper), -np.inf)
    if isinstance(cov, np.ndarray):
        order, signs = rng.permutation(len(upper)), rng.choice([-1, 1], len(upper))
        cov = cov[np.ix_(order, order)] * signs * signs[:, None]
        lower, upper = np.sort(signs * [lower, upper[order]], axis=0)
    with warnings.catch_warnings(action="ignore", category=gpexp.AccuracyWarning):
        start = time.process_time()
        found = gpexp.box_probability(cov, lower, upper, samples=samples, seed=rng)
    found = replace(found, standard_error=math.hypot(found.standard_error, error))
    return Outcome(index, family, len(upper), {"samples": samples}, truth, found, time.process_time() - start)
