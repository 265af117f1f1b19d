"""What a trial of an orthant estimator costs."""

import math

from gpexp.studies.cost import MB, SECOND, Cost
from gpexp.studies.orthant.roles import REFERENCE
from gpexp.studies.roles import Own

# The memory of numba is that of compiling, which a node may have to do.
NUMBA = Cost(0, 120 * MB, 1.5 * SECOND, compiling=5 * SECOND)
SAMPLER = Cost(0, 0, compiling=35 * SECOND)
_MOST_HELD = 2**24  # variables × samples in one group
_BY_AUTO = {"near_one": 0.25, "singular": 1.8}  # times the usual work


def cost(problem: str | Own, dimension: int, estimator: str | Own, samples: int) -> Cost:
    facts = problem.record if isinstance(problem, Own) else {"is_orthant": problem != "near_one"}
    if facts.get("is_structured") and (isinstance(estimator, Own) or estimator in ("auto", REFERENCE)):
        trial = NUMBA + SAMPLER + Cost(1e8 + (1000 * samples + 1e5) * dimension, 500 * dimension)
    elif isinstance(estimator, Own):
        trial = of_own_estimator(dimension, samples)
    else:
        name = "" if isinstance(problem, Own) else problem
        trial = _of_method(estimator, name, dimension, samples, facts["is_orthant"])
    return trial.timed()


def _of_method(method: str, problem: str, n: int, samples: int, is_orthant: bool) -> Cost:
    if method == "monte_carlo":  # a draw is dropped once it has left
        reached = min(4 + math.sqrt(n) * (problem == "random_walk"), n) if is_orthant else n
        each = 0.25 * reached + (300 if is_orthant else 700)
        trial = Cost(samples * reached * each, 3 * min(samples, 2**14) * reached)
    elif method == "joe" and not is_orthant:  # each pair takes a quadrature
        trial = SAMPLER + of_estimator(method, n, samples) + Cost(2e4 * n**2, 0)
    elif method == "auto" and problem in ("identity", "random_walk"):  # they are solved exactly
        trial = SAMPLER + Cost(5e5 * n, 0)
    else:
        trial = of_estimator(method, n, samples).times(_BY_AUTO.get(problem, 1) if method == "auto" else 1)
    return NUMBA + Cost(1e7 + 0.2 * n**3 + 400 * n**2, 3 * n**2) + trial


def of_own_estimator(n: int, samples: int) -> Cost:
    """Nothing is known of it, so it is taken for a plain sampler in numpy that holds its samples."""
    return Cost(1e7 + n**3 + samples * n * (0.5 * n + 800), 100 * MB + 10 * n**2 + 2 * samples * (n + 20))


def of_estimator(method: str, n: int, samples: int) -> Cost:
    """Once the covariance has been checked."""
    sweep = SAMPLER + Cost(samples * n * (0.13 * n + 40), min(samples * n / 16, _MOST_HELD))
    match method:
        case "integ":
            return Cost(samples * n * (0.25 * n + 500), samples * (n + 10))
        case "scipy":
            return Cost(3e4 * n**2 + samples * n * (n + 1400), 2 * n**2)
        case "joe":
            return Cost(0.2 * n**3 + 300 * n**2, 3 * n**2)
        case "series":
            return Cost(0.2 * n**3 + 2000 * n**2, 6 * n**2)
        case "ep":
            return Cost(1.2 * n**3 + 3000 * n**2, 3 * n**2)
        case "genz" | "tilting":
            return sweep + Cost(5e7 + n**3 + 2500 * n**2, 3 * n**2)
    return sweep + Cost(1e8 + 1.2 * n**3 + 3700 * n**2, 6 * n**2)
