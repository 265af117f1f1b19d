"""The log evidence as a function of the kernel's log parameters."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpexp.checks import Array, real_array
from gpexp.latent import families
from gpexp.latent.binary import BinaryClassifier
from gpexp.latent.search import negative_log_evidence

_SPACING = math.exp(-2)  # no round step in theta ends on the edge of a cell
_STEP = 1e-5


def mean_log_evidence(
    models: list[BinaryClassifier], theta: ArrayLike, with_gradient: bool
) -> tuple[Any, Array, list[Any]]:
    """With its gradient, if that is asked for, and each model's kernel at theta."""
    each = [families.around(model.kernel, model.X) for model in models]
    theta, size, count = np.atleast_1d(real_array("theta", theta)), len(each[0].origin), len(models)
    if theta.shape not in ((size,), (size * count,)):
        allowed = f"either {size} or {size * count}" if count > 1 else size
        raise ValueError(f"Shape of theta must be {allowed}, like kernel_.theta, not {theta.shape}")
    points = np.resize(theta, (count, size)) - [family.origin for family in each]
    values, slopes = zip(*map(_log_evidence, models, each, points, [with_gradient] * count), strict=True)
    gradient = np.mean(slopes, axis=0) if len(theta) == size else np.concatenate(slopes) / count
    return np.mean(values), gradient, [f.kernel(at) for f, at in zip(each, points, strict=True)]


def _log_evidence(
    binary: BinaryClassifier, family: families.Family, theta: Array, with_gradient: bool
) -> tuple[float, Array]:
    """A sampler's is EP's, which is smooth, and the sampled gap between the two.

    The gap changes slowly, and its Monte Carlo noise would swamp any small step. So it is taken at the
    nearest point of a grid through the fitted theta, and the gradient is EP's.
    """
    inference, fitted = binary.inference, family.starts[0]
    if inference.method == "mcmc":
        raise ValueError("method='mcmc' gives no log marginal likelihood; use method='auto'")

    def by_method(at: Array) -> float:
        return inference.fit(binary.model(family.kernel(at)), binary.seed).log_evidence

    def smooth(at: Array) -> float:
        return inference.gaussian(1e-9).fit(binary.model(family.kernel(at))).log_evidence

    if inference.method == "joe":
        steps = _STEP * np.eye(len(theta) * with_gradient)
        slopes = [(by_method(theta + step) - by_method(theta - step)) / (2 * _STEP) for step in steps]
        return by_method(theta), np.array(slopes)
    gap = 0.0
    if inference.method not in ("ep", "laplace"):
        offset = _SPACING * np.round((theta - fitted) / _SPACING)
        gap = (by_method(fitted + offset) if offset.any() else binary.fit.log_evidence) - smooth(
            fitted + offset
        )
    if not (with_gradient and len(theta)):
        return smooth(theta) + gap, np.empty(0)
    value, gradient = negative_log_evidence(
        theta, family, inference.gaussian(1e-9), binary.X, binary.signs, binary.fit_intercept
    )
    return gap - value, -gradient
