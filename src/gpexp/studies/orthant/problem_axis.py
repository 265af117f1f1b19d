"""The `problem` axis: all that this kind of study asks of `gpexp.orthant.problems`.

That module is imported inside the functions, since planning a run needs only the names.
"""

from functools import lru_cache
from typing import Any

from gpexp.studies.common.names import names_in


def names() -> list[str]:
    return names_in("gpexp.orthant.problems", "PROBLEMS")


@lru_cache(maxsize=1)
def arguments(problem: str, dimension: int) -> dict[str, Any]:
    """For `box_probability`: cov, lower, upper, and optionally mean."""
    from gpexp.orthant import problems

    lower, upper = problems.PROBLEMS[problem].limits
    return {"cov": problems.covariance(problem, dimension), "lower": lower, "upper": upper}


def log_probabilities(problem: str, dimension: int) -> Any:
    """Exact, of the first 1, 2, … variables."""
    from gpexp.orthant import problems

    return problems.log_probabilities(problem, dimension)
