"""What a worker computes for a cross-validation cell."""

import math
import warnings
from collections.abc import Mapping
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gpexp.studies.classification import subsets
from gpexp.studies.classification.contract import classifier_of
from gpexp.studies.classification.folding import folds, splits
from gpexp.studies.classification.rivals import fit_rival, log_loss
from gpexp.studies.common import datasets
from gpexp.studies.common.clock import cpu_time


def repeat(cell: Mapping[str, Any], fold: int) -> dict[str, Any]:
    X, y = datasets.of_cell(cell)
    train, test = (splits if "n" in cell else folds)(X, y, cell["folds"], cell["seed"])[fold]
    if not len(test):
        raise ValueError(f"{cell['dataset']} has too few distinct rows for {cell['folds']} folds")
    if "n" in cell:
        train = subsets.first(cell["n"], y, train, cell["seed"], fold)
    X = make_pipeline(SimpleImputer(strategy="median"), StandardScaler()).fit(X[train]).transform(X)
    start = cpu_time()
    if own := cell.get("custom", {}).get("classifier"):
        model = classifier_of(own["function"], cell["seed"])
        model.fit(X[train], y[train])
        if not hasattr(model, "classes_"):
            model.classes_ = np.unique(y[train])
    elif (name := cell["classifier"]).startswith("gp"):
        gp = import_module("gpexp.estimators.classifier").GPClassifier  # rivals' cells do not depend on it
        options = {"fit_intercept": cell["fit_intercept"], "random_state": cell["seed"]}
        model = gp(method=name.removeprefix("gp_") if "_" in name else "auto", **options).fit(
            X[train], y[train]
        )
    else:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model = fit_rival(name, X[train], y[train], cell["seed"], is_subset="n" in cell)
    loss, shares = log_loss(model, X[test], y[test]), np.unique(y[train], return_counts=True)[1] / len(train)
    return {
        "error_rate": np.mean(np.ravel(model.predict(X[test])) != y[test]),
        "log_loss": loss,
        "information": (-shares @ np.log(shares) - loss) / math.log(2),
        "test_rows": len(test),
        "cpu_seconds": cpu_time() - start,
    }


def once(cell: Mapping[str, Any]) -> dict[str, Any]:
    rows, features = datasets.of_cell(cell)[0].shape
    return {"rows": rows, "features": features}
