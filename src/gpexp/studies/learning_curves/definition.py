"""The keys of a learning-curve study."""

from gpexp.schema import LONG_NAMES
from gpexp.studies.common.keys import (
    BOOLEAN,
    REPEATS,
    TABLE_FILE,
    Schema,
    list_of,
    mapping,
    number,
    one_or_set_of,
    set_of,
    study,
    text,
    whole,
)
from gpexp.studies.experiment import Experiment, Values, deferred
from gpexp.studies.learning_curves.checks import complete
from gpexp.studies.learning_curves.spelling import FURTHER_AXES, KERNEL, described, each, with_one_name
from gpexp.studies.roles import Role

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
        description="a name, the path of a table, or a mapping with mean and cov, low and high, or path",
        shorthand="path",
    )


_TRY = "gpexp.studies.learning_curves.contract:try_"
_KERNELS = Role("kernels", ("lengthscale",), deferred(f"{_TRY}kernel"), given=("lengthscale",))
_LAWS = Role("inputs", ("n", "dimension", "rng"), deferred(f"{_TRY}law"), given=("dimension",))
CUSTOM = {
    **dict.fromkeys(("kernel", "true_kernel"), _KERNELS),
    "true_function": Role("functions", ("X",), deferred(f"{_TRY}function")),
    **dict.fromkeys(("inputs", "training_inputs"), _LAWS),
}
AXES = {
    "kernel": KERNEL,
    "lengthscale": _FACTOR | {"default": 1.0},
    "dimension": whole(1, 1000),  # by default that of the inputs or the factors, or else 1
    "noise_variance": number(
        1e-10, 1e12, description="a positive number, from 1e-10 to 1e12 (for no noise, give 1e-8)"
    ),
}
SIZES = {"n": _SIZE_OR_SIZES, "sizes": set_of(_SIZE)}
KEYS = study(
    AXES,
    {
        **SIZES,
        "draws": REPEATS,
        "lengthscale_factors": list_of(_FACTOR, description="a list with a factor for each input"),
        "inputs": one_or_set_of(_law()),
        "training_inputs": one_or_set_of(_law(autocorrelation=_CORRELATION, latin_hypercube=BOOLEAN)),
        "true_kernel": one_or_set_of(KERNEL),
        "true_lengthscale": one_or_set_of(_FACTOR),  # by default, each cell's own
        "true_function": one_or_set_of(text("a name under custom.functions", "(?!)")),
        "true_values": text("the name of a column in the file of inputs"),
        "true_noise_variance": one_or_set_of(number(0, 1e12)),
    },
    required=("kernel", "noise_variance", "n"),
)
VARIABLES = LONG_NAMES | FURTHER_AXES  # those of the library's own curves
check = complete


def experiment(settings: Values) -> Experiment:
    further = "".join(
        f" The {FURTHER_AXES[key]}: {', '.join(names)}." for key, names in described(settings).items()
    )
    has_file = any("checksum" in law for key in ("inputs", "training_inputs") for law in each(settings, key))
    return Experiment.of(
        settings,
        "learning_curves.tasks:errors",
        [*AXES, *FURTHER_AXES],
        "draw",
        once=["learning_curves.tasks:bounds"],
        extras={"load": "common.user_files:points"} if has_file else {},
        caption=f"Mean generalization and training errors, with their bounds or approximations.{further}",
        long_names=VARIABLES,
        at=with_one_name,
    )
