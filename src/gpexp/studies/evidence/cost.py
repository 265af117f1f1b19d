"""What a trial of an evidence study costs: a fit for each β."""

from typing import Any

from gpexp.studies.common.datasets import examples
from gpexp.studies.common.fit_cost import SCIKIT_LEARN, models, of_fit, usual_samples
from gpexp.studies.cost import Cost
from gpexp.studies.orthant.cost import of_own_estimator
from gpexp.studies.roles import Own


def cost(dataset: str, estimator: str | Own, beta: list[float], samples: int = 0, data: Any = None) -> Cost:
    y = examples(dataset, data)[1]
    if isinstance(estimator, Own):
        fit = of_own_estimator(len(y), samples)
    else:
        fit = of_fit(estimator, len(y), usual_samples(len(y)))
    count = models(int(y.max()) + 1)
    # The models of one β are still held while the next ones are fitted.
    held = Cost(0, count * len(y) * (2 * len(y) + usual_samples(len(y)) / 2))
    return SCIKIT_LEARN + fit.times(count * len(beta)) + held
