"""The MSE and the failure rate of each estimator, over seeds and trials."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np


def against(cell: Mapping[str, Any], reference: Mapping[str, np.ndarray]) -> dict[str, float]:
    """What a cell without an exact answer takes from the trials of its reference run.

    Their error is the larger of what they report and what their scatter shows. Where they agree far better
    than they report, as quadrature does, they share one error, which averaging does not reduce.
    """
    logs = reference["log_probability"]
    ratios = np.exp(logs - logs.max())
    log_p = min(logs.max() + math.log(ratios.mean()), 0)
    scatter, reported = (
        ratios.std(ddof=1) / ratios.mean(),
        math.sqrt(np.mean(reference["standard_error"] ** 2)),
    )
    error = reported if scatter < reported / 4 else max(scatter, reported) / math.sqrt(len(logs))
    found = {"exact_log_probability": log_p, "reference_error": error}
    if cell["estimator"] == "monte_carlo":
        with np.errstate(over="ignore"):
            found["predicted_mse"] = np.expm1(-log_p) / cell["samples"]
    return found


def tally(cell: Mapping[str, np.ndarray]) -> dict[str, float]:
    failed = cell["status"] == "failed"
    errors = cell["log_probability"][~failed] - cell["exact_log_probability"]
    return {"trials": len(failed), "failures": failed.sum(), "squared_error": float(errors @ errors)}


def scores(trials: np.ndarray, failures: np.ndarray, squared_error: np.ndarray) -> dict[str, np.ndarray]:
    with np.errstate(invalid="ignore"):  # NaN where every trial failed
        return {"mse": squared_error / (trials - failures), "failure_rate": failures / trials}
