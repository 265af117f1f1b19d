"""The checks of a learning-curve study that its schema cannot express."""

from collections.abc import Iterator
from importlib import import_module
from itertools import product
from typing import Any

from gpexp.studies.common.keys import TABLE_FILE
from gpexp.studies.experiment import deferred
from gpexp.studies.learning_curves.spelling import FURTHER_AXES, each, spell_out
from gpexp.studies.roles import Own, name_of, written

MOST_VALUES_IN_A_CELL = 10**7  # draws × sizes
MOST_IN_KERNEL_SPACE = 20_000
_USUAL = ("rbf", "bessel", "matern")  # kernels of which the schema sees every fault
_LAWS = ({"mean", "cov"}, {"low", "high"}, {*TABLE_FILE})
_read = deferred("gpexp.studies.common.user_files:points")


def complete(settings: dict[str, Any], values_per_size: int = 1) -> None:
    """Also infers the dimension, and adds the checksums of users' files."""
    spell_out(settings)
    sizes = settings.get("sizes", range(1, settings["n"] + 1))
    if sizes[-1] > settings["n"]:
        raise ValueError(f"sizes goes up to {sizes[-1]}, beyond n = {settings['n']}")
    if settings["draws"] * len(sizes) > (most := MOST_VALUES_IN_A_CELL // values_per_size):
        raise ValueError(f"draws × sizes may be at most {most:,}; list fewer sizes")
    for key in ("inputs", "training_inputs"):
        for entry in each(settings, key):
            _check_law(key, entry)
    has_truth = _check_truth(settings)
    is_usual = "custom" not in settings and all(name.startswith(_USUAL) for name in settings["kernel"])
    has_options = {"inputs", "training_inputs", "lengthscale_factors"} & {*settings}
    if sizes[-1] <= MOST_IN_KERNEL_SPACE and is_usual and not has_options and not has_truth:
        settings.setdefault("dimension", [1])
        return

    cells = list(_cells(settings))
    tasks = import_module(
        "gpexp.studies.learning_curves.tasks"
    )  # it takes a second, which most configs are spared
    if "dimension" not in settings:
        settings["dimension"] = [
            max(tasks.problem_of(cell | {"dimension": None}).dimension for cell in cells)
        ]
    routes = import_module("gpexp.regression.errors.routes")
    for cell, dimension in product(cells, settings["dimension"]):
        problem = tasks.problem_of(cell | {"dimension": dimension})
        tasks.truth_of(cell, problem)
        routes.check_hypercubes(problem, len(sizes))
        faster = routes.prefers_weight_space, routes.state_space_cost
        if sizes[-1] > MOST_IN_KERNEL_SPACE and (
            values_per_size > 1 or not any(route(problem, tasks.sizes_of(cell)) for route in faster)
        ):
            raise ValueError(
                f"n may be at most {MOST_IN_KERNEL_SPACE:,} for {written(cell['kernel'])} with lengthscale "
                f"{cell['lengthscale']:g} in dimension {dimension}; only an RBF kernel with few "
                "eigenfunctions goes further, or bessel1 to bessel6 on a line at up to 1000 sizes"
            )


def _cells(settings: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The arguments at each point, but for the dimension. Any record of a name has the facts that matter."""
    records = {(use["axis"], use["where"][use["axis"]]): use["record"] for use in settings.get("custom", ())}

    def points(*axes: str) -> Iterator[dict[str, Any]]:
        keys = [key for key in axes if key in settings]
        for values in product(*(each(settings, key) for key in keys)):
            own = (records.get((key, name_of(value))) for key, value in zip(keys, values, strict=True))
            yield {k: Own(v, record) if record else v for k, v, record in zip(keys, values, own, strict=True)}

    for laws in points("inputs", "training_inputs"):
        if any(isinstance(law, dict) and "path" in law for law in laws.values()):
            laws |= _read(**laws, true_values=settings.get("true_values"))
        others = (
            key for key in ("kernel", "lengthscale", "noise_variance", *FURTHER_AXES) if key not in laws
        )
        yield from (settings | laws | point for point in points(*others))


def _check_truth(settings: dict[str, Any]) -> bool:
    """Whether the study has one."""
    given = [key for key in settings if key.startswith("true_")]
    sources: list[str] = [key for key in ("true_function", "true_values") if key in given]
    sources += [key for key in ("true_kernel", "true_lengthscale") if key in given][:1]
    if len(sources) > 1:
        raise ValueError(f"{sources[0]} and {sources[1]} describe different truths; give only one")
    is_own = any(use["axis"] == "inputs" for use in settings.get("custom", ()))
    if "true_values" in given and (
        is_own or not all("path" in law for law in each(settings, "inputs") or [{}])
    ):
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
