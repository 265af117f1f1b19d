"""Another truth in a study: by name, from the user's code, or from a column."""

import numpy as np
import pytest

import gpexp
from gpexp.studies.learning_curves import summary

CODE = """
import numpy as np
import gpexp

wave = lambda X: np.sin(2 * X[:, 0])
short = lambda lengthscale: gpexp.RBF(lengthscale / 2)
chance = lambda X: np.random.default_rng().random(len(X))
"""
CUSTOM = "custom: {functions: {wave: t.py:wave, chance: t.py:chance}, kernels: {short: t.py:short}}"
ROWS = {"inputs": [0.5, 1, 3, 7], "true_function": [2, -1, 4, 0.5], "true_noise_variance": 0}


def config(keys):
    model = "kernel: matern3/2, lengthscale: 2, noise_variance: 0.1, n: 3, draws: 2"
    return f"{CUSTOM}\nlearning_curves: {{a: {{{model}, {keys}}}}}"


@pytest.fixture(autouse=True)
def files(project):
    project.write({"t.py": CODE, "rows.csv": "y,x\n2,0.5\n-1,1\n4,3\n0.5,7\n"})


@pytest.mark.parametrize(
    ("keys", "truth"),
    [
        ("true_kernel: matern5/2", {"true_kernel": gpexp.Matern(2.5, lengthscale=2)}),
        ("true_kernel: short, true_lengthscale: 6", {"true_kernel": gpexp.RBF(3)}),
        ("true_function: wave", {"true_function": lambda X: np.sin(2 * X)}),
        ("inputs: rows.csv, true_values: y, true_noise_variance: 0", ROWS),
    ],
)
@pytest.mark.slow
def test_a_study_gives_the_librarys_curves(project, keys, truth):
    results = project.run(config(keys))
    expected = gpexp.learning_curve(gpexp.Matern(1.5, lengthscale=2), 3, noise_variance=0.1, draws=2, **truth)
    assert {*results} == {*expected}
    for name in expected:
        np.testing.assert_allclose(results[name].squeeze(), expected[name], atol=1e-12)
    table = summary.table(results)
    assert "pointwise_approximation" in table
    assert ("held_out_mean" in table) == ("true_values" in keys)
    assert len(gpexp.plot(results).axes[0].lines) == 3


def test_a_cell_follows_the_responses_and_the_function(project):
    def paths():
        studies = ("inputs: rows.csv, true_values: y", "true_function: wave")
        return {project.load(config(keys))[0].cells[0].path for keys in studies}

    before = paths()
    project.write({"t.py": CODE.replace("2 * X", "3 * X"), "rows.csv": "y,x\n9,0.5\n-1,1\n4,3\n0.5,7\n"})
    assert not before & paths()


@pytest.mark.parametrize(
    ("keys", "text"),
    [
        ("true_kernel: rbf, true_function: wave", "different truths"),
        ("true_kernel: [rbf, bessel0]", "true_kernel must be"),
        ("true_function: sine", "custom.functions"),
        ("true_function: chance", "two calls gave different numbers"),
        ("true_values: y", "inputs must be the path"),
        ("inputs: rows.csv, true_values: z", "no column of numbers named 'z'"),
        ("inputs: rows.csv, true_values: y, training_inputs: {cov: 2}", "must be among those"),
    ],
)
def test_what_is_wrong_stops_the_run_before_any_cell(project, keys, text):
    with pytest.raises(ValueError, match=text):
        project.load(config(keys))
