"""Student's t inside a region, against closed forms. The hunt compares it with quadrature."""

import math

import numpy as np
import pytest
from scipy import stats

import gpexp

INF, PAIR = math.inf, np.array([[1, 0.5], [0.5, 1]])
FORMS = PAIR, gpexp.Factors([0.5**0.5] * 2, 0.5), gpexp.Precision(np.linalg.inv(PAIR))


@pytest.mark.parametrize("df", [0.5, 1, 1.5, 2, 2.05, 3, 1e6])
def test_a_positive_t_has_just_the_moments_that_exist(df):
    found = gpexp.truncated_moments([[4]], 1, INF, mean=1, df=df)
    mean = 2 * df / (df - 1) * stats.t.pdf(0, df) if df > 1 else math.nan
    assert found.mean[0] == pytest.approx(1 + 2 * mean, rel=1e-6, nan_ok=True)
    assert found.variance[0] == pytest.approx(4 * (df / (df - 2) - mean**2) if df > 2 else INF, rel=1e-5)
    assert (found.log_probability, found.samples) == (pytest.approx(-math.log(2)), 0)


def test_a_bounded_cauchy_has_a_variance_and_lends_one_order_to_its_neighbour():
    found = gpexp.truncated_moments(np.eye(2), [-10, -INF], [10, INF], df=1)
    np.testing.assert_allclose(found.mean, 0, atol=1e-6)
    np.testing.assert_allclose(found.variance, [10 / math.atan(10) - 1, INF], rtol=1e-6)


def test_a_far_tail_is_pareto_s():
    found = gpexp.truncated_moments([[1]], 1e6, INF, df=4)
    np.testing.assert_allclose(
        [found.mean[0], found.variance[0]], stats.pareto(4, scale=1e6).stats(), rtol=1e-6
    )


@pytest.mark.parametrize("cov", FORMS, ids=lambda cov: type(cov).__name__)
@pytest.mark.parametrize(
    "limits",
    [
        {"lower": [2, -INF], "upper": [2, INF]},
        {"lower": [2, -INF], "upper": [INF, 2], "constraints": [[1, 0], [1, 0]]},
    ],
    ids=["stated", "forced"],
)
@pytest.mark.slow
def test_given_an_equality_a_t_has_one_more_degree_of_freedom(cov, limits):
    law = stats.t(5, 1, math.sqrt(0.75 * (4 + 2**2) / 5))
    found = gpexp.truncated_moments(cov, **limits, df=4)
    np.testing.assert_allclose([found.mean, found.variance], [[2, law.mean()], [0, law.var()]], atol=1e-6)
    for exact in (False, True):
        draws = gpexp.truncated_normal(cov, **limits, df=4, size=4000, exact=exact, seed=0)
        np.testing.assert_allclose(draws[:, 0], 2)
        assert stats.kstest(draws[:, 1], law.cdf).pvalue > 1e-3


@pytest.mark.parametrize("df", [0.2, 3])
def test_draws_show_nothing_of_the_nodes(df):
    """In many dimensions a draw's length gives its χ variable away."""
    draws = gpexp.truncated_normal(np.eye(200), np.r_[0, [-INF] * 199], INF, df=df, size=4000, seed=0)
    assert draws[:, 0].min() >= 0
    assert stats.kstest(stats.f(200, df).sf(np.mean(draws**2, axis=1)), "uniform").pvalue > 1e-3


def test_ordered_values_share_one_chi_variable():
    found = gpexp.truncated_moments(np.eye(3), 0, INF, constraints=np.diff(np.eye(3), axis=0), df=3)
    highest = 1.5 / math.sqrt(math.pi) * math.sqrt(6 / math.pi)  # the normal's, times the mean of 1/s
    np.testing.assert_allclose(found.mean, [-highest, 0, highest], atol=1e-6)


def test_what_cannot_be_done_is_refused():
    with pytest.raises(ValueError, match=r"only about 1 in 10\^12 proposals.*exact=False"):
        gpexp.truncated_normal(np.eye(40), 0, INF, df=3, size=5, exact=True)
    with pytest.raises(ValueError, match="empty"):
        gpexp.truncated_moments(np.ones((2, 2)), [1, -INF], [INF, 0], df=3)
    with pytest.raises(ValueError, match="df must be positive"):
        gpexp.truncated_moments(PAIR, 0, INF, df=0)
