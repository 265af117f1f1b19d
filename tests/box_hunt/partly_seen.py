"""Random rows that are partly seen. Given one factor and the χ variable, their variables are independent."""

import math

import numpy as np
from scipy import stats
from scipy.special import logsumexp

from box_hunt.truths import log_any, log_interval, log_rest

INF = math.inf


def draw(rng, size, with_truth=True, df=None, complement=False):
    """The covariance, limits and mean, and the log likelihood."""
    loadings, unit = rng.uniform(-0.9, 0.9, size), np.exp(rng.normal(size=size))
    near, kinds = rng.normal(size=size), rng.choice(5, size, p=rng.dirichlet(np.ones(5)))
    kinds[0] = rng.integers(2, 5)  # so that there is an outside
    reach = rng.choice([0, 1, 5])
    lower = np.choose(kinds, [near, -INF, near - reach, -INF, near - reach - 0.05])
    upper = np.choose(kinds, [near, INF, INF, near + reach, near + reach + rng.choice([0, 1])])
    cov, mean = np.outer(loadings, loadings) + np.diag(1 - loadings**2), rng.normal(size=size)
    truth = with_truth and _truth(loadings, lower, upper, df, complement) - np.log(unit[kinds == 0]).sum()
    return cov * np.outer(unit, unit), mean + unit * lower, mean + unit * upper, mean, truth


def _truth(loadings, lower, upper, df, complement):
    z, log_s = np.arange(-12, 12, 0.1), np.arange(-17, 2.5, 0.1) if df else np.zeros(1)
    s, sd, is_seen = np.exp(log_s)[:, None, None], np.sqrt(1 - loadings**2), lower == upper
    low, high = ((s * limit - loadings * z[:, None]) / sd for limit in (lower, upper))
    logs = (stats.norm.logpdf(low) + np.log(s / sd))[..., is_seen].sum(axis=2) + stats.norm.logpdf(z)
    low, high = low[..., ~is_seen], high[..., ~is_seen]
    with np.errstate(all="ignore"):
        inside = log_interval(low, high)
        tails = np.logaddexp(stats.norm.logcdf(low), stats.norm.logsf(high))
        logs += log_any(np.where(inside < -1, log_rest(inside), tails)) if complement else inside.sum(axis=2)
    if df:
        logs += (stats.chi.logpdf(np.exp(log_s), df, scale=df**-0.5) + log_s + math.log(0.1))[:, None]
    return logsumexp(logs) + math.log(0.1)
