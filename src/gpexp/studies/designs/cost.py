"""What one fixed design costs: its errors, its bounds, and its pointwise error."""

from typing import Any

from gpexp.regression.problem import RegressionProblem
from gpexp.regression.spectra.product_basis import growing_bases, has_product_basis
from gpexp.studies.cost import MB, SECOND, Cost
from gpexp.studies.learning_curves.cost import PRODUCT, of_errors, per_pair
from gpexp.studies.learning_curves.tasks import problem_of, sizes_of

_PROBES, _LINE = 4096, 161  # points, on which the region's bounds and the pointwise error are taken


def cost(**cell: Any) -> Cost:
    problem, sizes = problem_of(cell), sizes_of(cell)
    n, errors = float(sizes[-1]), of_errors(problem, sizes)
    bounds = _of_bounds(problem, 2 * n + _PROBES, len(sizes))
    pointwise = 0.2 * n**3 + (150 + per_pair(problem) / 2 + PRODUCT * _LINE) * n**2
    kernel_space = max(n * (n + 1500) - errors.doubles, 0)  # even if the errors took another route
    return errors + bounds + Cost(pointwise, kernel_space, results=(_LINE + 13) * len(sizes))


def _of_bounds(problem: RegressionProblem, points: float, sizes: int) -> Cost:
    if not has_product_basis(problem.shape, problem.weight):
        nodes = 3600 if problem.dimension == 3 else 1800  # with their mirror images
        return Cost(points * nodes * (per_pair(problem) + 70) + 3e5 * sizes, 80 * MB, 0.5 * SECOND)
    for basis in growing_bases(problem.weight, 2**14):
        if basis.leftover < 1e-18:
            break
    count = len(basis.eigenvalues)
    return Cost(
        1e8 + count * ((40 + 15 * problem.dimension) * points + 400 * sizes),
        min(4 * count * points, 220 * MB),
    )
