"""Curves under another truth, beside scikit-learn refitted at each size. The hunt has random problems."""

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad
from sklearn.datasets import load_diabetes
from sklearn.gaussian_process import kernels as peer
from sklearn.kernel_ridge import KernelRidge

import gpexp
from gpexp.regression.problem import RegressionProblem

SIZES = [1, 7, 60, 200]
RIDGE = {"kernel": gpexp.RBF(0.3), "noise_variance": 0.5, "true_noise_variance": 0}


@pytest.fixture(scope="module")
def diabetes():
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    return X, y - y.mean()


def ridge_errors(X, y, rows):
    fit = KernelRidge(alpha=0.5, kernel="rbf", gamma=0.5 / 0.3**2).fit(X[rows], y[rows])
    squares = (fit.predict(X) - y) ** 2
    return squares[rows].mean(), squares.mean(), np.delete(squares, rows).mean()


def three_errors(found):
    return found[["training_error", "generalization_error", "held_out_error"]].to_dataarray().T


def test_real_responses_give_the_curve_of_kernel_ridge_regression(diabetes):
    X, y = (each.values for each in diabetes)
    curve = gpexp.learning_curve(n=200, sizes=SIZES, draws=2, inputs=X, true_function=y, **RIDGE)
    design = RegressionProblem.of(gpexp.RBF(), 1, inputs=X).design(200, seed=0, draw=1)
    rows = (design[:, None] == X).all(axis=2).argmax(axis=1)
    expected = [ridge_errors(X, y, rows[:n]) for n in SIZES]
    np.testing.assert_allclose(three_errors(curve.sel(draw=1)), expected, rtol=1e-9)
    assert not [name for name in curve if "bound" in name or "continuous" in name]
    assert "model to be right" in curve.attrs["left_out"]
    assert "held-out error" in [line.get_label() for line in gpexp.plot(curve).axes[0].lines]


def test_a_design_is_found_among_the_rows_and_values_by_their_index(diabetes):
    X, y = diabetes
    design = X.sample(200, random_state=0)
    found = gpexp.bayes_errors(
        X=design.iloc[:, ::-1], sizes=SIZES, inputs=X, true_function=y.sample(frac=1, random_state=1), **RIDGE
    )
    expected = [ridge_errors(X.values, y.values, design.index[:n]) for n in SIZES]
    np.testing.assert_allclose(three_errors(found), expected, rtol=1e-9)
    gram = RIDGE | {"kernel": gpexp.Gram(RIDGE["kernel"](X))}
    found = gpexp.bayes_errors(X=design.index.values, sizes=SIZES, true_function=y, **gram)
    np.testing.assert_allclose(three_errors(found), expected, rtol=1e-9)


def test_equal_rows_keep_their_own_values_and_nothing_may_be_left_to_hold_out():
    model = {"noise_variance": 1, "inputs": [0, 0], "true_function": [2, -2], "true_noise_variance": 0}
    curve = gpexp.learning_curve(gpexp.RBF(), 30, sizes=[1, 30], draws=4, **model)
    np.testing.assert_allclose(curve.held_out_error, [[9, np.nan]] * 4)


@pytest.mark.parametrize(
    ("kernel", "inputs", "dimension"),
    [
        (gpexp.RBF(0.5, variance=3), gpexp.Normal(2, 4), 1),
        (gpexp.Matern(0.5, lengthscale=0.01), gpexp.Uniform(-3, 3), 1),
        (gpexp.Polynomial(2) + gpexp.RBF(), gpexp.Normal(), 1),
        (
            gpexp.RBF(pd.Series({"b": 3, "a": 1})),
            gpexp.Normal(pd.Series({"a": 0, "b": 1}), [[2, 1], [1, 1]]),
            2,
        ),
    ],
)
def test_a_model_that_is_right_has_its_bayes_errors(kernel, inputs, dimension):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, dimension)), columns=[*"ab"][:dimension])
    right = gpexp.bayes_errors(kernel, X, noise_variance=0.01, inputs=inputs)
    found = gpexp.bayes_errors(kernel, X, noise_variance=0.01, inputs=inputs, true_kernel=kernel)
    assert {*found} == {*right}
    stated = found.integration_error + right.integration_error
    assert (abs(found.generalization_error - right.generalization_error) <= stated).all()
    for name in ("training_error", "entropic_error", "entropic_loss"):
        np.testing.assert_allclose(found[name], right[name], rtol=1e-8)


@pytest.mark.parametrize(
    "truth",
    [
        {"true_function": lambda X: np.sign(X - 0.3) + np.abs(X), "true_noise_variance": 0.2},
        {"true_kernel": 2 * peer.Matern(0.002, nu=0.5) + peer.WhiteKernel(0.2)},
    ],
)
def test_on_a_line_against_scipys_quadrature(truth):
    X, kernel, other = np.array([[-0.9], [0.1], [0.15], [1.7]]), peer.RBF(0.7), 2 * peer.Matern(0.002, nu=0.5)

    def error(x):
        a = np.linalg.solve(kernel(X) + 0.05 * np.eye(4), kernel(X, [[x]]))[:, 0]
        if f := truth.get("true_function"):
            return 0.2 * a @ a + (a @ f(X)[:, 0] - f(x)) ** 2
        return 0.2 * a @ a + 2 - 2 * a @ other(X, [[x]])[:, 0] + a @ other(X) @ a

    kinks = [0, 0.3, *np.add(X, [-0.02, 0, 0.02]).ravel()]
    expected = quad(error, -1, 2, points=kinks, limit=200, epsrel=1e-7)[0] / 3
    found = gpexp.bayes_errors(kernel, X, noise_variance=0.05, inputs=gpexp.Uniform(-1, 2), sizes=4, **truth)
    assert found.generalization_error.item() == pytest.approx(expected, rel=1e-5)


@pytest.mark.slow
def test_the_approximations_are_near_the_simulated_mean():
    model = {"noise_variance": 0.1, "inputs": gpexp.Uniform(-2, 2), "true_kernel": gpexp.Matern(1.5)}
    curve = gpexp.learning_curve(gpexp.RBF(), 100, draws=40, **model).sel(n=[30, 100])
    for name in ("eigenvalue_approximation", "pointwise_approximation"):
        np.testing.assert_allclose(curve[name], curve.generalization_error.mean("draw"), rtol=0.1)
    solved = gpexp.error_approximations(gpexp.RBF(), [0, 30, 100], **model).pointwise_approximation
    np.testing.assert_allclose(solved, [1, *curve.pointwise_approximation], rtol=2e-3)  # not interpolated


def test_by_eigenvalues_a_right_model_has_the_lower_continuous_approximation():
    model = {"kernel": gpexp.RBF(variance=2), "sizes": [1, 30, 1000], "noise_variance": 0.1}
    np.testing.assert_allclose(
        gpexp.error_approximations(**model, true_noise_variance=0.1).eigenvalue_approximation,
        gpexp.error_approximations(**model).lower_continuous_approximation,
        rtol=1e-3,
    )


def test_the_approximations_reach_the_limit_of_rounding_and_stop_there():
    """In the end each mode that is learnt adds σ²/n, and an interval has about a dozen."""
    model = {"noise_variance": 1e-8, "inputs": gpexp.Uniform(-1, 1), "true_function": np.sin}
    found = gpexp.error_approximations(gpexp.RBF(), 10**7, **model)
    assert 8e-15 < found.pointwise_approximation.item() < 14e-15
    with pytest.raises(ValueError, match=r"at most 1e\+07 at this noise"):
        gpexp.error_approximations(gpexp.RBF(), 10**8, **model)


def test_other_training_inputs_get_no_approximations():
    model = {"noise_variance": 0.1, "training_inputs": gpexp.LatinHypercube(), "sizes": [2, 5], "draws": 2}
    curve = gpexp.learning_curve(gpexp.RBF(), 5, true_kernel=gpexp.RBF(), **model)
    right = gpexp.learning_curve(gpexp.RBF(), 5, **model)
    np.testing.assert_allclose(curve.generalization_error, right.generalization_error, rtol=1e-5)
    assert "pointwise_approximation" not in curve
    assert "independent draws" in curve.attrs["left_out"]


@pytest.mark.parametrize(
    ("arguments", "error", "text"),
    [
        ({"true_kernel": gpexp.RBF(), "true_function": np.sin}, ValueError, "not both"),
        ({"true_kernel": "rbf"}, TypeError, "true_kernel: kernel must be"),
        ({"true_kernel": lambda X, Y: -X @ Y.T}, ValueError, "true_kernel: .* not positive semi-definite"),
        ({"true_kernel": peer.RBF() + peer.WhiteKernel(2), "true_noise_variance": 1}, ValueError, "only one"),
        ({"true_noise_variance": -1}, ValueError, "true_noise_variance must be finite and at least 0"),
        ({"true_function": gpexp.RBF()}, TypeError, "give it as true_kernel"),
        ({"true_function": "sin"}, TypeError, "must be a function"),
        ({"true_function": np.sum}, ValueError, r"returned shape \(\)"),
        ({"true_function": np.log}, ValueError, r"returned -inf at the point \[0\.\]"),
        ({"true_function": lambda X: X[:, 1]}, TypeError, "cannot be evaluated .* IndexError"),
        ({"true_function": [1, 2]}, ValueError, "inputs must be the points"),
        ({"true_function": [1, 2], "inputs": [0, 1, 2]}, ValueError, "each of the 3 rows"),
        ({"true_function": [1, np.nan], "inputs": [0, 1]}, ValueError, r"true_function\[1\] is NaN"),
        ({"true_function": [1, 2], "inputs": [0, 2]}, ValueError, "is not a row of inputs"),
        ({"true_function": [1, 2, 3], "inputs": [1, 0, 1]}, ValueError, "whose values differ"),
        ({"true_function": np.sin, "X": np.zeros(10**6), "sizes": 10**6}, ValueError, "GB of memory"),
    ],
)
def test_a_bad_truth_is_named(arguments, error, text):
    with pytest.raises(error, match=text):
        gpexp.bayes_errors(**{"kernel": gpexp.RBF(), "X": [0, 1], "noise_variance": 1} | arguments)
