"""Dataset → table."""

import numpy as np
import pandas as pd
import xarray as xr

from gpexp.plots import statistics
from gpexp.plots.statistics import TRIALS

_MOST_SIZES = 30


def learning_curves(results: xr.Dataset) -> pd.DataFrame:
    """Each error's mean and two intervals, and the bounds; a long curve at 1, 2, 5, 10, … and its end."""
    sizes = results.n.values
    if len(sizes) > _MOST_SIZES:
        round_sizes = np.isin(sizes, np.outer([1, 2, 5], 10 ** np.arange(9)))
        results = results.isel(n=round_sizes | (sizes == sizes[-1]))
    columns: dict[str, xr.DataArray] = {}
    for name in ("training", "generalization", "entropic"):
        summary = statistics.over_draws(results[f"{name}_error"])
        columns |= {f"{name}_{part}": values for part, values in summary._asdict().items()}
    for name in ("training_upper_bound", "generalization_lower_bound", "entropic_upper_bound"):
        columns[name] = results[name]
    columns["generalization_over_bound"] = columns["generalization_mean"] / results.generalization_lower_bound
    columns["largest_integration_error"] = results.integration_error.max(statistics.DRAWS)
    columns["discretization_error"] = results.discretization_error
    order = ["kernel", "lengthscale", "dimension", "noise_variance", "n"]
    return xr.Dataset(columns).to_dataframe(order).reset_index()


def estimators(results: xr.Dataset) -> pd.DataFrame:
    columns = {
        "exact_log_probability": results.exact_log_probability,
        "mean_log_probability": results.log_probability.mean(TRIALS),
        "failure_rate": results.failure_rate,
        "mse": results.mse,
        "predicted_mse": results.predicted_mse,
        "rmse": np.sqrt(results.mse),
        "rms_standard_error": np.sqrt((results.standard_error**2).mean(TRIALS)),
        "coverage": statistics.coverage(results),
        "mean_cpu_seconds": results.cpu_seconds.mean(TRIALS),
    }
    return xr.Dataset(columns).to_dataframe(["problem", "dimension", "estimator", "samples"]).reset_index()
