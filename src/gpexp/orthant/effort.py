"""How many samples to spend: a given number, or as many as a requested error takes."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from gpexp.orthant.estimate import Estimate, flip

_FIRST_STAGE = 4096
_MARGIN = 2.5  # in variance
_MOST_GROWTH = 32


@dataclass(frozen=True)
class Effort:
    """With `rtol`, `samples` is the budget. It counts samples, not seconds, so a seed fixes the answer."""

    samples: int | None = None
    rtol: float | None = None
    flipped: bool = False  # `rtol` is meant for one minus what the samples estimate
    gradient: bool = False

    def total(self, default: int, budget: int) -> int:
        """The most that may be spent, given a method's own defaults without and with `rtol`."""
        return self.samples or (budget if self.rtol else default)

    def or_until(self, rtol: float) -> "Effort":
        """With that aim, if the user has set neither a number of samples nor one."""
        return self if self.samples or self.rtol else replace(self, rtol=rtol)

    def spend(self, run: Callable[[int], Estimate], total: int, spent: int = 0) -> Estimate:
        """Run with what a pilot has left of the total.

        Under `rtol`, each stage is sized by the one before and only the last is reported. A stage counts
        only if it was sized to land well below the request. Runs that stop on a lucky error bar are biased:
        weights are skewed, so a small error bar goes with a low estimate.
        """
        wanted, is_planned = _FIRST_STAGE if self.rtol else total, False
        while True:
            samples = wanted if 3 * wanted <= total - spent else total - spent
            estimate, spent = run(samples), spent + samples
            estimate = replace(estimate, samples=spent)
            if not self.rtol or spent == total:
                return estimate
            judged = flip(estimate) if self.flipped else estimate
            excess = math.inf if judged.message else min(judged.standard_error / self.rtol, _MOST_GROWTH)
            if is_planned and excess <= 1:
                return estimate
            growth = _MARGIN * excess**2
            is_planned = growth <= _MOST_GROWTH
            wanted = samples << math.ceil(math.log2(max(growth, 1) if is_planned else _MOST_GROWTH / 4))
