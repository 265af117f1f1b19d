"""Draws from a Gaussian inside a box: weighted particles, resampled and then moved by Gibbs sweeps."""

import math

import numpy as np

from gpexp.checks import Array
from gpexp.numerics.jit import compiled
from gpexp.numerics.normal import quantile
from gpexp.orthant.box import Box
from gpexp.orthant.estimators.auto import best_proposal
from gpexp.orthant.estimators.smc import Pilot
from gpexp.orthant.sampling.groups import GROUPS, pool_size
from gpexp.orthant.sampling.proposal import Ordered, Proposal

_LEAST_PARTICLES = 4096
_SWEEPS = 2


def draw(box: Box, size: int, rng: np.random.Generator) -> Array:
    """In standard units, one draw a row."""
    proposal = best_proposal(box, Pilot(2**16, rng)).proposal
    draws = _resample(proposal, size, rng)
    own = proposal.order < len(box)  # a common factor may have been added
    ordered = Ordered(box, proposal.order[own])
    draws = np.ascontiguousarray(draws[:, own])
    _gibbs(draws, ordered.factor.T.copy(), ordered.lower, ordered.upper, rng)
    return draws[:, np.argsort(ordered.order)]


def _particles(proposal: Proposal, size: int, rng: np.random.Generator) -> int:
    unevenness = proposal.group(1024, rng).unevenness
    return max(pool_size(size, unevenness, len(proposal.order)), _LEAST_PARTICLES)


def _resample(proposal: Proposal, size: int, rng: np.random.Generator) -> Array:
    """Each draw is one particle, chosen by weight from all groups; only one group is held at a time."""
    particles = _particles(proposal, size, rng)
    draws, log_total = np.empty((size, len(proposal.order))), -math.inf
    for group in proposal.groups(particles, rng, min(GROUPS, particles // 1024)):
        log_total = np.logaddexp(log_total, group.log_probability)
        replaced = np.flatnonzero(rng.random(size) < math.exp(group.log_probability - log_total))
        weights = np.exp(group.log_weights - group.log_weights.max())
        chosen = rng.choice(len(weights), len(replaced), p=weights / weights.sum())
        draws[replaced] = proposal.centre + group.innovations[:, chosen].T @ proposal.factor.T
    return draws


@compiled
def _gibbs(draws: Array, columns: Array, lower: Array, upper: Array, rng: np.random.Generator) -> None:
    """Redraw each z of v = Lz from the standard normal, within what the box allows."""
    size = len(lower)
    z = np.empty(size)
    for v in draws:
        rest = v.copy()
        for j in range(size):
            z[j] = rest[j] / columns[j, j]
            for i in range(j, size):
                rest[i] -= z[j] * columns[j, i]
        for _ in range(_SWEEPS):
            for j in range(size):
                back, forward, column = -math.inf, math.inf, columns[j]
                for i in range(j, size):
                    if column[i]:
                        a, b = (lower[i] - v[i]) / column[i], (upper[i] - v[i]) / column[i]
                        back, forward = max(back, min(a, b)), min(forward, max(a, b))
                if forward > back:
                    step = quantile(z[j] + back, z[j] + forward, forward - back, rng.uniform(1e-16, 1)) - z[j]
                    z[j] += step
                    for i in range(j, size):
                        v[i] += step * column[i]
