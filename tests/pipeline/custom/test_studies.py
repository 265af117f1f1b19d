"""Users' code and data in studies: the numbers, what an edit recomputes, and what a failure says."""

import json
import math
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.special import ndtr
from support import ROOT

import gpexp
from gpexp.studies.orthant import contracts, summary

FILES = {
    "code/walk.py": """
import numpy as np
from pathlib import Path
from parts import minimum

def walk(dimension):
    if dimension > 99:
        import rare
    scale = np.loadtxt(f"data/scale{dimension}.txt") * np.load(Path(__file__).with_name("unit.npy"))
    with open("calls.log", "a") as log:
        log.write("called")
    return {"cov": scale * minimum(np.arange(1, dimension + 1))}
""",
    "code/parts/__init__.py": "from .outer import minimum",
    "code/parts/outer.py": "import numpy as np\nminimum = lambda i: np.minimum.outer(i, i)",
    "code/rare.py": "X = 1",
    "code/unused.py": "X = 1",
    "data/scale4.txt": "2",
    "data/scale6.txt": "3",
    "data/cov.csv": ",a,b\na,4,0\nb,0,1",
    "data/upper.csv": "b,2\na,inf",
    "../elsewhere/naive.py": """
from scipy.special import ndtr
import numpy as np

def naive(cov, lower, upper, samples, rng):
    sd = np.sqrt(cov.diagonal())
    cov *= 2
    if samples == 7:
        raise KeyError("seven")
    return np.log(ndtr(upper / sd) - ndtr(lower / sd)).sum(), rng.random()
""",
}
CONFIG = """
custom:
  problems:
    walk: code/walk.py:walk
    pair: {cov: data/cov.csv, lower: [-1, -.inf], upper: data/upper.csv, mean: 0.5}
  estimators: {naive: ../elsewhere/naive.py:naive}
orthant:
  a: {problem: [pair, walk, identity], dimension: [4, 6], estimator: [naive, monte_carlo], samples: 50,
      trials: 3, reference_samples: 2e4}
"""


@pytest.fixture
def mine(project):
    project.write(FILES)
    np.save("code/unit.npy", 1.0)
    return project


def test_the_numbers(mine):
    study = mine.run(CONFIG).squeeze()
    pair = study.sel(problem="pair", dimension=2)
    exact = math.log(ndtr(0.75) * ndtr(1.5))
    np.testing.assert_allclose(pair.log_probability.sel(estimator="naive"), exact, rtol=1e-12)
    assert pair.exact_log_probability == pytest.approx(exact, abs=1e-9)
    for n in (4, 6):
        walk = study.sel(problem="walk", dimension=n)
        chance = math.comb(2 * n, n) / 4**n
        assert abs(walk.exact_log_probability - math.log(chance)) < 4 * walk.reference_error < 0.01
        assert walk.mse.sel(estimator="naive") == pytest.approx(math.log(chance * 2**n) ** 2, rel=0.01)
        assert walk.predicted_mse.sel(estimator="monte_carlo") == pytest.approx((1 / chance - 1) / 50, 0.01)
    assert study.reference_error.sel(problem="identity", dimension=4) == 0
    assert study.mse.notnull().any("estimator").values.tolist() == [[1, 0, 0], [0, 1, 1], [0, 1, 1]]
    assert {*study.status.sel(problem="pair", dimension=4).values.ravel()} == {""}
    assert len(list(Path("results/cells/orthant").glob("*estimator=reference*"))) == 3

    used = json.loads(study.custom)
    assert [entry.get("problem", entry.get("estimator")) for entry in used] == [
        "pair",
        "walk",
        "walk",
        "naive",
    ]
    assert len({entry["digest"] for entry in used}) == 4
    assert "data/scale6.txt" in used[2]["files"]

    whole = gpexp.open_results("results/orthant/a.nc")
    assert len(summary.table(whole)) == 5 * 2
    assert len(gpexp.plot(whole.isel(samples=[0, 0, 0, 0]).assign_coords(samples=[1, 2, 3, 4])).axes) == 5

    longer = mine.run(CONFIG.replace("trials: 3", "trials: 5")).squeeze()
    xr.testing.assert_equal(longer.standard_error.isel(trial=slice(3)), study.standard_error)
    assert len({*longer.standard_error.sel(problem="walk", dimension=4, estimator="naive").values}) == 5


WALK = {"problem": "walk"}


@pytest.mark.parametrize(
    ("file", "old", "new", "affected"),
    [
        ("code/walk.py", "scale * ", "2 * scale * ", WALK),
        ("code/parts/outer.py", "(i, i)", "(i, i) + 1", WALK),
        ("code/rare.py", "1", "2", WALK),
        ("data/scale6.txt", "3", "4", WALK | {"dimension": 6}),
        ("data/cov.csv", "4", "5", {"problem": "pair"}),
        ("data/upper.csv", "2", "3", {"problem": "pair"}),
        ("../elsewhere/naive.py", "*= 2", "*= 3", {"estimator": "naive"}),
        ("../elsewhere/naive.py", '"seven")', '"not seven")  # why', None),
        ("data/cov.csv", ",", ";", None),
        ("code/unused.py", "1", "2", None),
    ],
)
@pytest.mark.slow
def test_an_edit_recomputes_the_cells_that_use_it_and_no_others(mine, file, old, new, affected):
    before = {cell.path: cell for cell in mine.load(CONFIG)[0].cells}
    mine.write({file: FILES[file].replace(old, new)})
    changed = before.keys() - {cell.path for cell in mine.load(CONFIG)[0].cells}
    assert changed == {
        p for p, cell in before.items() if affected and affected.items() <= cell.values.items()
    }


def test_an_exception_names_the_cell_and_the_line(mine):
    with pytest.raises(ValueError, match="KeyError") as caught:
        mine.run(CONFIG.replace("samples: 50", "samples: 7"))
    assert re.sub("trial [0-2]", "trial 0", str(caught.value)) == (  # the tasks run in any order
        "problem pair, dimension 2, estimator naive, samples 7, seed 0, trial 0: "
        "../elsewhere/naive.py, line 9, in naive: KeyError: 'seven'"
    )
    assert caught.value.__context__ is None
    assert 'raise KeyError("seven")' in caught.value.__notes__[0]
    assert Path("config.yaml").exists()  # the working directory is back


ONE = (
    "custom: {estimators: {x: %s}}\northant: {a: {problem: identity, dimension: 9, estimator: x, samples: 1, "
)
ONE += "trials: 2}}"


def test_a_file_that_the_trial_did_not_open_can_be_listed(project):
    code = "def f(cov, *rest):\n  return -1 if len(cov) < 9 else float(open('late/value.txt').read())"
    project.write({"m.py": code, "late/value.txt": "-2"})
    with pytest.raises(ValueError, match=r"late/value\.txt.*list it under `files`"):
        project.run(ONE % "m.py:f")
    for value in (-2, -3):
        project.write({"late/value.txt": str(value)})
        assert (project.run(ONE % "{function: m.py:f, files: late}").log_probability == value).all()


def test_a_package_under_development_and_a_file_that_stays_where_it_is(project, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path / "src")
    reader = "import importlib\nf = lambda *a: importlib.import_module('lab.by').K"
    reader += f" * int(open('{tmp_path}/v').read())"
    for factor, value in ((-1, 1), (-2, 1), (-2, 3)):
        project.write({"../src/lab/m.py": reader, "../src/lab/by.py": f"K = {factor}", "../v": str(value)})
        study = project.run(ONE % "lab.m:f")
        assert (study.log_probability == factor * value).all()
        assert (study.status == "approximate").all()


def test_no_finite_estimate_is_a_failed_trial(project):
    project.write({"code.py": "import yaml\nf = lambda *a: float('-inf')"})
    study = project.run(ONE % "code.py:f")
    assert (study.failure_rate.item(), "yaml_version" in study.attrs) == (1, True)


def test_classifiers_get_the_seed_and_may_be_installed(project):
    project.write({"c.py": (ROOT / "config/example/classifiers.py").read_text().replace("=50", "=3")})
    config = """
    custom: {classifiers: {gp_forest: c.py:forest, bayes: sklearn.naive_bayes:GaussianNB}}
    classification: {a: {dataset: wdbc, classifier: [gp_forest, bayes], folds: 2}}
    """
    first = project.run(config)
    for cell in Path("results/cells").rglob("*.nc"):
        cell.unlink()
    xr.testing.assert_equal(project.run(config).log_loss, first.log_loss)
    assert (first.error_rate < 0.12).all()
    assert json.loads(first.custom)[1]["release"].startswith(first.scikit_learn_version)


def test_an_estimator_serves_the_classifiers_studies_too(project):
    """The user's wraps EP, which the classifier reaches by another route."""
    code = "import gpexp\nf = lambda c, low, high, n, rng: gpexp.box_probability(c, low, high, method='ep', "
    project.write({"m.py": code + "samples=n, seed=rng)"})
    project.write({"t.csv": "x,y\n" + "".join(f"{i * 7 % 23}.5,{'abc'[i % 3]}\n" for i in range(18))})
    head = "custom: {estimators: {x: m.py:f}}\n"
    study = "evidence: {a: {dataset: t, files: {t: {path: t.csv, target: y}}, alpha: 1, beta: [1, 4], "
    own, built_in = project.run(head + study + "estimator: [x, ep]}}").log_evidence.squeeze()
    np.testing.assert_allclose(own, built_in, rtol=1e-4)
    truth = project.run(head + "ground_truth: {a: {dimension: 30, estimator: x, samples: 64, trials: 1}}")
    assert abs(truth.log_evidence - truth.exact_log_evidence) < 0.3
    assert 0 < truth.probability_error < 0.01


def test_a_labelled_covariance_is_stored_with_its_rows_in_the_order_of_its_columns():
    cov = pd.DataFrame([[1.0, 9.0], [4.0, 1.0]], index=[2, 1], columns=["1", "2"])
    assert contracts.problem_from({"cov": cov}).box["cov"].tolist() == [[4, 1], [1, 9]]
