"""Each method against a problem whose posterior can be computed on a grid."""

import math

import numpy as np
import pytest
from scipy import optimize, stats
from sklearn.gaussian_process import kernels

import gpexp

KERNEL = gpexp.Matern(0.5, lengthscale=2, variance=25)
INDEX = np.arange(1, 61)
X, Y = INDEX[:, None] / 10, np.sign(np.sin(INDEX / 7) + 0.5 * np.sin(INDEX**2))
TEST = np.array([[-3], [0.1], [1.23], [2.25], [2.5], [4.0], [4.45], [6.5]])
GRID = np.linspace(-40, 40, 1601)


def on_a_grid(x, mean):
    """The log evidence and the law of f(x), by the forward-backward recursion of this Markov process."""

    def move(gap):
        rho = math.exp(-gap / 2)
        if not gap:
            return np.eye(len(GRID))
        return stats.norm.pdf(GRID[:, None], mean + rho * (GRID - mean), 5 * math.sqrt(1 - rho**2)) * 0.05

    step, forward, backward = move(0.1), stats.norm.pdf(GRID, mean, 5) * 0.05, np.ones(len(GRID))
    before, after = X[:, 0] <= x, X[:, 0] > x
    for k, label in enumerate(Y[before]):
        forward = (step @ forward if k else forward) * stats.norm.cdf(label * GRID)
    for k, label in enumerate(Y[after][::-1]):
        backward = (backward @ step if k else backward) * stats.norm.cdf(label * GRID)
    forward = move(x - X[before].max()) @ forward if before.any() else forward
    backward = backward @ move(X[after].min() - x) if after.any() else backward
    return math.log(forward @ backward), forward * backward / (forward @ backward)


@pytest.fixture(scope="module")
def truth():
    intercept = stats.norm.ppf(np.mean(Y > 0)) * math.sqrt(26)
    evidences, laws = zip(*(on_a_grid(x, intercept) for x in TEST[:, 0]), strict=True)
    return evidences[0], np.array(laws)


def fitted(method, **options):
    return gpexp.GPClassifier(KERNEL, method=method, optimize=False, **{"random_state": 0} | options).fit(
        X, Y
    )


@pytest.mark.parametrize(
    ("method", "samples", "largest_error"),
    [
        ("auto", None, 0.004),
        ("smc", None, 0.004),
        ("integ", 2**17, 0.02),
        ("mcmc", 2**15, 0.02),
        pytest.param("mcmc", 2**17, 0.01, marks=pytest.mark.slow),
    ],
)
def test_samplers_are_exact_within_their_error_bars(truth, method, samples, largest_error):
    evidence, laws = truth
    model = fitted(method, samples=samples)
    probability, error, _, _ = model.predict_uncertainty(TEST)
    np.testing.assert_allclose(probability, model.predict_proba(TEST))
    assert (abs(probability[:, 1] - laws @ stats.norm.cdf(GRID)) <= 5 * error[:, 1]).all()
    assert error.max() < largest_error
    if method == "mcmc":
        assert model.diagnostics_["r_hat"] < 1.05
    else:
        assert abs(model.log_marginal_likelihood_value_ - evidence) < 4 * model.log_marginal_likelihood_error_


def test_the_error_bars_cover(truth):
    exact = truth[1] @ stats.norm.cdf(GRID)
    models = (fitted("auto", samples=2048, random_state=s)._models[0] for s in range(80))
    runs = np.array([model.ask("probability_and_error", TEST) for model in models])  # without the intervals
    errors, bars = runs[:, 0] - exact, runs[:, 1]
    assert np.mean(abs(errors) <= 2 * bars) >= 0.9
    np.testing.assert_allclose(np.sqrt(np.mean(bars**2, axis=0) / np.mean(errors**2, axis=0)), 1, atol=0.3)


def test_latent_moments(truth):
    laws, model = truth[1], fitted("auto", samples=2**16)
    mean, variance = model.latent_mean_and_variance(TEST)
    np.testing.assert_allclose(mean, laws @ GRID, atol=0.03)
    np.testing.assert_allclose(variance, laws @ GRID**2 - (laws @ GRID) ** 2, rtol=0.03)


@pytest.mark.slow
def test_credible_intervals_when_nothing_is_fitted():
    laws = [on_a_grid(x, 0)[1] for x in TEST[:, 0]]
    model = fitted("auto", samples=2**16, fit_intercept=False)
    _, _, lower, upper = model.predict_uncertainty(TEST, level=0.8)
    exact = stats.norm.cdf([np.interp([0.1, 0.9], np.cumsum(law) - law / 2, GRID) for law in laws])
    np.testing.assert_allclose(np.c_[lower[:, 1], upper[:, 1]], exact, atol=0.01)
    np.testing.assert_allclose(lower[:, 0], 1 - upper[:, 1])


def test_ep_is_close_and_has_no_error_bar(truth):
    model = fitted("ep")
    probability, error, _, _ = model.predict_uncertainty(TEST)
    np.testing.assert_allclose(probability[:, 1], truth[1] @ stats.norm.cdf(GRID), atol=0.01)
    assert model.log_marginal_likelihood_value_ == pytest.approx(truth[0], abs=0.3)
    assert np.isnan(error).all()


def test_laplace_is_the_expansion_about_the_mode():
    model, precision = fitted("laplace", fit_intercept=False), np.linalg.inv(KERNEL(X))

    def energy(f):
        slope = Y * np.exp(stats.norm.logpdf(f) - stats.norm.logcdf(Y * f))
        return f @ precision @ f / 2 - stats.norm.logcdf(Y * f).sum(), precision @ f - slope

    mode = optimize.minimize(energy, 0 * Y, jac=True, tol=1e-10).x
    hessian = optimize.approx_fprime(mode, lambda f: energy(f)[1])
    mean, variance = model.latent_mean_and_variance(X)
    np.testing.assert_allclose(mean, mode, atol=1e-4)
    np.testing.assert_allclose(variance, np.linalg.inv(hessian).diagonal(), rtol=1e-4)
    evidence = -energy(mode)[0] - np.linalg.slogdet(KERNEL(X) @ hessian)[1] / 2
    assert model.log_marginal_likelihood_value_ == pytest.approx(evidence, abs=1e-4)


@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("method", ["joe", "auto"])
def test_a_prediction_is_the_slides_ratio_of_orthant_integrals(method, fit_intercept):
    kernel, x, y = kernels.RBF(0.4) + 0.1 * kernels.DotProduct(), X[16:30:2], Y[16:30:2]
    options = {"method": method, "optimize": False, "fit_intercept": fit_intercept, "random_state": 0}
    model = gpexp.GPClassifier(kernel, **options).fit(x, y)
    signs = np.r_[y, 1]
    cov = np.eye(8) + np.outer(signs, signs) * kernel(np.vstack([x, [[2.2]]]))
    joint, evidence = (
        gpexp.orthant_probability(cov[:n, :n], mean=model.intercept_ * signs[:n], method=method, seed=0)
        for n in (8, 7)
    )
    tolerance = 1e-7 if method == "joe" else 1e-3
    assert model.predict_proba([[2.2]])[0, 1] == pytest.approx(
        joint.probability / evidence.probability, abs=tolerance
    )
    assert model.log_marginal_likelihood_value_ == pytest.approx(evidence.log_probability, abs=tolerance)


def test_samplers_that_fail_say_so():
    steep = {"kernel": gpexp.RBF(3, variance=1e6), "optimize": False, "random_state": 0}
    with pytest.raises(ValueError, match="INTEG lost all its points"):
        gpexp.GPClassifier(method="integ", samples=64, **steep).fit(X, Y)
    with pytest.warns(gpexp.AccuracyWarning, match="have not converged"):
        gpexp.GPClassifier(method="mcmc", samples=256, **steep).fit(X, Y)
