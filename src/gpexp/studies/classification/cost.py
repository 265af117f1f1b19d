"""What one fold costs."""

from typing import NamedTuple

from gpexp.studies.classification.checks import GPS
from gpexp.studies.common.datasets import of_cell
from gpexp.studies.common.fit_cost import (
    SCIKIT_LEARN,
    models,
    of_fit,
    of_predictions,
    of_search,
    usual_samples,
)
from gpexp.studies.kind import MB, SECOND, Cost, Values


class _Tuning(NamedTuple):
    """It takes fixed + rate × rows^power × (features + 2) seconds."""

    fixed: float
    rate: float
    power: float


_FOREST = _Tuning(3.0, 3e-5, 1.25)  # a user's classifier is taken to be as dear
_TUNING = {
    **dict.fromkeys(("logistic", "lda", "qda", "naive_bayes"), _Tuning(0.15, 2e-6, 1)),
    "knn": _Tuning(0.15, 1.2e-9, 2),
    "svm": _Tuning(0.35, 6e-8, 2),
    "tree": _Tuning(0.15, 1.3e-6, 1.25),
    "random_forest": _FOREST,
    "extra_trees": _Tuning(2.4, 1.3e-5, 1.25),
    "gradient_boosting": _Tuning(0.85, 1.15e-4, 0.8),
    "mlp": _Tuning(0.5, 4.5e-5, 1),
}


def cost(cell: Values) -> Cost:
    """In a study with `sizes`, the fit takes only the cell's `n` rows."""
    (X, y), name, folds = of_cell(cell), cell["classifier"], cell["folds"]
    tested = len(X) // folds
    n = min(cell.get("n", len(X)), len(X) - tested)
    is_dealt = "n" in cell and len(X) > 3000  # otherwise the folds are balanced a row at a time
    data = SCIKIT_LEARN + Cost(2000 * X.size + (not is_dealt) * 4e5 * len(X) * folds, 8 * X.size)
    if name not in GPS:
        fixed, rate, power = _TUNING.get(name, _FOREST)
        seconds = fixed + 2e-4 * n + rate * n**power * (X.shape[1] + 2)
        return data + Cost(seconds * SECOND, min(n**2, 250 * MB) if name == "svm" else 1000 * n)
    method, samples, count = name.partition("_")[2] or "auto", usual_samples(n), models(int(y.max()) + 1)
    each = of_search(method, n) + of_fit(method, n, samples) + of_predictions(method, n, samples, 2 * tested)
    return data + each.times(count) + Cost(0, (count - 1) * n * (2 * n + samples / 2))
