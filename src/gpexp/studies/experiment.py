"""All that the pipeline knows of a study, whether the function is gpexp's or the user's.

A section's definition.py, which every run imports and which so loads nothing heavy, has the schema of its
`KEYS` and `experiment(settings)`. It may add `check(settings)`, which raises ValueError or completes them,
and `CUSTOM`, the role of each key that takes a user's name.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

Values = Mapping[str, Any]

SECTIONS = sorted(path.parent.name for path in Path(__file__).parent.glob("*/definition.py"))


class Call(NamedTuple):
    """What is computed at a point of a grid. Equal calls are one cell."""

    arguments: Values
    modules: tuple[str, ...] = ()  # that it imports by name, which its fingerprint would otherwise miss
    reference: "Call | None" = None  # another cell, that this one is judged `against`
    repeats: int | None = None  # if not the study's


@dataclass(frozen=True)
class Experiment:
    """Functions are named as `module:name` or `file.py:name`, and get those arguments that they name.

    `function` computes one repeat. It may also name `rng`, and the repeat's number. Each of `once` is called
    once for a cell, and its variables have only the axes that it names. The optional `extras` are:

    - `check`, `cost`: of a cell, before the run;
    - `load`: the contents of files, which are read where the run is and travel as further arguments;
    - `against`, `scores`: further variables, from a cell's reference, and from all seeds of a point;
    - `plot`, `table`: of the study's dataset.
    """

    function: str
    grid: Mapping[str, list]  # the seed is the last axis
    repeats: int
    arguments: Values = field(default_factory=dict)  # the same at every point
    repeat: str = "repeat"  # the name of that dimension
    once: tuple[str, ...] = ()
    extras: Mapping[str, str] = field(default_factory=dict)
    caption: str = ""
    long_names: Mapping[str, str] = field(default_factory=dict)
    # Drops the arguments that concern only other cells, so that changing them leaves this one alone.
    # None leaves a gap in the grid.
    at: Callable[[dict[str, Any]], Call | None] = Call

    @classmethod
    def of(
        cls, settings: Values, function: str, axes: Iterable[str], repeat: str, **others: Any
    ) -> "Experiment":
        """Of a section in which those `axes` that are lists make the grid, and "trials" counts a "trial".

        Its functions are named from `gpexp.studies`, and its folder may have a cost.py and a summary.py.
        """
        grid = {axis: settings[axis] for axis in (*axes, "seed") if isinstance(settings.get(axis), list)}
        taken = {*grid, f"{repeat}s", "custom", "parameters"}
        arguments = {key: value for key, value in settings.items() if key not in taken}
        folder, extras = function.partition(".")[0], others.pop("extras", {})
        for name, module in (("cost", "cost"), ("table", "summary")):
            if Path(__file__).with_name(folder).joinpath(f"{module}.py").exists():
                extras = {name: f"{folder}.{module}:{name}"} | extras
        once = tuple(_HERE + source for source in others.pop("once", ()))
        extras = {name: _HERE + source for name, source in extras.items()}
        return cls(_HERE + function, grid, settings[f"{repeat}s"], arguments, repeat, once, extras, **others)


_HERE = "gpexp.studies."


def is_built_in(source: str) -> bool:
    return source.startswith(_HERE)


def definition(section: str) -> Any:
    return import_module(f"{_HERE}{section}.definition")


def deferred(source: str) -> Callable[..., Any]:
    """One of gpexp's functions, whose module is imported only when it is called."""
    return lambda *arguments, **options: built_in(source)(*arguments, **options)


def built_in(source: str) -> Callable[..., Any]:
    module, _, name = source.partition(":")
    return getattr(import_module(module), name)
