"""What a trial of a ground-truth study costs."""

from gpexp.studies.kind import Cost, Values
from gpexp.studies.orthant.cost import sampling_cost


def _sweeps(cell: Values) -> int:
    """A user's estimator runs once for each prediction."""
    return cell["dimension"] if "custom" in cell else 20 if cell["estimator"] == "mcmc" else 1


def cost(cell: Values) -> Cost:
    return sampling_cost(cell, keeps_samples=True, sweeps=_sweeps(cell))
