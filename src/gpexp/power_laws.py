"""The exponent of a power law, fitted to the mean of a result."""

from __future__ import annotations

from typing import Any

import numpy as np
import xarray as xr

from gpexp import checks
from gpexp.plots.statistics import margin, of_each_repeat, repeats_of, standard_error


def exponent(
    results: xr.Dataset | xr.DataArray, y: str | None = None, *, level: float = 0.95, **along: Any
) -> xr.Dataset:
    """The slope of the logarithm of a mean error against log n, with an interval over the draws.

    It is the least-squares line, with each part of the range of log n weighted alike, however many sizes
    lie in it. The interval is for the slope of the true mean over that range. It allows for a draw's
    errors at different sizes being correlated, and says nothing of whether they follow a power law.

    Parameters
    ----------
    results : xarray.Dataset or DataArray
        A study, an experiment or a learning curve, or a slice of one. Seeds, draws, trials, folds and
        repeats are averaged over, without those that are NaN.
    y : str, optional
        The variable of a dataset. By default `generalization_error`, or `mse`, or the only one there is.
    level : float
        The coverage of the interval, between 0 and 1.
    along : slice or sequence
        One keyword, which names the axis and chooses two or more of its values: ``n=slice(100, None)``
        or ``samples=[256, 1024, 4096]``. By default, all of `n`, or else of `samples`.

    Returns
    -------
    xarray.Dataset
        `exponent`, its `standard_error`, `interval_low` and `interval_high`, over the other axes. All are
        NaN where a mean is not positive, and the last three where there is only one draw.

    Examples
    --------
    The error of a Matérn kernel with ν = 1/2 tends to fall as 1/√n.

    >>> import gpexp
    >>> kernel, sizes = gpexp.Matern(0.5), [10, 100, 200, 400]
    >>> curve = gpexp.learning_curve(kernel, 400, sizes=sizes, noise_variance=0.1, draws=10)
    >>> fit = gpexp.exponent(curve, n=slice(100, None))
    >>> round(fit.exponent.item(), 1), bool(fit.interval_high - fit.interval_low < 0.1)
    (-0.6, True)
    """
    checks.chance("level", level)
    values = _variable(results, y)
    if len(along) > 1:
        raise TypeError(
            f"give one axis to fit along, not {' and '.join(along)}; choose on the others with .sel()"
        )
    axis, chosen = next(iter(along.items()), ("n" if "n" in values.dims else "samples", slice(None)))
    if axis not in values.indexes or values[axis].dtype.kind not in "iuf":
        axes = ", ".join(f"{name}=" for name in values.indexes if name not in repeats_of(values))
        raise ValueError(f"there is no axis of numbers called {axis if along else 'n'}; name one of {axes}")
    values = values.sortby(axis).sel({axis: chosen})
    if axis not in values.dims or len(np.unique(values[axis])) < 2 or not 0 < values[axis].min() < np.inf:
        raise ValueError(f"an exponent needs two or more values of {axis}, all positive")
    values, over = values.sortby(axis), repeats_of(values)
    means = values.mean(over)
    means = means.where((means > 0) & np.isfinite(means))
    weights = _weights(values[axis])
    slope = (weights * np.log(means)).sum(axis, skipna=False)
    # To first order the slope is the mean of these, of which each draw has one.
    shares = (values / means - 1).fillna(0) / values.notnull().mean(over)
    effects = (weights * shares).sum(axis).where(values.notnull().any(axis) & slope.notnull())
    half = margin(effects, over, level)
    variables = {
        "exponent": (slope, f"exponent of {axis}"),
        "standard_error": (standard_error(effects, over), "standard error of the exponent"),
        "interval_low": (slope - half, f"lower end of the {100 * level:g}% interval of the exponent"),
        "interval_high": (slope + half, f"upper end of the {100 * level:g}% interval of the exponent"),
    }
    return xr.Dataset(
        {
            name: each.drop_attrs(deep=False).assign_attrs(long_name=text)
            for name, (each, text) in variables.items()
        }
    )


def _variable(results: Any, name: str | None) -> xr.DataArray:
    if isinstance(results, xr.DataArray):
        return results
    if not isinstance(results, xr.Dataset):
        raise TypeError(f"results must be an xarray.Dataset or DataArray, not {type(results).__name__}")
    names = [str(each) for each in results if results[each].dtype.kind in "biuf"]
    name = name or next(
        (each for each in ("generalization_error", "mse", *names[: len(names) == 1]) if each in names), None
    )
    if name not in names:
        raise ValueError(f"y must name the variable to fit: one of {', '.join(names)}")
    return of_each_repeat(results, name)


def _weights(axis: xr.DataArray) -> xr.DataArray:
    """By which the slope follows from the values."""
    x = np.log(axis.values.astype(float))
    widths = np.gradient(x)
    x = x - (widths * x).sum() / widths.sum()
    return xr.DataArray(widths * x / (widths * x**2).sum(), dims=axis.dims)
