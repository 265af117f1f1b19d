"""The keys, variables and cost of a cross-validation study."""

from typing import Any

from gpexp.studies.classification.checks import GPS, check
from gpexp.studies.common.dataset_axis import DATASET, FILES, with_examples, with_own_file
from gpexp.studies.common.keys import BOOLEAN, one_of, set_of, whole
from gpexp.studies.common.names import names_in
from gpexp.studies.kind import Kind, Role, Values, deferred


def _narrow(cell: Values) -> dict[str, Any]:
    values = with_own_file(cell)
    if values["classifier"] not in GPS:
        del values["fit_intercept"]
    return values


KIND = Kind(
    name="classification",
    axes={
        "dataset": DATASET,
        "classifier": one_of([*GPS, *names_in("gpexp.studies.classification.rivals", "RIVALS")]),
    },
    counts={"folds": whole(2, 100, default=10)},
    options={
        "files": FILES,
        "fit_intercept": BOOLEAN | {"default": True},
        "sizes": set_of(whole(2, 10**7)),
    },
    optional_axes={"sizes": "n"},
    required=("dataset", "classifier"),
    repeat="fold",
    is_extendable=False,
    variables={
        "dataset": "data set",
        "classifier": "classifier",
        "n": "number of training rows",
        "fold": "cross-validation fold",
        "rows": "number of rows",
        "features": "number of features",
        "test_rows": "number of rows in the fold",
        "error_rate": "share of the fold's rows that are misclassified",
        "log_loss": "mean negative log probability of the true label, in nats",
        "information": "entropy of the training labels less the log loss, in bits",
        "cpu_seconds": "processor time in seconds",
    },
    depths={"rows": 1, "features": 1},
    caption="Cross-validated scores of each classifier on each data set.",
    cost=deferred("gpexp.studies.classification.cost", "cost"),
    check=check,
    custom={
        "classifier": Role(
            "classifiers", (), deferred("gpexp.studies.classification.contract", "try_classifier")
        )
    },
    narrow=_narrow,
    with_data=with_examples,
    lazy_imports=lambda cell: ("gpexp.estimators.classifier",) * (cell["classifier"] in GPS),
)
