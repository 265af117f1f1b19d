"""Which axis of a dataset gets the colours, and which get panels."""

import math
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, cycle, islice
from typing import Any, NamedTuple

import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gpexp.plots import style
from gpexp.plots.looks import MARKERS, Look, are_alike, colour
from gpexp.plots.names import label
from gpexp.studies.common.keys import suggest

MOST_LINES = 48
_LETTERS_AN_INCH = 11


class View(NamedTuple):
    """What the caller of `gpexp.plot` has asked for."""

    hue: str | None = None
    col: str | None = None
    axes: Sequence[Axes] = ()

    def check(self, choices: Sequence[str]) -> None:
        for role, axis in (("hue", self.hue), ("col", self.col)):
            if axis is not None and axis not in choices:
                advice = f"choose from {', '.join(choices)}" if choices else "it has none, so leave it out"
                if choices and (guess := suggest(axis, choices)) != advice:
                    advice = f"{guess} The choices are {', '.join(choices)}"
                raise ValueError(f"{role}={axis!r} is not an axis that this plot can be split by; {advice}")
        if self.hue is not None and self.hue == self.col:
            raise ValueError(f"hue and col are both {self.hue!r}; give each its own axis")


def with_dimensions(results: xr.Dataset, names: Iterable[str]) -> xr.Dataset:
    """Gives back, with length one, the dimensions that `sel`, `squeeze` or `mean` has taken away."""
    return results.expand_dims([name for name in names if name not in results.dims])


def need(results: xr.Dataset, *names: str) -> None:
    if missing := [name for name in names if name not in results.variables]:
        raise ValueError(f"the plot needs {' and '.join(missing)}, which this dataset has lost")


class Panel(NamedTuple):
    ax: Axes
    results: xr.Dataset
    quantity: str  # the name of the variable to draw


class Facets:
    """The panels of one plot, and the lines in each.

    `axes` are the dimensions to split by, with the one for the columns last. All others, except the `inner`
    ones that a line runs along or averages over, are put before them. `hue` is the usual axis of the colours,
    and `quantities` maps variables to the labels of their y axes: each gets its own panels. The variable that
    `present` names is false where the grid has a gap, and a panel of nothing but gaps is left out.
    """

    def __init__(
        self,
        results: xr.Dataset,
        view: View,
        *,
        axes: Sequence[str],
        inner: Sequence[str],
        hue: str | None,
        quantities: dict[str, str],
        size: tuple[float, float] = (3.0, 2.5),
        has_lines: bool = True,
        present: str | None = None,
    ) -> None:
        results = with_dimensions(results, axes)
        axes = [*(str(axis) for axis in results.dims if axis not in (*axes, *inner)), *axes]
        view.check(axes)
        self.view, self.quantities, self.present = view, quantities, present
        varying = [axis for axis in axes if results.sizes[axis] > 1]
        self.results = results.assign_coords({axis: results[axis] for axis in varying})  # numbers the unnamed
        others = [axis for axis in varying if axis != view.col]
        if has_lines and (hue is None or hue == view.col or (view.axes and hue not in varying)):
            hue = others[-1] if others else None
        self.hue = view.hue or hue
        self.fixed = [axis for axis in axes if axis not in varying and axis != self.hue]
        split = [
            *(axis for axis in others if axis != self.hue),
            *(axis for axis in varying if axis == view.col),
        ]
        # The caller's one Axes takes every line of the first quantity. Markers tell the other axes apart.
        self.marked = [axis for axis in split if axis != view.col] if len(view.axes) == 1 else []
        self.split = [axis for axis in split if axis not in self.marked]
        self._check_lines()
        self.figure, self.panels = self._lay_out(list(quantities)[: 1 if len(view.axes) == 1 else None], size)

    def _count(self, axes: Iterable[str | None]) -> int:
        return math.prod(self.results.sizes[axis] for axis in axes if axis)

    def _check_lines(self) -> None:
        if self._count(self.marked) > len(MARKERS):
            raise ValueError(
                f"one Axes cannot show every {' and '.join(self.marked)} apart; "
                "choose some with .sel(), or leave out ax"
            )

    def _lay_out(self, names: list[str], size: tuple[float, float]) -> tuple[Figure, list[Panel]]:
        total, grid = self._count(self.split), list(self.view.axes)
        chosen: Iterable[xr.Dataset] = style.selections(self.results, [*self.fixed, *self.split])
        across = self._count(self.split[-1:])
        if self.present and not self.view.col and 0 < self.results[self.present].mean() < 1:
            chosen = [cell for cell in chosen if cell[self.present].any()]
            total = across = len(chosen)
        most = total if grid else style.MOST_PANELS // len(names)
        cells = list(islice(chosen, most))
        pairs = [(cell, name) for cell in cells for name in names]
        self.columns = min(across, 6 if self.view.col else 4)
        if len(names) > 1 and self.view.col:  # the caller's columns, and a row for each quantity
            rows = [cells[start : start + self.columns] for start in range(0, len(cells), self.columns)]
            pairs = [(cell, name) for row in rows for name in names for cell in row]
        elif len(names) > 1:
            self.columns = len(names)
        if not grid:
            figure, grid = style.new_grid(len(pairs), self.columns, size, sharey=len(names) == 1)
            title = label(cells[0], self.fixed) + style.first_of(len(pairs), total * len(names))
            title = textwrap.fill(title.strip(), int(1.1 * _LETTERS_AN_INCH * figure.get_figwidth()))
            style.as_text([figure.suptitle(title)] if title else [])
        elif len(grid) != len(pairs):
            raise ValueError(
                f"this plot has {len(pairs)} panels, and ax gives {len(grid)}; "
                f"give {len(pairs)} Axes, or one and no col"
            )
        for ax, (cell, _) in zip(grid, pairs, strict=True):
            if title := label(cell, [*(self.fixed if self.view.axes else ()), *self.split]):
                inches = ax.get_position().width * ax.figure.bbox.width / ax.figure.dpi
                ax.set_title(textwrap.fill(title, max(int(1.3 * _LETTERS_AN_INCH * inches), 20)))
        panels = [Panel(ax, *pair) for ax, pair in zip(grid, pairs, strict=True)]
        return grid[0].figure.figure, panels  # the second step leaves a subfigure

    def lines(self, results: xr.Dataset) -> Iterator[tuple[xr.Dataset, Look]]:
        """The selections within a panel, each with its colour and marker."""
        whole = [(results, {"color": colour(0), "marker": MARKERS[0]})]
        for part, look in style.coloured(results, self.hue) if self.hue else whole:
            for cell, marker in zip(style.selections(part, self.marked), cycle(MARKERS)):
                yield cell, look | ({"marker": marker} if self.marked else {})

    def needs_markers(self) -> bool:
        """Whether colour alone would confuse two lines."""
        looks = [look for _, look in self.lines(self.panels[0].results)]
        return any(are_alike(*pair) for pair in combinations(looks, 2))

    def finish(self, x_label: str, keys: Sequence[Artist] = (), *, markers: bool = True) -> Figure:
        """Labels the edges, and adds a legend of the colours and these further keys."""
        is_own = not self.view.axes
        for place, (ax, _, name) in enumerate(self.panels):
            if not is_own or place + self.columns >= len(self.panels):
                ax.set_xlabel(x_label)
            if not is_own or place % self.columns == 0 or self.panels[place - 1].quantity != name:
                ax.set_ylabel(self.quantities[name])
        style.settle(panel.ax for panel in self.panels)
        if handles := [*self._value_keys(markers), *keys]:
            self._legend(handles)
        return self.figure

    def _value_keys(self, markers: bool) -> list[Artist]:
        first, keys = self.panels[0].results, []
        if self.hue and self.hue in first.coords:
            keys = style.value_keys(first, self.hue, markers=markers and not self.marked)
        cells = style.selections(first, self.marked) if self.marked else ()
        look: dict[str, Any] = {"linestyle": "none"}
        marks = [
            style.key(label(c, self.marked), marker=m, **look) for c, m in zip(cells, MARKERS, strict=False)
        ]
        return [*keys[:: math.ceil(len(keys) / MOST_LINES) or 1], *marks]

    def _legend(self, handles: list[Artist]) -> None:
        if self.view.axes:
            style.legend(self.panels[0].ax, handles)
            return
        letters = 6 + max(len(str(handle.get_label())) for handle in handles)
        columns = max(int(self.figure.get_figwidth() * _LETTERS_AN_INCH * 1.2 / letters), 1)
        rows = math.ceil(len(handles) / columns)
        self.figure.set_figheight(self.figure.get_figheight() + 0.2 * max(rows - 2, 0))
        style.legend(self.figure, handles, math.ceil(len(handles) / rows))
