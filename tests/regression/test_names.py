"""Arguments with names give what plain arrays in the right order give."""

import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.gaussian_process import kernels as peer

import gpexp
from gpexp.input_names import refuse_shuffled_rows

NAMES = ["a", "b", "c"]
FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(8, 3)) * [1, 3, 0.5] + [0, 2, -1], columns=NAMES)
SCALES = pd.Series([1.0, 6.0, 2.0], NAMES)
ONE, OTHER = ["b", "c", "a"], ["c", "a", "b"]  # neither is its own inverse
X, KERNEL, NOISE = FRAME.to_numpy(), gpexp.RBF(SCALES.to_numpy()), {"noise_variance": 0.1}
LOW, HIGH = FRAME.min(), FRAME.max()
LAWS = {
    "points": (FRAME[ONE], X),
    "labelled array": (xr.DataArray(FRAME[ONE]), X),
    "uniform": (gpexp.Uniform(LOW[ONE], HIGH[OTHER]), gpexp.Uniform(LOW.values, HIGH.values)),
    "normal": (
        gpexp.Normal(FRAME.mean()[ONE], FRAME.cov().loc[OTHER, NAMES]),
        gpexp.Normal(X.mean(axis=0), np.cov(X.T)),
    ),
}


def test_the_columns_of_at_are_matched_to_those_of_the_design():
    frame = FRAME[["a", "b"]]
    xr.testing.assert_equal(
        gpexp.pointwise_error(gpexp.RBF(), frame, frame[["b", "a"]], **NOISE),
        gpexp.pointwise_error(gpexp.RBF(), X[:, :2], X[:, :2], **NOISE),
    )


@pytest.mark.parametrize("make", [gpexp.RBF, peer.RBF])
@pytest.mark.parametrize("law", LAWS)
def test_a_design_a_law_and_a_kernel_each_in_its_own_order(law, make):
    named, plain = LAWS[law]
    xr.testing.assert_allclose(
        gpexp.bayes_errors(make(SCALES[OTHER]), FRAME, inputs=named, **NOISE),
        gpexp.bayes_errors(KERNEL, X, inputs=plain, **NOISE),
    )


def test_the_region_is_matched():
    named, plain = LAWS["uniform"]
    xr.testing.assert_equal(
        gpexp.design_bounds(KERNEL, FRAME, inputs=FRAME[OTHER], region=named, **NOISE),
        gpexp.design_bounds(KERNEL, X, inputs=X, region=plain, **NOISE),
    )


@pytest.mark.parametrize("law", LAWS)
def test_training_inputs_are_matched_to_the_test_inputs(law):
    named, plain = (
        gpexp.learning_curve(
            kernel,
            3,
            draws=2,
            inputs=inputs,
            training_inputs=gpexp.LatinHypercube(marginal=marginal),
            **NOISE,
        )
        for kernel, inputs, marginal in zip(
            (gpexp.RBF(SCALES[OTHER]), KERNEL), (FRAME, X), LAWS[law], strict=True
        )
    )
    xr.testing.assert_allclose(named, plain)


def test_the_functions_without_a_design_match_the_lengthscales():
    kernel = gpexp.RBF(SCALES[ONE])
    for function in (gpexp.error_bounds, gpexp.error_approximations):
        xr.testing.assert_equal(
            function(kernel, 9, inputs=FRAME, **NOISE), function(KERNEL, 9, inputs=X, **NOISE)
        )
    assert gpexp.sample_size(kernel, 0.02, inputs=FRAME, **NOISE) == gpexp.sample_size(
        KERNEL, 0.02, inputs=X, **NOISE
    )


def test_a_kernel_matches_its_arguments_and_keeps_its_names_in_a_pickle():
    kernel = pickle.loads(pickle.dumps(gpexp.RBF(SCALES[ONE])))
    np.testing.assert_allclose(kernel(FRAME, FRAME[OTHER]), peer.RBF(SCALES.values)(X))
    assert kernel == gpexp.RBF(SCALES[ONE]) != gpexp.RBF(SCALES[ONE].set_axis(NAMES))


def test_a_pilots_responses_are_matched_to_its_rows():
    frame, y = FRAME[["a", "b"]], np.sin(FRAME.a)
    box = gpexp.Uniform(LOW[["b", "a"]], HIGH[["b", "a"]])
    named = gpexp.sample_size_from_pilot(frame, y[np.roll(y.index, 1)], 0.2, inputs=box, kernels="rbf")
    box = gpexp.Uniform(LOW.values[:2], HIGH.values[:2])
    plain = gpexp.sample_size_from_pilot(X[:, :2], y.values, 0.2, inputs=box, kernels="rbf")
    assert list(named.input_name) == ["a", "b"]
    xr.testing.assert_equal(named.drop_vars("input_name").sel(input=1), plain.sel(input=1))


def test_the_column_numbers_that_pandas_makes_up_are_no_names():
    numbered = pd.DataFrame(X)
    expected = gpexp.pointwise_error(KERNEL, X, X, **NOISE)
    xr.testing.assert_equal(gpexp.pointwise_error(KERNEL, FRAME, numbered, **NOISE), expected)
    xr.testing.assert_equal(gpexp.pointwise_error(KERNEL, numbered, numbered[[1, 2, 0]], **NOISE), expected)


@pytest.mark.parametrize(
    ("call", "text"),
    [
        (
            lambda: gpexp.pointwise_error(KERNEL, FRAME, FRAME.rename(columns={"c": "d"}), **NOISE),
            "X and at name different inputs: only X has 'c' and only at has 'd'",
        ),
        (
            lambda: gpexp.bayes_errors(gpexp.RBF(), FRAME[["a", "b"]], inputs=FRAME, **NOISE),
            "only inputs has 'c'",
        ),
        (lambda: KERNEL(FRAME[["a", "a", "b"]], FRAME[["a", "b", "b"]]), "a name of their inputs repeats"),
        (
            lambda: gpexp.bayes_errors(gpexp.RBF(SCALES[ONE]), X, inputs=FRAME, **NOISE),
            "different orders, and X has no names",
        ),
        (lambda: gpexp.Uniform(LOW, HIGH.rename({"a": "A"})), "low and high name different inputs"),
        (lambda: gpexp.sample_size_from_pilot(FRAME[:7], FRAME.a[1:], 0.1), "only X has 0 and only y has 7"),
        (lambda: gpexp.sample_size_from_pilot(FRAME[1:], FRAME.a[:7], 0.1), "give one as a plain array"),
    ],
)
def test_a_mismatch_is_named(call, text):
    with pytest.raises(ValueError, match=text):
        call()


def test_only_the_same_row_labels_in_another_order_are_refused():
    y = FRAME["a"]
    for plain in [y, y.to_numpy()[::-1], y.set_axis(range(10, 18)), list(y), None]:
        refuse_shuffled_rows({"X": FRAME, "y": plain})
    for shuffled in [y[::-1], FRAME[::-1], xr.DataArray(y[::-1])]:
        with pytest.raises(ValueError, match=r"y\.loc\[X\.index\].*y\.to_numpy\(\)"):
            refuse_shuffled_rows({"weights": np.ones(8), "X": FRAME, "y": shuffled})


def test_the_labels_of_a_gram_matrix_are_followed():
    K, values = pd.DataFrame(KERNEL(X[:3]), NAMES, NAMES), pd.Series([1.0, 5, -2], NAMES)
    gram, other = gpexp.Gram(K), gpexp.Gram(K.loc[ONE, ONE])
    found, expected = (
        gpexp.bayes_errors(gram, [0], true_function=y, **NOISE) for y in (values[ONE], values.values)
    )
    xr.testing.assert_equal(found, expected)
    for model in ({"kernel": gram + other}, {"kernel": gram, "true_kernel": other}):
        with pytest.raises(ValueError, match="the same rows in different orders"):
            gpexp.bayes_errors(X=[0], **model, **NOISE)
