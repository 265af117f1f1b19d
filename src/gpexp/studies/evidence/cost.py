"""What a trial of an evidence study costs: a fit for each β."""

from gpexp.studies.common.datasets import of_cell
from gpexp.studies.common.fit_cost import SCIKIT_LEARN, models, of_fit, usual_samples
from gpexp.studies.kind import Cost, Values
from gpexp.studies.orthant.cost import of_own_estimator


def cost(cell: Values) -> Cost:
    y = of_cell(cell)[1]
    if "estimator" in cell.get("custom", ()):
        fit = of_own_estimator(len(y), cell["samples"])
    else:
        fit = of_fit(cell["estimator"], len(y), usual_samples(len(y)))
    count = models(int(y.max()) + 1)
    # The models of one β are still held while the next ones are fitted.
    held = Cost(0, count * len(y) * (2 * len(y) + usual_samples(len(y)) / 2))
    return SCIKIT_LEARN + fit.times(count * len(cell["beta"])) + held
