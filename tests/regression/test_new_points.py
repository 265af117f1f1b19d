"""Errors that are meant for new points: under samplers and SciPy's laws, on undrawn rows, and from pilots."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from quick import sample
from scipy import stats
from scipy.special import ive

import gpexp
from gpexp.cli import curve_text
from gpexp.distributions import Empirical
from gpexp.regression.own_laws import Smoothed
from gpexp.regression.problem import RegressionProblem

NOISE, UNIT = {"noise_variance": 0.1}, gpexp.Uniform(0, 1)


def cube(n, dimension, rng):
    return rng.random((n, dimension))


def sphere(n, dimension, rng):
    points = rng.normal(size=(n, dimension))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def design(inputs, n, training=None, dimension=None):
    return RegressionProblem.of(gpexp.RBF(), 1, dimension, inputs, training).design(n, seed=0, draw=0)


@pytest.mark.slow
def test_a_sampler_gives_the_curve_of_its_law():
    model = {"noise_variance": 1e-3, "dimension": 3, "sizes": [250, 1000], "draws": 2}
    curve = gpexp.learning_curve(gpexp.Matern(0.5), 1000, inputs=cube, **model)
    early, late = curve.generalization_error.mean("draw").values
    assert late == pytest.approx(0.0595, rel=0.02)
    assert np.log(late / early) / np.log(4) == pytest.approx(-0.36, abs=0.02)
    assert "held_out_error" not in curve
    box = gpexp.error_bounds(gpexp.Matern(0.5), curve.n, noise_variance=1e-3, dimension=3, inputs=UNIT)
    np.testing.assert_allclose(curve.generalization_lower_bound, box.generalization_lower_bound, rtol=0.03)


@pytest.mark.parametrize("inputs", sample([sphere, stats.uniform_direction(2)], 0))
def test_the_spectrum_on_a_circle(inputs):
    found = gpexp.spectrum(gpexp.RBF(), inputs=inputs, dimension=2).head(level=5)
    assert (abs(found.eigenvalue - ive([0, 1, 1, 2, 2], 1)) <= found.eigenvalue_error).all()
    assert (found.eigenvalue_error < 0.03 * found.eigenvalue).all()


@pytest.mark.parametrize(
    "law",
    sample(
        [
            stats.beta(2, 5),
            stats.cauchy(),
            stats.poisson(3),
            stats.vonmises(2),
            stats.rv_histogram(([1, 0, 3], [0, 1, 2, 3])),
        ],
        0,
        2,
        4,
    ),
)
def test_a_univariate_law_against_its_own_mean(law):
    def variance(x):
        return 1 - np.exp(-((x - 0.5) ** 2)) / 1.1

    found = gpexp.bayes_errors(gpexp.RBF(), [0.5], inputs=law, **NOISE).squeeze()
    assert abs(found.generalization_error - law.expect(variance)) <= found.integration_error + 1e-7


@pytest.mark.parametrize(
    ("law", "same"),
    [
        (stats.norm([1, 2], 3), gpexp.Normal([1, 2], 9)),
        (stats.uniform(1, 2), gpexp.Uniform(1, 3)),
        (stats.multivariate_normal([0, 1], [[2, 1], [1, 2]]), gpexp.Normal([0, 1], [[2, 1], [1, 2]])),
    ],
)
def test_scipys_normal_and_uniform_laws_keep_the_closed_forms(law, same):
    found, expected = (gpexp.learning_curve(gpexp.RBF(), 4, inputs=x, draws=2, **NOISE) for x in (law, same))
    xr.testing.assert_allclose(found, expected, rtol=1e-12)


@pytest.mark.slow
def test_every_function_takes_a_law_of_which_only_draws_are_known():
    kernel, sites = gpexp.RBF(0.4), np.linspace(0, 1, 5)
    wrong = {"true_kernel": gpexp.Matern(1.5), **NOISE}
    for call in [
        lambda law: gpexp.design_bounds(kernel, sites, inputs=law, **NOISE).design_generalization_lower_bound,
        lambda law: gpexp.error_bounds(kernel, 9, inputs=law, **NOISE).generalization_upper_bound,
        lambda law: gpexp.error_bounds(kernel, 9, training_inputs=law, **NOISE).training_upper_bound,
        lambda law: gpexp.error_approximations(kernel, 9, inputs=law, **wrong).pointwise_approximation,
        lambda law: gpexp.bayes_errors(kernel, sites, inputs=law, **wrong).generalization_error,
        lambda law: gpexp.next_points(kernel, 1, sites, inputs=law, draws=2, **NOISE).generalization_error,
        lambda law: gpexp.sample_size(kernel, 0.005, inputs=law, **NOISE).estimate,
    ]:
        np.testing.assert_allclose(call(cube), call(UNIT), rtol=0.03)


def test_a_long_design_on_a_line_under_a_sampler():
    X, model = np.random.default_rng(0).random(3000), {"kernel": gpexp.Matern(0.5), "sizes": 3000, **NOISE}
    found, exact = (gpexp.bayes_errors(X=X, inputs=law, **model) for law in (cube, UNIT))
    assert abs(found.generalization_error - exact.generalization_error) <= found.integration_error < 1e-4


def test_a_design_does_not_depend_on_its_length_and_follows_the_samplers_names():
    def named(n, dimension, rng):
        return pd.DataFrame({"b": 10 + rng.random(n), "a": rng.random(n)})

    X = design(pd.DataFrame({"a": [0], "b": [0]}), 1500, named)
    np.testing.assert_array_equal(design(named, 7), X[:7, ::-1])
    assert len(np.unique(X[:, 0])) == 1500


def test_samplers_that_differ_only_rarely_are_different_laws():
    def spoilt(n, dimension, rng):
        return rng.random((n, dimension)) + 9 * (rng.random((n, 1)) < 1e-4)

    assert RegressionProblem.of(gpexp.RBF(), 1, None, spoilt, cube).is_shifted
    assert RegressionProblem.of(gpexp.RBF(), 1, None, cube, cube).is_plain


def test_a_hypercube_fills_the_slices_of_a_scipy_law():
    X = design(stats.gamma([1, 3]), 10, gpexp.LatinHypercube())
    np.testing.assert_array_equal(
        np.sort(10 * stats.gamma([1, 3]).cdf(X), axis=0).astype(int).T, [range(10)] * 2
    )


@pytest.mark.parametrize(
    ("laws", "error", "text"),
    [
        ({"inputs": stats.beta}, TypeError, "family of laws"),
        ({"inputs": stats.beta(-1, 2)}, ValueError, "parameters must be valid"),
        ({"inputs": lambda n: n}, TypeError, r"fails when called as \(n=64, dimension=1, rng\)"),
        ({"inputs": lambda n, d, rng: rng.random((d, n))}, ValueError, "one point a row"),
        ({"inputs": lambda n, d, rng: np.full(n, np.nan)}, ValueError, "is NaN"),
        ({"inputs": lambda n, d, rng: np.linspace(0, 1, n)}, ValueError, "the same points each time"),
        ({"inputs": stats.dirichlet([1, 1, 1]), "dimension": 2}, ValueError, "2 by dimension, 3 by inputs"),
        ({"inputs": cube, "training_inputs": gpexp.LatinHypercube()}, TypeError, "needs the quantiles"),
    ],
)
def test_a_bad_law_is_told_its_fault(laws, error, text):
    with pytest.raises(error, match=text):
        gpexp.learning_curve(gpexp.RBF(), 3, **laws, **NOISE)


@pytest.mark.parametrize("truth", [{}, {"true_noise_variance": 0.1}])
def test_the_undrawn_rows_of_each_draw(truth):
    rows, kernel = np.random.default_rng(0).normal(size=(12, 2)), gpexp.Matern(1.5, variance=3)
    curve = gpexp.learning_curve(kernel, 200, inputs=rows, sizes=[1, 9, 200], draws=1, **truth, **NOISE)
    for n in (1, 9):
        X = design(rows, n)
        left = rows[~np.isin(rows[:, 0], X[:, 0])]
        expected = gpexp.pointwise_error(kernel, X, left, sizes=n, **NOISE).pointwise_error.mean()
        assert curve.held_out_error.sel(n=n).item() == pytest.approx(expected.item(), rel=1e-9)
    assert np.isnan(curve.held_out_error.sel(n=200))


def test_a_copy_of_a_drawn_row_is_held_out():
    errors = gpexp.bayes_errors(gpexp.RBF(), [0, 0], inputs=[99, 0, 0], noise_variance=1)
    np.testing.assert_allclose(errors.held_out_error, [0.75, 1])


def test_the_undrawn_rows_of_a_long_design_on_a_line():
    rows, model = np.random.default_rng(0).random(2500), {"kernel": gpexp.Matern(0.5), "sizes": 2000, **NOISE}
    X = np.r_[rows[:1500], rows[:500]]
    found, expected = (gpexp.bayes_errors(X=X, inputs=each, **model) for each in (rows, rows[1500:]))
    assert found.held_out_error.item() == pytest.approx(expected.generalization_error.item(), rel=1e-9)


def test_the_table_and_the_plots_show_the_undrawn_rows():
    curve = gpexp.learning_curve(gpexp.Gram(np.eye(50)), 5, draws=2, **NOISE)
    header, *rows = curve_text.curve(curve).splitlines()[1:]
    assert header.endswith("rows not drawn")
    assert [row.split()[-1] for row in rows] == ["1"] * 3
    for results in (curve, xr.concat([curve, curve], pd.Index(["a", "b"], name="model"))):
        assert "held-out error" in [text.get_text() for text in gpexp.plot(results).legends[0].get_texts()]


@pytest.mark.slow
def test_a_list_gives_the_size_for_new_points_too():
    model = {"kernel": gpexp.Matern(0.5), "target_error": 0.13, "noise_variance": 1e-3}
    answer = gpexp.sample_size(inputs=cube(300, 3, np.random.default_rng(0)), **model)
    needed = gpexp.sample_size(inputs=UNIT, dimension=3, **model).estimate
    assert answer.estimate < 0.7 * needed
    assert answer.held_out_estimate == pytest.approx(needed, rel=0.15)
    assert f"new points like them need {answer.held_out_estimate}" in answer.message
    answer = gpexp.sample_size(inputs=cube(30, 3, np.random.default_rng(0)), **model)
    assert answer.held_out_estimate is None
    assert "too few to tell" in answer.message


@pytest.mark.slow
def test_a_pilots_own_rows_stand_for_new_points_like_them():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(25, 3))
    y = np.sin(X).sum(axis=1) + 0.1 * rng.normal(size=25)
    curve = gpexp.learning_curve_from_pilot(X, y, [100, 1000], inputs=X, kernels="bessel2")
    true = gpexp.learning_curve_from_pilot(X, y, [100, 1000], inputs=gpexp.Normal(), kernels="bessel2")
    assert (abs(np.log(curve.generalization_error / true.generalization_error)) < np.log(2)).all()
    assert curve.inputs == "new points like 25 given ones"


@pytest.mark.parametrize("count", [25, 400])
def test_new_points_like_a_sample_are_as_hard_to_predict_as_its_law(count):
    rng, kernel = np.random.default_rng(0), gpexp.Matern(2.5, lengthscale=3)

    def error(points):
        return gpexp.pointwise_error(
            kernel, points[:100], points[100:], sizes=100, **NOISE
        ).pointwise_error.mean()

    found = [error(Smoothed(Empirical(rng.normal(size=(count, 3))))._draw(400, 3, rng)) for _ in range(20)]
    assert np.mean(found) == pytest.approx(
        np.mean([error(rng.normal(size=(400, 3))) for _ in found]), rel=0.15
    )


def test_new_points_keep_to_the_surface_and_the_levels_of_their_sample():
    rng = np.random.default_rng(0)
    rows = np.c_[sphere(1000, 2, rng), rng.integers(2, size=1000)]
    points = Smoothed(Empirical(rows))._draw(5000, 3, rng)
    assert len(np.unique(points, axis=0)) == 5000
    assert set(points[:, 2]) == {0, 1}
    np.testing.assert_allclose(np.hypot(*points.T[:2]), 1, atol=0.02)
