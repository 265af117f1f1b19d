"""Where to measure next: one point at a time, by the fall in integrated variance."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy.linalg import blas

from gpexp import checks
from gpexp.checks import EPSILON, Array, Indices
from gpexp.input_names import PointSet
from gpexp.kernels.adapters import signal_and_noise
from gpexp.progress import showing, steps
from gpexp.regression.errors.posterior import NestedPosterior, row_blocks, row_norms
from gpexp.regression.errors.quadrature import summed_variance
from gpexp.regression.errors.routes import design_errors
from gpexp.regression.labels import description, labelled, with_input_names
from gpexp.regression.nodes import nodes_of
from gpexp.regression.problem import LEAST_NOISE, RegressionProblem
from gpexp.regression.shape import correlations, relative_variances
from gpexp.regression.weights import Cloud, Nodes
from gpexp.streams import design_stream, node_stream

_MOST_TEST_ROWS, _LAW_NODES = 8192, 4096  # each holds a double for every candidate
_MOST_PAIRS = 2**24  # of a node and a candidate, up to which the nodes may be multiplied
_TRIED_CANDIDATES, _AGREEMENT = 32, 0.02  # on so many, two sets of nodes must agree so closely
_TIE = 1e-6  # gains that differ by less may be ranked either way


def next_points(
    kernel: Any,
    n: int,
    candidates: ArrayLike,
    *,
    noise_variance: float | None = None,
    measured: ArrayLike | None = None,
    inputs: Any = None,
    repeats: bool = False,
    draws: int = 10,
    seed: int = 0,
    progress: bool = False,
) -> xr.Dataset:
    """Choose where to measure next, so that each point lowers the generalization error the most.

    The choice needs no responses, and its first points do not depend on how many are asked for. It needs 8
    bytes for each pair of a candidate and a test input.

    Parameters
    ----------
    kernel : Kernel, scikit-learn kernel or function
        The covariance of the function: any of gpexp's or of scikit-learn's, a `Gram` matrix, or a function
        k(X, Y) that gives the covariances between the rows of two arrays.
    n : int
        How many points to choose.
    candidates : (M, D) array or data frame
        The points that could be measured; for a `Gram` kernel, row numbers. Named columns are matched by name
        with the other arguments.
    noise_variance : float
        The variance of the noise in y. 0 stands for a jitter of 1e-8 times the kernel's variance. Leave it
        out if the kernel has a WhiteKernel.
    measured : (m, D) array or data frame, optional
        The points that have been measured already.
    inputs : Normal, Uniform, law of scipy.stats, sampler, (k, D) array or data frame, optional
        Where predictions are wanted; by default, at the candidates.
    repeats : bool
        Whether a row of `candidates` may be chosen more than once, or if it is among `measured`.
    draws : int
        The number of random designs to compare with. They follow the same rule on repeats.
    seed : int
        Fixes the random designs. The choice itself is not random.
    progress : bool
        Show a progress bar with the time left, on standard error.

    Returns
    -------
    xarray.Dataset
        Over `n`, the number of new points:

        - `candidate`, the position in `candidates` of the n-th point, and its `location` over `input`;
        - `generalization_error`, the mean posterior variance over `inputs` once that point is measured;
        - `random_design_error`, the same for candidates drawn at random, and `random_design_standard_error`.

        `initial_error` is the error before any new point.

    Examples
    --------
    >>> import numpy as np
    >>> import gpexp
    >>> locations = np.linspace(0, 1, 11)
    >>> plan = gpexp.next_points(gpexp.RBF(0.2), 2, locations, noise_variance=0.01, measured=[0.1])
    >>> plan.location.values.ravel().round(1)
    array([0.7, 0.4])
    >>> bool((plan.generalization_error < plan.random_design_error).all())
    True
    """
    n, draws = checks.whole("n", n), checks.whole("draws", draws, least=2)
    seed = checks.whole("seed", seed, least=0)
    repeats = checks.flag("repeats", repeats)
    problem, pool, known = _problem(kernel, noise_variance, candidates, measured, inputs)
    taken = set(map(tuple, known))
    allowed = np.flatnonzero([repeats or tuple(row) not in taken for row in pool])
    if n > len(allowed) and not repeats:
        raise ValueError(
            f"n is {n:,}, but only {len(allowed):,} candidates are not yet measured; "
            "give repeats=True to measure some again"
        )
    options, before = problem.frame.inward(pool[allowed]), problem.frame.inward(known)
    total = len(known) + n
    nodes = _test_nodes(problem, options, _MOST_PAIRS // (len(options) + total + problem.dimension))
    count = len(nodes.points)
    checks.require_memory(
        f"{total:,} points, {len(allowed):,} candidates and {count:,} test inputs",
        len(allowed) * (count + 2 * total) + total * (total + 2 * count),
    )

    def at_random(draw: int) -> Array:
        """On test inputs of its own, so that their error is part of the scatter between designs."""
        rng = design_stream(seed=seed, dimension=problem.dimension, draw=draw)
        design = np.vstack([before, options[rng.choice(len(options), n, replace=repeats)]])
        own = nodes_of(problem.weight, _least_nodes(problem), node_stream(seed=seed, draw=draw))
        errors = summed_variance(NestedPosterior(problem.shape, design, problem.noise), own)
        return problem.kernel.variance * np.maximum(errors[len(before) :], 0)

    with showing(progress):
        chosen = _choose(problem, options, before, nodes, n, repeats)
        random = np.array([at_random(draw) for draw in steps("random designs", range(draws))])
    found = design_errors(problem, np.vstack([known, pool[allowed[chosen]]]), np.arange(1, total + 1))
    prior = problem.kernel.variance * nodes.masses @ relative_variances(problem.shape, nodes.points)
    errors = np.maximum(np.r_[prior, found["generalization_error"]][len(known) :], 0)
    variables: dict[str, Any] = {
        "n": (("n",), np.arange(1, n + 1)),
        "candidate": (("n",), allowed[chosen]),
        "location": (("n", "input"), pool[allowed[chosen]]),
        "generalization_error": (("n",), errors[1:]),
        "random_design_error": (("n",), random.mean(axis=0)),
        "random_design_standard_error": (("n",), random.std(axis=0, ddof=1) / math.sqrt(draws)),
        "initial_error": ((), errors[0]),
    }
    results = labelled(variables, measured_points=len(known), seed=seed, **description(problem))
    return with_input_names(results, problem.names)


def _problem(
    kernel: Any, noise_variance: Any, candidates: ArrayLike, measured: ArrayLike | None, inputs: Any
) -> tuple[RegressionProblem, Array, Array]:
    """And the candidates and the measured points, with their columns in its order."""
    sets = {"candidates": PointSet.of("candidates", candidates)}
    if measured is not None and np.size(measured):
        sets["measured"] = PointSet.of("measured", measured)
    is_exact = noise_variance is not None and checks.real("noise_variance", noise_variance) == 0
    if is_exact and signal_and_noise(kernel)[1]:
        raise ValueError("noise_variance is 0 but the kernel has white noise; give only one")
    inputs = candidates if inputs is None else inputs
    problem = RegressionProblem.of(
        kernel, 1 if is_exact else noise_variance, None, inputs, None, None, **sets
    )
    if is_exact:
        problem = replace(problem, noise_variance=100 * LEAST_NOISE * problem.kernel.variance)
    problem.require_noise()
    pool = sets["candidates"].ordered_as(problem.names)
    return problem, pool, sets["measured"].ordered_as(problem.names) if "measured" in sets else pool[:0]


def _least_nodes(problem: RegressionProblem) -> int:
    return _MOST_TEST_ROWS if isinstance(problem.weight, Cloud) else _LAW_NODES


def _test_nodes(problem: RegressionProblem, pool: Array, most: int) -> Nodes:
    """So many that other nodes, unrelated to them, give some of the candidates the same first gain."""
    tried = np.random.default_rng(0).permutation(pool)[:_TRIED_CANDIDATES]

    def gains(nodes: Nodes) -> Array:
        return correlations(problem.shape, tried, nodes.points) ** 2 @ nodes.masses

    count = _least_nodes(problem)
    nodes = nodes_of(problem.weight, count)
    rows = len(problem.weight.points) if isinstance(problem.weight, Cloud) else math.inf
    while count < rows and 4 * count <= most:
        own, others = gains(nodes), gains(nodes_of(problem.weight, count, np.random.default_rng(0)))
        if np.abs(own - others).max() + EPSILON <= _AGREEMENT * own.max():
            break
        count *= 4
        nodes = nodes_of(problem.weight, count)
    return nodes


def _choose(
    problem: RegressionProblem, pool: Array, known: Array, nodes: Nodes, n: int, repeats: bool
) -> Indices:
    """A candidate x gains Σ mass · cov(x, node)² / (var(x) + σ²), under the posterior so far.

    Each point takes one outer product from those covariances. The sums of squares follow it by a product
    with a vector, and the matrix itself is updated only when their rounding could change the choice.
    """
    shape, noise, m, roots = problem.shape, problem.noise, len(known), np.sqrt(nodes.masses)
    cross = np.empty((len(pool), len(roots)))
    for rows in row_blocks(len(pool)):
        cross[rows] = correlations(shape, pool[rows], nodes.points) * roots
    # The covariance of each measurement's innovation with the candidates, and with the nodes.
    left, right = np.empty((m + n, len(pool))), np.empty((m + n, len(roots)))
    if m:
        whitener = NestedPosterior(shape, known, noise).whitener
        left[:m] = whitener @ correlations(shape, known, pool)
        right[:m] = whitener @ correlations(shape, known, nodes.points) * roots
    variances = relative_variances(shape, pool) - row_norms(left[:m].T)
    is_open, chosen, applied = np.ones(len(pool), bool), [], 0
    squares: Array = np.zeros(len(pool))
    fresh = squares  # as they were when last summed in full

    for t in steps("choosing", range(m, m + n)):
        spreads = np.maximum(variances, 0) + noise
        rounding = 8 * EPSILON * (fresh / spreads)[is_open].max()
        if t == m or rounding > _TIE * (squares / spreads)[is_open].max():
            if t > applied:
                lagging = right[applied:t].T, left[applied:t].T
                cross = blas.dgemm(-1.0, *lagging, 1.0, cross.T, trans_b=True, overwrite_c=True).T
            squares, applied = row_norms(cross), t
            fresh = squares
        best = int(np.where(is_open, squares / spreads, -np.inf).argmax())
        chosen.append(best)
        is_open[best] = repeats

        recent, unit = slice(applied, t), math.sqrt(spreads[best])
        left[t] = (correlations(shape, pool[[best]], pool)[0] - left[:t, best] @ left[:t]) / unit
        right[t] = (cross[best] - left[recent, best] @ right[recent]) / unit
        overlaps = cross @ right[t] - (right[recent] @ right[t]) @ left[recent]
        squares = squares + left[t] * (left[t] * (right[t] @ right[t]) - 2 * overlaps)
        variances -= left[t] ** 2
    return np.array(chosen)
