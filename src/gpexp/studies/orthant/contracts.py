"""What a user's problem and a user's estimator must return, and their trials before a run."""

import hashlib
import math
import numbers
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from gpexp.checks import Array
from gpexp.orthant.estimate import Estimate
from gpexp.orthant.labels import square_by_name
from gpexp.orthant.question import check_question
from gpexp.studies.common.keys import suggest
from gpexp.studies.kind import Tried

_KEYS = ("cov", "lower", "upper", "mean", "log_probability")
_TOY_SIZE, _TOY_SAMPLES = 4, 1024


class OwnProblem(NamedTuple):
    box: dict[str, Array]  # cov, lower, upper and mean, in full
    log_probability: float  # NaN if it is not known
    is_orthant: bool

    def tried(self) -> Tried:
        arrays = (*self.box.values(), np.array(self.log_probability))
        content = b"".join(array.astype("<f8").tobytes() for array in arrays)
        facts = {
            "dimension": len(self.box["cov"]),
            "is_orthant": self.is_orthant,
            "is_solved": not math.isnan(self.log_probability),
        }
        return Tried(facts, hashlib.sha256(content).hexdigest()[:16], self)


def problem_from(given: Any) -> OwnProblem:
    """The limits default as in `gpexp orthant`: to the positive orthant, or to all that is below `upper`."""
    if not isinstance(given, Mapping):
        raise ValueError(f'it must return a dict such as {{"cov": matrix}}, not {type(given).__name__}')
    for key in given:
        if key not in _KEYS:
            raise ValueError(f"it returned the unknown key {key!r}; {suggest(str(key), _KEYS)}")
    given = {key: value for key, value in given.items() if value is not None}
    if "cov" not in given:
        raise ValueError("it gives no cov")
    cov, exact = given["cov"], given.get("log_probability")
    lower, upper = given.get("lower", -math.inf if "upper" in given else 0), given.get("upper", math.inf)
    question = check_question(cov, lower, upper, given.get("mean"))
    if (box := question.essential_box()) is None:
        raise ValueError("its box has probability 0, which leaves no logarithm to estimate")
    if exact is not None and not (_is_number(exact) and -math.inf < exact <= 0):
        raise ValueError(f"log_probability must be a finite logarithm, at most 0, not {exact!r:.60}")
    matrix = np.atleast_2d(np.array(square_by_name("cov", cov)[0]))
    matrix = (
        matrix if matrix.dtype.kind == "f" else matrix.astype(float)
    )  # single precision says how it is rounded
    arrays = {"cov": matrix, "lower": question.lower, "upper": question.upper, "mean": question.mean}
    return OwnProblem(arrays, math.nan if exact is None else float(exact), box.orthant_signs() is not None)


def problem_of(function: Callable[[int], Any], dimension: int) -> OwnProblem:
    problem = problem_from(function(dimension))
    if (size := len(problem.box["cov"])) != dimension:
        raise ValueError(f"it returned a cov of {size} variables, not {dimension}")
    return problem


def try_problem(function: Callable[[int], Any], dimension: int) -> Tried:
    return problem_of(function, dimension).tried()


def arguments_of(box: Mapping[str, Any]) -> tuple[Array, Array, Array]:
    """cov and the limits less the mean, as copies that an estimator may overwrite."""
    mean = np.zeros(len(box["cov"])) + box.get("mean", 0)
    return np.array(box["cov"], dtype=float), box["lower"] - mean, box["upper"] - mean


def estimate_from(returned: Any) -> Estimate:
    """An estimate that is not finite, as when no sample hits the box, is a failed trial."""
    if isinstance(returned, Estimate):
        returned = returned.log_probability, returned.standard_error
    value, error = returned if isinstance(returned, tuple | list) and len(returned) == 2 else (returned, None)
    error = math.nan if error is None else error
    if not (_is_number(value) and _is_number(error)):
        shown = " ".join(repr(returned).split())
        raise ValueError(f"an estimator must return log P, or (log P, its standard error), not {shown:.60}")
    if error < 0:
        raise ValueError(f"an estimator's standard error cannot be negative, as {error:g} is")
    if not math.isfinite(value):
        return Estimate.failed("", samples=0)
    return Estimate.approximate(float(value)) if math.isnan(error) else Estimate(float(value), float(error))


def evidence_by(
    function: Callable[..., Any], K: Array, y: Array, samples: int, rng: np.random.Generator
) -> Estimate:
    """The marginal likelihood of labels ±1 under a probit classifier: the orthant of I + yyᵀ∘K."""
    box = {"cov": np.eye(len(y)) + np.outer(y, y) * K, "lower": 0, "upper": math.inf}
    return estimate_from(function(*arguments_of(box), samples, rng))


def try_estimator(function: Callable[..., Any]) -> Tried:
    toy = {"cov": (1 + np.eye(_TOY_SIZE)) / 2, "lower": 0, "upper": math.inf}
    estimate = estimate_from(function(*arguments_of(toy), _TOY_SAMPLES, np.random.default_rng(0)))
    if estimate.log_probability > 0:
        raise ValueError(
            f"it returned {estimate.log_probability:.3g} where P is {1 / (_TOY_SIZE + 1):g}; "
            "it must return the logarithm of P"
        )
    return Tried({}, f"{estimate.log_probability:.12g}")


def _is_number(value: Any) -> bool:
    """Such as a float, or any library's array of no dimensions."""
    if getattr(value, "shape", None) == () and hasattr(value, "item"):
        value = value.item()
    return isinstance(value, numbers.Real) and not isinstance(value, bool)
