"""What one draw of a curve costs."""

from gpexp.regression.errors import routes
from gpexp.regression.wrong_models import errors as wrong
from gpexp.studies.kind import Cost, Values
from gpexp.studies.learning_curves.tasks import problem_of, sizes_of


def cost(cell: Values, overhead: float = 1e7, doubles_per_size: int = 20) -> Cost:
    """The memory includes the results of all the cell's draws."""
    problem, sizes = problem_of(cell), sizes_of(cell)
    operations, doubles = routes.state_space_cost(problem, sizes) or routes.cost(problem, sizes)
    if any(key.startswith("true_") for key in cell):
        operations, doubles = wrong.cost(problem, sizes)
    return Cost(operations + overhead, doubles + cell["draws"] * len(sizes) * doubles_per_size)
