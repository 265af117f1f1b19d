"""What a worker computes for an evidence cell: the marginal likelihood under β·exp(−α·d²), for each β."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import scale

from gpexp.classification.estimator import GPClassifier
from gpexp.kernels import RBF
from gpexp.streams import trial_stream
from gpexp.studies.common import datasets


def repeat(cell: Mapping[str, Any], trial: int) -> dict[str, Any]:
    X, y = datasets.of_cell(cell)
    X = scale(SimpleImputer(strategy="median").fit_transform(X))
    rng = trial_stream(seed=cell["seed"], dimension=len(X), trial=trial)
    options: dict[str, Any] = {"method": cell["estimator"], "optimize": False, "fit_intercept": False}
    rows = []
    for beta in cell["beta"]:
        model = GPClassifier(
            RBF(1 / math.sqrt(2 * cell["alpha"]), variance=beta), random_state=rng, **options
        )
        rows.append((model.fit(X, y).log_marginal_likelihood_value_, model.log_marginal_likelihood_error_))
    return dict(zip(("log_evidence", "log_evidence_error"), np.transpose(rows), strict=True))


def once(cell: Mapping[str, Any]) -> dict[str, Any]:
    return {"beta": np.array(cell["beta"])}
