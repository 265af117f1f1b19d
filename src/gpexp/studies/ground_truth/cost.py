"""What a trial of a ground-truth study costs."""

from gpexp.studies.common.fit_cost import SCIKIT_LEARN, of_fit, of_predictions
from gpexp.studies.kind import Cost, Values
from gpexp.studies.orthant.cost import of_own_estimator


def cost(cell: Values) -> Cost:
    method, n, samples = cell["estimator"], cell["dimension"], cell["samples"]
    if "custom" in cell:  # it runs once for each prediction
        return SCIKIT_LEARN + of_own_estimator(n, samples).times(n)
    return SCIKIT_LEARN + of_fit(method, n, samples) + of_predictions(method, n, samples, n)
