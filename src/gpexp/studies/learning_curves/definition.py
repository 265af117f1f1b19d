"""The keys, variables and cost of a learning-curve study."""

from gpexp.schema import LONG_NAMES
from gpexp.studies.common.keys import (
    BOOLEAN,
    REPEATS,
    TABLE_FILE,
    Schema,
    list_of,
    mapping,
    number,
    set_of,
    whole,
)
from gpexp.studies.kind import Kind, Role, deferred
from gpexp.studies.learning_curves.checks import complete
from gpexp.studies.learning_curves.spelling import KERNEL, with_one_name

_SIZE, _FACTOR = whole(1, 10**8), number(1e-3, 1e6)
_SIZE_OR_SIZES = (
    _SIZE
    | list_of(_SIZE)
    | {"type": ["integer", "array"], "description": f"{_SIZE['description']}, or a list of them"}
)
_NUMBER: Schema = {"description": "a number", "type": "number"}
_PER_INPUT: Schema = {
    "description": "a number, or a list with one for each input",
    "type": ["number", "array"],
    "items": _NUMBER,
}
_COV = _PER_INPUT | {
    "description": "a variance, a list of them, or a matrix as a list of rows",
    "items": _PER_INPUT | {"description": "a number or a row of numbers"},
}
_CORRELATION = _NUMBER | {
    "description": "a number between -1 and 1",
    "exclusiveMinimum": -1,
    "exclusiveMaximum": 1,
}


def _law(**keys: Schema) -> Schema:
    return mapping(
        {"mean": _PER_INPUT, "cov": _COV, "low": _PER_INPUT, "high": _PER_INPUT, **TABLE_FILE, **keys},
        description="the path of a table of points, or a mapping with mean and cov, low and high, or path",
        shorthand="path",
    )


KIND = Kind(
    name="learning_curves",
    axes={
        "kernel": KERNEL,
        "lengthscale": _FACTOR | {"default": 1.0},
        "dimension": whole(1, 1000),  # by default that of the inputs or the factors, or else 1
        "noise_variance": number(
            1e-10, 1e12, description="a positive number, from 1e-10 to 1e12 (for no noise, give 1e-8)"
        ),
    },
    counts={"n": _SIZE_OR_SIZES, "draws": REPEATS},
    options={
        "sizes": set_of(_SIZE),
        "lengthscale_factors": list_of(_FACTOR, description="a list with a factor for each input"),
        "inputs": _law(),
        "training_inputs": _law(autocorrelation=_CORRELATION, latin_hypercube=BOOLEAN),
    },
    required=("kernel", "noise_variance", "n"),
    repeat="draw",
    inner=("n",),
    variables=LONG_NAMES,  # those of the library's own curves
    caption="Mean generalization and training errors, with their bounds.",
    cost=deferred("gpexp.studies.learning_curves.cost", "cost"),
    check=complete,
    custom={
        "kernel": Role(
            "kernels",
            ("lengthscale",),
            deferred("gpexp.studies.learning_curves.contract", "try_kernel"),
            given=("lengthscale",),
        )
    },
    narrow=with_one_name,
    with_data=deferred("gpexp.studies.common.user_files", "with_points"),
)
