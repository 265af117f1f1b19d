"""The cells of a study, one at a time, into one labelled file."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from gpexp.io import netcdf
from gpexp.pipeline.planning.cells import Cell, Study
from gpexp.schema import FORMAT
from gpexp.studies.registry import KINDS


def gather(recipe_file: str, output: str) -> None:
    recipe = Path(recipe_file)
    study = Study(KINDS[recipe.parent.name], recipe.stem, json.loads(recipe.read_text())["settings"])
    axes = tuple(study.axes)
    scoring = import_module(study.kind.module("scores")) if study.kind.has_scores else None
    totals: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(study.shape[:-1]))  # over the seeds
    versions: dict[str, str] = {}
    attributes = {"gpexp_format": FORMAT, "study": study.name, "settings": json.dumps(study.settings)}
    if uses := study.settings.get("custom"):
        attributes["custom"] = json.dumps([_provenance_of(use) for use in uses])
    with netcdf.create(Path(output), attributes, study.kind.long_names) as file:
        for axis in axes:
            file.coordinate(axis, study.axes[axis])
        for index, (variables, origin) in zip(
            np.ndindex(study.shape), _contents(study, scoring), strict=True
        ):
            versions = netcdf.pooled([versions, origin])
            for name, (dimensions, values) in variables.items():
                if dimensions == (name,):
                    if not any(index):
                        file.coordinate(name, values)
                    continue
                depth = study.kind.depths.get(name, len(axes) - (study.kind.repeat not in dimensions))
                if not any(index[depth:]):
                    file.put(name, (*axes[:depth], *dimensions), values, at=index[:depth])
            if scoring and origin:
                for name, part in scoring.tally(_values(variables)).items():
                    totals[name][index[:-1]] += part
        if scoring:
            for name, values in scoring.scores(**totals).items():
                file.put(name, axes[:-1], values)
        file.annotate(versions)


def _provenance_of(use: Mapping[str, Any]) -> dict[str, Any]:
    keys = ("function", "files", "data", "release", "libraries", "digest")
    return use["where"] | {key: use["record"][key] for key in keys if key in use["record"]}


def _contents(study: Study, scoring: Any) -> Iterator[netcdf.Contents]:
    """At each point of the grid. A gap has the variables of a cell, all missing, and no origin."""
    repeats = study.settings[study.kind.count]
    for place in study.grid:
        variables, origin = _read((place or next(filter(None, study.grid))).cell, repeats)
        if place is None:
            for name, (dimensions, values) in variables.items():
                if dimensions != (name,):
                    missing = "" if values.dtype.kind in "UO" else np.nan
                    variables[name] = dimensions, np.full_like(values, missing)
            origin = {}
        elif place.reference:
            reference, its_origin = _read(place.reference, place.reference.repeats)
            for name, value in scoring.against(place.cell.values, _values(reference)).items():
                variables[name] = (), np.asarray(value, dtype=float)
            origin = netcdf.pooled([origin, its_origin])
        yield variables, origin


def _values(variables: Mapping[str, tuple[Any, np.ndarray]]) -> dict[str, np.ndarray]:
    return {name: values for name, (_, values) in variables.items()}


def _read(cell: Cell, repeats: int) -> netcdf.Contents:
    """As far as the study asks: the cell on disk may be longer."""
    cell = cell.stored_or_self()
    try:
        variables, origin = netcdf.read(Path(cell.path))
    except netcdf.DamagedError as error:
        Path(cell.path).unlink()
        raise OSError(f"{error}; it has been removed, and the next run computes it again") from None
    return {
        name: (dimensions, values[:repeats] if cell.kind.repeat in dimensions else values)
        for name, (dimensions, values) in variables.items()
    }, origin
