"""Student's t, and critical values."""

import math
from itertools import combinations

import numpy as np
import pytest
from box_hunt import truths
from box_hunt.quantities import score
from scipy import stats

import gpexp

INF = math.inf


def pairs(groups):
    return np.array([np.eye(groups)[i] - np.eye(groups)[j] for i, j in combinations(range(groups), 2)])


@pytest.mark.parametrize("df", [0.02, 0.5, 1, 4, 300, 1e7, 1e14])
@pytest.mark.parametrize("limit", [-0.3, 2, 25, 1e6])
def test_one_variable_at_any_df_and_far_out(df, limit):
    if (exact := stats.t.logsf(limit, df)) > -700:
        assert gpexp.box_probability(4, 1 + 2 * limit, INF, mean=1, df=df).log_probability == pytest.approx(
            exact, abs=1e-6
        )
        outside = gpexp.box_probability(1, -INF, limit, df=df, complement=True)
        assert outside.log_probability == pytest.approx(exact, abs=1e-6)
    else:
        assert gpexp.box_probability(1, limit, INF, df=df).log_probability < -700


@pytest.mark.parametrize(("df", "shift", "limit"), [(3, 2, 1), (10, -1, 4), (1, 30, 5), (25, 8, 2)])
def test_the_power_of_a_t_test(df, shift, limit):
    found = gpexp.box_probability(1, -INF, limit, df=df, noncentrality=shift)
    assert found.probability == pytest.approx(stats.nct.cdf(limit, df, shift), rel=1e-6, abs=0)


@pytest.mark.parametrize(
    ("lower", "upper", "side"), [(50, INF, 0), (-1e3, 1e3, 1), (-3, 3, 1), (1, 1.001, 0)]
)
def test_the_relative_error_stays_small_in_the_tails(lower, upper, side):
    loadings, ones = np.full(25, 0.7), np.ones(25)
    with np.errstate(all="ignore"):
        exact = truths.student(loadings, lower * ones, upper * ones, 5, 0)[side]
    found = gpexp.box_probability(0.49 + 0.51 * np.eye(25), lower, upper, df=5, complement=bool(side), seed=0)
    assert abs(found.log_probability - exact) < 4 * found.standard_error + 1e-7 < 4e-3


@pytest.mark.slow
def test_copies_that_can_agree_only_for_some_s():
    """z/s ≥ 1 and (z − 3)/s ≤ −1, so s ≤ z ≤ 3 − s."""
    s = np.linspace(0, 1.5, 20001)
    exact = np.trapezoid((stats.norm.cdf(3 - s) - stats.norm.cdf(s)) * stats.chi.pdf(2 * s, 4) * 2, s)
    found = gpexp.box_probability(np.ones((2, 2)), [1, -INF], [INF, -1], df=4, noncentrality=[0, -3])
    assert abs(found.log_probability - math.log(exact)) < 4 * found.standard_error + 1e-8 < 1e-4


def test_an_orthant_about_the_mean_does_not_depend_on_df_and_an_empty_box_is_empty():
    assert gpexp.orthant_probability(np.eye(2) + 1, df=0.5).probability == pytest.approx(1 / 3)
    assert gpexp.box_probability(np.ones((2, 2)), [1, -INF], [INF, 0], df=3).log_probability == -INF
    assert gpexp.box_probability(1, 0, 1, df=INF, noncentrality=1).probability == pytest.approx(0.3413447)


@pytest.mark.parametrize(("groups", "df", "level"), [(3, 10, 0.95), (5, 20, 0.99), (8, INF, 0.95)])
def test_tukey_s_table(groups, df, level):
    found = gpexp.critical_value(np.eye(groups), level, constraints=pairs(groups), df=df, seed=0)
    assert abs(found.value - stats.studentized_range.ppf(level, groups, df)) < 4 * found.standard_error + 1e-6
    assert found.standard_error < 4e-4


@pytest.mark.parametrize(
    ("treatments", "df", "tail", "printed"), [(5, 30, "lower", 2.33), (4, 20, "both", 2.65)]
)
def test_dunnett_s_table(treatments, df, tail, printed):
    found = gpexp.critical_value(0.5 + 0.5 * np.eye(treatments), 0.95, tail=tail, df=df, seed=0)
    assert found.value == pytest.approx(printed, abs=0.006)


@pytest.mark.parametrize("level", [1e-30, 0.05, 1 - 1e-8])
def test_extreme_levels(level):
    found = gpexp.critical_value(0.6 + 0.4 * np.eye(30), level, tail="lower", seed=0)
    with np.errstate(all="ignore"):
        logs = [
            truths.factors(np.full((30, 1), 0.6**0.5), np.full(30, -INF), np.full(30, found.value + d))
            for d in (-1e-3, 1e-3)
        ]
    assert logs[0][0] < math.log(level) < logs[1][0]


def test_a_band_for_a_gaussian_process_holds_its_draws():
    x = np.linspace(0, 1, 200)
    K = np.exp(-(np.subtract.outer(x, x) ** 2) / 0.02)
    cov = K - K[:, ::25] @ np.linalg.solve(K[::25, ::25] + 0.01 * np.eye(8), K[::25])
    sd = np.sqrt(cov.diagonal())
    band = gpexp.critical_value(cov, 0.95, shape=sd, atol=3e-3, seed=0)
    draws = np.random.default_rng(0).multivariate_normal(0 * x, cov, 50_000, method="eigh")
    assert (abs(draws) <= band.value * sd).all(axis=1).mean() == pytest.approx(0.95, abs=0.004)


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"level": 1}, "level must be between 0 and 1"),
        ({"tail": "two"}, "tail must be"),
        ({"shape": [1, 0]}, "shape must be positive"),
        ({"shape": [1, 1, 1]}, "shape must be one number or 2"),
        ({"df": -1}, "df must be positive"),
        ({"constraints": np.ones((2, 3))}, "a column for each of the 2 variables"),
    ],
)
def test_bad_arguments_are_named(options, text):
    with pytest.raises(ValueError, match=text):
        gpexp.critical_value(np.eye(2), **{"level": 0.9} | options)


@pytest.mark.parametrize("variance", [0, 1e-12, 1e-6])
@pytest.mark.slow
def test_a_cliff_in_the_chi_variable(variance):
    """The second variable is 1/s, or nearly, so its limit asks for s ≥ 1."""
    s = np.linspace(1, 6, 20001)
    exact = np.trapezoid((2 * stats.norm.cdf(s) - 1) * stats.chi.pdf(s, 5, scale=5**-0.5), s)
    found = gpexp.box_probability(np.diag([1, variance]), -1, 1, df=5, noncentrality=[0, 1])
    assert abs(found.log_probability - math.log(exact)) < 4 * found.standard_error + 1e-5 < 0.03


@pytest.mark.slow
def test_an_outside_is_found_at_nodes_whose_inside_is_too_rare_to_find():
    """Its box is a thin cone, far from the mean. The table's law shares no code with the box's."""
    assert abs(score("table", 12, 33, 50)) < 4
