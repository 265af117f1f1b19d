"""scipy's `multivariate_normal.cdf`, for comparison: the lattice rule of Genz (1992)."""

import math
from dataclasses import replace

import numpy as np
from scipy.stats import multivariate_normal

from gpexp.orthant.box import Box
from gpexp.orthant.budget import Budget
from gpexp.orthant.estimate import Estimate

_FEWEST = 32  # scipy splits them into ten lattices


def scipy(box: Box, budget: Budget, rng: np.random.Generator) -> Estimate:
    """It gives no error bar. By default it stops at an absolute error of 1e-5, however small P is.

    Given `samples`, that rule is switched off. It works in stages that grow by √2, and the last passes its
    limit, so the limit is lowered by that factor. What it spends is then near `samples`, but not equal.
    """
    limits = (
        {"maxpts": max(round(budget.samples / math.sqrt(2)), _FEWEST), "abseps": 0} if budget.samples else {}
    )
    with np.errstate(all="ignore"):
        chance = multivariate_normal.cdf(
            box.upper, cov=box.correlation, allow_singular=True, lower_limit=box.lower, rng=rng, **limits
        ).item()
    if not chance > 0:
        return Estimate.failed(f"scipy gives the probability {chance:g}", samples=budget.samples or 0)
    return replace(Estimate.approximate(math.log(min(chance, 1))), samples=budget.samples or 0)
