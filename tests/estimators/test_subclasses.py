"""A subclass means what its own `__call__` says. Each here equals a stock kernel, which gives the truth."""

from dataclasses import dataclass

import numpy as np
import pytest
from sklearn.datasets import make_moons
from sklearn.gaussian_process import kernels

import gpexp
from gpexp import GPClassifier
from gpexp.kernels.standard import Stationary

X, Y = make_moons((14, 10), noise=0.4, random_state=0)
NEW = np.array([[0.0, 0.5], [1.0, 0.0], [3.0, -2.0]])


class Rough(gpexp.RBF):
    def __call__(self, X, Y=None):
        return gpexp.Matern(0.5, lengthscale=self.lengthscale, variance=self.variance)(X, Y)


class Scaled(gpexp.RBF):
    """With a constructor of its own, and a diagonal that is not `variance`."""

    def __init__(self, factor):
        super().__init__()
        self.factor = factor

    def __call__(self, X, Y):
        return self.factor * super().__call__(X, Y)


@dataclass(frozen=True)
class Exponential(Stationary):
    lengthscale: tuple = (1.0, 2.0)
    variance: float = 1.0

    def _correlation(self, r_squared):
        return np.exp(-np.sqrt(r_squared))


class Linear(Stationary):
    def __call__(self, X, Y):
        return X @ Y.T

    def _correlation(self, r_squared):
        raise NotImplementedError


class Fourfold(kernels.RBF):
    """Its inherited `diag` is wrong, and it has no gradient."""

    def __call__(self, X, Y=None, eval_gradient=False):
        return 4 * super().__call__(X, Y)


class Wide(kernels.Sum):
    """It has the gradient of the plain sum."""

    def __call__(self, X, Y=None, eval_gradient=False):
        if eval_gradient:
            return super().__call__(X, Y, eval_gradient)
        return 4 * super().__call__(X, Y)


FOUR = kernels.ConstantKernel(4, "fixed")
ONE = kernels.ConstantKernel(1, "fixed")
PAIRS = {
    "call": (Rough(), gpexp.Matern(0.5)),
    "correlation": (Exponential(), gpexp.Matern(0.5, lengthscale=[1, 2])),
    "alone": (Fourfold(), FOUR * kernels.RBF()),
    "nested": (ONE + (ONE * Fourfold()) ** 2, ONE + (FOUR * kernels.RBF()) ** 2),
    "operator": (Wide(ONE, kernels.RBF()), FOUR + FOUR * kernels.RBF()),
}


def assert_alike(own, stock, optimize, tolerance):
    ours, theirs = (GPClassifier(k, method="ep", optimize=optimize).fit(X, Y) for k in (own, stock))
    assert type(ours.kernel_) is type(own)
    assert ours.log_marginal_likelihood_value_ == pytest.approx(
        theirs.log_marginal_likelihood_value_, abs=tolerance
    )
    np.testing.assert_allclose(ours.predict_proba(NEW), theirs.predict_proba(NEW), atol=tolerance)
    return ours, theirs


@pytest.mark.parametrize(
    ("own", "stock"),
    [*PAIRS.values(), (Scaled(9), gpexp.RBF(variance=9)), (Linear(), kernels.DotProduct(0))],
    ids=[*PAIRS, "constructor", "no parameters"],
)
def test_as_given(own, stock):
    ours, theirs = assert_alike(own, stock, optimize=False, tolerance=1e-6)
    np.testing.assert_allclose(
        ours.latent_mean_and_variance(NEW), theirs.latent_mean_and_variance(NEW), atol=1e-5
    )
    np.testing.assert_allclose(
        ours.predict_uncertainty(NEW)[2:], theirs.predict_uncertainty(NEW)[2:], atol=0.03
    )


@pytest.mark.parametrize(
    ("own", "stock"), [*PAIRS.values(), (Scaled(9), gpexp.RBF(variance=9))], ids=[*PAIRS, "constructor"]
)
def test_optimised(own, stock):
    assert_alike(own, stock, optimize=True, tolerance=2e-3)


def test_white_noise_is_on_the_diagonal_only():
    """Noise of variance 3 beside the probit's own 1 is the same as a kernel a quarter as large."""
    noisy, plain = (
        GPClassifier(kernel, method="ep", optimize=False).fit(X, Y).predict_proba(X)
        for kernel in (FOUR * kernels.RBF() + kernels.WhiteKernel(3), kernels.RBF())
    )
    np.testing.assert_allclose(noisy, plain, atol=1e-6)


def test_changing_the_kernel_afterwards_leaves_the_fit_alone():
    model = GPClassifier(kernels.RBF(), method="ep", optimize=False).fit(X, Y)
    before = model.predict_proba(NEW)
    np.testing.assert_array_equal(model.set_params(kernel__length_scale=9).predict_proba(NEW), before)


@pytest.mark.parametrize(
    ("call", "text"),
    [
        (lambda self, X, Y: np.ones(len(X)), r"shape \(24,\) for 24 and 24 points"),
        (lambda self, X, Y: np.full((len(X), len(Y)), np.nan), "returned NaN"),
    ],
)
def test_a_broken_subclass_is_named(call, text):
    with pytest.raises(ValueError, match=text):
        GPClassifier(type("Broken", (gpexp.RBF,), {"__call__": call})()).fit(X, Y)


def test_a_subclass_with_nothing_to_fit_is_taken_as_it_is():
    np.testing.assert_allclose(
        *(
            GPClassifier(k, method="ep").fit(X, Y).predict_proba(NEW)
            for k in (Linear(), kernels.DotProduct(0, "fixed"))
        )
    )
