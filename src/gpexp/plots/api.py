"""Any dataset of gpexp's → its figure."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Sequence
from importlib import import_module

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gpexp.plots import curves, intervals, planning
from gpexp.plots.against import against
from gpexp.plots.facets import View
from gpexp.studies.experiment import SECTIONS, definition


def plot(
    dataset: xr.Dataset | pd.DataFrame,
    *,
    x: str | None = None,
    y: str | Sequence[str] | None = None,
    hue: str | None = None,
    col: str | None = None,
    ax: Axes | Sequence[Axes] | None = None,
) -> Figure:
    """Draw a study, a learning curve, a sample-size plan or a table of tests.

    The figure follows matplotlib's current style, and changes no setting. A value's colour depends on that
    value alone, so it is the same in every figure.

    Parameters
    ----------
    dataset : xarray.Dataset or pandas.DataFrame
        A study file from `open_results`; or what `learning_curve`, `bayes_errors`, `pointwise_error`,
        `error_bounds`, `error_approximations`, `design_bounds`, `learning_curve_from_pilot`,
        `sample_size_from_pilot` or `next_points` returns. It may be a slice made with ``sel``, or several
        curves joined by ``xarray.concat`` along a new dimension. Or rows of the table from `simultaneous`,
        which takes only `ax`.
    x : str, optional
        An axis, such as "noise_variance", or a variable, such as "cpu_seconds". With `x` or `y`, any dataset
        is drawn as means over its repeats, with 95% intervals; so is an experiment without them. By default,
        the axis of numbers that has the most values. Of another with more than ten, four are shown.
    y : str or sequence of str, optional
        The variables to draw, each in its own panels. By default a study's main error, or the first four.
    hue : str, optional
        The dimension whose values get a colour each. By default that is the noise variance, the design or
        the estimator, by the kind of study.
    col : str, optional
        The dimension whose values get a column of panels each. Any other dimension of the grid that has
        several values gets further panels, up to 24. Seeds and repeats of any name are averaged over.
    ax : matplotlib Axes, or a sequence of them, optional
        Where to draw, instead of a new figure. One Axes takes all the lines of the plot's first quantity,
        with markers for the dimensions that would have had panels. A sequence needs one for each panel.

    Returns
    -------
    matplotlib.figure.Figure
        That of `ax`, or a new one. Pyplot does not hold a new one, so it needs no closing; to see it in a
        window, pass an `ax` from ``pyplot.subplots``.

    Raises
    ------
    TypeError
        If `dataset` is not a dataset, or `ax` is not made of Axes.
    ValueError
        If the dataset is empty or is none of gpexp's, if `x` or `y` is not in it, if `hue` or `col` is not a
        dimension that it can be split by, or if the panels do not fit `ax`.

    Examples
    --------
    >>> import xarray as xr
    >>> import gpexp
    >>> noises = xr.DataArray([0.1, 1.0], dims="noise_variance")
    >>> curves = [gpexp.learning_curve(gpexp.RBF(), 20, noise_variance=s, draws=5) for s in noises.values]
    >>> figure = gpexp.plot(xr.concat(curves, noises), hue="noise_variance")
    >>> [text.get_text() for text in figure.legends[0].get_texts()]
    ['σ² = 0.1', 'σ² = 1', 'generalization error', 'bound', 'training error']
    >>> figure = gpexp.plot(xr.concat(curves, noises).sel(n=[5, 20]), x="noise_variance", y="training_error")
    >>> [text.get_text() for text in figure.legends[0].get_texts()]
    ['n = 5', 'n = 20', '95% interval of the mean']
    >>> figure.savefig("curves.pdf")  # doctest: +SKIP
    """
    grid = [] if ax is None else list(np.ravel(np.array(ax, dtype=object)))
    if ax is not None and not (grid and all(isinstance(each, Axes) for each in grid)):
        raise TypeError(f"ax must be a matplotlib Axes or a sequence of them, not {ax!r}")
    if isinstance(dataset, pd.DataFrame) and set(dataset) >= intervals.COLUMNS:
        if any((x, y, hue, col)):
            raise ValueError("a table of tests is drawn in one way, and takes no x, y, hue or col")
        return intervals.intervals(dataset, grid)
    if isinstance(dataset, xr.DataArray) and dataset.name is not None:
        dataset = dataset.to_dataset()
    if not isinstance(dataset, xr.Dataset):
        raise TypeError(
            f"dataset must be an xarray.Dataset, not {type(dataset).__name__}; open_results reads a file"
        )
    if empty := [axis for axis, size in dataset.sizes.items() if size == 0]:
        raise ValueError(f"there is nothing to plot: the dataset has no values of {empty[0]}")
    for role, axis in (("hue", hue), ("col", col)):
        if not isinstance(axis, str | None):
            raise TypeError(f"{role} must be the name of one dimension, not {axis!r}")
    settings = json.loads(dataset.attrs.get("settings", "{}"))
    if x is not None or y is not None or "repeat" in dataset.coords or "function" in settings:
        return against(dataset, View(hue, col, grid), x, y)
    return _plotter(dataset, settings)(dataset, View(hue, col, grid))


def _plotter(results: xr.Dataset, settings: Collection[str]) -> Callable[[xr.Dataset, View], Figure]:
    if "overall_estimate" in results:
        return planning.pilot
    if "test_error" in results and "n" in results.coords:
        return planning.pilot_curve
    if "random_design_error" in results and "n" in results.coords:
        return planning.chosen_points
    if "at_least" in results and "target_error" in results.attrs:
        return planning.sample_size
    # A study file does not name its kind. Its axes do, and its settings keep those that a slice has dropped.
    axes, kinds = {*results.coords, *settings}, {name: definition(name) for name in SECTIONS}
    if fitting := [
        name for name, kind in kinds.items() if hasattr(kind, "AXES") and axes >= kind.AXES.keys()
    ]:
        name = max(
            fitting,
            key=lambda name: (len(kinds[name].AXES), len(kinds[name].VARIABLES.keys() & results.keys())),
        )
        return import_module(f"gpexp.studies.{name}.summary").plot
    if settings:  # of a section that has no figure of its own
        return against
    if "pointwise_error" in results and len(results) == 1:
        return curves.pointwise
    if "n" in results.coords:
        return curves.curve
    raise ValueError("the dataset is neither a study of gpexp's nor a curve: give x and y")
