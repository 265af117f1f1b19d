"""A classifier stored as JSON and arrays is the same classifier, and a damaged one is refused."""

import copy
import io
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.gaussian_process import kernels

import gpexp
from gpexp import GPClassifier, progress
from gpexp.estimators.saving import from_saved, to_saved

X = pd.DataFrame(np.random.default_rng(0).normal(size=(18, 2)), columns=["dose", "age"])
RANK = X.dose.rank().to_numpy(int) - 1
TWO, THREE = RANK % 17 > 7, np.array(["a", "b", "c"])[RANK // 6]
NEW = X[["age", "dose"]][:4] + 0.3


def stored(model):
    values, arrays = to_saved(model)
    np.savez(file := io.BytesIO(), **arrays)
    file.seek(0)
    return json.loads(json.dumps(values, allow_nan=False)), dict(np.load(file, allow_pickle=False))


@pytest.mark.filterwarnings("ignore:mcmc")
@pytest.mark.parametrize(
    ("method", "kernel", "y"),
    [
        ("auto", gpexp.RBF(), THREE),
        ("smc", gpexp.Matern(1.5, lengthscale=pd.Series({"age": 2.0, "dose": 1.0})), TWO),
        ("integ", 2 * gpexp.Periodic(3) + gpexp.Polynomial(1), RANK // 9),
        ("mcmc", gpexp.ArcCosine(), TWO * 1.0),
        ("ep", gpexp.RationalQuadratic(), THREE),
        ("laplace", None, TWO),
        ("joe", None, TWO),
    ],
)
def test_every_method_and_kernel_comes_back(method, kernel, y):
    options = {"method": method, "optimize": False, "samples": 1024, "random_state": np.random.default_rng(0)}
    model = GPClassifier(kernel, **options).fit(X, y)
    back = from_saved(*stored(model))
    np.testing.assert_array_equal(back.predict_proba(NEW), model.predict_proba(NEW))
    np.testing.assert_array_equal(back.predict(NEW), model.predict(NEW), strict=True)
    np.testing.assert_equal(back.log_marginal_likelihood(), model.log_marginal_likelihood())
    assert (back.kernel_, back.diagnostics_) == (model.kernel_, model.diagnostics_)


@pytest.fixture(scope="module")
def fitted():
    return GPClassifier(samples=256, random_state=0).fit(X, TWO)


def test_intervals_come_back(fitted):
    back = from_saved(*stored(fitted))
    np.testing.assert_array_equal(back.predict_uncertainty(NEW), fitted.predict_uncertainty(NEW))


def test_kernels_that_need_code_are_refused():
    with pytest.raises(ValueError, match="only gpexp's own kernels"):
        to_saved(GPClassifier(kernels.RBF(), method="ep", optimize=False).fit(X, TWO))


def test_every_damaged_array_is_refused(fitted):
    values, arrays = stored(fitted)
    for name, array in arrays.items():
        with pytest.raises(ValueError, match=f"lacks '{name}'"):
            from_saved(values, {key: arrays[key] for key in arrays if key != name})
        faults = [array[..., None], array.astype(str), array * np.nan, array[:0]]
        for damaged in faults + [array[1:], array + 99] * (array.dtype == np.int64):
            with pytest.raises(ValueError, match="damaged"):
                from_saved(values, arrays | {name: damaged})


@pytest.mark.parametrize(
    ("path", "value", "text"),
    [
        (["format"], 99, "format 99"),
        (["classes"], [True, True], "distinct"),
        (["classes"], [1, 2, 3], "1 two-class models, not 3"),
        (["columns"], ["dose"], "column names"),
        (["arguments", "method"], "eval", "method must be"),
        (["arguments", "other"], 1, "other"),
        (["models", 0, "kernel", "kind"], "Function", "not one of gpexp's kernels"),
        (["models", 0, "kernel", "variance"], -1, "variance must be positive"),
        (["models", 0, "kernel", "lengthscale"], [1, 2, 3], "3 lengthscales"),
        (["models", 0, "intercept"], None, "intercept"),
        (["models"], None, "damaged"),
    ],
)
def test_damaged_values_are_named(fitted, path, value, text):
    values, arrays = copy.deepcopy(stored(fitted))
    holder = values
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = value
    with pytest.raises(ValueError, match=text):
        from_saved(values, arrays)


def test_a_fit_shows_progress_only_when_asked(capsys):
    model = GPClassifier(samples=256, random_state=0)
    quiet = model.fit(X, THREE).predict_proba(NEW)
    assert not capsys.readouterr().err
    with progress.showing(True):
        np.testing.assert_array_equal(model.fit(X, THREE).predict_proba(NEW), quiet)
    shown = capsys.readouterr().err
    assert all(stage in shown for stage in ("two-class models", "search for the kernel", "256 samples"))
