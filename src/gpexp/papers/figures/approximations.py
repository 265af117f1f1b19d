"""How far each bound and approximation is from the exact generalization error."""

import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from gpexp.plots import looks, names, style, ticks
from gpexp.plots.statistics import DRAWS, over_draws
from gpexp.plots.style import SIZE_LABEL
from gpexp.studies.learning_curves.summary import GRID


def ratios(results: xr.Dataset) -> Figure:
    """A row for the bounds and a row for the approximations; every cell of the grid is a line in each."""
    exact, kernels = results.generalization_error.mean(DRAWS), list(style.selections(results, ["kernel"]))
    figure = Figure(figsize=(max(2.6 * len(kernels), 6.4), 6), layout="constrained")
    grid = figure.subplots(2, len(kernels), squeeze=False, sharex=True, sharey="row")
    for column, panel in zip(grid.T, kernels, strict=True):
        for name, look in style.predictions(results).items():
            ratio = (panel[name] / exact.sel(kernel=panel.kernel)).transpose(..., "n")
            lines = ratio.values.reshape(-1, results.sizes["n"]).T
            column[int("approximation" in name)].loglog(results.n, lines, linewidth=0.9, **look)
        for ax, subs in zip(column, ((1, 3), (1, 1.25, 1.5, 2, 3, 4, 5, 6, 8)), strict=True):
            ax.axhline(1, color=looks.ink(), linewidth=0.8)
            ticks.plain_ticks(ax, subs)
        column[0].set_title(names.label(panel, ["kernel"]))
        column[1].set_xlabel(SIZE_LABEL)
    grid[0, 0].set_ylabel("proved bound / exact mean")
    grid[1, 0].set_ylabel("approximation / exact mean")
    figure.suptitle("One line for each dimension and noise level")
    keys = [style.key(look.pop("label"), **look) for look in style.predictions(results).values()]
    style.legend(figure, keys, columns=2)
    return figure


def ratio_table(results: xr.Dataset) -> pd.DataFrame:
    """Each as a multiple of the exact mean: its least and greatest over n, and its last."""
    exact = over_draws(results.generalization_error)
    columns = {"relative_margin_of_exact": (exact.mean_high / exact.mean - 1).max("n")}
    for name in style.predictions(results):
        ratio = results[name] / exact.mean
        ends = {"least": ratio.min("n"), "greatest": ratio.max("n"), "last": ratio.isel(n=-1, drop=True)}
        columns |= {f"{name}_{end}": values for end, values in ends.items()}
    return xr.Dataset(columns).to_dataframe(GRID).reset_index()
