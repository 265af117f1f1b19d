"""The look that all figures share, and the splitting of a study into panels."""

import math
import zlib
from collections.abc import Iterator, Sequence
from itertools import islice, product
from typing import Any

import matplotlib
import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.handlelength": 2.8,
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "pdf.fonttype": 42,
    "savefig.dpi": 150,
    "xtick.minor.visible": False,
}
MOST_PANELS = 24
SIZE_LABEL = "training points $n$"

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999", "#882255"]
_SYMBOLS = {"lengthscale": "λ", "dimension": "D", "noise_variance": "σ²", "n": "n"}
_NAMES = {
    "monte_carlo": "plain Monte Carlo",
    "gp_ep": "GP by EP",
    "gp_laplace": "GP by Laplace",
    "gp_joe": "GP by Joe",
    "naive_bayes": "naive Bayes",
    "knn": "k-NN",
    "latin_hypercube": "Latin hypercube",
    **{
        word: word.upper() for word in ("rbf", "integ", "smc", "ep", "mcmc", "gp", "lda", "qda", "svm", "mlp")
    },
    **{word: word.title() for word in ("genz", "joe", "laplace")},
}
_STYLED = ("monte_carlo", "integ", "auto", "smc", "tilting", "genz", "ep", "joe", "series")
_LOOKS = dict(zip(_STYLED, zip(COLOURS, "os^vDP*Xh", strict=True), strict=True))
# The classifier's own two methods never share a figure with the two whose looks they take.
_LOOKS |= {"mcmc": _LOOKS["monte_carlo"], "laplace": _LOOKS["tilting"]}
_SPARE_LOOKS = list(product(["#332288", "#117733", "#999933", "#AA4499", "#661100"], "<>pd8H"))

# Proved bounds are blue and dash-dotted; approximations are orange, and dashed or dotted.
PREDICTIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "generalization_lower_bound": ("proved lower bound", {"color": "#0072B2", "linestyle": "-."}),
    "generalization_upper_bound": ("proved upper bound", {"color": "#56B4E9", "linestyle": "-."}),
    "lower_continuous_approximation": (
        "approximation: lower continuous",
        {"color": "#D55E00", "linestyle": "--"},
    ),
    "upper_continuous_approximation": (
        "approximation: upper continuous",
        {"color": "#E69F00", "linestyle": ":"},
    ),
}


def name(key: str) -> str:
    return _NAMES.get(key, key.replace("bessel", "Bessel order ").replace("_", " "))


def smoothness(kernel: str) -> str:
    """A kernel's name as users outside the paper know it."""
    if kernel.startswith("bessel"):
        return f"Matérn {2 * int(kernel.removeprefix('bessel')) - 1}/2"
    return name(kernel).replace("matern", "Matérn ")


def colours(count: int) -> list[Any]:
    return (
        COLOURS[:count] if count <= len(COLOURS) else list(matplotlib.cm.viridis(np.linspace(0, 0.9, count)))
    )


def label(results: xr.Dataset, axes: Sequence[str]) -> str:
    """The values that these axes have in a selection."""
    parts = []
    for axis in axes:
        value = results[axis].item()
        if isinstance(value, str):
            parts.append(value if axis == "dataset" else name(value))
        elif axis == "samples":
            parts.append(f"{value:,} samples")
        else:
            parts.append(f"{'N' if 'problem' in results.coords else _SYMBOLS.get(axis, axis)} = {value:g}")
    return ", ".join(parts)


def selections(results: xr.Dataset, axes: Sequence[str]) -> Iterator[xr.Dataset]:
    for index in product(*(range(results.sizes[axis]) for axis in axes)):
        yield results.isel(dict(zip(axes, index, strict=True)))


def panels(
    results: xr.Dataset,
    axes: Sequence[str],
    *,
    size: tuple[float, float] = (3.0, 2.5),
    columns: int | None = None,
    sharey: bool = False,
) -> tuple[Figure, list[tuple[Axes, xr.Dataset]]]:
    """A titled panel for each combination of the axes. Axes with one value go into the figure's title."""
    total = math.prod(results.sizes[axis] for axis in axes)
    shown = list(islice(selections(results, axes), MOST_PANELS))
    varying = [axis for axis in axes if results.sizes[axis] > 1]
    columns = min(columns or (results.sizes[varying[-1]] if varying else 1), 4, total)
    rows = math.ceil(len(shown) / columns)
    figure = Figure(figsize=(max(size[0] * columns, 6.4), size[1] * rows + 1), layout="constrained")
    grid = figure.subplots(rows, columns, squeeze=False, sharey=sharey).ravel()
    for unused in grid[len(shown) :]:
        unused.remove()
    for ax, selection in zip(grid, shown, strict=False):
        ax.set_title(label(selection, varying))
    title = label(shown[0], [axis for axis in axes if axis not in varying])
    figure.suptitle(title + (f" (the first {len(shown)} of {total} panels)" if total > len(shown) else ""))
    return figure, list(zip(grid, shown, strict=False))


def label_edges(figure: Figure, x: str, y: str) -> None:
    for ax in figure.axes:
        place = ax.get_subplotspec()
        assert place
        ax.set_xlabel(x if place.num1 + place.get_geometry()[1] >= len(figure.axes) else "")
        ax.set_ylabel(y if place.is_first_col() else "")


def plain_ticks(ax: Axes, subs: tuple[float, ...]) -> None:
    ax.yaxis.set_major_locator(LogLocator(subs=subs, numticks=20))
    ax.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    ax.yaxis.set_minor_formatter(NullFormatter())


def key(text: str, **style: Any) -> Line2D:
    return Line2D([], [], label=text, **{"color": "black", **style})


def legend(figure: Figure, handles: Sequence[Artist], columns: int = 3) -> None:
    figure.legend(handles=handles, loc="outside lower center", ncols=columns)


def colour_keys(results: xr.Dataset, axis: str) -> list[Line2D]:
    """One for each value of the axis, or for a dozen spread over a long one."""
    pairs = zip(selections(results, [axis]), colours(results.sizes[axis]), strict=True)
    keys = [key(label(selection, [axis]), color=colour) for selection, colour in pairs]
    return keys[:: math.ceil(len(keys) / 12)]


def look_of(estimator: str) -> dict[str, Any]:
    """An estimator looks the same in every figure. One without a look of its own gets one from its name."""
    colour, marker = _LOOKS.get(estimator, _SPARE_LOOKS[zlib.crc32(estimator.encode()) % len(_SPARE_LOOKS)])
    return {"color": colour, "marker": marker}


def by_estimator(results: xr.Dataset) -> Iterator[tuple[xr.Dataset, dict[str, Any]]]:
    return ((cell, look_of(cell.estimator.item())) for cell in selections(results, ["estimator"]))


def estimator_keys(results: xr.Dataset) -> list[Line2D]:
    return [key(label(cell, ["estimator"]), **look) for cell, look in by_estimator(results)]
