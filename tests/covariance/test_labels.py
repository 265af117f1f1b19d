"""Nothing is paired by position where labels say otherwise."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import gpexp

INF, NAMES = math.inf, list("abc")
COV = pd.DataFrame(np.diag([1.0, 4, 9]), index=NAMES, columns=NAMES)
UPPER, MEAN = pd.Series({"c": 3, "a": 0.5, "b": -1}), pd.Series({"b": 1, "a": 0, "c": 0})
EXACT = stats.norm.cdf([0.5, -1, 1]).prod()
ROWS = pd.DataFrame([[0, 1, 0], [1, 0, 0], [0, 0, 1]], index=list("xzy"), columns=list("cab"))


@pytest.mark.parametrize(
    "cov",
    [
        COV,
        COV.loc[list("cab")],
        COV.reset_index(drop=True),
        COV.set_axis(range(3), axis=1),
        COV.set_axis(["first", "second", "third"]),
        [COV.loc["a"], COV.loc["b", list("bca")], COV.loc["c", list("cab")]],
        gpexp.Factors(pd.DataFrame(0.0, NAMES, [0]), pd.Series({"c": 9, "b": 4, "a": 1})),
        gpexp.Precision(pd.DataFrame(np.diag([1, 1 / 4, 1 / 9]), index=NAMES)),
    ],
)
def test_limits_and_means_are_matched_by_the_names_on_either_axis(cov):
    assert gpexp.box_probability(cov, -INF, UPPER, mean=MEAN).probability == pytest.approx(EXACT)
    assert gpexp.box_probability(cov, -INF, UPPER, noncentrality=MEAN).probability == pytest.approx(EXACT)
    assert (gpexp.truncated_normal(cov, -INF, UPPER, size=500, seed=0).max(axis=0) < [0.5, -1, 3]).all()
    found = gpexp.critical_value(cov, 0.95**3, shape=pd.Series({"c": 3, "a": 1, "b": 2}))
    assert found.value == pytest.approx(stats.norm.ppf(0.975))


def test_labels_that_pandas_made_up_are_positions():
    assert gpexp.box_probability(COV, -INF, pd.Series([0.5, -2, 3])).probability == pytest.approx(EXACT)


def test_a_header_of_numbers_that_was_read_as_text():
    cov = COV.set_axis([10, 20, 30]).set_axis(["10", "20", "30"], axis=1).iloc[::-1]
    assert gpexp.box_probability(cov, -INF, [0.5, -2, 3]).probability == pytest.approx(EXACT)


@pytest.mark.parametrize(
    "constraints", [ROWS, [ROWS.loc["x"], ROWS.loc["z", NAMES], ROWS.loc["y", list("bca")]]]
)
def test_constraints_are_matched_by_their_columns(constraints):
    found = gpexp.box_probability(COV, -INF, [0.5, 3, -1], mean=MEAN, constraints=constraints)
    assert found.probability == pytest.approx(EXACT)


def test_limits_and_shapes_are_matched_to_their_rows():
    found = gpexp.box_probability(
        COV, -INF, pd.Series({"x": 0.5, "y": -1, "z": 3}), mean=MEAN, constraints=ROWS
    )
    assert found.probability == pytest.approx(EXACT)
    found = gpexp.critical_value(COV, 0.95**3, shape=pd.Series({"x": 1, "y": 2, "z": 3}), constraints=ROWS)
    assert found.value == pytest.approx(stats.norm.ppf(0.975))


@pytest.mark.parametrize(
    ("cov", "upper", "options", "text"),
    [
        (COV, UPPER.rename({"c": "d"}), {}, "only upper has 'd'"),
        (COV.to_numpy(), UPPER, {"mean": MEAN}, "different orders, and cov has no names"),
        (COV.to_numpy(), 1, {"mean": MEAN, "constraints": ROWS}, "different orders, and cov has no names"),
        (COV.set_axis(list("bad")), 1, {}, "only cov's rows has 'd'"),
        (COV.set_axis(list("aba")).set_axis(list("aab"), axis=1), 1, {}, "repeats"),
        (COV, UPPER, {"constraints": np.eye(3)}, "Name those rows"),
        (COV, UPPER, {"constraints": ROWS.reset_index(drop=True)}, "Name those rows"),
        (COV, UPPER, {"constraints": ROWS}, "only constraints has 'x'"),
    ],
)
def test_two_readings_are_refused(cov, upper, options, text):
    with pytest.raises(ValueError, match=text):
        gpexp.box_probability(cov, -INF, upper, **options)


def test_a_label_stays_as_it_is_in_a_message_about_shape():
    with pytest.raises(ValueError, match="only shape has 'upper arm'"):
        gpexp.critical_value(COV, 0.9, shape=pd.Series({"a": 1, "b": 1, "upper arm": 1}))
