"""The exact errors of the model's predictions under another truth, at every size from one factorisation.

With W = L⁻¹ and g(x) = W k(X, x), the prediction from the first m points is Σ gᵢ(x)(Wy)ᵢ over i ≤ m. If the
random part of y has covariance C, and c(x) with the function at x, the m-th point changes the mean squared
error there by gₘ(2 Σ Zₘⱼgⱼ − Zₘₘgₘ − 2(Wc)ₘ), summed over j ≤ m, where Z = WCWᵀ.
"""

import math
import warnings
from collections.abc import Callable, Iterator

import numpy as np
from scipy.linalg import blas

from gpexp.checks import EPSILON, AccuracyWarning, Array, Indices, require_memory
from gpexp.distributions import Empirical
from gpexp.regression.drawn_rows import held_out_mean
from gpexp.regression.errors import line, routes, sampled
from gpexp.regression.errors.posterior import Integral, NestedPosterior, row_blocks, row_norms
from gpexp.regression.nodes import REACH, nodes_of, oscillates
from gpexp.regression.problem import RegressionProblem
from gpexp.regression.shape import correlations, precision_of, relative_variances
from gpexp.regression.weights import Cloud, Cuboid, Drawn, Gaussian, Nodes
from gpexp.regression.wrong_models.truth import Truth, measured_rows

_AT_ONCE = 512  # points, whose features stay small beside the root
_FIRST_NODES = 256  # enough for a guess at the error, which sets the tolerances


class Predictor:
    """The model given the first so many rows of X, where the true function has these values, if it is one."""

    def __init__(
        self, problem: RegressionProblem, truth: Truth, X: Array, values: Array | None, sizes: Indices
    ) -> None:
        self.truth, self.sizes = truth, sizes
        self.precision = max(precision_of(problem.kernel), precision_of(truth.kernel or problem.kernel))
        self.posterior = NestedPosterior(problem.kernel, X, problem.noise)
        whitener, n = self.posterior.whitener, len(X)
        self._whitened = None if values is None else whitener @ values
        spread = np.zeros((n, n), order="F")
        if truth.kernel is not None:
            for block in row_blocks(n):
                spread.T[block] = truth.kernel.variance * correlations(truth.kernel, X[block], X)
        spread[np.diag_indices(n)] += truth.noise_variance
        self._largest = np.maximum.accumulate(spread.diagonal())
        self._triangle = None
        power = np.zeros(n) if self._whitened is None else self._whitened**2
        if self._largest[-1]:
            spread = blas.dtrmm(1.0, whitener, spread, lower=True, overwrite_b=True)
            spread = blas.dtrmm(1.0, whitener, spread, side=1, lower=True, trans_a=True, overwrite_b=True)
            power += np.abs(spread.diagonal())
            spread[np.diag_indices(n)] /= 2
            self._triangle = spread
        self._norms = row_norms(whitener)
        self._power = np.cumsum(power * self._norms)  # about ‖(K + σ²I)⁻¹y‖²

    def _whiten(self, rows: Array) -> Array:
        return blas.dtrmm(1.0, self.posterior.whitener, rows.T, lower=True, overwrite_b=True).T

    def _features(self, points: Array) -> Array:
        return self._whiten(correlations(self.posterior.kernel, points, self.posterior.X))

    def errors(self, points: Array, values: Array | None) -> Array:
        """The mean squared error at each point (rows) and size (columns)."""
        features, kernel = self._features(points), self.truth.kernel
        errors = np.zeros((len(points), len(self.sizes)))
        if self._triangle is not None:
            steps = blas.dtrmm(1.0, self._triangle, features.T, lower=True).T
            if kernel is not None:
                steps -= kernel.variance * self._whiten(correlations(kernel, points, self.posterior.X))
            steps *= 2 * features
            if kernel is not None:
                steps[:, 0] += kernel.variance * relative_variances(kernel, points)
            errors += np.cumsum(steps, axis=1, out=steps)[:, self.sizes - 1]
        if values is not None and self._whitened is not None:
            features *= self._whitened
            errors += (np.cumsum(features, axis=1, out=features)[:, self.sizes - 1] - values[:, None]) ** 2
        return errors

    def in_blocks(self, points: Array, values: Array | None) -> Iterator[tuple[slice, Array]]:
        for start in range(0, len(points), _AT_ONCE):
            part = slice(start, start + _AT_ONCE)
            yield part, self.errors(points[part], None if values is None else values[part])

    def rounding(self, points: Array, masses: Array, value: Array) -> Array:
        """What rounding in the kernels leaves in an error of this size, by the weights at a few points."""
        squares = 1 + np.cumsum(masses @ self._features(points) ** 2 * self._norms)
        squares, largest, power = (each[self.sizes - 1] for each in (squares, self._largest, self._power))
        return (
            8
            * self.precision
            * (squares * largest + np.sqrt(np.abs(value) * squares * power) + np.abs(value))
        )


def cost(problem: RegressionProblem, sizes: Indices) -> tuple[float, float]:
    """Roughly the operations and the doubles that one draw takes."""
    n = float(sizes[-1])
    nodes = len(problem.inputs.rows) if isinstance(problem.inputs, Empirical) else 5 * n + 16_000
    lengths = [float(group[-1]) for group in routes.nested_sizes(problem, sizes)]
    return sum(3 * m * (m + 1000) * (2 * m + nodes) for m in lengths), n * (
        2 * n + 4 * problem.dimension + 4000
    )


def check_size(problem: RegressionProblem, sizes: Indices) -> None:
    """Refuse what cannot be computed, before anything large is allocated."""
    problem.require_noise()
    routes.check_hypercubes(problem, len(sizes))
    require_memory(f"n = {sizes[-1]:,} training points under another truth", cost(problem, sizes)[1])


def design_errors(
    problem: RegressionProblem, truth: Truth, X: Array, sizes: Indices, rows: Indices | None = None
) -> dict[str, Array]:
    """After the first so many rows of X, which may be known to be these rows of the inputs."""
    X, inputs, weight = X[: sizes[-1]], problem.inputs, problem.weight
    if rows is None and truth.values is not None and isinstance(inputs, Empirical):
        rows = measured_rows(X, inputs.rows, truth.values)
    rows = problem.rows_of(X) if rows is None else rows
    measured = truth.at(X, rows)
    predictor = Predictor(problem, truth, X, measured, sizes)
    places = np.arange(len(X))[:, None]
    training = sum(
        (errors * (places[part] < sizes)).sum(0) for part, errors in predictor.in_blocks(X, measured)
    )
    if isinstance(weight, Cloud):
        points = inputs.rows if isinstance(inputs, Empirical) else problem.frame.outward(weight.points)
        found = _over_rows(predictor, points, rows)
    else:
        found = _over_law(predictor, problem, weight)
    found |= {
        "training_error": training / sizes,
        "entropic_error": predictor.posterior.entropic_error[sizes - 1],
        **routes.entropic_losses(predictor.posterior.step_variance[sizes - 1], problem.noise),
    }
    return {name: np.maximum(values, 0) for name, values in found.items()}


def draw_errors(
    problem: RegressionProblem, truth: Truth, sizes: Indices, *, seed: int, draw: int
) -> dict[str, Array]:
    """The errors of one random design: the same design as when the model is right."""
    return routes.draw_errors(
        problem,
        sizes,
        seed=seed,
        draw=draw,
        errors_of=lambda _, *design: design_errors(problem, truth, *design),
    )


def _over_rows(predictor: Predictor, points: Array, rows: Indices | None) -> dict[str, Array]:
    sizes, first_drawn = predictor.sizes, np.full(len(points), np.inf)
    if rows is not None:
        np.minimum.at(first_drawn, rows[rows >= 0], np.flatnonzero(rows >= 0))
    total, held_out, count = np.zeros((3, len(sizes)))
    for part, errors in predictor.in_blocks(points, predictor.truth.at(points, np.arange(len(points)))):
        is_held_out = first_drawn[part, None] >= sizes
        total += errors.sum(axis=0)
        held_out += (errors * is_held_out).sum(axis=0)
        count += is_held_out.sum(axis=0)
    value, some = total / len(points), points[:: 1 + len(points) // _AT_ONCE]
    error = predictor.rounding(some, np.full(len(some), 1 / len(some)), value)
    found = _judged(value, error, _promised(predictor))
    return found if rows is None else found | {"held_out_error": held_out_mean(held_out, count)}


def _over_law(
    predictor: Predictor, problem: RegressionProblem, weight: Gaussian | Cuboid | Drawn
) -> dict[str, Array]:
    def errors(nodes: Array) -> Array:
        points = problem.frame.outward(nodes.reshape(len(nodes), -1))
        return predictor.errors(points, predictor.truth.at(points))

    (nodes, masses), truth, X = nodes_of(weight, _FIRST_NODES), predictor.truth, predictor.posterior.X
    seen = np.abs(errors(nodes))
    guess = masses @ np.minimum(seen, np.sort(seen, axis=0)[-3])  # a node or two may have hit a spike
    rounding = predictor.rounding(problem.frame.outward(nodes), masses, guess)
    has_waves = truth.has_waves or oscillates(problem.shape, weight)
    if problem.dimension > 1 or isinstance(weight, Drawn):
        value, error = _by_sampling(errors, truth, weight, X, has_waves)
        return _judged(value, error + rounding, sampled.ROUGH)
    if truth.detail is None or (count := line.panel_count(problem.shape, weight)) > line.MOST_PANELS:
        value, error = _by_sampling(errors, truth, weight, X, True)
        return _judged(value, error + rounding, sampled.ROUGH)

    kernels = [problem.kernel, truth.kernel or problem.kernel]
    narrowest = min(np.min(kernel.lengthscale) for kernel in kernels) / problem.frame.lengthscales[0]
    edges = line.edges_at(weight, problem.frame.inward(X)[:, 0], narrowest)
    detail = np.r_[line.reach(weight) * truth.detail, line.even_edges(weight, count)]
    panels, rule = line.refined(weight, edges, detail)
    floor = (0.25 * routes.ON_A_LINE * guess + rounding) / len(panels)
    value, error = line.integrate(
        errors,
        weight,
        panels,
        lambda part, mass: 0.25 * routes.ON_A_LINE * np.abs(part) + floor + mass * rounding,
        rule=rule,
    )
    if isinstance(weight, Gaussian):  # a function may grow as fast as p(x) falls
        error += np.abs(errors(edges[[0, -1]])).sum(axis=0) * math.exp(-0.5 * REACH**2)
    return _judged(value, error + rounding, _promised(predictor))


def _by_sampling(
    errors: Callable[[Array], Array],
    truth: Truth,
    weight: Gaussian | Cuboid | Drawn,
    X: Array,
    has_waves: bool,
) -> Integral:
    """The true function's peaks on the nodes that have found them, and the rest on fresh ones."""
    peaks = truth.peaks

    def summed(nodes: Nodes) -> Array:
        points, masses = nodes
        return (masses * ~peaks.holds(points) if peaks else masses) @ errors(points)

    tolerance = sampled.ROUGH / (1 + bool(peaks))
    rest = sampled.integrate(summed, weight, X, tolerance, _FIRST_NODES, has_waves=has_waves)
    if not peaks:
        return rest
    parts = np.zeros((peaks.sequences, len(rest.value)))
    parts[: len(peaks.parts)] = [masses @ errors(points) for points, masses in peaks.parts]
    value, error = sampled.pooled(parts)
    return Integral(rest.value + value, np.hypot(rest.error, error))


def _promised(predictor: Predictor) -> float:
    """On a line or on rows. Under very little noise, rounding in K decides."""
    by_rounding = 1e-10 * predictor.precision / EPSILON / predictor.posterior.noise
    return float(np.clip(by_rounding, routes.ON_A_LINE, sampled.ROUGH))


def _judged(value: Array, error: Array, tolerance: float) -> dict[str, Array]:
    if (is_short := error > tolerance * value).any():
        worst = np.max(error[is_short] / np.maximum(value, error)[is_short])
        warnings.warn(
            f"the generalization error may be off by {worst:.1e} (relative), more than the usual "
            f"{tolerance:.1e}; see integration_error",
            AccuracyWarning,
            stacklevel=5,
        )
    return {"generalization_error": value, "integration_error": error}
