"""The GP's rivals. Each is tuned by three-fold cross-validation inside the training rows."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from gpexp.checks import Array, Indices
from gpexp.studies.classification.folding import folds

LEAST_PROBABILITY = 1e-4  # in the log loss, for every classifier alike; votes and leaves give exact zeros
INNER_FOLDS = 3


def log_loss(model: Any, X: Array, y: Indices) -> float:
    given = np.sum(model.predict_proba(X) * (model.classes_ == y[:, None]), axis=1)
    return float(-np.log(np.maximum(given, LEAST_PROBABILITY)).mean())


_C = np.logspace(-3, 3, 7)
# scikit-learn 1.10 replaces C with alpha = 1/C.
_PENALTIES = {"alpha": 1 / _C} if "alpha" in LogisticRegression().get_params() else {"C": _C}
_FOREST = {"min_samples_leaf": [1, 4, 12], "max_features": ["sqrt", 0.6]}
# Each gives a model and its grid, for a table of that size.
RIVALS: dict[str, Callable[[int, int], tuple[Any, Mapping[str, Any]]]] = {
    "logistic": lambda rows, columns: (LogisticRegression(solver="lbfgs", max_iter=1000), _PENALTIES),
    "lda": lambda rows, columns: (
        LinearDiscriminantAnalysis(solver="lsqr"),
        {"shrinkage": [1e-4, 0.01, 0.1, 0.3, 0.7]},
    ),
    "qda": lambda rows, columns: (
        QuadraticDiscriminantAnalysis(solver="eigen"),
        {"shrinkage": [0.003, 0.03, 0.1, 0.3, 0.6, 0.9]},
    ),
    "naive_bayes": lambda rows, columns: (GaussianNB(), {"var_smoothing": [1e-9, 1e-3, 0.1, 1, 3, 10]}),
    "knn": lambda rows, columns: (
        KNeighborsClassifier(),
        {"n_neighbors": [k for k in (1, 3, 7, 15, 31, 63) if k <= rows // 2]},
    ),
    "svm": lambda rows, columns: (
        SVC(),
        {"C": np.logspace(-1, 3, 5), "gamma": np.logspace(-2, 0.5, 4) / columns},
    ),
    "tree": lambda rows, columns: (
        DecisionTreeClassifier(),
        {"max_depth": [2, 3, 5, None], "min_samples_leaf": [2, 8, 25]},
    ),
    "random_forest": lambda rows, columns: (RandomForestClassifier(), _FOREST),
    "extra_trees": lambda rows, columns: (ExtraTreesClassifier(), _FOREST),
    "gradient_boosting": lambda rows, columns: (
        HistGradientBoostingClassifier(min_samples_leaf=10),
        {"learning_rate": [0.02, 0.05, 0.15], "max_depth": [2, 4]},
    ),
    "mlp": lambda rows, columns: (MLPClassifier((16,), solver="lbfgs"), {"alpha": [0.1, 1, 3, 10, 30]}),
}


def _folds_of_few(X: Array, y: Indices, seed: int) -> list[tuple[Indices, Indices]]:
    """Duplicates are parted if a fold would otherwise have too little to learn from."""
    splits = folds(X, y, INNER_FOLDS, seed)
    if all(len(test) and np.bincount(y[train], minlength=y.max() + 1).min() > 1 for train, test in splits):
        return splits
    return list(StratifiedKFold(INNER_FOLDS, shuffle=True, random_state=seed % 2**32).split(X, y))


def fit_rival(name: str, X: Array, y: Indices, seed: int, *, is_subset: bool = False) -> Any:
    """Tuned for log loss. The SVM has no probabilities, so it is tuned for accuracy and then calibrated."""
    model, grid = RIVALS[name](*X.shape)
    if "random_state" in model.get_params():
        model.set_params(random_state=seed % 2**32)
    inner = _folds_of_few(X, y, seed) if is_subset else folds(X, y, INNER_FOLDS, seed)
    scoring = "accuracy" if name == "svm" else lambda *arguments: -log_loss(*arguments)
    best = GridSearchCV(model, grid, scoring=scoring, cv=inner).fit(X, y).best_estimator_
    return CalibratedClassifierCV(clone(best), cv=inner, ensemble=False).fit(X, y) if name == "svm" else best
