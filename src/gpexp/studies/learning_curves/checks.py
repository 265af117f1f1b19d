"""The checks of a learning-curve study that its schema cannot express."""

from importlib import import_module
from itertools import product
from typing import Any

from gpexp.studies.common.keys import TABLE_FILE
from gpexp.studies.learning_curves.spelling import spell_out

MOST_VALUES_IN_A_CELL = 10**7  # draws × sizes
MOST_IN_KERNEL_SPACE = 20_000
_USUAL = ("rbf", "bessel", "matern")  # kernels of which the schema sees every fault
_LAWS = ({"mean", "cov"}, {"low", "high"}, {*TABLE_FILE})


def complete(settings: dict[str, Any], values_per_size: int = 1) -> None:
    """Also infers the dimension, and adds the checksums of users' files."""
    spell_out(settings)
    sizes = settings.get("sizes", range(1, settings["n"] + 1))
    if sizes[-1] > settings["n"]:
        raise ValueError(f"sizes goes up to {sizes[-1]}, beyond n = {settings['n']}")
    if settings["draws"] * len(sizes) > (most := MOST_VALUES_IN_A_CELL // values_per_size):
        raise ValueError(f"draws × sizes may be at most {most:,}; list fewer sizes")
    for key in ("inputs", "training_inputs"):
        _check_law(key, settings.get(key, {}))
    has_truth = _check_truth(settings)
    is_usual = "custom" not in settings and all(name.startswith(_USUAL) for name in settings["kernel"])
    has_options = {"inputs", "training_inputs", "lengthscale_factors"} & {*settings}
    if sizes[-1] <= MOST_IN_KERNEL_SPACE and is_usual and not has_options and not has_truth:
        settings.setdefault("dimension", [1])
        return

    # Most configs are planned without these, which take a second to import.
    tasks, errors = (
        import_module("gpexp.studies.learning_curves.tasks"),
        import_module("gpexp.regression.errors.routes"),
    )
    cell = import_module("gpexp.studies.common.user_files").with_points(settings)
    axes = ("kernel", "lengthscale", "noise_variance", "dimension")
    if implied := {use["record"].get("dimension") for use in settings.get("custom", ())} - {None}:
        settings.setdefault("dimension", [max(implied)])
    for point in product(*(settings.get(axis, [None]) for axis in axes)):
        values = dict(zip(axes, point, strict=True))
        uses = [use for use in settings.get("custom", ()) if use["where"].items() <= values.items()]
        own = cell | values | {"custom": {use["axis"]: use["record"] for use in uses}}
        problem = tasks.problem_of(own)
        tasks.truth_of(own, problem)
        errors.check_hypercubes(problem, len(sizes))
        faster = errors.prefers_weight_space, errors.state_space_cost
        if sizes[-1] > MOST_IN_KERNEL_SPACE and (
            values_per_size > 1 or not any(route(problem, tasks.sizes_of(cell)) for route in faster)
        ):
            raise ValueError(
                f"n may be at most {MOST_IN_KERNEL_SPACE:,} for {point[0]} with lengthscale {point[1]:g} in "
                f"dimension {problem.dimension}; only an RBF kernel with few eigenfunctions goes further, "
                "or bessel1 to bessel6 on a line at up to 1000 sizes"
            )
    settings.setdefault("dimension", [problem.dimension])


def _check_truth(settings: dict[str, Any]) -> bool:
    """Whether the study has one."""
    given = [key for key in settings if key.startswith("true_")]
    sources: list[str] = [key for key in ("true_function", "true_values") if key in given]
    sources += [key for key in ("true_kernel", "true_lengthscale") if key in given][:1]
    if len(sources) > 1:
        raise ValueError(f"{sources[0]} and {sources[1]} describe different truths; give only one")
    if "true_values" in given and "path" not in settings.get("inputs", {}):
        raise ValueError("true_values names a column, so inputs must be the path of a table")
    if given and settings.get("sizes", [settings["n"]])[-1] > MOST_IN_KERNEL_SPACE:
        raise ValueError(f"n may be at most {MOST_IN_KERNEL_SPACE:,} with {given[0]}")
    return bool(given)


def _check_law(key: str, entry: dict[str, Any]) -> None:
    if sum(bool(keys & {*entry}) for keys in _LAWS) > 1:
        raise ValueError(f"{key} takes mean and cov, or low and high, or a path; not a mixture of them")
    for given, needed in (("low", "high"), ("high", "low"), *((key, "path") for key in TABLE_FILE)):
        if given in entry and needed not in entry:
            raise ValueError(f"{key} has {given} but no {needed}")
