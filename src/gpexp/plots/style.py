"""The parts that all figures share: panels, legends, and text that stays text."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, product
from typing import Any

import matplotlib
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.text import Text

from gpexp.plots import ticks
from gpexp.plots.looks import Look, colour, ink, looks_of
from gpexp.plots.names import label

MOST_PANELS = 24
SIZE_LABEL = "training points n"
_SYMBOL_FONT = "DejaVu Sans"  # matplotlib ships it, and it has the σ, λ and ⁻ that a style's font may lack

# Proved bounds are blue and dash-dotted; approximations are orange, and dashed or dotted.
_PREDICTIONS = {
    "generalization_lower_bound": ("proved lower bound", 0, "-."),
    "generalization_upper_bound": ("proved upper bound", 6, "-."),
    "lower_continuous_approximation": ("approximation: lower continuous", 1, "--"),
    "upper_continuous_approximation": ("approximation: upper continuous", 7, ":"),
    "eigenvalue_approximation": ("approximation: by eigenvalues", 1, "--"),
    "pointwise_approximation": ("approximation: point by point", 7, ":"),
}


def predictions(results: xr.Dataset) -> dict[str, Look]:
    """Those that it has: most exist only for independent draws from the weight."""
    return {
        name: {"label": text, "color": colour(place), "linestyle": dashes}
        for name, (text, place, dashes) in _PREDICTIONS.items()
        if name in results
    }


def width(factor: float) -> float:
    return factor * matplotlib.rcParams["lines.linewidth"]


def selections(results: xr.Dataset, axes: Sequence[str]) -> Iterator[xr.Dataset]:
    for index in product(*(range(results.sizes[axis]) for axis in axes)):
        yield results.isel(dict(zip(axes, index, strict=True)))


def coloured(results: xr.Dataset, axis: str) -> Iterator[tuple[xr.Dataset, Look]]:
    """The selection of each value on the axis, with its colour and marker."""
    return zip(selections(results, [axis]), looks_of(results[axis].values.tolist()), strict=True)


def new_grid(
    count: int, columns: int, size: tuple[float, float], sharey: Any = False
) -> tuple[Figure, list[Axes]]:
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(max(size[0] * columns, 6.4), size[1] * rows + 1), layout="constrained")
    grid = list(figure.subplots(rows, columns, squeeze=False, sharey=sharey).ravel())
    for unused in grid[count:]:
        unused.remove()
    return figure, grid[:count]


def first_of(shown: int, total: int) -> str:
    return f" (the first {shown} of {total} panels)" if total > shown else ""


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
    figure, grid = new_grid(len(shown), columns, size, sharey)
    for ax, selection in zip(grid, shown, strict=True):
        ax.set_title(label(selection, varying))
    title = label(shown[0], [axis for axis in axes if axis not in varying])
    as_text([figure.suptitle(title + first_of(len(shown), total))])
    return figure, list(zip(grid, shown, strict=True))


def label_edges(figure: Figure, x: str, y: str) -> None:
    for ax in figure.axes:
        place = ax.get_subplotspec()
        assert place
        ax.set_xlabel(x if place.num1 + place.get_geometry()[1] >= len(figure.axes) else "")
        ax.set_ylabel(y if place.is_first_col() else "")


def key(text: str, **style: Any) -> Line2D:
    return Line2D([], [], label=text, **{"color": ink(), **style})


def value_keys(results: xr.Dataset, axis: str, *, markers: bool = False) -> list[Line2D]:
    return [
        key(label(cell, [axis]), **(look if markers else {"color": look["color"]}))
        for cell, look in coloured(results, axis)
    ]


def legend(owner: Figure | Axes, handles: Sequence[Artist], columns: int = 3) -> Legend:
    """Below a figure, or within axes."""
    place: dict[str, Any] = {"fontsize": "small"}
    if isinstance(owner, Figure):
        place = {"loc": "outside lower center", "ncols": columns}
    box = owner.legend(handles, [""] * len(handles), **place)
    for text, handle in zip(box.get_texts(), handles, strict=True):
        text.set_text(handle.get_label())  # only now, since a label that starts with _ may be left out
    as_text(box.get_texts())
    return box


def _families() -> list[str]:
    return [*matplotlib.rcParams["font.family"], _SYMBOL_FONT]


def as_text(texts: Iterable[Text]) -> None:
    """Neither mathtext nor LaTeX, to which a user's $, _ or % would be markup."""
    for text in texts:
        text.set(parse_math=False, usetex=False, fontfamily=_families())


def name_ticks(axis: Any, names: Iterable[str], **options: Any) -> None:
    names = list(names)
    axis.set_ticks(range(len(names)), names, **options)
    as_text(axis.get_majorticklabels())


def settle(grid: Iterable[Axes]) -> None:
    """The last step for every panel."""
    for ax in grid:
        ticks.thin_out(ax)
        ax.tick_params(labelfontfamily=_families())
        as_text([ax.xaxis.label, ax.yaxis.label, *(a for a in ax.get_children() if isinstance(a, Text))])
