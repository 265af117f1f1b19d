"""The plots of `gpexp curve`."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gpexp.plots import style
from gpexp.plots.statistics import over_draws
from gpexp.plots.style import PREDICTIONS, SIZE_LABEL


def _with_predictions(results: xr.Dataset) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(6.4, 4.8), layout="constrained")
    ax = figure.subplots()
    for name, (text, look) in PREDICTIONS.items():
        if name in results:
            ax.loglog(results.n, results[name], label=text, **look)
    ax.set(xlabel=SIZE_LABEL, ylabel="mean Bayes error")
    ax.set_title(f"{results.kernel}, σ² = {results.noise_variance:g}, D = {results.dimension}", wrap=True)
    return figure, ax


def curve(results: xr.Dataset) -> Figure:
    figure, ax = _with_predictions(results)
    summary = over_draws(results.generalization_error.expand_dims("seed"))
    ax.plot(results.n, summary.mean, color="black", label="generalization error", marker=".")
    text = "central 95% of training sets"
    ax.fill_between(results.n, summary.spread_low, summary.spread_high, color="0.88", label=text)
    ax.plot(results.n, results.training_error.mean("draw"), color="grey", label="training error")
    style.legend(figure, ax.get_legend_handles_labels()[0], columns=2)
    return figure


def sample_size(results: xr.Dataset) -> Figure:
    figure, ax = _with_predictions(results)
    target, estimate = results.target_error, results.estimate.item()
    ax.axhline(target, color="grey", linewidth=0.8, label="target")
    if estimate:
        ax.plot([results.interval_low, results.interval_high], [target, target], color="black", linewidth=3)
        ax.plot(
            results.at_least,
            target,
            ">",
            color="black",
            mfc="white",
            label=f"at least {results.at_least.item():,}",
        )
        ax.plot(estimate, target, "o", color="black", label=f"{results.status.item()}: {estimate:,}")
    style.legend(figure, ax.get_legend_handles_labels()[0], columns=2)
    return figure


def pilot(results: xr.Dataset) -> Figure:
    """The size for each smoothness, and what each kernel suffers under the others."""
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=(3, 2))
    titles = [style.smoothness(kernel) for kernel in results.kernel.values]
    rows = np.array(
        [
            np.append(results[name], results[f"overall_{name}"])
            for name in ("interval_low", "estimate", "interval_high")
        ]
    ).T
    edge = 3 * max(rows[np.isfinite(rows)].max(initial=1), 1)
    for place, ((low, estimate, high), colour) in enumerate(
        zip(rows, [*style.colours(len(titles)), "black"], strict=True)
    ):
        left.plot(np.clip([low, high], 1, edge), [place, place], color=colour, linewidth=2)
        left.plot(np.clip(estimate, 1, edge), place, "o", color=colour)
        if np.isinf(high):
            left.annotate("out of reach →", (edge, place), (0, 4), textcoords="offset points", ha="right")
    weighted = [
        f"{title} ({weight:.0%})" for title, weight in zip(titles, results.weight.values, strict=True)
    ]
    left.set_yticks(range(len(rows)), [*weighted, "all, by evidence"])
    left.set(xscale="log", ylim=(len(rows) - 0.5, -0.5), xlabel="training points, with a 95% interval")
    left.set_title(f"To reach an error of {results.target_error:g}")

    ratios = np.log(np.maximum(results.error_if.values / results.target_error, 1))
    right.imshow(ratios, cmap="Oranges", vmin=0, vmax=1.6 * max(ratios.max(), 1), aspect="auto")
    for (i, j), error in np.ndenumerate(results.error_if.values):
        right.text(j, i, f"{error:.2g}", ha="center", va="center")
    right.set_xticks(range(len(titles)), [title.replace(" ", "\n") for title in titles])
    planned = zip(titles, results.risk_size.values, strict=True)
    right.set_yticks(range(len(titles)), [f"{title}, n = {n:,}" for title, n in planned])
    right.set(xlabel="the truth", title="The error if the smoothness is wrong")
    right.spines[:].set_visible(False)
    return figure
