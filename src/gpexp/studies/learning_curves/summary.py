"""Learning curves beside their bound."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from gpexp.plots import curves
from gpexp.plots.facets import View
from gpexp.plots.statistics import DRAWS, over_draws

_MOST_SIZES = 30
GRID = ["kernel", "lengthscale", "dimension", "noise_variance"]


def plot(results: xr.Dataset, view: View) -> Figure:
    axes = ["noise_variance", "lengthscale", "dimension", "kernel"]
    return curves.compared(results, view, axes, hue="noise_variance")


def table(results: xr.Dataset) -> pd.DataFrame:
    """Each error's mean and two intervals, and the bounds; a long curve at 1, 2, 5, 10, … and its end."""
    sizes = results.n.values
    if len(sizes) > _MOST_SIZES:
        round_sizes = np.isin(sizes, np.outer([1, 2, 5], 10 ** np.arange(9)))
        results = results.isel(n=round_sizes | (sizes == sizes[-1]))
    columns: dict[str, xr.DataArray] = {}
    for name in ("training", "generalization", "entropic", "held_out"):
        if f"{name}_error" in results:
            summary = over_draws(results[f"{name}_error"])
            columns |= {f"{name}_{part}": values for part, values in summary._asdict().items()}
    columns |= {str(name): results[name] for name in results if str(name).endswith("_bound")}
    columns |= {
        str(name): results[name]
        for name in results
        if str(name).endswith("_approximation") and "draw" not in results[name].dims
    }
    if (bound := results.get("generalization_lower_bound")) is not None:
        columns["generalization_over_bound"] = columns["generalization_mean"] / bound
    columns["largest_integration_error"] = results.integration_error.max(DRAWS)
    columns |= {str(name): results[name] for name in results if str(name).endswith("discretization_error")}
    return xr.Dataset(columns).to_dataframe([*GRID, "n"]).reset_index()
