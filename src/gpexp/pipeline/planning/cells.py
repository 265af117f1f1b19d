"""A cell is one point of a grid: one Snakemake job and one file, whose path holds all that decides it.

Cells that differ only in their number of draws or trials agree as far as both go. So a longer one on disk
stands in for a shorter one, and a shorter one is the start of a longer one.
"""

import json
import os
import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

from gpexp.pipeline.planning.fingerprint import digest, fingerprint
from gpexp.studies.kind import Kind, Values
from gpexp.studies.registry import KINDS

CELLS, RECIPES = Path("results/cells"), Path("results/recipes")
_PARSERS = {"integer": int, "number": float}


def pattern(kind: Kind) -> str:
    """A cell's path under results/cells, with wildcards."""
    return f"{kind.name}/" + "".join(f"{key}={{{key}}}," for key in (*kind.grid, *kind.counts)) + "{digest}"


def family(kind: Kind, path: str) -> str:
    """What a cell's path has in common with those of its shorter and longer relatives."""
    return re.sub(rf",{kind.count}=\d+,", ",", path) if kind.is_extendable else path


@dataclass(frozen=True)
class Cell:
    kind: Kind
    values: Values

    @property
    def repeats(self) -> int:
        return self.values[self.kind.count]

    @property
    def modules(self) -> tuple[str, ...]:
        return self.kind.module("tasks"), *self.kind.lazy_imports(self.values)

    @property
    def label(self) -> str:
        axes = (*self.kind.axes, *self.kind.optional_axes.values(), "seed")
        return ", ".join(f"{axis} {self.values[axis]}" for axis in axes if axis in self.values)

    @property
    def code(self) -> str:
        return fingerprint(*self.modules, wording=False)

    @cached_property
    def recipe(self) -> str:
        """What decides the numbers but is too long for the path, which holds its digest instead."""
        in_path = {*self.kind.grid, *self.kind.counts}
        others = {key: value for key, value in self.values.items() if key not in in_path}
        return json.dumps({"checksum": "sha256", "code": self.code, "settings": others}, sort_keys=True)

    @property
    def recipe_path(self) -> Path:
        return RECIPES / "cells" / f"{digest(self.recipe)}.json"

    @cached_property
    def path(self) -> str:
        return f"{CELLS}/{pattern(self.kind).format(**self.values, digest=digest(self.recipe))}.nc"

    def stored_or_self(self) -> "Cell":
        """This cell; or, if it is not on disk and a longer one is, the shortest of those."""
        if os.path.exists(self.path):
            return self
        return next((cell for cell in self._stored() if cell.repeats > self.repeats), self)

    def beginning(self) -> "Cell | None":
        """The longest cell on disk that this one continues."""
        return next((cell for cell in self._stored()[::-1] if cell.repeats < self.repeats), None)

    def on_disk(self) -> "Cell | None":
        """What a run would take for this cell, or go on from."""
        return found if os.path.exists((found := self.stored_or_self()).path) else self.beginning()

    def relatives(self) -> list["Cell"]:
        """The shorter and longer ones on disk."""
        return [cell for cell in self._stored() if cell.repeats != self.repeats]

    def _stored(self) -> list["Cell"]:
        folder = os.path.abspath(CELLS / self.kind.name)
        if not self.kind.is_extendable or not os.path.isdir(folder):
            return []
        counts = _counts_in(folder, self.kind.count, os.stat(folder).st_mtime_ns)
        cells = (Cell(self.kind, {**self.values, self.kind.count: count}) for count in counts)
        return [cell for cell in cells if os.path.exists(cell.path)]

    @classmethod
    def at(cls, path: Path) -> "Cell":
        kind = KINDS[path.parent.name]
        *pairs, recipe_digest = path.stem.split(",")
        types = {key: rule.get("type", "") for key, rule in kind.grid.items()}
        texts = (pair.split("=") for pair in pairs)
        values = {key: _PARSERS.get(types.get(key, "integer"), str)(text) for key, text in texts}
        recipe = json.loads((RECIPES / "cells" / f"{recipe_digest}.json").read_text())
        cell = cls(kind, values | recipe["settings"])
        if digest(cell.recipe) != recipe_digest:
            raise ValueError("gpexp's numerical code has changed since this cell was planned; run again")
        return cell


@lru_cache(maxsize=16)
def _counts_in(folder: str, key: str, modified: int) -> list[int]:
    """The values of that key in the names of a folder's files, which are listed again when it changes."""
    return sorted(map(int, set(re.findall(rf",{key}=(\d+),", "/".join(os.listdir(folder))))))


class Place(NamedTuple):
    """What stands at one point of a study's grid."""

    cell: Cell
    reference: Cell | None


@dataclass(frozen=True)
class Study:
    """A named full grid. `settings` has a list for each axis."""

    kind: Kind
    name: str
    settings: Values
    target: str | None = None

    @property
    def path(self) -> str:
        return f"results/{self.kind.name}/{self.name}.nc"

    @property
    def recipe_path(self) -> Path:
        return RECIPES / self.kind.name / f"{self.name}.json"

    @property
    def axes(self) -> dict[str, list]:
        """The values on each. The seed is the last."""
        names = {axis: axis for axis in self.kind.axes} | {**self.kind.optional_axes, "seed": "seed"}
        return {axis: self.settings[key] for key, axis in names.items() if key in self.settings}

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes.values()))

    @cached_property
    def grid(self) -> list[Place | None]:
        """In the order of `numpy.ndindex(shape)`, with None for a gap."""
        axes = self.axes
        return [self._place(dict(zip(axes, at, strict=True))) for at in product(*axes.values())]

    @cached_property
    def asked(self) -> list[Cell]:
        """Each with as many draws or trials as the study has."""
        places = [place for place in self.grid if place]
        references = {place.reference.path: place.reference for place in places if place.reference}
        return [*(place.cell for place in places), *references.values()]

    @property
    def cells(self) -> list[Cell]:
        """All that the study file is made from. Those on disk may be longer than it asks."""
        return [cell.stored_or_self() for cell in self.asked]

    def _place(self, point: Values) -> Place | None:
        values = {key: value for key, value in self.settings.items() if key not in self.kind.optional_axes}
        values |= point
        uses = values.pop("custom", ())
        if not self.kind.has_cell(values):
            return None
        if own := {use["axis"]: use["record"] for use in uses if use["where"].items() <= point.items()}:
            values["custom"] = own
        cell, reference = Cell(self.kind, self.kind.narrow(values)), self.kind.reference(values)
        return Place(cell, Cell(self.kind, reference) if reference else None)
