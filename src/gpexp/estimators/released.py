"""Classifiers pickled by earlier releases, which answer as they did there. Those of 0.1.0 hold no labels."""

from __future__ import annotations

import warnings
from functools import partial
from typing import Any

import numpy as np

from gpexp.checks import Array
from gpexp.kernels.gram import ROUNDING
from gpexp.kernels.standard import Stationary
from gpexp.latent.precomputed import is_precomputed


def completed(state: dict[str, Any]) -> dict[str, Any]:
    """A classifier's attributes, with those that its release lacked."""
    if "classes_" not in state:
        return state
    lacking: dict[str, Any] = {"_columns": None, "_kernel_order": slice(None), "_in_pairs": False}
    lacking["n_classes_"] = len(state["classes_"])
    if is_precomputed(state["kernel"]):  # a constant diagonal stood for that of new rows
        known = state["_models"][0].source[:, -2]
        lacking["diagonal"] = float(known.mean()) if np.ptp(known) <= ROUNDING * known.max() else None
    return lacking | state


def from_bytes_alone(parts: dict[str, Any]) -> dict[str, Any]:
    """Those of a `CompactPosterior` in format 1, which had no dither, drifts or unrounded particles."""
    rows = len(parts["mean"])
    return parts | {
        "particles": np.pad(parts["particles"], [(0, 1), (0, 0)]),
        "drifts": np.zeros((rows, len(parts["starts"])), np.float32),
        "unrounded": np.zeros((rows, 0), np.float32),
    }


def kernel_as_fitted(kernel: Any) -> Any:
    """Release 0.1.0 passed over the `__call__` of a subclass, so its posterior belongs to the parent's."""
    return partial(Stationary.__call__, kernel) if isinstance(kernel, Stationary) else kernel


def warn_of_narrow_intervals() -> None:
    warnings.warn(
        "this classifier was fitted by gpexp 0.1.0, whose intervals take the fitted kernel and intercept as "
        "known and can be far too narrow; fit it again",
        stacklevel=4,
    )


def with_the_others_held(ends: Array, against_the_rest: Array) -> Array:
    """Each class's own interval, normalised with the other classes at their probabilities."""
    others = against_the_rest.sum(axis=1, keepdims=True) - against_the_rest + 1e-300
    return ends / (ends + others)
