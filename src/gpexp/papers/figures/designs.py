"""The pointwise error of fixed designs (eq. 6)."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from gpexp.plots import style
from gpexp.studies.learning_curves.summary import GRID


def pointwise(results: xr.Dataset) -> Figure:
    """The first draw, at a few sizes."""
    picked = np.unique(
        np.abs(np.log(results.n.values[:, None] / np.geomspace(1, results.n[-1], 4)[1:])).argmin(0)
    )
    results = results.isel(seed=0, draw=0, n=picked)
    figure, panels = style.panels(results, [*GRID, "design"], size=(2.7, 2.3), sharey=True)
    for ax, cell in panels:
        for errors, colour in zip(cell.pointwise_error, style.colours(len(picked)), strict=True):
            ax.semilogy(cell.x, errors, color=colour)
    style.label_edges(figure, "$x$", r"$\varepsilon(x \mid x^n)$")
    style.legend(figure, style.colour_keys(results, "n"))
    return figure
