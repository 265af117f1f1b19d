"""A subclass gets its own errors or a refusal, and never its parent's numbers."""

from dataclasses import dataclass

import numpy as np
import pytest
import xarray as xr
from quick import sample
from scipy import stats
from sklearn.gaussian_process import kernels as peer

import gpexp
from gpexp.distributions import Law
from gpexp.kernels.standard import Stationary

X = np.array([[-1.0], [0.2], [0.3], [1.5]])
NOISE = {"noise_variance": 0.1}
WITH_A_LAW = {
    "bayes_errors": lambda kernel, **law: gpexp.bayes_errors(kernel, X, **NOISE, **law),
    "design_bounds": lambda kernel, **law: gpexp.design_bounds(kernel, X, **NOISE, **law),
    "error_bounds": lambda kernel, **law: gpexp.error_bounds(kernel, [1, 30], **NOISE, **law),
    "error_approximations": lambda kernel, **law: gpexp.error_approximations(kernel, [1, 30], **NOISE, **law),
    "learning_curve": lambda kernel, **law: gpexp.learning_curve(kernel, 4, draws=2, **NOISE, **law),
    "sample_size": lambda kernel, **law: xr.Dataset(
        {"estimate": gpexp.sample_size(kernel, 0.05, **NOISE, **law).estimate}
    ),
}
CALLS = WITH_A_LAW | {"pointwise_error": lambda kernel: gpexp.pointwise_error(kernel, X, [0, 3], **NOISE)}


class Linear(gpexp.RBF):
    def __call__(self, X, Y=None):
        return super().__call__(X, Y) + np.asarray(X) @ np.asarray(X if Y is None else Y).T


class Doubled(gpexp.RBF):
    def __call__(self, X, Y=None):
        return 2 * super().__call__(X, Y)


class Nugget(gpexp.RBF):
    def __call__(self, X, Y=None):
        return super().__call__(X, Y) + (Y is None) * 1e-3 * np.eye(len(X), len(X if Y is None else Y))


class Periodic(peer.RBF):
    def __call__(self, X, Y=None, eval_gradient=False):
        return super().__call__(np.sin(X), None if Y is None else np.sin(Y))


class Difference(peer.Sum):
    def __call__(self, X, Y=None, eval_gradient=False):
        return self.k1(X, Y) - self.k2(X, Y)


@pytest.mark.parametrize("function", sample(CALLS, 0, 1, 2, 3, 4, 6))
def test_a_kernel_with_its_own_call_gets_its_own_errors(function):
    found, expected = (
        CALLS[function](each).drop_vars(["integration_error", "discretization_error"], errors="ignore")
        for each in (Doubled(2), gpexp.RBF(2, variance=2))
    )
    xr.testing.assert_allclose(found, expected, rtol=0.03 if function == "sample_size" else 2e-3)


@pytest.mark.parametrize("kernel", [Linear(), Periodic(), 2 * Periodic(), Linear() * 2], ids=repr)
def test_its_errors_are_those_of_its_own_matrix(kernel):
    at = np.array([[0.0], [3.0]])
    cross = kernel(X, at)
    expected = np.diag(kernel(at, at) - cross.T @ np.linalg.solve(kernel(X, X) + 0.1 * np.eye(4), cross))
    np.testing.assert_allclose(CALLS["pointwise_error"](kernel).pointwise_error[-1], expected, rtol=1e-10)


def test_what_a_subclass_adds_to_one_set_of_points_is_noise():
    expected = gpexp.pointwise_error(gpexp.RBF(), X, X, noise_variance=1e-3)
    xr.testing.assert_allclose(gpexp.pointwise_error(Nugget(), X, X), expected)
    with pytest.raises(ValueError, match="only by white noise, of one positive variance"):
        CALLS["bayes_errors"](Difference(peer.RBF(), peer.WhiteKernel(0.1)))


def test_a_kernel_that_differs_only_where_the_users_points_lie_is_noticed():
    class Changepoint(gpexp.RBF):
        def __call__(self, X, Y=None):
            Y = X if Y is None else Y
            return super().__call__(X, Y) * ((X > 1e6) == (Y > 1e6).T)

    found = gpexp.pointwise_error(Changepoint(), [1e6 - 0.1], [1e6 + 0.1], **NOISE)
    assert found.pointwise_error.item() == pytest.approx(1)


@dataclass(frozen=True)
class Bell(Stationary):
    """3·RBF(2) in disguise, so that the closed forms can check the general routes."""

    lengthscale: float = 1.0
    variance: float = 1.0

    def _correlation(self, r_squared):
        return 3 * np.exp(-r_squared / 8)


class WideBell(gpexp.Matern):
    _correlation = Bell._correlation


@pytest.mark.parametrize(
    ("kernel", "function"),
    sample([(Bell(), name) for name in CALLS] + [(WideBell(0.5), "learning_curve")], 0, 1, 2, 3, 4, 6, 7),
)
def test_a_kernel_with_its_own_correlation_gets_its_own_errors(kernel, function):
    found, expected = (
        CALLS[function](each).drop_vars(["integration_error", "discretization_error"], errors="ignore")
        for each in (kernel, gpexp.RBF(2, variance=3))
    )
    xr.testing.assert_allclose(found, expected, rtol=0.03 if function == "sample_size" else 1e-3)


def test_the_bounds_of_a_rough_kernel_of_the_users_own_state_their_error():
    class Exponential(gpexp.RBF):
        def _correlation(self, r_squared):
            return np.exp(-np.sqrt(r_squared))

    with pytest.warns(gpexp.AccuracyWarning, match="extrapolated"):
        gpexp.error_bounds(Exponential(), 10**7, dimension=2, **NOISE)
    own = gpexp.error_bounds(Exponential(), [10, 1000, 10**5], **NOISE)
    known = gpexp.error_bounds(gpexp.Matern(0.5), [10, 1000, 10**5], **NOISE)
    gap = abs(own.generalization_lower_bound - known.generalization_lower_bound)
    assert (gap <= own.discretization_error).all()
    assert (gap <= 0.01 * known.generalization_lower_bound).all()


def test_a_correlation_far_narrower_than_its_lengthscale_is_not_overlooked():
    class Narrow(gpexp.RBF):
        def _correlation(self, r_squared):
            return np.exp(-1e8 * r_squared / 2)

    found, expected = (CALLS["bayes_errors"](kernel) for kernel in (Narrow(), gpexp.RBF(1e-4)))
    np.testing.assert_allclose(found.generalization_error, expected.generalization_error, rtol=1e-5)


def test_a_change_to_the_users_kernel_is_not_hidden_by_a_cache():
    class Adjustable(Stationary):
        lengthscale = variance = rate = 1.0

        def _correlation(self, r_squared):
            return np.exp(-self.rate * r_squared / 2)

    kernel, inputs = Adjustable(), np.linspace(0, 3, 9)
    for kernel.rate in (1.0, 4.0):
        found, expected = (
            CALLS["error_bounds"](k, inputs=inputs) for k in (kernel, gpexp.RBF(kernel.rate**-0.5))
        )
        xr.testing.assert_allclose(found, expected)


@pytest.mark.parametrize(
    ("correlation", "error", "text"),
    [
        (lambda self, r_squared: 1.0 * (r_squared < 1), ValueError, "not positive semi-definite"),
        (lambda self, r_squared: np.where(r_squared > 0, 1, np.nan), ValueError, "returned NaN"),
        (lambda self, r_squared: self.missing, TypeError, "cannot be evaluated"),
    ],
)
def test_what_is_no_covariance_is_refused(correlation, error, text):
    with pytest.raises(error, match=text):
        CALLS["bayes_errors"](type("Odd", (gpexp.RBF,), {"_correlation": correlation})())


@dataclass(frozen=True)
class Labelled(gpexp.RBF):
    label: str = "mine"

    def describe(self):
        return self.label


class Described(peer.RBF):
    def __repr__(self):
        return "my kernel"


@pytest.mark.parametrize("function", sample(CALLS, 0, 1, 2, 3, 4, 6))
@pytest.mark.parametrize("kernel", [Labelled(0.7), Described(0.7)], ids=["gpexp", "scikit-learn"])
def test_a_kernel_that_changes_nothing_keeps_its_parents_closed_forms(kernel, function):
    xr.testing.assert_equal(CALLS[function](kernel), CALLS[function](gpexp.RBF(0.7)))


class LogNormal(gpexp.Normal):
    def transform(self, z):
        return np.exp(super().transform(z))


class Clipped(gpexp.Normal):
    def transform(self, z):
        return super().transform(z).clip(-5, 5)


class Grid(gpexp.Uniform):
    def transform(self, z):
        return super().transform(z).round(3)


class Gamma(Law):
    dimension = 1

    def transform(self, z):
        return stats.gamma(2).ppf(stats.norm.cdf(z))


class Sorted(gpexp.LatinHypercube):
    def normal_scores(self, n, **stream):
        return np.sort(super().normal_scores(n, **stream), axis=0)


PILOT = np.linspace(0, 1, 6), np.sin(np.arange(6)), 0.1


@pytest.mark.parametrize(
    "law", [LogNormal(), Clipped(), Grid(-2, 2), Gamma()], ids=lambda law: type(law).__name__
)
def test_a_law_that_draws_other_points_is_refused(law):
    for call in WITH_A_LAW.values():
        with pytest.raises(TypeError, match=r"^inputs is a .* give an array of points"):
            call(gpexp.RBF(), inputs=law)
    for training in (law, gpexp.Autoregressive(0.5, marginal=law)):
        with pytest.raises(TypeError, match=r"^training_inputs is a"):
            CALLS["learning_curve"](gpexp.RBF(), training_inputs=training)
    with pytest.raises(TypeError, match=r"^inputs is a"):
        gpexp.sample_size_from_pilot(*PILOT, inputs=law)


def test_a_region_or_a_sampling_with_ways_of_its_own_is_refused():
    with pytest.raises(TypeError, match="region is a Grid"):
        CALLS["design_bounds"](gpexp.RBF(), region=Grid(-2, 2))
    for function in ("error_bounds", "learning_curve", "sample_size"):
        with pytest.raises(TypeError, match="training_inputs is a Sorted"):
            CALLS[function](gpexp.RBF(), training_inputs=Sorted())


def test_a_law_or_a_sampling_that_changes_nothing_keeps_working():
    class Centred(gpexp.Uniform):
        def __init__(self, half):
            super().__init__(-half, half)

    class Drift(gpexp.Autoregressive):
        pass

    xr.testing.assert_equal(
        CALLS["learning_curve"](gpexp.RBF(), inputs=Centred(2), training_inputs=Drift(0.5)),
        CALLS["learning_curve"](
            gpexp.RBF(), inputs=gpexp.Uniform(-2, 2), training_inputs=gpexp.Autoregressive(0.5)
        ),
    )
