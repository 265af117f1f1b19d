import numpy as np
import pytest

from gpexp.studies.classification import folding, tasks
from gpexp.studies.classification.definition import AXES
from gpexp.studies.common import datasets


def test_duplicate_rows_stay_in_one_fold():
    X, y = datasets.load("wisconsin")
    splits = folding.folds(X, y, 10, seed=0)
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(len(X)))
    for train, test in splits:
        assert not set(map(tuple, X[train])) & set(map(tuple, X[test]))


@pytest.mark.filterwarnings("error::FutureWarning")
@pytest.mark.parametrize(
    "classifier",
    [
        pytest.param(name, marks=[pytest.mark.slow] * (name in ("random_forest", "extra_trees")))
        for name in AXES["classifier"]["enum"]
    ],
)
@pytest.mark.slow
def test_every_classifier_learns_an_easy_problem(classifier):
    y = np.arange(120) % 2
    X = np.random.default_rng(0).normal(size=(120, 2)) + 4 * y[:, None]
    scores = tasks.scores("easy", classifier, folds=3, seed=0, fold=0, data=(X, y))
    assert scores["error_rate"] <= 0.05
    assert 0.5 < scores["information"] == pytest.approx(1 - scores["log_loss"] / np.log(2), abs=1e-3)
