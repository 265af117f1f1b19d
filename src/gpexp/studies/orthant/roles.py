"""Users' own problems and estimators, and what they mean for the grid of a study."""

from itertools import product
from typing import Any

from gpexp.orthant.methods import module_of
from gpexp.studies.common.keys import BOOLEAN, HINTS, Schema, mapping, text
from gpexp.studies.experiment import Call, deferred
from gpexp.studies.roles import Own, Role, written

MOST_VARIABLES = 5000  # of a built-in problem, or of a file
REFERENCE = "reference"  # the estimator of the cell that stands in for an exact answer
REFERENCE_TRIALS, _REFERENCE_SAMPLES = 16, 2**22
# What a problem may have beyond a Gaussian box, and what it has otherwise.
SPECIAL = {"df": None, "noncentrality": None, "complement": False, "constraints": None}
NOT_ORTHANTS = ("near_one",)  # among the built-in problems


def _numbers(description: str, **keys: Schema) -> Schema:
    values = {"description": description, "type": "array", "items": {}, "minItems": 1}
    return mapping(
        {"path": text(description), "values": values, **HINTS, **keys},
        description=description,
        shorthand="path",
        shorthand_for_lists="values",
    )


_VECTOR = _numbers("a number, a list with one for each variable, or the path of a file")
PROBLEMS = Role(
    "problems",
    parameters=("dimension",),
    given=("dimension",),
    optional=("rng",),
    trial=deferred("gpexp.studies.orthant.contracts:try_problem"),
    data_keys={
        "cov": _numbers("the path of a file, or a matrix as a list of rows", triangle=BOOLEAN),
        **dict.fromkeys(("lower", "upper", "mean"), _VECTOR),
        "df": {"description": "a positive number", "type": "number", "exclusiveMinimum": 0},
        "complement": BOOLEAN,
        "log_probability": {"description": "a logarithm, at most 0", "type": "number", "maximum": 0},
    },
    read=deferred("gpexp.studies.orthant.problem_files:read_problem"),
)
ESTIMATORS = Role(
    "estimators",
    parameters=("cov", "lower", "upper", "samples", "rng"),
    trial=deferred("gpexp.studies.orthant.contracts:try_estimator"),
    optional=tuple(SPECIAL),
    is_tried_on_toy=True,
    reserved=(REFERENCE,),
)


def check_problems(settings: dict[str, Any]) -> None:
    """A problem from a file has one dimension, which is added to the axis. The others have those listed."""
    own, estimators = (
        [(use["where"][axis], use["record"]) for use in settings.get("custom", ()) if use["axis"] == axis]
        for axis in ("problem", "estimator")
    )
    for (problem, facts), (estimator, record) in product(own, estimators):
        if unmet := [key for key in facts["has"] if key not in record["takes"]]:
            raise ValueError(
                f"the problem {problem} has {unmet[0]}, and the estimator {estimator} has no such parameter; "
                "give it one, or put them in separate studies"
            )
    if "series" in settings["estimator"]:
        boxes = [name for name in settings["problem"] if name in NOT_ORTHANTS]
        if boxes := boxes + [name for name, record in own if not record["is_orthant"]]:
            raise ValueError(
                f"the estimator series needs an orthant, with one limit of each variable at its mean and one "
                f"infinite, as a matrix, and the problem {boxes[0]} is none; put them in separate studies"
            )
    fixed = {name: record["dimension"] for name, record in own if "data" in record}
    listed, free = settings.get("dimension", []), [name for name in settings["problem"] if name not in fixed]
    if free and not listed:
        raise ValueError(f"the problem {free[0]} needs a dimension")
    if built_in := [name for name in free if name not in dict(own) and listed[-1] > MOST_VARIABLES]:
        raise ValueError(f"dimension may be at most {MOST_VARIABLES:,} for the problem {built_in[0]}")
    if not free and (unused := [size for size in listed if size not in fixed.values()]):
        sizes = ", ".join(f"{name} has {size}" for name, size in fixed.items())
        raise ValueError(f"no problem has {unused[0]} variables ({sizes}); leave dimension out")
    if fixed:
        settings["dimensions_of"] = dict.fromkeys(free, listed) | {
            name: [size] for name, size in fixed.items()
        }
        settings["dimension"] = sorted({*listed, *fixed.values()})


def is_random(problem: str | Own) -> bool:
    return isinstance(problem, Own) and "rng" in problem.record.get("takes", ())


def call_at(point: dict[str, Any]) -> Call | None:
    """Without an exact answer, one long run serves all estimators, samples and seeds, in every study.

    A random problem is another in each trial, and gets a sixteenth of that run each time.
    """
    problem, estimator = point["problem"], point["estimator"]
    if (dimensions := point.pop("dimensions_of", None)) and (
        point["dimension"] not in dimensions[written(problem)]
    ):
        return None
    samples, reference = point.pop("reference_samples", None), None
    if isinstance(problem, Own) and not problem.record["is_solved"]:
        each = -(-(samples or _REFERENCE_SAMPLES) // REFERENCE_TRIALS)
        run = point | {"estimator": REFERENCE, "samples": each}
        if is_random(problem):
            reference = Call(run | {"samples": samples or each}, (module_of("auto"),))
        else:
            reference = Call(run | {"seed": 0}, (module_of("auto"),), repeats=REFERENCE_TRIALS)
    return Call(point, () if isinstance(estimator, Own) else (module_of(estimator),), reference)
