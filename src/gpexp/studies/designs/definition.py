"""The keys of a study of fixed designs."""

from functools import partial

from gpexp.schema import LONG_NAMES
from gpexp.studies.common.keys import REPEATS, one_of, study
from gpexp.studies.common.names import names_in
from gpexp.studies.experiment import Experiment, Values
from gpexp.studies.learning_curves import definition as curves
from gpexp.studies.learning_curves.spelling import with_one_name

AXES = {**curves.AXES, "design": one_of(names_in("gpexp.studies.designs.tasks", "DESIGNS"))}
KEYS = study(
    AXES, {**curves.SIZES, "draws": REPEATS | {"default": 10}}, ("kernel", "noise_variance", "design", "n")
)
CUSTOM = {"kernel": curves.CUSTOM["kernel"]}
VARIABLES = LONG_NAMES | {
    "design": "arrangement of the training inputs",
    "x": "first input; the others are 0",
}
check = partial(curves.check, values_per_size=200)


def experiment(settings: Values) -> Experiment:
    caption = "The errors of one design of each kind, with its bounds (eqs. 11 to 13)."
    return Experiment.of(
        settings,
        "designs.tasks:errors",
        AXES,
        "draw",
        caption=caption,
        long_names=VARIABLES,
        at=with_one_name,
    )
