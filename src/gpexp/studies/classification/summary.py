"""The cross-validated scores of each classifier."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from gpexp.plots import style
from gpexp.plots.facets import Facets, View, need, with_dimensions
from gpexp.plots.names import label
from gpexp.plots.tables import frame
from gpexp.studies.classification import curves

SCORES = {"error_rate": "error rate", "log_loss": "log loss"}
_AXES = ("dataset", "classifier")


def scores(results: xr.Dataset) -> xr.Dataset:
    """For each data set and classifier; in a study with sizes, at the last of them."""
    return _means(results.isel(n=-1, missing_dims="ignore"))


def _means(results: xr.Dataset) -> xr.Dataset:
    """Over all test rows."""
    chosen = results[[name for name in (*SCORES, "information") if name in results]]
    return chosen.weighted(results.test_rows).mean(("seed", "fold")).transpose(..., *_AXES)


def ranks(values: np.ndarray) -> np.ndarray:
    """Within each row, from 1 for the lowest. Equal counts of errors tie, whatever the order of summation."""
    return pd.DataFrame(values.round(12)).rank(axis=1).to_numpy()


def table(results: xr.Dataset) -> pd.DataFrame:
    columns = _means(results)
    if "n" in results.dims:
        columns = columns.assign(curves.standard_errors(results, list(SCORES)))
    columns = columns.assign(mean_cpu_seconds=results.cpu_seconds.mean(("seed", "fold")))
    return frame(columns.merge(results[["rows", "features"]]), _AXES, ["n"])


def plot(results: xr.Dataset, view: View) -> Figure:
    """Curves, if there are several sizes. Otherwise a shaded table, or dots for colours or panels."""
    need(results, "test_rows", *(() if "log_loss" in results else ("error_rate",)))
    if results.sizes.get("n", 1) > 1:
        held_out = {name: f"held-out {title}" for name, title in SCORES.items() if name in results}
        return curves.plot(results, view, held_out)
    means = scores(with_dimensions(results, [*_AXES, "seed", "fold"]))
    size_note = f" at {label(means, ['n'])}" if "n" in means.coords else ""
    quantities = {
        name: f"cross-validated {title}{size_note}" for name, title in SCORES.items() if name in means
    }
    if view.hue or view.col or len(view.axes) > len(quantities) or len(means.dims) > len(_AXES):
        return _dots(means, view, quantities)
    rows, columns = (means.sizes[axis] for axis in _AXES)
    size = max(2 + 0.6 * columns, 5), len(quantities) * (1.2 + 0.21 * rows)
    grid = view.axes or Figure(size, layout="constrained").subplots(len(quantities), squeeze=False)[:, 0]
    for ax, (name, title) in zip(grid, quantities.items(), strict=False):
        values = means[name].values
        ax.imshow(ranks(values), cmap="Blues_r", vmin=1 - columns, vmax=columns, aspect="auto")
        for (i, j), value in np.ndenumerate(values):
            ax.text(
                j, i, f"{value:.3f}", ha="center", va="center", size="small", color="black", in_layout=False
            )
        style.name_ticks(ax.xaxis, _names(means, "classifier"), rotation=30, ha="right")
        style.name_ticks(ax.yaxis, _names(means, "dataset"))
        ax.set_title(f"{title} (darker is better within a row)")
        ax.grid(False)
        ax.spines[:].set_visible(False)
    style.settle(grid)
    return grid[0].figure.figure


def _names(means: xr.Dataset, axis: str) -> list[str]:
    return [label(cell, [axis]) for cell in style.selections(means, [axis])]


def _dots(means: xr.Dataset, view: View, quantities: dict[str, str]) -> Figure:
    """Across each panel goes whichever axis has no panels, and by preference no colours."""
    view.check(list(map(str, means.log_loss.dims if "log_loss" in means else means.error_rate.dims)))
    taken = view.col if view.col in _AXES else view.hue
    along, other = reversed(_AXES) if taken == "dataset" else _AXES
    count, is_coloured = means.sizes[along], view.hue == along or (view.col == other and not view.hue)
    facets = Facets(
        means,
        view,
        axes=[along, other] if is_coloured else [other],
        inner=[along],
        hue=along if is_coloured else other,
        quantities=quantities,
        size=(max(1 + 0.22 * count, 3), 3.2),
    )
    for ax, panel, name in facets.panels:
        for place, (cell, look) in enumerate(facets.lines(panel)):
            ax.plot(place if is_coloured else range(count), cell[name], linestyle="none", **look)
        style.name_ticks(ax.xaxis, _names(means, along), rotation=45, ha="right", rotation_mode="anchor")
        ax.set_xlim(-0.5, count - 0.5)
    return facets.finish("")
