"""A study file → its figure and its table."""

import json
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from gpexp.io.results import open_results
from gpexp.pipeline.custom.importing import called
from gpexp.plots.api import plot
from gpexp.plots.files import save_figure, styles_in
from gpexp.plots.tables import means, save_table
from gpexp.studies.experiment import definition


def summarise(study: str, style: str, png: str, pdf: str, csv: str) -> None:
    results = open_results(study)
    experiment = definition(Path(study).parent.name).experiment(json.loads(results.attrs["settings"]))
    extras, axes = experiment.extras, [*experiment.grid][:-1]

    def draw() -> Figure:
        return _own_figure(extras["plot"], results.copy(deep=True)) if "plot" in extras else plot(results)

    save_figure(draw, Path(png), Path(pdf), styles=styles_in(style))
    table = (
        _frame(extras["table"], called(extras["table"], {}, results))
        if "table" in extras
        else means(results, axes)
    )
    save_table(table, Path(csv))


def _own_figure(source: str, results: Any) -> Figure:
    """The one that it returns, or returns a part of; or else the one that it has left open."""
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    try:
        drawn = called(source, {}, results)
        figure = getattr(drawn, "figure", None) or getattr(drawn, "fig", None)
        if not (isinstance(figure, Figure) or pyplot.get_fignums()):
            raise ValueError(f"{source} must return a matplotlib figure, not {drawn!r:.60}")
        return figure if isinstance(figure, Figure) else pyplot.gcf()
    finally:
        pyplot.close("all")


def _frame(source: str, table: Any) -> pd.DataFrame:
    table = table.to_dataframe() if hasattr(table, "to_dataframe") else table
    if not isinstance(table, pd.DataFrame | pd.Series):
        raise ValueError(f"{source} must return a data frame or an xarray Dataset, not {table!r:.60}")
    return pd.DataFrame(table).reset_index(
        drop=isinstance(table.index, pd.RangeIndex) and not table.index.name
    )
