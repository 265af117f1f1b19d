import numpy as np
import pytest

import gpexp
from gpexp.regression.errors import routes
from gpexp.regression.problem import RegressionProblem

NAMES = ["training_error", "generalization_error", "entropic_error", "entropic_loss"]


@pytest.mark.parametrize(
    ("lengthscale", "inputs", "noise", "sizes"),
    [
        (0.1, None, 0.1, [1, 2, 40, 700, 2500]),
        (1, None, 0.01, range(1, 2001)),
        (1, None, 1e8, [1, 1500]),
        pytest.param([1, 1], None, 1, [1, 30, 4000], marks=pytest.mark.slow),
        ([2, 9], gpexp.Normal([1, 2], [[1, 0.7], [0.7, 2]]), 0.1, [5, 2000]),
        ([0.3, 1], gpexp.Uniform(0, 1), 0.1, [5, 2000]),
    ],
)
def test_it_is_chosen_and_agrees_with_the_cholesky_route(lengthscale, inputs, noise, sizes, monkeypatch):
    problem, sizes = RegressionProblem.of(gpexp.RBF(lengthscale), noise, inputs=inputs), np.array(sizes)
    assert routes.prefers_weight_space(problem, sizes)
    X = problem.design(sizes[-1], seed=0, draw=0)
    with monkeypatch.context() as patch:
        patch.delattr(routes, "NestedPosterior")
        fast = routes.design_errors(problem, X, sizes)
    monkeypatch.setattr(routes, "_ALWAYS_KERNEL_SPACE", np.inf)
    slow = routes.design_errors(problem, X, sizes)
    for name in NAMES:
        np.testing.assert_allclose(fast[name], slow[name], rtol=1e-8)
    gap = abs(fast["generalization_error"] - slow["generalization_error"])
    assert (gap <= fast["integration_error"] + slow["integration_error"]).all()


@pytest.mark.parametrize("far", [6.5, 1e3])
def test_many_repeats_of_a_few_points_are_those_points_with_less_noise(far):
    """Also where one of them lies beyond the reach of the first basis, or of any."""
    places, repeats = np.array([-1.2, 0.1, 0.4, far]), 500 if far > 10 else 50_000
    many = gpexp.bayes_errors(gpexp.RBF(0.5), places.repeat(repeats), noise_variance=10, sizes=4 * repeats)
    few = gpexp.bayes_errors(gpexp.RBF(0.5), places, noise_variance=10 / repeats, sizes=4)
    for name in NAMES[:3]:
        assert many[name].item() == pytest.approx(few[name].item(), rel=1e-8)


def test_a_size_that_cannot_fit_is_refused_with_its_memory():
    with pytest.raises(ValueError, match=r"n = 1,000,000,000,000 training points would need 32,000\.\d GB"):
        gpexp.learning_curve(gpexp.RBF(), 10**12, noise_variance=1e6)
    with pytest.raises(ValueError, match=r"would need 8,0\d\d\.\d GB"):
        gpexp.learning_curve(gpexp.RBF(), 10**6, noise_variance=1, dimension=8, sizes=[10**6])
    with pytest.raises(ValueError, match="some of them far outside the inputs, would need"):
        gpexp.bayes_errors(
            gpexp.RBF(), np.arange(10**6), noise_variance=1, sizes=10**6, inputs=gpexp.Uniform(0, 1)
        )
