"""Factor models at random, with truths from quadrature over one factor at a time.

A model repeats a few kinds of variable many times, which keeps its truth cheap. Its factors are then rotated
and padded, and its variables scaled and shuffled, so that gpexp sees none of that.
"""

import math
import time
import warnings
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.special import log_ndtr, logsumexp, softmax

import gpexp
from box_hunt import truths
from box_hunt.families import between, limits, signs, size
from box_hunt.judging import Outcome


class Case(NamedTuple):
    """Unit variances."""

    loadings: np.ndarray
    noise: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    log_inside: float
    log_outside: float


class Kinds(NamedTuple):
    loadings: np.ndarray
    noise: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    counts: np.ndarray

    def log_inside(self, z):
        mean, sd = z @ self.loadings.T, self.noise
        width = (self.upper - self.lower) / sd
        return truths.log_interval((self.lower - mean) / sd, (self.upper - mean) / sd, width) @ self.counts

    def log_outside(self, z):
        mean, sd = z @ self.loadings.T, self.noise
        tails = np.logaddexp(log_ndtr((self.lower - mean) / sd), log_ndtr((mean - self.upper) / sd))
        rare = logsumexp(tails, b=self.counts, axis=-1)
        return np.where(rare < -40, rare, truths.log_rest(np.minimum(self.log_inside(z), 0)))

    def reach(self):
        ends = np.r_[self.lower, self.upper]
        return 12 + 2 * abs(ends[np.isfinite(ends)]).max(initial=0)

    def repeated(self):
        return [np.repeat(each, self.counts, axis=0) for each in self[:4]]


def kinds(rng, most, rank, least_noise, farthest=20, positive=False):
    count = rng.integers(1, 7)
    directions = rng.normal(size=(count, rank))
    if positive or rng.random() < 0.5:
        directions = abs(directions)
    noise = between(rng, least_noise, 0.97) ** rng.uniform(0.3, 1, count)
    loadings = directions * (np.sqrt(1 - noise**2) / np.linalg.norm(directions, axis=1))[:, None]
    lower, upper = limits(rng, np.c_[loadings, np.diag(noise)], farthest)
    if rng.random() < 0.25:
        lower, upper = np.zeros(count), np.full(count, np.inf)
    counts = 1 + rng.multinomial(size(rng, 4, most), rng.dirichlet(np.ones(count)))
    return Kinds(loadings, noise, lower, upper, counts)


def _log_normal(z):
    return -(z**2 / 2 + truths.LOG_ROOT_2PI).sum(axis=-1)


def integrated(own):
    def integral(given, step):
        return truths.log_integral(
            lambda z: given(z) + _log_normal(z), own.reach(), step, len(own.loadings.T)
        )

    inside = integral(own.log_inside, own.reach() / 20)
    outside = lambda: integral(own.log_outside, min(3 * own.noise.min(), 0.8))  # noqa: E731
    return Case(*own.repeated(), *truths.both(inside, outside))


def one_factor(rng, most):
    return integrated(kinds(rng, most, 1, 2e-3))


def two_factors(rng, most):
    return integrated(kinds(rng, most, 2, 0.15, farthest=9))


def distinct(rng, most):
    """No two variables alike."""
    loadings = rng.uniform(0.1, 0.69, (size(rng, 4, min(most, 60)), rng.integers(1, 3)))
    loadings *= signs(rng, len(loadings))[:, None]
    noise = np.sqrt(1 - (loadings**2).sum(axis=1))
    lower, upper = limits(rng, np.c_[loadings, np.diag(noise)], 9)
    return Case(loadings, noise, lower, upper, *truths.factors(loadings, lower, upper))


def _rigid(rng, most):
    """Copies of one variable, each with limits of its own."""
    loadings = signs(rng, size(rng, 1, most))[:, None]
    lower, upper = limits(rng, loadings, 9)
    low, high = np.sort(np.c_[lower, upper] * loadings, axis=1).T
    low, high = low.max(), high.min()
    inside = float(truths.log_interval(low, high, high - low))
    outside = lambda: float(np.logaddexp(log_ndtr(low), log_ndtr(-high)))  # noqa: E731
    return Case(loadings, np.zeros(len(lower)), lower, upper, *truths.both(inside, outside))


def blocks(rng, most):
    """Up to 20 independent groups, some without noise."""
    count = size(rng, 2, 20)
    parts = [
        (_rigid if rng.random() < 0.15 else one_factor)(rng, max(most // count, 4)) for _ in range(count)
    ]
    loadings, *columns, insides, outsides = zip(*parts, strict=True)
    outside = float(truths.log_any(np.array(outsides)))
    return Case(block_diag(*loadings), *map(np.concatenate, columns), sum(insides), outside)


def sectors(rng, most):
    """A market, and up to 19 sectors that are independent given it."""
    count = size(rng, 2, 19)
    own = kinds(rng, max(most // count, 4), 2, 0.3, farthest=7, positive=rng.random() < 0.7)
    values = []
    for step in (0.2, 0.15):
        axis = np.arange(-own.reach(), own.reach(), step)[:, None]
        grid, weights = (
            np.stack(np.meshgrid(axis, axis, indexing="ij"), -1),
            _log_normal(axis) + math.log(step),
        )

        def given_market(log_f, grid=grid, weights=weights):
            return logsumexp(log_f(grid) + weights, axis=1)

        def outside(weights=weights, given_market=given_market):
            return logsumexp(truths.log_any(np.tile(given_market(own.log_outside), (count, 1)), 0) + weights)

        values.append(truths.both(logsumexp(count * given_market(own.log_inside) + weights), outside))
    if not np.allclose(*values, rtol=0, atol=1e-7):
        raise truths.Unresolved
    loadings, *columns = own.repeated()
    loadings = np.c_[np.tile(loadings[:, 0], count), block_diag(*[loadings[:, 1:]] * count)]
    return Case(loadings, *(np.tile(column, count) for column in columns), *values[1])


def polygon(rng, most):
    """No noise at all: every variable is a direction in one plane."""
    angles = rng.uniform(0, between(rng, 0.3, 2 * math.pi), size(rng, 3, 12))
    loadings = np.c_[np.cos(angles), np.sin(angles)]
    lower, upper = limits(rng, loadings, 9)
    copies = rng.integers(len(angles), size=max(most, 120))
    slack = np.r_[np.zeros(len(angles)), rng.exponential(between(rng, 1e-3, 1), len(copies))]
    chosen = np.r_[np.arange(len(angles)), copies]
    answer = truths.plane(loadings, lower, upper)
    return Case(loadings[chosen], 0 * slack, lower[chosen] - slack, upper[chosen] + slack, *answer)


FAMILIES = {
    family.__name__: family for family in (one_factor, two_factors, distinct, blocks, sectors, polygon)
}


def draw(family, rng, most):
    while True:
        try:
            with np.errstate(all="ignore"):
                case = FAMILIES[family](rng, most)
        except truths.Unresolved:
            continue
        if math.isfinite(case.log_inside + case.log_outside):
            return case


def disguised(case, rng):
    free, (count, rank) = rng.integers(3), case.loadings.shape
    width = rank + rng.integers(3)
    loadings = case.loadings @ np.linalg.qr(rng.normal(size=(width, rank)))[0].T
    loadings, noise = np.r_[loadings, rng.normal(size=(free, width))], np.r_[case.noise, rng.random(free)]
    lower, upper = np.r_[case.lower, [-np.inf] * free], np.r_[case.upper, [np.inf] * free]
    order, scale = rng.permutation(count + free), 2.0 ** rng.integers(-10, 10, count + free)
    mean = scale * rng.normal(size=count + free) * rng.integers(2)
    return {
        "cov": gpexp.Factors(scale[:, None] * loadings[order], (scale * noise[order]) ** 2),
        "lower": mean + scale * lower[order],
        "upper": mean + scale * upper[order],
        "mean": mean,
    }


def attempt(seed, index, most):
    """A function of the seed and the index alone."""
    rng = np.random.default_rng([seed, index])
    family = list(FAMILIES)[index % len(FAMILIES)]
    case = draw(family, rng, most)
    options = {"complement": bool(rng.random() < (0.5 if case.log_inside > -3 else 0.05))}
    options |= [{}, {"samples": int(2 ** rng.uniform(10, 14))}, {"rtol": 3e-3, "samples": 2**16}][
        rng.integers(3)
    ]
    arguments, truth = disguised(case, rng), case.log_outside if options["complement"] else case.log_inside
    with warnings.catch_warnings(action="ignore", category=gpexp.AccuracyWarning):
        start = time.process_time()
        estimate = gpexp.box_probability(**arguments, **options, seed=rng)
    return Outcome(index, family, len(case.noise), options, truth, estimate, time.process_time() - start)


def mean_score(seed, index, most):
    """The z-score of one variable's mean inside the box, under one factor; NaN after a warning."""
    rng = np.random.default_rng([seed, index])
    own = kinds(rng, most, 1, 0.02, farthest=9)
    z = np.linspace(-own.reach(), own.reach(), 20_001)[:, None]
    centre, sd, width = z[:, 0] * own.loadings[0, 0], own.noise[0], own.upper[0] - own.lower[0]
    low, high = (own.lower[0] - centre) / sd, (own.upper[0] - centre) / sd
    with np.errstate(all="ignore"):
        weights = softmax(own.log_inside(z) + _log_normal(z))
        log_mass = truths.log_interval(low, high, width / sd) + truths.LOG_ROOT_2PI
        truth = weights @ (
            centre + sd * (np.exp(-(low**2) / 2 - log_mass) - np.exp(-(high**2) / 2 - log_mass))
        )
    loadings, noise, lower, upper = own.repeated()
    with warnings.catch_warnings(record=True, action="always") as caught:
        found = gpexp.truncated_moments(gpexp.Factors(loadings, noise**2), lower, upper, seed=rng)
    return math.nan if caught else (found.mean[0] - truth) / math.hypot(found.mean_error[0], 1e-7)
