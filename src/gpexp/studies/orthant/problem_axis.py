"""The problem of a cell: one of `gpexp.orthant.problems`, or the user's."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from gpexp.checks import Array
from gpexp.orthant import problems
from gpexp.studies.orthant.contracts import OwnProblem, problem_of

_evaluated = lru_cache(maxsize=2)(problem_of)


def arguments(cell: Mapping[str, Any]) -> dict[str, Any]:
    """For `box_probability`: cov, lower, upper, and optionally mean."""
    return own.box if (own := _own(cell)) else _built_in(cell["problem"], cell["dimension"])


def log_probabilities(cell: Mapping[str, Any]) -> Array:
    """Exact, of the first 1, 2, … variables; NaN where they are not known."""
    if own := _own(cell):
        return np.r_[np.full(cell["dimension"] - 1, np.nan), own.log_probability]
    return problems.log_probabilities(cell["problem"], cell["dimension"])


def _own(cell: Mapping[str, Any]) -> OwnProblem | None:
    if (record := cell.get("custom", {}).get("problem")) is None:
        return None
    return record["data"] if "data" in record else _evaluated(record["function"], cell["dimension"])


@lru_cache(maxsize=1)
def _built_in(problem: str, dimension: int) -> dict[str, Any]:
    lower, upper = problems.PROBLEMS[problem].limits
    return {"cov": problems.covariance(problem, dimension), "lower": lower, "upper": upper}
