"""The keys and variables of a study of orthant estimators."""

from typing import Any

from gpexp.orthant.methods import METHODS, module_of
from gpexp.studies.common.keys import REPEATS, one_of, whole
from gpexp.studies.common.names import names_in
from gpexp.studies.kind import Kind, Values, deferred
from gpexp.studies.orthant import roles

MOST_INTEG_POINTS = 2 * 10**8  # samples × dimension


def _check(settings: dict[str, Any]) -> None:
    roles.check_problems(settings)
    held = settings["samples"][-1] * max(settings["dimension"][-1], 20)
    if "integ" in settings["estimator"] and held > MOST_INTEG_POINTS:
        raise ValueError(f"integ holds samples × dimension numbers, at most {MOST_INTEG_POINTS:,}")


def _is_own(cell: Values) -> bool:
    return "estimator" in cell.get("custom", ())


def _estimator_modules(cell: Values) -> tuple[str, ...]:
    if _is_own(cell):
        return ()
    return (module_of("auto" if cell["estimator"] == roles.REFERENCE else cell["estimator"]),)


KIND = Kind(
    name="orthant",
    axes={
        "problem": one_of(names_in("gpexp.orthant.problems", "PROBLEMS")),
        "dimension": whole(1, roles.MOST_VARIABLES),
        "estimator": one_of(METHODS),
        "samples": whole(1, 10**9),
    },
    counts={"trials": REPEATS},
    options={"reference_samples": whole(2**12, 10**10)},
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
        "exact_log_probability": "exact log P, or else that of a long reference run",
        "reference_error": "standard error of the reference run; 0 where log P is exact",
        "mse": "mean squared error of log P over the trials that did not fail",
        "predicted_mse": "mean squared error of log P by the formulas of Atiya (2011)",
        "failure_rate": "share of trials that gave no estimate",
    },
    depths={"exact_log_probability": 2, "reference_error": 2},
    has_scores=True,
    caption="The error of log P, beside the error bar that was reported.",
    cost=deferred("gpexp.studies.orthant.cost", "cost"),
    check=_check,
    custom={"problem": roles.PROBLEMS, "estimator": roles.ESTIMATORS},
    has_cell=roles.has_cell,
    reference=roles.reference_of,
    narrow=roles.narrow,
    lazy_imports=_estimator_modules,
)
