"""A cell is one point of a grid: one Snakemake job and one file, whose path holds all that decides it."""

import json
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path

from gpexp.pipeline.planning.fingerprint import digest, fingerprint
from gpexp.studies.kind import Kind, Values
from gpexp.studies.registry import KINDS

CELLS, RECIPES = Path("results/cells"), Path("results/recipes")
_PARSERS = {"integer": int, "number": float}


def pattern(kind: Kind) -> str:
    """A cell's path under results/cells, with wildcards."""
    return f"{kind.name}/" + "".join(f"{key}={{{key}}}," for key in (*kind.grid, *kind.counts)) + "{digest}"


@dataclass(frozen=True)
class Cell:
    kind: Kind
    values: Values

    @property
    def repeats(self) -> int:
        return self.values[f"{self.kind.repeat}s"]

    @property
    def modules(self) -> tuple[str, ...]:
        return self.kind.module("tasks"), *self.kind.lazy_imports(self.values)

    @cached_property
    def recipe(self) -> str:
        """What decides the numbers but is too long for the path, which holds its digest instead."""
        in_path = {*self.kind.grid, *self.kind.counts}
        others = {key: value for key, value in self.values.items() if key not in in_path}
        return json.dumps({"code": fingerprint(*self.modules), "settings": others}, sort_keys=True)

    @property
    def recipe_path(self) -> Path:
        return RECIPES / "cells" / f"{digest(self.recipe)}.json"

    @cached_property
    def path(self) -> str:
        return f"{CELLS}/{pattern(self.kind).format(**self.values, digest=digest(self.recipe))}.nc"

    @classmethod
    def at(cls, path: Path) -> "Cell":
        kind = KINDS[path.parent.name]
        *pairs, recipe_digest = path.stem.split(",")
        rules, texts = {**kind.grid, **kind.counts}, (pair.split("=") for pair in pairs)
        values = {key: _PARSERS.get(rules[key].get("type", ""), str)(text) for key, text in texts}
        recipe = json.loads((RECIPES / "cells" / f"{recipe_digest}.json").read_text())
        cell = cls(kind, values | recipe["settings"])
        if digest(cell.recipe) != recipe_digest:
            raise ValueError("gpexp's numerical code has changed since this cell was planned; run again")
        return cell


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
    def shape(self) -> tuple[int, ...]:
        return tuple(len(self.settings[axis]) for axis in self.kind.grid)

    @cached_property
    def cells(self) -> list[Cell]:
        """In the order of `numpy.ndindex(shape)`."""
        grid = product(*(self.settings[axis] for axis in self.kind.grid))
        points = (dict(zip(self.kind.grid, at, strict=True)) for at in grid)
        return [Cell(self.kind, self.kind.narrow({**self.settings, **point})) for point in points]
