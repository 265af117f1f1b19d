"""What one fold costs."""

from typing import Any, NamedTuple

from gpexp.checks import Array, Indices
from gpexp.studies.classification.definition import GPS
from gpexp.studies.common.datasets import examples
from gpexp.studies.common.fit_cost import (
    SCIKIT_LEARN,
    models,
    of_fit,
    of_predictions,
    of_search,
    usual_samples,
)
from gpexp.studies.cost import MB, SECOND, Cost
from gpexp.studies.roles import written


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


def cost(dataset: str, classifier: Any, folds: int, n: int | None = None, data: Any = None) -> Cost:
    return _of_fold(*examples(dataset, data), written(classifier), folds, n).timed()


def _of_fold(X: Array, y: Indices, name: str, folds: int, size: int | None) -> Cost:
    """In a study with `sizes`, the fit takes only so many rows."""
    tested = len(X) // folds
    n = min(size or len(X), len(X) - tested)
    is_dealt = size and len(X) > 3000  # otherwise the folds are balanced a row at a time
    data = SCIKIT_LEARN + Cost(2000 * X.size + (not is_dealt) * 4e5 * len(X) * folds, 8 * X.size)
    if name not in GPS:
        fixed, rate, power = _TUNING.get(name, _FOREST)
        seconds = fixed + 2e-4 * n + rate * n**power * (X.shape[1] + 2)
        return data + Cost(seconds * SECOND, min(n**2, 250 * MB) if name == "svm" else 1000 * n)
    method, samples, count = name.partition("_")[2] or "auto", usual_samples(n), models(int(y.max()) + 1)
    each = of_search(method, n) + of_fit(method, n, samples) + of_predictions(method, n, samples, 2 * tested)
    return data + each.times(count) + Cost(0, (count - 1) * n * (2 * n + samples / 2))
