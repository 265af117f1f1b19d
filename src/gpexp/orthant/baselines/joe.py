"""The approximation of Joe (1995), which treats the indicators of the constraints as jointly Gaussian."""

import math

import numpy as np
from scipy.linalg import lapack, solve_triangular

from gpexp.checks import Array
from gpexp.numerics.jit import compiled
from gpexp.numerics.normal import log_mass
from gpexp.orthant.box import Box
from gpexp.orthant.budget import Budget
from gpexp.orthant.compiled.quadrature import log_bivariate
from gpexp.orthant.estimate import Estimate

_SURE = 1e-12  # an indicator that is 0 more rarely than this carries no information


def joe(box: Box, budget: Budget, rng: np.random.Generator) -> Estimate:
    """P = Π P(vᵢ inside | all before it inside), each term by regression on the indicators before."""
    limits = np.array([box.lower, box.upper, box.width]).T.copy()
    log_p = np.array([log_mass(*row) for row in limits])
    uncertain = log_p < -_SURE
    if uncertain.sum() < 2:
        return Estimate.approximate(float(log_p.sum()))
    box, limits, log_p = box.select(uncertain), limits[uncertain], log_p[uncertain]
    if log_p.min() < -600:
        return Estimate.failed("a variable's own probability is too small for Joe's approximation", samples=0)
    odds = np.sqrt(np.expm1(-log_p))  # an indicator of 1, in standard units

    root, failed_at = lapack.dpotrf(indicator_correlation(box, limits, log_p), lower=True, overwrite_a=True)
    if failed_at:
        return Estimate.failed("the indicators are linearly dependent", samples=0)
    surprises = solve_triangular(root, odds, lower=True)
    np.fill_diagonal(root, 0)
    conditional = np.exp(log_p) * (1 + odds * (root @ surprises))
    if conditional.min() <= 0:
        return Estimate.failed("Joe's approximation gives a conditional probability below 0", samples=0)
    return Estimate.approximate(float(np.log(np.minimum(conditional, 1)).sum()))


def indicator_correlation(box: Box, limits: Array, log_p: Array) -> Array:
    """Its lower triangle, at least."""
    if (signs := box.orthant_signs()) is not None:
        return 2 / math.pi * np.arcsin(np.clip(box.correlation, -1, 1)) * signs * signs[:, None]
    return _indicator_correlation(box.correlation, limits, log_p)


@compiled
def _indicator_correlation(correlation: Array, limits: Array, log_p: Array) -> Array:
    result, odds = np.eye(len(log_p)), np.sqrt(np.expm1(-log_p))
    for i in range(len(log_p)):
        for j in range(i):
            if correlation[i, j]:
                log_both = log_bivariate(limits[i], limits[j], correlation[i, j])
                result[i, j] = math.expm1(log_both - log_p[i] - log_p[j]) / odds[i] / odds[j]
    return result
