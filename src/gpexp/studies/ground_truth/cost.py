"""What a trial of a ground-truth study costs."""

from gpexp.studies.common.fit_cost import SCIKIT_LEARN, of_fit, of_predictions
from gpexp.studies.cost import Cost
from gpexp.studies.orthant.cost import of_own_estimator
from gpexp.studies.roles import Own


def cost(dimension: int, estimator: str | Own, samples: int) -> Cost:
    if isinstance(estimator, Own):  # it runs once for each prediction
        trial = of_own_estimator(dimension, samples).times(dimension)
    else:
        trial = of_fit(estimator, dimension, samples) + of_predictions(
            estimator, dimension, samples, dimension
        )
    return SCIKIT_LEARN + trial.timed()
