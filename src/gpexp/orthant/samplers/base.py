"""What a sampler yields, and what is asked of it. All is in standard units."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, ClassVar, NamedTuple

import numpy as np

from gpexp.checks import Array
from gpexp.orthant.budget import Budget
from gpexp.orthant.estimate import Estimate
from gpexp.orthant.gradient import Gradient


class Want(Enum):
    PROBABILITY = auto()
    GRADIENT = auto()
    MOMENTS = auto()
    DRAWS = auto()


class Particles(NamedTuple):
    """A batch. It keeps as many of its particles as are wanted; for a probability, none."""

    log_estimate: float
    unevenness: float  # the squared coefficient of variation of the weights
    samples: int
    states: Array = np.empty((0, 0))  # what was sampled, a particle a column; the next batch may overwrite it
    weights: Array = np.empty(0)  # their sum is 1
    log_total: float = -np.inf  # what they count for together, on a scale that all batches share
    detail: Any = None  # for the sampler's own `summary`
    rng: Any = None  # for completing the states, on whichever thread that happens


class Block(NamedTuple):
    """Some coordinates of some particles, about the sampler's `origin`; unsampled ones at their means."""

    own: slice
    values: Array
    weights: Array  # over all blocks of a coordinate, their sum is 1
    variance: Array | float = 0.0  # that is left in each coordinate, summed by those weights


@dataclass(frozen=True, kw_only=True)
class Sampler(ABC):
    """One that gives only a probability needs only `allowed`, `groups` and `summary`."""

    spent: int = 0  # on tuning. Those samples are thrown away, so the estimate stays unbiased.
    unevenness: float = 0.0  # as far as tuning has seen

    forgets: ClassVar[bool] = False  # a run for the probability keeps too little for a gradient
    is_smooth: ClassVar[bool] = False  # larger groups gain more than further groups do

    @property
    @abstractmethod
    def allowed(self) -> tuple[int, int]:
        """The samples to spend by default, and at most under `rtol`."""

    @abstractmethod
    def groups(self, samples: int, rng: np.random.Generator, want: Want) -> Iterable[Iterable[Particles]]:
        """Independent ones. Each takes its random numbers at once, and works when it is gone through."""

    @abstractmethod
    def summary(self, groups: Array, details: list[Any], samples: int) -> Estimate:
        """From each group's log estimate and unevenness, a row each, with the errors that no group shows."""

    def total(self, budget: Budget) -> int:
        return budget.total(self.spent + self.allowed[0], self.allowed[1])

    def finer(self, estimate: Estimate, budget: Budget) -> "Sampler | None":
        """One to run in its place, if its own rounding shows in that estimate."""
        return None

    # For a gradient.

    def slopes(self, particles: Particles) -> list[Array]:
        """Weighted means, of which the first is the derivative by the mean."""
        raise NotImplementedError

    def gradient(self, slopes: list[Array], error: Array) -> Gradient:
        """From those means over all particles, and the error of the first."""
        raise NotImplementedError

    # For moments.

    def allowed_for_moments(self, with_cov: bool) -> tuple[int, int]:
        """The samples to spend at first, and at most."""
        raise NotImplementedError

    def blocks(self, particles: Particles, whole: bool) -> Iterator[Block]:
        """`whole` asks that each have all coordinates."""
        raise NotImplementedError

    @property
    def origin(self) -> Array:
        """Near the mean, so that no square cancels."""
        raise NotImplementedError

    @property
    def dimension(self) -> int:
        """How many coordinates the blocks have."""
        return len(self.origin)

    def lifted(self, coordinates: Array) -> Array:
        """A linear map, along the last axis, from the coordinates of blocks to the variables."""
        return coordinates

    def unseen(self, samples: int) -> float:
        """The share of the weight that all groups may miss."""
        return 0.0

    # For draws.

    def pool(self, draws: int, rng: np.random.Generator) -> int:
        """How many particles to choose them from. If it is no more, each particle is a draw."""
        raise NotImplementedError

    def moved(self, states: Array, rng: np.random.Generator) -> Array:
        """Draws of all variables, one a row, from chosen particles; moves that keep the law part copies."""
        raise NotImplementedError
