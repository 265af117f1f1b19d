"""Users' kernels on the kernel axis."""

from pathlib import Path

import numpy as np
import pytest

import gpexp
from gpexp.pipeline.planning.plan import Plan
from gpexp.pipeline.planning.resources import demands
from gpexp.studies.learning_curves import summary, tasks

CODE = """
import numpy as np
import gpexp
from sklearn.gaussian_process import kernels

seasonal = lambda lengthscale: gpexp.Periodic(2) * gpexp.RBF(lengthscale)
plane = lambda lengthscale: kernels.RBF([lengthscale, 2])
items = lambda lengthscale: gpexp.Gram(np.diag([1, 2, lengthscale]))
noisy = lambda lengthscale: kernels.RBF() + kernels.WhiteKernel()
changing = lambda lengthscale: gpexp.RBF(np.random.default_rng().uniform(1, 2))
nothing = lambda lengthscale: None
def bare(X, Y): return X @ Y.T
"""
NAMES = ("seasonal", "plane", "items", "noisy", "changing", "nothing", "bare")
ENTRIES = ", ".join(f"{name}: k.py:{name}" for name in NAMES)


def config(keys, kind="learning_curves"):
    return (
        f"custom: {{kernels: {{{ENTRIES}}}}}\n{kind}: {{a: {{n: 4, draws: 2, noise_variance: 0.1, {keys}}}}}"
    )


@pytest.fixture(autouse=True)
def code(project):
    project.write({"k.py": CODE})


@pytest.mark.filterwarnings("ignore:left out for")
def test_a_study_gives_the_librarys_curves(project):
    results = project.run(config("kernel: [rbf, polynomial1, seasonal, items], lengthscale: 3"))
    for name, kernel in {
        "seasonal": gpexp.Periodic(2) * gpexp.RBF(3),
        "polynomial1": gpexp.Polynomial(1, lengthscale=3),
        "items": gpexp.Gram(np.diag([1, 2, 3])),
    }.items():
        found, expected = (
            results.sel(kernel=name).squeeze(),
            gpexp.learning_curve(kernel, 4, draws=2, noise_variance=0.1),
        )
        for variable in expected:
            np.testing.assert_allclose(found[variable], expected[variable], atol=1e-12)
    assert results.generalization_upper_bound.sel(kernel="polynomial1").isnull().all()
    assert len(summary.table(results)) == 16


def test_a_cell_says_why_it_lacks_a_bound():
    cell = {"kernel": "polynomial", "lengthscale": 1, "dimension": 1, "noise_variance": 1, "n": 2}
    with pytest.warns(
        UserWarning, match="left out for the kernel polynomial: .* differs from point to point"
    ):
        tasks.bounds(**cell)


def test_a_study_of_designs_takes_them_too(project):
    found = project.run(config("kernel: plane, design: even, sizes: 4", "designs"))
    assert found.dimension.values.tolist() == [2]
    assert (found.design_generalization_lower_bound < found.generalization_error).all()


def test_a_cell_is_planned_without_the_function(project):
    (study,) = project.load(config("kernel: [plane, rbf]"))
    Plan([study]).write_recipes()
    Path("k.py").unlink()
    assert study.settings["dimension"] == [2]
    assert all(demands(Path(cell.path)).group == "small" for cell in study.cells)


@pytest.mark.parametrize(
    ("keys", "text"),
    [
        ("kernel: noisy", "leave the WhiteKernel out"),
        ("kernel: changing", "two calls gave different numbers"),
        ("kernel: nothing", "custom.kernels.nothing with lengthscale 1.*kernel must be"),
        ("kernel: bare", r"must take \(lengthscale\)"),
        ("kernel: plane, dimension: 3", "3 by dimension, 2 by the kernel"),
        ("kernel: polynomial2.5", "degree must be a whole number"),
    ],
)
def test_what_is_wrong_stops_the_run_before_any_cell(project, keys, text):
    with pytest.raises(ValueError, match=text):
        project.load(config(keys))
