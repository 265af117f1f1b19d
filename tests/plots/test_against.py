"""`gpexp.plot` with `x` and `y`."""

import numpy as np
import pytest
import xarray as xr
from scipy import stats
from support import ROOT, study_of_curves

import gpexp


def stored(name):
    return gpexp.open_results(ROOT / f"tests/data/format1/{name}.nc")


def test_error_against_noise():
    study = study_of_curves([0.01, 0.1, 1], n=30)
    figure = gpexp.plot(study, x="noise_variance")
    (ax,) = figure.axes
    labels = [text.get_text() for text in figure.legends[0].get_texts()]
    assert (labels[:4], ax.get_xscale()) == (["n = 1", "n = 3", "n = 10", "n = 30"], "log")
    errors = study.generalization_error.sel(n=30).squeeze().transpose("draw", ...)
    np.testing.assert_allclose(ax.lines[-1].get_xydata().T, [[0.01, 0.1, 1], errors.mean("draw")])
    ends = np.array(ax.collections[-1].get_segments())[:, :, 1]
    np.testing.assert_allclose(ends.T, stats.ttest_1samp(errors.values, 0).confidence_interval())


def test_error_against_time():
    study = stored("orthant")
    (ax,) = gpexp.plot(study, x="cpu_seconds", y="mse").axes
    line, own = ax.lines[list(study.estimator).index("integ")], study.sel(estimator="integ").squeeze()
    np.testing.assert_allclose(line.get_xydata().T, [own.cpu_seconds.mean("trial"), own.mse])


@pytest.mark.parametrize("name", ["designs", "classification", "ground_truth", "evidence"])
def test_any_axis_of_any_study_may_be_x(name):
    study = stored(name)
    for axis in np.random.default_rng(0).permutation([*study.dims])[:3]:
        assert gpexp.plot(study, x=str(axis)).axes[0].lines, axis


def test_names_are_ticks_and_several_quantities_have_a_panel_each():
    values = ("method", "repeat"), [[1, 3], [4, 6]]
    left, right = gpexp.plot(
        xr.Dataset({"a": values, "b": values}, {"method": ["gp", "$x"], "repeat": [0, 1]})
    ).axes
    assert [text.get_text() for text in left.get_xticklabels()] == ["gp", "$x"]
    assert (right.get_ylabel(), right.lines[0].get_ydata().tolist()) == ("b", [2, 5])


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ({"x": "sample"}, "did you mean 'samples'"),
        ({"y": "status"}, "not among the numbers"),
        ({"x": "estimator", "y": "exact_log_probability"}, "does not vary with estimator"),
        ({"x": "dimension", "hue": "dimension"}, "not an axis that this plot can be split by"),
    ],
)
def test_refusals(arguments, text):
    with pytest.raises(ValueError, match=text):
        gpexp.plot(stored("orthant"), **arguments)
