"""A study file → the figure and the table that its kind gives every study."""

from importlib import import_module
from pathlib import Path

from gpexp.io.results import open_results
from gpexp.plots.api import plot
from gpexp.plots.files import save_figure, styles_in
from gpexp.plots.tables import save_table
from gpexp.studies.registry import KINDS


def summarise(study: str, style: str, png: str, pdf: str, csv: str) -> None:
    results, summary = open_results(study), import_module(KINDS[Path(study).parent.name].module("summary"))
    save_figure(lambda: plot(results), Path(png), Path(pdf), styles=styles_in(style))
    save_table(summary.table(results), Path(csv))
