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
    text,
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


_CONTRACT = "gpexp.studies.learning_curves.contract"
_KERNELS = Role("kernels", ("lengthscale",), deferred(_CONTRACT, "try_kernel"), given=("lengthscale",))
_FUNCTIONS = Role("functions", ("X",), deferred(_CONTRACT, "try_function"))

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
        "true_kernel": KERNEL,
        "true_lengthscale": _FACTOR,  # by default, each cell's own
        "true_function": text("a name under custom.functions", "(?!)"),
        "true_values": text("the name of a column in the file of inputs"),
        "true_noise_variance": number(0, 1e12),
    },
    required=("kernel", "noise_variance", "n"),
    repeat="draw",
    inner=("n",),
    variables=LONG_NAMES,  # those of the library's own curves
    caption="Mean generalization and training errors, with their bounds or approximations.",
    cost=deferred("gpexp.studies.learning_curves.cost", "cost"),
    check=complete,
    custom={"kernel": _KERNELS, "true_kernel": _KERNELS, "true_function": _FUNCTIONS},
    narrow=with_one_name,
    with_data=deferred("gpexp.studies.common.user_files", "with_points"),
)
