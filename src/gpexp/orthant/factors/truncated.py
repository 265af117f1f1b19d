"""Moments and draws inside a box. Only the factors are sampled by weight; given them, all is exact."""

import math

import numpy as np
from scipy.linalg import blas

from gpexp.checks import Array
from gpexp.orthant.factors import kernels
from gpexp.orthant.factors.inside import NO_WEIGHT, FactorProposal
from gpexp.orthant.factors.model import MOST_POINTS, Model
from gpexp.orthant.factors.points import in_groups
from gpexp.orthant.forms.structured import FormMoments
from gpexp.orthant.gradients.particles import widening
from gpexp.orthant.sampling.groups import pool_size, tail_widening

_AIM = (
    1.5e-3  # the root mean square of the means' errors, in standard deviations; the worst may be twice that
)
_FIRST_SAMPLES = 2048
_NEGLIGIBLE = 1e-12  # of a group's weight
_LEAST_POOL = 2048
_SWEEPS = 2


def moment_total(size: int) -> int:
    return 2 ** min(19, max(13, 27 - (size - 1).bit_length()))


def moments(
    model: Model, proposal: FactorProposal, samples: int | None, rng: np.random.Generator, with_cov: bool
) -> FormMoments:
    """`model` has all variables, and the proposal's only those with limits."""
    count, spent, most = samples or _FIRST_SAMPLES, 0, moment_total(len(model))
    while True:
        found, spent = _moments(model, proposal, count, spent, rng, with_cov), spent + count
        errors = found.mean_error / np.sqrt(np.maximum(found.variance, 1e-12))
        excess = max(math.sqrt(np.mean(errors**2)), errors.max() / 2) / _AIM
        if samples or excess <= 1 or count >= most:
            return found
        count = min(count << math.ceil(math.log2(min(2 * excess**2, 16))), most)


def _moments(
    model: Model, proposal: FactorProposal, samples: int, spent: int, rng: np.random.Generator, with_cov: bool
) -> FormMoments:
    origin = (model.loadings @ proposal.centre)[:, None]  # near the mean, so that no square cancels
    kernels.to_means(origin, model.table, np.ones(1))
    rows, means = [], []
    within, between, top = np.zeros(len(model)), np.zeros(len(model)), -math.inf
    products = np.zeros((len(model) * with_cov,) * 2, order="F")
    for sample in in_groups(proposal.sample, model.rank, samples, rng):
        rows.append(sample.summary())
        for total in (within, between, products):
            total *= math.exp(min(top - rows[-1][0], 0))
        top = max(top, rows[-1][0])
        share, weights, mean = math.exp(rows[-1][0] - top), sample.weights, np.zeros(len(model))
        kept = np.flatnonzero(weights > _NEGLIGIBLE)
        for chosen in np.array_split(kept, math.ceil(len(kept) / MOST_POINTS)):
            own, blocks = weights[chosen], []
            for run, centres in model.blocks(sample.points[chosen]):
                within[run] += share * kernels.to_means(centres, model.table[run], own)
                centres -= origin[run]
                mean[run] += centres @ own
                between[run] += share * (centres**2 @ own)
                blocks += [centres * np.sqrt(own)] if with_cov else []
            if with_cov:
                blas.dsyrk(share, np.vstack(blocks).T, 1.0, products, trans=True, overwrite_c=True)
        means.append(mean)

    estimate = proposal.summarise(np.array(rows), samples + spent)
    if estimate.status == "failed":
        raise ValueError(f"the moments cannot be found: {estimate.message}")
    shares = np.exp(np.array(rows)[:, 0] - top)
    mean = shares @ means / shares.sum()
    wider = widening(len(rows)) * tail_widening(np.array(rows), samples)
    deviations = (means - mean) * (wider * shares / shares.sum())[:, None]
    between = np.maximum(between / shares.sum() - mean**2, 0)
    variance, cov = within / shares.sum() + between, None
    if with_cov:
        cov = (products + np.triu(products, 1).T) / shares.sum() - np.outer(mean, mean)
        np.fill_diagonal(cov, variance)
    # Each group has one point far out in a tail, and all may fall short of what that tail holds.
    unseen = np.hypot(proposal.unseen(samples) * np.sqrt(variance), np.sqrt(between) / samples)
    error = np.hypot(np.linalg.norm(deviations, axis=0), np.hypot(unseen, 1e-9))
    return FormMoments(origin[:, 0] + mean, variance, error, cov, estimate)


def resampled(proposal: FactorProposal, size: int, rng: np.random.Generator) -> Array:
    """Nearly independent factors, a row each: chosen by weight from a pool, and then moved."""
    pool = max(pool_size(size, proposal.unevenness, len(proposal.model)), _LEAST_POOL)
    points: Array = np.empty((size, proposal.model.rank))
    log_total = -math.inf
    for sample in in_groups(proposal.sample, proposal.model.rank, pool, rng):
        log_total = np.logaddexp(log_total, log_mean := sample.summary()[0])
        replaced = np.flatnonzero(rng.random(size) < math.exp(log_mean - log_total))
        points[replaced] = rng.choice(sample.points, len(replaced), p=sample.weights)
    if log_total < NO_WEIGHT:
        raise ValueError("no sample of the factors fell inside the box, so there is nothing to draw from")
    for _ in range(_SWEEPS):
        points = _sliced(proposal, points, rng)
    return points


def _sliced(proposal: FactorProposal, points: Array, rng: np.random.Generator) -> Array:
    """One step of elliptical slice sampling (Murray, Adams & MacKay 2010), about the proposal's Gaussian."""

    def height(white: Array) -> Array:
        at = proposal.centre + white @ proposal.root.T
        return proposal.model.log_masses(at) + (white**2 - at**2).sum(axis=1) / 2

    white = (points - proposal.centre) @ proposal.axes / proposal.spreads
    other, level = rng.standard_normal(white.shape), height(white) - rng.standard_exponential(len(white))
    angle, waiting = rng.uniform(0, 2 * math.pi, len(white)), np.arange(len(white))
    low, high = angle - 2 * math.pi, angle
    for _ in range(50):
        tried = white[waiting] * np.cos(angle)[:, None] + other[waiting] * np.sin(angle)[:, None]
        is_out = height(tried) < level[waiting]
        points[waiting[~is_out]] = proposal.centre + tried[~is_out] @ proposal.root.T
        low, high = np.where(angle < 0, angle, low)[is_out], np.where(angle < 0, high, angle)[is_out]
        if not len(waiting := waiting[is_out]):
            break
        angle = rng.uniform(low, high)
    return points


def given_factors(model: Model, points: Array, rng: np.random.Generator) -> Array:
    """A draw of all variables for each point."""
    draws = np.empty((len(points), len(model)))
    for start in range(0, len(points), MOST_POINTS):
        own = slice(start, start + MOST_POINTS)
        for run, centres in model.blocks(points[own]):
            kernels.to_draws(centres, model.table[run], rng.uniform(1e-16, 1, centres.shape))
            draws[own, run] = centres.T
    return draws
