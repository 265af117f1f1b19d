"""How fast the errors fall, and whether the bound becomes exact."""

import math

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from gpexp.plots import looks, names, style, ticks
from gpexp.plots.statistics import DRAWS, mean, over_draws
from gpexp.plots.style import SIZE_LABEL, key
from gpexp.power_laws import exponent
from gpexp.studies.learning_curves.summary import GRID


def _last_decade(results: xr.Dataset) -> xr.Dataset:
    return results.sel(n=results.n >= min(results.n.values[-1] / 10.5, *results.n.values[-2:]))


def _fit(values: xr.DataArray) -> xr.Dataset:
    """NaN for a study of one size."""
    if values.sizes["n"] > 1:
        return exponent(values)
    missing = np.nan * mean(values).isel(n=0, drop=True)
    return xr.Dataset({"exponent": missing, "interval_high": missing})


def _law(cell: xr.Dataset) -> xr.DataArray:
    """log(n)/n for RBF, as the paper says; n^(−2ν/(2ν + D)) for a Bessel kernel."""
    n, kernel = cell.n.astype(float), cell.kernel.item()
    if kernel == "rbf":
        return np.log(n.clip(min=math.e)) / n
    twice_nu = 2 * int(kernel.removeprefix("bessel")) - 1
    return n ** (-twice_nu / (twice_nu + cell.dimension.item()))


def rates(results: xr.Dataset) -> pd.DataFrame:
    """Exponents of n over the last decade. A margin is the half-width of a 95% interval."""
    rows = []
    for cell in style.selections(_last_decade(results), GRID):
        row = {axis: cell[axis].item() for axis in GRID} | {
            "from_n": cell.n.values[0],
            "to_n": cell.n.values[-1],
        }
        for name in ("generalization", "training"):
            fit = _fit(cell[f"{name}_error"])
            row[f"{name}_rate"] = fit.exponent.item()
            row[f"{name}_margin"] = (fit.interval_high - fit.exponent).item()
        row["bound_rate"] = _fit(cell.generalization_lower_bound).exponent.item()
        row["law"] = "log(n)/n" if row["kernel"] == "rbf" else "n^(-2nu/(2nu+D))"
        rows.append(row | {"law_rate": _fit(_law(cell)).exponent.item()})
    return pd.DataFrame(rows)


def beside_laws(results: xr.Dataset) -> Figure:
    """Each curve with its law drawn through its last point, and the two exponents."""
    figure, panels = style.panels(results, ["lengthscale", "dimension", "kernel"], size=(3.0, 2.4))
    for ax, panel in panels:
        means = panel.generalization_error.mean(DRAWS).to_dataset()
        late = _last_decade(means)
        law, fitted = _law(late), _fit(late.generalization_error).exponent.values
        for row, (cell, look) in enumerate(style.coloured(means, "noise_variance")):
            colour = look["color"]
            errors = cell.generalization_error.values
            ax.loglog(cell.n, errors, color=colour)
            ax.plot(law.n, law.values * errors[-1] / law.values[-1], color=looks.ink(), linestyle=":")
            text = f"{fitted[row]:.2f}".replace("-", "−")
            ax.text(0.04, 0.14 + 0.09 * row, text, color=colour, transform=ax.transAxes)
        text = f"law: {_fit(law).exponent.item():.2f}".replace("-", "−")
        ax.text(0.04, 0.05, text, transform=ax.transAxes)
        decades = np.ptp(np.log10(ax.get_ylim()))
        ticks.plain_ticks(ax, (1,) if decades > 2 else (1, 2, 5) if decades > 0.8 else (1, 2, 3, 4, 6, 8))
    style.label_edges(figure, SIZE_LABEL, "generalization error")
    law_key = key("log(n)/n for RBF, and an exponent of −2ν/(2ν + D) for Bessel", linestyle=":")
    style.legend(figure, [*style.value_keys(results, "noise_variance"), law_key], columns=4)
    figure.suptitle(f"{figure.get_suptitle()}; exponents are fitted over the last decade".lstrip("; "))
    return figure


def far_out(results: xr.Dataset) -> Figure:
    """Figure 1 continued, and below it the two errors as multiples of the bound."""
    cells = list(style.selections(results, GRID))[:4]
    figure = Figure(figsize=(max(4.2 * len(cells), 6.4), 6.4), layout="constrained")
    grid = figure.subplots(2, len(cells), squeeze=False, sharex=True, sharey="row")
    errors, colours = ("generalization", "training"), (looks.colour(0), looks.colour(1))
    for (upper, lower), cell in zip(grid.T, cells, strict=True):
        for ax, unit in ((upper, 1), (lower, cell.generalization_lower_bound)):
            for name, colour in zip(errors, colours, strict=True):
                summary = over_draws(cell[f"{name}_error"] / unit)
                ax.fill_between(cell.n, summary.mean_low, summary.mean_high, color=colour, alpha=0.3, lw=0)
                ax.loglog(cell.n, summary.mean, color=colour)
            ax.plot(cell.n, cell.generalization_lower_bound / unit, color=looks.ink(), linestyle="-.", lw=0.9)
        upper.set_title(names.label(cell, GRID))
        ticks.plain_ticks(lower, (1, 1.5, 2, 3, 5, 7))
    style.label_edges(figure, SIZE_LABEL, "mean Bayes error")
    grid[1, 0].set_ylabel("mean error / bound")
    keys = [key(f"{name} error", color=colour) for name, colour in zip(errors, colours, strict=True)]
    style.legend(figure, [*keys, key("bound (eq. 17)", linestyle="-.")])
    return figure
