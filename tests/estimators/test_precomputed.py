"""A kernel given as a matrix against the same kernel given as a function."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_moons
from sklearn.gaussian_process import kernels
from sklearn.model_selection import cross_val_predict
from sklearn.utils.estimator_checks import parametrize_with_checks

import gpexp
from gpexp import GPClassifier

X, Y = make_moons(24, noise=0.3, random_state=0)
NEW = X[:5] + 0.2
UNEVEN = kernels.RBF(0.5) * kernels.DotProduct()


def pair(kernel, y=Y, method="ep"):
    options = {"method": method, "random_state": 0}
    direct = GPClassifier(kernel, optimize=False, **options).fit(X, y)
    return GPClassifier("precomputed", **options).fit(kernel(X), y), direct


@pytest.mark.parametrize("y", [Y, np.arange(24) % 3], ids=["two", "three"])
def test_cross_validation_gets_the_diagonal_from_the_classifier_or_from_a_gram_kernel(y):
    options, even = {"y": y, "cv": 2, "method": "predict_proba"}, gpexp.RBF(variance=4)
    for kernel, model, rows in (
        (even, GPClassifier("precomputed", method="ep", diagonal=4), even(X)),
        (UNEVEN, GPClassifier(gpexp.Gram(UNEVEN(X)), method="ep"), np.arange(24)[:, None]),
    ):
        expected = cross_val_predict(pair(kernel, y)[1], X, **options)
        np.testing.assert_allclose(cross_val_predict(model, rows, **options), expected, atol=1e-4)


@pytest.mark.parametrize("method", ["auto", "ep", "joe"])
@pytest.mark.parametrize("y", [Y, np.digitize(X[:, 0], [0, 1])], ids=["two", "three"])
def test_the_class_needs_no_diagonal_unless_it_is_a_near_tie(method, y):
    given, direct = pair(UNEVEN, y, method)
    new = make_moons(300, noise=0.3, random_state=1)[0]
    exact, chosen = direct.predict_proba(new), given.predict(UNEVEN(new, X))
    assert np.max(exact.max(axis=1) - exact[np.arange(300), chosen]) < 0.03


@pytest.mark.slow
@parametrize_with_checks(
    [GPClassifier("precomputed", method="ep", diagonal=100)],
    expected_failed_checks=lambda _: dict.fromkeys(
        ["check_positive_only_tag_during_fit", "check_estimators_dtypes"], "its matrix is no covariance"
    ),
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.slow
def test_the_sampler_its_intervals_and_leaving_out():
    kernel = gpexp.RBF(variance=2)
    given, direct = pair(kernel, method="auto")
    ours, theirs = given.predict_uncertainty(kernel(NEW, X), diagonal=2), direct.predict_uncertainty(NEW)
    np.testing.assert_allclose(ours.probability, theirs.probability, atol=2e-3)
    np.testing.assert_allclose(ours[2:], theirs[2:], atol=0.03)
    np.testing.assert_allclose(given.loo_proba(), direct.loo_proba(), atol=3e-3)
    assert given.kernel_ == "precomputed"


@pytest.mark.parametrize("rows", [X, X / np.hypot(*X.T)[:, None]], ids=["low rank", "constant diagonal"])
def test_a_diagonal_is_never_guessed(rows):
    """The new row has a feature that no training row has, so its covariances are those of the first row."""
    rows, new = np.c_[rows, np.zeros(24)], np.r_[rows[0], 3][None]
    given = GPClassifier("precomputed", method="ep").fit(rows @ rows.T, Y)
    direct = GPClassifier(kernels.DotProduct(0), method="ep", optimize=False).fit(rows, Y)
    for method in ("predict_proba", "predict_uncertainty", "latent_mean_and_variance"):
        with pytest.raises(ValueError, match=r"pass it as diagonal=.*Gram"):
            getattr(given, method)(new @ rows.T)
    for method in ("predict_proba", "latent_mean_and_variance"):
        found = getattr(given, method)(new @ rows.T, diagonal=np.sum(new**2, axis=1))
        np.testing.assert_allclose(found, getattr(direct, method)(new), atol=1e-5)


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
        (lambda: GPClassifier(diagonal=1).fit(X, Y), "only for kernel='precomputed'"),
        (lambda: given.predict(pd.DataFrame(UNEVEN(NEW, X)), diagonal=pd.Series(range(5))[::-1]), "by label"),
    ]:
        with pytest.raises(ValueError, match=text):
            call()
