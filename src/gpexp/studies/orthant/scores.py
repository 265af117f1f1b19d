"""The MSE and the failure rate of each estimator, over seeds and trials."""

from collections.abc import Mapping

import numpy as np


def tally(cell: Mapping[str, np.ndarray]) -> dict[str, float]:
    failed = cell["status"] == "failed"
    errors = cell["log_probability"][~failed] - cell["exact_log_probability"]
    return {"trials": len(failed), "failures": failed.sum(), "squared_error": float(errors @ errors)}


def scores(trials: np.ndarray, failures: np.ndarray, squared_error: np.ndarray) -> dict[str, np.ndarray]:
    with np.errstate(invalid="ignore"):  # NaN where every trial failed
        return {"mse": squared_error / (trials - failures), "failure_rate": failures / trials}
