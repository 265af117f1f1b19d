"""The pointwise error of fixed designs (eq. 6)."""

import xarray as xr
from matplotlib.figure import Figure

from gpexp.plots import style
from gpexp.plots.curves import spread_sizes
from gpexp.studies.learning_curves.summary import GRID


def pointwise(results: xr.Dataset) -> Figure:
    """The first draw, at a few sizes."""
    results = results.isel(seed=0, draw=0, n=spread_sizes(results.n.values, 4)[-3:])
    figure, panels = style.panels(results, [*GRID, "design"], size=(2.7, 2.3), sharey=True)
    for ax, cell in panels:
        for size, look in style.coloured(cell, "n"):
            ax.semilogy(cell.x, size.pointwise_error, color=look["color"])
    style.label_edges(figure, "x", "ε(x | xⁿ)")
    style.legend(figure, style.value_keys(results, "n"))
    return figure
