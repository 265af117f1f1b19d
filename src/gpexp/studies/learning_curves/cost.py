"""What one draw of a curve costs, by the route that its errors will take."""

import math
from dataclasses import astuple, replace
from typing import Any

import numpy as np

from gpexp.checks import EPSILON, Indices
from gpexp.kernels.standard import RBF, Matern, Periodic
from gpexp.regression.errors import routes, state_space
from gpexp.regression.problem import RegressionProblem
from gpexp.regression.shape import General
from gpexp.regression.spectra.product_basis import has_product_basis
from gpexp.regression.spectra.spectrum import rough_spectrum
from gpexp.regression.weights import Cloud, Cuboid, Gaussian
from gpexp.studies.cost import MB, SECOND, Cost
from gpexp.studies.learning_curves.tasks import problem_of, sizes_of

PRODUCT = 0.25  # operations for each flop of a matrix product
_FEW_POINTS = 256  # up to which a design is integrated on the full number of nodes
_MOST_MIXED = 30, 50  # the order and the dimension up to which a Matérn kernel's mixture usually serves


def cost(**cell: Any) -> Cost:
    problem, sizes = problem_of(cell), sizes_of(cell)
    if any(key.startswith("true_") for key in cell):
        draw = _in_turn([_under_truth(problem, group) for group in routes.nested_sizes(problem, sizes)])
        draw += Cost(0.1 * SECOND * ("true_function" in cell), 0)  # to survey it
        seconds, megabytes = (0.5, 40) if problem.dimension == 1 else (2.5, 100)
        theory = Cost(0, megabytes * MB, seconds * SECOND * math.sqrt(min(len(sizes), 32) / 4))
    else:
        draw, theory = of_errors(problem, sizes), of_spectrum(problem)
    return replace(draw + theory, results=8 * len(sizes))


def of_errors(problem: RegressionProblem, sizes: Indices) -> Cost:
    return _in_turn([_of_design(problem, group) for group in routes.nested_sizes(problem, sizes)])


def of_spectrum(problem: RegressionProblem) -> Cost:
    """And so of the bounds."""
    weight = problem.weight
    if isinstance(weight, Cloud):
        rows = min(len(weight.points), 4096)
        return Cost(0, 2.2 * rows**2, rows**2 * (rows + 1000))
    if isinstance(problem.shape, RBF):
        return Cost(0, (10 + 100 * problem.is_shifted) * MB, 0.05 * SECOND)
    if _is_round(problem) and not problem.is_shifted:
        return Cost(0, 10 * MB, 0.6 * SECOND)
    seconds, megabytes = (0.4, 50) if problem.dimension == 1 else (1.0, 150)
    return Cost(0, megabytes * MB, seconds * SECOND)


def per_pair(problem: RegressionProblem) -> float:
    """The operations of one value of the kernel."""
    kernel, dimension = problem.kernel, problem.dimension
    if isinstance(kernel, General):
        return 1200 * dimension if isinstance(kernel.source, Periodic) else 400 + 15 * dimension
    if isinstance(kernel, Matern):
        return 6 * dimension + (150 + 20 * kernel.nu if kernel.nu % 1 == 0.5 else 5000)
    return 6 * dimension + (100 if isinstance(kernel, RBF) else 200)


def _in_turn(costs: list[Cost]) -> Cost:
    most = Cost(*np.max([astuple(each) for each in costs], axis=0).tolist())
    return replace(most, operations=sum(each.operations for each in costs))


def _of_design(problem: RegressionProblem, sizes: Indices) -> Cost:
    n, dimension = float(sizes[-1]), problem.dimension
    if needs := routes.state_space_cost(problem, sizes):
        order = state_space.order_of(problem.shape, dimension)  # it matters less than that count has it
        operations = needs[0] * (0.95 + 0.02 * order**2) / (1 + order)
        return Cost(operations, needs[1] + 150 * MB, SECOND, compiling=15 * SECOND)
    if routes.prefers_weight_space(problem, sizes):
        operations, doubles = routes.cost(problem, sizes)
        return Cost(0.21 * operations + 1.6e5 * len(sizes), doubles)
    factor = Cost(1e7 + 0.2 * n**3 + (150 + per_pair(problem) / 2) * n**2, n * (n + 4 * dimension + 1500))
    if not (nodes := _nodes(problem, n)):
        pair = 100.0 + 3 * dimension + 250 * dimension * isinstance(problem.weight, Cuboid)
        if isinstance(problem.shape, Matern):  # on a line the tolerance is finer, and a kink takes more terms
            pair += 250 + 300 * (dimension == 1) / max(problem.shape.nu, 0.5)
        return factor + Cost(0.1 * n**3 + pair * n**2 + _of_bases(problem, n), 0)
    # Then a second copy of the factor is made, in single precision.
    is_rough = (
        dimension > 1 and not isinstance(problem.shape, Matern) and not isinstance(problem.weight, Cloud)
    )
    each = PRODUCT * n / (1 + is_rough) + per_pair(problem)
    return factor + Cost(nodes * n * each, n * (2000 + 1.5 * n * is_rough))


def _of_bases(problem: RegressionProblem, n: float) -> float:
    """Those that a draw builds to learn that weight space would not pay."""
    is_tried = n > 1000 and problem.dimension > 2 and has_product_basis(problem.shape, problem.weight)
    return 0.04 * SECOND * problem.dimension * is_tried


def _nodes(problem: RegressionProblem, n: float) -> float:
    """The usual number on which the error is integrated; 0 where it has a closed form."""
    shape, weight = problem.shape, problem.weight
    if isinstance(weight, Cloud):
        return len(weight.points)
    if isinstance(shape, RBF):
        return 0
    is_mixed = isinstance(shape, Matern) and shape.nu <= _MOST_MIXED[0] and _is_round(problem)
    if is_mixed and problem.dimension <= _MOST_MIXED[1] and not _rounds_too_much(problem, n):
        return 0
    if problem.dimension > 1:
        return 12_000 * max(0.1 / problem.noise, 1) ** (0.3 / problem.dimension)
    is_smooth = n > _FEW_POINTS and not isinstance(shape, Matern)
    return 1000 if is_smooth else (5 * n + 400) * (1 + 1.5 * (problem.noise < 1e-4))


def _is_round(problem: RegressionProblem) -> bool:
    return (
        isinstance(problem.shape, Matern) and isinstance(problem.weight, Gaussian) and problem.weight.is_round
    )


def _rounds_too_much(problem: RegressionProblem, n: float) -> bool:
    """The test by which the mixture declines a design, on the error that the spectrum predicts."""
    rounding = 8 * EPSILON * math.sqrt(n) / problem.noise / (1e-5 if problem.dimension == 1 else 5e-3)
    if rounding < problem.noise / (problem.noise + n):  # no error is less
        return False
    levels, t = rough_spectrum(problem.shape, problem.weight), np.geomspace(n / 2, n / problem.noise, 60)
    errors = levels.error(t)
    at = min(int(np.searchsorted(t * (problem.noise + errors), n)), len(t) - 1)
    return bool(rounding * t[at] * problem.noise / n > errors[at])


def _under_truth(problem: RegressionProblem, sizes: Indices) -> Cost:
    n, weight = float(sizes[-1]), problem.weight
    nodes = (
        len(weight.points) if isinstance(weight, Cloud) else 6 * n + 1500 if problem.dimension == 1 else 5000
    )
    each = 3 * PRODUCT * n + 2 * per_pair(problem) + 200
    return Cost(3e7 + (nodes + 2 * n) * n * each, n * (2 * n + 4 * problem.dimension + 4000))
