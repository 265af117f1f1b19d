"""The marginal likelihood over the kernel's two parameters."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.cm import ScalarMappable
from matplotlib.colors import BoundaryNorm
from matplotlib.figure import Figure

from gpexp.plots import style
from gpexp.plots.facets import Facets, View, need, with_dimensions
from gpexp.plots.statistics import TRIALS
from gpexp.plots.tables import frame

_DROPS = np.array([120, 80, 50, 30, 20, 10, 5, 2, 0])  # below the highest value
_AXES, _PARAMETERS = ("dataset", "estimator"), {"alpha": "α", "beta": "β"}


def table(results: xr.Dataset) -> pd.DataFrame:
    means = results[["log_evidence", "log_evidence_error"]].mean(TRIALS)
    return frame(means, ["dataset", "estimator", "alpha"], ["beta"])


def plot(results: xr.Dataset, view: View) -> Figure:
    """Surfaces; or lines, if the caller wants colours or several methods on one Axes."""
    need(results, "log_evidence", "alpha", "beta")
    means = with_dimensions(results[["log_evidence"]], [*_AXES, *_PARAMETERS, *TRIALS]).mean(TRIALS)
    means = means.sortby(list(_PARAMETERS))
    is_crowded = len(view.axes) == 1 and means.log_evidence.size > means.sizes["alpha"] * means.sizes["beta"]
    if view.hue or view.col in _PARAMETERS or is_crowded:
        return _profiles(means, view)
    return _surfaces(means, view)


def _profiles(means: xr.Dataset, view: View) -> Figure:
    """Along one parameter, at the best value of the other unless that has colours or panels."""
    view.check([*_AXES, *_PARAMETERS])
    chosen = [axis for axis in _PARAMETERS if axis in (view.hue, view.col)]
    if len(chosen) == len(_PARAMETERS):
        raise ValueError("hue and col cannot take both alpha and beta: the lines run along one of them")
    along, other = ("beta", "alpha") if chosen == ["alpha"] else ("alpha", "beta")
    quantities = {"log_evidence": "log evidence" + ("" if chosen else f" at the best {_PARAMETERS[other]}")}
    means = means if chosen else means.max(other)
    facets = Facets(
        means, view, axes=[*chosen, *_AXES], inner=[along], hue="estimator", quantities=quantities
    )
    for ax, panel, name in facets.panels:
        for cell, look in facets.lines(panel):
            ax.semilogx(cell[along], cell[name], **look)
    return facets.finish(_PARAMETERS[along])


def _surfaces(means: xr.Dataset, view: View) -> Figure:
    """The methods of a data set share their contours; each marks its own maximum."""
    means["drop"] = means.log_evidence.max(("estimator", *_PARAMETERS)) - means.log_evidence
    facets = Facets(
        means,
        view,
        axes=_AXES,
        inner=list(_PARAMETERS),
        hue=None,
        quantities={"drop": "log₁₀ β"},
        size=(3.2, 3.0),
        has_lines=False,
    )
    for ax, panel, name in facets.panels:
        x, y = np.log10(panel.alpha.values), np.log10(panel.beta.values)
        values = -np.fmin(panel[name].transpose("beta", "alpha").values, _DROPS[0])
        colours: dict[str, Any] = {"norm": BoundaryNorm(-_DROPS, ScalarMappable().get_cmap().N)}
        if min(values.shape) > 1:
            surface: ScalarMappable = ax.contourf(x, y, values, -_DROPS, **colours)
        else:
            across, up = np.meshgrid(x, y)
            surface = ax.scatter(across, up, c=values, marker="s", **colours)
        row, column = np.unravel_index(values.argmax(), values.shape)
        ax.plot(x[column], y[row], "x", color="red", markersize=7, clip_on=False)
        ax.set_title(f"{ax.get_title()}: highest {panel.log_evidence.max().item():.1f} (×)".lstrip(": "))
    grid = [panel.ax for panel in facets.panels]
    bar = grid[0].figure.colorbar(surface, ax=grid, label="log evidence less the highest of any method")
    style.settle([bar.ax])
    return facets.finish("log₁₀ α")
