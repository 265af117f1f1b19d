"""The public functions: they check their arguments, settle the trivial cases and call an estimator."""

import math
import warnings
from dataclasses import replace
from importlib import import_module

import numpy as np
from numpy.typing import ArrayLike

from gpexp import checks
from gpexp.checks import Array
from gpexp.orthant import singular
from gpexp.orthant.box import Box, Question, check_limits, check_question
from gpexp.orthant.effort import Effort
from gpexp.orthant.estimate import Estimate
from gpexp.orthant.methods import estimator, module_of
from gpexp.orthant.sampling.sequential import SampledPoints, Sampler

Seed = int | np.random.Generator | None


def box_probability(
    cov: ArrayLike,
    lower: ArrayLike,
    upper: ArrayLike,
    *,
    mean: ArrayLike | None = None,
    method: str = "auto",
    samples: int | None = None,
    rtol: float | None = None,
    seed: Seed = None,
) -> Estimate:
    """P(lower ≤ v ≤ upper) for v ~ N(mean, cov), as a logarithm with its standard error.

    Limits may be infinite, and a single number stands for all variables. `cov` may be singular.

    `method` is "auto", one of the samplers "smc", "tilting", "genz", "integ" and "monte_carlo", or one of
    the approximations "ep", "joe" and "series". `samples` is the total to spend. With `rtol`, sampling goes
    on until the standard error of log P is at most that; `samples` is then the budget, and the status is
    "budget_reached" if it ran out first. A doubtful or failed result comes with an `AccuracyWarning`.
    """
    return _probability(check_question(cov, lower, upper, mean), method, _effort(samples, rtol), _check(seed))


def orthant_probability(
    cov: ArrayLike,
    *,
    mean: ArrayLike | None = None,
    method: str = "auto",
    samples: int | None = None,
    rtol: float | None = None,
    seed: Seed = None,
) -> Estimate:
    """P(v ≥ 0) for v ~ N(mean, cov). The keywords are those of `box_probability`."""
    return _probability(check_question(cov, 0, math.inf, mean), method, _effort(samples, rtol), _check(seed))


def sequential_probability(
    sampler: Sampler,
    lower: ArrayLike,
    upper: ArrayLike,
    *,
    samples: int | None = None,
    rtol: float | None = None,
    seed: Seed = None,
) -> Estimate:
    """P(lower ≤ v ≤ upper) for any v that can be drawn one variable at a time, by INTEG (Atiya 2011).

    `sampler(earlier, rng)` gets the variables drawn so far, one point a row (at first with no columns), and
    returns each point's next variable, drawn from its conditional law with `rng`. At least one of the limits
    must list every variable. The keywords are those of `box_probability`.
    """
    if not callable(sampler):
        raise TypeError(f"sampler must be a function of (earlier, rng), not {type(sampler).__name__}")
    if not (np.ndim(lower) or np.ndim(upper)) or not (size := np.size(lower if np.ndim(lower) else upper)):
        raise ValueError("lower or upper must have one entry for each variable")
    low, high = check_limits(lower, upper, size)
    rng, effort = np.random.default_rng(_check(seed)), _effort(samples, rtol)
    run = import_module(module_of("integ")).integrate
    estimate = run(lambda count: SampledPoints(sampler, low, high, count, rng), size, effort, rng)
    return _announce(estimate, "integ", stacklevel=3)


def truncated_normal(
    cov: ArrayLike,
    lower: ArrayLike,
    upper: ArrayLike,
    *,
    size: int,
    mean: ArrayLike | None = None,
    seed: Seed = None,
) -> Array:
    """`size` draws, one a row, from N(mean, cov) within the box.

    The draws are nearly, not exactly, independent. They are chosen from a pool of weighted particles whose
    effective size is eight times `size`, and then each is moved by two Gibbs sweeps. The variance of a mean
    over them is thus up to about an eighth more than that of independent draws, and its bias falls as 1/pool.
    """
    question = check_question(cov, lower, upper, mean)
    size, rng = checks.whole("size", size, least=0), np.random.default_rng(_check(seed))
    checks.require_memory(f"size = {size:,}", 4 * size * len(question.mean))
    if _essential_box(question) is None:
        raise ValueError("the box is empty, or has probability 0 under this covariance")
    draws = np.tile(question.mean, (size, 1))
    if len(question.box) and size:
        varies = question.scale > 0
        draws[:, varies] += question.scale[varies] * import_module("gpexp.orthant.sampling.draws").draw(
            question.box, size, rng
        )
    return np.clip(draws, question.lower, question.upper, out=draws)


def _effort(samples: int | None, rtol: float | None) -> Effort:
    return Effort(
        None if samples is None else checks.whole("samples", samples),
        None if rtol is None else checks.positive("rtol", rtol),
    )


def _check(seed: Seed) -> Seed:
    return seed if isinstance(seed, np.random.Generator | None) else checks.whole("seed", seed, least=0)


def _essential_box(question: Question) -> Box | None:
    """Without constants, copies and variables that have no limits; None if the probability is 0."""
    if question.is_empty:
        return None
    box = question.constrained()
    return singular.simplify(box) if question.is_singular and len(box) else box


def _probability(question: Question, method: str, effort: Effort, seed: Seed) -> Estimate:
    run, box = estimator(method), _essential_box(question)
    if box is None or not len(box):
        return Estimate(-math.inf if box is None else 0.0, 0.0, method=method)
    try:
        estimate = run(box, effort, np.random.default_rng(seed))
    except FloatingPointError as error:
        estimate = Estimate.failed(str(error), samples=0)
    if estimate.status != "failed" and not math.isfinite(estimate.log_probability):
        estimate = Estimate.failed("log P is beyond the range of double precision", samples=estimate.samples)
    return _announce(estimate, method, stacklevel=4)


def _announce(estimate: Estimate, method: str, stacklevel: int) -> Estimate:
    if estimate.message:
        warnings.warn(f"{method}: {estimate.message}", checks.AccuracyWarning, stacklevel=stacklevel)
    return estimate if estimate.method else replace(estimate, method=method)
