"""The keys, variables and cost of an evidence study."""

from typing import Any

from gpexp.studies.common.dataset_axis import DATASET, FILES, check_datasets, with_examples, with_own_file
from gpexp.studies.common.keys import REPEATS, number, one_of, set_of, whole
from gpexp.studies.kind import Kind, Values, deferred
from gpexp.studies.orthant.roles import ESTIMATORS

_PARAMETER = number(1e-9, 1e9)


def _check(settings: dict[str, Any]) -> None:
    if "samples" in settings and "custom" not in settings:
        raise ValueError("samples is for estimators of your own; gpexp's choose their own number")
    check_datasets(settings)


def _narrow(cell: Values) -> dict[str, Any]:
    values = with_own_file(cell)
    samples = values.pop("samples", 10_000)
    return values | {"samples": samples} if "custom" in values else values


KIND = Kind(
    name="evidence",
    axes={
        "dataset": DATASET,
        "estimator": one_of(("auto", "smc", "ep", "laplace", "joe")),
        "alpha": _PARAMETER,
    },
    counts={"trials": REPEATS | {"default": 1}},
    options={"beta": set_of(_PARAMETER), "files": FILES, "samples": whole(1, 10**9)},
    required=("dataset", "estimator", "alpha", "beta"),
    repeat="trial",
    inner=("beta",),
    variables={
        "dataset": "data set",
        "estimator": "estimator",
        "alpha": "alpha of the kernel beta exp(-alpha d^2), on standardised features",
        "beta": "beta of the kernel beta exp(-alpha d^2)",
        "log_evidence": "log marginal likelihood",
        "log_evidence_error": "reported standard error of the log marginal likelihood",
    },
    caption="The log marginal likelihood over the kernel's two parameters.",
    cost=deferred("gpexp.studies.evidence.cost", "cost"),
    check=_check,
    custom={"estimator": ESTIMATORS},
    narrow=_narrow,
    with_data=with_examples,
)
