"""A normal question, reduced to a plain box that the plan can sample; and the way back to its variables."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.linalg import pinvh

from gpexp.checks import EPSILON, Array, Indices
from gpexp.covariance.base import EMPTY, MOST_WITH_COV, SOLVING
from gpexp.covariance.constants import meets
from gpexp.covariance.dense import Dense
from gpexp.orthant import plan
from gpexp.orthant.box import Limits, Problem
from gpexp.orthant.ep import Propagation
from gpexp.orthant.estimate import Estimate
from gpexp.orthant.expectations import BoxMoments
from gpexp.orthant.question import Question
from gpexp.orthant.truncated.magnifying import FAR
from gpexp.orthant.truncated.restriction import restrict

_CONFINED = 0.01  # deviations; a variable that spreads less is computed from its limit, and more finely
_MOST_REPAIR_EFFECT = 0.1  # on the log density
_AT_ONCE = 2**22  # variables × draws
_NOTHING = BoxMoments(
    np.empty(0), np.empty(0), np.empty(0), np.empty((0, 0)), Estimate(0.0, 0.0), np.empty((1, 0))
)


class Region(ABC):
    """Its answers are in the user's units."""

    pins: Array  # the value that equalities, stated or forced, give each limited variable; NaN for the rest
    is_coarse: bool = False  # the limits press so hard that a repair of the covariance matters

    @abstractmethod
    def moments(self, samples: int | None, rng: np.random.Generator, with_cov: bool) -> BoxMoments: ...

    @abstractmethod
    def draws(self, size: int, rng: np.random.Generator, exact: bool) -> Array: ...


def region_of(question: Question) -> Region:
    form, is_small = question.covariance, len(question.mean) <= MOST_WITH_COV
    # Only a matrix's route measures a far tail from its limits.
    if isinstance(form, Dense) or (
        is_small and (not plan.has_sampler(form) or Limits(*question.of_limited().standard).distance > FAR)
    ):
        return _Matrix(question.dense("this use"))
    if question.constraints is not None:
        return _Regression.on_constraints(question)
    is_limited = np.isfinite(question.lower) | np.isfinite(question.upper)
    if not plan.has_sampler(form):
        return (
            _Matrix(question.dense("this box"))
            if is_limited.all()
            else _Regression.on_variables(question, is_limited)
        )
    if ((question.lower == question.upper) & is_limited).any():
        return _Pinned(question)
    if (limits := question.limits()) is None:
        raise ValueError(EMPTY)
    if plan.has_few(form, limits):
        return _Regression.on_variables(question, limits.is_limited)
    problem = plan.problem_of(form, limits)
    return (
        _Matrix(question.dense("this box")) if plan.truncates_as_matrix(problem) else _Form(question, problem)
    )


class _Matrix(Region):
    def __init__(self, question: Question) -> None:
        self.plain, repair = restrict(question), question.covariance.repair
        self.pins, box = self.plain.pins, self.plain.box
        if repair and len(box):
            sites = Propagation.of(box.covariance, box.limits).fit(1e-2)
            pressure = sites.slope @ sites.slope + np.sum(1 / (1 / sites.precision + sites.cavity_variance))
            self.is_coarse = bool(pressure * repair > _MOST_REPAIR_EFFECT)

    def moments(self, samples: int | None, rng: np.random.Generator, with_cov: bool) -> BoxMoments:
        plain, gain = self.plain, self.plain.gain
        inner = plan.moments(plain.box, samples, rng, True) if len(plain.box) else _NOTHING
        assert inner is not None
        assert inner.cov is not None
        assert inner.deviations is not None
        cov, deviations = gain @ inner.cov @ gain.T + plain.root @ plain.root.T, inner.deviations @ gain.T
        rounding = 5e-7 if inner.estimate.samples else 1e-9  # particles may be in single precision
        spreads = np.sqrt(np.clip(inner.variance / _CONFINED**2, 0, 1))
        error = np.hypot(
            np.linalg.norm(deviations, axis=0), rounding * np.linalg.norm(gain * spreads, axis=1)
        )
        estimate = replace(inner.estimate, log_probability=inner.estimate.log_probability + plain.log_ratio)
        mean = plain.anchor + (plain.mean + gain @ inner.mean)
        return BoxMoments(mean, cov.diagonal().copy(), error, cov if with_cov else None, estimate, deviations)

    def draws(self, size: int, rng: np.random.Generator, exact: bool) -> Array:
        plain = self.plain
        draws = np.tile(plain.mean, (size, 1))
        if len(plain.box) and size:
            draws += np.asarray(plan.draws(plain.box, size, rng, exact)) @ plain.gain.T
        if plain.root.any():
            draws += rng.standard_normal((size, plain.root.shape[1])) @ plain.root.T
        draws += plain.anchor
        return draws


class _Form(Region):
    """By the form's own sampler, unless its tuning shows that the matrix would be better."""

    def __init__(self, question: Question, problem: Problem) -> None:
        self.question, self.problem, self.pins = question, problem, np.full(len(problem), np.nan)

    def moments(self, samples: int | None, rng: np.random.Generator, with_cov: bool) -> BoxMoments:
        form, mean = self.question.covariance, self.question.mean
        if (found := plan.moments(self.problem, samples, rng, with_cov)) is None:
            return _Matrix(self.question.dense("this box")).moments(samples, rng, with_cov)
        sd = form.scale
        cov = None if found.cov is None else found.cov * sd * sd[:, None]
        error = np.hypot(sd * found.mean_error, EPSILON * mean)
        return BoxMoments(mean + sd * found.mean, sd**2 * found.variance, error, cov, found.estimate)

    def draws(self, size: int, rng: np.random.Generator, exact: bool) -> Array:
        form = self.question.covariance
        if not size:
            return np.empty((0, len(self.problem)))
        if (draws := plan.draws(self.problem, size, rng, exact)) is None:
            return _Matrix(self.question.dense("exact=True" if exact else "this box")).draws(size, rng, exact)
        draws *= form.scale
        draws += self.question.mean
        return draws


class _Pinned(Region):
    """The form conditions on the variables with lower == upper itself, and keeps its structure."""

    def __init__(self, question: Question) -> None:
        is_pin = (question.lower == question.upper) & np.isfinite(question.lower)
        self.free, places = np.flatnonzero(~is_pin), np.flatnonzero(is_pin)
        self.pins, self.rest = np.where(is_pin, question.lower, np.nan), None
        given = question.covariance.given(places, (question.lower - question.mean)[places])
        if (form := given.rest) is not None:
            mean, lower, upper = (
                question.mean[self.free] + given.mean,
                question.lower[self.free],
                question.upper[self.free],
            )
            slack = SOLVING * (question.covariance.scale[self.free] + np.abs(mean))
            is_met = (form.scale == 0) & meets(mean, lower, upper, slack)
            self.rest = region_of(
                Question(form, mean, np.where(is_met, -np.inf, lower), np.where(is_met, np.inf, upper))
            )
            self.pins[self.free] = self.rest.pins

    def moments(self, samples: int | None, rng: np.random.Generator, with_cov: bool) -> BoxMoments:
        found = self.rest.moments(samples, rng, with_cov) if self.rest else _NOTHING
        size, free, cov = len(self.pins), self.free, None
        mean, variance, error = self.pins.copy(), np.zeros(size), np.zeros(size)
        mean[free], variance[free], error[free] = found.mean, found.variance, found.mean_error
        if with_cov:
            cov = np.zeros((size, size))
            cov[np.ix_(free, free)] = found.cov
        return BoxMoments(mean, variance, error, cov, found.estimate)

    def draws(self, size: int, rng: np.random.Generator, exact: bool) -> Array:
        draws = np.tile(self.pins, (size, 1))
        if self.rest:
            draws[:, self.free] = self.rest.draws(size, rng, exact)
        return draws


class _Regression(Region):
    """The limits are on a few linear functions c of v. Their matrix deals with c, and v follows it."""

    def __init__(
        self,
        question: Question,
        inner: Question,
        cross: Array,
        function: Callable[[Array], Array],
        places: Indices | None,
    ) -> None:
        """`cross` has the covariances of c with v, and `function` leads from rows of v to rows of c.

        If c are among v, they have `places`: a regression would lose a far tail's digits.
        """
        self.form, self.mean, self.inner, self.cross = question.covariance, question.mean, inner, cross
        self.function, self.places, self.region = function, places, _Matrix(inner)
        self.pins = np.full(len(question.lower), np.nan)
        self.pins[slice(None) if places is None else places] = self.region.pins

    @classmethod
    def on_constraints(cls, question: Question) -> "_Regression":
        root, A = question.covariance.root(), question.constraints
        assert A is not None
        return cls(
            question, question.of_limited(as_matrix=True), (root @ (root.T @ A.T)).T, lambda v: v @ A.T, None
        )

    @classmethod
    def on_variables(cls, question: Question, is_limited: np.ndarray) -> "_Regression":
        places = np.flatnonzero(is_limited) if is_limited.any() else np.zeros(1, int)
        return cls(
            question,
            question.marginal(places),
            question.covariance.rows(places),
            lambda v: v[:, places],
            places,
        )

    @cached_property
    def _gain(self) -> Array:
        """The slopes of v on c, a row for each c."""
        dense = self.inner.covariance.dense("this use")
        varies, gain = dense.scale > 0, np.zeros_like(self.cross)
        if varies.any():
            sd = dense.scale[varies, None]
            gain[varies] = pinvh(dense.correlation, rtol=1e-13) @ (self.cross[varies] / sd) / sd
        return gain

    def moments(self, samples: int | None, rng: np.random.Generator, with_cov: bool) -> BoxMoments:
        inner, gain, size = self.region.moments(samples, rng, True), self._gain, len(self.mean)
        assert inner.cov is not None
        assert inner.deviations is not None
        change, cov = inner.cov @ gain - self.cross, None
        if with_cov:
            cov = self.form.rows(np.arange(size)) + gain.T @ change
        variance = np.maximum(self.form.scale**2 + np.einsum("ij,ij->j", gain, change), 0)
        error = np.hypot(np.linalg.norm(inner.deviations @ gain, axis=0), 1e-9 * self.form.scale)
        mean = self.mean + (inner.mean - self.inner.mean) @ gain
        if (own := self.places) is not None:
            mean[own], variance[own], error[own] = inner.mean, inner.variance, inner.mean_error
            if cov is not None:
                cov[np.ix_(own, own)] = inner.cov
        return BoxMoments(mean, variance, error, cov, inner.estimate)

    def draws(self, size: int, rng: np.random.Generator, exact: bool) -> Array:
        """A free draw, moved along the regression until its c is one from inside the limits."""
        inner, gain = self.region.draws(size, rng, exact), self._gain
        draws, step = np.empty((size, len(self.mean))), max(_AT_ONCE // len(self.mean), 1)
        for start in range(0, size, step):
            wanted = inner[start : start + step] - self.inner.mean
            free = self.form.free_draws(len(wanted), rng)
            draws[start : start + step] = self.mean + free + (wanted - self.function(free)) @ gain
        if self.places is not None:
            draws[:, self.places] = inner
        return draws
