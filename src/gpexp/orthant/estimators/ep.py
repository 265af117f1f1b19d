"""The approximation of expectation propagation (Cunningham, Hennig & Lacoste-Julien 2011)."""

import numpy as np

from gpexp.orthant.box import Box
from gpexp.orthant.effort import Effort
from gpexp.orthant.estimate import Estimate
from gpexp.orthant.sampling.sites import fit_sites


def ep(box: Box, effort: Effort, rng: np.random.Generator) -> Estimate:
    sites = fit_sites(box, 1e-5)
    return Estimate.approximate(sites.log_probability, "" if sites.converged else "EP did not converge")
