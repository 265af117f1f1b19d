"""EP's sites for a sparse precision."""

import math

import numpy as np

from gpexp.checks import Array
from gpexp.orthant.fields.factor import Factor
from gpexp.orthant.forms.limits import Limits
from gpexp.orthant.sampling.sites import Sites, propagate

_TOLERANCE = 3e-3  # of each marginal. What it leaves adds up over all of them.


def fitted(prior: Factor, limits: Limits) -> tuple[Sites, Array, float]:
    """The sites, their Gaussian's mean, and the mean correlation among the variables that they push.

    Variables that move together add up their mismatches, so each one's must then be smaller.
    """

    def described(sites: Sites) -> tuple[Sites, Array, float]:
        centre, push = prior.solve(sites.slope), float(np.abs(sites.slope).sum())
        return sites.capped(), centre, min(float(sites.slope @ centre) / max(push**2, 1e-300), 1.0)

    found = described(sites := propagate(SparsePrior(prior), limits, _TOLERANCE))
    if sites.converged and (alike := found[2] * len(limits)) > 100:
        finer = propagate(SparsePrior(prior), limits, 3 * _TOLERANCE / math.sqrt(alike), sites)
        return described(finer) if finer.converged else found
    return found


class SparsePrior:
    """Of unit variances, as `propagate` needs it."""

    def __init__(self, factor: Factor) -> None:
        self.factor, self.banded, self.variance = factor, factor.banded, np.ones(len(factor.pivots))

    def times(self, vector: Array) -> Array:
        return self.factor.solve(vector)

    def condition(self, precision: Array, shift: Array) -> tuple[Array, Array, float] | None:
        banded, lower = self.banded, self.banded.lower
        try:
            factor = Factor(banded, precision)
        except FloatingPointError:
            return None
        mean, (variance, covariances) = factor.solve(shift), factor.covariances()
        # With S the inverse of Q + diag τ, the cavity's variance is Sᵢᵢ/(1 − τᵢSᵢᵢ). For a strong site that
        # difference cancels, but it equals (QS)ᵢᵢ, which does not.
        products, is_strong = lower.data * covariances, precision > banded.diagonal
        linked = np.bincount(lower.row, products, len(mean)) + np.bincount(lower.col, products, len(mean))
        share = np.where(is_strong, banded.diagonal * variance + linked, 1 - precision * variance)
        slope = np.where(is_strong, banded.matrix @ mean, shift - precision * mean)
        if not (np.isfinite(slope).all() and (share > 0).all()):
            return None
        return slope, variance / share, factor.log_determinant - self.factor.log_determinant
