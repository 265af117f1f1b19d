"""A user's Gaussian and limits, checked once and put in standard units."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpexp.checks import Array, real_array
from gpexp.input_names import agreed_names, names_along, positions
from gpexp.orthant import singular
from gpexp.orthant.box import Box
from gpexp.orthant.covariance import Covariance, check_covariance

_FAR = 1e15  # standard deviations


@dataclass(frozen=True)
class Question:
    """Variables without variance are constants, and are not in the box."""

    covariance: Covariance
    mean: Array
    lower: Array
    upper: Array

    @cached_property
    def box(self) -> Box:
        lower, upper, scale = self.lower, self.upper, self.covariance.scale
        with np.errstate(over="ignore"):  # a limit too far out to express is infinite
            width = np.subtract(upper, lower, where=lower < upper, out=np.zeros(len(scale)))
            limits = np.array([lower - self.mean, upper - self.mean, width])[:, scale > 0] / scale[scale > 0]
        # Users write a huge number for "no limit". Nothing that can be computed depends on the difference.
        limits[0, (limits[0] < -_FAR) & (limits[1] > -_FAR)] = -np.inf
        limits[1, (limits[1] > _FAR) & (limits[0] < _FAR)] = np.inf
        limits[2, np.isinf(limits[:2]).any(axis=0) & (limits[2] > 0)] = np.inf
        return Box(self.covariance.correlation, *np.ascontiguousarray(limits))

    def essential_box(self) -> Box | None:
        """Without constants, copies and variables that have no limits; None if the probability is 0."""
        box, is_outside = self.box, (self.mean < self.lower) | (self.mean > self.upper)
        if (is_outside & (self.covariance.scale == 0)).any() or (box.width == 0).any():
            return None
        limited = np.isfinite(box.lower) | np.isfinite(box.upper)
        box = box if limited.all() else box.select(limited)
        return singular.simplify(box) if self.covariance.is_singular and len(box) else box

    def blurred(self) -> "Question | None":
        """If the covariance was repaired, the question with another that its rounding allows."""
        return None if self.covariance.blur is None else replace(self, covariance=self.covariance.blurred())


def check_question(cov: ArrayLike, lower: ArrayLike, upper: ArrayLike, mean: ArrayLike | None) -> Question:
    """The variables come in the order of cov's columns."""
    rows, columns = names_along(cov, 0), names_along(cov, 1)
    if isinstance(order := positions(rows, columns), np.ndarray):
        agreed_names({"cov's columns": columns, "cov's rows": rows}, "variables")
        cov = np.asarray(cov)[order]
    covariance = check_covariance(cov)
    size = len(covariance.scale)
    lower, upper, mean = by_name({"cov": columns}, lower=lower, upper=upper, mean=0 if mean is None else mean)
    lower, upper = check_limits(lower, upper, size)
    return Question(covariance, _per_variable("mean", mean, size, allow_infinite=False), lower, upper)


def by_name(leader: dict[str, Any], **vectors: ArrayLike) -> list[ArrayLike]:
    """Those that name their entries are put in the order of the leader's names."""
    own = {argument: names_along(values, 0) for argument, values in vectors.items()}
    if not any(own.values()):
        return list(vectors.values())
    names = agreed_names(leader | own, "variables")
    return [np.asarray(v)[positions(own[name], names)] if own[name] else v for name, v in vectors.items()]


def check_limits(lower: ArrayLike, upper: ArrayLike, size: int) -> tuple[Array, Array]:
    lower = _per_variable("lower", lower, size, allow_infinite=True)
    upper = _per_variable("upper", upper, size, allow_infinite=True)
    if (lower > upper).any():
        i = np.argmax(lower > upper)
        raise ValueError(f"lower[{i}] = {lower[i]:g} is above upper[{i}] = {upper[i]:g}")
    return lower, upper


def _per_variable(name: str, values: ArrayLike, size: int, *, allow_infinite: bool) -> Array:
    array = real_array(name, values, allow_infinite=allow_infinite)
    if array.ndim == 0:
        return np.full(size, array)
    if array.shape != (size,):
        raise ValueError(
            f"{name} must be one number or {size}, one for each variable; it has shape {array.shape}"
        )
    return array
