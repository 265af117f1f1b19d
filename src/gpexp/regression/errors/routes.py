"""The Bayes errors of one design, and the one place that picks how they are computed."""

import warnings
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import numpy as np

from gpexp.checks import EPSILON, AccuracyWarning, Array, Indices, require_memory
from gpexp.distributions import Empirical, LatinHypercube
from gpexp.kernels.standard import RBF, Matern
from gpexp.regression.drawn_rows import first_uses, held_out_mean
from gpexp.regression.errors import line, matern, quadrature, rbf, sampled, state_space, weight_space
from gpexp.regression.errors.posterior import Integral, NestedPosterior
from gpexp.regression.problem import RegressionProblem
from gpexp.regression.shape import precision_of
from gpexp.regression.spectra.product_basis import ProductBasis, has_product_basis
from gpexp.regression.weights import Cloud, Cuboid, Drawn, Gaussian

MOST_HYPERCUBES = 300  # sizes of one curve
_ALWAYS_KERNEL_SPACE, _MOST_SECOND_TRIES = 1000, 10_000  # points
ON_A_LINE, _SAMPLED = 1e-5, 5e-3  # relative accuracies

Route = Callable[[NestedPosterior, Any, float], Integral]


def check_size(problem: RegressionProblem, sizes: Indices) -> None:
    """Refuse what cannot be computed, before anything large is allocated."""
    problem.require_noise()
    check_hypercubes(problem, len(sizes))
    what = f"n = {sizes[-1]:,} training points"
    if len(sizes) > state_space.MOST_SIZES and state_space.order_of(problem.shape, problem.dimension):
        what += f", unless you list at most {state_space.MOST_SIZES} sizes,"
    require_memory(what, (state_space_cost(problem, sizes) or _least_cost(problem, sizes))[1])


def check_hypercubes(problem: RegressionProblem, count: int) -> None:
    if isinstance(problem.sampling, LatinHypercube) and count > MOST_HYPERCUBES:
        raise ValueError(f"each size needs its own Latin hypercube; list at most {MOST_HYPERCUBES} sizes")


def _kernel_space_floats(n: int, dimension: int) -> float:
    return n * (n + 4 * dimension + 4000)


def _require_kernel_space(n: int, dimension: int, remark: str = "") -> None:
    require_memory(f"n = {n:,} training points{remark}", _kernel_space_floats(n, dimension))


def _least_cost(problem: RegressionProblem, sizes: Indices) -> tuple[float, float]:
    n = float(sizes[-1])
    if basis := next(_cheaper_bases(problem, sizes), None):
        count = len(basis.orders)
        return weight_space.operations(count, sizes), 4 * n * problem.dimension + 4 * count * (count + 4096)
    return n**3, _kernel_space_floats(int(n), problem.dimension)


def cost(problem: RegressionProblem, sizes: Indices, nodes: float | None = None) -> tuple[float, float]:
    """Roughly the operations and the doubles that one draw takes, were it integrated on so many nodes."""
    weight, operations = problem.weight, 0.0
    for group in nested_sizes(problem, sizes):
        n, (work, floats) = float(group[-1]), _least_cost(problem, group)
        if prefers_weight_space(problem, group):
            operations += work + 25_000 * n
            continue
        usual = (
            len(weight.points)
            if isinstance(weight, Cloud)
            else (5 * n + 16_000) * (isinstance(weight, Drawn) or not isinstance(problem.shape, RBF))
        )
        count = usual if nodes is None else nodes
        operations += work + count * n * (n + 1000) + 250 * n**2
    return operations, floats


def prefers_weight_space(problem: RegressionProblem, sizes: Indices) -> bool:
    return any(_cheaper_bases(problem, sizes))


def state_space_cost(problem: RegressionProblem, sizes: Indices) -> tuple[float, float] | None:
    """The operations and the doubles of one draw by that route, if it is open and the cheapest."""
    n, order = float(sizes[-1]), state_space.order_of(problem.shape, problem.dimension)
    if not order or n <= _ALWAYS_KERNEL_SPACE or len(sizes) > state_space.MOST_SIZES:
        return None
    needs = state_space.cost(order, problem.weight, sizes)
    return needs if needs[0] < 4 * n**3 else None


def pointwise_errors(problem: RegressionProblem, X: Array, at: Array, sizes: Indices) -> Array:
    """Eq. 6, for each size (rows) and each point (columns)."""
    problem.require_noise()
    _require_kernel_space(int(sizes[-1]), problem.dimension)
    require_memory(f"{len(at):,} points at {len(sizes):,} sizes", 2 * len(at) * len(sizes))
    posterior = NestedPosterior(problem.kernel, X[: sizes[-1]], problem.noise)
    pieces = np.array_split(at, 1 + len(at) // 512)
    variances = [posterior.variances(piece)[:, sizes - 1] for piece in pieces]
    return problem.kernel.variance * np.maximum(np.vstack(variances).T, 0)


def design_errors(
    problem: RegressionProblem, X: Array, sizes: Indices, rows: Indices | None = None
) -> dict[str, Array]:
    """At sizes that ascend. X may be known to be these rows of the inputs."""
    rows = problem.rows_of(X[: sizes[-1]]) if rows is None else rows
    marks = None if rows is None else first_uses(rows)
    X, (tolerance, routes) = problem.frame.inward(X[: sizes[-1]]), _plan(problem)
    best = None
    if state_space_cost(problem, sizes):
        order = state_space.order_of(problem.shape, problem.dimension)
        best = state_space.curve(order, problem.weight, X, sizes, problem.noise, tolerance, marks)
    for basis in islice((basis for basis in _cheaper_bases(problem, sizes) if basis.reaches(X)), 0, 6, 2):
        if isinstance(problem.weight, Cuboid):  # its eigenfunctions are themselves only as good as rounding
            tolerance = max(tolerance, 256 * EPSILON * len(X) / problem.noise)
        best = weight_space.curve(basis, X, sizes, problem.noise)
        if best.relative_error <= tolerance:
            break
    if not best or (best.relative_error > tolerance and len(X) <= _MOST_SECOND_TRIES):
        far = ", some of them far outside the inputs," * prefers_weight_space(problem, sizes)
        _require_kernel_space(len(X), problem.dimension, far)
        posterior = NestedPosterior(problem.shape, X, problem.noise)
        best = posterior.curve(_integrate(posterior, problem, tolerance, routes), sizes, marks)
    if precision_of(problem.shape) > EPSILON:
        tolerance = sampled.ROUGH
    if best.relative_error > tolerance:
        warnings.warn(
            f"the generalization error may be off by {best.relative_error:.1e} (relative), more than the "
            f"usual {tolerance:.1e}; see integration_error",
            AccuracyWarning,
            stacklevel=3,
        )
    scale = problem.kernel.variance
    errors = {
        "training_error": scale * best.training_error,
        "generalization_error": scale * best.generalization_error,
        "entropic_error": best.entropic_error,
        **entropic_losses(best.step_variance, problem.noise),
        "integration_error": scale * best.integration_error,
    }
    if marks is not None and isinstance(problem.inputs, Empirical):
        count = len(problem.inputs.rows)
        total = scale * (count * best.generalization_error - best.marked_error)
        errors["held_out_error"] = held_out_mean(total, count - np.cumsum(marks)[sizes - 1])
    return errors


def entropic_losses(step_variance: Array, noise: float) -> dict[str, Array]:
    """Eq. 9."""
    surprise = step_variance / noise
    return {"entropic_loss": 0.5 * np.log1p(surprise), "entropic_loss_approximation": 0.5 * surprise}


def nested_sizes(problem: RegressionProblem, sizes: Indices) -> list[Indices]:
    """The sizes, in groups that share one design."""
    return list(sizes[:, None]) if isinstance(problem.sampling, LatinHypercube) else [sizes]


def draw_errors(
    problem: RegressionProblem,
    sizes: Indices,
    *,
    seed: int,
    draw: int,
    errors_of: Callable[
        [RegressionProblem, Array, Indices, Indices | None], dict[str, Array]
    ] = design_errors,
) -> dict[str, Array]:
    """The errors of one random design."""
    parts = []
    for group in nested_sizes(problem, sizes):
        n, key = int(group[-1]), {"seed": seed, "draw": draw}
        parts.append(errors_of(problem, problem.design(n, **key), group, problem.drawn_rows(n, **key)))
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _cheaper_bases(problem: RegressionProblem, sizes: Indices) -> Iterator[ProductBasis]:
    """Those on which weight space takes less work than kernel space."""
    n = int(sizes[-1])
    if n > _ALWAYS_KERNEL_SPACE and has_product_basis(problem.shape, problem.weight):
        for basis in weight_space.bases(problem.weight, n, problem.noise, _plan(problem)[0]):
            if weight_space.operations(len(basis.orders), sizes) > float(n) ** 3:
                return
            yield basis


def _plan(problem: RegressionProblem) -> tuple[float, list[Route]]:
    """The relative accuracy that the manual promises, and the routes to it from cheapest to most robust."""
    weight, closed_form = problem.weight, 1e-8 * max(1, 0.01 / problem.noise) ** (2 / 3)
    if isinstance(weight, Cloud):
        return closed_form, [quadrature.by_points]
    if isinstance(weight, Drawn):
        return sampled.ROUGH, [quadrature.by_sobol_points]
    if problem.dimension == 1 and line.panel_count(problem.shape, weight) > line.MOST_PANELS:
        return _SAMPLED, [quadrature.by_sobol_points]
    sampling: Route = quadrature.by_panels if problem.dimension == 1 else quadrature.by_sobol_points
    if isinstance(problem.shape, RBF):
        first: Route = rbf.by_normal_overlap if isinstance(weight, Gaussian) else rbf.by_uniform_overlap
        return closed_form, [first, rbf.by_eigenfunctions if has_product_basis(RBF(), weight) else sampling]
    tolerance = ON_A_LINE if problem.dimension == 1 else _SAMPLED
    if isinstance(problem.shape, Matern) and isinstance(weight, Gaussian) and weight.is_round:
        return tolerance, [matern.by_scale_mixture, sampling]
    if isinstance(problem.shape, Matern):
        return tolerance, [sampling]
    if problem.dimension == 1:
        return tolerance, [quadrature.by_few_nodes, sampling]
    return tolerance, [quadrature.by_few_sobol_points]


def _integrate(
    posterior: NestedPosterior, problem: RegressionProblem, tolerance: float, routes: list[Route]
) -> Integral:
    attempts = []
    for route in routes:
        attempts.append(route(posterior, problem.weight, tolerance))
        if attempts[-1].relative_error <= tolerance:
            break
    return min(attempts, key=lambda attempt: attempt.relative_error)
