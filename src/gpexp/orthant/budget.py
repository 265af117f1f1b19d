"""How many samples to spend: a given number, as many as a requested error takes, or a default."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gpexp import checks
from gpexp.orthant.estimate import Estimate, flip

Seed = int | np.random.Generator | None

DEFAULT_RTOL = 1e-3  # of 1 − P, and of a t probability: three digits
AIM = 0.02  # the standard error that a default plans for on a hard box
_FIRST_STAGE = 4096  # enough for 16 groups to show their error
_MARGIN = 2.5  # in variance
_MOST_GROWTH = 32  # from one stage to the next; a small stage's error bar foretells no more


class Allowance(NamedTuple):
    """Samples that take about the same time at any size, within bounds. All three are powers of two."""

    work: int  # samples × variables
    least: int
    most: int

    def of(self, size: int) -> int:
        return 2 ** min(max(self.work - (size - 1).bit_length(), self.least), self.most)


# A default takes about a second at the sizes where its work decides. Under `rtol` it may take about a minute.
MATRIX, MATRIX_AT_MOST = Allowance(26, 12, 16), Allowance(29, 14, 29)
FACTORS, FACTORS_AT_MOST, FACTOR_MOMENTS = Allowance(27, 14, 16), Allowance(32, 17, 24), Allowance(27, 13, 19)
EXITS, MATRIX_EXITS, FACTOR_EXITS = Allowance(32, 14, 22), Allowance(32, 20, 24), Allowance(30, 14, 22)
STUDENT, STUDENT_MOMENTS = Allowance(31, 14, 31), Allowance(26, 14, 19)  # over all nodes


def power_of_two(least: float) -> int:
    """Sobol points are best in such numbers."""
    return 2 ** math.ceil(math.log2(least))


@dataclass(frozen=True)
class Budget:
    """With `rtol`, `samples` is the most. It counts samples, not seconds, so a seed fixes the answer."""

    samples: int | None = None
    rtol: float | None = None
    flipped: bool = False  # `rtol` is meant for one minus what the samples estimate
    gradient: bool = False

    def total(self, default: int, most: int) -> int:
        """The most that may be spent, given a method's own defaults without and with `rtol`."""
        return self.samples or (most if self.rtol else default)

    def or_until(self, rtol: float) -> "Budget":
        """With that aim, if the user has set neither a number of samples nor one."""
        return self if self.samples or self.rtol else replace(self, rtol=rtol)

    def spend(self, run: Callable[[int], Estimate], total: int, spent: int = 0) -> Estimate:
        """Run with what tuning has left of the total.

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


def check_budget(samples: int | None, rtol: float | None, gradient: bool = False) -> Budget:
    return Budget(
        None if samples is None else checks.whole("samples", samples),
        None if rtol is None else checks.positive("rtol", rtol),
        gradient=checks.flag("gradient", gradient),
    )


def check_seed(seed: Seed) -> np.random.Generator:
    is_checked = isinstance(seed, np.random.Generator | None)
    return np.random.default_rng(seed if is_checked else checks.whole("seed", seed, least=0))
