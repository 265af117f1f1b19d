"""Errors and bounds against the number of training points."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gpexp.plots import style
from gpexp.plots.facets import Facets, View, need, with_dimensions
from gpexp.plots.looks import Look, colour, ink
from gpexp.plots.statistics import DRAWS, mean
from gpexp.plots.style import SIZE_LABEL, key

_FEW_SIZES = 10  # each is marked
# Where colours tell curves apart, dashes tell their variables apart: the label, dashes and relative width.
_LINES = {
    "generalization_error": ("generalization error", "-", 1),
    "generalization_lower_bound": ("bound", "-.", 0.7),
    "training_upper_bound": ("training bound", (0, (5, 1.5, 1, 1.5, 1, 1.5)), 0.5),
    "training_error": ("training error", "--", 1),
    "held_out_error": ("held-out error", (0, (1, 3)), 1),
}
_FURTHER_LINES = {
    "design_generalization_lower_bound": ("lower bound for this design", "-.", 0.7),
    "design_training_upper_bound": ("training bound for this design", "--", 0.7),
    "region_generalization_lower_bound": ("lower bound for the region", ":", 1),
    "region_training_upper_bound": ("training bound for the region", (0, (1, 3)), 1),
    "lower_continuous_approximation": ("approximation: lower continuous", "--", 0.7),
    "upper_continuous_approximation": ("approximation: upper continuous", ":", 1),
    "eigenvalue_approximation": ("approximation: by eigenvalues", "--", 0.7),
    "pointwise_approximation": ("approximation: point by point", ":", 1),
    "generalization_upper_bound": ("upper bound", (0, (5, 3)), 0.5),
}
_WRONG_MODEL_LINES = {
    name: (_LINES | _FURTHER_LINES)[name]
    for name in ("generalization_error", "eigenvalue_approximation", "pointwise_approximation")
}


def _quantity(results: xr.Dataset) -> str:
    is_wrong = (
        any(str(name).startswith("true_") for name in results.attrs) or "pointwise_approximation" in results
    )
    return "mean squared error" if is_wrong else "mean Bayes error"


def over_sizes(results: xr.Dataset) -> xr.Dataset:
    need(results, "n")
    return with_dimensions(results, ["n"]).sortby("n")


def scale(ax: Axes, sizes: Any) -> None:
    if sizes.min() > 0:
        ax.set_xscale("log")
    else:  # the bounds exist for no points at all
        ax.set_xscale("symlog", linthresh=1)
    ax.set_yscale("log")


def marking(facets: Facets) -> Look:
    """To add to the look of a curve: markers on few sizes, and at intervals where colours are alike."""
    if facets.results.sizes["n"] < _FEW_SIZES:
        return {}
    return {"markevery": 0.15} if facets.needs_markers() else {"marker": None}


def _lines(results: xr.Dataset, tables: Sequence[dict[str, Any]]) -> dict[str, Look]:
    """From the first table of which it has any variable; failing that, whatever it has."""
    dashes = ("-", "--", "-.", ":")
    own = {
        str(name): (values.attrs.get("long_name", name), dashes[place % len(dashes)], 1)
        for place, (name, values) in enumerate(results.items())
        if "n" in values.dims and values.dtype.kind == "f"
    }
    for table in (*tables, own):
        if found := {name: line for name, line in table.items() if name in results}:
            upper, lower = "training_upper_bound", "generalization_lower_bound"
            if upper in found and lower in found and results[upper].equals(results[lower]):
                del found[upper]
            return {
                name: {"label": text, "linestyle": dashes, "linewidth": style.width(factor)}
                for name, (text, dashes, factor) in found.items()
            }
    raise ValueError("the dataset has no errors or bounds over n to plot")


def compared(results: xr.Dataset, view: View, axes: Sequence[str] = (), hue: str | None = None) -> Figure:
    """The mean errors of several curves, and their bounds."""
    results = over_sizes(results)
    is_wrong = {"generalization_error", "pointwise_approximation"} <= {*results}
    lines = _lines(results, [_WRONG_MODEL_LINES if is_wrong else _LINES, _FURTHER_LINES])
    is_usual = lines.keys() <= {*_LINES, *_FURTHER_LINES}
    means = xr.Dataset({name: mean(results[name]) for name in lines})
    quantities = {"": _quantity(results) if is_usual else ""}
    facets = Facets(means, view, axes=axes, inner=["n"], hue=hue, quantities=quantities)
    marks = marking(facets)
    for ax, panel, _ in facets.panels:
        for cell, look in facets.lines(panel):
            for name, line in lines.items():
                ax.plot(cell.n.values, cell[name].values, **look | marks | line)
        scale(ax, results.n.values)
    keys = [key(line.pop("label"), **line) for line in lines.values()]
    return facets.finish(SIZE_LABEL, keys, markers="marker" not in marks)


def one_panel(results: xr.Dataset, view: View) -> tuple[Facets, Axes]:
    """Titled with the model, and with the bounds and approximations drawn."""
    facets = Facets(
        results,
        view,
        axes=[],
        inner=[str(axis) for axis in results.dims],
        hue=None,
        quantities={"": _quantity(results)},
        size=(6.4, 3.8),
    )
    ax, marker = facets.panels[0].ax, "." if results.sizes["n"] < _FEW_SIZES else None
    for name, look in style.predictions(results).items():
        ax.plot(results.n, results[name], marker=marker, **look)
    scale(ax, results.n.values)
    _title(ax, results)
    return facets, ax


def _title(ax: Axes, results: xr.Dataset) -> None:
    forms = {"kernel": "{}", "noise_variance": "σ² = {:g}", "dimension": "D = {}"}
    parts = [form.format(results.attrs[name]) for name, form in forms.items() if name in results.attrs]
    ax.set_title(", ".join(parts), wrap=True)


def curve(results: xr.Dataset, view: View) -> Figure:
    """All that is known of one curve; or, if several have been joined along new dimensions, their means."""
    results = over_sizes(results)
    if set(results.dims) - {"n", *DRAWS}:
        return compared(results, view)
    facets, ax = one_panel(results, view)
    earlier = len(ax.lines) - len(style.predictions(results))  # the caller's own
    marker, bands = "." if results.sizes["n"] < 60 else None, list[Artist]()
    if "generalization_error" in results:
        errors = results.generalization_error
        ax.plot(results.n, mean(errors), color=ink(), label="generalization error", marker=marker)
        if errors.size > results.sizes["n"]:
            low, high = np.quantile(
                errors.transpose(..., "n").values.reshape(-1, len(results.n)), [0.025, 0.975], 0
            )
            text = "central 95% of training sets"
            bands = [ax.fill_between(results.n, low, high, color=ink(), alpha=0.12, linewidth=0, label=text)]
    if "held_out_error" in results:
        ax.plot(
            results.n, mean(results.held_out_error), color=colour(0), label="held-out error", marker=marker
        )
    if "training_error" in results:
        ax.plot(results.n, mean(results.training_error), color="grey", label="training error", marker=marker)
    if len(ax.lines) == earlier:
        lines = _lines(results, [_LINES | _FURTHER_LINES])
        for place, (name, line) in enumerate(lines.items()):
            ax.plot(results.n, mean(results[name]), color=colour(place), marker=marker, **line)
        if not lines.keys() <= {*_LINES, *_FURTHER_LINES}:
            facets.quantities[""] = ""
    elif {"training_upper_bound", "generalization_lower_bound"} <= {*results} and (
        results.training_upper_bound != results.generalization_lower_bound
    ).any():
        text = "proved bound on the training error"
        ax.plot(results.n, results.training_upper_bound, color=colour(2), linestyle="-.", label=text)
    return facets.finish(SIZE_LABEL, [*ax.lines[earlier:], *bands])


def pointwise(results: xr.Dataset, view: View) -> Figure:
    """The error at each point, for a few sizes."""
    need(results, "n", "point")
    results = with_dimensions(results, ["n", "point"])
    sizes = results.n.values
    if len(sizes) > _FEW_SIZES:
        results = results.isel(n=spread_sizes(sizes, 6))
    quantities = {"pointwise_error": "Bayes error"}
    facets = Facets(results, view, axes=["n"], inner=["point"], hue="n", quantities=quantities, size=(4, 3.4))
    marks = {"markevery": max(results.sizes["point"] // 12, 1)}
    for ax, panel, name in facets.panels:
        for cell, look in facets.lines(panel):
            ax.semilogy(cell.point, cell[name], **look | marks)
        ax.locator_params(axis="x", integer=True)
    return facets.finish("test point")


def spread_sizes(sizes: Any, count: int) -> Any:
    """The places of a few sizes, evenly spaced in the logarithm."""
    wanted = np.geomspace(sizes.min(), sizes.max(), count)
    return np.unique(np.abs(np.log(sizes[:, None] / wanted)).argmin(0))
