"""New pickles name no inner module, and come back whole."""

import copy
import pickle
import pickletools

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.gaussian_process import kernels

import gpexp
from gpexp import GPClassifier

X = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 2)), columns=["dose", "age"])
Y, ROWS, SCALES = np.arange(12) % 3, np.arange(12)[:, None], pd.Series({"age": 2, "dose": 1})


def linear(X, Y):
    return X @ Y.T


class Doubled(gpexp.RBF):
    def __call__(self, X, Y):
        return 2 * super().__call__(X, Y)


class Mine(GPClassifier):
    """It lists only one argument, and has an attribute of its own."""

    def __init__(self, kernel=None):
        super().__init__(kernel, method="ep")
        self.note = "mine"


MIXED = 2 * gpexp.RBF(SCALES) + gpexp.Periodic(fit_period=False) * kernels.RBF() + linear


def inner_names(stored):
    texts = (argument for _, argument, _ in pickletools.genops(stored) if isinstance(argument, str))
    return [text for text in texts if "gpexp." in text]


@pytest.mark.parametrize("protocol", [0, 2, 5])
@pytest.mark.parametrize(
    ("kernel", "rows"), [(MIXED, X), (Doubled(SCALES), X), (gpexp.Gram(MIXED(X)), ROWS)], ids=range(3)
)
def test_a_kernel(kernel, rows, protocol):
    stored = pickle.dumps(kernel, protocol)
    assert inner_names(stored) == []
    back = pickle.loads(stored)
    assert (type(back), repr(back)) == (type(kernel), repr(kernel))
    np.testing.assert_array_equal(back(rows, rows), kernel(rows, rows))
    np.testing.assert_array_equal(back.theta, kernel.theta)


@pytest.mark.parametrize(
    ("model", "rows"),
    [
        (GPClassifier(MIXED, samples=512, optimize=False), X),
        (GPClassifier(method="joe"), X),
        (GPClassifier("precomputed", method="laplace", diagonal=1), gpexp.RBF()(X)),
        (gpexp.GaussianProcessClassifier(method="ep"), X),
        (Mine(Doubled()), X),
    ],
    ids=["sampled", "joe", "precomputed", "drop-in", "subclass"],
)
def test_a_classifier(model, rows, tmp_path):
    assert inner_names(pickle.dumps(model)) == []
    stored = pickle.dumps(model.fit(rows, Y))
    assert inner_names(stored) == []
    joblib.dump(model, tmp_path / "model")
    for back in (pickle.loads(stored), copy.deepcopy(model), joblib.load(tmp_path / "model", mmap_mode="r")):
        assert (type(back), vars(back).keys()) == (type(model), vars(model).keys())
        assert repr(back.kernel_) == repr(model.kernel_)
        np.testing.assert_array_equal(back.predict_proba(rows), model.predict_proba(rows))


def test_the_format_is_held():
    """As format 1 was first written, but for the numbers' own encoding."""
    stored = b"cgpexp\n_blank\n(I1\nVMatern\ntR(dVnu\nF1.5\nsVlengthscale\nF2.0\nsVvariance\nF3.0\nsb."
    assert pickle.loads(stored) == gpexp.Matern(1.5, lengthscale=2, variance=3)
    with pytest.raises(ValueError, match=r"format 99.* upgrade gpexp"):
        pickle.loads(stored.replace(b"I1", b"I99"))
    with pytest.raises(ValueError, match="format 99"):
        GPClassifier().__setstate__(GPClassifier().__getstate__() | {"_format": 99})
