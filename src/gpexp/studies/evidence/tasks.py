"""What a worker computes for an evidence cell: the marginal likelihood under β·exp(−α·d²), for each β."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import scale

from gpexp.checks import Array, Indices
from gpexp.estimators.classifier import GPClassifier
from gpexp.kernels.standard import RBF
from gpexp.streams import trial_stream
from gpexp.studies.common import datasets
from gpexp.studies.orthant.contracts import evidence_by


def repeat(cell: Mapping[str, Any], trial: int) -> dict[str, Any]:
    X, y = datasets.of_cell(cell)
    X = scale(SimpleImputer(strategy="median").fit_transform(X))
    rng = trial_stream(seed=cell["seed"], dimension=len(X), trial=trial)
    options: dict[str, Any] = {"method": cell["estimator"], "optimize": False, "fit_intercept": False}
    rows = []
    for beta in cell["beta"]:
        kernel = RBF(1 / math.sqrt(2 * cell["alpha"]), variance=beta)
        if own := cell.get("custom", {}).get("estimator"):
            rows.append(_by_own(own["function"], kernel(X), y, cell["samples"], rng))
        else:
            model = GPClassifier(kernel, random_state=rng, **options).fit(X, y)
            rows.append((model.log_marginal_likelihood_value_, model.log_marginal_likelihood_error_))
    return dict(zip(("log_evidence", "log_evidence_error"), np.transpose(rows), strict=True))


def _by_own(
    function: Any, K: Array, y: Indices, samples: int, rng: np.random.Generator
) -> tuple[float, float]:
    """As for the classifier: with more than two classes, the mean over each against the rest."""
    classes = range(y.max() + 1) if y.max() > 1 else [1]
    found = [evidence_by(function, K, np.where(y == label, 1.0, -1.0), samples, rng) for label in classes]
    error = math.hypot(*(estimate.standard_error for estimate in found))
    return sum(estimate.log_probability for estimate in found) / len(found), error / len(found)


def once(cell: Mapping[str, Any]) -> dict[str, Any]:
    return {"beta": np.array(cell["beta"])}
