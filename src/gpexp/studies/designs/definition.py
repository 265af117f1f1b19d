"""The keys, variables and cost of a study of fixed designs."""

from gpexp.schema import LONG_NAMES
from gpexp.studies.common.keys import REPEATS, one_of
from gpexp.studies.common.names import names_in
from gpexp.studies.kind import Kind, deferred
from gpexp.studies.learning_curves.checks import complete
from gpexp.studies.learning_curves.definition import KIND as CURVES

KIND = Kind(
    name="designs",
    axes={**CURVES.axes, "design": one_of(names_in("gpexp.studies.designs.tasks", "DESIGNS"))},
    counts={**CURVES.counts, "draws": REPEATS | {"default": 10}},
    options={"sizes": CURVES.options["sizes"]},
    required=("kernel", "noise_variance", "design", "n"),
    repeat="draw",
    inner=("n", "x"),
    variables=LONG_NAMES
    | {"design": "arrangement of the training inputs", "x": "first input; the others are 0"},
    caption="The errors of one design of each kind, with its bounds (eqs. 11 to 13).",
    cost=deferred("gpexp.studies.designs.cost", "cost"),
    check=lambda settings: complete(settings, values_per_size=200),
    custom={"kernel": CURVES.custom["kernel"]},
    narrow=CURVES.narrow,
)
