import mpmath
import numpy as np
import pandas as pd
import pytest
from sklearn.gaussian_process import kernels as peer

import gpexp


def refitted(kernel, X, test, noise):
    cross = kernel(X, test)
    explained = np.sum(cross * np.linalg.solve(kernel(X, X) + noise * np.eye(len(X)), cross), axis=0)
    return np.mean(np.diag(kernel(test, test)) - explained)


KERNELS = [
    gpexp.RBF(0.7, variance=3),
    gpexp.Matern(0.5),
    peer.DotProduct() ** 2 + 2.0 * peer.Matern(),
    lambda X, Y: np.exp(X @ Y.T / 3),
]


@pytest.mark.parametrize("seed", range(16))
def test_each_point_is_the_best_by_brute_force(seed):
    rng, kernel = np.random.default_rng(seed), KERNELS[seed % 4]
    dimension, noise, repeats = rng.integers(1, 4), 10 ** rng.uniform(-4, 1), bool(rng.integers(2))
    pool, measured, test = (rng.normal(0.5, 0.5, (m, dimension)) for m in (20, rng.integers(4), 15))
    inputs = test if rng.integers(2) else None
    plan = gpexp.next_points(
        kernel, 8, pool, noise_variance=noise, measured=measured, inputs=inputs, repeats=repeats, draws=2
    )
    test, chosen = pool if inputs is None else test, plan.candidate.values
    assert plan.initial_error == pytest.approx(
        refitted(kernel, measured, test, noise) if len(measured) else np.diag(kernel(test, test)).mean()
    )
    np.testing.assert_array_equal(plan.location, pool[chosen])
    for step, row in enumerate(chosen):
        rows = [k for k in range(20) if repeats or k not in chosen[:step]]
        errors = {
            k: refitted(kernel, np.vstack([measured, pool[[*chosen[:step], k]]]), test, noise) for k in rows
        }
        assert errors[row] == pytest.approx(min(errors.values()), rel=1e-6)
        assert plan.generalization_error[step] == pytest.approx(errors[row], rel=1e-6)


def test_the_choice_stays_right_when_hardly_any_variance_is_left():
    x = np.random.default_rng(0).random(25)
    plan = gpexp.next_points(gpexp.RBF(0.5), 12, x, noise_variance=0, draws=2)
    assert plan.generalization_error[-1] < 1e-7
    with mpmath.workdps(40):
        cov = np.array([[mpmath.exp(-2 * (mpmath.mpf(a) - b) ** 2) for a in x] for b in x])
        for step, row in enumerate(plan.candidate.values):
            gains = (cov**2).sum(axis=1) / (cov.diagonal() + 1e-8)
            assert gains[row] > (1 - 1e-5) * np.delete(gains, plan.candidate.values[:step]).max()
            cov = cov - np.outer(cov[row], cov[row]) / (cov[row, row] + 1e-8)


@pytest.mark.parametrize("repeats", [False, True])
def test_independent_items_are_taken_by_variance_and_beat_the_known_random_curve(repeats):
    variances, n = np.array([1.0, 5, 2, 4, 3]), np.arange(1, 5)
    kernel = gpexp.Gram(np.diag(variances))
    plan = gpexp.next_points(kernel, 4, range(5), noise_variance=0, repeats=repeats, draws=400)
    assert plan.candidate.values.tolist() == [1, 3, 4, 2]
    missed = 0.8**n if repeats else 1 - n / 5
    assert (abs(plan.random_design_error - 3 * missed) < 4 * plan.random_design_standard_error).all()
    assert (plan.random_design_standard_error < 0.03).all()
    chosen, random = gpexp.plot(plan).axes[0].lines
    np.testing.assert_allclose(chosen.get_ydata(), [2, 1.2, 0.6, 0.2], rtol=1e-6)
    np.testing.assert_array_equal(random.get_ydata(), plan.random_design_error)


def test_a_plan_can_be_resumed_and_columns_are_matched_by_name():
    pool = pd.DataFrame(np.random.default_rng(0).random((40, 2)) * [1, 9], columns=["a", "b"])
    kernel, options = gpexp.RBF(pd.Series({"b": 3, "a": 0.2})), {"noise_variance": 1}
    whole = gpexp.next_points(kernel, 30, pool, **options)
    rest = gpexp.next_points(kernel, 25, pool, measured=pool.iloc[whole.candidate[:5]][["b", "a"]], **options)
    np.testing.assert_array_equal(rest.candidate, whole.candidate[5:])
    np.testing.assert_array_equal(rest.location, pool.iloc[rest.candidate][rest.input_name.values])


def test_the_curve_under_a_law_is_that_of_bayes_errors():
    kernel, options = gpexp.RBF(), {"noise_variance": 0.1, "inputs": gpexp.Normal([0, 1], [1, 2])}
    plan = gpexp.next_points(kernel, 30, np.random.default_rng(0).uniform(-3, 4, (200, 2)), **options)
    exact = gpexp.bayes_errors(kernel, plan.location.values, **options).generalization_error
    np.testing.assert_allclose(plan.generalization_error, exact, rtol=5e-3)


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"n": 3, "measured": [1]}, "only 2 candidates are not yet measured"),
        ({"measured": [[0, 1]]}, "measured"),
        ({"candidates": [0, np.nan]}, "candidates"),
        ({"noise_variance": -1}, "noise_variance"),
        ({"noise_variance": 0, "kernel": peer.RBF() + peer.WhiteKernel()}, "give only one"),
        ({"n": 10**7, "repeats": True}, "GB of memory"),
    ],
)
def test_bad_input_is_named(options, text):
    with pytest.raises(ValueError, match=text):
        gpexp.next_points(
            **{"kernel": gpexp.RBF(), "n": 1, "candidates": [0, 1, 2], "noise_variance": 1} | options
        )
