"""A factor model whose limited variables feel no factor."""

import math
from dataclasses import dataclass, replace

import numpy as np

from gpexp.orthant.estimate import Estimate, flip
from gpexp.orthant.samplers.factor_exits import LEAST_LOG_SUM
from gpexp.orthant.samplers.factor_model import Model

_NEVER_TWO = -40  # the log of a sum of tails, beside which two variables are never outside at once


@dataclass(frozen=True)
class Independent:
    whole: Model
    gradient: bool

    def estimate(self, outside: bool) -> Estimate | None:
        """None for a gradient so far out that the densities underflow."""
        model, size = self.whole.limited, len(self.whole.limited)
        log_inside = math.fsum(model.within(np.zeros(size), np.ones(size))[0])
        inside = Estimate(log_inside, 1e-10 * abs(log_inside), method="quadrature")
        if self.gradient:
            slopes = model.slopes(np.zeros((1, model.rank)), np.ones(1), self.whole.is_small)
            inside = replace(inside, gradient=self.whole.gradient(slopes, 1e-9 * np.abs(slopes[0])))
        if not outside:
            return inside
        if (log_sum := float(np.logaddexp.reduce(model.limits.log_tails()))) < _NEVER_TWO:
            if self.gradient and log_sum < LEAST_LOG_SUM:
                return None
            return replace(flip(inside), log_probability=log_sum, standard_error=-1e-13 * log_sum)
        return flip(inside)
