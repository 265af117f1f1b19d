"""Independent draws of the factors inside a box, by accepting or rejecting under an envelope.

The log density is concave. Within an ellipsoid around its mode, each variable curves it by at least the least
that it does over its range there, which gives a Gaussian bound. Beyond the ellipsoid, concavity continues
that bound along each ray as a straight line. A variable with hardly any noise has its step bounded by an
exponential.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.special import gammainc, gammaincc, gammainccinv, gammaincinv, gammaln

from gpexp.checks import Array
from gpexp.orthant.samplers.factor_model import Model
from gpexp.orthant.samplers.factors import Fit, OverFactors
from gpexp.orthant.samplers.rejection import too_few_accepted
from gpexp.orthant.samplers.runs import look

_STEP_LIKE = 1e-4  # a variable's noise, below which Newton's method would not find the mode
_AT_MODE = 1e-7  # the slope that may be left, per standard deviation
_MOST_WORK = 1e10  # proposals × variables: a minute or so
_BATCH = 4096  # proposals at once, at most


class Envelope(NamedTuple):
    """A bound on log(chance of the box given f) − |f|²/2 by a function of |z|, for f = mode + root @ z."""

    model: Model
    mode: Array
    root: Array
    peak: float
    radius: float

    def log_parts(self) -> Array:
        """The integrals of the bound within and beyond the radius, over the normal's constant."""
        k, R = len(self.mode), self.radius
        inner = math.log(gammainc(k / 2, R * R / 2))
        outer = R * R / 2 + gammaln(k) - k * math.log(R) + np.log(max(gammaincc(k, R * R), 1e-300))
        outer -= (k / 2 - 1) * math.log(2) + gammaln(k / 2)
        return np.array([inner, outer]) + self.peak + np.linalg.slogdet(self.root)[1]

    def log_total(self) -> float:
        return float(np.logaddexp(*self.log_parts()))

    def draws(self, size: int, rng: np.random.Generator) -> Array:
        k, R, accepted = len(self.mode), self.radius, []
        share_within = math.exp(self.log_parts()[0] - self.log_total())
        missing, batch = size, min(2 * size + 16, _BATCH)
        while missing > 0:
            is_within, u = rng.random(batch) < share_within, 1 - rng.random(batch)
            r = np.sqrt(2 * gammaincinv(k / 2, u * gammainc(k / 2, R * R / 2)))
            r[~is_within] = gammainccinv(k, u[~is_within] * gammaincc(k, R * R)) / R
            z = rng.standard_normal((batch, k))
            points = self.mode + (z * (r / np.linalg.norm(z, axis=1))[:, None]) @ self.root.T
            bound = self.peak - np.where(is_within, r * r / 2, R * r - R * R / 2)
            shortfall = bound - self.model.log_masses(points) + (points**2).sum(axis=1) / 2
            accepted.append(points[rng.standard_exponential(batch) > shortfall][:missing])
            missing, batch = missing - len(accepted[-1]), min(2 * batch, _BATCH)
        return np.concatenate(accepted)


def under_envelope(sampler: OverFactors, size: int, rng: np.random.Generator) -> Array | None:
    """Draws of all variables. None if too few would be accepted, in a model that a matrix can hold."""
    cover = envelope(sampler.model, sampler.start)
    log_rate = look(sampler, 1024, rng).log_probability - cover.log_total() if cover else -math.inf
    if cover and math.log(size * (len(sampler.model) + 300) / _MOST_WORK) < log_rate:
        return sampler.whole.draws(cover.draws(size, rng), rng)
    if not sampler.whole.is_small:
        raise too_few_accepted(log_rate, size)
    return None


def envelope(model: Model, start: Fit) -> Envelope | None:
    """The lowest of a few radii; None if the mode is not found."""
    is_step = model.noise < _STEP_LIKE
    smooth, steps = model.select(~is_step), model.select(is_step)
    # For any t ≥ 0, P(u + noise·e ≥ limit) is at most exp(t·(u − limit) + (t·noise)²/2).
    limits = np.where(start.slopes[is_step] > 0, steps.limits.lower, steps.limits.upper)
    tilts, limits = (np.where(np.isfinite(limits), each, 0) for each in (start.slopes[is_step], limits))
    offset = float(np.sum((tilts * steps.noise) ** 2 / 2 - tilts * limits))
    if (found := _mode(smooth, tilts @ steps.loadings, start.centre)) is None:
        return None
    mode, peak, root = found
    envelopes = []
    for more in (0, 1, 2, 4):
        own, radius = _least_curved(smooth, mode, root, math.sqrt(model.rank) + more)
        envelopes.append(Envelope(model, mode, own, peak + offset, radius))
    return min(envelopes, key=Envelope.log_total)


def _root(model: Model, variances: Array) -> Array:
    """Of the inverse of the curvature, given the variables' standardised variances within their limits."""
    rows = model.loadings * (np.sqrt(np.maximum(1 - variances, 0)) / model.noise)[:, None]
    identity = np.eye(model.rank)
    return solve_triangular(cholesky(identity + rows.T @ rows), identity)


def _mode(model: Model, pull: Array, point: Array) -> tuple[Array, float, Array] | None:
    """By Newton's method, with the height and the root there."""

    def look(point: Array) -> tuple[float, Array]:
        found = model.within(model.loadings @ point, model.noise)
        return float(found[0].sum() + (pull - point / 2) @ point), found

    height, found = look(point)
    for _ in range(200):
        root = _root(model, found[2])
        slope = ((found[1] / model.noise) @ model.loadings + pull - point) @ root
        if np.linalg.norm(slope) < _AT_MODE:
            return point, height, root
        step = root @ slope
        while (tried := look(point + step))[0] < height - 1e-12 * (1 + abs(height)):
            step /= 2
        point, (height, found) = point + step, tried
    return None


def _least_curved(model: Model, mode: Array, root: Array, reach: float) -> tuple[Array, float]:
    """A root, and the radius within which its curvature is a lower bound.

    A variable curves the density least where it is nearest to the middle of its interval.
    """
    mean, limits = model.loadings @ mode, model.limits
    middle = (limits.lower + limits.upper) / 2  # every variable has a limit
    for _ in range(4):
        ranges = reach * np.linalg.norm(model.loadings @ root, axis=1)
        root = _root(model, model.within(np.clip(middle, mean - ranges, mean + ranges), model.noise)[2])
    spreads = np.linalg.norm(model.loadings @ root, axis=1)
    return root, float(np.min(ranges[spreads > 0] / spreads[spreads > 0], initial=reach))
