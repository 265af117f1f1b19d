"""Two approximations to the mean error under another truth, for independent draws. Neither is a bound.

Both put the inputs on nodes. docs/methods.md has the formulas and their sources.
"""

import math
import warnings
from collections.abc import Callable

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.linalg import cholesky, eigh, lapack, lu_factor, lu_solve, solve_triangular
from scipy.optimize import brentq

from gpexp.checks import AccuracyWarning, Array, Indices
from gpexp.distributions import Empirical
from gpexp.regression.errors.posterior import row_norms
from gpexp.regression.nodes import falls_steadily, nodes_of, oscillates
from gpexp.regression.problem import RegressionProblem
from gpexp.regression.shape import correlations
from gpexp.regression.spectra.spectrum import Spectrum, spectrum
from gpexp.regression.wrong_models.truth import Truth

NAMES = "eigenvalue_approximation", "pointwise_approximation"
_LEAST_NODES, _MOST_NODES = 256, 1024  # each size costs their number cubed
_MOST_SOLVED = 400, 32  # sizes, by each; between them a curve is interpolated
_MOST_PRECISION = 1e15  # n/σ²
_PEAK_SHARE = 8  # nodes for each that lies on a peak
_PRECISE, _DOUBTFUL = 0.01, 0.25  # relative changes at which to stop, and to warn


class _OnNodes:
    """The model's kernel, relative to its variance, and the truth's covariance, as roots on some nodes."""

    def __init__(self, problem: RegressionProblem, truth: Truth, count: int) -> None:
        rows = None
        if isinstance(problem.inputs, Empirical):
            rows, self.masses = _some_rows(problem.inputs.rows, truth, count)
            points = problem.inputs.rows[rows]
        else:
            nodes, self.masses = _some_nodes(problem, truth, count)
            points = problem.frame.outward(nodes)
        self.noise, self.true_noise = problem.noise, truth.noise_variance
        self.model = _root(correlations(problem.kernel, points, points))
        if truth.kernel is None:
            self.truth = np.asarray(truth.at(points, rows))[:, None]
        else:
            self.truth = math.sqrt(truth.kernel.variance) * _root(correlations(truth.kernel, points, points))

    def by_eigenvalues(self, levels: Spectrum, sizes: Array) -> Array:
        """The nodes give only the truth's power in each mode; the rest comes from the whole spectrum."""
        roots = np.sqrt(self.masses)[:, None]
        eigenvalues, modes = eigh((roots * self.model) @ (roots * self.model).T, driver="evd")
        powers = row_norms(modes.T @ (roots * self.truth))
        t = np.array([_precision(levels, self.noise, n) for n in sizes])  # 1/κ
        bias = (1 + t[:, None] * eigenvalues.clip(0)) ** -2 @ powers
        learnt = t**2 * levels.mean(lambda t, each: each / (1 + t * each) ** 2, t)  # nγ
        spare = t * (self.noise + levels.mean(lambda t, each: (1 + t * each) ** -2, t))  # n(1 − γ)
        return (sizes * bias + self.true_noise * learnt) / spare

    def point_by_point(self, sizes: Array) -> Array:
        """Newton's method on the diagonal of G. The map is concave, so it converges from above."""
        variances, errors = row_norms(self.model), []
        for n in sizes:
            for _ in range(100):
                precisions = n * self.masses / (self.noise + variances)
                scaled = np.sqrt(precisions)[:, None] * self.model
                lower = cholesky(np.eye(scaled.shape[1]) + scaled.T @ scaled, lower=True, check_finite=False)
                root = solve_triangular(lower, self.model.T, lower=True, check_finite=False)
                G = root.T @ root
                A = G**2 * (precisions / (self.noise + variances))
                inverse = lu_factor(np.eye(len(A)) - A, check_finite=False)
                step = lu_solve(inverse, G.diagonal() - variances)
                if (np.abs(step) <= 1e-4 * (self.noise + variances)).all():
                    break
                variances = np.maximum(variances + step, 0)
            bias = row_norms(self.truth - G @ (precisions[:, None] * self.truth))
            errors.append(self.masses @ lu_solve(inverse, bias + self.true_noise * A.sum(axis=1)))
        return np.array(errors)

    def both(self, levels: Spectrum, sizes: Indices) -> Array:
        found = np.full((2, len(sizes)), self.masses @ row_norms(self.truth))
        if (some := sizes > 0).any():
            found[0, some] = _at_sizes(lambda n: self.by_eigenvalues(levels, n), sizes[some], _MOST_SOLVED[0])
            found[1, some] = _at_sizes(self.point_by_point, sizes[some], _MOST_SOLVED[1])
        return found


def _some_rows(points: Array, truth: Truth, count: int) -> tuple[Indices, Array]:
    """Those where a true function is furthest from its median, and a sample of the rest."""
    rng, total = np.random.default_rng(count), len(points)
    values = truth.at(points, np.arange(total))
    own = 0 if values is None else min(count // _PEAK_SHARE, total - 1)
    order = np.arange(total) if values is None else np.argsort(-np.abs(values - np.median(values)))
    others = rng.permutation(order[own:])[: count - own]
    masses = np.r_[np.ones(own), np.full(len(others), (total - own) / len(others))]
    return np.r_[order[:own], others], masses / total


def _some_nodes(problem: RegressionProblem, truth: Truth, count: int) -> tuple[Array, Array]:
    """With further ones on any peaks of a true function."""
    is_even = all(kernel and falls_steadily(kernel) for kernel in (problem.kernel, truth.kernel))
    points, masses = nodes_of(problem.weight, count, is_even=is_even)
    if not truth.peaks:
        return points, masses
    peaks, rest = truth.peaks.nodes(count // _PEAK_SHARE), ~truth.peaks.holds(points)
    masses = masses[rest] * (1 - peaks.masses.sum()) / masses[rest].sum()
    return np.vstack([points[rest], peaks.points]), np.r_[masses, peaks.masses]


def predictions(problem: RegressionProblem, truth: Truth, sizes: Indices) -> dict[str, Array]:
    """The nodes are doubled until that changes little, and the last change is the stated error.

    On waves, two sets of nodes may agree by chance, so all are tried and their changes are added.
    """
    problem.require_noise()
    if sizes[-1] > _MOST_PRECISION * problem.noise:
        raise ValueError(
            f"under another truth, n may be at most {_MOST_PRECISION * problem.noise:.3g} at this noise: "
            "beyond that, the approximations depend on eigenvalues that are lost in rounding"
        )
    levels = spectrum(problem.shape, problem.weight)
    is_whole = isinstance(problem.inputs, Empirical) and len(problem.inputs.rows) <= _MOST_NODES
    count = _MOST_NODES if is_whole else _LEAST_NODES
    fine = _OnNodes(problem, truth, count).both(levels, sizes)
    change, by_chance = 0 * fine, truth.has_waves or oscillates(problem.shape, problem.weight)
    while count < _MOST_NODES:
        count *= 2
        coarse, fine = fine, _OnNodes(problem, truth, count).both(levels, sizes)
        change = np.abs(fine - coarse) + by_chance * change
        if not by_chance and (change <= _PRECISE * fine).all():
            break
    if (is_doubtful := change > _DOUBTFUL * fine).any():
        warnings.warn(
            f"{_MOST_NODES} nodes are too few for the approximations, first at n = "
            f"{sizes[is_doubtful.any(axis=0)][0]:,}; see approximation_discretization_error",
            AccuracyWarning,
            stacklevel=4,
        )
    return dict(zip(NAMES, fine, strict=True)) | {"approximation_discretization_error": change.max(axis=0)}


def theory(problem: RegressionProblem, truth: Truth, sizes: Indices) -> dict[str, Array]:
    """Everything that is known of the curve without simulating it."""
    return predictions(problem, truth, sizes) if problem.is_plain else {}


def left_out(problem: RegressionProblem) -> str:
    rest = "; the approximations need training inputs that are independent draws from inputs"
    return "the bounds and the continuous approximations need the model to be right" + rest * (
        not problem.is_plain
    )


def _root(matrix: Array) -> Array:
    """R with RRᵀ = matrix, and as few columns as rounding allows."""
    root, order, rank, _ = lapack.dpstrf(matrix, lower=True, tol=1e-14 * matrix.diagonal().max())
    return np.tril(root)[np.argsort(order), : max(rank, 1)]


def _precision(levels: Spectrum, noise: float, n: float) -> float:
    """The t of n = t(σ² + Σ λ/(1 + tλ))."""

    def excess(log_t: float) -> float:
        return log_t + math.log((noise + levels.error(np.exp([log_t]))[0]) / n)

    return math.exp(brentq(excess, math.log(n / (noise + levels.shares.sum())) - 1, math.log(n / noise) + 1))


def _at_sizes(solve: Callable[[Array], Array], sizes: Indices, most: int) -> Array:
    if len(sizes) <= most:
        return solve(sizes.astype(float))
    grid = np.geomspace(sizes[0], sizes[-1], most)
    solved = solve(grid)
    if not solved.all():  # a truth of 0, without noise
        return np.zeros(len(sizes))
    return np.exp(PchipInterpolator(np.log(grid), np.log(solved))(np.log(sizes)))
