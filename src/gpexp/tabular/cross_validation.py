"""Held-out probabilities for every row of a table, and their scores."""

import warnings
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gpexp.checks import Array, Indices
from gpexp.io.examples import Examples
from gpexp.io.summaries import listed
from gpexp.progress import steps
from gpexp.studies.classification.rivals import LEAST_PROBABILITY
from gpexp.tabular.preparation import Preparation
from gpexp.words import counted


class HeldOut(NamedTuple):
    classes: list[str]
    y: Indices
    probabilities: Mapping[str, Array]  # by classifier; a row for each example and a column for each class
    notes: list[str]

    def scores(self, classifier: str) -> dict[str, Array]:
        """Of each row. The Brier score of two classes is halved, as is usual, to (p − y)²."""
        p, truth = self.probabilities[classifier], np.eye(len(self.classes))[self.y]
        return {
            "accuracy": (p.argmax(axis=1) == self.y).astype(float),
            "log loss": -np.log(np.maximum((p * truth).sum(axis=1), LEAST_PROBABILITY)),
            "Brier score": ((p - truth) ** 2).sum(axis=1) / (2 if len(self.classes) == 2 else 1),
        }


def logistic_regression() -> Any:
    return make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))


def cross_validate(examples: Examples, classifiers: Mapping[str, Any], count: int, seed: int) -> HeldOut:
    """Each fold learns its own preparation. A class that its training rows lack gets the probability 0."""
    names, y = np.unique(examples.labels, return_inverse=True)
    classes, values = names.tolist(), examples.values
    notes = _check(dict(zip(classes, np.bincount(y), strict=True)), count)
    probabilities = {name: np.zeros((len(y), len(classes))) for name in classifiers}
    unseen: Counter[str] = Counter()
    for is_test in steps("folds", _folds(y, count, seed)):
        train, test = values[~is_test], values[is_test]
        preparation = Preparation.learn(examples.encoding, train)
        columns = np.nonzero(~preparation.is_usable(test) & ~np.isnan(test))[1]
        unseen.update(list(examples.encoding.columns)[column] for column in columns)
        for name, classifier in classifiers.items():
            model = clone(classifier).fit(preparation.apply(train), names[y[~is_test]])
            places = np.ix_(is_test, np.isin(names, model.classes_))
            probabilities[name][places] = model.predict_proba(preparation.apply(test))
    if unseen:
        notes.append(
            f"imputed {counted(unseen.total(), 'held-out cell')} in {listed(list(unseen))}, "
            "where the fold's training rows lack the category or the column"
        )
    return HeldOut(classes, y, probabilities, notes)


def _check(rows: Mapping[str, int], count: int) -> list[str]:
    """`rows` counts those of each class. Returns notes."""
    if count > sum(rows.values()):
        raise ValueError(f"--cv {count} asks for more folds than the {sum(rows.values()):,} rows")
    single = [repr(name) for name in rows if rows[name] == 1]
    if single and len(rows) == 2:
        raise ValueError(f"--cv needs two rows of each of two classes, and {single[0]} has one")
    notes = []
    if rare := [f"{name!r} ({rows[name]})" for name in rows if 1 < rows[name] < count]:
        notes.append(f"there are fewer rows than folds of {listed(rare)}, so some folds test none")
    if single:
        loss = -np.log(LEAST_PROBABILITY) / sum(rows.values())
        notes.append(
            f"there is only one row of {listed(single)}; no classifier can learn a class that is held out "
            f"whole, so each such row is an error and adds {loss:.2g} to the log loss"
        )
    return notes


def _folds(y: Indices, count: int, seed: int) -> list[np.ndarray]:
    """Whether each row is tested. scikit-learn's stratified folds need a class with a row for each."""
    fold = np.empty(len(y), dtype=int)
    if count > np.bincount(y).max():
        fold[np.lexsort((np.random.default_rng(seed).random(len(y)), y))] = np.arange(len(y)) % count
    else:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of rare classes: see _check
            splits = StratifiedKFold(count, shuffle=True, random_state=seed % 2**32).split(y, y)
            for k, (_, test) in enumerate(splits):
                fold[test] = k
    folds = [fold == k for k in range(count)]
    if any(len(set(y[~is_test])) < 2 for is_test in folds):
        raise ValueError(f"--cv {count} leaves a fold with only one class to learn from; give more folds")
    return folds
