"""Moments and draws under a covariance that is not held as a matrix."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import pinvh

from gpexp.checks import EPSILON, Array, Indices
from gpexp.orthant.constants import meets
from gpexp.orthant.estimate import Estimate
from gpexp.orthant.forms.dense import Dense
from gpexp.orthant.forms.limits import Limits
from gpexp.orthant.forms.structured import MOST_WITH_COV, Structured
from gpexp.orthant.question import Question
from gpexp.orthant.truncated.dense import Found, dense_draws, dense_moments
from gpexp.orthant.truncated.magnifying import FAR
from gpexp.orthant.truncated.restriction import EMPTY, ROUNDING

_AT_ONCE = 2**22  # variables × draws


def structured_moments(question: Question, samples: int | None, rng: np.random.Generator) -> Found:
    with_cov = len(question.mean) <= MOST_WITH_COV
    if _is_small_and_far(question):
        return dense_moments(question.dense("this use"), samples, rng)
    if question.constraints is not None:
        return _Regression.on_constraints(question).moments(samples, rng, with_cov)
    free, rest = _without_pins(question)
    found = _box_moments(rest, samples, rng, with_cov)
    if len(free) == len(question.mean):
        return found
    size, cov = len(question.mean), None
    mean, variance, error = question.lower.copy(), np.zeros(size), np.zeros(size)
    mean[free], variance[free], error[free] = found.mean, found.variance, found.mean_error
    if with_cov:
        cov = np.zeros((size, size))
        cov[np.ix_(free, free)] = found.cov
    return Found(mean, variance, error, cov, found.estimate)


def structured_draws(question: Question, size: int, rng: np.random.Generator, exact: bool) -> Array:
    if _is_small_and_far(question):
        return dense_draws(question.dense("this use"), size, rng, exact)
    if question.constraints is not None:
        return _Regression.on_constraints(question).draws(size, rng, exact)
    free, rest = _without_pins(question)
    found = _box_draws(rest, size, rng, exact)
    if len(free) == len(question.mean):
        return found
    draws = np.tile(question.lower, (size, 1))
    draws[:, free] = found
    return draws


def _is_small_and_far(question: Question) -> bool:
    """Only the dense engine measures a far tail from its limits."""
    if len(question.mean) > MOST_WITH_COV:
        return False
    lower, upper, _ = question.of_limited().standard
    return bool(np.maximum(lower, -upper).max(initial=0) > FAR)


def _form(question: Question) -> Structured:
    assert isinstance(question.covariance, Structured)
    return question.covariance


def _without_pins(question: Question) -> tuple[Indices, Question | None]:
    """The variables that are not pinned, and the question about them, if there are any."""
    pins = (question.lower == question.upper) & np.isfinite(question.lower)
    free, places = np.flatnonzero(~pins), np.flatnonzero(pins)
    if not len(places):
        return free, question
    if not len(free):
        return free, None
    shift, form = _form(question).pinned(places, (question.lower - question.mean)[places])
    mean, lower, upper = question.mean[free] + shift, question.lower[free], question.upper[free]
    slack = ROUNDING * (question.covariance.scale[free] + np.abs(mean))
    is_met = (form.scale == 0) & meets(mean, lower, upper, slack)
    return free, Question(form, mean, np.where(is_met, -np.inf, lower), np.where(is_met, np.inf, upper))


def _limits(question: Question) -> Limits:
    if (limits := question.limits()) is None:
        raise ValueError(EMPTY)
    return limits


def _box_moments(
    question: Question | None, samples: int | None, rng: np.random.Generator, with_cov: bool
) -> Found:
    if question is None:
        return Found(np.empty(0), np.empty(0), np.empty(0), np.empty((0, 0)), Estimate(0.0, 0.0))
    form, limits = _form(question), _limits(question)
    if np.count_nonzero(limits.is_limited) <= form.few:
        return _Regression.on_variables(question, limits).moments(samples, rng, with_cov)
    if (found := form.moments(limits, samples, rng, with_cov=with_cov)) is None:
        dense = dense_moments(question.dense("this kind of truncated_moments"), samples, rng)
        return dense if with_cov else dense._replace(cov=None)
    sd = form.scale
    cov = None if found.cov is None else found.cov * sd * sd[:, None]
    error = np.hypot(sd * found.mean_error, EPSILON * question.mean)
    return Found(question.mean + sd * found.mean, sd**2 * found.variance, error, cov, found.estimate)


def _box_draws(question: Question | None, size: int, rng: np.random.Generator, exact: bool) -> Array:
    if question is None:
        return np.empty((size, 0))
    form, limits = _form(question), _limits(question)
    if not size:
        return np.empty((0, len(limits)))
    if np.count_nonzero(limits.is_limited) <= form.few:
        return _Regression.on_variables(question, limits).draws(size, rng, exact)
    if (draws := form.draws(limits, size, rng, exact=exact)) is None:
        needed_by = "exact=True" if exact else "this kind of truncated_normal"
        return dense_draws(question.dense(needed_by), size, rng, exact)
    draws *= form.scale
    draws += question.mean
    return draws


@dataclass(frozen=True)
class _Regression:
    """The limits are on a few linear functions c of v. The dense engine deals with c, and v follows it."""

    form: Structured
    mean: Array
    inner: Question  # about c
    cross: Array  # the covariances of c with v
    function: Callable[[Array], Array]  # from rows of v to rows of c
    places: Indices | None = None  # of c, if they are among v; a regression would lose a far tail's digits

    @classmethod
    def on_constraints(cls, question: Question) -> "_Regression":
        form, A = _form(question), question.constraints
        assert A is not None
        # A form's own `mapped` may keep its structure, which is of no use here.
        inner, root = question.of_limited(), form.root()
        if not isinstance(inner.covariance, Dense):
            inner = replace(inner, covariance=Structured.mapped(form, question.live))
        return cls(form, question.mean, inner, (root @ (root.T @ A.T)).T, lambda v: v @ A.T)

    @classmethod
    def on_variables(cls, question: Question, limits: Limits) -> "_Regression":
        form = _form(question)
        places = np.flatnonzero(limits.is_limited) if limits.is_limited.any() else np.zeros(1, int)
        return cls(
            form, question.mean, question.marginal(places), form.rows(places), lambda v: v[:, places], places
        )

    def _gain(self) -> Array:
        """The slopes of v on c, a row for each c."""
        dense = self.inner.covariance
        assert isinstance(dense, Dense)
        varies, gain = dense.scale > 0, np.zeros_like(self.cross)
        if varies.any():
            sd = dense.scale[varies, None]
            gain[varies] = pinvh(dense.correlation, rtol=1e-13) @ (self.cross[varies] / sd) / sd
        return gain

    def moments(self, samples: int | None, rng: np.random.Generator, with_cov: bool) -> Found:
        inner, gain, size = dense_moments(self.inner, samples, rng), self._gain(), len(self.mean)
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
        return Found(mean, variance, error, cov, inner.estimate)

    def draws(self, size: int, rng: np.random.Generator, exact: bool) -> Array:
        """A free draw, moved along the regression until its c is one from inside the limits."""
        inner, gain = dense_draws(self.inner, size, rng, exact), self._gain()
        draws, step = np.empty((size, len(self.mean))), max(_AT_ONCE // len(self.mean), 1)
        for start in range(0, size, step):
            wanted = inner[start : start + step] - self.inner.mean
            free = self.form.free_draws(len(wanted), rng)
            draws[start : start + step] = self.mean + free + (wanted - self.function(free)) @ gain
        if self.places is not None:
            draws[:, self.places] = inner
        return draws
