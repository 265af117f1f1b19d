"""What a cell is expected to take, with no margin. It decides what a batch job asks for, and no result."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import astuple, dataclass, replace
from typing import Any

SECOND = 1e10  # operations: about a fifth of what one core does in a matrix product
MB = 1e6 / 8  # doubles
REPEATED_SECONDS = 20  # a first trial that is shorter may be made twice, to time it without compiling
_GUESS = {"seconds": 5, "megabytes": 500}  # of a repeat that does not say; a job that runs out gets more


@dataclass(frozen=True)
class Cost:
    operations: float  # of one repeat
    doubles: float  # at a process's peak, beyond Python, numpy and scipy
    setup: float = 0  # operations that a process does only once for a cell, such as further imports
    compiling: float = 0  # operations that a node does only once, for all cells
    results: float = 0  # doubles of one repeat, which are held until the cell is saved

    @classmethod
    def of(cls, returned: Any) -> "Cost":
        """From what a cost function returns."""
        if isinstance(returned, Cost):
            return returned
        given = _GUESS | dict(returned if isinstance(returned, Mapping) else {"seconds": returned})
        if given.keys() != _GUESS.keys() or not all(
            isinstance(value, numbers.Real) and 0 <= float(value) < math.inf for value in given.values()
        ):
            raise ValueError(
                f"it must return a repeat's seconds, or a dict of seconds and megabytes, not {returned!r}"
            )
        return cls(given["seconds"] * SECOND, given["megabytes"] * MB)

    def __add__(self, other: "Cost") -> "Cost":
        """Of a task that does both, and holds the arrays of both."""
        return Cost(*(own + its for own, its in zip(astuple(self), astuple(other), strict=True)))

    def times(self, count: float) -> "Cost":
        """Of a task that does this so often, in turn."""
        return replace(self, operations=count * self.operations)

    def timed(self) -> "Cost":
        """Of a function that returns its `cpu_seconds`."""
        return self + Cost(0, 0, self.operations * (self.operations < REPEATED_SECONDS * SECOND))
