"""Ranks of classifiers, and their scores beside published ones."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gpexp.plots import looks
from gpexp.plots.names import name as name_of
from gpexp.studies.classification.summary import SCORES, scores, table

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


class Ranking(NamedTuple):
    """Friedman's test, and Nemenyi's critical difference at the 5% level (Demšar 2006)."""

    mean_ranks: np.ndarray
    p_value: float
    critical_difference: float


def ranking(values: np.ndarray) -> Ranking:
    """A data set a row, a classifier a column; lower is better."""
    from scipy import stats  # slow to import, and the claims load this module in every run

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
    for name in SCORES:
        ranks, p_value, difference = ranking(means[name].values)
        columns |= {f"mean_{name}": means[name].mean("dataset").values, f"{name}_rank": ranks}
        columns |= {
            f"{name}_friedman_p": p_value + 0 * ranks,
            f"{name}_critical_difference": difference + 0 * ranks,
        }
    return pd.DataFrame(columns).sort_values("log_loss_rank")


def critical_differences(results: xr.Dataset) -> Figure:
    means, names = scores(results), [name_of(name) for name in results.classifier.values]
    figure = Figure(figsize=(8, 2.8 + 0.24 * len(names)), layout="constrained")
    for ax, (name, title) in zip(figure.subplots(2), SCORES.items(), strict=True):
        result = ranking(means[name].values)
        _rank_diagram(ax, names, result)
        test = f"Friedman p = {result.p_value:.1g}, critical difference {result.critical_difference:.1f}"
        ax.set_title(f"mean rank by {title}" + (f": {test}" if math.isfinite(result.p_value) else ""), pad=22)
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
            color=looks.ink(),
            linewidth=3,
            zorder=3,
        )
    for place, index in enumerate(order):
        is_left = place < count / 2
        depth, edge = -0.5 * len(cliques) - 1 - min(place, count - 1 - place), 0.8 if is_left else count + 0.2
        colour = looks.colour(1) if names[index].startswith("GP") else looks.ink()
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
