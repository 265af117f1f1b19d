"""From a checked question to its estimate: the trivial cases, the estimator, and what a repair is worth."""

import math
from copy import deepcopy
from dataclasses import replace
from importlib import import_module

import numpy as np

from gpexp.orthant.box import Box
from gpexp.orthant.complement import from_inside
from gpexp.orthant.effort import Effort
from gpexp.orthant.estimate import Estimate
from gpexp.orthant.methods import estimator, module_of
from gpexp.orthant.question import Question

_NOTABLE_SHIFT = 1e-3  # of the logarithm, by a repair


def answer(
    question: Question, method: str, effort: Effort, rng: np.random.Generator, *, complement: bool
) -> Estimate:
    estimator(method)  # a wrong name is an error even where no estimator is needed
    blurred = question.blurred()
    if blurred is None:
        return _solve(question.essential_box(), method, effort, rng, complement)
    same_rng = deepcopy(rng)
    estimate = _solve(question.essential_box(), method, effort, rng, complement)
    if estimate.message:
        return estimate
    return _allow_for(estimate, _solve(blurred.essential_box(), method, effort, same_rng, complement))


def _solve(
    box: Box | None, method: str, effort: Effort, rng: np.random.Generator, complement: bool
) -> Estimate:
    if box is None or not len(box):
        return Estimate(-math.inf if (box is None) != complement else 0.0, 0.0)
    try:
        if not complement:
            estimate = estimator(method)(box, effort, rng)
        elif method == "auto":
            estimate = import_module(module_of(method)).outside(box, effort, rng)
        else:
            estimate = from_inside(
                estimator(method)(box, replace(effort, flipped=True), rng), box.log_tails()
            )
    except FloatingPointError as error:
        return Estimate.failed(str(error), samples=0)
    if estimate.status != "failed" and not math.isfinite(estimate.log_probability):
        return Estimate.failed("log P is beyond the range of double precision", samples=estimate.samples)
    return estimate


def _allow_for(estimate: Estimate, other: Estimate) -> Estimate:
    """Widen the error by how far the same run moves on another matrix that the rounding allows."""
    if estimate.log_probability == other.log_probability:
        return estimate
    start = "cov was not a valid covariance until its rounding was repaired, and"
    shift = abs(estimate.log_probability - other.log_probability)
    if not math.isfinite(shift):
        return replace(estimate, message=f"{start} that rounding decides the answer")
    noise = float(np.nan_to_num(math.hypot(estimate.standard_error, other.standard_error)))
    doubt = f"{start} that rounding could move the log probability by {shift:.1g}; give more digits"
    return replace(
        estimate,
        standard_error=math.hypot(estimate.standard_error, max(shift - noise, 0)),
        message=doubt if shift > max(4 * noise, _NOTABLE_SHIFT) else "",
    )
