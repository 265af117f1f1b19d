"""Errors of the orthant estimators."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from gpexp.plots import style
from gpexp.plots.statistics import TRIALS
from gpexp.plots.style import key

AXIS_LABELS = {"samples": "samples", "dimension": "dimension $N$"}
ROUNDING = 1e-16  # an MSE below it is that of an exact answer, which a logarithmic axis cannot show


def errors(results: xr.Dataset) -> xr.DataArray:
    """Of log P in each trial; NaN where the trial failed."""
    return results.log_probability - results.exact_log_probability


def coverage(results: xr.Dataset) -> xr.DataArray:
    """The share of the trials with an error bar in which ±2 standard errors hold the exact answer."""
    covered = abs(errors(results)) <= 2 * results.standard_error + 1e-9  # the exact answer is rounded too
    return covered.where(results.standard_error.notnull()).mean(TRIALS)


def plot(results: xr.Dataset) -> Figure:
    """The typical size of the error beside the reported error bar, for any study."""
    along, other = sorted(AXIS_LABELS, key=lambda axis: -results.sizes[axis])
    figure, panels = style.panels(results, [other, "problem"], size=(3.0, 2.8), sharey=True)
    rmse = np.sqrt(results.mse.values[results.mse.values > ROUNDING])
    limits = (rmse.min() / 4, rmse.max() * 10) if rmse.size else (0.1, 10)
    for ax, panel in panels:
        for row, (cell, look) in enumerate(style.by_estimator(panel)):
            x, reported = cell[along].values, np.sqrt((cell.standard_error**2).mean(TRIALS))
            ax.plot(x, np.sqrt(cell.mse), **look)
            ax.plot(x, reported, color=look["color"], linestyle=":", marker="_", markersize=9)
            failing = np.where(cell.failure_rate > 0, 0.97 - 0.04 * row, np.nan)
            ax.plot(x, failing, "x", color=look["color"], transform=ax.get_xaxis_transform())
        ax.set(xscale="log", yscale="log", xlim=(x[0] / 2, x[-1] * 2), ylim=limits)
        ax.xaxis.set_minor_formatter(NullFormatter())
    style.label_edges(figure, AXIS_LABELS[along], "RMSE of log $P$")
    keys = [
        key("reported standard error", linestyle=":", marker="_", markersize=9),
        key("some or all trials failed", linestyle="none", marker="x"),
    ]
    style.legend(figure, [*style.estimator_keys(results), *keys], columns=4 if len(panels) > 2 else 2)
    return figure


def table(results: xr.Dataset) -> pd.DataFrame:
    columns = {
        "exact_log_probability": results.exact_log_probability,
        "mean_log_probability": results.log_probability.mean(TRIALS),
        "failure_rate": results.failure_rate,
        "mse": results.mse,
        "predicted_mse": results.predicted_mse,
        "rmse": np.sqrt(results.mse),
        "rms_standard_error": np.sqrt((results.standard_error**2).mean(TRIALS)),
        "coverage": coverage(results),
    }
    return xr.Dataset(columns).to_dataframe(["problem", "dimension", "estimator", "samples"]).reset_index()
