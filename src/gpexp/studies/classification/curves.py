"""The held-out scores of a study with `sizes`, against the number of training rows."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from gpexp.plots.curves import marking, over_sizes
from gpexp.plots.facets import Facets, View, with_dimensions


def standard_errors(results: xr.Dataset, names: list[str]) -> xr.Dataset:
    """Of the means, from the scatter of the folds. Further seeds test on the same rows, so they add none."""
    weights, count = results.test_rows, results.sizes["fold"]
    variances = results[names].weighted(weights).var("fold").mean("seed")
    errors = (variances / (count - 1 or np.nan)) ** 0.5
    return errors.rename({name: f"{name}_standard_error" for name in names})


def plot(results: xr.Dataset, view: View, quantities: dict[str, str]) -> Figure:
    """With a band of one standard error to either side."""
    results, names = with_dimensions(over_sizes(results), ["seed", "fold"]), list(quantities)
    means = results[names].weighted(results.test_rows).mean(("seed", "fold"))
    facets = Facets(
        means.assign(standard_errors(results, names)),
        view,
        axes=["classifier", "dataset"],
        inner=["n"],
        hue="classifier",
        quantities=quantities,
        size=(3.3, 2.7),
    )
    marks = marking(facets)
    for ax, panel, name in facets.panels:
        for cell, look in facets.lines(panel):
            mean, error = cell[name], cell[f"{name}_standard_error"]
            ax.semilogx(cell.n, mean, **look | marks)
            ax.fill_between(cell.n, mean - error, mean + error, color=look["color"], alpha=0.12, linewidth=0)
    return facets.finish("training rows n", markers="marker" not in marks)
