"""What a worker computes for an orthant cell."""

import math
import warnings
from functools import lru_cache, partial
from typing import Any

import numpy as np

from gpexp.checks import AccuracyWarning, Array
from gpexp.orthant import problems
from gpexp.orthant.api import box_probability
from gpexp.streams import problem_stream, trial_stream
from gpexp.studies.common.clock import cpu_time
from gpexp.studies.orthant import contracts
from gpexp.studies.orthant.roles import REFERENCE, is_random
from gpexp.studies.roles import Own


def trial(
    problem: str | Own, dimension: int, estimator: str | Own, samples: int, seed: int, trial: int
) -> dict[str, Any]:
    known: dict[str, Any] = {}
    if isinstance(problem, Own) and is_random(problem):
        stream = problem_stream(seed=seed, dimension=dimension, trial=trial)
        box, answer, _ = contracts.problem_of(partial(problem.function, rng=stream), dimension)
        known = {"exact_log_probability": answer, "reference_error": 0.0}
    else:
        box = _own(problem, dimension).box if isinstance(problem, Own) else _built_in(problem, dimension)
    # No other cell has the reference's stream, so its error is independent of all that it judges.
    rng = trial_stream(seed=seed, dimension=0 if estimator == REFERENCE else dimension, trial=trial)
    if isinstance(estimator, Own):
        run = contracts.prepared(estimator.function, box, samples, rng)
    else:
        method = box_probability if estimator == REFERENCE else partial(_quietly, method=estimator)
        run = partial(method, **box, samples=samples, seed=rng)
    start, returned = cpu_time(), run()
    seconds = cpu_time() - start
    if estimator == REFERENCE and not math.isfinite(returned.log_probability):
        raise ValueError(f"{returned.message or 'P is 0'}; give the problem its log_probability")
    outcome = (contracts.outcome_of if isinstance(estimator, Own) else contracts.numbers_of)(returned)
    return known | outcome | {"cpu_seconds": seconds}


def exact(problem: str | Own, dimension: int) -> dict[str, float]:
    """A random problem has one for each trial."""
    known = {"exact_log_probability": _log_probabilities(problem, dimension)[-1], "reference_error": 0.0}
    return {} if is_random(problem) else known


def predicted(problem: str | Own, dimension: int, estimator: str | Own, samples: int) -> dict[str, float]:
    """The slides' formula for the MSE, where they give one."""
    logs = _log_probabilities(problem, dimension)
    with np.errstate(over="ignore"):
        odds_against = {
            "monte_carlo": np.expm1(-logs[-1]),  # (1 − P)/P
            "integ": np.expm1(-np.diff(logs, prepend=0)).sum(),  # Σ (1 − Pᵢ)/Pᵢ
        }
    odds = math.nan if isinstance(estimator, Own) else odds_against.get(estimator, math.nan)
    return {"predicted_mse": odds / samples}


def _quietly(**arguments: Any) -> Any:
    with warnings.catch_warnings(action="ignore", category=AccuracyWarning):  # the status is stored
        return box_probability(**arguments)


def _log_probabilities(problem: str | Own, dimension: int) -> Array:
    """Exact, of the first 1, 2, … variables; NaN where they are not known."""
    if not isinstance(problem, Own):
        return _exact(problem, dimension)
    return np.array([math.nan, math.nan if is_random(problem) else _own(problem, dimension).log_probability])


def _own(problem: Own, dimension: int) -> contracts.OwnProblem:
    return problem.data or _evaluated(problem.function, dimension)


_evaluated, _exact = (
    lru_cache(maxsize=2)(contracts.problem_of),
    lru_cache(maxsize=1)(problems.log_probabilities),
)


@lru_cache(maxsize=1)
def _built_in(problem: str, dimension: int) -> dict[str, Any]:
    lower, upper = problems.PROBLEMS[problem].limits
    return {"cov": problems.covariance(problem, dimension), "lower": lower, "upper": upper}
