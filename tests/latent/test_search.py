"""Kernels of every form are fitted: their gradients against differences, and known parameters found again."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from quick import sample
from scipy.special import ndtr
from sklearn.gaussian_process import kernels as peer

import gpexp
from gpexp import RBF, GPClassifier, Matern, Periodic

SEASONAL = 2 * RBF() + Periodic(2) * Matern(1.5)


def linear(X, Y):
    return X @ Y.T


class Warped(RBF):
    def __call__(self, X, Y):
        return super().__call__(np.tanh(X), np.tanh(Y))


@dataclass(frozen=True)
class Laplacian(gpexp.Kernel):
    rate: float = 1.0

    @property
    def theta(self):
        return np.log([self.rate])

    def with_theta(self, theta):
        return Laplacian(*np.exp(theta))

    def __call__(self, X, Y):
        return np.exp(-self.rate * abs(X[:, None] - Y).sum(axis=-1))


LEAVES = [
    RBF(),
    RBF([1, 2]),
    Matern(0.5),
    Matern(2.2, lengthscale=[2, 1]),
    gpexp.RationalQuadratic(0.7, lengthscale=[1, 2]),
    Periodic(2),
    Periodic(3, lengthscale=[1, 2], fit_period=False),
    gpexp.Polynomial(2, lengthscale=3),
    gpexp.ArcCosine(),
    2.0,
    linear,
    Warped(),
    Laplacian(),
    2 * peer.Matern([1, 2]) + peer.WhiteKernel(),
    peer.RationalQuadratic() * peer.RBF(2, "fixed"),
    peer.DotProduct() ** 2,
]


def drawn_kernel(rng, first):
    kernel = RBF(3) * first
    for index in rng.integers(len(LEAVES), size=2):
        kernel = kernel + LEAVES[index] if rng.random() < 0.5 else LEAVES[index] * kernel
    return kernel


@pytest.mark.parametrize("seed", range(len(LEAVES)))
def test_the_gradient_of_the_evidence_against_differences(seed):
    rng = np.random.default_rng(seed)
    X, y, kernel = rng.normal(size=(15, 2)), np.arange(15) % 3 == 0, drawn_kernel(rng, LEAVES[seed])
    model = GPClassifier(kernel, method=rng.choice(["ep", "laplace"]), optimize=False).fit(X, y)
    theta = model.kernel_.theta + rng.normal(0, 0.3, len(model.kernel_.theta))
    steps = 1e-4 * np.eye(len(theta))
    above, below = ([model.log_marginal_likelihood(at) for at in theta + sign * steps] for sign in (1, -1))
    gradient = model.log_marginal_likelihood(theta, eval_gradient=True)[1]
    np.testing.assert_allclose(gradient, np.subtract(above, below) / 2e-4, rtol=1e-3, atol=1e-4)


def seasons(seed, period, rows=200):
    """A slow wave and a cycle, as a latent function."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10 * period, (rows + 100, 1))
    f = 2 * np.sin(x[:, 0] / (1.3 * period) + seed) + 2 * np.sin(2 * np.pi * x[:, 0] / period)
    return x[:rows], f[:rows] > rng.normal(size=rows), x[rows:], ndtr(f[rows:])


@pytest.mark.parametrize("period", sample([2.3, 0.37, 150], 0))
def test_a_sum_of_products_finds_its_period_and_its_trend(period):
    X, y, new, truth = seasons(0, period)
    model = GPClassifier(SEASONAL, method="ep").fit(X, y)
    trend, (cycle, drift) = model.kernel_.k1.k2, vars(model.kernel_.k2).values()
    assert cycle.period == pytest.approx(period, rel=0.02)
    assert period < trend.lengthscale < 5 * period < drift.lengthscale
    assert np.mean(abs(model.predict_proba(new)[:, 1] - truth)) < 0.07


def test_the_fitted_kernel_gives_intervals_and_a_learning_curve():
    X, y, new, truth = seasons(1, 2.3, rows=120)
    model = GPClassifier(SEASONAL, samples=1024, random_state=0).fit(X, y)
    _, _, lower, upper = model.predict_uncertainty(new)
    assert np.mean((lower[:, 1] < truth) & (truth < upper[:, 1])) > 0.85
    assert np.mean(upper - lower) < 0.45  # as wide as 0.7 if the periods that are drawn lose the phase
    curve = gpexp.learning_curve(model.kernel_, 40, inputs=X, noise_variance=1, draws=2)
    errors = curve.generalization_error.mean("draw")
    assert errors[-1] < errors[0] / 4 < model.kernel_(X).diagonal().mean() / 4


@pytest.mark.slow
def test_the_parameters_of_a_drawn_function_are_found_again():
    """No worse than the truth's evidence, and on average near its parameters."""
    truth, found = 2 * RBF(3) + Periodic(1.7, variance=4) * Matern(1.5, lengthscale=15), []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X = rng.uniform(0, 40, (400, 1))
        y = np.linalg.cholesky(truth(X) + np.eye(400)) @ rng.normal(size=400) > 0
        fitted, known = (
            GPClassifier(k, method="ep", optimize=k is SEASONAL).fit(X, y) for k in (SEASONAL, truth)
        )
        assert fitted.log_marginal_likelihood_value_ > known.log_marginal_likelihood_value_
        found.append(fitted.kernel_.theta)
    assert (abs(np.median(found, axis=0) - truth.theta) < [1, 0.7, 0.7, 0.4, 0.01, 0.7]).all()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("seed", "term"), sample([(0, RBF()), (1, 1.0 * peer.RBF()), (2, RBF())], 0))
def test_two_equal_terms_find_two_scales(seed, term):
    rng, truth = np.random.default_rng(seed), RBF(10, variance=6) + RBF(0.4, variance=3)
    X = rng.uniform(0, 40, (250, 1))
    y = np.linalg.cholesky(truth(X) + np.eye(250)) @ rng.normal(size=250) > 0
    found, best = (GPClassifier(kernel, method="ep").fit(X, y) for kernel in (term + term, truth))
    assert found.log_marginal_likelihood() > best.log_marginal_likelihood() - 0.3


def test_a_period_that_is_known_stays():
    X, y, *_ = seasons(0, 2.3, rows=40)
    kernel = GPClassifier(Periodic(2, fit_period=False), method="ep").fit(X, y).kernel_
    assert (kernel.period, kernel.variance == 1) == (2, False)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("kernel", "twin"),
    [
        (4 * Laplacian(), Matern(0.5)),
        (RBF(variance=1e-9) * 3, RBF()),
        (3 * RBF(variance=1e-9), RBF()),
        (peer.ConstantKernel() + RBF(), RBF() + 1),
    ],
)
def test_two_ways_of_writing_a_kernel_find_one_top(kernel, twin):
    X, y, *_ = seasons(0, 2.3, rows=60)
    found, expected = (GPClassifier(each, method="ep").fit(X, y) for each in (kernel, twin))
    assert found.log_marginal_likelihood() == pytest.approx(expected.log_marginal_likelihood(), abs=0.01)


def test_the_variance_of_a_matrix_is_fitted_whatever_its_units():
    X, y, *_ = seasons(0, 2.3, rows=60)
    held = GPClassifier(1.0 * peer.RBF(0.6, "fixed"), method="ep").fit(X, y)
    model = GPClassifier(1 * gpexp.Gram(1e12 * RBF(0.6)(X)), method="ep").fit(np.arange(60)[:, None], y)
    np.testing.assert_allclose(model.kernel_.theta + np.log(1e12), held.kernel_.theta, atol=0.02)


def test_each_part_of_a_sum_finds_its_columns():
    X = np.random.default_rng(0).normal(size=(30, 2)) * [1, 50]
    frame, y = pd.DataFrame(X, columns=["a", "b"]), X[:, 0] ** 2 > X[:, 1] / 50 + 0.5
    named = RBF(pd.Series({"b": 50, "a": 1})) + gpexp.Polynomial(1, lengthscale=[2, 90])
    plain = RBF([1, 50]) + gpexp.Polynomial(1, lengthscale=[2, 90])
    found, expected = (GPClassifier(k, method="ep").fit(x, y) for k, x in ((named, frame), (plain, X)))
    np.testing.assert_allclose(found.predict_proba(frame[["b", "a"]]), expected.predict_proba(X), atol=0.01)


def test_a_far_outlier_does_not_mislead_the_gradient():
    X, y, *_ = seasons(0, 2.3, rows=30)
    gradients = [
        GPClassifier(RBF(), method="ep", optimize=False)
        .fit(np.r_[X, [[far]]], np.r_[y, True])
        .log_marginal_likelihood([0, 0], eval_gradient=True)[1]
        for far in (1e3, 1e30)
    ]
    np.testing.assert_allclose(*gradients)
