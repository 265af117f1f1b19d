"""Truths, laws and the parameters of users' functions, as axes."""

import numpy as np
import pytest
from matplotlib.text import Text

import gpexp

CODE = """
import numpy as np
import gpexp

rough = lambda lengthscale, depth: gpexp.Matern(depth - 0.5, lengthscale=lengthscale)
wave = lambda X, frequency: np.sin(frequency * X[:, 0])
circle = lambda n, dimension, rng: sphere(n, 2, rng)
flat = lambda cov, lower, upper, samples, rng, depth: -depth * len(cov)
few = lambda n, dimension, rng: rng.random((3, dimension))

def sphere(n, dimension, rng, radius=1):
    z = rng.normal(size=(n, dimension))
    return radius * z / np.linalg.norm(z, axis=1, keepdims=True)
"""
CUSTOM = """
custom:
  inputs: {sphere: {function: m.py:sphere, parameters: {radius: [1, 2]}}, circle: m.py:circle, few: m.py:few}
  functions: {wave: {function: m.py:wave, parameters: {frequency: [1, 3]}}}
  estimators: {flat: {function: m.py:flat, parameters: {depth: [1, 2]}}}
  kernels:
    rough: {function: m.py:rough, parameters: {depth: [1, 2]}}
    deep: {function: m.py:rough, parameters: {depth: [2, 3]}}
    odd: {function: m.py:rough, parameters: {dimension: 1}}
    vain: {function: m.py:rough, parameters: {width: 1}}
"""
COMMON = {"n": 3, "noise_variance": 0.1, "draws": 2}


def config(keys, section="learning_curves"):
    return f"{CUSTOM}{section}: {{a: {{n: 3, noise_variance: 0.1, draws: 2, {keys}}}}}"


@pytest.fixture(autouse=True)
def code(project):
    project.write({"m.py": CODE, "rows.csv": "x\n0.5\n1\n3\n7\n"})


def assert_is(found, expected):
    for name in expected:
        np.testing.assert_allclose(found[name].squeeze(), expected[name], atol=1e-12)


def texts(figure):
    return " ".join(text.get_text().replace("\n", " ") for text in figure.findobj(Text))


def test_truths_and_laws(project):
    keys = "kernel: rbf, true_kernel: [matern1/2, rbf], true_noise_variance: [0, 1]"
    study = project.run(config(f"{keys}, inputs: [uniform:-1:1, rows.csv]"))
    assert study.generalization_error.dims[4:7] == ("true_kernel", "true_noise_variance", "inputs")
    for law, inputs in {"uniform:-1:1": gpexp.Uniform(-1, 1), "rows.csv": [0.5, 1, 3, 7]}.items():
        truth = {"true_kernel": gpexp.Matern(0.5), "true_noise_variance": 1}
        found = study.sel(true_kernel="matern1/2", true_noise_variance=1, inputs=law)
        assert_is(found, gpexp.learning_curve(gpexp.RBF(), inputs=inputs, **truth, **COMMON))
    figure, table = project.summary()
    assert all(text in texts(figure) for text in ("truth: Matérn 1/2", "true σ² = 1", "inputs: rows.csv"))
    assert len(table.groupby(["true_kernel", "true_noise_variance", "inputs"])) == 8
    assert "The true kernel: matern1/2, rbf." in project.study.experiment.caption


def test_a_single_value_is_the_same_cell_and_no_dimension_but_is_named(project):
    single = "kernel: rbf, true_kernel: matern1/2, true_lengthscale: 2, inputs: {low: 0, high: 1.5}"
    listed = "kernel: rbf, true_kernel: [bessel1], true_lengthscale: [2], inputs: [uniform:0:1.5]"
    assert project.load(config(listed))[0].cells[0].path == project.load(config(single))[0].cells[0].path
    study = project.run(config(single))
    assert {*study.coords} == {"kernel", "lengthscale", "dimension", "noise_variance", "seed", "draw", "n"}
    figure, table = project.summary()
    assert "truth: Matérn 1/2, true λ = 2, inputs: uniform:0:1.5" in texts(figure)
    assert table.loc[0, ["true_kernel", "true_lengthscale", "inputs"]].tolist() == [
        "matern1/2",
        2,
        "uniform:0:1.5",
    ]


def test_a_bound_that_only_some_laws_have_is_missing_for_the_others(project):
    study = project.run(config("kernel: rbf, training_inputs: [{}, {autocorrelation: 0.9}]")).squeeze()
    assert study.training_inputs.values.tolist() == ["default", "autocorrelation=0.9"]
    assert study.generalization_upper_bound.isnull().all("n").values.tolist() == [False, True]


def test_parameters_become_dimensions(project):
    study = project.run(config("kernel: [rbf, rough, deep]")).squeeze()
    assert len(project.study.cells) == 5
    errors = study.generalization_error
    assert errors.notnull().all(["draw", "n"]).values.tolist() == [[1, 1, 1], [1, 1, 0], [0, 1, 1]]
    assert errors.sel(kernel="rbf").std("depth").max() < 1e-15
    assert_is(study.sel(kernel="deep", depth=3), gpexp.learning_curve(gpexp.Matern(2.5), **COMMON))
    assert "depth" in project.summary()[1]


@pytest.mark.slow
def test_a_truths_parameters_are_its_own(project):
    study = project.run(config("kernel: rough, true_kernel: rough"))
    expected = gpexp.learning_curve(gpexp.Matern(1.5), true_kernel=gpexp.Matern(0.5), **COMMON)
    assert_is(study.sel(depth=2, true_depth=1), expected)
    study = project.run(config("kernel: rbf, true_function: wave"))
    expected = gpexp.learning_curve(gpexp.RBF(), true_function=lambda X: np.sin(3 * X), **COMMON)
    assert_is(study.sel(frequency=3), expected)


@pytest.mark.slow
def test_a_law_of_ones_own(project):
    study, names = project.run(config("kernel: rbf, inputs: [sphere, circle]")), {}
    exec(CODE, names)
    assert study.dimension.values.tolist() == [2]
    wide = gpexp.learning_curve(gpexp.RBF(), inputs=lambda n, d, rng: names["sphere"](n, 2, rng, 2), **COMMON)
    assert_is(study.sel(inputs="sphere", radius=2), wide)
    assert "inputs: circle" in texts(project.summary()[0])


@pytest.mark.slow
@pytest.mark.parametrize(
    "study",
    [
        "designs: {a: {kernel: rough, design: even, noise_variance: 1, n: 2, draws: 1}}",
        "ground_truth: {a: {dimension: 30, estimator: flat, samples: 64, trials: 1}}",
        "evidence: {a: {dataset: wdbc, estimator: flat, alpha: 1, beta: [1, 2]}}",
    ],
    ids=["designs", "ground_truth", "evidence"],
)
def test_every_kind_tabulates_and_draws_them(project, study):
    project.run(CUSTOM + study)
    figure, table = project.summary()
    assert {*table.depth} == {1, 2}
    assert "depth = 2" in texts(figure)


def test_a_classifiers_parameters(project):
    entry = "{function: sklearn.tree:DecisionTreeClassifier, parameters: {max_depth: [1, null]}}"
    study = "{dataset: wdbc, classifier: cart, folds: 2}"
    found = project.run(f"custom: {{classifiers: {{cart: {entry}}}}}\nclassification: {{a: {study}}}")
    assert found.rows.dims == ("dataset",)
    stump, deep = found.log_loss.mean("fold").squeeze().sel(max_depth=["1", "null"])
    assert stump < deep  # a full tree gives probabilities of 0
    assert project.summary()[1].max_depth.size == 2


@pytest.mark.parametrize(
    ("keys", "text"),
    [
        ("kernel: odd", "learning_curves has a dimension already"),
        ("kernel: vain", r"must take \(lengthscale, width\)"),
        ("kernel: rbf, inputs: few", "one point a row"),
        (
            "kernel: rbf, inputs: circle, dimension: 3",
            "custom.inputs.circle with dimension 3: .* one point a row",
        ),
        ("kernel: rbf, inputs: [circle, 'uniform:0,0,0:1']", "disagree|by"),
        ("kernel: rbf, inputs: [rows.csv, sphre]", "sphre: No such file"),
        ("kernel: rbf, true_lengthscale: [1, -1]", "true_lengthscale must be a number"),
        ("kernel: rbf, true_values: x, inputs: [rows.csv, circle]", "path of a table"),
    ],
)
def test_what_is_wrong_stops_the_run_before_any_cell(project, keys, text):
    with pytest.raises(ValueError, match=text):
        project.load(config(keys))
