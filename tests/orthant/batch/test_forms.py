"""Partly seen rows under a `Factors` or a `Precision`, small and large."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import gpexp

INF = math.inf


def factors(size, h=0.0):
    """A form, and how its parameters move with h."""
    rng = np.random.default_rng(0)
    moves = {"loadings": rng.normal(size=(size, 2)), "variances": rng.normal(size=size)}
    loadings, variances = 0.5 * rng.normal(size=(size, 2)), 0.5 + rng.random(size)
    return gpexp.Factors(loadings + h * moves["loadings"], variances + h * moves["variances"]), moves


def precision(size, h=0.0):
    rng = np.random.default_rng(0)
    Q = sparse.diags_array(
        [-0.3, -0.6, 2.2, -0.6, -0.3], offsets=[-2, -1, 0, 1, 2], shape=(size, size)
    ).tocsr()
    move = Q.copy()
    move.data = rng.normal(size=Q.nnz)
    return gpexp.Precision(Q + h * (move + move.T)), {"Q": move + move.T}


def row(size, limited):
    rng = np.random.default_rng(1)
    y, kinds = (
        rng.normal(size=size),
        rng.permutation(np.r_[[1] * limited, [2] * 9, [0] * (size - limited - 9)]),
    )
    return np.where(kinds, -INF, y), np.where(kinds == 2, INF, y + kinds), 0.3 * rng.normal(size=size)


@pytest.mark.parametrize("df", [None, 5])
@pytest.mark.parametrize("size", [30, 2001])
@pytest.mark.parametrize("form", [factors, precision])
def test_the_gradient_is_the_value_s(form, size, df):
    (lower, upper, mean), (_, moves) = row(size, 8), form(size)
    by_limit, by_mean = np.random.default_rng(2).normal(size=(2, size))

    def run(h, **options):
        limits = lower + h * by_limit, upper + h * by_limit
        return gpexp.log_likelihood(
            form(size, h)[0], *limits, mean=mean + h * by_mean, df=df, seed=0, **options
        )

    by = run(0, gradient=True).gradient
    slope = (by.lower + by.upper) @ by_limit + by.mean @ by_mean
    slope += sum((by.parameters[name] * move).sum() for name, move in moves.items())
    assert slope == pytest.approx((run(1e-6).value - run(-1e-6).value) / 2e-6, rel=1e-6, abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("limited", [0, 20, 620])
@pytest.mark.parametrize("form", [factors, precision])
def test_a_large_form_agrees_with_its_matrix(form, limited):
    cov, (lower, upper, mean) = form(2001)[0], row(2001, limited)
    own, dense = (
        gpexp.log_likelihood(each, lower, upper, mean=mean, gradient=True, seed=0)
        for each in (cov, np.asarray(cov))
    )
    assert abs(own.value - dense.value) < 4 * math.hypot(own.standard_error, dense.standard_error, 1e-9)
    assert own.gradient.mean == pytest.approx(dense.gradient.mean, abs=0.02)
    assert own.gradient.upper == pytest.approx(dense.gradient.upper, abs=0.02)


@pytest.mark.parametrize("form", [factors, precision])
def test_the_gradient_where_all_is_observed(form):
    y, (cov, moves) = np.random.default_rng(0).normal(size=2001), form(2001)
    by = gpexp.log_likelihood(cov, y, y, gradient=True).gradient.parameters
    behind, ahead = (gpexp.log_likelihood(form(2001, h)[0], y, y).value for h in (-1e-6, 1e-6))
    assert sum((by[name] * moves[name]).sum() for name in moves) == pytest.approx((ahead - behind) / 2e-6)


def test_many_observed_values_of_a_chain():
    size, rho = 10**5, 0.5
    diagonal = np.r_[1, np.full(size - 2, 1 + rho**2), 1]
    Q = sparse.diags_array([-rho, diagonal, -rho], offsets=[-1, 0, 1], shape=(size, size)) / (1 - rho**2)
    y = np.random.default_rng(0).normal(size=size)
    truth = stats.norm.logpdf(y[0]) + stats.norm.logpdf(y[1:], rho * y[:-1], math.sqrt(1 - rho**2)).sum()
    assert gpexp.log_likelihood(gpexp.Precision(Q), y, y).value == pytest.approx(truth, rel=1e-10)


@pytest.mark.parametrize("size", [30, 2001])
@pytest.mark.parametrize("form", [factors, precision])
def test_a_batch_has_parameters_for_each_row(form, size):
    cov, (lower, upper, mean) = form(size)[0], row(size, 3)
    both = gpexp.log_likelihood(cov, lower, upper, mean=[mean, -mean], gradient=True)
    last = gpexp.log_likelihood(cov, lower, upper, mean=-mean, gradient=True)
    assert both.value[1] == pytest.approx(last.value)
    for name, slopes in both.gradient.parameters.items():
        assert abs(slopes.sum(axis=0) - slopes[0] - last.gradient.parameters[name]).max() < 1e-9


def test_a_form_s_names_order_the_limits():
    cov, y = gpexp.Factors(pd.Series([1.0, 2], ["a", "b"]), 1), pd.Series([3.0, 0], ["b", "a"])
    truth = stats.multivariate_normal(cov=[[2, 2], [2, 5]]).logpdf([0, 3])
    assert gpexp.log_likelihood(cov, y, y).value == pytest.approx(truth)


@pytest.mark.parametrize("size", [3, 2001])
def test_observed_values_without_noise_have_no_density(size):
    with pytest.raises(ValueError, match="no density"):
        gpexp.log_likelihood(gpexp.Factors(np.ones(size), 0), 1, 1)
