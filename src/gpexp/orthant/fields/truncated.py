"""Moments and draws of a field inside a box.

Resampling leaves the particles of one filter with few different beginnings. So a draw gets a small filter of
its own, and the paths from which moments are taken are first moved apart by Gibbs sweeps.
"""

import math
from dataclasses import replace

import numpy as np
from scipy import sparse

from gpexp import progress
from gpexp.checks import Array, Indices
from gpexp.numerics.threads import in_threads
from gpexp.orthant.compiled.steps import SCRATCH_ROWS
from gpexp.orthant.effort import Effort
from gpexp.orthant.fields.compiled.gibbs import update
from gpexp.orthant.fields.factor import Factor
from gpexp.orthant.fields.particles import Twisted, draw_table
from gpexp.orthant.fields.probability import sampled_probability, summarise, tuned
from gpexp.orthant.forms.limits import Limits
from gpexp.orthant.forms.structured import FormMoments
from gpexp.orthant.gradients.particles import widening
from gpexp.orthant.sampling.groups import group_sizes, tail_widening

_MOST_HELD = 2**24  # variables × particles, of the paths in one run
_MOMENTS_WORK, _DRAWS_WORK = 2**28, 2**28
_UPDATES = 3  # Gibbs updates of a variable for each draw of it by a particle
_VECTOR = 32  # chains come in multiples of this, which the compiled loops take at once
_GROUPS = 32  # with fewer, some of many thousand error bars would be far too short
_FRESH_EVERY = 3  # sweeps; the others reflect
_SWEEPS_OF_DRAWS = 9
_FILTER = (8, 32, 512)  # particles behind a draw: at least, whatever it costs, and at most


class _Moves:
    """Gibbs sweeps over paths, which are held about the proposal's centre."""

    def __init__(self, proposal: Twisted) -> None:
        matrix, own, centre = proposal.banded.matrix, proposal.banded.diagonal, proposal.centre
        others = (matrix - sparse.diags_array(own)).tocsr()
        others.eliminate_zeros()
        self.links = others.indptr.astype(np.int64), others.indices.astype(np.int64), others.data
        self.table = draw_table(proposal.limits, centre, -(matrix @ centre) / own, -1 / own, own**-0.5)

    def move(self, paths: Array, turn: int, rng: np.random.Generator) -> None:
        keys = rng.integers(2**64, size=len(paths), dtype=np.uint64)
        reflect = turn % _FRESH_EVERY < _FRESH_EVERY - 1
        update(*self.links, self.table, keys, reflect, paths, np.zeros((SCRATCH_ROWS + 1, paths.shape[1])))


def moments(
    prior: Factor, limits: Limits, samples: int | None, rng: np.random.Generator, with_cov: bool
) -> FormMoments:
    plan = tuned(prior, limits, samples, rng)
    proposal, moves, size = plan.proposal, _Moves(plan.proposal), len(limits)
    cost = proposal.cost + with_cov * size**2 / 200
    total = (
        samples - plan.spent if samples else 2 ** int(math.log2(min(max(_MOMENTS_WORK / cost, 2048), 2**18)))
    )
    largest = min(_most_particles(size), 1024)
    # Groups count by their estimates of P, unless those are so noisy that a few would carry all. Where all
    # particles of a group would descend from one, it is split into small filters. Their bias falls as the
    # root of the total, and so faster than the error does.
    noise = plan.unevenness / min(largest, total / _GROUPS)
    is_weighted, is_split = noise < 1 / 32, noise > 1 / 4
    small = max(32, 1 << max(math.isqrt(total).bit_length() - 2, 0)) if is_split else total

    def group(item: tuple[int, np.random.Generator]) -> tuple[Array, Array, Array]:
        count, rng = item
        filters = max(count // small, 1)
        run = proposal.run(count // filters, rng, filters, paths=True)
        chains = min(_VECTOR * math.ceil(2 * count / (1 + plan.unevenness) / _VECTOR), count)
        paths = proposal.traced(run, _chosen(run.log_weights, math.ceil(chains / filters), rng))
        row = np.array([np.logaddexp.reduce(run.log_probability) - math.log(filters), run.unevenness.mean()])
        del run
        sweeps, chains = math.ceil(_UPDATES * count / paths.shape[1]), paths.shape[1]
        skipped = sweeps // 4
        first, second = np.zeros(size), np.zeros((size, size) if with_cov else size)
        for turn in range(sweeps):
            moves.move(paths, turn, rng)
            if turn >= skipped:
                first += paths @ np.ones(chains)
                second += paths @ paths.T if with_cov else np.einsum("ij,ij->i", paths, paths)
        return row, first / (chains * (sweeps - skipped)), second / (chains * (sweeps - skipped))

    rows, first, weights = [], np.zeros((2, size)), np.zeros(2)
    spread, second = np.zeros(size), np.zeros((size, size) if with_cov else size)
    items = ((count, rng.spawn(1)[0]) for count in group_sizes(total, largest, _GROUPS))
    for row, mean, squares in in_threads(group, items):
        rows.append(row)
        weight = math.exp(min(max(row[0] - rows[0][0], -200), 200)) if is_weighted else 1.0
        weights += weight, weight**2
        first += weight * mean, weight**2 * mean
        spread += (weight * mean) ** 2
        second += weight * squares
    mean, second = first[0] / weights[0], second / weights[0]
    scatter = np.maximum(spread - 2 * mean * first[1] + mean**2 * weights[1], 0)
    wider = widening(len(rows)) * (tail_widening(np.array(rows), total) if is_weighted else 1)
    error = np.hypot(wider * np.sqrt(scatter) / weights[0], 1e-9)
    cov = second - np.outer(mean, mean) if with_cov else None
    variance = np.maximum(second - mean**2 if cov is None else cov.diagonal(), 0)
    estimate = summarise(proposal, np.array(rows), total + plan.spent)
    if estimate.status == "failed":
        raise FloatingPointError(estimate.message)
    if estimate.message and not samples:  # small filters serve the moments, but P needs large ones
        estimate = sampled_probability(plan, Effort(), rng)
        estimate = replace(estimate, samples=estimate.samples + total)
    if not is_weighted and estimate.message:
        doubt = f"log_probability is rough (± {estimate.standard_error:.1g} or more); see box_probability"
        estimate = replace(estimate, message=doubt)
    return FormMoments(proposal.centre + mean, variance, error, cov, estimate)


def draws(prior: Factor, limits: Limits, size: int, rng: np.random.Generator) -> Array:
    """One a row, in the user's order."""
    plan = tuned(prior, limits, None, rng)
    proposal, moves, most = plan.proposal, _Moves(plan.proposal), min(_most_particles(len(limits)), 1024)
    # Gibbs sweeps mend a small filter's bias only as far as its neighbours let a variable move. So a filter
    # gets at least as many particles as a variable's variance is times its variance given the others.
    stiffness = float(np.median(proposal.banded.diagonal))
    affordable = max(_DRAWS_WORK / (size * proposal.cost), _FILTER[1], stiffness)
    wanted = min(max(128 * plan.unevenness, _FILTER[0]), affordable, _FILTER[2], most)
    particles = 1 << int(wanted).bit_length() - 1
    at_once = most // particles

    def batch(item: tuple[int, np.random.Generator]) -> Array:
        count, rng = item
        paths = np.empty((len(limits), count))
        for start in range(0, count, at_once):
            run = proposal.run(particles, rng, min(at_once, count - start), paths=True)
            paths[:, start : start + at_once] = proposal.traced(run, _chosen(run.log_weights, 1, rng))
            del run
        for turn in range(_SWEEPS_OF_DRAWS):
            moves.move(paths, turn, rng)
        return paths.T + proposal.centre

    result, places, step = np.empty((size, len(limits))), np.argsort(proposal.fronts.order), max(at_once, 64)
    starts = range(0, size, step)
    items = (
        (min(step, size - start), rng.spawn(1)[0]) for start in progress.steps(f"{size:,} draws", starts)
    )
    for start, found in zip(starts, in_threads(batch, items), strict=True):
        result[start : start + step] = found[:, places]
    return result


def _most_particles(size: int) -> int:
    return max(1 << max(_MOST_HELD // size, 1).bit_length() - 1, _FILTER[1])


def _chosen(log_weights: Array, count: int, rng: np.random.Generator) -> Indices:
    """`count` particles of each filter, by systematic resampling."""
    filters, particles = log_weights.shape
    reached = np.cumsum(np.exp(log_weights - log_weights.max(axis=1, keepdims=True)), axis=1)
    points = (np.arange(filters * count).reshape(filters, count) + rng.random((filters, 1))) / count
    ends = reached / reached[:, -1:] + np.arange(filters)[:, None]
    return np.minimum(np.searchsorted(ends.ravel(), points.ravel(), side="right"), filters * particles - 1)
