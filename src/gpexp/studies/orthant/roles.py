"""Users' own problems and estimators, and what they mean for the grid of a study."""

from typing import Any

from gpexp.studies.common.keys import BOOLEAN, HINTS, Schema, mapping, text
from gpexp.studies.kind import Role, Values, deferred

MOST_VARIABLES = 5000
REFERENCE = "reference"  # the estimator of the cell that stands in for an exact answer
REFERENCE_TRIALS, _REFERENCE_SAMPLES = 16, 2**22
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
    trial=deferred("gpexp.studies.orthant.contracts", "try_problem"),
    data_keys={
        "cov": _numbers("the path of a file, or a matrix as a list of rows", triangle=BOOLEAN),
        **dict.fromkeys(("lower", "upper", "mean"), _VECTOR),
        "log_probability": {"description": "a logarithm, at most 0", "type": "number", "maximum": 0},
    },
    read=deferred("gpexp.studies.orthant.problem_files", "read_problem"),
)
ESTIMATORS = Role(
    "estimators",
    parameters=("cov", "lower", "upper", "samples", "rng"),
    trial=deferred("gpexp.studies.orthant.contracts", "try_estimator"),
    is_tried_on_toy=True,
    reserved=(REFERENCE,),
)


def check_problems(settings: dict[str, Any]) -> None:
    """A problem from a file has one dimension, which is added to the axis. The others have those listed."""
    own = [
        (use["where"]["problem"], use["record"])
        for use in settings.get("custom", ())
        if use["axis"] == "problem"
    ]
    if "series" in settings["estimator"]:
        boxes = [name for name in settings["problem"] if name in NOT_ORTHANTS]
        if boxes := boxes + [name for name, record in own if not record["is_orthant"]]:
            raise ValueError(
                f"the estimator series needs an orthant, with one limit of each variable at its mean and one "
                f"infinite, and the problem {boxes[0]} is none; put them in separate studies"
            )
    fixed = {name: record["dimension"] for name, record in own if "data" in record}
    listed, free = settings.get("dimension", []), [name for name in settings["problem"] if name not in fixed]
    if free and not listed:
        raise ValueError(f"the problem {free[0]} needs a dimension")
    if not free and (unused := [size for size in listed if size not in fixed.values()]):
        sizes = ", ".join(f"{name} has {size}" for name, size in fixed.items())
        raise ValueError(f"no problem has {unused[0]} variables ({sizes}); leave dimension out")
    if fixed:
        settings["dimensions_of"] = dict.fromkeys(free, listed) | {
            name: [size] for name, size in fixed.items()
        }
        settings["dimension"] = sorted({*listed, *fixed.values()})


def has_cell(point: Values) -> bool:
    return "dimensions_of" not in point or point["dimension"] in point["dimensions_of"][point["problem"]]


def narrow(point: Values) -> dict[str, Any]:
    return {key: value for key, value in point.items() if key not in ("dimensions_of", "reference_samples")}


def reference_of(point: Values) -> dict[str, Any] | None:
    """One long run serves all estimators, samples and seeds, in every study."""
    record = point.get("custom", {}).get("problem")
    if record is None or record["is_solved"]:
        return None
    return {
        "problem": point["problem"],
        "dimension": point["dimension"],
        "estimator": REFERENCE,
        "samples": -(-point.get("reference_samples", _REFERENCE_SAMPLES) // REFERENCE_TRIALS),
        "seed": 0,
        "trials": REFERENCE_TRIALS,
        "custom": {"problem": record},
    }
