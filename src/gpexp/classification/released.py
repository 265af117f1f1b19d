"""Classifiers pickled by release 0.1.0. They hold no labels, so they answer as they did there."""

from __future__ import annotations

import warnings
from functools import partial
from typing import Any

from gpexp.checks import Array
from gpexp.kernels import Stationary


def kernel_as_fitted(kernel: Any) -> Any:
    """That release passed over the `__call__` of a subclass, so its posterior belongs to the parent's."""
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
