"""Kernels and functions with detail on which a grid would alias, against closed forms."""

import numpy as np
import pytest
from quick import sample
from scipy import stats
from scipy.special import ive
from sklearn.gaussian_process import kernels as peer

import gpexp

PERIODIC, NOISE = gpexp.Periodic(1, lengthscale=0.5), {"noise_variance": 0.1}
EIGENVALUES = np.sort(ive(np.arange(-40, 41), 4))[::-1]
UNIT, ONE_PERIOD = gpexp.Uniform(0, 1), np.arange(128) / 128


def eq_17(eigenvalues, n):
    return np.sum(eigenvalues / (1 + n / 0.1 * eigenvalues))


class Repeating(gpexp.RBF):
    def _correlation(self, r_squared):
        return np.exp(-8 * np.sin(np.pi * np.sqrt(r_squared)) ** 2)


@pytest.mark.parametrize(
    ("kernel", "inputs"),
    sample(
        [
            (PERIODIC, gpexp.Uniform(0, 1024)),
            (PERIODIC, gpexp.Normal(0, 50**2)),
            (PERIODIC, np.arange(24 * 1024) / 24),
            (peer.ExpSineSquared(0.5), gpexp.Uniform(0, 2**20)),
            (Repeating(), gpexp.Uniform(0, 256)),
        ],
        0,
        2,
        4,
    ),
)
def test_the_spectrum_and_the_bounds_over_many_periods(kernel, inputs):
    found = gpexp.spectrum(kernel, inputs=inputs)
    leading = np.repeat(found.eigenvalue.values[:7], found.multiplicity.values[:7].astype(int))
    np.testing.assert_allclose(leading[:7], EIGENVALUES[:7], rtol=1e-3)
    bounds = gpexp.error_bounds(kernel, 30, inputs=inputs, **NOISE).squeeze()
    gap = abs(bounds.generalization_lower_bound - eq_17(EIGENVALUES, 30))
    assert gap <= bounds.discretization_error < 2e-4
    assert bounds.generalization_upper_bound > 0.2


def test_a_cycle_that_drifts_has_more_modes_than_any_nodes_resolve():
    """The drift is so much slower than the cycle that the eigenvalues are products of theirs."""
    inputs, sizes = gpexp.Uniform(0, 1024), [30, 3000]
    drift = gpexp.spectrum(gpexp.RBF(5), inputs=inputs)
    products, counts = np.outer(EIGENVALUES, drift.eigenvalue), drift.multiplicity.values
    expected = [np.sum(counts * products / (1 + n / 0.1 * products)) for n in sizes]
    found = gpexp.error_bounds(PERIODIC * gpexp.RBF(5), sizes, inputs=inputs, **NOISE)
    assert (abs(found.generalization_lower_bound - expected) <= found.discretization_error).all()
    np.testing.assert_allclose(found.generalization_lower_bound, expected, rtol=0.01)


def test_training_inputs_over_many_periods_are_as_good_as_over_one():
    found = gpexp.error_bounds(PERIODIC, 30, inputs=UNIT, training_inputs=gpexp.Uniform(0, 4096), **NOISE)
    assert found.generalization_lower_bound.item() == pytest.approx(eq_17(EIGENVALUES, 30), rel=1e-3)


@pytest.mark.parametrize("span", [32, 512, 2048])
def test_the_next_points_spread_over_the_period(span):
    plan = gpexp.next_points(PERIODIC, 6, np.arange(20) / 20, inputs=gpexp.Uniform(0, span), **NOISE)
    exact = gpexp.bayes_errors(PERIODIC, plan.location.values, inputs=ONE_PERIOD, **NOISE)
    np.testing.assert_allclose(plan.generalization_error, exact.generalization_error, rtol=1e-5)
    assert plan.generalization_error[-1] < 0.3 < plan.random_design_error[-1]


def test_candidates_far_narrower_than_the_law_are_still_told_apart():
    plan = gpexp.next_points(gpexp.RBF(0.1), 3, np.arange(1, 10) / 10, inputs=gpexp.Uniform(0, 2048), **NOISE)
    assert np.diff(np.sort(plan.location.values.ravel())).min() > 0.15


def test_narrow_dips_a_period_away_from_the_training_point():
    kernel = gpexp.Periodic(lengthscale=0.004)
    found = gpexp.bayes_errors(kernel, [0.3], inputs=gpexp.Uniform(0, 3), **NOISE).generalization_error
    assert 1 - found.item() == pytest.approx(ive(0, 2 / 0.004**2) / 1.1, rel=5e-3)


def test_a_variance_that_a_grid_would_take_for_constant():
    def swelling(X, Y):
        return np.outer(2 + np.cos(2 * np.pi * X), 2 + np.cos(2 * np.pi * Y))

    bounds = gpexp.error_bounds(swelling, 0, inputs=gpexp.Uniform(0, 1024), **NOISE)
    assert bounds.generalization_lower_bound.item() == pytest.approx(4.5)
    assert "generalization_upper_bound" not in bounds


def spike(X):
    return 50 * np.exp(-0.5 * ((X[:, 0] - 0.3771) / 1e-4) ** 2)


@pytest.mark.parametrize(
    ("function", "inputs", "dimension", "square", "tolerance"),
    [
        (spike, UNIT, 1, 0.25 * np.pi**0.5, 1e-5),
        (spike, UNIT, 2, 0.25 * np.pi**0.5, 0.02),
        (spike, stats.triang(0), 1, 0.25 * np.pi**0.5 * 2 * (1 - 0.3771), 0.02),
        (lambda X: 50.0 * (abs(X[:, 0] - 2.61) < 5e-5), None, 1, 0.25 * stats.norm.pdf(2.61), 1e-5),
        (lambda X: np.sin(2 * np.pi * 1152 * X[:, 0]), UNIT, 1, 0.5, 1e-5),
        (lambda X: np.sin(2 * np.pi * 2**20 * X[:, 0]), UNIT, 1, 0.5, 0.02),
    ],
)
def test_a_function_that_is_0_at_the_training_points_keeps_all_its_power(
    function, inputs, dimension, square, tolerance
):
    X = np.tile(np.arange(5.0)[:, None] / 4, dimension)
    truth = {"true_function": function, "true_noise_variance": 0}
    found = gpexp.bayes_errors(gpexp.RBF(0.2), X, inputs=inputs, **truth, **NOISE).generalization_error
    np.testing.assert_allclose(found, square, rtol=tolerance)


def test_the_approximations_see_a_spike_and_a_rare_row():
    model = {"kernel": gpexp.RBF(0.2), "sizes": 0, **NOISE}
    found = gpexp.error_approximations(inputs=UNIT, true_function=spike, **model)
    assert found.eigenvalue_approximation.item() == pytest.approx(0.25 * np.pi**0.5, rel=0.02)
    rows = np.linspace(0, 1, 5000)
    found = gpexp.error_approximations(inputs=rows, true_function=100.0 * (np.arange(5000) == 77), **model)
    assert found.pointwise_approximation.item() == pytest.approx(2)


def test_the_approximations_over_many_periods_state_their_error():
    model = {"kernel": PERIODIC, "sizes": 30, "true_kernel": gpexp.Periodic(lengthscale=0.3), **NOISE}
    found, exact = (
        gpexp.error_approximations(inputs=x, **model) for x in (gpexp.Uniform(0, 1024), ONE_PERIOD)
    )
    gap = abs(found.pointwise_approximation - exact.pointwise_approximation)
    assert gap <= found.approximation_discretization_error < 0.1 * exact.pointwise_approximation


def test_a_true_kernel_over_many_periods():
    model = {"X": [0.1, 0.4, 0.45], "kernel": gpexp.Periodic(), "true_kernel": PERIODIC, **NOISE}
    found, exact = (gpexp.bayes_errors(inputs=law, **model) for law in (gpexp.Uniform(0, 1152), ONE_PERIOD))
    np.testing.assert_allclose(found.generalization_error, exact.generalization_error, rtol=1e-5)


@pytest.mark.parametrize("inputs", [None, np.linspace(-2, 2, 9)])
def test_the_stated_error_covers_a_kernel_in_single_precision(inputs):
    X, model = np.linspace(-1, 1, 20), {"noise_variance": 0.01, "inputs": inputs}
    found = gpexp.bayes_errors(lambda X, Y: gpexp.RBF()(X, Y).astype(np.float32), X, **model)
    gap = abs(found.generalization_error - gpexp.bayes_errors(gpexp.RBF(), X, **model).generalization_error)
    assert (gap <= found.integration_error).all()
