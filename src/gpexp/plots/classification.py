"""Cross-validated classifiers: scores, ranks, and the comparison with published figures."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats

from gpexp.plots import style

_SCORES = {"error_rate": "error rate", "log_loss": "log loss"}

# Table 1 of Kuss & Rasmussen (2005): the error in percent, and the information in bits.
_KUSS_RASMUSSEN = {
    "gp_laplace": {
        "ionosphere": (8.84, 0.591),
        "wisconsin": (3.21, 0.804),
        "pima": (22.77, 0.252),
        "crabs": (2.0, 0.682),
    },
    "gp_ep": {
        "ionosphere": (7.99, 0.661),
        "wisconsin": (3.21, 0.805),
        "pima": (22.63, 0.253),
        "crabs": (2.0, 0.908),
    },
}


def scores(results: xr.Dataset) -> xr.Dataset:
    """Means over all test rows, for each data set and classifier."""
    chosen = results[[*_SCORES, "information"]]
    return chosen.weighted(results.test_rows).mean(("seed", "fold")).transpose("dataset", "classifier")


def table(results: xr.Dataset) -> pd.DataFrame:
    columns = scores(results).assign(mean_cpu_seconds=results.cpu_seconds.mean(("seed", "fold")))
    return columns.merge(results[["rows", "features"]]).to_dataframe(["dataset", "classifier"]).reset_index()


def summary(results: xr.Dataset) -> Figure:
    """Every score, shaded by its rank on that data set."""
    means, (rows, columns) = scores(results), (results.sizes["dataset"], results.sizes["classifier"])
    figure = Figure(figsize=(max(2 + 0.6 * columns, 5), 2.4 + 0.42 * rows), layout="constrained")
    for ax, (name, title) in zip(figure.subplots(2), _SCORES.items(), strict=True):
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


class Ranking(NamedTuple):
    """Friedman's test, and Nemenyi's critical difference at the 5% level (Demšar 2006)."""

    mean_ranks: np.ndarray
    p_value: float
    critical_difference: float


def ranking(values: np.ndarray) -> Ranking:
    """A data set a row, a classifier a column; lower is better."""
    sets, count = values.shape
    values = values.round(12)  # equal counts of errors must tie, whatever the order of summation
    ranks = stats.rankdata(values, axis=1).mean(axis=0)
    if count < 3 or sets < 2:
        return Ranking(ranks, math.nan, math.nan)
    quantile = stats.studentized_range.ppf(0.95, count, math.inf) / math.sqrt(2)
    return Ranking(
        ranks,
        stats.friedmanchisquare(*values.T).pvalue,
        quantile * math.sqrt(count * (count + 1) / (6 * sets)),
    )


def rank_table(results: xr.Dataset) -> pd.DataFrame:
    means, columns = scores(results), {"classifier": results.classifier.values}
    for name in _SCORES:
        ranks, p_value, difference = ranking(means[name].values)
        columns |= {f"mean_{name}": means[name].mean("dataset").values, f"{name}_rank": ranks}
        columns |= {
            f"{name}_friedman_p": p_value + 0 * ranks,
            f"{name}_critical_difference": difference + 0 * ranks,
        }
    return pd.DataFrame(columns).sort_values("log_loss_rank")


def critical_differences(results: xr.Dataset) -> Figure:
    means, names = scores(results), [style.name(name) for name in results.classifier.values]
    figure = Figure(figsize=(8, 2.8 + 0.24 * len(names)), layout="constrained")
    for ax, (name, title) in zip(figure.subplots(2), _SCORES.items(), strict=True):
        result = ranking(means[name].values)
        _rank_diagram(ax, names, result)
        test = f"Friedman p = {result.p_value:.1g}, critical difference {result.critical_difference:.1f}"
        ax.set_title(f"mean rank by {title}" + (f": {test}" if math.isfinite(result.p_value) else ""))
    figure.suptitle(
        f"{results.sizes['dataset']} data sets; a bar joins classifiers that Nemenyi's test cannot tell apart"
    )
    return figure


def _rank_diagram(ax: Axes, names: list[str], result: Ranking) -> None:
    order, count = np.argsort(result.mean_ranks), len(names)
    ranks = result.mean_ranks[order]
    reach = np.searchsorted(ranks, ranks + np.nan_to_num(result.critical_difference), side="right") - 1
    cliques = [(i, j) for i, j in enumerate(reach) if j > i and (i == 0 or j > reach[i - 1])]
    for level, (first, last) in enumerate(cliques, 1):
        ax.plot(
            [ranks[first] - 0.05, ranks[last] + 0.05],
            [-0.5 * level] * 2,
            color="black",
            linewidth=3,
            zorder=3,
        )
    for place, index in enumerate(order):
        is_left = place < count / 2
        depth, edge = -0.5 * len(cliques) - 1 - min(place, count - 1 - place), 0.8 if is_left else count + 0.2
        colour = style.COLOURS[1] if names[index].startswith("GP") else "#555555"
        ax.plot([ranks[place], ranks[place], edge], [0, depth, depth], color=colour, linewidth=1)
        ax.text(
            edge,
            depth,
            f" {names[index]} ({ranks[place]:.1f}) ",
            ha="right" if is_left else "left",
            va="center",
            color=colour,
        )
    ax.set(xticks=range(1, count + 1), yticks=[], xlim=(0.5 - 0.3 * count, 0.5 + 1.3 * count))
    ax.set_ylim(top=0)
    ax.xaxis.tick_top()
    ax.spines[:].set_visible(False)
    ax.spines.top.set(visible=True, bounds=(1, count))


def beside_kuss_rasmussen(results: xr.Dataset) -> pd.DataFrame:
    ours = table(results)
    pairs = zip(ours.classifier, ours.dataset, strict=True)
    theirs = np.array(
        [_KUSS_RASMUSSEN.get(method, {}).get(name, (math.nan, math.nan)) for method, name in pairs]
    )
    return ours[["dataset", "classifier"]].assign(
        error_percent=100 * ours.error_rate,
        published_error_percent=theirs[:, 0],
        bits=ours.information,
        published_bits=theirs[:, 1],
    )
