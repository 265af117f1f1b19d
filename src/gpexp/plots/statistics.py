"""Summaries over seeds and draws, or seeds and trials, that figures and tables share."""

from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy.special import stdtrit

DRAWS, TRIALS = ("seed", "draw"), ("seed", "trial")


class Summary(NamedTuple):
    """The paper's "95% confidence interval" may mean either of these two."""

    mean: xr.DataArray
    mean_low: xr.DataArray  # the 95% confidence interval of the mean
    mean_high: xr.DataArray
    spread_low: xr.DataArray  # the central 95% of the draws
    spread_high: xr.DataArray


def over_draws(errors: xr.DataArray) -> Summary:
    count = errors.sizes["seed"] * errors.sizes["draw"]
    mean = errors.mean(DRAWS)
    margin = errors.std(DRAWS) * stdtrit(count - 1, 0.975) / np.sqrt(max(count - 1, 1))
    low, high = errors.quantile([0.025, 0.975], DRAWS, skipna=False).drop_vars("quantile")
    return Summary(mean, mean - margin, mean + margin, low, high)


def errors(results: xr.Dataset) -> xr.DataArray:
    """Of log P in each trial; NaN where the trial failed."""
    return results.log_probability - results.exact_log_probability


def coverage(results: xr.Dataset) -> xr.DataArray:
    """The share of the trials with an error bar in which ±2 standard errors hold the exact answer."""
    covered = abs(errors(results)) <= 2 * results.standard_error + 1e-9  # the exact answer is rounded too
    return covered.where(results.standard_error.notnull()).mean(TRIALS)
