"""A table of simultaneous tests: each contrast's interval, beside 0."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gpexp.plots import style
from gpexp.plots.looks import colour, ink

COLUMNS = {"estimate", "lower", "upper"}
_MOST_NAMED, _ROW_HEIGHT = 200, 0.2  # rows, and inches


def intervals(table: pd.DataFrame, given: Sequence[Axes]) -> Figure:
    if not len(table):
        raise ValueError("there is nothing to plot: the table has no rows")
    if len(given) > 1:
        raise ValueError(f"a table of tests has one panel, and ax has {len(given)}")
    (ax,) = given or style.new_grid(1, 1, (6.4, 1 + _ROW_HEIGHT * min(len(table), _MOST_NAMED)))[1]
    values = table[["estimate", "lower", "upper"]].to_numpy(float).T
    shown = np.append(values[np.isfinite(values)], 0)
    edges = shown.min() - 0.05 * np.ptp(shown), shown.max() + 0.05 * np.ptp(shown)
    estimate, lower, upper = values.clip(*edges)  # an interval with one end runs off the panel
    rows, is_clear, keys = np.arange(len(table)), (lower > 0) | (upper < 0), []
    for own, text, shade, fill in (
        (is_clear, "excludes 0", colour(0), "full"),
        (~is_clear, "includes 0", ink(), "none"),
    ):
        ax.hlines(rows[own], lower[own], upper[own], color=shade)
        ax.plot(estimate[own], rows[own], "o", color=shade, fillstyle=fill)
        keys += [style.key(text, color=shade, marker="o", fillstyle=fill)] * bool(own.any())
    ax.axvline(0, color=ink(), linestyle=":", linewidth=style.width(0.7))
    style.name_ticks(ax.yaxis, map(str, table.index if len(table) <= _MOST_NAMED else ()))
    level = f"{100 * table.attrs['level']:g}% " if "level" in table.attrs else ""
    ax.set(xlim=edges, ylim=(len(table) - 0.5, -0.5), xlabel=f"estimate, with simultaneous {level}intervals")
    style.settle([ax])
    figure = ax.get_figure(root=True)
    assert isinstance(figure, Figure)
    style.legend(ax if given else figure, keys)
    return figure
