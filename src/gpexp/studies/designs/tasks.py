"""What a worker computes for a fixed-design cell. Every design lies in the box [−3, 3] on each axis."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.stats import qmc, truncnorm

from gpexp.checks import Array
from gpexp.distributions import Uniform
from gpexp.regression.bounds.loads import fixed_bounds
from gpexp.regression.errors.routes import check_size, design_errors, pointwise_errors
from gpexp.streams import design_stream
from gpexp.studies.calling import along
from gpexp.studies.learning_curves.tasks import problem_of, sizes_of

_EDGE, _PLACES = 3.0, 5
_LINE = np.linspace(-4, 4, 161)


def _places_and_scatter(n: int, dimension: int, rng: np.random.Generator) -> tuple[Array, Array]:
    places = rng.uniform(-2, 2, (_PLACES, dimension))[np.arange(n) % _PLACES]
    return places, truncnorm.ppf(rng.random((n, dimension)), -_EDGE, _EDGE)


def _clustered(n: int, dimension: int, rng: np.random.Generator) -> Array:
    places, scatter = _places_and_scatter(n, dimension, rng)
    return places + 0.1 * scatter


DESIGNS: dict[str, Callable[[int, int, np.random.Generator], Array]] = {
    "random": lambda n, dimension, rng: _places_and_scatter(n, dimension, rng)[1],
    "even": lambda n, dimension, rng: _EDGE * (2 * qmc.Halton(dimension, rng=rng).random(n) - 1),
    "clustered": _clustered,
    "repeated": lambda n, dimension, rng: _places_and_scatter(n, dimension, rng)[0],
}


def errors(design: str, seed: int, draw: int, **cell: Any) -> dict[str, Any]:
    problem, sizes, dimension = problem_of(cell), sizes_of(cell), cell["dimension"]
    check_size(problem, sizes)
    rng = design_stream(seed=seed, dimension=dimension, draw=draw)
    X, line = DESIGNS[design](int(sizes[-1]), dimension, rng), _LINE[:, None] * np.eye(1, dimension)
    found = {
        **design_errors(problem, X, sizes),
        **fixed_bounds(problem, X, sizes, Uniform(-_EDGE, _EDGE)),
        "pointwise_error": pointwise_errors(problem, X, line, sizes),
    }
    return along({"n": sizes} | found, "n", "x") | {"x": ("x", _LINE)}
