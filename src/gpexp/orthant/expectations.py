"""The probability, its gradient, moments and draws, from any sampler's particles, in standard units."""

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

from gpexp.checks import Array
from gpexp.numerics.resampling import resampled
from gpexp.orthant.budget import Budget, power_of_two
from gpexp.orthant.estimate import Estimate
from gpexp.orthant.samplers.base import Particles, Sampler, Want
from gpexp.orthant.samplers.exits import Exits
from gpexp.orthant.samplers.groups import tail_widening
from gpexp.orthant.samplers.runs import Run

_AIM = (
    1.5e-3  # the root mean square of the means' errors, in standard deviations; the worst may be twice that
)
_ROUNDING = 1e-9  # of a mean, by the special functions


class BoxMoments(NamedTuple):
    mean: Array
    variance: Array
    mean_error: Array
    cov: Array | None  # if it was asked for
    estimate: Estimate
    deviations: Array | None = None  # rows whose squares sum to the squared errors of any map of the mean


def estimate(sampler: Sampler, budget: Budget, rng: np.random.Generator) -> Estimate:
    """Of the sampler's own side of the box, with the gradient if the budget asks for it."""

    def run(samples: int) -> Estimate:
        nonlocal sampler
        want = Want.GRADIENT if budget.gradient and not sampler.forgets else Want.PROBABILITY
        found = Run(sampler, want, sampler.slopes).more(samples, rng).estimate()
        if (finer := sampler.finer(found, budget)) is None:
            return found
        sampler = finer
        return run(samples)

    found = budget.spend(run, sampler.total(budget), sampler.spent)
    if not (budget.gradient and sampler.forgets) or found.status == "failed":
        return found
    if isinstance(sampler, Exits):
        return replace(found, gradient=sampler.on_faces(found, rng))
    samples = budget.samples if budget.samples and not budget.rtol else sampler.allowed_for_moments(False)[0]
    paths = Run(sampler, Want.GRADIENT, sampler.slopes).more(samples, rng)
    return replace(found, gradient=paths.gradient())


def moments(sampler: Sampler, samples: int | None, rng: np.random.Generator, with_cov: bool) -> BoxMoments:
    """With `samples` in all; or by default, with as many as bring the mean to its aim."""

    def sums(particles: Particles) -> list[Array]:
        size = sampler.dimension
        first, within, second = np.zeros(size), np.zeros(size), np.zeros((size,) * (1 + with_cov), order="F")
        for own, values, weights, variance in sampler.blocks(particles, with_cov):
            first[own] += values @ weights
            within[own] += variance
            if with_cov:
                blas.dsyrk(1.0, (values * np.sqrt(weights)).T, 1.0, second, trans=True, overwrite_c=True)
            else:
                second[own] += values**2 @ weights
        return [first, within, second]

    first, most = (samples - sampler.spent,) * 2 if samples else sampler.allowed_for_moments(with_cov)
    run, spent = Run(sampler, Want.MOMENTS, sums).more(first, rng), sampler.spent + first
    while True:
        found = _moments_of(run)
        errors = found.mean_error / np.sqrt(np.maximum(found.variance, 1e-12))
        excess = max(math.sqrt(np.mean(errors**2)), errors.max() / 2) / _AIM
        if not excess > 1 or run.samples + first > most:
            break
        if sampler.is_smooth:
            more, run = (
                min(run.samples * power_of_two(min(2 * excess**2, 16)), most),
                Run(sampler, Want.MOMENTS, sums),
            )
        else:
            more = first * min(
                math.ceil((excess**2 - 1) * run.samples / first), (most - run.samples) // first
            )
        run, spent = run.more(more, rng), spent + more
    own = replace(found.estimate, samples=spent)
    if own.message and sampler.forgets and not samples:  # its paths serve the moments, but P needs more
        own = estimate(replace(sampler, spent=spent), Budget(), rng)
    if own.status == "failed":
        raise ValueError(f"the moments cannot be found: {own.message}")
    return found._replace(estimate=own)


def _moments_of(run: Run) -> BoxMoments:
    if not run.total.means:
        raise ValueError("the moments cannot be found: no sample fell inside the box")
    sampler, (first, within, second), cov = run.sampler, run.total.means, None
    if second.ndim == 2:
        cov = sampler.lifted(sampler.lifted(second + np.triu(second, 1).T - np.outer(first, first)).T)
    between = np.maximum(sampler.lifted(second - first**2) if cov is None else cov.diagonal(), 0)
    variance = between + (sampler.lifted(within) if within.any() else 0)
    if cov is not None:
        np.fill_diagonal(cov, variance)
    deviations = sampler.lifted(run.deviations() * tail_widening(np.array(run.weights), run.samples))
    # Each group has one point far out in a tail, and all may fall short of what that tail holds.
    unseen = np.hypot(sampler.unseen(run.samples) * np.sqrt(variance), np.sqrt(between) / run.samples)
    error = np.hypot(np.linalg.norm(deviations, axis=0), np.hypot(unseen, _ROUNDING))
    return BoxMoments(
        sampler.origin + sampler.lifted(first), variance, error, cov, run.estimate(), deviations
    )


def draws(sampler: Sampler, size: int, rng: np.random.Generator) -> Array:
    """Nearly independent ones, one a row: particles that are chosen by weight, and then moved."""
    pool = sampler.pool(size, rng)
    groups = sampler.groups(pool, rng, Want.DRAWS)
    if pool > size:
        return sampler.moved(_chosen(chain.from_iterable(groups), size, rng), rng)
    result, done = np.empty((size, len(sampler.origin))), 0
    for batch in chain.from_iterable(groups):
        result[done : done + batch.samples], done = sampler.moved(batch.states, rng), done + batch.samples
    return result


def _chosen(batches: Iterable[Particles], size: int, rng: np.random.Generator) -> Array:
    """Each batch takes over its share of the places, so only one is held at a time."""
    states, log_total = None, -math.inf
    for batch in batches:
        if (own := batch.log_total) > -math.inf:
            states = np.empty((size, len(batch.states))) if states is None else states
            log_total = np.logaddexp(log_total, own)
            if len(places := np.flatnonzero(rng.random(size) < math.exp(own - log_total))):
                states[places] = batch.states[:, resampled(batch.weights, len(places), rng)].T
    if states is None:
        raise ValueError("no sample fell inside the box, so there is nothing to draw from")
    return states.T
