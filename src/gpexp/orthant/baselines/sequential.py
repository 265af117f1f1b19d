"""INTEG for any integral that can be sampled one variable at a time."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from gpexp.checks import Array, Indices, real_array

Sampler = Callable[[Array, np.random.Generator], ArrayLike]


class SampledPoints:
    """Points grown by a user's sampler."""

    def __init__(self, sampler: Sampler, lower: Array, upper: Array, samples: int, rng: np.random.Generator):
        self.sampler, self.lower, self.upper, self.rng = sampler, lower, upper, rng
        self.points, self.drawn = np.empty((samples, len(lower))), 0

    def extend(self, step: int) -> np.ndarray:
        earlier = self.points[:, :step]
        earlier.flags.writeable = False
        values = real_array(
            f"sampler's variable {step + 1}", self.sampler(earlier, self.rng), allow_infinite=True
        )
        if values.shape != (len(earlier),):
            raise ValueError(
                f"sampler must return one value a point, shape ({len(earlier)},), not {values.shape}"
            )
        self.points[:, step], self.drawn = values, step + 1
        return (values >= self.lower[step]) & (values <= self.upper[step])

    def refill(self, rejected: Indices, copies: Indices) -> None:
        self.points[rejected, : self.drawn] = self.points[copies, : self.drawn]
