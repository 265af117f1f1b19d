"""What a worker computes for an orthant cell."""

import math
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from gpexp.checks import AccuracyWarning
from gpexp.orthant.api import box_probability
from gpexp.streams import trial_stream
from gpexp.studies.common.clock import cpu_time
from gpexp.studies.orthant import contracts, problem_axis


def repeat(cell: Mapping[str, Any], trial: int) -> dict[str, Any]:
    box, samples = problem_axis.arguments(cell), cell["samples"]
    rng = trial_stream(seed=cell["seed"], dimension=cell["dimension"], trial=trial)
    if own := cell.get("custom", {}).get("estimator"):
        arguments, start = contracts.arguments_of(box), cpu_time()
        estimate = contracts.estimate_from(own["function"](*arguments, samples, rng))
    elif cell["estimator"] == "reference":
        # No other cell has this stream, so the reference's error is independent of all that it judges.
        rng, start = trial_stream(seed=0, dimension=0, trial=trial), cpu_time()
        estimate = box_probability(**box, samples=samples, seed=rng)
        if estimate.status == "failed":
            raise ValueError(f"{estimate.message}; give the problem its log_probability")
    else:
        with warnings.catch_warnings(action="ignore", category=AccuracyWarning):  # the status is stored
            start = cpu_time()
            estimate = box_probability(**box, method=cell["estimator"], samples=samples, seed=rng)
    return {
        "log_probability": estimate.log_probability,
        "standard_error": estimate.standard_error,
        "status": estimate.status,
        "cpu_seconds": cpu_time() - start,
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
