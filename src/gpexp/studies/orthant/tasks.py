"""What a worker computes for an orthant cell."""

import math
import time
import warnings
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from gpexp.checks import AccuracyWarning
from gpexp.orthant import problems
from gpexp.orthant.api import box_probability, orthant_probability
from gpexp.streams import trial_stream
from gpexp.studies.orthant import contracts, problem_axis


def repeat(cell: Mapping[str, Any], trial: int) -> dict[str, Any]:
    box, samples = problem_axis.arguments(cell), cell["samples"]
    rng = trial_stream(seed=cell["seed"], dimension=cell["dimension"], trial=trial)
    if own := cell.get("custom", {}).get("estimator"):
        arguments, start = contracts.arguments_of(box), time.thread_time()
        estimate = contracts.estimate_from(own["function"](*arguments, samples, rng))
    elif cell["estimator"] == "reference":
        # No other cell has this stream, so the reference's error is independent of all that it judges.
        rng, start = trial_stream(seed=0, dimension=0, trial=trial), time.thread_time()
        estimate = box_probability(**box, samples=samples, seed=rng)
        if estimate.status == "failed":
            raise ValueError(f"{estimate.message}; give the problem its log_probability")
    else:
        with warnings.catch_warnings(action="ignore", category=AccuracyWarning):  # the status is stored
            _warm_up(cell["estimator"])
            start = time.thread_time()
            estimate = box_probability(**box, method=cell["estimator"], samples=samples, seed=rng)
    return {
        "log_probability": estimate.log_probability,
        "standard_error": estimate.standard_error,
        "status": estimate.status,
        "cpu_seconds": time.thread_time() - start,
    }


def once(cell: Mapping[str, Any]) -> dict[str, Any]:
    """The exact answer, and the slides' formula for the MSE where they give one."""
    exact = problem_axis.log_probabilities(cell)
    with np.errstate(over="ignore"):
        odds_against = {
            "monte_carlo": np.expm1(-exact[-1]),  # (1 − P)/P
            "integ": np.expm1(-np.diff(exact, prepend=0)).sum(),  # Σ (1 − Pᵢ)/Pᵢ
        }
    predicted = odds_against.get(cell["estimator"], math.nan) / cell["samples"]
    return {"exact_log_probability": exact[-1], "reference_error": 0.0, "predicted_mse": predicted}


@cache
def _warm_up(estimator: str) -> None:
    """Keeps the cost of importing an estimator out of its first trial's time."""
    orthant_probability(problems.covariance("up_down", 12), method=estimator, samples=256, seed=0)
    if estimator == "auto":
        orthant_probability(problems.covariance("random_walk", 12), mean=-1)
