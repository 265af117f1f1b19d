"""The sampler's particles at a byte a number, and predictions that read only as many of them as they need.

Given the particles, a test point's latent mean is normal but for its skew. Its mean and variance over all of
them cost two triangular products. So the particles themselves serve only for what a normal law misses, which
is small where the latent value is well known or the class is beyond doubt. Each point decides for itself.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import blas, get_blas_funcs, lapack, solve_triangular
from scipy.special import logsumexp, ndtr, ndtri

from gpexp.checks import Array, Indices
from gpexp.classification.mixture import Mixture, evenly_chosen
from gpexp.classification.model import NotACovariance
from gpexp.orthant.compiled.jit import compiled, inlined, summing
from gpexp.orthant.compiled.normal import fast_tail

_LEVELS = 16  # to a standard deviation, so that a byte reaches to 8
# Directions are rounded to integers of this length. Every partial sum of a product with the particles is then
# a whole number below 2²⁴, so single precision is exact, whatever other points share the product.
_LENGTH = 2.0**16
_ROUGHEST_ALONE = 0.012  # the roughness from which a point reads all particles; of 6144, that leaves 1.5e-4
_LEAST_SHARE = 1 / 16
_MOST_ROWS_TO_KEEP_ALL, _FEWEST_KEPT, _SHARE_KEPT = 256, 6144, 3 / 8
_FAR, _SURE = -4.0, 0.05  # below this score, or this spread, a chance deserves double precision
_RIDGES = (1e1, 1e3, 1e5, 1e7)  # in roundings; with fewer particles than rows their covariance is singular


class _Scores(NamedTuple):
    """The rarer label has the chance Φ(offset + spread·u), for u = direction·particle of unit variance."""

    is_positive: np.ndarray  # whether the positive label is the likelier
    offset: Array
    spread: Array
    direction: Array  # a row for each point


@dataclass(frozen=True)
class CompactPosterior(Mixture):
    """With K + I = LLᵀ in the given order, a particle is L⁻¹(z − intercept) = mean + Uᵀ(scales∘particle)."""

    intercept: float
    order: Indices
    triangles: Array  # L, and above its diagonal the unit triangle U
    mean: Array
    scales: Array
    particles: np.ndarray  # a column each, whitened, in bytes
    weights: Array
    starts: Indices

    @classmethod
    def of(
        cls, intercept: float, order: Indices, factor: Array, mapping: Array, shift: Array, groups: list[Any]
    ) -> CompactPosterior:
        """A group is columns e and log weights. A particle is shift + mapping·e, for a lower triangle."""
        logs = np.concatenate([logs for _, logs in groups])
        total = logsumexp(logs)
        groups = [(columns, np.exp(logs - total)) for columns, logs in groups]
        mean, root = _centre_and_factor(groups)
        if len(mean) > _MOST_ROWS_TO_KEEP_ALL and len(logs) > _FEWEST_KEPT:
            count = int(max(_FEWEST_KEPT, _SHARE_KEPT * len(logs)) / len(groups))
            groups = [_thinned(columns, weights, count) for columns, weights in groups]
        particles, weights = _in_bytes([group[0] for group in groups], root), [group[1] for group in groups]
        starts = np.cumsum([0, *map(len, weights[:-1])])
        root = blas.dtrmm(1.0, mapping, root, lower=True, overwrite_b=True)
        scales = root.diagonal().copy()
        triangles = np.ascontiguousarray(factor + np.triu(root.T / scales[:, None], 1))
        mean = shift + mapping @ mean
        return cls(intercept, order, triangles, mean, scales, particles, np.concatenate(weights), starts)

    @cached_property
    def _groups(self) -> list[tuple[Array, Array]]:
        columns = np.split(self.particles, self.starts[1:], axis=1)
        weights = np.split(self.weights, self.starts[1:])
        return [(c.astype(np.float32, order="C"), w) for c, w in zip(columns, weights, strict=True)]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_groups"}

    def _projected(self, cross: Array, prior: Array) -> tuple[Array, Array, Array]:
        """The latent mean, its loadings on a whitened particle (a row each), and the variance given one."""
        both = self.triangles.T  # which BLAS takes without a copy
        solved = blas.dtrsm(1.0, both, cross.take(self.order, axis=1).T, trans_a=True, overwrite_b=True)
        variance = np.maximum(prior - np.einsum("ij,ij->j", solved, solved), 0)
        mean = self.intercept + self.mean @ solved
        loadings = blas.dtrmm(1.0, both, solved, lower=True, trans_a=True, diag=True, overwrite_b=True).T
        loadings *= self.scales
        return mean, loadings, variance

    def latent(self, cross: Array, prior: Array) -> tuple[Array, Array]:
        mean, loadings, variance = self._projected(cross, prior)
        return mean, variance + np.einsum("ij,ij->i", loadings, loadings)

    def _given_particles(self, cross: Array, prior: Array) -> tuple[Array, Array]:
        mean, loadings, variance = self._projected(cross, prior)
        varying = np.hstack([loadings @ columns for columns, _ in self._groups])
        return mean[:, None] + varying / _LEVELS, variance[:, None]

    def _scores(self, cross: Array, prior: Array) -> _Scores:
        mean, loadings, variance = self._projected(cross, prior)
        length, noise = np.sqrt(np.einsum("ij,ij->i", loadings, loadings)), np.sqrt(1 + variance)
        loadings *= (np.where(mean > 0, -_LENGTH, _LENGTH) / np.maximum(length, 1e-150))[:, None]
        direction = np.rint(loadings, out=loadings).astype(np.float32)
        return _Scores(mean > 0, -np.abs(mean) / noise, length / noise, direction)

    def _shares(self, scores: _Scores) -> Array:
        """How much each group (a row) counts for each point. The last one read fades in, so nothing jumps."""
        needed = np.maximum((_roughness(scores.offset, scores.spread) / _ROUGHEST_ALONE) ** 2, _LEAST_SHARE)
        mass, squares = (np.cumsum(np.add.reduceat(self.weights**power, self.starts)) for power in (1, 2))
        effective = np.maximum.accumulate(mass**2 / np.maximum(squares, 1e-300)) * squares[-1]
        count = np.interp(needed, np.r_[0, effective], np.arange(len(effective) + 1))
        return np.clip(np.where(needed < 1, count, np.inf) - np.arange(len(effective))[:, None], 0, 1)

    def _sums(self, scores: _Scores, is_read: np.ndarray) -> Array:
        """For each group and point, the weighted sums of 1, the chance, u and u²."""
        sums = np.zeros((*is_read.shape, 4))
        for (columns, weights), rows, found in zip(
            self._groups, map(np.flatnonzero, is_read), sums, strict=True
        ):
            products = scores.direction[rows] @ columns
            found[rows] = _weighted_sums(products, scores.offset[rows], scores.spread[rows], weights)
        return sums

    def probability(self, cross: Array, prior: Array) -> Array:
        scores = self._scores(cross, prior)
        shares = self._shares(scores)
        return _corrected(scores, self._sums(scores, shares > 0), shares)

    def probability_and_error(self, cross: Array, prior: Array) -> tuple[Array, Array]:
        """The error is that of all the particles, and the distance from what they all give."""
        scores = self._scores(cross, prior)
        shares = self._shares(scores)
        sums = self._sums(scores, shares >= 0)
        probability, of_all = _corrected(scores, sums, shares), _corrected(scores, sums, np.ones_like(shares))
        mass, chance = sums[..., 0], sums[..., 1]
        error = self._error((chance - mass * chance.sum(axis=0)).T)
        return probability, np.hypot(error, probability - of_all)


def whitening(K: Array, order: Indices) -> Array:
    """L, the Cholesky factor of K + I with the rows in that order."""
    matrix = K.take(order, axis=0).take(order, axis=1)
    matrix.flat[:: len(K) + 1] += 1
    factor, failed_at = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    if failed_at:
        raise NotACovariance
    return factor


def from_any_draws(intercept: float, K: Array, groups: list[Any]) -> CompactPosterior:
    """Each group is its draws of z − intercept, as columns, and their log weights."""
    order = np.arange(len(K))
    factor = whitening(K, order)
    for index, (z, logs) in enumerate(groups):
        groups[index] = (
            np.ascontiguousarray(solve_triangular(factor, z, lower=True, check_finite=False)),
            logs,
        )
    return CompactPosterior.of(intercept, order, factor, np.eye(len(K)), np.zeros(len(K)), groups)


def _centre_and_factor(groups: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    """The weighted mean, which is taken off the columns, and the Cholesky factor of their covariance."""
    dtype, syrk = groups[0][0].dtype, get_blas_funcs("syrk", groups[0][:1])
    mean = np.sum([columns @ weights.astype(dtype) for columns, weights in groups], axis=0)
    covariance = np.zeros((len(mean), len(mean)), dtype, order="F")
    for columns, weights in groups:
        columns -= mean[:, None]
        weighted = (columns * np.sqrt(weights).astype(dtype)).T
        covariance = syrk(1, weighted, 1, covariance, trans=True, lower=True, overwrite_c=True)
    covariance = covariance.astype(float, copy=False)
    variances = covariance.diagonal() + 1e-30
    for ridge in _RIDGES:
        np.fill_diagonal(covariance, variances * (1 + ridge * float(np.finfo(dtype).eps)))
        root, failed_at = lapack.dpotrf(covariance, lower=True)
        if not failed_at:
            return mean, root
    raise ValueError("the sampler's draws are not finite; lower the kernel's variance or use method='ep'")


def _thinned(columns: Array, weights: Array, count: int) -> tuple[Array, Array]:
    """Fewer, of equal weight and with the same mean. They are shuffled, since Sobol points have strides."""
    shuffled, mass = np.random.default_rng(0).permutation(len(weights)), weights.sum()
    kept = columns.take(np.sort(shuffled[evenly_chosen(weights[shuffled], count)]), axis=1)
    kept += (columns @ (weights / max(mass, 1e-300)).astype(columns.dtype) - kept.mean(axis=1))[:, None]
    return kept, np.full(count, mass / count)


def _in_bytes(groups: list[Array], root: Array) -> np.ndarray:
    inverse, trmm = (
        lapack.dtrtri(root, lower=True)[0].astype(groups[0].dtype),
        get_blas_funcs("trmm", groups[:1]),
    )
    white = (
        trmm(_LEVELS, inverse, g.T, side=1, lower=True, trans_a=True, overwrite_b=True).T for g in groups
    )
    return np.hstack([np.rint(part, out=part).clip(-127, 127, out=part).astype(np.int8) for part in white])


def _roughness(offset: Array, spread: Array) -> Array:
    """About the standard deviation of what a parabola in u misses of Φ(offset + spread·u).

    The terms are the third of its Hermite series, a bound on the later ones, and an exponential tail of u.
    """
    share, t = spread**2 / (1 + spread**2), np.maximum(offset / np.sqrt(1 + spread**2), -40)
    third = 0.163 * share**1.5 * (1 + t**2) * np.exp(-(t**2) / 2)
    return np.hypot(third, 0.2 * share**2 * np.exp(-(t**2) / 4)) + 0.2 * share**6 * np.exp(t)


def _corrected(scores: _Scores, sums: Array, shares: Array) -> Array:
    """The mean chance, moved by what a normal law says that the error in the moments of u is worth."""
    mass, *totals = np.sum(sums * shares[..., None], axis=0).T
    chance, mean, square = totals / mass
    offset, spread = scores.offset, scores.spread
    as_read = (offset + spread * mean) / np.sqrt(1 + spread**2 * np.maximum(square - mean**2, 0))
    score = ndtri(np.clip(chance, 0, 1)) + offset / np.sqrt(1 + spread**2) - as_read
    return ndtr(np.where(scores.is_positive, -score, score))


@inlined
def _quick_chance(x: Any) -> Any:
    """Φ(x) to 1e-6, in single precision (Abramowitz & Stegun 1964, 26.2.19)."""
    single = np.float32
    size = min(abs(x), single(12))
    base = single(4.88906e-5) + size * single(5.383e-6)
    base = single(0.0032776263) + size * (single(3.80036e-5) + size * base)
    base = single(1) + size * (single(0.049867347) + size * (single(0.0211410061) + size * base))
    for _ in range(4):
        base *= base
    tail = single(0.5) / base
    return tail if x < 0 else single(1) - tail


@summing
def _reduce(chances: Array, products: Array, weights: Array, sums: Array) -> None:
    mass = chance = first = second = 0.0
    for j in range(len(weights)):
        u = products[j] * (1 / (_LEVELS * _LENGTH))
        mass += weights[j]
        chance += weights[j] * chances[j]
        first += weights[j] * u
        second += weights[j] * u * u
    sums[0], sums[1], sums[2], sums[3] = mass, chance, first, second


@compiled
def _weighted_sums(products: Array, offset: Array, spread: Array, weights: Array) -> Array:
    sums, chances = np.empty((len(products), 4)), np.empty(len(weights))
    for i in range(len(products)):
        row, start, step = products[i], offset[i], spread[i] / (_LEVELS * _LENGTH)
        if spread[i] > _SURE and start > _FAR * math.sqrt(1 + spread[i] ** 2):
            for j in range(len(weights)):
                chances[j] = _quick_chance(np.float32(start) + np.float32(step) * row[j])
        else:
            for j in range(len(weights)):
                chances[j] = fast_tail(-max(start + step * row[j], -30.0))  # lower ones would be subnormal
        _reduce(chances, row, weights, sums[i])
    return sums
