"""A cell is one point of a grid: one Snakemake job and one file, whose path holds all that decides it.

Cells that differ only in their number of repeats agree as far as both go, since no function is told that
number. So a longer one on disk stands in for a shorter one, and a shorter one is the start of a longer one.
"""

import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from gpexp.pipeline.custom.importing import called
from gpexp.pipeline.planning.fingerprint import digest, fingerprint
from gpexp.studies.common.keys import spelled
from gpexp.studies.cost import Cost
from gpexp.studies.experiment import Call, Experiment, Values, definition, is_built_in
from gpexp.studies.roles import Own, name_of

CELLS, RECIPES = Path("results/cells"), Path("results/recipes")
_PLAIN = re.compile(r"[\w.+-]{1,40}", re.ASCII)
_MOST_SHOWN = 160  # bytes, of the 255 that a file's name may have
_CALLING = "gpexp.studies.calling"  # it has a say in the numbers of every cell


def pattern(section: str) -> str:
    """A cell's path under results/cells, with its wildcard."""
    return f"{section}/{{cell}}"


def family(path: str) -> str:
    """What a cell's path has in common with those of its shorter and longer relatives."""
    return re.sub(r",repeats=\d+,", ",", path)


@dataclass(frozen=True)
class Cell:
    section: str
    values: Values  # of the arguments, with the seed
    repeats: int
    functions: tuple[str, ...]  # that of a repeat, and those that are called once
    imports: tuple[str, ...]  # by name
    custom: Values  # the record of each argument, function or file that is the user's
    # These decide no number.
    repeat: str
    axes: tuple[str, ...]
    extras: Values

    @property
    def modules(self) -> tuple[str, ...]:
        ours = (source.partition(":")[0] for source in self.functions if is_built_in(source))
        return tuple(dict.fromkeys([*ours, *self.imports, _CALLING]))

    @property
    def point(self) -> dict[str, Any]:
        """The values of its axes. The parameters of a user's function follow its name."""
        point: dict[str, Any] = {}
        for axis in (axis for axis in self.axes if axis in self.values):
            point |= {axis: self.values[axis], **self.custom.get(axis, {}).get("parameters", {})}
        return point

    @property
    def label(self) -> str:
        return ", ".join(f"{axis} {spelled(value):.80}" for axis, value in self.point.items())

    @property
    def code(self) -> str:
        return fingerprint(*self.modules, wording=False)

    def arguments(self) -> dict[str, Any]:
        """With the contents of the files that they name."""
        arguments = _with_own(self.values, self.custom)
        return arguments | called(self.extras["load"], arguments) if "load" in self.extras else arguments

    def cost(self) -> Cost:
        return Cost.of(called(self.extras["cost"], self.arguments()) if "cost" in self.extras else {})

    @cached_property
    def _shown(self) -> dict[str, Any]:
        """The values that its path has room for."""
        shown, room = {}, _MOST_SHOWN
        for key, value in sorted(self.values.items()):
            if key != "seed" and type(value) in (int, float, str) and _PLAIN.fullmatch(str(value)):
                if (room := room - len(f"{key}={value},".encode())) < 0:
                    break
                shown[key] = value
        return shown | {"seed": self.values["seed"]}

    @cached_property
    def _deciding(self) -> dict[str, Any]:
        """All but the numbers in its path, so that a grid has few recipes."""
        others = {k: v for k, v in self.values.items() if k not in self._shown or isinstance(v, str)}
        custom = {key: {**record, "spared": None} for key, record in self.custom.items()}  # its digest tells
        fields = {"functions": self.functions, "imports": self.imports, "custom": custom}
        return {"checksum": "sha256", "code": self.code, "values": others, **fields}

    @cached_property
    def _digest(self) -> str:
        return digest(json.dumps(self._deciding, sort_keys=True))

    @property
    def recipe(self) -> str:
        """What a job cannot read from the path."""
        others = {name: getattr(self, name) for name in ("custom", "repeat", "axes", "extras")}
        return json.dumps(self._deciding | others)

    @property
    def recipe_path(self) -> Path:
        return RECIPES / "cells" / f"{self._digest}.json"

    @cached_property
    def path(self) -> str:
        return self._path_with(self.repeats)

    def _path_with(self, repeats: int) -> str:
        pairs = "".join(f"{key}={value}," for key, value in self._shown.items())
        return f"{CELLS}/{self.section}/{pairs}repeats={repeats},{self._digest}.nc"

    def stored_or_self(self) -> "Cell":
        """This cell; or, if it is not on disk and a longer one is, the shortest of those."""
        if os.path.exists(self.path):
            return self
        return next((cell for cell in self.relatives() if cell.repeats > self.repeats), self)

    def beginning(self) -> "Cell | None":
        """The longest cell on disk that this one continues."""
        return next((cell for cell in self.relatives()[::-1] if cell.repeats < self.repeats), None)

    def on_disk(self) -> "Cell | None":
        """What a run would take for this cell, or go on from."""
        return found if os.path.exists((found := self.stored_or_self()).path) else self.beginning()

    def relatives(self) -> list["Cell"]:
        """The shorter and longer ones on disk."""
        if not os.path.isdir(folder := os.path.abspath(CELLS / self.section)):
            return []
        counts = (count for count in _counts_in(folder, os.stat(folder).st_mtime_ns) if count != self.repeats)
        return [replace(self, repeats=count) for count in counts if os.path.exists(self._path_with(count))]

    @classmethod
    def at(cls, path: Path) -> "Cell":
        *pairs, recipe_digest = path.stem.split(",")
        values = {key: _number(text) for key, text in (pair.split("=") for pair in pairs)}
        recipe = json.loads((RECIPES / "cells" / f"{recipe_digest}.json").read_text())
        repeats, values = values.pop("repeats"), values | recipe["values"]
        functions, imports, axes = (tuple(recipe[name]) for name in ("functions", "imports", "axes"))
        others = recipe["custom"], recipe["repeat"], axes, recipe["extras"]
        cell = cls(path.parent.name, values, repeats, functions, imports, *others)
        if cell._digest != recipe_digest:
            raise ValueError("gpexp's numerical code has changed since this cell was planned; run again")
        return cell


def _number(text: str) -> Any:
    for sort in (int, float):
        with suppress(ValueError):
            return sort(text)
    return text


def _with_own(values: Values, custom: Values) -> dict[str, Any]:
    return {key: Own(value, custom[key]) if key in custom else value for key, value in values.items()}


@lru_cache(maxsize=16)
def _counts_in(folder: str, modified: int) -> list[int]:
    """The numbers of repeats in the names of a folder's files, which are listed again when it changes."""
    return sorted(map(int, set(re.findall(r",repeats=(\d+),", "/".join(os.listdir(folder))))))


class Place(NamedTuple):
    """What stands at one point of a study's grid."""

    cell: Cell
    reference: Cell | None


@dataclass(frozen=True)
class Study:
    """A named full grid, from the checked `settings` of one section of the config."""

    section: str
    name: str
    settings: Values
    target: str | None = None
    drawing: str = ""  # a digest of the user's plot and table

    @cached_property
    def experiment(self) -> Experiment:
        return definition(self.section).experiment(self.settings)

    @property
    def path(self) -> str:
        return f"results/{self.section}/{self.name}.nc"

    @property
    def recipe_path(self) -> Path:
        return RECIPES / self.section / f"{self.name}.json"

    @cached_property
    def axes(self) -> dict[str, list]:
        """The values on each, with the parameters of the user's functions. The seed is the last."""
        *axes, seed = self.experiment.grid.items()
        parameters = self.settings.get("parameters", {}).items()
        return dict([*axes, *((axis, entry["values"]) for axis, entry in parameters), seed])

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes.values()))

    @cached_property
    def grid(self) -> list[Place | None]:
        """In the order of `numpy.ndindex(shape)`, with None for a gap."""
        return [self._place(dict(zip(self.axes, at, strict=True))) for at in product(*self.axes.values())]

    @cached_property
    def asked(self) -> list[Cell]:
        """Each with as many repeats as the study has."""
        places = [place for place in self.grid if place]
        cells = (*(place.cell for place in places), *(place.reference for place in places if place.reference))
        return list({cell.path: cell for cell in cells}.values())

    @property
    def cells(self) -> list[Cell]:
        """All that the study file is made from. Those on disk may be longer than it asks."""
        return [cell.stored_or_self() for cell in self.asked]

    def arguments_at(self, point: Values) -> dict[str, Any] | None:
        """None where a user's function does not have these values of its parameters."""
        values = {**self.experiment.arguments, **point}
        records, lacking = self._records_at(values)
        arguments = {k: v for k, v in values.items() if k not in self.settings.get("parameters", ())}
        return None if lacking else _with_own(arguments, records)

    def _records_at(self, values: Values) -> tuple[dict[str, Any], set[str]]:
        """By what each stands for; and the arguments that name an entry of which none holds here."""
        records, named = {}, set()
        for use in self.settings.get("custom", ()):
            key, where = use["axis"], use["where"]
            if key in values and name_of(values[key]) != where[key]:
                continue
            named |= {key} & values.keys()
            if all(values.get(axis) == value for axis, value in where.items() if axis != key):
                records[key] = use["record"]
        return records, named - records.keys()

    def _place(self, point: Values) -> Place | None:
        if (arguments := self.arguments_at(point)) is None or (call := self.experiment.at(arguments)) is None:
            return None
        records = self._records_at({**self.experiment.arguments, **point})[0]
        others = {key: record for key, record in records.items() if key not in arguments}
        return Place(self._cell(call, others), self._cell(call.reference, others) if call.reference else None)

    def _cell(self, call: Call, records: Values) -> Cell:
        experiment = self.experiment
        own = {key: value for key, value in call.arguments.items() if isinstance(value, Own)}
        return Cell(
            self.section,
            {**call.arguments, **{key: each.value for key, each in own.items()}},
            call.repeats or experiment.repeats,
            (experiment.function, *experiment.once),
            call.modules,
            {**records, **{key: each.record for key, each in own.items()}},
            experiment.repeat,
            tuple(experiment.grid),
            {name: source for name, source in experiment.extras.items() if name in ("cost", "load")},
        )
