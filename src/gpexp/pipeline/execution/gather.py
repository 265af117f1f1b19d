"""The cells of a study, one at a time, into one labelled file."""

import json
from collections import defaultdict
from importlib import import_module
from pathlib import Path

import numpy as np

from gpexp.io import netcdf
from gpexp.pipeline.planning.cells import Cell, Study
from gpexp.schema import FORMAT
from gpexp.studies.registry import KINDS


def gather(recipe_file: str, output: str) -> None:
    recipe = Path(recipe_file)
    study = Study(KINDS[recipe.parent.name], recipe.stem, json.loads(recipe.read_text())["settings"])
    axes = tuple(study.kind.grid)
    scoring = import_module(study.kind.module("scores")) if study.kind.has_scores else None
    totals: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(study.shape[:-1]))  # over the seeds
    versions: dict[str, str] = {}
    attributes = {"gpexp_format": FORMAT, "study": study.name, "settings": json.dumps(study.settings)}
    with netcdf.create(Path(output), attributes, study.kind.long_names) as file:
        for axis in axes:
            file.coordinate(axis, study.settings[axis])
        for index, cell in zip(np.ndindex(study.shape), study.cells, strict=True):
            variables, origin = _read(cell, study.settings[study.kind.count])
            versions = netcdf.pooled([versions, origin])
            for name, (dimensions, values) in variables.items():
                if dimensions == (name,):
                    if not any(index):
                        file.coordinate(name, values)
                    continue
                depth = study.kind.depths.get(name, len(axes) - (study.kind.repeat not in dimensions))
                if not any(index[depth:]):
                    file.put(name, (*axes[:depth], *dimensions), values, at=index[:depth])
            if scoring:
                for name, part in scoring.tally({name: pair[1] for name, pair in variables.items()}).items():
                    totals[name][index[:-1]] += part
        if scoring:
            for name, values in scoring.scores(**totals).items():
                file.put(name, axes[:-1], values)
        file.annotate(versions)


def _read(cell: Cell, repeats: int) -> netcdf.Contents:
    """As far as the study asks: the cell may be longer."""
    try:
        variables, origin = netcdf.read(Path(cell.path))
    except netcdf.DamagedError as error:
        Path(cell.path).unlink()
        raise OSError(f"{error}; it has been removed, and the next run computes it again") from None
    return {
        name: (dimensions, values[:repeats] if cell.kind.repeat in dimensions else values)
        for name, (dimensions, values) in variables.items()
    }, origin
