"""Errors of the orthant estimators."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from gpexp.plots.facets import Facets, View, need, with_dimensions
from gpexp.plots.looks import Look
from gpexp.plots.statistics import TRIALS, mean
from gpexp.plots.style import key
from gpexp.plots.tables import frame
from gpexp.studies.orthant.definition import VARIABLES

AXIS_LABELS = {"samples": "samples", "dimension": "dimension N"}
_REPORTED: Look = {"linestyle": ":", "marker": "_", "markersize": 9}
_REFERENCE: Look = {"color": "grey", "linestyle": "--", "marker": "_", "markersize": 16, "zorder": 1}
# What a logarithmic axis cannot show is marked along an edge: its height, the step to the next, and its key.
_EDGES = {
    "failed": (0.97, -0.035, "x", "some or all trials failed"),
    "exact": (0.03, 0.035, "2", "exact, but for rounding"),
}


def errors(results: xr.Dataset) -> xr.DataArray:
    """Of log P in each trial; NaN where the trial failed."""
    return results.log_probability - results.exact_log_probability


def rounding(results: xr.Dataset) -> xr.DataArray:
    """How far off an exact log P may itself be. Near P = 1 that is a share of the tiny log P."""
    return 1e-9 * mean(abs(results.exact_log_probability)).clip(max=1)


def reference_error(results: xr.Dataset) -> xr.DataArray:
    """The standard error of the long run that stands in for an exact answer. Older files have none."""
    return results.get("reference_error", xr.zeros_like(results.exact_log_probability))


def coverage(results: xr.Dataset) -> xr.DataArray:
    """The share of the trials with an error bar in which ±2 standard errors hold the exact answer."""
    bar = 2 * (results.standard_error**2 + reference_error(results) ** 2) ** 0.5
    size = abs(errors(results))
    covered = (size <= bar) | (size <= rounding(results))
    return covered.where(results.standard_error.notnull()).mean(TRIALS)


def plot(results: xr.Dataset, view: View) -> Figure:
    """The typical size of the error beside the reported error bar."""
    need(results, "log_probability", "exact_log_probability", "standard_error", "status")
    results = with_dimensions(results, [*AXIS_LABELS, *TRIALS])
    free = [axis for axis in AXIS_LABELS if axis in results.coords and axis not in (view.hue, view.col)]
    if not free:
        raise ValueError("the lines run along samples or dimension; keep one of them, and not as hue or col")
    along = max(free, key=results.sizes.__getitem__)
    # From the trials and not from `mse`, which a slice of them would leave as it was.
    rmse = (errors(results) ** 2).mean(TRIALS) ** 0.5
    is_exact, reference = rmse <= rounding(results), mean(reference_error(results) ** 2) ** 0.5
    reported = (results.standard_error**2).mean(TRIALS) ** 0.5
    scores = xr.Dataset(
        {
            "rmse": rmse.where(~is_exact),
            "reported": reported.where((reported > 0) & ~is_exact),
            "exact": is_exact,
            "reference": reference.where(reference > 0).broadcast_like(rmse),
            "failed": (results.status == "failed").any(TRIALS),
            "present": (results.status != "").any(TRIALS),  # a problem from a file has only one dimension
        }
    ).sortby(along)
    axes = ["estimator", *(axis for axis in AXIS_LABELS if axis != along), "problem"]
    quantities = {"rmse": "RMSE of log P"}
    facets = Facets(
        scores,
        view,
        axes=axes,
        inner=[along],
        hue="estimator",
        quantities=quantities,
        size=(3, 2.8),
        present="present",
    )
    x, limits = scores[along].values, _limits(scores)
    for ax, panel, _ in facets.panels:
        ax.set(xscale="log", yscale="log", xlim=(x[0] / 2, x[-1] * 2), ylim=limits)
        if len(x) <= 3:
            ax.set_xticks(x, [f"{value:,}" for value in x])
            ax.xaxis.minorticks_off()
        stacked = dict.fromkeys(_EDGES, 0)
        for cell, look in facets.lines(panel):
            ax.plot(x, cell.rmse.values, **look)
            ax.plot(x, cell.reported.values, **_REPORTED, color=look["color"])
            if cell.reference.notnull().any():
                ax.plot(x, cell.reference.values, **_REFERENCE)
            for name, (edge, step, marker, _) in _EDGES.items():
                if cell[name].any():
                    heights = np.where(cell[name], edge + step * stacked[name], np.nan)
                    ax.plot(x, heights, marker, color=look["color"], ms=6, transform=ax.get_xaxis_transform())
                    stacked[name] += 1
    keys = [key("reported standard error", **_REPORTED)]
    keys += [key("error of the reference run", **_REFERENCE)] * scores.reference.notnull().any().item()
    keys += [
        key(text, linestyle="none", marker=m) for name, (*_, m, text) in _EDGES.items() if scores[name].any()
    ]
    return facets.finish(AXIS_LABELS[along], keys)


def _limits(scores: xr.Dataset) -> tuple[float, float]:
    """With room for the marks along the edges. An error bar that is far too small may run off the bottom."""
    rmse = scores.rmse.values[np.isfinite(scores.rmse.values)]
    if not rmse.size:
        return 1e-12, 1
    bars = np.append(scores.reported, scores.reference)
    near = np.append(rmse, bars[np.isfinite(bars)].clip(rmse.min() / 100, rmse.max() * 100))
    margin = max(2, (near.max() / near.min()) ** 0.06)
    below, above = (margin ** (3 if scores[name].any() else 1) for name in ("exact", "failed"))
    return near.min() / below, near.max() * above


def table(results: xr.Dataset) -> pd.DataFrame:
    columns = {
        "exact_log_probability": mean(results.exact_log_probability),
        "reference_error": mean(reference_error(results)),
        "mean_log_probability": results.log_probability.mean(TRIALS),
        "mean_error": errors(results).mean(TRIALS),  # which the six digits of those two may not show
        "failure_rate": results.failure_rate,
        "mse": results.mse,
        "predicted_mse": results.predicted_mse,
        "rmse": np.sqrt(results.mse),
        "rms_standard_error": np.sqrt((results.standard_error**2).mean(TRIALS)),
        "coverage": coverage(results),
        "mean_cpu_seconds": mean(results.cpu_seconds),
        "mean_samples_spent": mean(results.get("samples_spent", np.nan * results.cpu_seconds)),
        "mse_times_seconds": results.mse * mean(results.cpu_seconds),
    }
    further = (name for name in results if name not in VARIABLES and results[name].dtype.kind in "biuf")
    columns |= {
        f"mean_{name}": mean(results[name]) for name in further if results[name].dims == results.status.dims
    }
    return frame(columns, ["problem", "dimension", "estimator", "samples"]).dropna(subset="failure_rate")
