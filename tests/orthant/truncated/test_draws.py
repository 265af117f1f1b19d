import math

import numpy as np
import pytest
from scipy import stats

import gpexp
from gpexp.orthant import problems


def test_against_rejection_sampling():
    rng = np.random.default_rng(0)
    root, mean = rng.normal(size=(5, 5)) * np.array([[1], [10], [0.1], [1], [1]]), rng.normal(size=5)
    lower, upper = np.array([0, -np.inf, -np.inf, -2, -np.inf]), np.array([np.inf, 3, np.inf, 1, 2])
    everywhere = mean + rng.normal(size=(400_000, 5)) @ root.T
    exact = everywhere[((everywhere > lower) & (everywhere < upper)).all(axis=1)]
    draws = gpexp.truncated_normal(root @ root.T, lower, upper, mean=mean, size=5000, seed=0)
    assert draws.shape == (5000, 5)
    assert len(np.unique(draws[:, 0])) == 5000
    for direction in [*np.eye(5), np.ones(5)]:
        assert stats.ks_2samp(draws @ direction, exact @ direction).pvalue > 1e-4


@pytest.mark.slow
def test_the_mean_is_nearly_as_good_as_that_of_independent_draws():
    """Given its common factor z, an equicorrelated vector is independent truncated normals."""
    cov = problems.covariance("equicorrelated", 40)
    z = np.linspace(-8, 8, 4001)
    weight = stats.norm.pdf(z) * stats.norm.cdf(z) ** 40
    exact = weight @ (z + stats.norm.pdf(z) / stats.norm.cdf(z)) / weight.sum() / math.sqrt(2)
    runs = np.array(
        [gpexp.truncated_normal(cov, 0, np.inf, size=500, seed=s).mean(axis=1) for s in range(150)]
    )
    assert runs.mean() == pytest.approx(exact, abs=4 * runs.std() / math.sqrt(runs.size))
    assert runs.mean(axis=1).var() < 1.5 * runs.var() / 500


def test_far_narrow_constant_and_copied_variables():
    cov = np.array([[1, 0.5, 0, 0.5], [0.5, 1, 0, 1], [0, 0, 0, 0], [0.5, 1, 0, 1]])
    lower, upper = [80, 40, -1, -np.inf], [80 + 1e-9, np.inf, 1, np.inf]
    draws = gpexp.truncated_normal(cov, lower, upper, mean=[0, 0, 0.25, 0], size=2000, seed=0)
    assert stats.kstest((draws[:, 0] - 80) / 1e-9, "uniform").pvalue > 1e-4
    assert stats.kstest(draws[:, 1], stats.halfnorm(40, math.sqrt(0.75)).cdf).pvalue > 1e-4
    assert (draws[:, 2] == 0.25).all()
    np.testing.assert_allclose(draws[:, 3], draws[:, 1], atol=1e-5)


def test_one_variable_a_seed_and_an_empty_box():
    draws = gpexp.truncated_normal(4, 80, np.inf, size=3000, seed=1)
    assert stats.kstest(draws[:, 0], stats.truncnorm(40, np.inf, scale=2).cdf).pvalue > 1e-4
    assert (draws == gpexp.truncated_normal(4, 80, np.inf, size=3000, seed=1)).all()
    with pytest.raises(ValueError, match="the box is empty"):
        gpexp.truncated_normal(np.eye(3) - 1 / 3, 0.1, np.inf, size=1)
