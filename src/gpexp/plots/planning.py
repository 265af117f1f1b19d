"""The plots of sample sizes, of what a pilot foretells, and of chosen points."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gpexp.plots import curves, style
from gpexp.plots.facets import Facets, View, need, with_dimensions
from gpexp.plots.looks import ink, look_of
from gpexp.plots.names import smoothness
from gpexp.plots.style import SIZE_LABEL

_SIZES = ("interval_low", "estimate", "interval_high")


def sample_size(results: xr.Dataset, view: View) -> Figure:
    need(results, *_SIZES, "at_least", "status")
    results = curves.over_sizes(results.drop_dims("truth", errors="ignore"))
    facets, ax = curves.one_panel(results, view)
    keys = list(ax.lines[len(ax.lines) - len(style.predictions(results)) :])
    low, estimate, high, least, status = (
        results[name].values.flat[0] for name in (*_SIZES, "at_least", "status")
    )
    target = results.target_error
    keys.append(ax.axhline(target, color="grey", linewidth=0.8, label="target"))
    if estimate:
        ax.plot([low, high], [target, target], color=ink(), linewidth=3)
        keys += ax.plot(least, target, ">", color=ink(), mfc="none", label=f"at least {least:,}")
        keys += ax.plot(estimate, target, "o", color=ink(), label=f"{status}: {estimate:,}")
    return facets.finish(SIZE_LABEL, keys)


def _over_n(results: xr.Dataset, view: View, quantity: str) -> Facets:
    results = curves.over_sizes(results)
    facets = Facets(results, view, axes=[], inner=["n"], hue=None, quantities={"": quantity}, size=(6.4, 3.8))
    for panel in facets.panels:
        curves.scale(panel.ax, results.n.values)
    return facets


def pilot_curve(results: xr.Dataset, view: View) -> Figure:
    """The held-out error within its band, between the noise and the error of predicting the mean."""
    facets, keys = _over_n(results, view, "held-out mean squared error"), {}
    for ax, panel, _ in facets.panels:
        for cell, look in facets.lines(panel):
            ax.plot(cell.n, cell.test_error, **look | curves.marking(facets))
            shade = {"color": look["color"]} if not facets.hue else {}
            keys["curve"] = style.key("expected", **shade)
            if {"test_error_low", "test_error_high"} <= {*cell}:
                ends = cell.n, cell.test_error_low, cell.test_error_high
                if cell.sizes["n"] == 1:
                    ax.vlines(*ends, color=look["color"], alpha=0.2, linewidth=6)
                ax.fill_between(*ends, color=look["color"], alpha=0.2, linewidth=0)
                keys["band"] = style.key("95% band", alpha=0.2, linewidth=8, **shade)
            if (
                "noise_variance" in cell
                and (noise := cell.noise_variance.item()) > cell.test_error.min() / 100
            ):
                ax.axhline(noise, color=look["color"], linestyle="--", linewidth=style.width(0.6))
                keys["noise"] = style.key(
                    "noise, at its median", linestyle="--", linewidth=style.width(0.6), **shade
                )
            if "baseline_error" in cell:
                ax.axhline(
                    cell.baseline_error.item(),
                    color=look["color"],
                    linestyle="-.",
                    linewidth=style.width(0.6),
                )
                keys["mean"] = style.key(
                    "predicting the mean", linestyle="-.", linewidth=style.width(0.6), **shade
                )
        if results.n.min() <= (rows := results.attrs.get("pilot_rows", 0)) <= results.n.max():
            keys["pilot"] = ax.axvline(rows, color="grey", linestyle=":", label=f"the pilot: {rows:,} rows")
    return facets.finish(SIZE_LABEL, list(keys.values()), markers=False)


def chosen_points(results: xr.Dataset, view: View) -> Figure:
    facets = _over_n(results.drop_dims("input", errors="ignore"), view, "Bayes generalization error")
    lines = {"generalization_error": ("chosen points", "-"), "random_design_error": ("random points", "--")}
    lines = {name: line for name, line in lines.items() if name in results}
    for ax, panel, _ in facets.panels:
        for cell, look in facets.lines(panel):
            for name, (_, dashes) in lines.items():
                ax.plot(cell.n, cell[name], linestyle=dashes, **look | curves.marking(facets))
    keys = [style.key(text, linestyle=dashes) for text, dashes in lines.values()]
    return facets.finish("number of new points", keys, markers=False)


def pilot(results: xr.Dataset, view: View) -> Figure:
    """The size for each smoothness, and what each kernel suffers under the others."""
    View(col=view.col).check([])
    view.check(["kernel"])
    need(results, "kernel", "truth", *_SIZES, "weight", "error_if", "risk_size")
    results = with_dimensions(results, ["kernel", "truth"])
    if len(view.axes) > 2:
        raise ValueError(f"this plot has 2 panels, and ax gives {len(view.axes)}")
    grid = view.axes or Figure(figsize=(9, 3.8), layout="constrained").subplots(1, 2, width_ratios=(3, 2))
    for draw, ax in zip((_sizes, _risks), grid, strict=False):
        draw(ax, results)
    style.settle(grid)
    return grid[0].figure.figure


def _by_kernel(results: xr.Dataset, name: str) -> np.ndarray:
    return results[name].values.reshape(results.sizes["kernel"])


def _sizes(ax: Axes, results: xr.Dataset) -> None:
    kernels = results.kernel.values.tolist()
    rows = np.array([np.append(results[name], results[f"overall_{name}"]) for name in _SIZES]).T
    edge = 3 * max(rows[np.isfinite(rows)].max(initial=1), 1)
    colours = [*(look_of(kernel)["color"] for kernel in kernels), ink()]
    for place, ((low, estimate, high), colour) in enumerate(zip(rows, colours, strict=True)):
        ax.plot(np.clip([low, high], 1, edge), [place, place], color=colour, linewidth=2)
        ax.plot(np.clip(estimate, 1, edge), place, ">" if np.isinf(estimate) else "o", color=colour)
        if np.isinf(high):
            ax.annotate("out of reach →", (edge, place), (0, 6), textcoords="offset points", ha="right")
    weights = zip(kernels, _by_kernel(results, "weight"), strict=True)
    style.name_ticks(ax.yaxis, [*(f"{smoothness(k)} ({w:.0%})" for k, w in weights), "all, by evidence"])
    ax.set(xscale="log", ylim=(len(rows) - 0.5, -0.5), xlabel="training points, with a 95% interval")
    meaning = "with" if results.attrs.get("includes_noise") else "without"
    ax.set_title(f"To reach an error of {results.target_error:g}, {meaning} the noise", wrap=True)


def _risks(ax: Axes, results: xr.Dataset) -> None:
    errors = results.error_if.transpose("kernel", "truth").values
    ratios = np.log(np.maximum(errors / results.target_error, 1))
    ax.imshow(ratios, cmap="Oranges", vmin=0, vmax=1.6 * max(ratios.max(), 1), aspect="auto")
    for (i, j), error in np.ndenumerate(errors):
        ax.text(j, i, f"{error:.2g}", ha="center", va="center", color="black")
    style.name_ticks(ax.xaxis, [smoothness(truth).replace(" ", "\n") for truth in results.truth.values])
    planned = zip(results.kernel.values, _by_kernel(results, "risk_size"), strict=True)
    style.name_ticks(ax.yaxis, [f"{smoothness(kernel)}, n = {n:,}" for kernel, n in planned])
    ax.set_xlabel("the truth")
    ax.set_title("The error if the smoothness is wrong", wrap=True)
    ax.grid(False)
    ax.spines[:].set_visible(False)
