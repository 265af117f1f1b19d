"""A kernel given as a matrix against the same kernel given as a function."""

import numpy as np
import pytest
from sklearn.datasets import make_moons
from sklearn.gaussian_process import kernels
from sklearn.model_selection import cross_val_predict

import gpexp
from gpexp import GPClassifier

X, Y = make_moons(24, noise=0.3, random_state=0)
NEW = X[:5] + 0.2
UNEVEN = kernels.RBF(0.5) * kernels.DotProduct()


def pair(kernel, y=Y, method="ep"):
    options = {"method": method, "random_state": 0}
    direct = GPClassifier(kernel, optimize=False, **options).fit(X, y)
    return GPClassifier("precomputed", **options).fit(kernel(X), y), direct


@pytest.mark.parametrize(
    "kernel", [gpexp.RBF(variance=4), kernels.DotProduct() ** 2], ids=["even", "low rank"]
)
@pytest.mark.parametrize("y", [Y, np.arange(24) % 3], ids=["two", "three"])
def test_no_diagonal_is_needed(kernel, y):
    given, direct = pair(kernel, y)
    np.testing.assert_allclose(given.predict_proba(kernel(NEW, X)), direct.predict_proba(NEW), atol=1e-5)
    options = {"y": y, "cv": 2, "method": "predict_proba"}
    np.testing.assert_allclose(
        cross_val_predict(given, kernel(X), **options), cross_val_predict(direct, X, **options), atol=1e-4
    )


@pytest.mark.slow
def test_the_sampler_its_intervals_and_leaving_out():
    kernel = gpexp.RBF(variance=2)
    given, direct = pair(kernel, method="auto")
    ours, theirs = given.predict_uncertainty(kernel(NEW, X)), direct.predict_uncertainty(NEW)
    np.testing.assert_allclose(ours.probability, theirs.probability, atol=2e-3)
    np.testing.assert_allclose(ours[2:], theirs[2:], atol=0.03)
    np.testing.assert_allclose(given.loo_proba(), direct.loo_proba(), atol=3e-3)
    assert given.kernel_ == "precomputed"


def test_a_diagonal_that_cannot_be_known_is_taken_or_estimated_aloud():
    given, direct = pair(UNEVEN)
    cross = UNEVEN(NEW, X)
    np.testing.assert_allclose(
        given.latent_mean_and_variance(cross, diagonal=UNEVEN.diag(NEW)),
        direct.latent_mean_and_variance(NEW),
        atol=1e-5,
    )
    with pytest.warns(gpexp.AccuracyWarning, match="pass it as diagonal="):
        estimated = given.predict_proba(cross)
    typical, exact = given.predict_proba(cross, diagonal=UNEVEN.diag(X).mean()), direct.predict_proba(NEW)
    assert abs(estimated - exact).max() < abs(typical - exact).max() / 2


def test_faults_are_named():
    given, direct = pair(gpexp.RBF())
    for call, text in [
        (lambda: GPClassifier("precomputed").fit(X, Y), "square matrix"),
        (lambda: GPClassifier("precomputed").fit(np.triu(UNEVEN(X)), Y), "not symmetric"),
        (lambda: GPClassifier("precomputed").fit(1 - np.eye(24), Y), "not positive semi-definite"),
        (lambda: given.predict(UNEVEN(X, NEW)), "expecting 24 features"),
        (lambda: given.predict(UNEVEN(NEW, X), diagonal=[1, 1]), "each of 5 rows"),
        (lambda: given.log_marginal_likelihood([0]), "has no parameters"),
        (lambda: direct.predict(NEW, diagonal=1), "only for kernel='precomputed'"),
    ]:
        with pytest.raises(ValueError, match=text):
            call()
