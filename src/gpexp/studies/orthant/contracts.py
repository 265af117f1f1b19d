"""What a user's problem and a user's estimator must return, and their trials before a run."""

import hashlib
import inspect
import math
import numbers
import pickle
from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import copy
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gpexp.checks import Array, flag
from gpexp.covariance.base import Covariance
from gpexp.covariance.labels import square_by_name
from gpexp.orthant.estimate import Estimate
from gpexp.orthant.question import check_question
from gpexp.studies.calling import taken, variables_of
from gpexp.studies.common.keys import suggest
from gpexp.studies.experiment import Values
from gpexp.studies.orthant.roles import SPECIAL
from gpexp.studies.roles import Tried

_KEYS = ("cov", "lower", "upper", "mean", *SPECIAL, "log_probability")
_TOY_SIZE, _TOY_SAMPLES = 4, 1024
_OURS = (
    "status",
    "cpu_seconds",
    "exact_log_probability",
    "reference_error",
    "mse",
    "predicted_mse",
    "failure_rate",
)


class OwnProblem(NamedTuple):
    box: dict[str, Any]  # the arguments of `box_probability`, with limits and mean in full
    log_probability: float  # NaN if it is not known
    is_orthant: bool

    def tried(self) -> Tried:
        content = hashlib.sha256()
        for value in (*self.box.values(), self.log_probability):
            content.update(
                pickle.dumps(value) if isinstance(value, Covariance) else np.array(value, "<f8").tobytes()
            )
        facts = {
            "dimension": self.box["cov"].shape[0],
            "is_orthant": self.is_orthant,
            "is_solved": not math.isnan(self.log_probability),
            "is_structured": isinstance(self.box["cov"], Covariance),
            "has": [key for key in SPECIAL if key in self.box],
        }
        return Tried(facts, content.hexdigest()[:16], self)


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
    question = check_question(
        cov, lower, upper, *map(given.get, ("mean", "constraints", "df", "noncentrality"))
    )
    if exact is not None and not (_is_number(exact) and -math.inf < exact <= 0):
        raise ValueError(f"log_probability must be a finite logarithm, at most 0, not {exact!r:.60}")
    special = {
        "df": question.df if question.df < math.inf else None,
        "noncentrality": question.noncentrality if question.noncentrality.any() else None,
        "complement": flag("complement", given.get("complement", False)) or None,
        "constraints": question.constraints,
    }
    box = {key: value for key, value in special.items() if value is not None}
    is_orthant = False
    if not isinstance(cov, Covariance):
        cov = np.atleast_2d(np.array(square_by_name("cov", cov)[0]))
        cov = cov if cov.dtype.kind == "f" else cov.astype(float)  # single precision says how it is rounded
        if not box:
            if (essential := question.essential_box()) is None:
                raise ValueError("its box has probability 0, which leaves no logarithm to estimate")
            is_orthant = essential.orthant_signs() is not None
    box |= {"cov": cov, "lower": question.lower, "upper": question.upper, "mean": question.mean}
    return OwnProblem(box, math.nan if exact is None else float(exact), is_orthant)


def problem_of(function: Callable[[int], Any], dimension: int) -> OwnProblem:
    problem = problem_from(function(dimension))
    if (size := problem.box["cov"].shape[0]) != dimension:
        raise ValueError(f"it returned a cov of {size} variables, not {dimension}")
    return problem


def try_problem(function: Callable[..., Any], dimension: int | None = None) -> Tried:
    if dimension is None:
        raise ValueError("the study needs a dimension for it")
    random = {name: np.random.default_rng(0) for name in taken(function, (), ["rng"])}
    return problem_of(partial(function, **random), dimension).tried()


def prepared(
    function: Callable[..., Any], box: Values, samples: int, rng: np.random.Generator
) -> Callable[[], Any]:
    """The call of an estimator, with the limits less the mean, on copies that it may overwrite."""
    cov, mean = box["cov"], np.zeros(box["cov"].shape[0]) + box.get("mean", 0)
    centre = box["constraints"] @ mean if "constraints" in box else mean
    special = {key: copy(box[key]) for key in SPECIAL if key in box}
    with suppress(ValueError):  # compiled code may have no signature
        parameters = inspect.signature(function).parameters.items()
        special = {
            k: SPECIAL[k] for k, each in parameters if k in SPECIAL and each.default is each.empty
        } | special
    cov = cov if isinstance(cov, Covariance) else np.array(cov, dtype=float)
    return partial(function, cov, box["lower"] - centre, box["upper"] - centre, samples, rng, **special)


def numbers_of(estimate: Estimate) -> dict[str, Any]:
    names = ("log_probability", "standard_error", "status")
    return {name: getattr(estimate, name) for name in names} | {"samples_spent": float(estimate.samples)}


def outcome_of(returned: Any) -> dict[str, Any]:
    """Of a user's estimator. An estimate that is not finite, as when no sample hits the box, has failed."""
    given: dict[str, Any] = {"log_probability": returned}
    if isinstance(returned, Estimate):
        given = {name: value for name, value in numbers_of(returned).items() if name != "status"}
    elif isinstance(returned, Mapping):
        given = {"samples_spent" if name == "samples" else name: value for name, value in returned.items()}
    elif isinstance(returned, tuple | list) and len(returned) == 2:
        given = dict(zip(("log_probability", "standard_error"), returned, strict=True))
    value = given.pop("log_probability", None)
    error, spent = (
        math.nan if (each := given.pop(k, None)) is None else each
        for k in ("standard_error", "samples_spent")
    )
    if not all(map(_is_number, (value, error, spent))):
        raise ValueError(
            "an estimator must return log P, or (log P, its standard error), or a dict with log_probability, "
            f"not {' '.join(repr(returned).split()):.60}"
        )
    if error < 0:
        raise ValueError(f"an estimator's standard error cannot be negative, as {error:g} is")
    if ours := [name for name in given if name in _OURS]:
        raise ValueError(f"it returned {ours[0]}, which the study works out itself; choose another name")
    status = "failed" if not math.isfinite(value) else "approximate" if math.isnan(error) else "ok"
    value, error = (math.nan, math.nan) if status == "failed" else (float(value), float(error))
    return {
        "log_probability": value,
        "standard_error": error,
        "status": status,
        "samples_spent": float(spent),
    } | given


def evidence_by(
    function: Callable[..., Any], K: Array, y: Array, samples: int, rng: np.random.Generator
) -> tuple[float, float]:
    """The log marginal likelihood of labels ±1 under a probit classifier, and its standard error."""
    box = {"cov": np.eye(len(y)) + np.outer(y, y) * K, "lower": 0, "upper": math.inf}
    outcome = outcome_of(prepared(function, box, samples, rng)())
    return outcome["log_probability"], outcome["standard_error"]


def try_estimator(function: Callable[..., Any]) -> Tried:
    toy = {"cov": (1 + np.eye(_TOY_SIZE)) / 2, "lower": 0, "upper": math.inf}
    outcome = outcome_of(prepared(function, toy, _TOY_SAMPLES, np.random.default_rng(0))())
    value = variables_of(outcome)["log_probability"].values
    if value > 0:
        raise ValueError(
            f"it returned {value:.3g} where P is {1 / (_TOY_SIZE + 1):g}; it must return the logarithm of P"
        )
    return Tried({}, f"{value:.12g}")


def _is_number(value: Any) -> bool:
    """Such as a float, or any library's array of no dimensions."""
    if getattr(value, "shape", None) == () and hasattr(value, "item"):
        value = value.item()
    return isinstance(value, numbers.Real) and not isinstance(value, bool)
