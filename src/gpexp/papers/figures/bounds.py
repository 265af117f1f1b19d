"""How tight the bounds are."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from gpexp.plots import looks, names, style, ticks
from gpexp.plots.statistics import DRAWS, over_draws
from gpexp.plots.style import SIZE_LABEL, key
from gpexp.studies.designs.summary import SIDES
from gpexp.studies.learning_curves.summary import GRID

_PANELS = ["lengthscale", "dimension", "noise_variance"]


def tightness(results: xr.Dataset) -> Figure:
    """Both errors as multiples of the bound that lies between them."""
    figure, panels = style.panels(results, _PANELS, size=(3.0, 2.2), sharey=True)
    for ax, panel in panels:
        ax.axhline(1, color=looks.ink(), linestyle="-.", linewidth=0.8)
        for cell, colour in _by_kernel(panel):
            for errors, line in ((cell.generalization_error, "-"), (cell.training_error, "--")):
                ratio = errors.mean(DRAWS) / cell.generalization_lower_bound
                ax.loglog(cell.n, ratio, color=colour, linestyle=line)
        ticks.plain_ticks(ax, (1, 3))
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
        ax.axhline(1, color=looks.ink(), linestyle="-.", linewidth=0.8)
        ax.set(xscale="log", yscale="log")
        ticks.plain_ticks(ax, (1, 2, 5))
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
    style.legend(figure, [*style.value_keys(results, "kernel"), *keys])
    return figure


def entropic_loss(results: xr.Dataset) -> Figure:
    """What each new point costs, beside eq. 9."""
    figure, panels = style.panels(results, GRID, size=(4.2, 3.2), sharey=True)
    keys = {
        "entropic_loss": key("L = ln(1 + ε/σ²)/2", color=looks.colour(0)),
        "entropic_loss_approximation": key("eq. 9: ε/2σ²", color=looks.colour(1), linestyle="--"),
    }
    for ax, cell in panels:
        means = cell[list(keys)].mean(DRAWS).assign(step=cell.n).to_dataframe()[[*keys, "step"]]
        means = means.groupby(np.round(10 * np.log10(means.step))).mean()  # single steps are noisy
        for name, look in keys.items():
            ax.loglog(means.step, means[name], color=look.get_color(), linestyle=look.get_linestyle())
    style.label_edges(figure, "step t", "mean entropic loss (nats)")
    style.legend(figure, list(keys.values()))
    return figure


def side_by_side(*studies: xr.Dataset) -> Figure:
    """A column for each study: the three mean errors of its first cell for each kernel, and their bounds."""
    figure = Figure(figsize=(2.7 * len(studies), 7.6), layout="constrained")
    grid = figure.subplots(3, len(studies), squeeze=False, sharex=True, sharey="row")
    sides = {error: SIDES[error] for error in ("generalization", "training", "entropic")}
    for column, results in zip(grid.T, studies, strict=True):
        for ax, (error, side) in zip(column, sides.items(), strict=True):
            for cell, colour in _by_kernel(results.isel(dict.fromkeys(_PANELS, 0))):
                ax.loglog(cell.n, cell[f"{error}_error"].mean(DRAWS), color=colour)
                ax.plot(cell.n, cell[f"{error}_{side}_bound"], color=colour, linestyle="-.", linewidth=0.9)
        column[0].set_title(names.name(results.study))
        column[-1].set_xlabel(SIZE_LABEL)
    for ax, (error, side) in zip(grid[:, 0], sides.items(), strict=True):
        ax.set_ylabel(f"{error} error, {side} bound")
    keys = [key("mean error"), key("bound (eqs. 14–16)", linestyle="-.")]
    style.legend(figure, [*style.value_keys(studies[0], "kernel"), *keys], columns=4)
    return figure


def _ratio_legend(figure: Figure, results: xr.Dataset) -> None:
    keys = [key("generalization error"), key("training error", linestyle="--"), key("bound", linestyle="-.")]
    style.legend(figure, [*style.value_keys(results, "kernel"), *keys], columns=4)


def _by_kernel(panel: xr.Dataset) -> Iterator[tuple[xr.Dataset, Any]]:
    return ((cell, look["color"]) for cell, look in style.coloured(panel, "kernel"))
