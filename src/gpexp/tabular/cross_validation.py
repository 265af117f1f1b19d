"""Held-out probabilities for every row of a table, and their scores."""

import warnings
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gpexp.checks import Array, Indices
from gpexp.io.examples import Examples
from gpexp.latent.copies import cases_of
from gpexp.progress import steps
from gpexp.studies.classification.folding import duplicates, splits
from gpexp.studies.classification.rivals import LEAST_PROBABILITY
from gpexp.tabular.preparation import Preparation
from gpexp.words import counted, listed


class HeldOut(NamedTuple):
    classes: list[str]
    y: Indices
    probabilities: Mapping[str, Array]  # by classifier; a row for each example and a column for each class
    cases: Indices  # a number for each row, which its copies share
    notes: list[str]

    def scores(self, classifier: str) -> dict[str, Array]:
        """Of each case. The Brier score of two classes is halved, as is usual, to (p − y)²."""
        p, truth = self.probabilities[classifier], np.eye(len(self.classes))[self.y]
        of_rows = {
            "accuracy": (p.argmax(axis=1) == self.y).astype(float),
            "log loss": -np.log(np.maximum((p * truth).sum(axis=1), LEAST_PROBABILITY)),
            "Brier score": ((p - truth) ** 2).sum(axis=1) / (2 if len(self.classes) == 2 else 1),
        }
        return {name: self._of_cases(values) for name, values in of_rows.items()}

    def _of_cases(self, values: Array) -> Array:
        """Independent terms with the rows' mean, so that copies do not shrink its standard error."""
        sizes, sums = np.bincount(self.cases), np.bincount(self.cases, values)
        return sums / sizes.mean() + (1 - sizes / sizes.mean()) * values.mean()


def logistic_regression() -> Any:
    return make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))


def cross_validate(examples: Examples, classifiers: Mapping[str, Any], count: int, seed: int) -> HeldOut:
    """Each fold learns its own preparation. A class that its training rows lack gets the probability 0."""
    names, y = np.unique(examples.labels, return_inverse=True)
    classes, values = names.tolist(), examples.values
    if count > len(y):
        raise ValueError(f"--cv {count} asks for more folds than the {len(y):,} rows")
    cases = cases_of(equal := duplicates(values), y)
    notes = _check({name: len(set(cases[y == code])) for code, name in enumerate(classes)}, count, len(y))
    notes += _repeats(equal.max() + 1, cases.max() + 1, len(y))
    probabilities = {name: np.zeros((len(y), len(classes))) for name in classifiers}
    unseen: Counter[str] = Counter()
    for training, tested in steps("folds", _folds(cases, y, count, seed)):
        train, test = values[training], values[tested]
        preparation = Preparation.learn(examples.encoding, train)
        columns = np.nonzero(~preparation.is_usable(test) & ~np.isnan(test))[1]
        unseen.update(list(examples.encoding.columns)[column] for column in columns)
        for name, classifier in classifiers.items():
            model = clone(classifier).fit(preparation.apply(train), names[y[training]])
            places = tested[:, None], np.searchsorted(names, model.classes_)
            probabilities[name][places] = model.predict_proba(preparation.apply(test))
    if unseen:
        notes.append(
            f"imputed {counted(unseen.total(), 'held-out cell')} in {listed(list(unseen))}, "
            "where the fold's training rows lack the category or the column"
        )
    return HeldOut(classes, y, probabilities, cases, notes)


def _check(rows: Mapping[str, int], count: int, total: int) -> list[str]:
    """`rows` counts the distinct ones of each class. Returns notes."""
    single = [repr(name) for name in rows if rows[name] == 1]
    if single and len(rows) == 2:
        raise ValueError(f"--cv needs two distinct rows of each of two classes, and {single[0]} has one")
    notes = []
    if rare := [f"{name!r} ({rows[name]})" for name in rows if 1 < rows[name] < count]:
        notes.append(f"there are fewer rows than folds of {listed(rare)}, so some folds test none")
    if single:
        loss = -np.log(LEAST_PROBABILITY) / total
        notes.append(
            f"there is only one row of {listed(single)}; no classifier can learn a class that is held out "
            f"whole, so each such row is an error and adds {loss:.2g} to the log loss"
        )
    return notes


def _repeats(distinct: int, cases: int, rows: int) -> list[str]:
    """A note, if any rows are equal."""
    if distinct == rows:
        return []
    reading = (
        "equal rows share a fold, so the scores are those of rows not seen before"
        if cases == distinct
        else "most of them have several classes, so each row counts as a case of its own"
    )
    return [f"the {rows:,} rows have {counted(distinct, 'distinct set')} of features; {reading}"]


def _folds(cases: Indices, y: Indices, count: int, seed: int) -> list[tuple[Indices, Indices]]:
    """With fewer cases than folds, each case has its own."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of rare classes: see _check
        folds = [fold for fold in splits(cases[:, None].astype(float), y, count, seed) if len(fold[1])]
    if any(len(set(y[train])) < 2 for train, _ in folds):
        raise ValueError(
            f"--cv {count} leaves a fold with only one class to learn from; it takes more folds, or more "
            "distinct rows of each class"
        )
    return folds
