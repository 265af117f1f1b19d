"""Learning curves beside their bound."""

import json

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from gpexp.plots import curves
from gpexp.plots.facets import View
from gpexp.plots.statistics import DRAWS, over_draws
from gpexp.plots.tables import frame
from gpexp.studies.learning_curves.spelling import FURTHER_AXES, described

_MOST_SIZES = 30
GRID = ["kernel", "lengthscale", "dimension", "noise_variance"]


def plot(results: xr.Dataset, view: View) -> Figure:
    results = _with_settings(results)
    axes = [
        "noise_variance",
        "lengthscale",
        "dimension",
        "kernel",
        *(key for key in FURTHER_AXES if key in results.coords),
    ]
    varying = (axis for axis in ("noise_variance", *FURTHER_AXES) if results.sizes.get(axis, 1) > 1)
    return curves.compared(results, view, axes, hue=next(varying, "noise_variance"))


def _with_settings(results: xr.Dataset) -> xr.Dataset:
    """A single truth or law is no dimension of the file, but a figure and a table name it."""
    settings = json.loads(results.attrs.get("settings", "{}"))
    single = {
        key: names[0] for key, names in described(settings).items() if not isinstance(settings[key], list)
    }
    values = {
        key: settings[key] if isinstance(settings[key], float) else name for key, name in single.items()
    }
    return results.assign_coords({key: value for key, value in values.items() if key not in results.coords})


def table(results: xr.Dataset) -> pd.DataFrame:
    """Each error's mean and two intervals, and the bounds; a long curve at 1, 2, 5, 10, … and its end."""
    results, sizes = _with_settings(results), results.n.values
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
    return frame(columns, [*GRID, *FURTHER_AXES], ["n"])
