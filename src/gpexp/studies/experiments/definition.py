"""The keys of an experiment."""

from typing import Any

from gpexp.studies.common.keys import (
    ANY,
    FILES,
    FUNCTION,
    PARAMETER,
    REPEATS,
    SEED,
    axes_of_any,
    list_of,
    named,
    study,
    text,
)
from gpexp.studies.experiment import Experiment, Values

_EXTRAS = ("check", "cost", "plot", "table")
_GRID = axes_of_any() | {"properties": {"seed": list_of(SEED, distinct=True)}}

KEYS = study(
    {},
    {
        "function": FUNCTION,
        "grid": _GRID,
        "arguments": named("a mapping from the function's parameters to their values", PARAMETER, ANY),
        "repeats": REPEATS | {"default": 1},
        "once": list_of(FUNCTION),
        **dict.fromkeys(_EXTRAS, FUNCTION),
        "files": FILES,
        "caption": text("a text"),
    },
    required=("function",),
)


def check(settings: dict[str, Any]) -> None:
    grid, arguments = settings.get("grid", {}), settings.get("arguments", {})
    if "seed" in grid and settings["seed"] not in ([0], grid["seed"]):
        raise ValueError("seed is given twice, in the grid and beside it")
    if "seed" in grid:
        settings["seed"] = grid.pop("seed")
    for name in (*grid, *arguments):
        if name in ("rng", "seed", "repeat", "repeats"):
            raise ValueError(
                f"gpexp sets {name} itself, by the study's seed and repeats; choose another name"
            )
        if name in grid and name in arguments:
            raise ValueError(f"{name} is given twice, in the grid and in the arguments")


def experiment(settings: Values) -> Experiment:
    function, grid = settings["function"], settings.get("grid", {})
    return Experiment(
        function,
        {**grid, "seed": grid.get("seed", settings["seed"])},
        settings["repeats"],
        settings.get("arguments", {}),
        once=tuple(settings.get("once", ())),
        extras={name: settings[name] for name in _EXTRAS if name in settings},
        caption=settings.get("caption", f"What {function} returns."),
    )
