"""The keys, variables and cost of a study of orthant estimators."""

from typing import Any

from gpexp.orthant.methods import METHODS, module_of
from gpexp.studies.common.keys import REPEATS, one_of, whole
from gpexp.studies.kind import Cost, Kind, Values
from gpexp.studies.orthant import problem_axis

MOST_INTEG_POINTS = 2 * 10**8  # samples × dimension


def _check(settings: dict[str, Any]) -> None:
    held = settings["samples"][-1] * max(settings["dimension"][-1], 20)
    if "integ" in settings["estimator"] and held > MOST_INTEG_POINTS:
        raise ValueError(f"integ holds samples × dimension numbers, at most {MOST_INTEG_POINTS:,}")


def sampling_cost(cell: Values, *, keeps_samples: bool, sweeps: int = 1) -> Cost:
    n, samples = cell["dimension"], cell["samples"]
    operations = 30 * n**3 + sweeps * samples * n * (2 * n + 1500) + 1e8
    return Cost(operations, 10 * n**2 + keeps_samples * 2 * samples * (n + 20))


KIND = Kind(
    name="orthant",
    axes={
        "problem": one_of(problem_axis.names()),
        "dimension": whole(1, 5000),
        "estimator": one_of(METHODS),
        "samples": whole(1, 10**9),
    },
    counts={"trials": REPEATS},
    required=("problem", "dimension", "estimator", "samples"),
    repeat="trial",
    variables={
        "problem": "problem",
        "dimension": "dimension",
        "estimator": "estimator",
        "samples": "number of samples",
        "log_probability": "estimate of log P",
        "standard_error": "reported standard error of log P",
        "status": "outcome",
        "cpu_seconds": "processor time in seconds",
        "exact_log_probability": "exact log P",
        "mse": "mean squared error of log P over the trials that did not fail",
        "predicted_mse": "mean squared error of log P by the formulas of Atiya (2011)",
        "failure_rate": "share of trials that gave no estimate",
    },
    depths={"exact_log_probability": 2},
    has_scores=True,
    caption="The error of log P, beside the error bar that was reported.",
    cost=lambda cell: sampling_cost(cell, keeps_samples=cell["estimator"] == "integ"),
    check=_check,
    lazy_imports=lambda cell: (module_of(cell["estimator"]),),
)
