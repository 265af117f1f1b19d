"""The classifier's methods against exact probabilities and evidence."""

from itertools import islice

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from gpexp.plots import style
from gpexp.plots.statistics import TRIALS

CONVERGED = 0.01  # the mean error of the probabilities under which a run counts as right


def _scores(results: xr.Dataset) -> xr.Dataset:
    return xr.Dataset(
        {
            "mean_cpu_seconds": results.cpu_seconds.mean(TRIALS),
            "probability_error": results.probability_error.mean(TRIALS),
            "evidence_rmse": np.sqrt(((results.log_evidence - results.exact_log_evidence) ** 2).mean(TRIALS)),
            "converged": (results.probability_error < CONVERGED).mean(TRIALS),
            "warned": (results.status == "doubtful").mean(TRIALS),
            "failed": (results.status == "failed").mean(TRIALS),
        }
    )


def table(results: xr.Dataset) -> pd.DataFrame:
    return _scores(results).to_dataframe(["dimension", "estimator", "samples"]).reset_index()


def plot(results: xr.Dataset) -> Figure:
    """Against time; each line joins a sampler's sample counts."""
    titles = {
        "probability_error": "mean error of the probabilities",
        "evidence_rmse": "RMSE of the log evidence",
        "converged": f"share of runs with a mean error under {CONVERGED}",
    }
    rows = list(islice(style.selections(_scores(results), ["dimension"]), 6))
    figure = Figure(figsize=(10, 0.8 + 3 * len(rows)), layout="constrained")
    for axes, row in zip(figure.subplots(len(rows), 3, squeeze=False), rows, strict=True):
        for ax, (name, title) in zip(axes, titles.items(), strict=True):
            for cell, look in style.by_estimator(row):
                is_approximation = cell.estimator.item() in ("ep", "laplace", "joe")
                cell = cell.mean() if is_approximation else cell
                ax.plot(cell.mean_cpu_seconds, cell[name], **look)
            logarithmic = name != "converged" and bool((row[name] > 0).any())
            ax.set(
                xscale="log",
                yscale="log" if logarithmic else "linear",
                xlabel="CPU seconds to fit and predict",
            )
            ax.set(ylabel=title, title=f"{row.dimension.item()} training points")
        axes[-1].set_ylim(-0.05, 1.05)
    style.legend(figure, style.estimator_keys(results), columns=7)
    return figure
