"""The cross-validated scores of each classifier."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure
from scipy import stats

from gpexp.plots import style

SCORES = {"error_rate": "error rate", "log_loss": "log loss"}


def scores(results: xr.Dataset) -> xr.Dataset:
    """Means over all test rows, for each data set and classifier."""
    chosen = results[[*SCORES, "information"]]
    return chosen.weighted(results.test_rows).mean(("seed", "fold")).transpose("dataset", "classifier")


def table(results: xr.Dataset) -> pd.DataFrame:
    columns = scores(results).assign(mean_cpu_seconds=results.cpu_seconds.mean(("seed", "fold")))
    return columns.merge(results[["rows", "features"]]).to_dataframe(["dataset", "classifier"]).reset_index()


def plot(results: xr.Dataset) -> Figure:
    """Every score, shaded by its rank on that data set."""
    means, (rows, columns) = scores(results), (results.sizes["dataset"], results.sizes["classifier"])
    figure = Figure(figsize=(max(2 + 0.6 * columns, 5), 2.4 + 0.42 * rows), layout="constrained")
    for ax, (name, title) in zip(figure.subplots(2), SCORES.items(), strict=True):
        values = means[name].values
        ax.imshow(
            stats.rankdata(values.round(12), axis=1),
            cmap="Blues_r",
            vmin=1 - columns,
            vmax=columns,
            aspect="auto",
        )
        for (i, j), value in np.ndenumerate(values):
            ax.text(j, i, f"{value:.3f}", ha="center", va="center", size=8)
        ax.set_xticks(range(columns), map(style.name, results.classifier.values), rotation=30, ha="right")
        ax.set_yticks(range(rows), results.dataset.values)
        ax.set_title(f"cross-validated {title} (darker is better within a row)")
        ax.spines[:].set_visible(False)
    return figure
