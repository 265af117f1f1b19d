import numpy as np
import pytest
from quick import sample
from scipy import special, stats
from sklearn.datasets import load_diabetes
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as peer

import gpexp
from gpexp.regression.planning import pilot


def pilot_rows(noise, rows=30):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 1))
    return X, rng.multivariate_normal(np.zeros(rows), gpexp.RBF()(X)) + noise**0.5 * rng.normal(size=rows)


@pytest.mark.parametrize("rows", [15, 130])  # tempered from the prior, and from the mode
@pytest.mark.parametrize("noise", [None, 900.0])
def test_the_pilots_evidence_and_posterior_against_a_grid(rows, noise):
    X, y = pilot_rows(0.1, rows)
    y = 100 * y + 7
    fit = pilot.fit(gpexp.RBF(), 5 * X, y, np.random.default_rng(0), noise)

    contrasts = np.linalg.svd(np.ones((rows, 1)))[0][:, 1:]  # what is left of y once a constant is unknown
    scales, variances, noises = np.linspace(-3, 5, 60), np.linspace(-5, 6, 25), np.linspace(-8, 2, 70)
    log_prior = stats.norm.logpdf(scales, np.log(2), np.hypot(1, 0.6))[:, None, None]
    log_prior = log_prior + stats.norm.logpdf(variances, 0, 1.5)[:, None]
    log_prior = special.log_softmax(log_prior + (0 if noise else stats.loggamma.logpdf(noises, 0.5)))
    noises = np.array([noise]) if noise else y.var() * np.exp(noises)
    density = []
    for scale in X.std() * np.exp(scales):
        values, vectors = np.linalg.eigh(contrasts.T @ peer.RBF(scale)(X) @ contrasts)
        spread = y.var() * np.exp(variances)[:, None, None] * values.clip(0) + noises[:, None]
        density.append(
            -0.5 * np.sum((y @ contrasts @ vectors) ** 2 / spread + np.log(2 * np.pi * spread), -1)
        )
    density += log_prior
    assert fit.log_evidence == pytest.approx(special.logsumexp(density) - np.log(rows) / 2, abs=0.4)
    posterior = special.softmax(density)
    found = np.log(fit.lengthscales / (5 * X.std())).mean(), np.log(fit.noise_variances).mean()
    expected = posterior.sum(axis=(1, 2)) @ scales, posterior.sum(axis=(0, 1)) @ np.log(noises)
    assert found == pytest.approx(expected, abs=0.2)


def test_a_large_pilot_does_not_take_fine_detail_for_noise():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 3, (200, 1))
    fit = pilot.fit(gpexp.RBF(), X, np.sin(60 * X[:, 0]) + 0.2 * rng.normal(size=200), rng)
    assert np.median(fit.noise_variances) == pytest.approx(0.04, rel=0.4)


@pytest.mark.slow
def test_a_large_pilot_foretells_the_curve_of_the_true_kernel():
    laws = {"inputs": gpexp.Uniform(0, 10), "noise_variance": 0.1}
    rng, kernel = np.random.default_rng(0), gpexp.Matern(1.5)
    X = rng.uniform(0, 10, (200, 1))
    y = np.linalg.cholesky(kernel(X) + 0.1 * np.eye(200)) @ rng.normal(size=200)
    curve = gpexp.learning_curve_from_pilot(X, y, [200, 600], kernels="matern3/2", **laws)
    exact = gpexp.learning_curve(kernel, 600, sizes=[200, 600], draws=3, **laws).generalization_error.mean(
        "draw"
    )
    np.testing.assert_allclose(curve.generalization_error, exact, rtol=0.25)
    assert ((curve.generalization_error_low < exact) & (exact < curve.generalization_error_high)).all()
    np.testing.assert_allclose(curve.test_error, curve.generalization_error + 0.1)
    assert curve.noise_variance_low == curve.noise_variance_high == 0.1


@pytest.mark.parametrize(
    ("includes_noise", "name", "target"),
    sample([(False, "generalization_error", 0.025), (True, "test_error", 0.14)], 0),
)
def test_the_size_is_where_the_curve_meets_the_target(includes_noise, name, target):
    data, options = pilot_rows(0.1), {"kernels": "rbf", "inputs": gpexp.Uniform(-2, 2)}
    plan = gpexp.sample_size_from_pilot(*data, target, includes_noise=includes_noise, **options)
    curve = gpexp.learning_curve_from_pilot(*data, range(1, 100), **options)
    for end, size in (("", plan.overall_estimate), ("_low", plan.overall_interval_low)):
        assert (curve[name + end].diff("n") <= 0).all()
        assert curve.n[curve[name + end] <= target][0] == size
    # The noise may well be above that held-out error, and then no number of rows will do.
    assert plan.overall_status == ("cannot_tell" if includes_noise else "simulated")
    assert np.isinf(plan.overall_interval_high) == includes_noise


@pytest.mark.parametrize(
    ("target", "options", "reason"),
    sample(
        [
            (1e-7, {}, "the chance that 30,000 rows meet the target is under 1%"),
            (0.05, {"includes_noise": True, "noise_variance": 0.1}, "below the noise, which is 0.1"),
            (0.01, {"inputs": [-2, 2], "training_inputs": [0, 0.01]}, "may not cover the test inputs"),
        ],
        1,
    ),
)
def test_a_target_out_of_reach_gets_a_reason_and_no_figure(target, options, reason):
    plan = gpexp.sample_size_from_pilot(*pilot_rows(0.1), target, kernels="rbf", **options)
    assert plan.overall_status == plan.status == "out_of_reach"
    assert np.isinf(plan.overall_estimate)
    assert not 30_000 < plan.at_least < np.inf
    assert reason in plan.overall_message.item()


def held_out_error(kernel, X, y, n):
    model = GaussianProcessRegressor(kernel, normalize_y=True).fit(X[:n], y[:n])
    return np.mean((model.predict(X[n:]) - y[n:]) ** 2)


@pytest.mark.slow
def test_the_band_holds_the_error_of_a_gp_fitted_to_the_diabetes_data():
    X, y = load_diabetes(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    X, y = X[order], y[order]
    curve, real = (
        gpexp.learning_curve_from_pilot(X[:50], y[:50], 300),
        held_out_error(1.0 * peer.Matern() + peer.WhiteKernel(), X, y, 300),
    )
    assert curve.test_error_low < real < curve.test_error_high < 4 * curve.test_error_low
    assert 1 / 1.5 < curve.test_error / real < 1.5


@pytest.mark.slow
def test_a_simulators_ripple_is_not_taken_for_noise():
    X = np.random.default_rng(0).uniform(-4, 4, (3000, 2))
    y = -20 * np.exp(-0.2 * np.sqrt(np.mean(X**2, axis=1))) - np.exp(
        np.cos(2 * np.pi * X).mean(axis=1)
    )  # Ackley
    plan = gpexp.sample_size_from_pilot(X[:50], y[:50], 0.3, inputs=gpexp.Uniform(-4, 4), noise_variance=0)
    assert (plan.noise_variance == 0).all()
    kernel = 1.0 * peer.Matern(length_scale_bounds=(0.3, 100))
    low, estimate = int(plan.overall_interval_low), int(plan.overall_estimate)
    assert held_out_error(kernel, X, y, low) > 0.3 > held_out_error(kernel, X, y, estimate)


def test_repeated_runs_of_a_simulator_count_once():
    X, options = np.linspace(0, 1, 8), {"noise_variance": 0, "kernels": "rbf", "inputs": gpexp.Uniform(0, 1)}
    curves = [gpexp.learning_curve_from_pilot(x, np.sin(6 * x), 20, **options) for x in (X, np.r_[X, X[:3]])]
    assert curves[0].identical(curves[1])
    assert curves[0].test_error == curves[0].generalization_error


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"sizes": 6001}, "ask for at most 6,000"),
        ({"sizes": [0, 5]}, "each of sizes"),
        ({"noise_variance": -1}, "at least 0"),
        ({"noise_variance": np.nan}, "at least 0"),
        ({"noise_variance": 0}, "rows 1 and 5 .* different responses"),
        ({"kernels": "periodic"}, "distance alone"),
    ],
)
def test_a_bad_question_is_named(options, text):
    with pytest.raises(ValueError, match=text):
        gpexp.learning_curve_from_pilot([0, 1, 2, 3, 4, 1], range(6), **{"sizes": 10} | options)


@pytest.mark.slow
def test_a_pilot_gives_each_smoothness_with_an_interval_that_narrows():
    few = gpexp.sample_size_from_pilot(*pilot_rows(0.1), 0.02, inputs=gpexp.Normal())
    many = gpexp.sample_size_from_pilot(
        *pilot_rows(0.1, 150), 0.02, inputs=gpexp.Normal(), kernels="rbf"
    ).squeeze()
    truth = gpexp.sample_size(gpexp.RBF(), 0.02, noise_variance=0.1).estimate
    assert list(few.kernel) == ["bessel1", "bessel2", "bessel3", "rbf"]
    assert few.weight.sum() == pytest.approx(1)
    assert few.overall_interval_low < truth < few.overall_interval_high
    assert few.estimate.sel(kernel="bessel1") > few.estimate.sel(kernel="rbf")
    assert few.error_if.sel(kernel="rbf", truth="bessel1") > 0.02
    assert many.interval_low < truth < many.interval_high
    assert many.interval_high / many.interval_low < (few.interval_high / few.interval_low).min()


@pytest.mark.slow
def test_the_overall_answer_follows_the_kernel_that_the_pilot_favours():
    X = np.linspace(0, 1, 10)
    plan = gpexp.sample_size_from_pilot(
        X, np.sin(3 * X), 1e-3, inputs=np.linspace(0, 1, 40), kernels=["bessel1", "rbf"]
    )
    assert plan.weight.sel(kernel="rbf") > 0.99
    assert plan.overall_estimate == plan.estimate.sel(kernel="rbf") < plan.estimate.sel(kernel="bessel1")


def test_a_pilots_kernels_are_names():
    with pytest.raises(TypeError, match="kernels must be names"):
        gpexp.sample_size_from_pilot(*pilot_rows(0.1), 0.02, kernels=gpexp.RBF())


@pytest.mark.slow
def test_a_pilot_without_noise():
    X = np.linspace(0, 1, 12)
    answer = gpexp.sample_size_from_pilot(X, np.sin(6 * X), 1e-3, inputs=gpexp.Uniform(0, 1), kernels=["rbf"])
    assert answer.noise_variance < 1e-6
    assert 5 < answer.estimate < 25


@pytest.mark.parametrize(
    ("X", "y", "text"),
    [
        (range(6), range(5), "one value for each of the 6 rows"),
        (range(3), range(3), "5 to 1,000 rows"),
        (range(1001), range(1001), "5 to 1,000 rows"),
        (range(6), [1] * 6, "y is the same in every row"),
        ([[k, 1] for k in range(6)], range(6), "column 1 of X"),
    ],
)
def test_a_bad_pilot_is_named(X, y, text):
    with pytest.raises(ValueError, match=text):
        gpexp.sample_size_from_pilot(X, y, 0.1)
