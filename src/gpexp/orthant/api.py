"""The public functions: they check their arguments, settle the trivial cases and call an estimator."""

import math
import warnings
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from gpexp import checks
from gpexp.orthant.box import check_question
from gpexp.orthant.estimate import Estimate
from gpexp.orthant.methods import estimator

Seed = int | np.random.Generator | None


def orthant_probability(
    cov: ArrayLike,
    *,
    mean: ArrayLike | None = None,
    method: str = "integ",
    samples: int | None = None,
    seed: Seed = None,
) -> Estimate:
    """P(v ≥ 0) for v ~ N(mean, cov)."""
    run = estimator(method)
    samples = 10_000 if samples is None else checks.whole("samples", samples)
    if not isinstance(seed, np.random.Generator | None):
        seed = checks.whole("seed", seed, least=0)
    question = check_question(cov, 0, math.inf, mean)
    if question.is_empty:
        return Estimate(-math.inf, 0.0, method=method)
    if not len(box := question.constrained()):
        return Estimate(0.0, 0.0, method=method)
    estimate = replace(run(box, samples, np.random.default_rng(seed)), method=method)
    if estimate.message:
        warnings.warn(f"{method}: {estimate.message}", checks.AccuracyWarning, stacklevel=2)
    return estimate
