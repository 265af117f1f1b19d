"""Scrambled Sobol points, in independent groups that threads may share."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from gpexp.checks import Array
from gpexp.numerics import sobol
from gpexp.numerics.threads import in_threads
from gpexp.orthant.sampling.groups import GROUPS, group_sizes, most_points

_Result = TypeVar("_Result")
_MOST_HELD = 2**21  # coordinates × points in one group


def in_groups(
    work: Callable[[Array], _Result],
    dimension: int,
    samples: int,
    rng: np.random.Generator,
    count: int = GROUPS,
) -> Iterator[_Result]:
    """`work` gets a group's uniform points, one a row."""
    directions = sobol.directions(dimension)

    def group(task: tuple[int, np.ndarray]) -> _Result:
        size, keys = task
        uniform, words = np.empty((dimension, size)), np.empty(size, np.uint32)
        for coordinate in range(dimension):
            sobol.fill_coordinate(directions[coordinate], keys[coordinate], words, uniform[coordinate])
        return work(uniform.T)

    sizes = group_sizes(samples, most_points(_MOST_HELD, dimension), count)
    return in_threads(
        group, ((n, rng.integers(2**32, size=(dimension, sobol.KEYS), dtype=np.uint32)) for n in sizes)
    )
