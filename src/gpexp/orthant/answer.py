"""From a checked question to its estimate: the trivial cases, the estimator, and what a repair is worth."""

import math
from copy import deepcopy
from dataclasses import replace
from importlib import import_module

import numpy as np

from gpexp.orthant.box import FARTHEST, MOST_VARIABLES, Box
from gpexp.orthant.complement import from_inside
from gpexp.orthant.effort import Effort
from gpexp.orthant.estimate import Estimate
from gpexp.orthant.forms.structured import Structured
from gpexp.orthant.gradients.gradient import Gradient, added, filled
from gpexp.orthant.methods import METHODS, estimator, module_of
from gpexp.orthant.question import Question
from gpexp.orthant.student import student
from gpexp.orthant.truncated.magnifying import MAGNIFYING_ERROR
from gpexp.orthant.truncated.restriction import NoRoom, restrict

_NOTABLE_SHIFT = 1e-3  # of the logarithm, by a repair
_WITH_GRADIENT = ("auto", "smc", "tilting", "genz")
_LEAST_PIVOT = 1e-5
_TYPICAL = 1 / 8  # of the most that rounding could do
_OUT_OF_RANGE = "log P is beyond the range of double precision"
_NOISY = 0.1  # of the largest derivative


def answer(
    question: Question, method: str, effort: Effort, rng: np.random.Generator, *, complement: bool
) -> Estimate:
    if method not in METHODS:  # an error even where no estimator is needed
        estimator(method)
    if effort.gradient and method not in _WITH_GRADIENT:
        raise ValueError(
            f"gradient=True needs one of the methods {', '.join(_WITH_GRADIENT)}, not {method!r}"
        )
    if effort.gradient:
        question = question.dense("gradient=True")
    blurred = question.blurred()
    same_rng = deepcopy(rng) if blurred else rng
    estimate = _solve(question, method, effort, rng, complement)
    if blurred is None or estimate.message:
        return estimate
    return _allow_for(
        estimate, _solve(blurred, method, replace(effort, gradient=False), same_rng, complement)
    )


def _solve(
    question: Question, method: str, effort: Effort, rng: np.random.Generator, complement: bool
) -> Estimate:
    def normal(question: Question, effort: Effort, complement: bool) -> Estimate:
        return _normal(question, method, effort, rng, complement)

    limited = question.of_limited()
    if limited.df < math.inf and (effort.gradient or _depends_on_scale(limited)):
        estimate = student(limited, normal, effort, complement, method == "auto")
    else:
        estimate = normal(limited if limited.df == math.inf else limited.given(1.0), effort, complement)
    if not effort.gradient or estimate.status == "failed":
        return estimate
    gradient = estimate.gradient or filled(len(limited.mean), math.nan if estimate.log_probability else 0.0)
    estimate = replace(estimate, gradient=gradient)
    scale, slopes = limited.covariance.scale, np.abs([gradient.lower, gradient.upper])
    if not estimate.message and (gradient.mean_error * scale).max(initial=0) > _NOISY * (slopes * scale).max(
        initial=0
    ):
        estimate = replace(
            estimate, message="the gradient is noisy; see its mean_error, and spend more samples"
        )
    if (A := question.constraints) is None:
        return estimate
    error = np.sqrt(gradient.mean_error**2 @ A**2)
    return replace(
        estimate,
        gradient=replace(gradient, mean=gradient.mean @ A, cov=A.T @ gradient.cov @ A, mean_error=error),
    )


def _depends_on_scale(question: Question) -> bool:
    """A cone with its tip at the mean does not."""
    limits = np.array([question.lower, question.upper])
    return bool((np.isfinite(limits) & (limits != question.mean)).any())


def _normal(
    question: Question, method: str, effort: Effort, rng: np.random.Generator, complement: bool
) -> Estimate:
    """By the form's own route, unless it has none, or a method is named, or few variables have limits."""
    if not isinstance(form := question.covariance, Structured):
        return _dense(question, method, effort, rng, complement)
    limits = question.limits()
    if limits is None or not len(places := np.flatnonzero(limits.is_limited)):
        return Estimate(0.0 if (limits is None) == complement else -math.inf, 0.0)
    if len(places) <= form.few:
        return _dense(question.marginal(places), method, effort, rng, complement)
    try:
        own = form.probability(limits, effort, rng, complement=complement) if method == "auto" else None
    except FloatingPointError as error:
        return Estimate.failed(str(error), samples=0)
    if own is not None:
        return own
    if len(places) < len(limits) and len(places) <= MOST_VARIABLES:
        return _dense(question.marginal(places), method, effort, rng, complement)
    needed_by = "this box" if method == "auto" else f"method {method!r}"
    return _dense(question.dense(needed_by), method, effort, rng, complement)


def _dense(
    question: Question, method: str, effort: Effort, rng: np.random.Generator, complement: bool
) -> Estimate:
    size = len(question.mean)
    box = _differentiable_box(question) if effort.gradient else question.essential_box()
    if box is None or not len(box):
        is_sure = (box is None) == complement
        gradient = filled(size, 0.0 if is_sure else math.nan) if effort.gradient else None
        return Estimate(0.0 if is_sure else -math.inf, 0.0, gradient=gradient)
    if not complement and max(box.lower.max(), -box.upper.min()) > FARTHEST:
        return Estimate.failed(_OUT_OF_RANGE, samples=0)
    try:
        if not (complement or effort.gradient) and question.room and question.room.doubt:
            return _thin(question, question.room.doubt, method, effort, rng)
        if not complement:
            estimate = estimator(method)(box, effort, rng)
        elif method == "auto":
            estimate = import_module(module_of(method)).outside(box, effort, rng)
        else:
            inside = estimator(method)(box, replace(effort, flipped=True), rng)
            estimate = from_inside(inside, box.log_tails())
    except FloatingPointError as error:
        return Estimate.failed(str(error), samples=0)
    if estimate.status != "failed" and not math.isfinite(estimate.log_probability):
        return Estimate.failed(_OUT_OF_RANGE, samples=estimate.samples)
    if (found := estimate.gradient) is None:
        return estimate
    sd = question.covariance.scale[box.places]
    in_units = Gradient(
        found.mean / sd,
        found.cov / sd / sd[:, None],
        found.lower / sd,
        found.upper / sd,
        found.mean_error / sd,
    )
    return replace(estimate, gradient=added(size, [(box.places, in_units)]))


def _thin(
    question: Question, doubt: float, method: str, effort: Effort, rng: np.random.Generator
) -> Estimate:
    """Of a sliver of the support, which is sampled as it looks from close by."""
    try:
        region = restrict(question)
    except NoRoom:
        return Estimate(-math.inf, 0.0)
    if region.has_equalities:
        return Estimate(-math.inf, 0.0)
    found, error = estimator(method)(region.box, effort, rng), doubt * _TYPICAL
    message = "the limits leave so little room that the answer depends on their rounding" * (error > 0.01)
    return replace(
        found,
        log_probability=found.log_probability + region.log_factor,
        standard_error=math.hypot(found.standard_error, error, MAGNIFYING_ERROR * len(region.box)),
        message=found.message or message,
    )


def _differentiable_box(question: Question) -> Box | None:
    box = question.essential_box() and question.limited_box()
    if (
        box
        and question.covariance.dense("gradient=True").is_singular
        and box.factor().diagonal().min() < _LEAST_PIVOT
    ):
        raise ValueError(
            "gradient=True does not support a singular cov, nor constraints whose rows depend on each other; "
            "drop redundant limits, or add some independent noise"
        )
    return box


def _allow_for(estimate: Estimate, other: Estimate) -> Estimate:
    """Widen the error by how far the same run moves on another matrix that the rounding allows."""
    if estimate.log_probability == other.log_probability:
        return estimate
    shift = abs(estimate.log_probability - other.log_probability)
    if not math.isfinite(shift):
        return replace(estimate, message="the rounding of cov decides the answer; give more digits")
    noise = float(np.nan_to_num(math.hypot(estimate.standard_error, other.standard_error)))
    doubt = f"cov's rounding could move the log probability by {shift:.1g}; give more digits"
    return replace(
        estimate,
        standard_error=math.hypot(estimate.standard_error, max(shift - noise, 0)),
        message=doubt if shift > max(4 * noise, _NOTABLE_SHIFT) else "",
    )
