import json
import math

import numpy as np
import pytest
from scipy import stats

import gpexp
from gpexp.orthant import problems
from gpexp.orthant.baselines import series, series_training

COV = 0.6 ** abs(np.subtract.outer(range(5), range(5))) * np.outer([1, -1, 2, 1, 1], [1, -1, 2, 1, 1])
LOWER, UPPER = np.array([0.3, -np.inf, -1, 0, -2]), np.array([np.inf, 0.5, 1, 0.4, np.inf])


def sequential_ep(cov, lower, upper):
    """The textbook version: one site at a time, with explicit inverses."""
    tau, nu, log_z = np.zeros((3, len(cov)))
    for i in list(range(len(cov))) * 40:
        posterior = np.linalg.inv(np.linalg.inv(cov) + np.diag(tau))
        variance = 1 / (1 / posterior[i, i] - tau[i])
        mean, sd = variance * ((posterior @ nu)[i] / posterior[i, i] - nu[i]), math.sqrt(variance)
        a, b = (lower[i] - mean) / sd, (upper[i] - mean) / sd
        m, v = stats.truncnorm(a, b, mean, sd).stats()
        tau[i], nu[i] = 1 / v - 1 / variance, m / v - mean / variance
        overlap = stats.norm.logpdf(nu[i] / tau[i], mean, math.sqrt(variance + 1 / tau[i]))
        log_z[i] = math.log(stats.norm.cdf(b) - stats.norm.cdf(a)) - overlap
    return log_z.sum() + stats.multivariate_normal.logpdf(nu / tau, cov=cov + np.diag(1 / tau))


def test_ep_reaches_the_textbook_fixed_point():
    estimate = gpexp.box_probability(COV, LOWER, UPPER, method="ep")
    assert estimate.log_probability == pytest.approx(sequential_ep(COV, LOWER, UPPER), abs=1e-7)
    assert (estimate.status, math.isnan(estimate.standard_error)) == ("approximate", True)


def test_ep_is_exact_for_very_narrow_boxes():
    centre = np.linspace(-1, 1, 5)
    estimate = gpexp.box_probability(COV, centre, centre + 2.0**-30, method="ep")
    exact = stats.multivariate_normal.logpdf(centre, cov=COV) - 150 * math.log(2)
    assert estimate.log_probability == pytest.approx(exact, abs=1e-6)


@pytest.mark.parametrize(("lower", "upper"), [(LOWER, UPPER), (np.zeros(5), np.full(5, np.inf))])
def test_joe_is_the_regression_on_indicators(lower, upper):
    def both(i, j):
        pair = sorted({i, j})
        return stats.multivariate_normal(cov=COV[np.ix_(pair, pair)], abseps=1e-9).cdf(
            upper[pair], lower_limit=lower[pair]
        )

    joint = np.array([[both(i, j) for i in range(5)] for j in range(5)])
    p = joint.diagonal()
    omega = joint - np.outer(p, p)
    factors = [min(p[k] + omega[k, :k] @ np.linalg.solve(omega[:k, :k], 1 - p[:k]), 1) for k in range(5)]
    assert gpexp.box_probability(COV, lower, upper, method="joe").probability == pytest.approx(
        np.prod(factors)
    )


def test_joe_is_exact_for_equal_correlations_of_a_half():
    estimate = gpexp.orthant_probability(problems.covariance("equicorrelated", 300), method="joe")
    assert estimate.probability == pytest.approx(1 / 301)


@pytest.mark.slow
def test_the_shipped_coefficients_are_what_training_gives():
    trained = series_training.train()
    np.testing.assert_allclose(
        json.loads(series.COEFFICIENTS.read_text())["coefficients"], trained, atol=1e-7
    )
    assert trained[0] == pytest.approx(-1 / math.pi, abs=1e-3)  # −½·E[xᵢ]E[xⱼ], the series' own first term


@pytest.mark.parametrize("seed", range(4))
def test_series_on_unstructured_matrices_and_any_orthant(seed):
    rng = np.random.default_rng(seed)
    cov, positive = np.cov(rng.normal(size=(12, 400))), rng.random(12) < 0.5
    limits = np.where(positive, 0, -np.inf), np.where(positive, np.inf, 0)
    exact = gpexp.box_probability(cov, *limits, seed=0).log_probability
    assert gpexp.box_probability(cov, *limits, method="series").log_probability == pytest.approx(
        exact, abs=2e-3
    )


def test_series_warns_outside_its_range():
    with pytest.warns(gpexp.AccuracyWarning, match="outside the trained range"):
        gpexp.orthant_probability(problems.covariance("random_walk", 20), method="series")
