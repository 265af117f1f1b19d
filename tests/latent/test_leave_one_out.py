"""`loo_proba` against classifiers that are really fitted without each row."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_moons
from sklearn.gaussian_process import kernels
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

import gpexp
from gpexp import GPClassifier
from gpexp.latent import leave_one_out


def refits(model, X, y, rows):
    return np.vstack(
        [clone(model).fit(np.delete(X, i, 0), np.delete(y, i)).predict_proba(X[[i]]) for i in rows]
    )


@pytest.mark.parametrize("method", ["auto", "ep", "laplace", "joe"])
@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(s, marks=pytest.mark.slow) for s in [*range(1, 7), 15, 25])]
)
def test_random_problems(method, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rng.integers(12, 40) if seed else 16, rng.integers(1, 5)))
    y = (X[:, 0] + rng.choice([0, 1]) * rng.normal(size=len(X))).argsort().argsort() > len(X) // 3
    variance = 10 ** rng.uniform(0, 4)
    kernel = kernels.DotProduct() if seed % 3 == 2 else gpexp.RBF(rng.uniform(0.5, 3), variance=variance)
    model = GPClassifier(kernel, method=method, optimize=False, samples=8192, random_state=0).fit(X, y)
    np.testing.assert_allclose(model.loo_proba(), refits(model, X, y, range(len(X))), atol=0.02)


def test_three_classes_under_the_fitted_kernel():
    X = np.random.default_rng(0).normal(size=(15, 2))
    y = X[:, 0].argsort().argsort() // 5
    model = GPClassifier(gpexp.RBF(variance=3), method="ep", optimize=False).fit(X, y)
    np.testing.assert_allclose(model.loo_proba(), refits(model, X, y, range(15)), atol=0.02)


def test_few_rows_of_many_are_inferred_afresh(monkeypatch):
    calls, afresh = [], leave_one_out._afresh
    monkeypatch.setattr(leave_one_out, "_afresh", lambda *given: calls.append(1) or afresh(*given))
    X, y = make_moons(150, noise=0.3, random_state=0)
    model = GPClassifier(method="ep").fit(X, y)
    found = model.loo_proba()
    assert len(calls) < 15
    most_changed = np.argsort(abs(found - model.predict_proba(X))[:, 1])[-5:]
    held = GPClassifier(model.kernel_, method="ep", optimize=False)
    np.testing.assert_allclose(found[most_changed], refits(held, X, y, most_changed), atol=0.02)


def test_the_only_row_of_a_class_is_given_no_chance():
    model = GPClassifier(method="ep", optimize=False)
    assert model.fit(np.arange(6.0)[:, None], [0, 0, 1, 0, 0, 0]).loo_proba()[2].tolist() == [1, 0]
    assert model.fit([[0], [1]], [0, 1]).loo_proba().tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize("method", ["auto", "ep", "laplace", "joe"])
@pytest.mark.parametrize("noise", [0, 1])
def test_copies_are_left_out_together(method, noise):
    rng = np.random.default_rng(0)
    cases = rng.integers(14, size=36)
    X, y = rng.normal(size=(14, 2))[cases], (np.arange(14) % 2)[cases] ^ (np.arange(36) < 3)
    kernel = 3.0 * kernels.RBF(0.7) + kernels.WhiteKernel(noise)
    model = GPClassifier(kernel, method=method, optimize=False, samples=4096, random_state=0).fit(X, y)
    apart = cross_val_predict(model, X, y, groups=cases, cv=LeaveOneGroupOut(), method="predict_proba")
    np.testing.assert_allclose(model.loo_proba(), apart, atol=0.02)
    np.testing.assert_allclose(model.loo_proba(replicates=True)[:4], refits(model, X, y, range(4)), atol=0.02)


def test_copies_do_not_make_coins_predictable():
    rng = np.random.default_rng(0)
    X, y = np.tile(rng.normal(size=(40, 3)), (3, 1)), np.tile(rng.integers(2, size=40), 3)
    model = GPClassifier(method="ep").fit(X, y)
    given = GPClassifier("precomputed", method="ep").fit(model.kernel_(X), y)
    found = model.loo_proba()
    assert np.mean(found.argmax(axis=1) == y) < 0.7
    np.testing.assert_allclose(given.loo_proba(), found, atol=0.02)
