"""Kernels of every form, against refitting by plain linear algebra."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from quick import sample
from sklearn.gaussian_process import kernels as peer

import gpexp

NOISE = {"noise_variance": 0.1}


def brownian(X, Y):
    return np.minimum(X, Y.T)


class Growing(gpexp.Kernel):
    def __call__(self, X, Y):
        return np.outer(1 + X[:, 0] ** 2, 1 + Y[:, 0] ** 2) * peer.RBF(0.5)(X, Y)


def refitted(kernel, X, at, noise=0.1):
    cross = kernel(X, at)
    priors = np.concatenate([np.diag(kernel(part, part)) for part in np.array_split(at, 1 + len(at) // 50)])
    return priors - np.sum(cross * np.linalg.solve(kernel(X, X) + noise * np.eye(len(X)), cross), axis=0)


KERNELS = [
    brownian,
    Growing(),
    3 * Growing() + brownian,
    gpexp.Periodic(0.7, variance=50) * gpexp.RBF(2) + 0.3,
    gpexp.Polynomial(3),
    gpexp.ArcCosine(0),
    gpexp.RationalQuadratic(0.4, lengthscale=0.3),
    peer.DotProduct() ** 2 + peer.Matern(0.2, nu=0.5),
    peer.ExpSineSquared() * peer.RationalQuadratic(alpha=2),
    gpexp.RBF() + 0.3 * gpexp.RBF(2e-4),
]


@pytest.mark.parametrize("kernel", KERNELS, ids=range(len(KERNELS)))
def test_the_errors_of_a_design_on_an_interval(kernel):
    X = np.random.default_rng(0).uniform(0, 2, (12, 1))
    errors = gpexp.bayes_errors(kernel, X, inputs=gpexp.Uniform(0, 2), **NOISE)
    grid = (np.arange(20_000)[:, None] + 0.5) / 10_000
    for n in (1, 12):
        found = errors.sel(n=n)
        assert found.generalization_error == pytest.approx(refitted(kernel, X[:n], grid).mean(), rel=1e-5)
        assert found.training_error == pytest.approx(refitted(kernel, X[:n], X[:n]).mean(), rel=1e-8)
        information = np.linalg.slogdet(np.eye(n) + kernel(X[:n], X[:n]) / 0.1)[1] / 2
        assert found.entropic_error == pytest.approx(information, rel=1e-9)


@pytest.mark.parametrize("dimension", [1, 3])
def test_linear_regression_under_a_correlated_normal_law(dimension):
    rng = np.random.default_rng(dimension)
    root, mean, X = rng.normal(size=(dimension, dimension)), np.arange(dimension) + 1, rng.normal(size=(9, 3))
    X, cov = X[:, :dimension], root @ root.T
    errors = gpexp.bayes_errors(lambda X, Y: X @ Y.T, X, inputs=gpexp.Normal(mean, cov), **NOISE).sel(n=9)
    exact = np.trace(np.linalg.solve(np.eye(dimension) + X.T @ X / 0.1, cov + np.outer(mean, mean)))
    assert abs(errors.generalization_error - exact) <= errors.integration_error + 1e-12 <= 5e-3 * exact


def test_a_large_design_whose_variance_grows_with_the_radius():
    X = np.random.default_rng(0).normal(size=(300, 8))
    errors = gpexp.bayes_errors(gpexp.Polynomial(1, offset=0), X, sizes=[1, 5, 300], **NOISE)
    exact = [np.trace(np.linalg.inv(np.eye(8) + X[:n].T @ X[:n] / 0.1)) for n in (1, 5, 300)]
    assert (abs(errors.generalization_error - exact) <= errors.integration_error).all()


def test_a_gram_matrix_is_its_kernel_on_its_rows():
    rows, kernel = np.random.default_rng(0).normal(size=(30, 2)), gpexp.ArcCosine() + gpexp.Matern(0.5)
    gram, chosen, options = gpexp.Gram(kernel(rows)), [4, 29, 4, 0], {"n": 20, "draws": 2, **NOISE}
    pairs = [
        (
            gpexp.bayes_errors(gram, chosen, **NOISE),
            gpexp.bayes_errors(kernel, rows[chosen], inputs=rows, **NOISE),
        ),
        (
            gpexp.pointwise_error(gram, chosen, [7], **NOISE),
            gpexp.pointwise_error(kernel, rows[chosen], rows[[7]], **NOISE),
        ),
        (
            gpexp.error_bounds(gram, [0, 9], training_inputs=chosen, **NOISE),
            gpexp.error_bounds(kernel, [0, 9], inputs=rows, training_inputs=rows[chosen], **NOISE),
        ),
    ]
    for found, expected in pairs:
        xr.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12)
    curve = gpexp.learning_curve(gram, **options)
    assert curve.generalization_upper_bound[-1] > curve.generalization_lower_bound[-1]
    bounds, errors = gpexp.design_bounds(gram, chosen, **NOISE), pairs[0][0]
    assert (bounds.region_generalization_lower_bound <= bounds.design_generalization_lower_bound).all()
    assert (bounds.design_generalization_lower_bound <= errors.generalization_error).all()
    assert (bounds.design_training_upper_bound >= errors.training_error).all()


@pytest.mark.parametrize(
    "kernel",
    [2 * gpexp.RBF(3) + peer.WhiteKernel(0.1), peer.WhiteKernel(0.1) + gpexp.RBF(3) * np.float64(2)],
)
def test_a_multiple_of_a_kernel_keeps_its_closed_forms(kernel):
    expected = gpexp.learning_curve(gpexp.RBF(3, variance=2), 5, draws=1, **NOISE)
    xr.testing.assert_identical(gpexp.learning_curve(kernel, 5, draws=1), expected)


def test_white_noise_inside_a_product_is_noise():
    found = gpexp.pointwise_error(2 * (peer.RBF() + peer.WhiteKernel(0.05)), [0, 1], [0, 2])
    xr.testing.assert_allclose(found, gpexp.pointwise_error(gpexp.RBF(variance=2), [0, 1], [0, 2], **NOISE))


def test_the_parts_of_a_sum_find_their_columns_by_name():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(6, 2)), columns=["a", "b"])
    named = gpexp.RBF(pd.Series({"b": 3, "a": 1})) + gpexp.Polynomial(lengthscale=pd.Series({"a": 2, "b": 5}))
    plain = gpexp.RBF([1, 3]) + gpexp.Polynomial(lengthscale=[2, 5])
    found = gpexp.pointwise_error(named, X, X[["b", "a"]], **NOISE).pointwise_error[-1]
    np.testing.assert_allclose(found, refitted(plain, X.values, X.values))
    with pytest.raises(ValueError, match="3 by X, 2 by the kernel's lengthscales"):
        gpexp.bayes_errors(peer.RBF([1, 2]) ** 2, np.ones((2, 3)), **NOISE)


def test_a_bound_whose_conditions_fail_is_left_out_with_the_reason():
    bounds = gpexp.error_bounds(gpexp.Polynomial(1), [0, 10], **NOISE)
    assert "generalization_upper_bound" not in bounds
    assert "differs from point to point" in bounds.left_out
    np.testing.assert_allclose(bounds.generalization_lower_bound, [2, 2 / 101], rtol=1e-6)
    assert "left_out" not in gpexp.error_bounds(gpexp.Polynomial(1), 10, inputs=[0, 1], **NOISE).attrs


def test_the_bounds_hold_for_independent_items_of_unequal_variance():
    """Item i is drawn a binomial number of times m, and then has the error 1/(1/vᵢ + m/σ²)."""
    from scipy.stats import binom

    variances, sizes = np.array([0.01, 0.1, 1, 30]), [1, 5, 40]
    counts = np.arange(41)[:, None]
    exact = [binom.pmf(counts.T, n, 1 / 4) @ (1 / (1 / variances + counts / 0.1)).mean(axis=1) for n in sizes]
    exact, gram = np.ravel(exact), gpexp.Gram(np.diag(variances))
    bounds = gpexp.error_bounds(gram, sizes, **NOISE)
    assert (bounds.generalization_lower_bound <= exact).all()
    assert (exact <= bounds.generalization_upper_bound).all()
    answer = gpexp.sample_size(gram, exact[-1], **NOISE)
    assert answer.at_least <= 40
    assert answer.estimate == pytest.approx(40, abs=2)


@pytest.mark.parametrize(
    ("kernel", "error", "text"),
    [
        (lambda X, Y: np.tanh(X @ Y.T - 1), ValueError, "not positive semi-definite"),
        (lambda X, Y: 1.0 * (abs(X - Y.T) < 0.01), ValueError, "not positive semi-definite"),
        (brownian, ValueError, "brownian is not positive semi-definite on these inputs"),
        (lambda X, Y: np.exp(-abs(X - 2 * Y.T)), ValueError, "not symmetric"),
        (lambda X, Y: np.sqrt(X @ Y.T), ValueError, "returned NaN for the points"),
        (lambda X, Y: 1 / abs(X - Y.T), ValueError, "returned an infinite value"),
        (lambda X, Y: np.exp(-np.sum((X - Y) ** 2)), ValueError, r"returned shape \(\)"),
        (lambda X, Y: Y @ X.T, ValueError, "returned shape"),
        (lambda X, Y: 1j * X @ Y.T, TypeError, "must return real numbers"),
        (lambda X, Y: None, TypeError, "must return real numbers"),
        (lambda X, Y: 0 * X @ Y.T, ValueError, "no variance"),
        (lambda X, Y: (X - X.mean()) @ (Y - Y.mean()).T, ValueError, "depends on the other points"),
        (lambda X: X, TypeError, "cannot be evaluated"),
        (gpexp.Kernel(), TypeError, "must define __call__"),
        (gpexp.RBF, TypeError, r"call it, as in RBF\(\)"),
        (np.eye(3), TypeError, r"pass gpexp.Gram\(K\)"),
        ("rbf", TypeError, "kernel must be"),
        (1.5, TypeError, "kernel must be"),
        (peer.WhiteKernel(0.1), ValueError, "only white noise"),
        (peer.RBF() + peer.DotProduct() * peer.WhiteKernel(), ValueError, "one positive variance"),
        (gpexp.Gram(np.eye(3)), ValueError, "one row number, from 0 to 2, not 0.5"),
        (gpexp.Gram(np.eye(3)) + gpexp.Gram(np.eye(2)), ValueError, "different sizes"),
    ],
)
def test_a_bad_kernel_is_told_its_fault(kernel, error, text):
    with pytest.raises(error, match=text):
        gpexp.bayes_errors(kernel, [0, 0.5, 2], **NOISE)


def test_a_fault_at_one_pair_among_many_points_is_found():
    def nearly(X, Y):
        return (X == Y.T) + 3.0 * ((X + Y.T == 1) & (X != Y.T))

    rows = np.arange(600)
    for noise in (0.1, 5):  # the first breaks the factorisation, and the second leaves a negative variance
        with pytest.raises(ValueError, match="not positive semi-definite"):
            gpexp.bayes_errors(nearly, rows[:200], inputs=rows, noise_variance=noise)
    with pytest.raises(ValueError, match="not positive semi-definite"):
        gpexp.error_bounds(nearly, 5, inputs=rows, **NOISE)


@pytest.mark.parametrize(
    ("make", "error", "text"),
    [
        (lambda: gpexp.Gram([[1, 2], [2, 1]]), ValueError, "not positive semi-definite.* eigenvalue -1"),
        (lambda: gpexp.Gram([[1, 0.5], [0, 1]]), ValueError, "K is not symmetric"),
        (lambda: gpexp.Gram(np.ones((2, 3))), ValueError, "square"),
        (lambda: gpexp.Gram([[np.nan]]), ValueError, "is NaN"),
        (
            lambda: gpexp.error_bounds(gpexp.Gram([[1]]), 1, inputs=gpexp.Normal(), **NOISE),
            TypeError,
            "row numbers",
        ),
        (lambda: -1 * gpexp.RBF(), ValueError, "must be positive"),
    ],
)
def test_a_bad_matrix_or_factor_is_told_its_fault(make, error, text):
    with pytest.raises(error, match=text):
        make()


def test_a_gram_matrix_of_low_rank_may_be_in_single_precision():
    features = np.random.default_rng(0).normal(size=(200, 5))
    found, expected = (
        gpexp.bayes_errors(gpexp.Gram(each @ each.T), np.arange(20), **NOISE).generalization_error
        for each in (features.astype(np.float32), features)
    )
    np.testing.assert_allclose(found, expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("kernel", "dimension", "noise"),
    sample(
        [
            (gpexp.RBF(0.7), 1, 0.1),
            (gpexp.RBF(0.05), 1, 1e-4),
            (gpexp.Matern(0.5), 1, 0.1),
            (gpexp.Matern(2.5), 1, 1e-3),
            (gpexp.RBF(1), 4, 0.1),
            (gpexp.RBF(3), 10, 0.1),
            (gpexp.RBF(2), 6, 1e-3),
            (gpexp.RBF(0.7), 2, 1e-7),
        ],
        0,
        1,
        2,
        3,
        4,
        6,
    ),
)
def test_the_short_cuts_of_a_large_design_keep_within_their_stated_error(kernel, dimension, noise):
    """Behind a function, a kernel loses its closed forms, which can then judge the general routes."""
    X = np.random.default_rng(0).uniform(-2, 2, (300, dimension))
    model = {"noise_variance": noise, "inputs": gpexp.Uniform(-2, 2) if noise < 0.01 else None}
    found, known = (gpexp.bayes_errors(k, X, **model) for k in (lambda X, Y: kernel(X, Y), kernel))
    gap = abs(found.generalization_error - known.generalization_error)
    assert (gap <= 1.5 * found.integration_error + known.integration_error).all()
    assert (gap <= (1e-5 if dimension == 1 else 5e-3) * known.generalization_error).all()


@pytest.mark.filterwarnings("ignore::gpexp.AccuracyWarning")
@pytest.mark.parametrize(
    ("kernel", "dimension"), sample([(gpexp.Matern(0.5), 1), (gpexp.RBF(0.02), 1), (gpexp.RBF(3), 10)], 0)
)
def test_bounds_from_a_numerical_spectrum_keep_within_their_stated_error(kernel, dimension):
    model = {"sizes": [1, 10, 1000, 10**6], "dimension": dimension, **NOISE}
    found, known = (gpexp.error_bounds(k, **model) for k in (lambda X, Y: kernel(X, Y), kernel))
    gap = abs(found.generalization_lower_bound - known.generalization_lower_bound)
    assert (gap <= found.discretization_error).all()
