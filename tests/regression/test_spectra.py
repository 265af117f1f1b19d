"""Spectra under other weights, against closed forms, brute force and the radial solver."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from quick import sample
from scipy import integrate, optimize, stats

import gpexp
from gpexp.regression.spectra.spectrum import spectrum
from gpexp.regression.weights import Gaussian


def check(bounds, eigenvalues, tolerance, leftover=0):
    """The bound is right, and knows how nearly."""
    t = bounds.n.values[:, None] / bounds.noise_variance
    exact = np.sum(eigenvalues / (1 + t * eigenvalues), axis=1) + leftover
    np.testing.assert_allclose(bounds.generalization_lower_bound, exact, rtol=tolerance)
    assert (
        abs(bounds.generalization_lower_bound - exact) <= bounds.discretization_error + 1e-12 * exact
    ).all()
    entropy = (np.log1p(t * eigenvalues).sum(axis=1) + t[:, 0] * leftover) / 2
    np.testing.assert_allclose(bounds.entropic_upper_bound, entropy, rtol=max(tolerance, 1e-7))


@pytest.mark.parametrize("lengthscale", sample([0.02, 0.5, 30], 1))
def test_the_exponential_kernel_on_an_interval_has_its_known_spectrum(lengthscale):
    """λ = 2c/(c² + ω²) on [0, 1], where ω = kπ + 2 arctan(c/ω)."""
    c, k = 1 / lengthscale, np.pi * np.arange(10**6)
    omega = k + 1.0
    for _ in range(30):
        omega -= (omega - k - 2 * np.arctan(c / omega)) / (1 + 2 * c / (c**2 + omega**2))
    eigenvalues = 2 * c / (c**2 + omega**2)
    kernel = gpexp.Matern(0.5, lengthscale=lengthscale)
    bounds = gpexp.error_bounds(kernel, [1, 100, 1e4, 1e6], noise_variance=0.01, inputs=gpexp.Uniform(0, 1))
    check(bounds, eigenvalues, 5e-3, 1 - eigenvalues.sum())


def test_unequal_lengthscales_against_every_product():
    def axis(lengthscale):
        c = 2 / (1 + 2 / lengthscale**2 + np.sqrt(1 + 4 / lengthscale**2))  # §7 of the paper
        return np.sqrt(c) * (c / lengthscale**2) ** np.arange(140)

    bounds = gpexp.error_bounds(gpexp.RBF([0.4, 1, 7]), [1, 1e3, 1e9], noise_variance=0.1)
    check(bounds, np.einsum("i,j,k->ijk", axis(0.4), axis(1), axis(7)).ravel(), 1e-9)


def test_a_hundred_unequal_lengthscales_at_a_thousand_sizes():
    sizes, options = np.geomspace(1, 1e9, 1000).round(), {"noise_variance": 1e-3}
    nearly = gpexp.error_bounds(gpexp.RBF(20 + 1e-9 * np.arange(100)), sizes, **options)
    equal = gpexp.error_bounds(gpexp.RBF(20), sizes, dimension=100, **options)
    for name in ("generalization_lower_bound", "entropic_upper_bound", "generalization_upper_bound"):
        np.testing.assert_allclose(nearly[name], equal[name], rtol=1e-6)
    spread = gpexp.error_bounds(gpexp.RBF(np.geomspace(0.05, 1e4, 100)), sizes, **options)
    assert np.isfinite(spread.to_dataarray()).all()


@pytest.mark.parametrize(
    ("kernel", "high", "count", "tolerance"),
    sample(
        [
            (gpexp.RBF(0.004), [1], 1200, 1e-9),
            (gpexp.RBF([0.3, 2]), [1, 3], 30, 1e-9),
            (gpexp.Matern(2.5, lengthscale=[0.5, 4]), [1, 3], 45, 3e-3),
            (gpexp.Matern(3.5, lengthscale=2), [1, 1, 2], 12, 5e-3),
        ],
        0,
        1,
    ),
)
def test_a_box_against_a_tensor_rule(kernel, high, count, tolerance):
    nodes, masses = np.polynomial.legendre.leggauss(count)
    X = np.array(list(itertools.product((1 + nodes) / 2, repeat=len(high)))) * high
    root = np.sqrt(np.prod(list(itertools.product(masses / 2, repeat=len(high))), axis=1))
    bounds = gpexp.error_bounds(kernel, [1, 30, 1000], noise_variance=0.1, inputs=gpexp.Uniform(0, high))
    check(bounds, np.linalg.eigvalsh(root[:, None] * kernel(X) * root), tolerance)


@pytest.mark.parametrize("dimension", sample([2, 30, 3, 5, 10], 0))
@pytest.mark.parametrize(("nu", "lengthscale"), sample([(0.5, 1), (2.5, 5)], 1))
def test_the_general_solver_states_its_error_where_the_radial_one_knows(dimension, nu, lengthscale):
    t, widths = 10.0 ** np.arange(9), np.full(dimension, 1 / lengthscale)
    exact = spectrum(gpexp.Matern(nu), Gaussian(tuple(widths))).error(t)
    general = spectrum(gpexp.Matern(nu), Gaussian(tuple(widths * (1 + 1e-9 * np.arange(dimension)))))
    assert (abs(general.error(t) - exact) <= general.uncertainty(t)).all()
    np.testing.assert_allclose(general.error(t[:3]), exact[:3], rtol=0.02)


def test_bounds_that_rest_on_a_long_extrapolation_warn():
    with pytest.warns(gpexp.AccuracyWarning, match="see discretization_error"):
        gpexp.error_bounds(gpexp.Matern(2.5, lengthscale=np.linspace(4, 6, 30)), [1e8], noise_variance=0.1)


def test_the_users_points_exactly():
    kernel, rng = gpexp.Matern(1.5, lengthscale=[1, 2]), np.random.default_rng(0)
    X = rng.normal(size=(300, 2)).round(1)  # with repeats
    options = {"sizes": [1, 100, 1e6], "noise_variance": 0.1}
    check(gpexp.error_bounds(kernel, inputs=X, **options), np.linalg.eigvalsh(kernel(X) / 300), 1e-7)


@pytest.mark.slow
def test_a_large_set_of_points_by_sampling():
    kernel, options = gpexp.Matern(1.5, lengthscale=[1, 2]), {"sizes": [1, 100, 1000], "noise_variance": 0.1}
    sampled = gpexp.error_bounds(kernel, inputs=stats.qmc.Sobol(2, rng=0).random(2**15) * 4, **options)
    limit = gpexp.error_bounds(kernel, inputs=gpexp.Uniform(0, 4), **options)
    difference = abs(sampled.generalization_lower_bound - limit.generalization_lower_bound)
    assert (difference <= sampled.discretization_error).all()
    assert (difference <= 0.01 * limit.generalization_lower_bound).all()


def test_without_data_the_approximations_are_the_kernels_variance():
    found = gpexp.error_approximations(gpexp.RBF(variance=3), [0, 5], noise_variance=1)
    np.testing.assert_array_equal(found.sel(n=0).to_dataarray(), 3)


def test_the_continuous_approximations_solve_their_own_equations():
    """The lower one as a fixed point; the upper one as the differential equation that defines it."""
    eigenvalues, noise = (np.sqrt(5) - 1) / 2 * ((3 - np.sqrt(5)) / 2) ** np.arange(80), 0.05
    sizes = [1, 10, 300, 10**5]

    def error(t):
        return np.sum(eigenvalues / (1 + t * eigenvalues))

    lower = [optimize.brentq(lambda e, n=n: error(n / (noise + e)) - e, 0, 1, xtol=1e-16) for n in sizes]
    flow = integrate.solve_ivp(lambda n, t: 1 / (noise + error(t)), (0, 1e5), [0], t_eval=sizes, rtol=1e-10)
    found = gpexp.error_approximations(replace(gpexp.RBF(), variance=3), sizes, noise_variance=3 * noise) / 3
    np.testing.assert_allclose(found.lower_continuous_approximation, lower, rtol=1e-6)
    np.testing.assert_allclose(found.upper_continuous_approximation, [error(t) for t in flow.y[0]], rtol=1e-5)
