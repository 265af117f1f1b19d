"""A user's distribution and limits, checked once and put in standard units."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from gpexp import checks
from gpexp.checks import Array, Indices, real_array
from gpexp.input_names import agreed_names, names_along, positions
from gpexp.orthant import singular
from gpexp.orthant.box import MOST_VARIABLES, Box
from gpexp.orthant.covariance import check_covariance
from gpexp.orthant.forms.covariance import Covariance
from gpexp.orthant.forms.limits import Limits
from gpexp.orthant.forms.structured import Cov, Described, Structured

_FAR = 1e15  # standard deviations
_NORMAL = 1e15  # degrees of freedom


@dataclass(frozen=True)
class Question:
    """lower ≤ constraints @ v ≤ upper, for v = mean + (z + noncentrality)/s, with z normal and df·s² a χ²."""

    covariance: Covariance
    mean: Array
    lower: Array
    upper: Array
    constraints: Array | None = None
    df: float = math.inf
    noncentrality: Array = field(default_factory=lambda: np.zeros(1))

    def of_limited(self) -> "Question":
        """The same, about the variables that the limits are on."""
        if (A := self.constraints) is None:
            return self
        shift = A @ np.broadcast_to(self.noncentrality, self.mean.shape)
        covariance = self.covariance.mapped(A)
        return replace(self, covariance=covariance, mean=A @ self.mean, constraints=None, noncentrality=shift)

    def given(self, s: float, *, noncentrality: bool = True) -> "Question":
        """The normal question that is left when s is known."""
        mean = np.broadcast_to(self.noncentrality * noncentrality, self.mean.shape)
        with np.errstate(over="ignore"):
            return Question(self.covariance, mean, (self.lower - self.mean) * s, (self.upper - self.mean) * s)

    def dense(self, needed_by: str) -> "Question":
        return replace(self, covariance=self.covariance.dense(needed_by))

    def marginal(self, places: Indices) -> "Question":
        """Of a normal question without constraints, about a few variables of a structured covariance."""
        assert isinstance(self.covariance, Structured)
        covariance = self.covariance.marginal(places)
        return Question(covariance, self.mean[places], self.lower[places], self.upper[places])

    @cached_property
    def standard(self) -> Array:
        """The lower limits, upper limits and widths of the variables that vary, in standard units."""
        lower, upper, scale = self.lower, self.upper, self.covariance.scale
        varies = np.flatnonzero(scale)
        with np.errstate(over="ignore"):  # a limit too far out to express is infinite
            width = np.subtract(upper, lower, where=lower < upper, out=np.zeros(len(scale)))
            limits = np.array([lower - self.mean, upper - self.mean, width]).take(varies, 1) / scale[varies]
        # Users write a huge number for "no limit". Nothing that can be computed depends on the difference.
        limits[0, (limits[0] < -_FAR) & (limits[1] > -_FAR)] = -np.inf
        limits[1, (limits[1] > _FAR) & (limits[0] < _FAR)] = np.inf
        limits[2, np.isinf(limits[:2]).any(axis=0) & (limits[2] > 0)] = np.inf
        return limits

    @cached_property
    def box(self) -> Box:
        """Of a normal question without constraints. Variables without variance are not in it."""
        dense, (lower, upper, width) = self.covariance.dense("this use"), self.standard
        return Box(dense.correlation, lower, upper, width, np.flatnonzero(dense.scale))

    def _has_no_chance(self) -> bool:
        is_outside = (self.mean < self.lower) | (self.mean > self.upper)
        return bool((is_outside & (self.covariance.scale == 0)).any() or (self.standard[2] == 0).any())

    def limits(self) -> Limits | None:
        """Of a normal question without constraints; None if one limit leaves no chance."""
        if self._has_no_chance():
            return None
        limits = np.tile([[-np.inf], [np.inf], [np.inf]], len(self.mean))
        limits[:, self.covariance.scale > 0] = self.standard
        return Limits(*limits)

    def limited_box(self) -> Box | None:
        """Without constants and variables that have no limits; None if one limit leaves no chance."""
        if self._has_no_chance():
            return None
        box = self.box
        limited = np.isfinite(box.lower) | np.isfinite(box.upper)
        return box if limited.all() else box.select(limited)

    def essential_box(self) -> Box | None:
        """Without copies either; None if the probability is 0."""
        box = self.limited_box()
        return singular.simplify(box) if box and self.covariance.dense("this use").is_singular else box

    def blurred(self) -> "Question | None":
        """If the covariance was repaired, the question with another that its rounding allows."""
        other = self.covariance.blurred()
        return None if other is None else replace(self, covariance=other)


def check_question(
    cov: Cov,
    lower: ArrayLike,
    upper: ArrayLike,
    mean: ArrayLike | None,
    constraints: ArrayLike | None = None,
    df: float | None = None,
    noncentrality: ArrayLike | None = None,
) -> Question:
    """The variables come in the order of cov's columns."""
    rows, columns = (
        cov._names() if isinstance(cov, Described) else names_along(cov, axis) for axis in (0, 1)
    )
    if isinstance(order := positions(rows, columns), np.ndarray):
        agreed_names({"cov's columns": columns, "cov's rows": rows}, "variables")
        cov = np.asarray(cov)[order]
    covariance = check_covariance(cov)
    size = count = len(covariance.scale)
    centres = {
        "mean": 0 if mean is None else mean,
        "noncentrality": 0 if noncentrality is None else noncentrality,
    }
    if constraints is None:
        matrix, named = None, by_name({"cov": columns}, lower=lower, upper=upper, **centres)
    else:
        matrix = _check_constraints(constraints, columns, size)
        count, leader = len(matrix), names_along(constraints, 0) if np.ndim(constraints) == 2 else None
        named = by_name({"constraints": leader}, lower=lower, upper=upper) + by_name(
            {"cov": columns}, **centres
        )
    limits = check_limits(named[0], named[1], count, "variable" if matrix is None else "row of constraints")
    centre = per_variable("mean", named[2], size, allow_infinite=False)
    question = Question(covariance, centre, *limits, matrix, _check_df(df))
    if noncentrality is None:
        return question
    shift = per_variable("noncentrality", named[3], size, allow_infinite=False)
    return (
        replace(question, noncentrality=shift)
        if question.df < math.inf
        else replace(question, mean=centre + shift)
    )


def _check_df(df: float | None) -> float:
    if df is None or checks.real("df", df) > _NORMAL:
        return math.inf
    return checks.positive("df", df)


def _check_constraints(constraints: Any, names: Any, size: int) -> Array:
    shape: Any = getattr(constraints, "shape", ())
    if len(shape) == 2 and shape[0] > MOST_VARIABLES:
        raise ValueError(f"constraints has {shape[0]:,} rows; the limit is {MOST_VARIABLES:,}")
    checks.require_memory(f"constraints of shape {shape}", 3 * math.prod(shape))
    matrix = real_array("constraints", constraints.toarray() if sparse.issparse(constraints) else constraints)
    own = names_along(constraints, matrix.ndim - 1) if matrix.ndim else None
    order = positions(own, agreed_names({"cov": names, "constraints": own}, "variables"))
    if matrix.ndim not in (1, 2) or matrix.shape[-1] != size or matrix.size > MOST_VARIABLES * size:
        raise ValueError(
            f"constraints must have a column for each of the {size} variables, and at most "
            f"{MOST_VARIABLES:,} rows; it has shape {matrix.shape}"
        )
    return matrix.reshape(-1, size)[:, order]


def by_name(leader: dict[str, Any], **vectors: ArrayLike) -> list[ArrayLike]:
    """Those that name their entries are put in the order of the leader's names."""
    own = {argument: names_along(values, 0) for argument, values in vectors.items()}
    if not any(own.values()):
        return list(vectors.values())
    names = agreed_names(leader | own, "variables")
    return [np.asarray(v)[positions(own[name], names)] if own[name] else v for name, v in vectors.items()]


def check_limits(
    lower: ArrayLike, upper: ArrayLike, size: int, each: str = "variable"
) -> tuple[Array, Array]:
    lower = per_variable("lower", lower, size, each, allow_infinite=True)
    upper = per_variable("upper", upper, size, each, allow_infinite=True)
    if (lower > upper).any():
        i = np.argmax(lower > upper)
        raise ValueError(f"lower[{i}] = {lower[i]:g} is above upper[{i}] = {upper[i]:g}")
    return lower, upper


def per_variable(
    name: str, values: ArrayLike, size: int, each: str = "variable", *, allow_infinite: bool
) -> Array:
    array = real_array(name, values, allow_infinite=allow_infinite)
    if array.ndim == 0:
        return np.full(size, array)
    if array.shape != (size,):
        raise ValueError(
            f"{name} must be one number or {size}, one for each {each}; it has shape {array.shape}"
        )
    return array
