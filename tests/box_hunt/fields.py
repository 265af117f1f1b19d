"""Sparse precisions at random: pattern, weights, signs, units, order and limits. The dense engine judges."""

import math
import time
import warnings
from dataclasses import replace
from functools import reduce
from unittest import mock

import numpy as np
from scipy import sparse
from scipy.spatial import Delaunay

import gpexp
from box_hunt.families import between, limits, signs, size
from box_hunt.judging import Outcome


def lattice(*sides, periodic=False):
    """Which sites are neighbours."""

    def line(side):
        links = sparse.eye_array(side, k=1) + periodic * sparse.eye_array(side, k=side - 1)
        return links + links.T

    return sparse.csr_array(reduce(sparse.kronsum, map(line, sides)))


def grid(side, dimension=2, extra=0.09, periodic=False):
    """The Laplacian, with zeros beyond the edge, and `extra` on the diagonal."""
    links = lattice(*[side] * dimension, periodic=periodic)
    return (2 * dimension + extra) * sparse.eye_array(side**dimension, format="csr") - links


def triangulation(count, rng):
    starts, others = Delaunay(rng.random((count, 2))).vertex_neighbor_vertices
    return sparse.csr_array((np.ones(len(others)), others, starts))


def tree(parents):
    """Variable k + 1 hangs from parents[k]."""
    count = len(parents) + 1
    links = sparse.csr_array((np.ones(count - 1), (np.arange(1, count), parents)), shape=(count, count))
    return links + links.T


def laplacian(links, extra):
    return sparse.csr_array(sparse.diags_array(abs(links).sum(axis=1) + extra) - links)


def with_effects(Q, design, precision=1.0):
    """Of the field plus design @ β, and then of β."""
    cross = sparse.csr_array(Q @ design)
    own = design.T @ cross + precision * np.eye(design.shape[1])
    return sparse.block_array([[Q, -cross], [-cross.T, sparse.csr_array(own)]], format="csr")


def shuffled(Q, rng):
    order = rng.permutation(Q.shape[0])
    return sparse.csr_array(Q)[order][:, order], order


def own_routes():
    """A context in which a field keeps its sampler, however few variables have limits."""
    return mock.patch("gpexp.orthant.plan._FEW_IN_A_FIELD", (0, 0))


def _weighted(links, rng):
    half = sparse.triu(links, 1, format="csr")
    half.data = signs(rng, half.nnz) * np.exp(rng.choice([0, 1]) * rng.normal(size=half.nnz))
    return laplacian(half + half.T, between(rng, 0.01, 2))


def _plane(rng, count, periodic=False):
    side = size(rng, 3, math.isqrt(count))
    return _weighted(lattice(side, count // side, periodic=periodic), rng)


def _second_order(rng, count):
    root = grid(math.isqrt(count), extra=between(rng, 0.05, 2))
    return root @ root


def _hubs(rng, count):
    Q = _plane(rng, count)
    return with_effects(Q, np.c_[np.ones(Q.shape[0]), rng.normal(size=(Q.shape[0], rng.integers(3)))])


def _band(rng, count):
    steps = np.poly(rng.uniform(-0.5, 0.9, rng.integers(2, 5)))
    root = sparse.diags_array(steps, offsets=-np.arange(len(steps)), shape=(count, count))
    return root.T @ root


FAMILIES = {
    "grid": _plane,
    "torus": lambda rng, count: _plane(rng, count, periodic=True),
    "cube": lambda rng, count: _weighted(lattice(3, 4, max(count // 12, 2)), rng),
    "mesh": lambda rng, count: _weighted(triangulation(count, rng), rng),
    "second order": _second_order,
    "hubs": _hubs,
    "tree": lambda rng, count: _weighted(tree(rng.integers(np.arange(1, count))), rng),
    "band": _band,
    "parts": lambda rng, count: sparse.block_diag(
        [_plane(rng, count // 2), _band(rng, count // 3), sparse.eye_array(3)]
    ),
}


def problem(seed, index, most):
    """The family, Q and the other arguments; a function of the seed and the index alone."""
    rng = np.random.default_rng([seed, index])
    family = list(FAMILIES)[index % len(FAMILIES)]
    Q = shuffled(FAMILIES[family](rng, size(rng, 36, most)), rng)[0]
    count, units = Q.shape[0], np.exp(rng.choice([0, 3]) * rng.normal(size=Q.shape[0]))
    cov = np.linalg.inv(Q.toarray())
    sd = np.sqrt(cov.diagonal())
    lower, upper = limits(rng, np.linalg.cholesky(cov) / sd[:, None])
    if rng.random() < 0.3:  # every limit pushes the same way
        lower, upper = np.full(count, rng.uniform(-2.5, 1.5)), np.full(count, np.inf)
    is_free = rng.permutation(count) < count * rng.choice([0, 0, 0.2, 0.7])
    lower[is_free], upper[is_free] = -np.inf, np.inf
    mean = rng.normal(size=count) * sd * units
    arguments = {"lower": mean + lower * sd * units, "upper": mean + upper * sd * units, "mean": mean}
    return family, Q / units / units[:, None], cov * units * units[:, None], arguments


@own_routes()
def attempt(seed, index, most):
    """Its estimate's error includes the judge's. None if the judge is in doubt."""
    family, Q, cov, arguments = problem(seed, index, most)
    rng = np.random.default_rng([seed, index, 1])
    with warnings.catch_warnings(action="ignore", category=gpexp.AccuracyWarning):
        truth = gpexp.box_probability(cov, **arguments, samples=2**15, seed=rng)
        options = {"complement": bool(truth.log_probability > -0.3), "samples": int(2 ** rng.uniform(11, 14))}
        if options["complement"]:
            truth = gpexp.box_probability(cov, **arguments, complement=True, samples=2**17, seed=rng)
        start = time.process_time()
        found = gpexp.box_probability(gpexp.Precision(Q), **arguments, **options, seed=rng)
    if truth.message:
        return None
    found = replace(found, standard_error=math.hypot(found.standard_error, truth.standard_error))
    return Outcome(
        index, family, len(cov), options, truth.log_probability, found, time.process_time() - start
    )


@own_routes()
def moment_scores(seed, index, most):
    """For each variable: the z of its mean, that of the draws' mean, and both ratios of variances."""
    _, Q, cov, arguments = problem(seed, index, most)
    field, count = gpexp.Precision(Q), 2000
    truth = gpexp.truncated_moments(cov, **arguments, samples=2**16, seed=0)
    found = gpexp.truncated_moments(field, **arguments, samples=2**13, seed=1)
    draws, variance = gpexp.truncated_normal(field, **arguments, size=count, seed=2), truth.cov.diagonal()
    assert ((draws >= arguments["lower"]) & (draws <= arguments["upper"])).all()
    return (
        (found.mean - truth.mean) / np.hypot(found.mean_error, truth.mean_error + 1e-9 * np.sqrt(variance)),
        (draws.mean(axis=0) - truth.mean) / np.sqrt(variance / count + truth.mean_error**2),
        found.cov.diagonal() / variance,
        draws.var(axis=0) / variance,
    )
