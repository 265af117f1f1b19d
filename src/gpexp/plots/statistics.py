"""Summaries over seeds and repeats, which figures and tables share."""

from collections.abc import Sequence
from typing import NamedTuple

import xarray as xr

DRAWS, TRIALS = ("seed", "draw"), ("seed", "trial")
REPEATS = ("seed", "draw", "trial", "fold", "repeat")


class Summary(NamedTuple):
    """The paper's "95% confidence interval" may mean either of these two."""

    mean: xr.DataArray
    mean_low: xr.DataArray  # the 95% confidence interval of the mean
    mean_high: xr.DataArray
    spread_low: xr.DataArray  # the central 95% of the draws
    spread_high: xr.DataArray


def repeats_of(results: xr.Dataset | xr.DataArray) -> list[str]:
    """Beside an experiment's `repeat`, a `fold` may be any of the user's axes."""
    return [
        name
        for name in (("seed", "repeat") if "repeat" in results.coords else REPEATS)
        if name in results.dims
    ]


def mean(values: xr.DataArray) -> xr.DataArray:
    return values.mean(repeats_of(values))


def standard_error(values: xr.DataArray, over: Sequence[str]) -> xr.DataArray:
    """Of the mean of those that are not NaN. It is NaN where there are fewer than two."""
    count = values.count(over)
    return (((values - values.mean(over)) ** 2).mean(over) / (count - 1).where(count > 1)) ** 0.5


def margin(values: xr.DataArray, over: Sequence[str], level: float = 0.95) -> xr.DataArray:
    """Half the width of Student's interval for the mean."""
    from scipy.special import stdtrit  # slow to import, and most figures need no interval

    return standard_error(values, over) * stdtrit(values.count(over) - 1.0, (1 + level) / 2)


def over_draws(errors: xr.DataArray) -> Summary:
    centre, half = errors.mean(DRAWS), margin(errors, DRAWS)
    low, high = errors.quantile([0.025, 0.975], DRAWS, skipna=False).drop_vars("quantile")
    return Summary(centre, centre - half, centre + half, low, high)


def of_each_repeat(results: xr.Dataset, name: str) -> xr.DataArray:
    """That variable. A study's `mse` is the mean of one that it does not store."""
    if name == "mse" and {"log_probability", "exact_log_probability"} <= {*results}:
        squares = (results.log_probability - results.exact_log_probability) ** 2
        return squares.drop_attrs(deep=False).assign_attrs(long_name="mean squared error of log P")
    return results[name]
