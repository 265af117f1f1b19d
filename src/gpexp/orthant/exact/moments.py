"""Moments in closed form."""

import math

import numpy as np

from gpexp.numerics.normal import truncated
from gpexp.orthant.box import Box, Limits
from gpexp.orthant.estimate import Estimate
from gpexp.orthant.expectations import BoxMoments

_ERROR = 1e-8  # in standard deviations: that of the quadrature, and of the special functions
_STEEPEST = 100  # a slope of log P, whose square must cancel against a curvature


def of_independent(limits: Limits, with_cov: bool) -> BoxMoments:
    size = len(limits)
    logs, mean, variance = truncated(limits.lower, limits.upper, limits.width, np.zeros(size), np.ones(size))
    error = _ERROR * np.sqrt(variance)
    cov, deviations = (np.diag(variance), np.diag(error)) if with_cov else (None, None)
    return BoxMoments(mean, variance, error, cov, Estimate(math.fsum(logs), 0.0), deviations)


def from_gradient(box: Box, estimate: Estimate) -> BoxMoments | None:
    """Unless a far tail would leave them to cancellation."""
    if (gradient := estimate.gradient) is None or np.abs(gradient.mean).max() > _STEEPEST:
        return None
    R, error = box.correlation, np.full(len(box), _ERROR)
    cov = R + R @ (2 * gradient.cov - np.outer(gradient.mean, gradient.mean)) @ R
    return BoxMoments(R @ gradient.mean, cov.diagonal(), error, cov, estimate, np.diag(error))
