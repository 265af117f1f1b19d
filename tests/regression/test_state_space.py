"""Modified-Bessel kernels on a line, at sizes that mpmath cannot reach. The hunt has the small ones."""

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.special import beta

import gpexp
from gpexp.regression.errors import routes
from gpexp.regression.problem import RegressionProblem

EXACT = ["training_error", "entropic_error", "entropic_loss", "entropic_loss_approximation"]


@pytest.mark.parametrize(
    ("nu", "inputs"),
    [(0.5, gpexp.Normal(1, 4)), (1.5, gpexp.Uniform(-1, 9)), (2.5, None), (5.5, np.arange(-40, 40) / 7)],
)
def test_it_agrees_with_the_dense_route(nu, inputs):
    kernel, sizes = gpexp.Matern(nu, lengthscale=0.4, variance=3), np.array([1, 30, 1000, 1001])
    X = np.random.default_rng(0).normal(size=1001).round(3)  # with many ties
    problem = RegressionProblem.of(kernel, 0.01, inputs=inputs)
    assert routes.state_space_cost(problem, sizes)
    assert not routes.state_space_cost(problem, sizes[:3])
    fast, dense = (
        gpexp.bayes_errors(kernel, X, noise_variance=0.01, inputs=inputs, sizes=listed).sel(n=sizes[:3])
        for listed in (sizes, sizes[:3])
    )
    np.testing.assert_allclose(fast[EXACT].to_dataarray(), dense[EXACT].to_dataarray(), rtol=1e-9)
    stated = fast.integration_error + dense.integration_error
    assert (abs(fast.generalization_error - dense.generalization_error) <= stated).all()
    assert (fast.integration_error < 1e-5 * fast.generalization_error).all()


@pytest.mark.parametrize("n", [10**5, pytest.param(10**6, marks=pytest.mark.slow)])
@pytest.mark.parametrize("order", [1, 2, 3])
def test_a_fine_grid_has_the_errors_of_wieners_filter(order, n):
    """Far from the ends of an even grid the kernel is diagonal in frequency, and aliasing is slight."""

    kernel, length, noise = gpexp.Matern(order - 0.5, lengthscale=(2 * order - 1) ** 0.5), 40, 10.0
    X = np.random.default_rng(0).permutation(np.linspace(0, length, n))
    found = gpexp.bayes_errors(kernel, X, noise_variance=noise, inputs=gpexp.Uniform(15, 25), sizes=n)
    white = noise * length / (n - 1) * beta(0.5, order - 0.5) / (2 * np.pi)
    expected = quad(lambda w: white / (1 + white * (1 + w**2) ** order), -np.inf, np.inf, epsabs=0)[0]
    assert found.generalization_error.item() == pytest.approx(expected / beta(0.5, order - 0.5), rel=1e-5)


def test_other_kernels_and_long_lists_of_sizes_stay_dense():
    def is_taken(nu, dimension, sizes):
        problem = RegressionProblem.of(gpexp.Matern(nu), 0.1, dimension)
        return bool(routes.state_space_cost(problem, np.array(sizes)))

    assert is_taken(1.5, 1, [5000])
    assert not any([is_taken(1.4, 1, [5000]), is_taken(6.5, 1, [5000]), is_taken(1.5, 2, [5000])])
    assert not is_taken(1.5, 1, range(1, 5001))
