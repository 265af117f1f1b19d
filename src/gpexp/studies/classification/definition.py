"""The keys of a cross-validation study."""

from typing import Any

from gpexp.studies.common.dataset_axis import DATASET, FILES, check_datasets, loading, with_own_file
from gpexp.studies.common.keys import BOOLEAN, one_of, set_of, study, whole
from gpexp.studies.common.names import names_in
from gpexp.studies.experiment import Call, Experiment, Values, deferred
from gpexp.studies.roles import Role

GPS = ("gp", "gp_ep", "gp_laplace", "gp_joe")

AXES = {
    "dataset": DATASET,
    "classifier": one_of([*GPS, *names_in("gpexp.studies.classification.rivals", "RIVALS")]),
}
KEYS = study(
    AXES,
    {
        "folds": whole(2, 100, default=10),
        "files": FILES,
        "fit_intercept": BOOLEAN | {"default": True},
        "sizes": set_of(whole(2, 10**7)),
    },
    required=AXES,
)
CUSTOM = {
    "classifier": Role("classifiers", (), deferred("gpexp.studies.classification.contract:try_classifier"))
}
VARIABLES = {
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
}


def check(settings: dict[str, Any]) -> None:
    check_datasets(settings)
    if "sizes" in settings:
        deferred("gpexp.studies.classification.checks:check")(
            settings, [n for n in settings["classifier"] if n in GPS]
        )


def experiment(settings: Values) -> Experiment:
    def at(point: dict[str, Any]) -> Call:
        """A fold depends on how many there are, so that is an argument too."""
        arguments = with_own_file(point) | {"folds": settings["folds"]}
        if point["classifier"] in GPS:
            return Call(arguments, ("gpexp.estimators.classifier",))
        return Call({key: value for key, value in arguments.items() if key != "fit_intercept"})

    return Experiment.of(
        {"n" if key == "sizes" else key: value for key, value in settings.items()},
        "classification.tasks:scores",
        [*AXES, "n"],
        "fold",
        once=["classification.tasks:size"],
        extras=loading(settings),
        caption="Cross-validated scores of each classifier on each data set.",
        long_names=VARIABLES,
        at=at,
    )
