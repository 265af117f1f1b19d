"""The keys and variables of a ground-truth study."""

from gpexp.studies.common.keys import REPEATS, one_of, whole
from gpexp.studies.kind import Kind, deferred
from gpexp.studies.orthant.roles import ESTIMATORS

KIND = Kind(
    name="ground_truth",
    axes={
        "dimension": whole(30, 5000),
        "estimator": one_of(("auto", "smc", "integ", "mcmc", "ep", "laplace", "joe")),
        "samples": whole(64, 10**7),
    },
    counts={"trials": REPEATS},
    required=("dimension", "estimator", "samples"),
    repeat="trial",
    variables={
        "dimension": "dimension",
        "estimator": "estimator",
        "samples": "number of samples",
        "probability_error": "mean absolute error of the predicted probabilities",
        "log_evidence": "log marginal likelihood",
        "exact_log_evidence": "exact log marginal likelihood",
        "status": "outcome",
        "cpu_seconds": "processor time in seconds",
    },
    depths={"exact_log_evidence": 1},
    caption="Each method's errors against its time, where the exact posterior is known.",
    cost=deferred("gpexp.studies.ground_truth.cost", "cost"),
    custom={"estimator": ESTIMATORS},
)
