"""Random streams that depend on what they are for, never on who runs them or in which order."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

import numpy as np

_DESIGN, _TRIAL, _HYPERCUBE, _NODES, _PILOT, _PROBLEM, _CELL = range(7)


def design_stream(*, seed: int, dimension: int, draw: int) -> np.random.Generator:
    """The randomness of one training set, whatever its size."""
    return _stream(seed, _DESIGN, dimension, draw)


def hypercube_stream(*, seed: int, dimension: int, draw: int, n: int) -> np.random.Generator:
    return _stream(seed, _HYPERCUBE, dimension, draw, n)


def node_stream(*, seed: int, draw: int) -> np.random.Generator:
    """The test inputs on which one training set is judged, where they are sampled."""
    return _stream(seed, _NODES, draw)


def pilot_stream(*, seed: int) -> np.random.Generator:
    return _stream(seed, _PILOT)


def trial_stream(*, seed: int, dimension: int, trial: int) -> np.random.Generator:
    """The randomness of one trial of an orthant estimator."""
    return _stream(seed, _TRIAL, dimension, trial)


def problem_stream(*, seed: int, dimension: int, trial: int) -> np.random.Generator:
    """The randomness of the problem that all estimators get in one trial."""
    return _stream(seed, _PROBLEM, dimension, trial)


def cell_stream(arguments: Mapping[str, Any], *, repeat: int) -> np.random.Generator:
    """Another for each cell and repeat of an experiment."""
    key = hashlib.sha256(json.dumps(arguments, sort_keys=True).encode()).digest()[:16]
    return _stream(arguments["seed"], _CELL, repeat, int.from_bytes(key))


def _stream(seed: int, *key: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))
