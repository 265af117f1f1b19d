import numpy as np
import pytest
import yaml
from scipy import stats

import gpexp
from gpexp.experiments import classification_tasks, datasets, rivals
from gpexp.experiments.bundle import CONFIG_SCHEMA
from gpexp.orthant import problems
from gpexp.plots.classification import ranking

SCHEMA = yaml.safe_load(CONFIG_SCHEMA.read_text())
CLASSIFIERS = SCHEMA["properties"]["classification"]["additionalProperties"]["properties"]["classifier"]


def test_every_benchmark_set_matches_its_checksum_and_has_two_classes():
    assert list(datasets.DATASETS) == SCHEMA["$defs"]["benchmark_sets"]["enum"]
    assert all(set(datasets.load(name)[1]) == {0, 1} for name in datasets.DATASETS)
    shapes = {"ionosphere": (351, 33), "german": (1000, 24), "birthwt": (189, 8), "hepatitis": (155, 19)}
    assert {name: datasets.load(name)[0].shape for name in shapes} == shapes
    X, y = datasets.load("pima")
    assert datasets.checksum(X[::-1], y[::-1]) != datasets.checksum(X, y)


def test_duplicate_rows_stay_in_one_fold():
    X, y = datasets.load("wisconsin")
    splits = rivals.folds(X, y, 10, seed=0)
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(len(X)))
    for train, test in splits:
        assert not set(map(tuple, X[train])) & set(map(tuple, X[test]))


@pytest.mark.parametrize("classifier", CLASSIFIERS["items"]["enum"])
def test_every_classifier_learns_an_easy_problem(classifier):
    y = np.arange(120) % 2
    X = np.random.default_rng(0).normal(size=(120, 2)) + 4 * y[:, None]
    cell = {"data": (X, y), "classifier": classifier, "folds": 3, "seed": 0, "fit_intercept": True}
    scores = classification_tasks.repeat(cell, 0)
    assert scores["error_rate"] <= 0.05
    assert 0.5 < scores["information"] == pytest.approx(1 - scores["log_loss"] / np.log(2), abs=1e-3)


def test_the_ground_truth_is_a_ratio_of_orthant_probabilities():
    i = np.arange(1.0, 7)
    signs, kernel = np.r_[problems.markov_labels(i), 1], gpexp.Matern(0.5, lengthscale=2, variance=25)
    for gap, predicted in enumerate(problems.markov_predictions(6), 1):
        cov = np.eye(7) + np.outer(signs, signs) * kernel(np.r_[i, gap + 0.5] / 10)
        joint, evidence = (
            stats.multivariate_normal(cov=cov[:n, :n], seed=0).cdf(np.zeros(n)) for n in (7, 6)
        )
        assert predicted == pytest.approx(joint / evidence, abs=2e-3)


def test_ranks_and_the_critical_difference():
    """Demšar (2006) has a critical difference of 1.25 for four classifiers on 14 sets."""
    result = ranking(np.tile([0.3, 0.1 + 0.2, 0.1, 0.5], (14, 1)))
    assert list(result.mean_ranks) == [2.5, 2.5, 1, 4]
    assert result.critical_difference == pytest.approx(1.25, abs=0.005)
    assert result.p_value < 1e-6
