"""The keys of an evidence study."""

from typing import Any

from gpexp.studies.common.dataset_axis import DATASET, FILES, check_datasets, loading, with_own_file
from gpexp.studies.common.keys import REPEATS, number, one_of, set_of, study, whole
from gpexp.studies.experiment import Call, Experiment, Values
from gpexp.studies.orthant.roles import ESTIMATORS
from gpexp.studies.roles import Own

_PARAMETER = number(1e-9, 1e9)

AXES = {"dataset": DATASET, "estimator": one_of(("auto", "smc", "ep", "laplace", "joe")), "alpha": _PARAMETER}
KEYS = study(
    AXES,
    {
        "trials": REPEATS | {"default": 1},
        "beta": set_of(_PARAMETER),
        "files": FILES,
        "samples": whole(1, 10**9),
    },
    required=(*AXES, "beta"),
)
CUSTOM = {"estimator": ESTIMATORS}
VARIABLES = {
    "dataset": "data set",
    "estimator": "estimator",
    "alpha": "alpha of the kernel beta exp(-alpha d^2), on standardised features",
    "beta": "beta of the kernel beta exp(-alpha d^2)",
    "log_evidence": "log marginal likelihood",
    "log_evidence_error": "reported standard error of the log marginal likelihood",
}


def check(settings: dict[str, Any]) -> None:
    if "samples" in settings and "custom" not in settings:
        raise ValueError("samples is for estimators of your own; gpexp's choose their own number")
    check_datasets(settings)


def _at(point: dict[str, Any]) -> Call:
    samples = point.pop("samples", 10_000)
    return Call(with_own_file(point) | ({"samples": samples} if isinstance(point["estimator"], Own) else {}))


def experiment(settings: Values) -> Experiment:
    return Experiment.of(
        settings,
        "evidence.tasks:evidence",
        AXES,
        "trial",
        extras=loading(settings),
        caption="The log marginal likelihood over the kernel's two parameters.",
        long_names=VARIABLES,
        at=_at,
    )
