"""Random streams that depend on what they are for, never on who runs them or in which order."""

import numpy as np

from gpexp.checks import Array

_DESIGN, _TRIAL = range(2)


def training_inputs(n: int, *, seed: int, dimension: int, draw: int) -> Array:
    """n points from N(0, I). The first m of them are the same for every n ≥ m."""
    return _stream(seed, _DESIGN, dimension, draw).standard_normal((n, dimension))


def trial_stream(*, seed: int, dimension: int, trial: int) -> np.random.Generator:
    """The randomness of one trial of an orthant estimator."""
    return _stream(seed, _TRIAL, dimension, trial)


def _stream(seed: int, *key: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))
