"""The keys and variables of a ground-truth study."""

from gpexp.studies.common.keys import REPEATS, one_of, study, whole
from gpexp.studies.experiment import Experiment, Values
from gpexp.studies.orthant.roles import ESTIMATORS

AXES = {
    "dimension": whole(30, 5000),
    "estimator": one_of(("auto", "smc", "integ", "mcmc", "ep", "laplace", "joe")),
    "samples": whole(64, 10**7),
}
KEYS = study(AXES, {"trials": REPEATS}, required=AXES)
CUSTOM = {"estimator": ESTIMATORS}
VARIABLES = {
    "dimension": "dimension",
    "estimator": "estimator",
    "samples": "number of samples",
    "probability_error": "mean absolute error of the predicted probabilities",
    "log_evidence": "log marginal likelihood",
    "exact_log_evidence": "exact log marginal likelihood",
    "status": "outcome",
    "cpu_seconds": "processor time in seconds",
}


def experiment(settings: Values) -> Experiment:
    return Experiment.of(
        settings,
        "ground_truth.tasks:trial",
        AXES,
        "trial",
        once=["ground_truth.tasks:exact"],
        caption="Each method's errors against its time, where the exact posterior is known.",
        long_names=VARIABLES,
    )
