"""EP's sites for a sparse precision."""

import numpy as np

from gpexp.checks import Array
from gpexp.orthant.fields.factor import Factor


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
