"""Every kernel has parameters that can be read and set, whatever it is made of."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from sklearn.gaussian_process import kernels as peer

import gpexp
from gpexp import RBF, Matern, Periodic

X = np.random.default_rng(0).normal(size=(6, 2))


def linear(X, Y):
    return X @ Y.T


@pytest.mark.parametrize(
    ("kernel", "values"),
    [
        (Matern(1.5, lengthscale=[2, 3], variance=4), [4, 2, 3]),
        (Periodic(12, lengthscale=2), [1, 2, 12]),
        (Periodic(12, lengthscale=2, fit_period=False), [1, 2]),
        (RBF(2) + 3, [1, 2, 3]),
        (2 * RBF(3, variance=5) + Periodic(7) * Matern(0.5, lengthscale=4), [2, 3, 1, 1, 7, 4]),
        (2 * (RBF(3) + RBF(4, variance=5)), [1, 3, 5, 4]),
        (2 * (linear + RBF(3)), [2, 1, 3]),
        ((RBF(2) + 3) * (RBF(4) + 5) * 6, [1, 2, 3, 4, 5]),
        (RBF(2) + 3 * peer.RBF([4, 5]) * peer.DotProduct(6, "fixed"), [1, 2, 3, 4, 5]),
        (RBF(2) * linear, [1, 2]),
        (gpexp.Gram(np.eye(2)), []),
    ],
    ids=repr,
)
def test_theta_lists_each_free_parameter_once(kernel, values):
    np.testing.assert_allclose(np.exp(kernel.theta), values)
    moved = kernel.theta + np.arange(1, len(values) + 1) / 10
    np.testing.assert_allclose(kernel.with_theta(moved).theta, moved)
    np.testing.assert_allclose(np.exp(kernel.theta), values)


def test_other_parameters_give_the_kernel_that_is_written_with_them():
    kernel = 2 * RBF(variance=10) + Periodic(2) * Matern(1.5) + RBF() * peer.DotProduct()
    written = 30 * RBF(4) + Periodic(7, lengthscale=6, variance=5) * Matern(1.5, lengthscale=8)
    written += RBF(2, variance=9) * peer.DotProduct(3)
    np.testing.assert_allclose(kernel.with_theta(np.log([3, 4, 5, 6, 7, 8, 9, 2, 3]))(X), written(X))


def test_lengthscales_keep_their_names():
    frame, scales = pd.DataFrame(X, columns=["a", "b"]), pd.Series({"b": 1.0, "a": 1.0})
    moved = (RBF(scales) + RBF(scales[::-1])).with_theta(np.log([1, 2, 3, 1, 5, 4]))
    written = RBF([3, 2]) + RBF([5, 4])
    np.testing.assert_allclose(moved(frame), written(X))
    found, expected = (gpexp.pointwise_error(k, frame, frame, noise_variance=0.1) for k in (moved, written))
    np.testing.assert_allclose(found.pointwise_error, expected.pointwise_error)
    with pytest.raises(TypeError, match="lose the names"):
        gpexp.GPClassifier(peer.RBF(scales)).fit(frame, [0, 1] * 3)


def test_a_users_attributes_keep_their_types_or_are_no_parameters():
    class Own(gpexp.Kernel):
        def __init__(self, lengthscale):
            self.variance, self.lengthscale = 1, lengthscale

    np.testing.assert_allclose(Own(np.ones(2)).with_theta(np.log([1, 2, 3])).lengthscale ** 2, [4, 9])
    assert Own(None).theta.size == Own(0).theta.size == 0


def test_a_users_kernel_may_call_a_field_theta():
    @dataclass
    class Kriging(gpexp.Kernel):
        theta: float
        power: float

        def __call__(self, X, Y):
            return np.exp(-self.theta * abs(X - Y.T) ** self.power)

    assert (2 * Kriging(3, 1))([0], [1]).item() == pytest.approx(2 * np.exp(-3))
    np.testing.assert_allclose((2 * Kriging(3, 1)).theta, np.log([2]))


@pytest.mark.parametrize(
    ("theta", "text"), [([0], r"shape \(2,\)"), ([0, np.nan], "is NaN"), ([0, -1e4], "must be positive")]
)
def test_a_bad_theta_is_named(theta, text):
    with pytest.raises(ValueError, match=text):
        RBF().with_theta(theta)
