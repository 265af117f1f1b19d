"""From the training rows to the fitted two-class models."""

from __future__ import annotations

from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed

from gpexp import progress
from gpexp.checks import Array, Indices
from gpexp.estimators.settings import Settings
from gpexp.latent import families
from gpexp.latent.binary import BinaryClassifier


def form(kernel: Any, is_training: bool = True) -> dict[str, Any]:
    """What scikit-learn is to require of X. New rows become doubles a block at a time."""
    if families.takes_objects(kernel):
        return {"ensure_2d": False, "dtype": None, "allow_nd": True}
    return {"dtype": np.float64 if is_training else [np.float64, np.float32, np.int64]}


def depends_on_scale(kernel: Any, settings: Settings) -> bool:
    """Whether the spreads of the columns have a say in the fitted kernel."""
    return kernel is None or (settings.optimizer is not None and getattr(kernel, "n_dims", 1) > 0)


def sorted_rows(X: np.ndarray, codes: Indices) -> Indices:
    """So that the order of the rows cannot matter. Objects have no order, and stay in theirs."""
    return np.arange(len(X)) if X.dtype == object else np.lexsort((codes, *X.reshape(len(X), -1).T))


def fitted_models(
    source: Array,
    tasks: list[tuple[Indices, Array]],
    kernel: Any,
    settings: Settings,
    seeds: list[tuple[int, int]],
    earlier: list[BinaryClassifier],
) -> list[BinaryClassifier]:
    """In threads under any backend of joblib, since the models share `source`."""
    threads = min(effective_n_jobs(settings.jobs), len(tasks))
    settings.require_room(max(len(rows) for rows, _ in tasks), len(tasks), threads)
    is_warm = len(earlier) == len(tasks) and earlier[0].has_labels and repr(earlier[0].given) == repr(kernel)
    starts = [model.theta for model in earlier] if is_warm else [None] * len(tasks)
    fits = Parallel(threads, backend="threading", return_as="generator")(
        delayed(BinaryClassifier.fitted)(source, rows, signs, kernel, settings, seed, start)
        for (rows, signs), seed, start in zip(tasks, seeds, starts, strict=True)
    )
    turns = progress.steps("two-class models", tasks) if len(tasks) > 1 else tasks
    return [model for _, model in zip(turns, fits, strict=True)]
