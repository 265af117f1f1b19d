"""Learning curves beside their bound."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from gpexp.plots import style
from gpexp.plots.statistics import DRAWS, over_draws
from gpexp.plots.style import SIZE_LABEL, key

_MOST_SIZES = 30
GRID = ["kernel", "lengthscale", "dimension", "noise_variance"]


def plot(results: xr.Dataset) -> Figure:
    """The mean errors of any study."""
    figure, panels = style.panels(results, ["lengthscale", "dimension", "kernel"], sharey=True)
    marker = "o" if results.sizes["n"] < 10 else None
    for ax, panel in panels:
        cells = style.selections(panel, ["noise_variance"])
        for cell, colour in zip(cells, style.colours(results.sizes["noise_variance"]), strict=True):
            line = {"color": colour, "marker": marker}
            ax.loglog(cell.n, cell.generalization_error.mean(DRAWS), **line)
            ax.plot(cell.n, cell.generalization_lower_bound, linestyle="-.", linewidth=0.9, **line)
            if (cell.training_upper_bound != cell.generalization_lower_bound).any():
                ax.plot(cell.n, cell.training_upper_bound, linestyle="-.", linewidth=0.5, **line)
            ax.plot(cell.n, cell.training_error.mean(DRAWS), linestyle="--", **line)
    style.label_edges(figure, SIZE_LABEL, "mean Bayes error")
    keys = [key("generalization error"), key("bound", linestyle="-."), key("training error", linestyle="--")]
    style.legend(figure, [*keys, *style.colour_keys(results, "noise_variance")])
    return figure


def table(results: xr.Dataset) -> pd.DataFrame:
    """Each error's mean and two intervals, and the bounds; a long curve at 1, 2, 5, 10, … and its end."""
    sizes = results.n.values
    if len(sizes) > _MOST_SIZES:
        round_sizes = np.isin(sizes, np.outer([1, 2, 5], 10 ** np.arange(9)))
        results = results.isel(n=round_sizes | (sizes == sizes[-1]))
    columns: dict[str, xr.DataArray] = {}
    for name in ("training", "generalization", "entropic"):
        summary = over_draws(results[f"{name}_error"])
        columns |= {f"{name}_{part}": values for part, values in summary._asdict().items()}
    columns |= {str(name): results[name] for name in results if str(name).endswith("_bound")}
    columns |= {str(name): results[name] for name in results if "continuous" in str(name)}
    columns["generalization_over_bound"] = columns["generalization_mean"] / results.generalization_lower_bound
    columns["largest_integration_error"] = results.integration_error.max(DRAWS)
    columns["discretization_error"] = results.discretization_error
    return xr.Dataset(columns).to_dataframe([*GRID, "n"]).reset_index()
