"""How tight the bounds are."""

from collections.abc import Iterator
from typing import Any

import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from gpexp.plots import style
from gpexp.plots.curves import SIZE_LABEL
from gpexp.plots.statistics import DRAWS, over_draws
from gpexp.plots.style import key

_PANELS = ["lengthscale", "dimension", "noise_variance"]


def tightness(results: xr.Dataset) -> Figure:
    """Both errors as multiples of the bound that lies between them."""
    figure, panels = style.panels(results, _PANELS, size=(3.0, 2.2), sharey=True)
    for ax, panel in panels:
        ax.axhline(1, color="black", linestyle="-.", linewidth=0.8)
        for cell, colour in _by_kernel(panel):
            for errors, line in ((cell.generalization_error, "-"), (cell.training_error, "--")):
                ratio = errors.mean(DRAWS) / cell.generalization_lower_bound
                ax.loglog(cell.n, ratio, color=colour, linestyle=line)
        _plain_ticks(ax, (1, 3))
    style.label_edges(figure, SIZE_LABEL, "mean error / bound")
    _ratio_legend(figure, results)
    return figure


def trends(results: xr.Dataset) -> Figure:
    """The gap at the largest size: noise along each panel, dimension across them, smoothness in colour."""
    last = results.isel(n=-1)
    figure, panels = style.panels(last, ["lengthscale", "dimension"], size=(3.0, 3.8), sharey=True)
    for ax, panel in panels:
        for cell, colour in _by_kernel(panel):
            for errors, line in ((cell.generalization_error, "-"), (cell.training_error, "--")):
                ratio = over_draws(errors / cell.generalization_lower_bound)
                look = {"color": colour, "linestyle": line, "marker": "o", "markersize": 3, "capsize": 2}
                ax.errorbar(cell.noise_variance, ratio.mean, ratio.mean_high - ratio.mean, **look)
        ax.axhline(1, color="black", linestyle="-.", linewidth=0.8)
        ax.set(xscale="log", yscale="log")
        _plain_ticks(ax, (1, 2, 5))
    style.label_edges(figure, "noise variance σ²", "mean error / bound")
    figure.suptitle(
        f"{figure.get_suptitle()}, n = {last.n.item()}; bars are 95% intervals of the mean".lstrip(", ")
    )
    _ratio_legend(figure, results)
    return figure


def entropic(results: xr.Dataset) -> Figure:
    """The entropic error beside the bound of eq. 16."""
    figure, panels = style.panels(results, _PANELS, size=(3.0, 2.2), sharey=True)
    for ax, panel in panels:
        for cell, colour in _by_kernel(panel):
            ax.loglog(cell.n, cell.entropic_error.mean(DRAWS), color=colour)
            ax.plot(cell.n, cell.entropic_upper_bound, color=colour, linestyle="-.", linewidth=0.9)
    style.label_edges(figure, SIZE_LABEL, "entropic error (nats)")
    keys = [key("mean entropic error"), key("upper bound (eq. 16)", linestyle="-.")]
    style.legend(figure, [*style.colour_keys(results, "kernel"), *keys])
    return figure


def _ratio_legend(figure: Figure, results: xr.Dataset) -> None:
    keys = [key("generalization error"), key("training error", linestyle="--"), key("bound", linestyle="-.")]
    style.legend(figure, [*style.colour_keys(results, "kernel"), *keys], columns=4)


def _by_kernel(panel: xr.Dataset) -> Iterator[tuple[xr.Dataset, Any]]:
    return zip(style.selections(panel, ["kernel"]), style.colours(panel.sizes["kernel"]), strict=True)


def _plain_ticks(ax: Axes, subs: tuple[float, ...]) -> None:
    ax.yaxis.set_major_locator(LogLocator(subs=subs, numticks=20))
    ax.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    ax.yaxis.set_minor_formatter(NullFormatter())
