"""What a worker computes for an evidence cell: the marginal likelihood under β·exp(−α·d²), for each β."""

import math
from typing import Any

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import scale

from gpexp.checks import Array, Indices
from gpexp.estimators.classifier import GPClassifier
from gpexp.kernels.standard import RBF
from gpexp.streams import trial_stream
from gpexp.studies.calling import along
from gpexp.studies.common import datasets
from gpexp.studies.orthant.contracts import evidence_by
from gpexp.studies.roles import Own


def evidence(
    dataset: str,
    estimator: str | Own,
    alpha: float,
    beta: list[float],
    seed: int,
    trial: int,
    samples: int = 0,
    data: Any = None,
) -> dict[str, Any]:
    X, y = datasets.examples(dataset, data)
    X = scale(SimpleImputer(strategy="median").fit_transform(X))
    rng = trial_stream(seed=seed, dimension=len(X), trial=trial)
    options: dict[str, Any] = {"method": estimator, "optimize": False, "fit_intercept": False}
    rows = []
    for variance in beta:
        kernel = RBF(1 / math.sqrt(2 * alpha), variance=variance)
        if isinstance(estimator, Own):
            rows.append(_by_own(estimator.function, kernel(X), y, samples, rng))
        else:
            model = GPClassifier(kernel, random_state=rng, **options).fit(X, y)
            rows.append((model.log_marginal_likelihood_value_, model.log_marginal_likelihood_error_))
    values, errors = np.transpose(rows)
    return along({"beta": beta, "log_evidence": values, "log_evidence_error": errors}, "beta")


def _by_own(
    function: Any, K: Array, y: Indices, samples: int, rng: np.random.Generator
) -> tuple[float, float]:
    """As for the classifier: with more than two classes, the mean over each against the rest."""
    classes = range(y.max() + 1) if y.max() > 1 else [1]
    found = [evidence_by(function, K, np.where(y == label, 1.0, -1.0), samples, rng) for label in classes]
    values, errors = zip(*found, strict=True)
    return sum(values) / len(found), math.hypot(*errors) / len(found)
