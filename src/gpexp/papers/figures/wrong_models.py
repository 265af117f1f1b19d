"""Learning curves when the model is wrong."""

import xarray as xr
from matplotlib.figure import Figure

from gpexp.plots import names, style
from gpexp.plots.statistics import over_draws
from gpexp.plots.style import SIZE_LABEL, key
from gpexp.studies.learning_curves.summary import GRID

_DASHES = {"eigenvalue_approximation": "--", "pointwise_approximation": ":"}


def beside_theory(by_kernel: xr.Dataset, by_noise: xr.Dataset) -> Figure:
    """The first cell for each kernel of one study, and for each noise that the other's model expects."""
    figure = Figure(figsize=(9, 4.2), layout="constrained")
    panels = {"kernel": (by_kernel, "Smooth models"), "noise_variance": (by_noise, "Overfitting")}
    for ax, (axis, (results, title)) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        others = [other for other in GRID if other != axis]
        panel = results.isel(dict.fromkeys(others, 0))
        for cell, look in style.coloured(panel, axis):
            summary, colour = over_draws(cell.generalization_error), look["color"]
            low = summary.mean_low.clip(min=cell.generalization_error.min())
            ax.fill_between(cell.n, low, summary.mean_high, color=colour, alpha=0.15, linewidth=0)
            ax.loglog(cell.n, summary.mean, color=colour)
            for name in (name for name in _DASHES if name in cell):
                ax.plot(cell.n, cell[name], color=colour, linestyle=_DASHES[name])
        ax.set_title(f"{title}: {names.label(panel, others)}")
        style.legend(ax, style.value_keys(panel, axis))
    style.label_edges(figure, SIZE_LABEL, "mean squared error")
    keys = [key("by eigenvalues", linestyle="--"), key("point by point", linestyle=":")]
    style.legend(figure, [key("simulated, with the 95% interval of the mean"), *keys])
    return figure
