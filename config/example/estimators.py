"""An estimator gets a Gaussian of zero mean, and returns log P or (log P, its standard error)."""

import numpy as np
from scipy.special import ndtr, ndtri


def ghk(cov, lower, upper, samples, rng):
    """Draw each variable within its limits, given the earlier ones, and weight by the chances of that."""
    factor = np.linalg.cholesky(cov)
    draws, weights = np.zeros((samples, len(cov))), np.ones(samples)
    for i, row in enumerate(factor):
        low, high = (ndtr((limit[i] - draws @ row) / row[i]) for limit in (lower, upper))
        draws[:, i] = ndtri(rng.uniform(low, high).clip(1e-16, 1 - 1e-16))
        weights *= high - low
    return np.log(weights.mean()), weights.std() / weights.mean() / np.sqrt(samples)
