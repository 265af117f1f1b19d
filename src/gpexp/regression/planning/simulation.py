"""Cheap, unbiased looks at the mean generalization error, for planning.

Each random design is judged on test points of its own, so that their error averages out with the designs'.
"""

import math

import numpy as np
from scipy.linalg import blas

from gpexp.checks import Array, Indices
from gpexp.progress import steps
from gpexp.regression.errors import routes
from gpexp.regression.errors.posterior import NestedPosterior, row_blocks
from gpexp.regression.errors.quadrature import summed_variance
from gpexp.regression.nodes import falls_steadily, nodes_of
from gpexp.regression.problem import RegressionProblem
from gpexp.regression.shape import correlations
from gpexp.regression.weights import Nodes
from gpexp.streams import design_stream, node_stream

_NODES = 512  # fresh for each draw, so that their error averages out
_MOST_DISTINCT = 4096  # training rows
_HELD_SHARE = 10  # at least one row in so many is held out


def operations(problem: RegressionProblem, sizes: Indices) -> float:
    """Roughly what one draw costs; the constant stands for Python."""
    return routes.cost(problem, sizes, _NODES)[0] + 4e7 * len(routes.nested_sizes(problem, sizes))


def judging_nodes(problem: RegressionProblem, *, seed: int, draw: int) -> Nodes:
    rng = node_stream(seed=seed, draw=draw)
    return nodes_of(problem.weight, _NODES, rng, is_even=falls_steadily(problem.shape))


def sampled_errors(problem: RegressionProblem, sizes: Indices, *, seed: int, draw: int) -> Array:
    """Relative to the kernel's variance."""
    if routes.prefers_weight_space(problem, sizes):
        return (
            routes.draw_errors(problem, sizes, seed=seed, draw=draw)["generalization_error"]
            / problem.kernel.variance
        )
    nodes, parts = judging_nodes(problem, seed=seed, draw=draw), []
    for group in routes.nested_sizes(problem, sizes):
        X = problem.frame.inward(problem.design(int(group[-1]), seed=seed, draw=draw))
        parts.append(summed_variance(NestedPosterior(problem.shape, X, problem.noise), nodes)[group - 1])
    return np.concatenate(parts)


def held_out_size(
    problem: RegressionProblem, rows: Array, target: float, start: int, *, seed: int, effort: float = 3e7
) -> int | None:
    """How many of these rows, none taken twice, bring the mean error on the others down to the target.

    The target is relative to the kernel's variance. None if the rows are too few, or too many to simulate.
    """
    most, points = (
        min(len(rows) - math.ceil(len(rows) / _HELD_SHARE), _MOST_DISTINCT),
        problem.frame.inward(rows),
    )
    n = min(math.ceil(1.5 * start), most)
    while n > 0 and start <= _MOST_DISTINCT:
        total, draws = np.zeros(n), int(np.clip(effort / (n + _NODES) ** 2, 2, 100))
        for draw in steps("held-out rows", range(draws)):
            rng = design_stream(seed=seed, dimension=problem.dimension, draw=draw)
            X, held = np.split(rng.choice(points, min(n + _NODES, len(points)), replace=False), [n])
            total += NestedPosterior(problem.shape, X, problem.noise).variances(held).mean(axis=0)
        if total[-1] <= target * draws:
            return int(np.argmax(total <= target * draws)) + 1
        n = min(2 * n, most) if n < most else 0
    return None


def mismatched_errors(
    model: RegressionProblem, truths: list[RegressionProblem], n: int, *, seed: int, effort: float = 3e7
) -> Array:
    """The mean squared error of the model's predictions from n points, were each other kernel the truth.

    With the model's weights a(x) = (K + σ²I)⁻¹k(x), it is k′(0) − 2aᵀk′(x) + aᵀ(K′ + σ′²I)a.
    """
    totals, draws = np.zeros(len(truths)), int(np.clip(effort / (n + _NODES) ** 2, 2, 100))
    for draw in steps("other kernels", range(draws)):
        X = model.design(n, seed=seed, draw=draw)
        points, masses = judging_nodes(model, seed=seed, draw=draw)
        posterior = NestedPosterior(model.shape, model.frame.inward(X), model.noise)
        weights = blas.dtrmm(
            1.0, posterior.whitener, correlations(model.shape, points, posterior.X).T, lower=True
        )
        weights = blas.dtrmm(1.0, posterior.whitener, weights, lower=True, trans_a=True)
        weights, points = np.ascontiguousarray(weights), model.frame.outward(points)
        for index, truth in enumerate(truths):
            spread = truth.noise * weights
            for rows in row_blocks(n):  # a block below the diagonal stands for its mirror image too
                block = correlations(truth.kernel, X[rows], X[: rows.stop])
                block[:, : rows.start] *= 2
                spread[rows] += block @ weights[: rows.stop]
            excess = np.einsum("ij,ij->j", weights, spread - 2 * correlations(truth.kernel, X, points))
            totals[index] += truth.kernel.variance * max(1 + excess @ masses, 0)
    return totals / draws
