"""The MSE and the failure rate of each estimator, over seeds and trials."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np


def against(reference: Mapping[str, np.ndarray], estimator: str, samples: int) -> dict[str, Any]:
    """What a cell without an exact answer takes from the trials of its reference run.

    Their error is the larger of what they report and what their scatter shows. Where they agree far better
    than they report, as quadrature does, they share one error, which averaging does not reduce. A random
    problem has a run for each trial.
    """
    logs = reference["log_probability"]
    if np.ndim(reference["reference_error"]):
        return {
            "exact_log_probability": ("trial", logs),
            "reference_error": ("trial", reference["standard_error"]),
        }
    ratios = np.exp(logs - logs.max())
    log_p = min(logs.max() + math.log(ratios.mean()), 0)
    scatter, reported = (
        ratios.std(ddof=1) / ratios.mean(),
        math.sqrt(np.mean(reference["standard_error"] ** 2)),
    )
    error = reported if scatter < reported / 4 else max(scatter, reported) / math.sqrt(len(logs))
    found: dict[str, Any] = {"exact_log_probability": log_p, "reference_error": error}
    if estimator == "monte_carlo":
        with np.errstate(over="ignore"):
            found["predicted_mse"] = np.expm1(-log_p) / samples
    return found


def scores(
    log_probability: np.ndarray, exact_log_probability: np.ndarray, status: np.ndarray
) -> dict[str, float]:
    """Each has a row for each seed. The MSE is NaN where every trial failed."""
    failed = status == "failed"
    errors = (log_probability - exact_log_probability.reshape(len(status), -1))[~failed]
    return {"mse": np.mean(errors**2) if errors.size else math.nan, "failure_rate": failed.mean()}
