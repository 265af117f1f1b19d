"""The marginal likelihood over the kernel's two parameters."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.cm import ScalarMappable
from matplotlib.colors import BoundaryNorm
from matplotlib.figure import Figure

from gpexp.plots import style
from gpexp.plots.statistics import TRIALS

_DROPS = np.array([120, 80, 50, 30, 20, 10, 5, 2, 0])  # below the highest value


def table(results: xr.Dataset) -> pd.DataFrame:
    means = results[["log_evidence", "log_evidence_error"]].mean(TRIALS)
    return means.to_dataframe(["dataset", "estimator", "alpha", "beta"]).reset_index()


def plot(results: xr.Dataset) -> Figure:
    """The methods of a data set share their contours; each marks its own maximum."""
    means = results[["log_evidence"]].mean(TRIALS)
    means["drop"] = means.log_evidence.max(("estimator", "alpha", "beta")) - means.log_evidence
    figure, panels = style.panels(means, ["dataset", "estimator"], size=(3.2, 3.0), sharey=True)
    for ax, panel in panels:
        x, y = np.log10(panel.alpha.values), np.log10(panel.beta.values)
        values = -np.minimum(panel["drop"].transpose("beta", "alpha").values, _DROPS[0])
        colours: dict[str, Any] = {"cmap": "viridis", "norm": BoundaryNorm(-_DROPS, 256)}
        if min(values.shape) > 1:
            surface: ScalarMappable = ax.contourf(x, y, values, -_DROPS, **colours)
        else:
            across, up = np.meshgrid(x, y)
            surface = ax.scatter(across, up, c=values, marker="s", **colours)
        row, column = np.unravel_index(values.argmax(), values.shape)
        ax.plot(x[column], y[row], "x", color="red", markersize=7, clip_on=False)
        ax.set_title(f"{ax.get_title()}: highest {panel.log_evidence.max().item():.1f} (×)".lstrip(": "))
    style.label_edges(figure, "log₁₀ α", "log₁₀ β")
    figure.colorbar(surface, ax=figure.axes, label="log evidence less the highest of any method")
    return figure
