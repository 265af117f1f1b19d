"""Data frames are matched by name in every method. The truth is the same fit on bare arrays."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import gpexp
from gpexp import GPClassifier

X = np.random.default_rng(0).normal(size=(20, 3))
Y = X[:, 0] > 0


def fitted(x, y=Y):
    return GPClassifier(gpexp.RBF([1, 5, 9]), method="ep", optimize=False).fit(x, y)


@pytest.mark.parametrize(
    "names",
    [["a", "b", "c"], [1990, 2000, 2010], [0, 1, 2], pd.MultiIndex.from_product([["x"], list("abc")])],
    ids=["text", "years", "default", "tuples"],
)
def test_columns_in_another_order(names):
    frame = pd.DataFrame(X, columns=names)
    model, plain, moved = fitted(frame), fitted(X), frame.iloc[:, [1, 2, 0]]
    for method in ("predict", "predict_proba", "predict_uncertainty", "latent_mean_and_variance"):
        np.testing.assert_allclose(getattr(model, method)(moved), getattr(plain, method)(X), atol=1e-9)
    assert model.score(moved, Y) == plain.score(X, Y) > 0.8


@pytest.mark.parametrize(
    ("names", "others"),
    [
        ("abc", "abd"),
        ("abc", "ab"),
        ("abc", "abb"),
        ((5, 6, 7), (5, 6, 8)),
        ("abc", "abcc"),
        ("abc", (5, 6, 7)),
    ],
    ids=str,
)
def test_other_columns_are_refused(names, others):
    model = fitted(pd.DataFrame(X, columns=list(names)))
    with pytest.raises(
        ValueError, match=r"the training data and X (name different columns|cannot be matched)"
    ):
        model.predict(pd.DataFrame(np.ones((2, len(others))), columns=list(others)))


@pytest.mark.parametrize("bare", [X, pd.DataFrame(X)], ids=["array", "frame"])
def test_columns_without_names_go_by_position_with_a_warning(bare):
    model = fitted(pd.DataFrame(X, columns=list("abc")))
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        np.testing.assert_allclose(model.predict_proba(bare), fitted(X).predict_proba(X))


@pytest.mark.filterwarnings("error")
def test_labels_whose_index_is_in_another_order_are_refused():
    frame, labels = pd.DataFrame(X), pd.Series(Y)
    model = fitted(frame, labels)
    assert model.score(frame, labels.set_axis(range(20, 40))) > 0.8
    for method in (model.score, model.fit):
        with pytest.raises(ValueError, match=r"y\.loc\[X\.index\]"):
            method(frame, labels[::-1])
    with pytest.raises(ValueError, match=r"sample_weight\.loc"):
        model.score(frame, labels, pd.Series(np.arange(20))[::-1])


def test_a_labelled_array_is_matched_too():
    array = xr.DataArray(X, dims=["row", "input"], coords={"input": list("abc")})
    np.testing.assert_allclose(fitted(array).predict_proba(array[:, ::-1]), fitted(X).predict_proba(X))


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("optimize", [False, True])
def test_named_lengthscales_find_their_columns(optimize):
    frame, named = pd.DataFrame(X, columns=list("abc")), gpexp.RBF(pd.Series({"c": 9, "a": 1, "b": 5}))
    model = GPClassifier(named, method="ep", optimize=optimize).fit(frame, Y)
    plain = GPClassifier(gpexp.RBF([1, 5, 9]), method="ep", optimize=optimize).fit(X, Y)
    for new in (frame, frame[list("bca")], X):
        np.testing.assert_allclose(model.predict_proba(new), plain.predict_proba(X), atol=1e-4)
    np.testing.assert_allclose(model.kernel_(frame), plain.kernel_(X), rtol=0.01)
    with pytest.raises(ValueError, match="only X has 'd'"):
        model.fit(frame.rename(columns={"c": "d"}), Y)
