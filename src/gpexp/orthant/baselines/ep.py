"""The approximation of expectation propagation (Cunningham, Hennig & Lacoste-Julien 2011)."""

import numpy as np

from gpexp.orthant.box import Box
from gpexp.orthant.budget import Budget
from gpexp.orthant.ep import Propagation
from gpexp.orthant.estimate import Estimate


def ep(box: Box, budget: Budget, rng: np.random.Generator) -> Estimate:
    sites = Propagation.of(box.covariance, box.limits).fit(1e-5)
    return Estimate.approximate(sites.log_probability, "" if sites.converged else "EP did not converge")
