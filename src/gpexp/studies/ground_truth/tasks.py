"""What a worker computes for a ground-truth cell: one method on the markov_probit problem."""

import math
import warnings
from functools import cache
from typing import Any

import numpy as np

from gpexp.checks import AccuracyWarning, Array
from gpexp.estimators.classifier import GPClassifier
from gpexp.kernels.standard import Matern
from gpexp.orthant import problems
from gpexp.streams import trial_stream
from gpexp.studies.common.clock import cpu_time
from gpexp.studies.orthant.contracts import evidence_by
from gpexp.studies.roles import Own

_KERNEL = Matern(0.5, lengthscale=problems.MARKOV_LENGTHSCALE, variance=problems.MARKOV_VARIANCE)


@cache
def _exact(size: int) -> Array:
    return problems.markov_predictions(size)


def _fit(size: int, method: str, samples: int, rng: np.random.Generator) -> Any:
    i = np.arange(1.0, size + 1)
    options: dict[str, Any] = {
        "optimize": False,
        "fit_intercept": False,
        "samples": samples,
        "random_state": rng,
    }
    model = GPClassifier(_KERNEL, method=method, **options)
    return model.fit(problems.MARKOV_SPACING * i[:, None], problems.markov_labels(i))


def trial(dimension: int, estimator: str | Own, samples: int, seed: int, trial: int) -> dict[str, Any]:
    exact, midpoints = _exact(dimension), problems.MARKOV_SPACING * (np.arange(1, dimension)[:, None] + 0.5)
    rng = trial_stream(seed=seed, dimension=dimension, trial=trial)
    if isinstance(estimator, Own):
        return _by_own(estimator.function, midpoints, samples, rng)
    start, error, evidence = cpu_time(), math.nan, math.nan
    with warnings.catch_warnings(action="ignore", category=AccuracyWarning):
        try:
            model = _fit(dimension, estimator, samples, rng)
            error = np.abs(model.predict_proba(midpoints)[:, 1] - exact).mean()
            doubts = model._models[0].doubts  # recorded warnings could be another thread's
            evidence, status = model.log_marginal_likelihood_value_, "doubtful" if doubts else "ok"
        except ValueError:
            if estimator != "integ":  # which may lose all its points
                raise
            status = "failed"
    return {
        "probability_error": error,
        "log_evidence": evidence,
        "status": status,
        "cpu_seconds": cpu_time() - start,
    }


def _by_own(function: Any, midpoints: Array, samples: int, rng: np.random.Generator) -> dict[str, Any]:
    """A prediction is the evidence with one more positive label, over the evidence without it."""
    i, start = np.arange(1.0, len(midpoints) + 2), cpu_time()
    X, y = problems.MARKOV_SPACING * i, problems.markov_labels(i)
    sets = [(X, y), *((np.r_[X, x], np.r_[y, 1]) for x in midpoints)]
    logs = np.array([evidence_by(function, _KERNEL(x), labels, samples, rng)[0] for x, labels in sets])
    return {
        "probability_error": np.abs(np.exp(np.minimum(logs[1:] - logs[0], 0)) - _exact(len(i))).mean(),
        "log_evidence": logs[0],
        "status": "failed" if np.isnan(logs).any() else "ok",
        "cpu_seconds": cpu_time() - start,
    }


def exact(dimension: int) -> dict[str, Any]:
    return {"exact_log_evidence": problems.log_probabilities("markov_probit", dimension)[-1]}
