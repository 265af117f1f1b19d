"""What a worker computes for a cross-validation cell."""

import math
import warnings
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gpexp.studies.classification import folding, subsets
from gpexp.studies.classification.contract import classifier_of
from gpexp.studies.classification.rivals import fit_rival, log_loss
from gpexp.studies.common import datasets
from gpexp.studies.common.clock import cpu_time
from gpexp.studies.roles import Own


def scores(
    dataset: str,
    classifier: str | Own,
    folds: int,
    seed: int,
    fold: int,
    n: int | None = None,
    fit_intercept: bool = True,
    data: Any = None,
) -> dict[str, Any]:
    X, y = datasets.examples(dataset, data)
    train, test = (folding.splits if n else folding.folds)(X, y, folds, seed)[fold]
    if not len(test):
        raise ValueError(f"{dataset} has too few distinct rows for {folds} folds")
    if n:
        train = subsets.first(n, y, train, seed, fold)
    X = make_pipeline(SimpleImputer(strategy="median"), StandardScaler()).fit(X[train]).transform(X)
    start = cpu_time()
    if isinstance(classifier, Own):
        model = classifier_of(classifier.function, seed)
        model.fit(X[train], y[train])
        if not hasattr(model, "classes_"):
            model.classes_ = np.unique(y[train])
    elif classifier.startswith("gp"):
        gp = import_module("gpexp.estimators.classifier").GPClassifier  # rivals' cells do not depend on it
        method = classifier.partition("_")[2] or "auto"
        model = gp(method=method, fit_intercept=fit_intercept, random_state=seed).fit(X[train], y[train])
    else:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model = fit_rival(classifier, X[train], y[train], seed, is_subset=bool(n))
    loss, shares = log_loss(model, X[test], y[test]), np.unique(y[train], return_counts=True)[1] / len(train)
    return {
        "error_rate": np.mean(np.ravel(model.predict(X[test])) != y[test]),
        "log_loss": loss,
        "information": (-shares @ np.log(shares) - loss) / math.log(2),
        "test_rows": len(test),
        "cpu_seconds": cpu_time() - start,
    }


def size(dataset: str, data: Any = None) -> dict[str, Any]:
    rows, features = datasets.examples(dataset, data)[0].shape
    return {"rows": rows, "features": features}
