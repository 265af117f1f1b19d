"""What the function behind a kernel, a truth or a law of the user's must return."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from gpexp.checks import points
from gpexp.kernels.adapters import row_count, signal_and_noise
from gpexp.kernels.algebra import claims
from gpexp.regression.wrong_models.truth import Truth
from gpexp.studies.roles import Tried

_MOST_TRIED_DIMENSIONS, _TRIED_POINTS = 20, 64


def try_kernel(function: Callable[[float], Any], lengthscale: float) -> Tried:
    """Whether it is a covariance is judged in its cells, which know the inputs."""
    kernel, white_noise = signal_and_noise(function(lengthscale))
    if white_noise is not None:
        raise ValueError("leave the WhiteKernel out of it, since the study's noise_variance gives the noise")
    rows = row_count(kernel)
    dimension = 1 if rows else next((count for count, _ in claims(kernel).values()), None)
    facts, rng = {"rows": rows, "dimension": dimension}, np.random.default_rng(0)
    for count in [dimension] if dimension else range(1, _MOST_TRIED_DIMENSIONS + 1):
        X = rng.integers(rows, size=(8, 1)).astype(float) if rows else rng.random((8, count))
        with suppress(TypeError, ValueError):
            return Tried(facts, hashlib.sha256(kernel._between(X, X, None).tobytes()).hexdigest())
    return Tried(facts)


def try_law(function: Callable[..., Any], dimension: int | None = None) -> Tried:
    """Its `dimension` is that of its points, if that does not follow the one that it is asked for."""
    drawn = {}
    for count in [dimension] if dimension else range(1, _MOST_TRIED_DIMENSIONS + 1):
        with suppress(*() if dimension or count == _MOST_TRIED_DIMENSIONS else (Exception,)):
            drawn[count] = points("what it returns", function(_TRIED_POINTS, count, np.random.default_rng(0)))
        if len(drawn) == 2:
            break
    (asked, rows), *others = drawn.items()
    if len(rows) != _TRIED_POINTS or rows.shape[1] != (dimension or rows.shape[1]):
        raise ValueError(f"it must return one point a row, not shape {rows.shape} for n = {_TRIED_POINTS}")
    follows = (asked == 1 or dimension) and all(other.shape != rows.shape for _, other in others)
    return Tried(
        {"dimension": None if follows else rows.shape[1]}, hashlib.sha256(rows.tobytes()).hexdigest()
    )


def try_function(function: Callable[[Any], Any]) -> Tried:
    """On the fewest inputs that it takes. Its cells, which know the inputs, say if it does not suit them."""
    truth, rng = Truth(0, function=function), np.random.default_rng(0)
    for count in range(1, _MOST_TRIED_DIMENSIONS + 1):
        with suppress(TypeError, ValueError):
            return Tried(
                {}, hashlib.sha256(np.asarray(truth.at(rng.random((8, count)))).tobytes()).hexdigest()
            )
    return Tried({})
