"""A study file → the figure and the table that its kind gives every study."""

from importlib import import_module
from pathlib import Path

from gpexp.io.results import open_results
from gpexp.plots.files import save_figure
from gpexp.plots.tables import save_table
from gpexp.studies.registry import KINDS


def summarise(study: str, png: str, pdf: str, csv: str) -> None:
    results, summary = open_results(study), import_module(KINDS[Path(study).parent.name].module("summary"))
    save_figure(lambda: summary.plot(results), Path(png), Path(pdf))
    save_table(summary.table(results), Path(csv))
