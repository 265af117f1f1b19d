import mpmath
import numpy as np
import pytest
from quick import sample
from scipy import integrate, stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as peer
from support import kernel_of, reference, row_id

import gpexp
from gpexp.regression.errors import matern, quadrature, rbf
from gpexp.regression.errors.posterior import NestedPosterior
from gpexp.regression.weights import Gaussian

ERRORS = ["training_error", "generalization_error", "entropic_error"]


def design(n, dimension, seed=0):
    return np.random.default_rng(seed).standard_normal((n, dimension))


@pytest.mark.parametrize("row", reference("bayes_errors"), ids=row_id)
def test_reference_values(row):
    i, j = np.arange(1, 61)[:, None], np.arange(1, row["dimension"] + 1)
    errors = gpexp.bayes_errors(
        kernel_of(row), 2 * np.sin(i**2 * j + j), noise_variance=row["noise_variance"]
    )
    if row["kernel"] == "rbf":
        tolerance = 1e-8 if row["noise_variance"] >= 0.01 else 1e-4
    else:
        tolerance = 1e-5 if row["dimension"] == 1 else 5e-3
    for name in ERRORS:
        assert errors[name][-1].item() == pytest.approx(row[name], rel=tolerance, abs=0)
    assert (errors.integration_error <= tolerance * errors.generalization_error).all()


def standard_form(shape, lengthscale, X, noise):
    return NestedPosterior(shape, X / lengthscale, noise), Gaussian((1 / lengthscale,) * X.shape[1])


def in_weight_space(x, lengthscale, noise, terms):
    """Eqs. 7, 8 and 10 as printed, with 50 digits."""
    with mpmath.workdps(50):
        c = 2 / (1 + 2 / mpmath.mpf(lengthscale) ** 2 + mpmath.sqrt(1 + 4 / mpmath.mpf(lengthscale) ** 2))
        eigenvalues = [mpmath.sqrt(c) * (c / mpmath.mpf(lengthscale) ** 2) ** k for k in range(terms)]
        s = mpmath.sqrt(1 + 4 / mpmath.mpf(lengthscale) ** 2)
        x = [mpmath.mpf(value) for value in x]
        envelope = [mpmath.exp(-(s - 1) * v**2 / 4) for v in x]
        hermite = [[0] * len(x), [1] * len(x)]
        for k in range(terms):
            pairs = zip(x, hermite[-1], hermite[-2], strict=True)
            hermite.append([mpmath.sqrt(2 * s) * v * h - 2 * k * g for v, h, g in pairs])
        features = []
        for k in range(terms):
            norm = mpmath.sqrt(eigenvalues[k] * mpmath.sqrt(s) / (2**k * mpmath.factorial(k)))
            features.append([norm * e * h for e, h in zip(envelope, hermite[k + 1], strict=True)])
        precision = mpmath.eye(terms)
        for k in range(terms):
            for m in range(k + 1):
                precision[m, k] = precision[k, m] = (k == m) + mpmath.fdot(features[k], features[m]) / noise
        inverse = precision**-1
        return [
            float(noise * sum(1 - inverse[k, k] for k in range(terms)) / len(x)),
            float(sum(eigenvalues[k] * inverse[k, k] for k in range(terms))),
            float(mpmath.log(mpmath.det(precision)) / 2),
        ]


@pytest.mark.parametrize(
    ("lengthscale", "noise", "terms", "tolerance"),
    [
        pytest.param(1, 1e9, 40, 1e-8, marks=pytest.mark.slow),
        pytest.param(1, 0.01, 45, 1e-8, marks=pytest.mark.slow),
        pytest.param(1, 1e-5, 50, 1e-4, marks=pytest.mark.slow),
        pytest.param(1, 1e-8, 60, 1e-4, marks=pytest.mark.slow),
        (30, 0.01, 10, 1e-8),
        (30, 1e-8, 10, 1e-4),
    ],
)
def test_rbf_at_a_thousand_points_against_high_precision(lengthscale, noise, terms, tolerance):
    X = design(1000, 1)
    errors = gpexp.bayes_errors(gpexp.RBF(lengthscale), X, noise_variance=noise).isel(n=-1)
    exact = in_weight_space(X[:, 0], lengthscale, noise, terms)
    np.testing.assert_allclose([errors[name] for name in ERRORS], exact, rtol=tolerance)
    assert abs(errors.generalization_error - exact[1]) <= errors.integration_error


@pytest.mark.parametrize(("dimension", "lengthscale"), sample([(1, 0.01), (2, 1), (3, 2), (8, 6)], 0, 1, 2))
@pytest.mark.parametrize("noise", [0.1, 1e-8])
def test_the_two_rbf_routes_agree_within_their_stated_errors(dimension, lengthscale, noise):
    X = design(200, dimension)
    X[0] = 4.2  # where the first eigenfunction of a short lengthscale underflows
    problem = standard_form(gpexp.RBF(), lengthscale, X, noise)
    first, second = rbf.by_normal_overlap(*problem, 1e-8), rbf.by_eigenfunctions(*problem, 1e-8)
    assert (abs(first.value - second.value) <= first.error + second.error).all()
    assert second.relative_error < 1e-5


@pytest.mark.parametrize(
    ("nu", "lengthscale", "noise"),
    sample([(0.3, 1, 0.1), (1.0, 0.5, 0.01), (2.5, 10, 1e-7), (40, 0.003, 0.1)], 2, 3),
)
def test_matern_on_a_line_against_scikit_learn_and_quadpack(nu, lengthscale, noise):
    X = design(8, 1)
    model = GaussianProcessRegressor(peer.Matern(lengthscale, nu=nu), alpha=noise, optimizer=None).fit(X, X)
    breaks = np.sort(np.r_[X[:, 0], X[:, 0] - 5 * lengthscale, X[:, 0] + 5 * lengthscale])
    exact, _ = integrate.quad(
        lambda x: model.predict([[x]], return_std=True)[1].item() ** 2 * stats.norm.pdf(x),
        *(-9, 9),
        points=breaks[abs(breaks) < 9],
        epsabs=0,
        epsrel=1e-7,
        limit=300,
    )
    errors = gpexp.bayes_errors(gpexp.Matern(nu, lengthscale=lengthscale), X, noise_variance=noise)
    assert errors.generalization_error[-1].item() == pytest.approx(exact, rel=1e-5, abs=0)


@pytest.mark.parametrize("nu", sample([0.5, 1.5, 2.5], 1))
@pytest.mark.parametrize(("lengthscale", "noise"), [(1, 0.01), (0.1, 1)])
@pytest.mark.slow
def test_the_scale_mixture_states_its_error_at_every_size(nu, lengthscale, noise):
    problem = standard_form(gpexp.Matern(nu), lengthscale, design(500, 1), noise)
    tested, exact = matern.by_scale_mixture(*problem, 1e-5), quadrature.by_panels(*problem, 1e-8)
    assert tested.relative_error <= 1e-5
    assert (abs(tested.value - exact.value) <= tested.error).all()


@pytest.mark.parametrize(("dimension", "nu"), sample([(2, 0.5), (2, 2.5), (5, 1.5), (12, 0.5)], 0, 3))
def test_the_scale_mixture_agrees_with_sampling_above_one_dimension(dimension, nu):
    problem = standard_form(gpexp.Matern(nu), dimension**0.5, design(150, dimension), 0.01)
    mixed, sampled = matern.by_scale_mixture(*problem, 5e-3), quadrature.by_sobol_points(*problem, 1e-3)
    assert max(mixed.relative_error, sampled.relative_error) <= 5e-3
    assert (abs(mixed.value - sampled.value) <= mixed.error + sampled.error).all()


def test_sampling_takes_over_where_the_mixture_cannot_reach():
    X = design(100, 2)
    errors = gpexp.bayes_errors(gpexp.Matern(1e7, lengthscale=2), X, noise_variance=1e-3)
    limit = gpexp.bayes_errors(gpexp.RBF(2), X, noise_variance=1e-3)
    np.testing.assert_allclose(errors.generalization_error, limit.generalization_error, rtol=5e-3)


@pytest.mark.parametrize("seed", range(12))
def test_properties_of_any_design(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(40, rng.integers(1, 4))) * rng.choice([0.01, 1, 20])
    X[5:10] = X[0]
    lengthscale, noise = 10 ** rng.uniform(-1, 1), 10 ** rng.uniform(-4, 2)

    def errors(X, variance=1.0):
        options = {"lengthscale": lengthscale, "variance": variance}
        kernel = gpexp.Matern(seed % 4 - 0.5, **options) if seed % 4 else gpexp.RBF(**options)
        return gpexp.bayes_errors(kernel, X, noise_variance=noise * variance)

    whole, shuffled, start, scaled = errors(X), errors(rng.permutation(X)), errors(X[:17]), errors(X, 4.0)
    assert (np.diff(whole.generalization_error) <= whole.integration_error[1:]).all()
    assert (np.diff(whole.entropic_error) > 0).all()
    assert (whole.training_error < min(noise, 1)).all()
    for name, factor in zip(ERRORS, (4, 4, 1), strict=True):
        tolerance = 5e-3 if name == "generalization_error" else 1e-9
        np.testing.assert_allclose(shuffled[name][-1], whole[name][-1], rtol=tolerance)
        np.testing.assert_allclose(start[name], whole[name][:17], rtol=tolerance)
        np.testing.assert_allclose(scaled[name], factor * whole[name], rtol=1e-12)


def test_a_result_short_of_the_promised_accuracy_says_so():
    with pytest.warns(gpexp.AccuracyWarning, match="see integration_error"):
        gpexp.bayes_errors(gpexp.RBF(1e6), design(500, 1), noise_variance=1e-10)


@pytest.mark.parametrize(
    ("arguments", "error", "text"),
    [
        ({"X": [[0, np.nan]]}, ValueError, r"X\[0, 1\] is NaN"),
        ({"X": []}, ValueError, "X must have shape"),
        ({"X": [[1], [1, 2]]}, TypeError, "X must be a rectangular array"),
        ({"X": [1j]}, TypeError, "complex"),
        ({"X": np.zeros(10**6), "kernel": gpexp.Matern(1.5)}, ValueError, "1000 sizes, would need 8,0.* GB"),
        ({"noise_variance": 0}, ValueError, "For data without noise, give 1e-08"),
        ({"noise_variance": -1}, ValueError, "noise_variance must be positive"),
        ({"noise_variance": 1e-14}, ValueError, "at least 1e-10 times"),
        ({"kernel": "rbf"}, TypeError, "kernel must be"),
    ],
)
def test_bad_arguments_are_named(arguments, error, text):
    with pytest.raises(error, match=text):
        gpexp.bayes_errors(**{"kernel": gpexp.RBF(), "X": [0, 1], "noise_variance": 1} | arguments)
