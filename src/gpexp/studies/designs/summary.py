"""Fixed designs beside their bounds (eqs. 11–13)."""

from itertools import islice

import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from gpexp.plots import style
from gpexp.plots.statistics import DRAWS
from gpexp.plots.style import SIZE_LABEL, key
from gpexp.studies.learning_curves.summary import GRID

SIDES = {"training": "upper", "generalization": "lower", "entropic": "upper"}
_MOST_ROWS = 6


def slack(results: xr.Dataset, error: str, prefix: str) -> xr.DataArray:
    """The larger of bound and error over the smaller, so that a bound that fails is below 1."""
    ratio = results[f"{prefix}_{error}_{SIDES[error]}_bound"] / results[f"{error}_error"]
    return ratio if SIDES[error] == "upper" else 1 / ratio


def plot(results: xr.Dataset) -> Figure:
    """Each error of the first draw, with its two bounds."""
    rows = list(islice(style.selections(results.isel(seed=0, draw=0), GRID), _MOST_ROWS))
    figure = Figure(figsize=(10, 1 + 2.7 * len(rows)), layout="constrained")
    for axes, row in zip(figure.subplots(len(rows), 3, squeeze=False), rows, strict=True):
        for ax, (error, side) in zip(axes, SIDES.items(), strict=True):
            cells = style.selections(row, ["design"])
            for cell, colour in zip(cells, style.colours(row.sizes["design"]), strict=True):
                ax.loglog(cell.n, cell[f"{error}_error"], color=colour)
                ax.plot(cell.n, cell[f"design_{error}_{side}_bound"], color=colour, linestyle="-.", lw=0.9)
            ax.plot(cell.n, cell[f"region_{error}_{side}_bound"], color="black", linestyle=":")
            ax.set(ylabel=f"{error} error", xlabel=SIZE_LABEL)
        axes[1].set_title(style.label(row, GRID))
    keys = [key("exact"), key("bound with $V_{kk}$", linestyle="-."), key("bound with $v_k$", linestyle=":")]
    style.legend(figure, [*style.colour_keys(results, "design"), *keys], columns=7)
    return figure


def table(results: xr.Dataset) -> pd.DataFrame:
    """How loose each bound is, at its tightest over all draws and sizes and on average at the last size."""
    columns = {}
    for error in SIDES:
        columns[f"{error}_error"] = results[f"{error}_error"].isel(n=-1, drop=True).mean(DRAWS)
        for prefix in ("design", "region"):
            ratio = slack(results, error, prefix)
            columns[f"{prefix}_{error}_least_slack"] = ratio.min([*DRAWS, "n"])
            columns[f"{prefix}_{error}_last_slack"] = ratio.isel(n=-1, drop=True).mean(DRAWS)
    return xr.Dataset(columns).to_dataframe([*GRID, "design"]).reset_index()
