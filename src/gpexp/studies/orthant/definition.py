"""The keys and variables of a study of orthant estimators."""

from typing import Any

from gpexp.orthant.methods import METHODS
from gpexp.studies.common.keys import REPEATS, one_of, study, whole
from gpexp.studies.common.names import names_in
from gpexp.studies.experiment import Experiment, Values
from gpexp.studies.orthant import roles

MOST_INTEG_POINTS = 2 * 10**8  # samples × dimension

AXES = {
    "problem": one_of(names_in("gpexp.orthant.problems", "PROBLEMS")),
    "dimension": whole(1, 10**7),
    "estimator": one_of(METHODS),
    "samples": whole(1, 10**9),
}
KEYS = study(AXES, {"trials": REPEATS, "reference_samples": whole(2**12, 10**10)}, required=AXES)
CUSTOM = {"problem": roles.PROBLEMS, "estimator": roles.ESTIMATORS}
VARIABLES = {
    "problem": "problem",
    "dimension": "dimension",
    "estimator": "estimator",
    "samples": "number of samples",
    "log_probability": "estimate of log P",
    "standard_error": "reported standard error of log P",
    "status": "outcome",
    "samples_spent": "number of samples that the estimator says it spent",
    "cpu_seconds": "processor time in seconds",
    "exact_log_probability": "exact log P, or else that of a long reference run",
    "reference_error": "standard error of the reference run; 0 where log P is exact",
    "mse": "mean squared error of log P over the trials that did not fail",
    "predicted_mse": "mean squared error of log P by the formulas of Atiya (2011)",
    "failure_rate": "share of trials that gave no estimate",
}


def check(settings: dict[str, Any]) -> None:
    roles.check_problems(settings)
    held = settings["samples"][-1] * max(settings["dimension"][-1], 20)
    if "integ" in settings["estimator"] and held > MOST_INTEG_POINTS:
        raise ValueError(f"integ holds samples × dimension numbers, at most {MOST_INTEG_POINTS:,}")


def experiment(settings: Values) -> Experiment:
    load = {"load": "orthant.problem_files:load"} if "dimensions_of" in settings else {}
    return Experiment.of(
        settings,
        "orthant.tasks:trial",
        AXES,
        "trial",
        once=["orthant.tasks:exact", "orthant.tasks:predicted"],
        extras={"against": "orthant.scores:against", "scores": "orthant.scores:scores", **load},
        caption="The error of log P, beside the error bar that was reported.",
        long_names=VARIABLES,
        at=roles.call_at,
    )
