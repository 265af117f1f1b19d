"""Fixed designs beside their bounds (eqs. 11–13)."""

import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from gpexp.plots import curves, style
from gpexp.plots.facets import Facets, View, need
from gpexp.plots.looks import ink
from gpexp.plots.statistics import DRAWS
from gpexp.plots.style import SIZE_LABEL, key
from gpexp.plots.tables import frame
from gpexp.studies.learning_curves.summary import GRID

SIDES = {"training": "upper", "generalization": "lower", "entropic": "upper"}


def slack(results: xr.Dataset, error: str, prefix: str) -> xr.DataArray:
    """The larger of bound and error over the smaller, so that a bound that fails is below 1."""
    ratio = results[f"{prefix}_{error}_{SIDES[error]}_bound"] / results[f"{error}_error"]
    return ratio if SIDES[error] == "upper" else 1 / ratio


def plot(results: xr.Dataset, view: View) -> Figure:
    """Each error of the first draw, with its two bounds."""
    results = curves.over_sizes(results.drop_dims("x", errors="ignore"))
    results = results.isel(dict.fromkeys(DRAWS, 0), missing_dims="ignore")
    errors = [error for error in ("generalization", "training", "entropic") if f"{error}_error" in results]
    if not errors:
        need(results, "generalization_error")
    quantities = {error: f"{error} error" for error in errors}
    facets = Facets(
        results,
        view,
        axes=["design", *GRID],
        inner=["n"],
        hue="design",
        quantities=quantities,
        size=(3.3, 2.7),
    )
    marks, bounds = curves.marking(facets), {"design": "-.", "region": ":"}
    for ax, panel, error in facets.panels:
        for cell, look in facets.lines(panel):
            ax.loglog(cell.n, cell[f"{error}_error"], **look | marks)
            for prefix, dashes in bounds.items():
                if (name := f"{prefix}_{error}_{SIDES[error]}_bound") in cell:
                    is_shared = prefix == "region" and facets.hue == "design"
                    colour = ink() if is_shared else look["color"]
                    ax.plot(cell.n, cell[name], color=colour, linestyle=dashes, linewidth=style.width(0.7))
    keys = [key("exact"), *(key(f"bound for the {name}", linestyle=line) for name, line in bounds.items())]
    return facets.finish(SIZE_LABEL, keys, markers="marker" not in marks)


def table(results: xr.Dataset) -> pd.DataFrame:
    """How loose each bound is, at its tightest over all draws and sizes and on average at the last size."""
    columns = {}
    for error in SIDES:
        columns[f"{error}_error"] = results[f"{error}_error"].isel(n=-1, drop=True).mean(DRAWS)
        for prefix in ("design", "region"):
            ratio = slack(results, error, prefix)
            columns[f"{prefix}_{error}_least_slack"] = ratio.min([*DRAWS, "n"])
            columns[f"{prefix}_{error}_last_slack"] = ratio.isel(n=-1, drop=True).mean(DRAWS)
    return frame(columns, [*GRID, "design"])
