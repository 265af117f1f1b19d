"""The keys, variables and cost of a ground-truth study."""

from gpexp.studies.common.keys import REPEATS, one_of, whole
from gpexp.studies.kind import Kind, Values
from gpexp.studies.orthant.definition import sampling_cost
from gpexp.studies.orthant.roles import ESTIMATORS


def _sweeps(cell: Values) -> int:
    """A user's estimator runs once for each prediction."""
    return cell["dimension"] if "custom" in cell else 20 if cell["estimator"] == "mcmc" else 1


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
    cost=lambda cell: sampling_cost(cell, keeps_samples=True, sweeps=_sweeps(cell)),
    custom={"estimator": ESTIMATORS},
)
