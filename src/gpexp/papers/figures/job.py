"""Study files → a published figure or table."""

import json
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import xarray as xr
from matplotlib.figure import Figure

from gpexp.io.results import open_results
from gpexp.papers.catalogue import PUBLISHED, PUBLISHED_TABLES, Exhibit
from gpexp.plots.files import save_figure, styles_in
from gpexp.plots.style import settle
from gpexp.plots.tables import save_table
from gpexp.studies.learning_curves.spelling import FURTHER_AXES


def draw(name: str, png: str, pdf: str, style: str, *studies: str) -> None:
    def settled() -> Figure:
        figure = make(PUBLISHED[name], studies)
        settle(figure.axes)
        return figure

    save_figure(settled, Path(png), Path(pdf), styles=styles_in(style))


def tabulate(table: str, csv: str, *studies: str) -> None:
    save_table(make(PUBLISHED_TABLES[table], studies), Path(csv))


def opened(study: str) -> xr.Dataset:
    """Of each axis that a user has added to a published study, its figures and claims take one value."""
    results = open_results(study)
    added = [*FURTHER_AXES, *json.loads(results.attrs.get("settings", "{}")).get("parameters", ())]
    return results.isel(dict.fromkeys(added, 0), missing_dims="ignore", drop=True)


def make(exhibit: Exhibit, studies: Sequence[str]) -> Any:
    maker = getattr(import_module(exhibit.module), exhibit.maker.partition(".")[2])
    return maker(*map(opened, studies))
