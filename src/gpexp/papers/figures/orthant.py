"""The errors of the orthant estimators, beside the slides' formulas and examples."""

import math
from itertools import islice

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gpexp.plots import looks, names, style, ticks
from gpexp.plots.statistics import TRIALS
from gpexp.plots.style import key
from gpexp.studies.orthant.summary import AXIS_LABELS, coverage, errors, rounding

_MOST_COLUMNS = 6
SLIDES_EXACT, SLIDES_ESTIMATE = -16.8587, -16.8902


def mse_against_samples(results: xr.Dataset) -> Figure:
    return _mse_against(results, "samples", "dimension")


def mse_against_dimension(results: xr.Dataset) -> Figure:
    return _mse_against(results, "dimension", "samples")


def _mse_against(results: xr.Dataset, along: str, other: str) -> Figure:
    """Measured and predicted MSE above, and below it the share of trials that the MSE leaves out."""
    columns = list(islice(style.selections(results, [other, "problem"]), _MOST_COLUMNS))
    figure = Figure(figsize=(max(2.6 * len(columns), 6.4), 5.2), layout="constrained")
    grid = figure.subplots(2, len(columns), squeeze=False, sharex=True, sharey="row", height_ratios=(3, 1))
    for (upper, lower), column in zip(grid.T, columns, strict=True):
        upper.set(xscale="log", yscale="log", title=names.label(column, ["problem", other]))
        for cell, look in style.coloured(column, "estimator"):
            x = cell[along]
            upper.plot(x, cell.predicted_mse.clip(max=1e30), color=look["color"], linestyle="--", linewidth=1)
            upper.plot(x, cell.mse, linestyle="none" if cell.predicted_mse.notnull().any() else "-", **look)
            partial = cell.mse.where(cell.failure_rate > 0)
            upper.plot(x, partial, linestyle="none", markerfacecolor=looks.paper(), **look)
            lower.plot(x, 100 * cell.failure_rate, **look)
        lower.set(xlabel=AXIS_LABELS[along], ylim=(-8, 108), yticks=(0, 50, 100))
    measured = results.mse.where(results.mse > rounding(results) ** 2)
    if measured.count():  # the formula for plain Monte Carlo runs off by hundreds of decades
        grid[0, 0].set_ylim(
            measured.min() / 3, max(measured.max() * 3, min(results.predicted_mse.max(), 1e4))
        )
    grid[0, 0].set_ylabel("MSE of log P")
    grid[1, 0].set_ylabel("failed trials (%)")
    trials = results.sizes["seed"] * results.sizes["trial"]
    keys = [
        key(f"measured over {trials} trials", linestyle="none", marker="o"),
        key("over those that did not fail", linestyle="none", marker="o", markerfacecolor=looks.paper()),
        key("the slides' formula", linestyle="--", linewidth=1),
    ]
    style.legend(
        figure, [*style.value_keys(results, "estimator", markers=True), *keys], columns=max(2, len(columns))
    )
    return figure


def mse_against_time(results: xr.Dataset) -> Figure:
    """Lower left is better. Each line joins an estimator's sample counts."""
    figure, panels = style.panels(results, ["dimension", "problem"], columns=3, size=(3.2, 2.8), sharey=True)
    floor = results.mse.where(results.mse > rounding(results) ** 2).min().fillna(1).item() / 30
    for ax, panel in panels:
        for cell, look in style.coloured(panel, "estimator"):
            seconds, mse = cell.cpu_seconds.mean(TRIALS), cell.mse.clip(min=floor)
            if (cell.status == "approximate").all():
                seconds, mse = seconds.mean(), mse.mean()
            ax.plot(seconds, mse, **look)
            ax.plot(seconds, mse.where(cell.failure_rate.max() > 0), markerfacecolor=looks.paper(), **look)
        ax.set(xscale="log", yscale="log")
    style.label_edges(figure, "CPU seconds a trial", f"MSE of log P (exact answers at {floor:.0e})")
    partial = key("some trials failed", linestyle="none", marker="o", markerfacecolor=looks.paper())
    style.legend(figure, [*style.value_keys(results, "estimator", markers=True), partial], columns=5)
    return figure


def coverage_table(results: xr.Dataset) -> Figure:
    """For the samplers, at the largest count: how often the error bar holds, and how its size compares."""
    has_bar = results.standard_error.notnull().any([axis for axis in results.dims if axis != "estimator"])
    results = results.isel(samples=-1, estimator=has_bar.values if has_bar.any() else slice(None))
    rows = list(islice(style.selections(results, ["dimension", "problem"]), style.MOST_PANELS))
    figure = Figure(
        figsize=(max(2.6 + 1.25 * results.sizes["estimator"], 7), 1.2 + 0.36 * len(rows)),
        layout="constrained",
    )
    ax = figure.subplots()
    ax.tick_params(length=0, labeltop=True, labelbottom=False)
    shares = np.array([coverage(row) for row in rows])
    ax.imshow(shares, cmap="Oranges_r", vmin=-0.3, vmax=0.9, aspect="auto")
    for i, row in enumerate(rows):
        is_exact = row.mse <= rounding(row) ** 2
        ratios = np.sqrt((row.standard_error**2).mean(TRIALS) / row.mse.where(~is_exact)).values
        for j, (share, ratio, exact) in enumerate(zip(shares[i], ratios, is_exact.values, strict=True)):
            text = "no estimate" if np.isnan(share) else "exact" if exact else f"{share:.0%} ({ratio:.2f})"
            ax.text(j, i, text, ha="center", va="center", color="black")
    style.name_ticks(ax.xaxis, [names.name(estimator) for estimator in results.estimator.values])
    style.name_ticks(ax.yaxis, [names.label(row, ["problem", "dimension"]) for row in rows])
    ax.grid(False)
    ax.spines[:].set_visible(False)
    figure.suptitle(
        f"Coverage of ± 2 standard errors (standard error / RMSE), {names.label(results, ['samples'])}"
    )
    return figure


def example(results: xr.Dataset) -> Figure:
    """Every trial's estimate and error bar, against the exact answer."""
    figure, panels = style.panels(results, ["problem", "dimension", "samples", "estimator"], size=(3.8, 2.8))
    keys = [key("exact"), key("estimate ± 2 standard errors", color="grey", linestyle="none", marker="o")]
    for ax, cell in panels:
        exact = cell.exact_log_probability.mean().item()  # a random problem has one for each trial
        estimates = exact + errors(cell).values.ravel()
        if cell.failure_rate == 1:
            _explain_failure(ax, cell)
            continue
        margins = 2 * cell.standard_error.values.ravel()
        colour = looks.look_of(cell.estimator.item())["color"]
        ax.errorbar(1 + np.arange(len(estimates)), estimates, margins, fmt="o", ms=2, lw=0.5, color=colour)
        ax.axhline(exact, color=looks.ink())
        if cell.estimator == "integ" and abs(exact - SLIDES_EXACT) < 1e-4:
            ax.axhline(SLIDES_ESTIMATE, color=looks.ink(), linestyle=":")
            keys[2:] = [key(f"the slides' one run, {SLIDES_ESTIMATE}".replace("-", "−"), linestyle=":")]
        title = f"{ax.get_title()}: RMSE {math.sqrt(cell.mse):.2g}, {cell.failure_rate.item():.0%} failed"
        ax.set(xlabel="trial", ylabel="log P", title=title.lstrip(": "))
    style.legend(figure, keys)
    return figure


def _explain_failure(ax: Axes, cell: xr.Dataset) -> None:
    exact = cell.exact_log_probability.mean().item()
    lines = [
        f"All {cell.log_probability.size} trials failed.",
        f"Exact log P = {exact:.4f}".replace("-", "−"),
    ]
    if cell.estimator == "monte_carlo":
        power, fraction = divmod(exact / math.log(10) + math.log10(cell.samples.item()), 1)
        lines.append(f"Points expected in the orthant: {10**fraction:.1f} × {ticks.power_of_ten(int(power))}")
    ax.text(0.5, 0.5, "\n".join(lines), ha="center", va="center", linespacing=1.8, transform=ax.transAxes)
    ax.set_axis_off()
