"""The hunt for Student's t inside a box, against quadrature over one factor and the χ variable."""

import math

import numpy as np
from scipy import stats
from scipy.special import softmax

import gpexp
from box_hunt import families, truths
from box_hunt.families import between, size


def moments_by_quadrature(loadings, lower, upper, df, step=0.05):
    """The means and variances. Given the factor and s, each variable is a truncated normal of its own."""
    log_s = np.arange(-14, 3, step * min(1, 4 / math.sqrt(df)))[:, None, None]
    s, z, sd = np.exp(log_s), np.arange(-12, 12, 4 * step)[:, None], np.sqrt(1 - loadings**2)
    a, b = (lower * s - z * loadings) / sd, (upper * s - z * loadings) / sd
    log_mass = truths.log_interval(a, b, (upper - lower) * s / sd)
    weights = softmax(log_mass.sum(axis=-1, keepdims=True) - z**2 / 2 + df * (log_s - s**2 / 2))
    at_a, at_b = (np.exp(stats.norm.logpdf(end) - log_mass) for end in (a, b))
    spread = 1 + np.nan_to_num(a * at_a) - np.nan_to_num(b * at_b) - (at_a - at_b) ** 2
    means, variances = (z * loadings + sd * (at_a - at_b)) / s, np.maximum(spread, 0) * (sd / s) ** 2
    is_flat = b - a < 1e-2  # the closed forms cancel there
    means = np.where(is_flat, (lower + upper) / 2, means)
    variances = np.where(is_flat, (upper - lower) ** 2 / 12, variances)
    mean = np.sum(weights * means, axis=(0, 1))
    return mean, np.sum(weights * (variances + (means - mean) ** 2), axis=(0, 1))


def _problem(rng, most):
    """With the arguments of a truncated t in other units, as a matrix or as `Factors`."""
    count = size(rng, 1, min(most, 20))
    loadings = families.signs(rng, count) * rng.uniform(0.1, 0.9, count)
    root = np.c_[loadings, np.diag(np.sqrt(1 - loadings**2))]
    lower, upper = families.limits(rng, root, farthest=4)
    if (upper - lower).min() < 0.05:
        raise truths.Unresolved
    df, mean, scale = between(rng, 3.5, 60), rng.normal(size=count), 10 ** rng.uniform(-2, 2, count)
    cov = gpexp.Factors(loadings * scale, (1 - loadings**2) * scale**2)
    limits = {"lower": (lower + mean) * scale, "upper": (upper + mean) * scale, "mean": mean * scale}
    arguments = {"cov": cov if rng.random() < 0.5 else np.asarray(cov), "df": df} | limits
    return (loadings, lower, upper, df), arguments, lambda v: v / scale - mean, scale


def student_moments(rng, most):
    problem, arguments, standard, scale = _problem(rng, most)
    found, i = gpexp.truncated_moments(**arguments, samples=2**15, seed=rng), rng.integers(len(scale))
    mean, variance = moments_by_quadrature(*problem)
    np.testing.assert_allclose(found.variance / scale**2, variance, rtol=0.05)
    return (standard(found.mean)[i] - mean[i]) / math.hypot(found.mean_error[i] / scale[i], 1e-5)


def student_draws(rng, most):
    """A quantile of a variable's draws should cut off that share of the true probability."""
    (loadings, lower, upper, df), arguments, standard, _ = _problem(rng, most)
    count, share, i = 2000, rng.choice([0.05, 0.5, 0.95]), rng.integers(len(lower))
    whole = truths.student(loadings, lower, upper, df, 0)[0]
    draws = gpexp.truncated_normal(**arguments, size=count, exact=bool(whole > -3 and i % 2), seed=rng)
    cut = np.where(np.arange(len(lower)) == i, np.quantile(standard(draws)[:, i], share), upper)
    found = math.exp(truths.student(loadings, lower, cut, df, 0)[0] - whole)
    return (found - share) / math.sqrt(1.125 * share * (1 - share) / count)


HUNTS = student_moments, student_draws
