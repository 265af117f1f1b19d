"""The cells of a study, one at a time, into one labelled file."""

import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gpexp.io import netcdf
from gpexp.pipeline.execution.layout import LONGEST, Layout, first, within
from gpexp.pipeline.planning.cells import Cell, Place, Study
from gpexp.schema import FORMAT
from gpexp.studies.calling import Variable, Variables, apart_from, call, variables_of
from gpexp.studies.common.keys import labels
from gpexp.studies.experiment import built_in

_MOST_HELD = 10**8  # bytes of cells; more are read a second time instead


def gather(recipe_file: str, output: str) -> None:
    """A first pass learns the variables and coordinates of all cells, and a second writes them."""
    recipe = Path(recipe_file)
    study = Study(recipe.parent.name, recipe.stem, json.loads(recipe.read_text())["settings"])
    experiment, origins = study.experiment, list[Mapping[str, Any]]()
    is_small = sum(os.path.getsize(cell.path) for cell in study.cells) < _MOST_HELD
    try:
        held = list(_parts(study, origins)) if is_small else None
        layout = Layout(held or _parts(study, origins), [*study.axes, experiment.repeat])
    except ValueError as error:
        raise ValueError(f"{study.section}.{study.name}: {error}") from None
    attributes = {"gpexp_format": FORMAT, "study": study.name, "settings": json.dumps(study.settings)}
    if uses := study.settings.get("custom"):
        attributes["custom"] = json.dumps([_provenance_of(use) for use in uses])
    names = {k: v for k, v in experiment.long_names.items() if k not in study.settings.get("parameters", ())}
    with netcdf.create(Path(output), attributes | netcdf.pooled(origins), names) as file:
        for name, (_, values, own) in layout.coordinates.items():
            file.coordinate(
                name,
                labels(study.axes[name]) if name in study.axes else values,
                {k: v for k, v in own.items() if k != LONGEST},
            )
        for name, column in layout.columns.items():
            shape = {dimension: layout.sizes[dimension] for dimension in column.dimensions}
            file.declare(name, shape, column.dtype, column.attributes, study.axes, has_gaps=column.has_gaps)
        for part in held or _parts(study, []):
            for block in layout.blocks(part):
                file.write(*block)


def _provenance_of(use: Mapping[str, Any]) -> dict[str, Any]:
    keys = ("function", "files", "data", "release", "libraries", "digest")
    return use["where"] | {key: use["record"][key] for key in keys if key in use["record"]}


def _parts(study: Study, origins: list[Mapping[str, Any]]) -> Iterator[Variables]:
    """With the places of the axes' values for coordinates. The versions behind each cell go to the list."""
    yield {axis: Variable((axis,), np.arange(len(values)), {}) for axis, values in study.axes.items()}
    owners = {axis: entry["of"] for axis, entry in study.settings.get("parameters", {}).items()}
    scores, done, seeds = study.experiment.extras.get("scores"), set(), []
    for index, place in zip(np.ndindex(study.shape), study.grid, strict=True):
        if place is None:
            continue
        at = dict(zip(study.axes, index, strict=True))
        variables = apart_from(_contents(study, place, origins), {k: study.axes[k][i] for k, i in at.items()})
        groups: dict[tuple[str, ...], Variables] = {}
        for name, variable in variables.items():
            attributes = dict(variable.attributes)
            takes = attributes.pop("takes", None)  # a function that is called once says which arguments
            axes = tuple(axis for axis in at if takes is None or owners.get(axis, axis) in takes.split())
            if variable.dimensions != (name,) and (key := (name, axes, *map(at.get, axes))) not in done:
                groups.setdefault(axes, {})[name] = variable._replace(attributes=attributes)
                done.add(key)
        coordinates = {name: each for name, each in variables.items() if each.dimensions == (name,)}
        for axes, group in groups.items():
            yield within(coordinates | group, {axis: at[axis] for axis in axes})
        if scores:
            seeds.append(variables)
            if at.pop("seed") == study.shape[-1] - 1:
                pooled = {name: np.array([each[name].values for each in seeds]) for name in _shared(seeds)}
                yield within(variables_of(call(built_in(scores), pooled)), at)
                seeds.clear()


def _shared(cells: list[Variables]) -> set[str]:
    shapes = [{(name, variable.values.shape) for name, variable in cell.items()} for cell in cells]
    return {name for name, _ in set.intersection(*shapes)}


def _contents(study: Study, place: Place, origins: list[Mapping[str, Any]]) -> Variables:
    variables = _read(place.cell, origins)
    if place.reference:
        reference = {name: each.values for name, each in _read(place.reference, origins).items()}
        against = built_in(study.experiment.extras["against"])
        found = variables_of(call(against, {**place.cell.values, "reference": reference}))
        for name, new in found.items():  # a number has the axes of the one that it replaces
            variables[name] = new if new.dimensions else new._replace(attributes=variables[name].attributes)
    return variables


def _read(cell: Cell, origins: list[Mapping[str, Any]]) -> Variables:
    """As far as the study asks: the cell on disk may be longer."""
    path = Path(cell.stored_or_self().path)
    try:
        variables, origin = netcdf.read(path)
    except netcdf.DamagedError as error:
        path.unlink()
        raise OSError(f"{error}; it has been removed, and the next run computes it again") from None
    origins.append(netcdf.pooled([origin]))
    return first({name: Variable(*each) for name, each in variables.items()}, cell.repeat, cell.repeats)
