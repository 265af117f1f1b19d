"""Learning curves of classifiers."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import yaml
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import jobs, run, write_config

import gpexp
from gpexp.pipeline.config import loading
from gpexp.pipeline.execution.compute import compute_here
from gpexp.pipeline.execution.gather import gather
from gpexp.pipeline.planning.plan import Plan
from gpexp.studies.calling import call
from gpexp.studies.classification import folding, rivals, subsets, summary, tasks
from gpexp.studies.classification.definition import AXES

_rng = np.random.default_rng(0)
Y = (np.arange(60) % 4 == 0).astype(int)
X = (_rng.normal(size=(60, 2)) + 1.5 * Y[:, None]).round(3)
CONFIG = """
custom: {classifiers: {plain: mine.py:plain}}
classification: {a: {dataset: t, files: {t: {path: t.csv, target: y}}, folds: 3, %s}}
"""


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(X, columns=["u", "v"]).assign(y=Y).to_csv("t.csv", index=False)
    Path("mine.py").write_text(
        "from sklearn.linear_model import LogisticRegression as L\nplain = lambda: L()\n"
    )


def planned(keys):
    return loading.check(yaml.safe_load(CONFIG % keys)).studies[0]


def made(keys):
    """The study, and the cells that had to be computed."""
    Plan([study := planned(keys)]).write_recipes()
    due = [cell for cell in study.cells if not Path(cell.path).exists()]
    for cell in due:
        compute_here(cell.path, "1", report=print)
    gather(str(study.recipe_path), study.path)
    return gpexp.open_results(study.path), [(cell.values["classifier"], cell.values.get("n")) for cell in due]


def test_subsets_are_nested_and_keep_the_shares_of_the_classes():
    rng = np.random.default_rng(0)
    for seed in range(20):
        classes = rng.integers(2, 6)
        y = np.r_[:classes, rng.choice(classes, 80, p=rng.dirichlet(np.ones(classes)))]
        train, earlier = np.arange(70), set()
        for n in range(classes, 71, 3):
            rows = subsets.first(n, y, train, seed, 0)
            counts = np.bincount(y[rows], minlength=classes)
            assert earlier < set(rows) <= set(train)
            assert (len(set(rows)), counts.min() > 0) == (n, True)
            assert abs(counts - n * np.bincount(y[train]) / 70).max() < classes
            earlier = set(rows)


def test_the_folds_of_a_large_table_are_stratified_and_keep_duplicates_together():
    rng = np.random.default_rng(0)
    rows = rng.integers(6000, size=9000)
    splits = folding.splits(rows[:, None] / 7, y := (rows % 10 == 0).astype(int), 4, 0)
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(9000))
    for train, test in splits:
        assert (len(train) + len(test), set(rows[train]) & set(rows[test])) == (9000, set())
        assert len(set(rows[test][y[test] == 1])) == pytest.approx(len(set(rows[y == 1])) / 4, abs=1)


def test_a_study_takes_a_table_with_gaps():
    pd.read_csv("t.csv").assign(v=np.where(np.arange(60) < 6, -999, X[:, 1])).to_csv("t.csv", index=False)
    text = (CONFIG % "classifier: lda, sizes: 20").replace("y}}", "y, missing_value: -999, missing: %s}}")
    with pytest.raises(ValueError, match="give missing: impute or missing: drop"):
        loading.check(yaml.safe_load(text % "null"))
    for policy, rows in (("impute", 60), ("drop", 54)):
        cell = loading.check(yaml.safe_load(text % policy)).studies[0].cells[0].arguments()
        assert (call(tasks.size, cell)["rows"], np.isnan(cell["data"][0]).sum()) == (rows, rows - 54)
        assert call(tasks.scores, cell | {"fold": 0})["log_loss"] < 1


@pytest.mark.slow
def test_a_curve_from_the_config_to_the_figure():
    made("classifier: plain, sizes: [40, 8]")
    study, computed = made("classifier: [plain, gp_laplace], sizes: [8, 20, 40]")
    assert computed == [("plain", 20), *(("gp_laplace", n) for n in (8, 20, 40))]
    assert study.log_loss.dims == ("dataset", "classifier", "n", "seed", "fold")
    assert (study.rows.dims, json.loads(study.settings)["sizes"]) == (("dataset",), [8, 20, 40])

    own, losses = study.sel(dataset="t", classifier="plain", seed=0), []
    for fold, (train, test) in enumerate(folding.folds(X, Y, 3, 0)):
        rows = subsets.in_order(Y, train, 0, fold)[:8]
        model = make_pipeline(StandardScaler(), LogisticRegression()).fit(X[rows], Y[rows])
        losses.append(log_loss(Y[test], model.predict_proba(X[test])))
    np.testing.assert_allclose(own.log_loss.sel(n=8), losses)
    row = summary.table(study).set_index(["classifier", "n"]).loc["plain", 8]
    assert row.log_loss == pytest.approx(np.mean(losses))
    assert row.log_loss_standard_error == pytest.approx(pd.Series(losses).sem())

    whole, _ = made("classifier: plain")
    assert whole.log_loss.dims == ("dataset", "classifier", "seed", "fold")
    np.testing.assert_array_equal(whole.log_loss.squeeze(), own.log_loss.sel(n=40))

    errors, loss = gpexp.plot(study).axes
    assert (errors.get_ylabel(), len(loss.lines)) == ("held-out error rate", 2)
    np.testing.assert_allclose(loss.lines[0].get_xydata()[0], [8, np.mean(losses)])
    assert len(gpexp.plot(study, col="classifier").axes) == 4
    assert len(gpexp.plot(own.isel(fold=0)).axes[0].lines) == 1
    assert "at n = 20" in gpexp.plot(study.sel(n=20)).axes[0].get_title()
    xr.testing.assert_equal(summary.scores(study), summary.scores(study.sel(n=40)))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("classifier: gp, sizes: [10, 41]", "41, but 3 folds of the 60 rows of t leave only 40 to train on"),
        ("classifier: [gp, svm], sizes: [4, 20]", "3 rows of each class, which svm .* sizes from 1[01]$"),
        ("classifier: gp_ep, sizes: 20000", "the limit for gp_ep is 10,000 rows"),
        ("classifier: gp, sizes: [0.5, 1]", "sizes must be a whole number from 2"),
    ],
)
def test_sizes_that_the_data_cannot_give_are_refused_with_the_config(keys, message):
    with pytest.raises(ValueError, match=message):
        planned(keys)


def test_the_cost_follows_the_size():
    small, large = (c.cost() for c in planned("classifier: gp, sizes: [4, 40]").cells)
    assert small.operations < large.operations


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::sklearn.exceptions.FitFailedWarning")
@pytest.mark.parametrize("classifier", AXES["classifier"]["enum"])
def test_every_classifier_takes_the_smallest_size_that_is_allowed(classifier):
    """Even where most rows are duplicates."""
    y = np.arange(60) % 2
    data = (np.random.default_rng(0).integers(2, size=(60, 3)) + np.c_[y, 0 * y, 0 * y], y)
    n = 6 if classifier in rivals.RIVALS else 2
    assert np.isfinite(tasks.scores("few", classifier, folds=2, seed=0, fold=0, n=n, data=data)["log_loss"])


@pytest.mark.slow
def test_a_run_computes_only_the_size_that_was_added(tmp_path):
    run(write_config(tmp_path, CONFIG % "classifier: [gp_ep, plain], sizes: [10, 40]"), "--cores", 1)
    output = run(write_config(tmp_path, CONFIG % "classifier: [gp_ep, plain], sizes: [10, 20, 40]"))
    assert jobs(output, "classification_cell") == 2
    assert list(pd.read_csv("results/tables/classification_a.csv").n) == [10, 20, 40] * 2
    assert Path("results/figures/classification_a.png").exists()
