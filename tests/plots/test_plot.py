import io
import warnings

import matplotlib
import matplotlib.style
import numpy as np
import pytest
import xarray as xr
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.text import Text
from support import ROOT

import gpexp
from gpexp.plots import style
from gpexp.studies.experiment import SECTIONS, definition
from gpexp.studies.orthant import summary

KINDS = [name for name in SECTIONS if name != "experiments"]
STORED = ROOT / "tests/data/format1"


def stored(name):
    return gpexp.open_results(STORED / f"{name}.nc")


def legend(figure):
    (box,) = figure.legends or [figure.axes[0].get_legend()]
    return dict(zip((text.get_text() for text in box.get_texts()), box.legend_handles, strict=True))


def has_data(figure):
    return any(
        ax.images or ax.collections or any(len(line.get_xydata()) for line in ax.lines) for ax in figure.axes
    )


def with_values(study, axis, values):
    """Copies of its first value."""
    return study.isel({axis: [0] * len(values)}).assign_coords({axis: values})


@pytest.mark.parametrize("name", sorted(path.stem for path in STORED.glob("*.nc")))
def test_every_released_file_is_drawn_and_nothing_else_changes(name):
    study, before = stored(name), dict(matplotlib.rcParams)
    figure = gpexp.plot(study)
    figure.draw_without_rendering()
    assert has_data(figure)
    assert dict(matplotlib.rcParams) == before
    assert study.identical(stored(name))

    own = Figure().subfigures(1, 2)[0].subplots()
    assert gpexp.plot(study, ax=own) is own.figure.figure
    assert own.has_data()


@pytest.mark.parametrize("name", [*KINDS, "curve", "pilot", "sample_size"])
def test_slices(name):
    study, rng = stored(name), np.random.default_rng(0)
    assert has_data(gpexp.plot(study.sel({axis: study[axis].values[-1] for axis in study.indexes})))
    some = {axis: study[axis].values[0] for axis in study.indexes if rng.random() < 0.5}
    assert has_data(gpexp.plot(study.sel(some)))
    if name != "pilot":
        assert has_data(gpexp.plot(study.squeeze(drop=True)))


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.slow
def test_each_axis_can_have_the_colours_or_the_columns(name):
    study = stored(name)
    study = study.isel({axis: [0] for axis in definition(name).AXES})
    for axis in definition(name).AXES:
        value = study[axis].item()
        wider = with_values(study, axis, [value, "mine" if isinstance(value, str) else 2 * value])
        first, second, *_ = legend(gpexp.plot(wider, hue=axis)).values()
        assert first.get_color() != second.get_color(), axis
        left, right = gpexp.plot(wider, col=axis).axes[:2]
        assert left.get_title() != right.get_title(), axis
        assert left.get_subplotspec().rowspan == right.get_subplotspec().rowspan


def test_the_lines_are_the_means_in_the_colours_of_the_legend():
    study = stored("learning_curves")
    figure = gpexp.plot(study, hue="kernel")
    (ax,) = figure.axes
    solid = {line.get_color(): line.get_ydata() for line in ax.lines if line.get_linestyle() == "-"}
    for kernel, text in (("rbf", "RBF"), ("bessel2", "Bessel order 2")):
        expected = study.generalization_error.sel(kernel=kernel).mean("draw").squeeze()
        np.testing.assert_allclose(solid[legend(figure)[text].get_color()], expected)


def test_all_that_the_library_returns():
    kernel, X, noise = gpexp.RBF(), np.linspace(-1, 1, 12), {"noise_variance": 0.1}
    bounds = gpexp.error_bounds(kernel, [0, 1, 10], **noise)
    for results, name in [
        (gpexp.bayes_errors(kernel, X, **noise), "generalization_error"),
        (gpexp.bayes_errors(kernel, X, **noise)[["entropic_error"]], "entropic_error"),
        (gpexp.design_bounds(kernel, X, **noise), "design_generalization_lower_bound"),
        (bounds, "generalization_upper_bound"),
        (gpexp.error_approximations(kernel, [1, 10], **noise), "lower_continuous_approximation"),
        (gpexp.pointwise_error(kernel, X, [0, 0.5, 3], **noise), "pointwise_error"),
    ]:
        (ax,) = gpexp.plot(results).axes
        values = np.atleast_2d(results[name])[-1]
        assert any(np.array_equal(line.get_ydata(), values) for line in ax.lines), name
    assert gpexp.plot(bounds).axes[0].get_xlim()[0] <= 0


def test_the_callers_axes():
    study = with_values(stored("learning_curves"), "noise_variance", [0.1, 1.0])
    grid = Figure().subplots(1, 2)
    gpexp.plot(study, col="kernel", ax=grid)
    assert ["RBF" in ax.get_title() for ax in grid] == [kernel == "rbf" for kernel in study.kernel]

    one = Figure().subplots()
    assert {"RBF", "σ² = 0.1"} <= {*legend(gpexp.plot(study, ax=one))}
    assert len({(line.get_color(), line.get_marker()) for line in one.lines}) == 4


@pytest.mark.parametrize(
    ("name", "options", "error", "words"),
    [
        ("orthant", {"hue": "estimater"}, ValueError, "hue='estimater' .* did you mean 'estimator'"),
        ("orthant", {"col": "trial"}, ValueError, "col='trial' .*problem"),
        ("orthant", {"hue": "problem", "col": "problem"}, ValueError, "both 'problem'"),
        ("orthant", {"hue": "samples", "col": "dimension"}, ValueError, "lines run along"),
        ("orthant", {"hue": ["problem"]}, TypeError, "name of one dimension"),
        ("orthant", {"ax": "left"}, TypeError, "Axes"),
        ("learning_curves", {"hue": "n"}, ValueError, "hue='n' .*noise_variance"),
        ("learning_curves", {"col": "kernel", "ax": Figure().subplots()}, ValueError, "2 panels"),
        ("classification", {"hue": "fold"}, ValueError, "dataset, classifier"),
        ("evidence", {"col": "nothing"}, ValueError, "estimator"),
        ("curve", {"hue": "kernel"}, ValueError, "it has none"),
        ("pilot", {"col": "kernel"}, ValueError, "it has none"),
    ],
)
def test_bad_arguments(name, options, error, words):
    with pytest.raises(error, match=words):
        gpexp.plot(stored(name), **options)


def test_bad_datasets():
    with pytest.raises(TypeError, match="open_results"):
        gpexp.plot("study.nc")
    with pytest.raises(ValueError, match="neither a study"):
        gpexp.plot(xr.Dataset({"height": ("x", [1.0])}))
    with pytest.raises(ValueError, match="no values of n"):
        gpexp.plot(stored("curve").sel(n=slice(100, 200)))
    with pytest.raises(ValueError, match="needs log_probability"):
        gpexp.plot(stored("orthant").drop_vars("log_probability"))


@pytest.mark.parametrize(
    ("name", "axis"), [("orthant", "estimator"), ("orthant", "problem"), ("classification", "dataset")]
)
def test_users_text_stays_text(name, axis):
    values = [r"$\broken{ 5% $", "_my_own"]
    figure = gpexp.plot(with_values(stored(name), axis, values))
    figure.draw_without_rendering()  # mathtext would raise
    assert {*values} <= {text.get_text() for text in figure.findobj(Text)}


def test_the_style_is_obeyed():
    settings = {"font.size": 17, "font.family": "cmr10", "axes.formatter.use_mathtext": True}
    cycle = {"axes.prop_cycle": matplotlib.cycler(color=["red", "lime"]), "lines.linewidth": 3}
    with matplotlib.style.context(["dark_background", settings, cycle]):
        figure = gpexp.plot(stored("orthant"))
        with warnings.catch_warnings(action="error"):  # of a glyph that this font lacks
            gpexp.plot(stored("learning_curves").isel(kernel=0)).savefig(io.BytesIO(), format="png", dpi=20)
    keys = legend(figure)
    assert [to_hex(line.get_color()) for line in keys.values()][:3] == ["#00ff00", "#ff0000", "#ffffff"]
    assert keys["INTEG"].get_linewidth() == 3
    assert figure.axes[0].xaxis.label.get_size() == 17
    assert to_hex(figure.get_facecolor()) == "#000000"


def test_a_study_too_large_for_one_figure_says_what_is_shown():
    figure = gpexp.plot(with_values(stored("learning_curves").isel(kernel=0), "dimension", range(1, 27)))
    assert len(figure.axes) == style.MOST_PANELS
    assert "the first 24 of 26 panels" in figure.get_suptitle()


def test_a_value_keeps_its_colour_when_others_are_added():
    for name, axis, few, more in [
        ("learning_curves", "noise_variance", [0.1, 1.0], [0.01, 0.1, 0.5, 1.0]),
        ("orthant", "estimator", ["mine", "integ"], ["auto", "yours", "integ", "mine"]),
    ]:
        before, after = (legend(gpexp.plot(with_values(stored(name), axis, each))) for each in (few, more))
        assert len(after) == len(before) + 2
        assert all(line.get_color() == after[text].get_color() for text, line in before.items())


def test_curves_of_one_colour_get_markers():
    study = stored("learning_curves").isel(kernel=0, n=[0] * 12).assign_coords(n=range(1, 13))
    first, second, *_ = legend(gpexp.plot(with_values(study, "noise_variance", [1.0, 1.01]))).values()
    assert first.get_marker() != second.get_marker()


@pytest.mark.parametrize(("exact", "error"), [(-1e-5, 1e-8), (-1e-5, 1e-10), (-10.0, 1e-8)])
def test_tiny_errors_are_neither_hidden_nor_forgiven(exact, error):
    study = stored("orthant")
    study["exact_log_probability"] = xr.full_like(study.exact_log_probability, exact)
    study["log_probability"] = xr.full_like(study.log_probability, exact + error)
    for bar, share in ((0.49 * error, 0), (0.51 * error, 1)):
        study["standard_error"] = xr.full_like(study.standard_error, bar)
        assert (summary.coverage(study) == share).all()
    (ax,) = gpexp.plot(study).axes
    np.testing.assert_allclose(ax.lines[0].get_ydata(), error, rtol=1e-5)
    assert error / 10 < ax.get_ylim()[0] < error / 2 < error < ax.get_ylim()[1] < 10 * error


def test_an_exact_answer_is_marked_and_a_slice_of_trials_is_scored_afresh():
    study = stored("orthant").sel(dimension=[3], estimator=["integ"])
    error = abs(summary.errors(study)).sel(trial=0).item()
    assert gpexp.plot(study.sel(trial=0)).axes[0].lines[0].get_ydata() == pytest.approx([error])
    study["log_probability"] = 0 * study.log_probability + study.exact_log_probability + 1e-13
    assert "exact, but for rounding" in legend(gpexp.plot(study))


def test_the_error_of_a_reference_run_is_shown_and_allowed_for():
    study = stored("orthant").sel(estimator=["integ"])
    study["log_probability"] = 0 * study.log_probability + study.exact_log_probability + 1e-3
    study["standard_error"] = xr.full_like(study.standard_error, 3e-4)
    assert (summary.coverage(study) == 0).all()
    study["reference_error"] = xr.full_like(study.exact_log_probability, 4.1e-4)
    assert list(summary.table(study)[["coverage", "reference_error"]].iloc[0]) == [1, 4.1e-4]
    figure = gpexp.plot(study)
    assert "error of the reference run" in legend(figure)
    assert any(list(line.get_ydata()) == [4.1e-4] * 2 for line in figure.axes[0].lines)
