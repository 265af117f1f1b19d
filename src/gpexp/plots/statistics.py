"""Summaries over seeds and draws, which figures and tables share."""

from typing import NamedTuple

import numpy as np
import xarray as xr

DRAWS, TRIALS = ("seed", "draw"), ("seed", "trial")


class Summary(NamedTuple):
    """The paper's "95% confidence interval" may mean either of these two."""

    mean: xr.DataArray
    mean_low: xr.DataArray  # the 95% confidence interval of the mean
    mean_high: xr.DataArray
    spread_low: xr.DataArray  # the central 95% of the draws
    spread_high: xr.DataArray


def over_draws(errors: xr.DataArray) -> Summary:
    from scipy.special import stdtrit  # slow to import, and most figures need no interval

    count = errors.sizes["seed"] * errors.sizes["draw"]
    mean = errors.mean(DRAWS)
    margin = errors.std(DRAWS) * stdtrit(count - 1, 0.975) / np.sqrt(max(count - 1, 1))
    low, high = errors.quantile([0.025, 0.975], DRAWS, skipna=False).drop_vars("quantile")
    return Summary(mean, mean - margin, mean + margin, low, high)
