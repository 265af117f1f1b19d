"""Other inputs than N(0, I), against scikit-learn's posterior variance on dense quadrature rules."""

import numpy as np
import pytest
import xarray as xr
from scipy import stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as peer

import gpexp
from gpexp.regression.problem import RegressionProblem

MEAN, COV = np.array([3.0, -200.0]), np.array([[1.0, 30.0], [30.0, 1600.0]])
LOW, HIGH = np.array([1.0, -260.0]), np.array([4.0, -150.0])
SCALES = [0.8, 90.0]


def grid(low, high, count):
    nodes, masses = np.polynomial.legendre.leggauss(count)
    unit = np.stack(np.meshgrid(nodes, nodes), axis=-1).reshape(-1, 2)
    return low + (high - low) * (unit + 1) / 2, np.outer(masses, masses).ravel()


def rule(name):
    if name == "points":
        rows = np.random.default_rng(1).multivariate_normal(MEAN, COV, 50).repeat([1, 3] * 25, axis=0)
        return rows, rows, np.ones(len(rows))
    if name == "uniform":
        return gpexp.Uniform(LOW, HIGH), *grid(LOW, HIGH, 120)
    z, masses = grid(-7.5, 7.5, 200)
    root = np.array([[1.0, 40.0], [0, 0]]) if name == "singular" else np.linalg.cholesky(COV).T
    return gpexp.Normal(MEAN, root.T @ root), MEAN + z @ root, masses * stats.norm.pdf(z).prod(axis=1)


def peer_variance(kernel, X, noise, at):
    model = GaussianProcessRegressor(kernel, alpha=noise, optimizer=None).fit(X, X[:, 0])
    return model.predict(at, return_std=True)[1] ** 2


@pytest.mark.parametrize("law", ["normal", "singular", "uniform", "points"])
@pytest.mark.parametrize(
    ("nu", "noise", "tolerance"),
    [(np.inf, 0.05, 1e-8), (np.inf, 1e-7, 1e-5), (0.5, 0.05, 5e-3), (2.5, 1e-4, 5e-3)],
)
def test_the_generalization_error_under_each_law(law, nu, noise, tolerance):
    inputs, nodes, masses = rule(law)
    X = np.random.default_rng(0).multivariate_normal(MEAN, COV, 40)
    kernel = 2.0 * peer.Matern(SCALES, nu=nu)
    errors = gpexp.bayes_errors(kernel, X, noise_variance=noise, inputs=inputs, sizes=[7, 40])
    exact = [np.average(peer_variance(kernel, X[:n], noise, nodes), weights=masses) for n in (7, 40)]
    np.testing.assert_allclose(errors.generalization_error, exact, rtol=tolerance)


@pytest.mark.parametrize(
    ("kernel", "tolerance"), [(peer.RBF(0.3), 1e-8), (peer.RBF(1e-3), 1e-8), (peer.Matern(0.3, nu=0.5), 1e-5)]
)
def test_an_interval_with_training_points_outside_it(kernel, tolerance):
    X = np.random.default_rng(0).uniform(-0.5, 2.5, (30, 1))
    errors = gpexp.bayes_errors(kernel, X, noise_variance=0.01, inputs=gpexp.Uniform(0, 2))
    exact = peer_variance(kernel, X, 0.01, (np.arange(100_000)[:, None] + 0.5) / 50_000).mean()
    assert errors.generalization_error[-1].item() == pytest.approx(exact, rel=tolerance)


def test_a_tight_cluster_far_outside_an_interval():
    """Its overlap is a difference of two error functions near 1, and small noise magnifies rounding."""
    X, options = 7 + 1e-5 * np.arange(6), {"noise_variance": 1e-10, "sizes": 6}
    errors = gpexp.bayes_errors(gpexp.RBF(), X, inputs=gpexp.Uniform(-2, 2), **options)
    nodes, masses = np.polynomial.legendre.leggauss(60)
    exact = peer_variance(peer.RBF(), X[:, None], 1e-10, 2 * nodes[:, None]) @ masses / 2
    assert errors.generalization_error.item() == pytest.approx(exact, rel=1e-12)


def test_the_pointwise_error_and_the_loss_of_each_step():
    kernel, X = 3.0 * peer.Matern([1, 2], nu=1.5), np.random.default_rng(0).normal(size=(25, 2))
    pointwise = gpexp.pointwise_error(kernel, X, X, noise_variance=0.2).pointwise_error
    errors = gpexp.bayes_errors(kernel, X, noise_variance=0.2)
    np.testing.assert_allclose(pointwise.sel(n=10), peer_variance(kernel, X[:10], 0.2, X), rtol=1e-9)
    assert pointwise.sel(n=25).mean() == pytest.approx(errors.training_error.sel(n=25).item())

    before = peer_variance(kernel, X[:10], 0.2, X[10:11]).item()
    # The relative entropy from N(θ, σ²) to the predictive N(0, v + σ²), averaged over θ ~ N(0, v).
    entropy = 0.5 * (np.log((before + 0.2) / 0.2) + (0.2 + before) / (before + 0.2) - 1)
    assert errors.entropic_loss.sel(n=11).item() == pytest.approx(entropy)
    assert errors.entropic_loss_approximation.sel(n=11).item() == pytest.approx(before / 0.4)
    np.testing.assert_allclose(errors.entropic_loss.cumsum(), errors.entropic_error)


def test_a_fitted_scikit_learn_kernel_is_taken_as_it_is():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 2))
    start = peer.WhiteKernel() + peer.Matern([1, 1], nu=2.5) * peer.ConstantKernel()
    model = GaussianProcessRegressor(start).fit(X, np.sin(X).sum(axis=1) + 0.2 * rng.normal(size=40))
    at = rng.normal(size=(9, 2))
    expected = model.predict(at, return_std=True)[1] ** 2 - model.kernel_.k1.noise_level
    np.testing.assert_allclose(
        gpexp.pointwise_error(model.kernel_, X, at).pointwise_error[-1], expected, 1e-6
    )
    assert gpexp.error_bounds(model.kernel_, [5]).dimension == 2
    with pytest.raises(TypeError, match="pass its kernel_"):
        gpexp.error_bounds(model, [5])


def test_units_do_not_matter():
    options = {"n": 30, "draws": 3}
    plain = gpexp.learning_curve(gpexp.Matern(1.5), noise_variance=0.1, dimension=2, **options)
    kernel, inputs = gpexp.Matern(1.5, lengthscale=[1e-4, 1e6]), gpexp.Normal([5, 1e9], [1e-8, 1e12])
    xr.testing.assert_allclose(
        gpexp.learning_curve(kernel, noise_variance=0.1, inputs=inputs, **options), plain
    )


def designs(n, draws, inputs, training):
    problem = RegressionProblem.of(gpexp.RBF(), 1, None, inputs, training)
    return np.array([problem.design(n, seed=0, draw=draw) for draw in range(draws)])


def test_an_autoregressive_sequence_keeps_the_marginal_and_has_its_correlation():
    X = designs(6, 4000, gpexp.Normal(MEAN, COV), gpexp.Autoregressive(0.8))
    for step in (0, 5):
        np.testing.assert_allclose(np.cov(X[:, step].T), COV, rtol=0.1)
    assert np.corrcoef(X[:, 2, 0], X[:, 4, 0])[0, 1] == pytest.approx(0.64, abs=0.04)


def test_each_point_of_a_hypercube_has_the_marginal_law():
    X = designs(2, 500, gpexp.Uniform(0, 1), gpexp.LatinHypercube())
    assert stats.kstest(X[:, 0, 0], "uniform").pvalue > 1e-3


def test_each_of_the_users_points_is_as_likely_as_any_other():
    X = designs(3000, 1, [0, 1, 2], None).ravel()
    assert stats.chisquare(np.bincount(X.astype(int), minlength=3)).pvalue > 1e-3


@pytest.mark.parametrize(
    ("inputs", "same", "other"),
    [([0, 1], [0, 1], [0, 2]), (gpexp.Normal(), gpexp.Normal([0], [[1]]), gpexp.Normal(0, 2))],
)
def test_the_upper_bound_is_given_only_where_training_and_test_inputs_share_their_law(inputs, same, other):
    for training in (same, other):
        bounds = gpexp.error_bounds(gpexp.RBF(), 3, noise_variance=1, inputs=inputs, training_inputs=training)
        assert ("generalization_upper_bound" in bounds) == (training is same)


def test_white_noises_add():
    kernel = peer.WhiteKernel(0.25) + peer.RBF() + peer.WhiteKernel(0.5)
    assert gpexp.pointwise_error(kernel, [0], [0]).pointwise_error.item() == pytest.approx(0.75 / 1.75)


def test_correlated_training_inputs_are_turned_back_from_their_principal_axes():
    """Eq. 14 depends on the law alone, so a large sample of it must give the same."""
    law = gpexp.Normal(0, [[1, 0.8, -0.3], [0.8, 2, 0.2], [-0.3, 0.2, 0.5]])
    sample = law.transform(stats.norm.ppf(stats.qmc.Sobol(3, rng=0).random(2048)))
    options = {"noise_variance": 0.1, "inputs": np.random.default_rng(0).normal(size=(9, 3))}
    found, expected = (
        gpexp.error_bounds(gpexp.RBF(), 9, training_inputs=x, **options) for x in (law, sample)
    )
    np.testing.assert_allclose(
        found.generalization_lower_bound, expected.generalization_lower_bound, rtol=0.01
    )


def test_a_latin_hypercube_fills_every_slice_and_is_drawn_afresh():
    training = gpexp.LatinHypercube(marginal=gpexp.Uniform([0, 10], [1, 30]))
    small, large = (designs(n, 1, None, training)[0] for n in (10, 20))
    np.testing.assert_array_equal(
        np.sort(((large - [0, 10]) * [20, 1]).astype(int), axis=0).T, [range(20)] * 2
    )
    assert not np.isin(small, large).any()
    curve = gpexp.learning_curve(gpexp.RBF(5), 20, noise_variance=1, training_inputs=training, draws=1)
    alone = gpexp.bayes_errors(gpexp.RBF(5), small, noise_variance=1)
    assert curve.training_error.sel(n=10) == alone.training_error.sel(n=10)
    assert "generalization_upper_bound" not in curve


@pytest.mark.parametrize(
    ("arguments", "error", "text"),
    [
        (lambda: {"inputs": gpexp.Normal([0, 0], np.eye(3))}, ValueError, "2 by mean, 3 by cov"),
        (lambda: {"inputs": gpexp.Normal(0, [[1, 0.5], [0.4, 1]])}, ValueError, "symmetric"),
        (lambda: {"inputs": gpexp.Normal(0, [[0, 0.5], [0.5, 1]])}, ValueError, "semi-definite"),
        (lambda: {"inputs": gpexp.Normal(0, -1)}, ValueError, "negative variance"),
        (lambda: {"inputs": gpexp.Uniform(0, [1, 0])}, ValueError, "low must be below high"),
        (lambda: {"inputs": gpexp.Uniform(0, np.inf)}, ValueError, "high is infinite"),
        (lambda: {"inputs": "points.csv"}, TypeError, "inputs must be a gpexp.Normal"),
        (lambda: {"inputs": gpexp.LatinHypercube()}, TypeError, "is for training_inputs"),
        (lambda: {"inputs": np.ones((5, 2)), "dimension": 3}, ValueError, "3 by dimension, 2 by inputs"),
        (lambda: {"training_inputs": gpexp.Autoregressive(1)}, ValueError, "between -1 and 1"),
        (lambda: {"kernel": peer.RBF() + peer.WhiteKernel(0.5)}, ValueError, "white noise is 0.5"),
        (lambda: {"noise_variance": None}, TypeError, "noise_variance is needed"),
    ],
)
def test_bad_arguments_are_named(arguments, error, text):
    with pytest.raises(error, match=text):
        gpexp.learning_curve(**{"kernel": gpexp.RBF(), "n": 3, "noise_variance": 1} | arguments())
