"""What a trial of an orthant estimator costs."""

from gpexp.studies.kind import Cost, Values


def sampling_cost(cell: Values, *, keeps_samples: bool, sweeps: int = 1) -> Cost:
    n, samples = cell["dimension"], cell["samples"]
    operations = 30 * n**3 + sweeps * samples * n * (2 * n + 1500) + 1e8
    return Cost(operations, 10 * n**2 + keeps_samples * 2 * samples * (n + 20))


def cost(cell: Values) -> Cost:
    return sampling_cost(
        cell, keeps_samples=cell["estimator"] == "integ" or "estimator" in cell.get("custom", ())
    )
