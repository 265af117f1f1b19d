"""Inequalities that force equalities, thin regions and far tails."""

import math

import numpy as np
import pytest
from scipy import linalg, sparse, stats

import gpexp

INF = math.inf
ROUGH, SMOOTH = gpexp.Matern(0.5, lengthscale=0.5), gpexp.RBF(0.3)


def test_two_inequalities_make_an_equality():
    box, A = (np.eye(2), [0, -INF, -INF], [3, 0, 0]), [[1, 0], [1, -1], [-1, 1]]
    assert gpexp.truncated_moments(*box, constraints=A).mean == pytest.approx([0.564132] * 2, abs=1e-6)
    draws = gpexp.truncated_normal(*box, constraints=A, size=2000, exact=True, seed=0)
    assert draws[:, 0] == pytest.approx(draws[:, 1], abs=1e-14)
    assert stats.kstest(draws[:, 0] * math.sqrt(2), stats.truncnorm(0, 3 * math.sqrt(2)).cdf).pvalue > 1e-3
    for options in ({}, {"df": 3}, {"gradient": True}):
        assert gpexp.box_probability(*box, constraints=A, **options).log_probability == -INF


@pytest.mark.parametrize(
    "cov", [np.eye(3), gpexp.Factors(np.zeros(3), 1), gpexp.Precision(sparse.eye_array(3))]
)
def test_a_corner(cov):
    A, upper = np.r_[np.eye(3), [[1, 1, 0]]], [4, 4, 4, INF]
    found = gpexp.truncated_moments(cov, [0, 0, 0, 8], upper, constraints=A)
    assert found.mean == pytest.approx([4, 4, stats.truncnorm(0, 4).mean()])
    assert found.variance == pytest.approx([0, 0, stats.truncnorm(0, 4).var()])
    assert gpexp.box_probability(cov, [0, 0, 0, 8], upper, constraints=A).log_probability == -INF
    with pytest.raises(ValueError, match="empty"):
        gpexp.truncated_moments(cov, [0, 0, 0, 8 + 1e-11], upper, constraints=A)


@pytest.mark.parametrize("gap", [1e-3, 1e-5, 1e-7, 1e-9, 1e-11])
@pytest.mark.slow
def test_nearly_a_corner(gap):
    """It is a small simplex, on which the law is uniform."""
    box, A = (np.eye(3), [0, 0, 0, 12 - gap], [4, 4, 4, INF]), np.r_[np.eye(3), [[1, 1, 1]]]
    found = gpexp.truncated_moments(*box, constraints=A, seed=0)
    assert (4 - found.mean) / gap == pytest.approx([1 / 4] * 3, rel=0.01)
    assert found.variance / gap**2 == pytest.approx([3 / 80] * 3, rel=0.02)
    truth = 3 * stats.norm.logpdf(4 - gap / 4) + math.log((12 - box[1][3]) ** 3 / 6)
    assert found.log_probability == pytest.approx(truth, abs=0.01)
    assert gpexp.box_probability(*box, constraints=A, seed=0).log_probability == pytest.approx(
        truth, abs=0.01
    )
    draws = gpexp.truncated_normal(*box, constraints=A, size=1000, seed=0)
    assert stats.kstest((4 - draws[:, 0]) / gap, stats.beta(1, 3).cdf).pvalue > 1e-4


@pytest.mark.parametrize(
    ("kernel", "length"), [(ROUGH, 2), (ROUGH, 3), (ROUGH, 25), (SMOOTH, 2), (SMOOTH, 3), (SMOOTH, 7)]
)
def test_a_cycle_whose_steps_cancel_to_rounding(length, kernel):
    """Amid loose limits, which for the smooth kernel hide the rank."""
    rng, K = np.random.default_rng(length), kernel(np.linspace(0, 1, 30))
    chosen, values = rng.permutation(30)[:length], 0.1 * rng.normal(size=30) @ K
    cycle = np.eye(30)[chosen] - np.eye(30)[np.roll(chosen, 1)]
    cycle *= rng.uniform(0.1, 9, (length, 1))
    box, A = (K, -INF, np.r_[cycle @ values, np.full(30, 20)]), np.r_[cycle, np.eye(30)]
    assert gpexp.box_probability(*box, constraints=A).log_probability == -INF
    gain = K @ cycle.T @ linalg.pinvh(cycle @ K @ cycle.T, rtol=1e-13)
    found = gpexp.truncated_moments(*box, constraints=A, samples=2**14, seed=0)
    assert (abs(found.mean - gain @ cycle @ values) < 5 * found.mean_error + 1e-5).all()
    draws = gpexp.truncated_normal(*box, constraints=A, size=10, seed=0)
    assert abs((draws - values) @ cycle.T).max() < 1e-6


@pytest.mark.parametrize("size", [2, 5, 150])
def test_deviations_from_a_mean_that_are_all_positive_are_zero(size):
    centring = np.eye(size) - 1 / size
    loadings = centring @ np.random.default_rng(0).normal(size=(size, 3))
    for cov in (centring, centring.astype(np.float32), gpexp.Factors(loadings, 0)):
        assert gpexp.orthant_probability(cov).log_probability == -INF
        assert abs(gpexp.truncated_normal(cov, 0, INF, size=3)).max() < 1e-12


@pytest.mark.parametrize("far", [50, 3e3, 1e5, 1e8, 1e14, 1e30])
@pytest.mark.parametrize("cov", [[[1]], gpexp.Factors([0.6], 0.64), gpexp.Precision([[1]])])
def test_one_variable_in_a_far_tail(cov, far):
    found = gpexp.truncated_moments(cov, -INF, 0, mean=far)
    assert found.mean * far == pytest.approx([-1 + 2 / far**2], rel=1e-5)
    assert found.variance * far**2 == pytest.approx([1 - 6 / far**2], rel=1e-5)
    assert found.log_probability == pytest.approx(stats.norm.logcdf(-far), rel=1e-12)
    for exact in (False, True):
        draws = gpexp.truncated_normal(cov, -INF, 0, mean=far, size=1000, exact=exact, seed=0)
        assert stats.kstest(-draws[:, 0] * far, "expon").pvalue > 1e-4


@pytest.mark.parametrize("far", [2e3, 3e4, 1e8, 1e12])
@pytest.mark.parametrize("size", [2, 6])
@pytest.mark.slow
def test_several_variables_in_a_far_tail(size, far):
    """They are independent exponentials, with the rates Q·mean. A free one follows them."""
    rng = np.random.default_rng(size)
    root = rng.normal(size=(size + 1, size + 4))
    cov, rates = root @ root.T, far * rng.uniform(0.3, 3, size)
    box, mean = (cov, -INF, np.r_[np.zeros(size), INF]), cov[:, :size] @ rates
    found = gpexp.truncated_moments(*box, mean=mean, seed=0)
    assert found.mean[:size] * rates == pytest.approx(-np.ones(size), rel=5e-3)
    assert found.variance[:size] * rates**2 == pytest.approx(np.ones(size), rel=0.02)
    assert found.variance[size] == pytest.approx(1 / np.linalg.inv(cov)[size, size], rel=1e-4)
    assert abs(found.mean[size]) < 0.01
    for exact in (False, True):
        draws = gpexp.truncated_normal(*box, mean=mean, size=1000, exact=exact, seed=0)
        assert stats.kstest((-draws[:, :size] * rates).ravel(), "expon").pvalue > 1e-4


def test_a_far_tail_at_a_vertex_with_a_limit_to_spare():
    """Two exponentials that are in order."""
    options = {"mean": -1e8, "constraints": [[1, 0], [0, 1], [1, -1]], "seed": 0}
    assert gpexp.truncated_moments(np.eye(2), 0, INF, **options).mean * 1e8 == pytest.approx(
        [1.5, 0.5], rel=5e-3
    )


def test_a_narrow_interval_beside_a_wide_one():
    found = gpexp.truncated_moments(np.eye(2) + 1, [1, 0.5], [1 + 2**-30, INF], seed=0)
    assert found.variance[0] * 2**60 == pytest.approx(1 / 12, rel=1e-2)
    assert found.mean[1] == pytest.approx(0.5 + math.sqrt(3 / math.pi), abs=3e-3)
