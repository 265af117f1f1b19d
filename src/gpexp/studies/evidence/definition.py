"""The keys, variables and cost of an evidence study."""

from gpexp.studies.common.dataset_axis import (
    DATASET,
    FILES,
    check_datasets,
    cost_of_fits,
    with_examples,
    with_own_file,
)
from gpexp.studies.common.keys import REPEATS, number, one_of, set_of
from gpexp.studies.kind import Kind

_PARAMETER = number(1e-9, 1e9)

KIND = Kind(
    name="evidence",
    axes={
        "dataset": DATASET,
        "estimator": one_of(("auto", "smc", "ep", "laplace", "joe")),
        "alpha": _PARAMETER,
    },
    counts={"trials": REPEATS | {"default": 1}},
    options={"beta": set_of(_PARAMETER), "files": FILES},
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
    cost=lambda cell: cost_of_fits(cell, len(cell["beta"])),
    check=check_datasets,
    narrow=with_own_file,
    with_data=with_examples,
)
