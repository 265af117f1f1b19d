"""Any variable against any axis or variable: the plot of an experiment, and of `gpexp.plot(x=, y=)`."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from gpexp.plots import style
from gpexp.plots.curves import spread_sizes
from gpexp.plots.facets import Facets, View, with_dimensions
from gpexp.plots.names import value_of
from gpexp.plots.statistics import margin, of_each_repeat, repeats_of
from gpexp.studies.common.keys import suggest

# What a built-in study is about, and which of its axes is usually compared.
_MAIN = ("generalization_error", "mse", "probability_error", "error_rate", "log_evidence")
_COMPARED = ("estimator", "classifier", "design", "kernel")
_MOST_QUANTITIES = 4
_MANY, _FEW = 10, 4  # of an axis with more values, and which the caller does not name, so many are shown
_WIDE = 30  # a range of this ratio gets a logarithmic scale
_LETTERS = 36  # in a line of a label


def against(
    results: xr.Dataset, view: View, x: str | None = None, y: str | Sequence[str] | None = None
) -> Figure:
    """Means over the repeats, with 95% intervals."""
    names = [y] if isinstance(y, str) else list(y or _usual_quantities(results, x))
    for role, name in [*(("y", name) for name in names), *[("x", x)] * bool(x)]:
        _check(results, role, name)
    if not names:
        figure, (ax,) = style.new_grid(1, 1, (6.4, 1))
        ax.set_axis_off()
        ax.set_title("There are no numbers to draw.")
        return figure
    is_axis = x is None or x in results.dims or (x in results.coords and not results[x].ndim)
    data = xr.Dataset({name: of_each_repeat(results, name) for name in names if name not in results.coords})
    if x and not is_axis:
        data = data.drop_vars(x, errors="ignore").assign(
            {x: of_each_repeat(results, x).reset_coords(drop=True)}
        )
    elif x and x in results.dims and x not in data.dims:
        raise ValueError(
            f"{names[0]} does not vary with {x}; its axes are {', '.join(map(str, data.dims)) or 'none'}"
        )
    over = [name for name in repeats_of(results) if name in data.dims and name not in (x, view.hue, view.col)]
    along = x if x and is_axis else _usual_axis(data, [*over, view.hue, view.col])
    along, over = along or "repeat", [name for name in over if along or name != "repeat"]
    data = _thinned(with_dimensions(data, [along]), [along, *over, view.hue, view.col])
    data = data.assign_coords({along: data[along]})
    data = data.sortby(along) if _is_numeric(data[along]) else data
    return _draw(data, view, along if is_axis else str(x), names, along, over)


def _check(results: xr.Dataset, role: str, name: Any) -> None:
    if not isinstance(name, str):
        raise TypeError(f"{role} must be a name, not {name!r}")
    choices = [str(key) for key, values in results.items() if values.dtype.kind in "biuf"]
    if role == "x":
        choices += dict.fromkeys(map(str, (*results.dims, *results.coords)))
    if name not in choices:
        raise ValueError(
            f"{role}={name!r} is not among the numbers of this dataset; {suggest(name, choices)}"
        )


def _usual_quantities(results: xr.Dataset, x: str | None) -> list[str]:
    """A built-in study's main one; or the first few that can share the axes of the first."""
    names = [
        str(name)
        for name, values in results.items()
        if values.dtype.kind in "biuf" and name != x and (x not in results.dims or x in values.dims)
    ]
    if "repeat" not in results.coords and (main := [name for name in _MAIN if name in names]):
        return main[:1]
    names.sort(key=lambda name: "repeat" not in results[name].dims)
    return [name for name in names if {*results[name].dims} <= {*results[names[0]].dims}][:_MOST_QUANTITIES]


def _usual_axis(data: xr.Dataset, taken: Sequence[str | None]) -> str | None:
    """The samples, if they vary; or else the numbers with the most values, and of those the last."""
    free = [str(name) for name, size in data.sizes.items() if size > 1 and name not in taken]
    return max(
        free[::-1],
        key=lambda name: (_is_numeric(data[name]), name == "samples", data.sizes[name]),
        default=None,
    )


def _thinned(data: xr.Dataset, spared: Sequence[str | None]) -> xr.Dataset:
    for name, size in data.sizes.items():
        if size > _MANY and name not in spared and _is_numeric(values := data[name]):
            evenly = np.linspace(0, size - 1, _FEW).round().astype(int)
            data = data.assign_coords({name: values})
            data = data.isel({name: spread_sizes(values.values, _FEW) if _is_logarithmic(values) else evenly})
    return data


def _draw(data: xr.Dataset, view: View, x: str, names: list[str], along: str, over: list[str]) -> Figure:
    finite = data.astype(float).map(lambda values: values.where(np.isfinite(values)))
    means = finite.mean(over)
    for name in names:
        means[f"{name} ±"] = margin(finite[name], [each for each in over if each in finite[name].dims])
    varying = [str(name) for name, size in means.sizes.items() if size > 1 and name != along]
    hue = next((name for name in (*_COMPARED, *varying[::-1]) if name in varying and name != view.col), None)
    axes = [
        str(name) for name in means.coords if name != along and (name in means.dims or not means[name].ndim)
    ]
    quantities = {name: _title(data[name], name) for name in names}
    axes = [name for name in axes if name in means.dims or name not in ("seed", "repeat")]
    facets = Facets(means, view, axes=axes, inner=[along], hue=hue, quantities=quantities, size=(3.3, 2.7))
    is_number, is_long = _is_numeric(means[x]), means.sizes[along] > _MANY
    is_joined = is_number and _is_numeric(means[along]) and along != "repeat"
    marks: dict[str, Any] = {} if is_joined else {"linestyle": "none"}
    marks |= {"markevery": 0.15} if is_joined and is_long else {}
    for ax, panel, name in facets.panels:
        for cell, look in facets.lines(panel):
            arrays = (each.values for each in xr.broadcast(cell[x], cell[name], cell[f"{name} ±"]))
            across, centre, half = map(np.atleast_1d, arrays)
            across = across if is_number else np.arange(len(across))
            ax.plot(across, centre, **look | marks)
            if is_joined and is_long:
                ax.fill_between(
                    across, centre - half, centre + half, color=look["color"], alpha=0.15, linewidth=0
                )
            else:
                ax.vlines(
                    across,
                    centre - half,
                    centre + half,
                    color=look["color"],
                    alpha=0.5,
                    linewidth=style.width(0.7),
                )
        if not is_number:
            ticks = (value_of(x, value) for value in means[x].values.tolist())
            style.name_ticks(ax.xaxis, ticks, rotation=30, ha="right", rotation_mode="anchor")
            ax.set_xlim(-0.5, means.sizes[x] - 0.5)
        elif _is_logarithmic(means[x]) if x == along else _is_wide(means[x]):
            ax.set_xscale("log")
        if _is_wide(means[name]):
            ax.set_yscale("log")
    has_bars = any(means[f"{name} ±"].notnull().any() for name in names)
    keys = [style.key("95% interval of the mean", linestyle="none", marker="|", markersize=10)] * has_bars
    return facets.finish(_title(data[x], x), keys)


def _title(values: xr.DataArray, name: str) -> str:
    units = f" ({values.attrs['units']})" if "units" in values.attrs else ""
    return textwrap.fill(f"{values.attrs.get('long_name', name)}{units}", _LETTERS)


def _is_numeric(values: xr.DataArray) -> bool:
    """An axis that reaches infinity is drawn as names are."""
    return values.dtype.kind in "iuf" and not (values.name in values.dims and np.isinf(values).any())


def _is_wide(values: xr.DataArray) -> bool:
    return bool(0 < _WIDE * values.min() < values.max())


def _is_logarithmic(axis: xr.DataArray) -> bool:
    """Sizes, or values that are spaced more evenly in their logarithm."""
    values = np.unique(axis)
    if len(values) < 3 or values[0] <= 0 or axis.name == "n":
        return _is_wide(axis) or (axis.name == "n" and values[0] > 0 and values[-1] > _FEW * values[0])
    linear, logarithmic = (np.diff(each) / np.ptp(each) for each in (values, np.log(values)))
    return bool(logarithmic.std() < linear.std())
