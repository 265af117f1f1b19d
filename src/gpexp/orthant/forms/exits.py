"""Forced exits (Owen, Maximov & Chertkov 2019) for a form that gives only draws and rows of its matrix."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Protocol

import numpy as np
from scipy.special import log_ndtr, logsumexp, ndtri_exp

from gpexp import progress
from gpexp.checks import Array, Indices
from gpexp.numerics.jit import compiled
from gpexp.numerics.threads import in_threads
from gpexp.orthant.complement import DEFAULT_RTOL, RARE_FOR_INSIDE, RARE_FOR_OUTSIDE
from gpexp.orthant.effort import Effort
from gpexp.orthant.estimate import Estimate, flip
from gpexp.orthant.forms.limits import Limits
from gpexp.orthant.sampling.groups import GROUPS, pool

if TYPE_CHECKING:
    from gpexp.orthant.forms.structured import Structured

_GOOD_ENOUGH, _MOST_RTOL = 1e-4, 1e-2  # by default, for P near 1: its own error, and that of 1 − P
_PILOT = 1024
_MOST_HELD = 2**22  # variables × draws in one group
_MOST_USES = 32  # of one draw, and of one row
_FEWEST_DRAWS = 8  # in a group, before any is used twice
_FEWEST_TRUSTED = 200


class Faces:
    """The finite limits, each with its share of the sum of their tails. An exit is sign·v > limit."""

    def __init__(self, limits: Limits) -> None:
        logs = limits.log_tails()
        self.log_largest, self.log_sum = float(logs.max()), float(logsumexp(logs))
        faces = np.argsort(-logs, kind="stable")[: np.count_nonzero(np.exp(logs - logs.max()))]
        self.shares = np.exp(logs[faces] - self.log_sum)
        self.variables, self.signs = faces % len(limits), np.where(faces < len(limits), -1.0, 1.0)
        self.limits = np.r_[-limits.lower, limits.upper][faces]
        self._cumulative = np.r_[np.cumsum(self.shares[:-1]), np.inf]

    def chosen(self, uniform: Array) -> Indices:
        return np.searchsorted(self._cumulative, uniform)

    def beyond(self, faces: Indices, uniform: Array) -> Array:
        """The values of their variables, given that they are crossed."""
        return -self.signs[faces] * ndtri_exp(log_ndtr(-self.limits[faces]) + np.log1p(-uniform))


class ExitSampler(Protocol):
    faces: Faces

    def total(self, effort: Effort) -> int:
        """The most samples to spend."""

    def estimate(self, samples: int, rng: np.random.Generator) -> Estimate:
        """Of 1 − P."""


def by_rarer_side(
    inside: Callable[[Effort], Estimate | None],
    exits: ExitSampler,
    effort: Effort,
    rng: np.random.Generator,
    *,
    complement: bool,
) -> Estimate | None:
    """P or 1 − P. Near P = 1, samples of the inside seldom meet what makes the difference."""
    rare, spent = math.log(RARE_FOR_OUTSIDE if complement else RARE_FOR_INSIDE), 0
    is_rare = exits.faces.log_sum < rare
    if not is_rare and exits.faces.log_largest < rare:
        pilot = min(exits.total(effort) // 16, _PILOT)
        if pilot >= GROUPS:
            is_rare, spent = exits.estimate(pilot, rng).log_probability < rare, pilot
    if is_rare:
        enough = min(max(_GOOD_ENOUGH / math.exp(max(exits.faces.log_sum, -50)), 2e-3), _MOST_RTOL)
        default = effort.or_until(DEFAULT_RTOL if complement else enough)
        aim = replace(effort, flipped=not complement) if effort.rtol else default
        found = aim.spend(lambda samples: exits.estimate(samples, rng), exits.total(aim), spent)
        return found if complement else flip(found)
    rest = replace(effort, samples=effort.samples and effort.samples - spent, flipped=complement)
    if (estimate := inside(rest.or_until(DEFAULT_RTOL) if complement else rest)) is None:
        return None
    estimate = replace(estimate, samples=estimate.samples + spent)
    return flip(estimate) if complement else estimate


class Exits:
    """A draw v becomes a draw given vₖ = t by adding (t − vₖ) times row k of the correlations.

    Draws and rows are dear and that sum is cheap, so a group pairs each of its draws with many of its rows.
    """

    def __init__(self, form: "Structured", limits: Limits) -> None:
        self.form, self.limits, self.faces = form, limits, Faces(limits)
        self.units = np.where(form.scale > 0, form.scale, 1)

    def total(self, effort: Effort) -> int:
        return effort.samples or min(max(2 ** (32 - (len(self.limits) - 1).bit_length()), 2**14), 2**22)

    def estimate(self, samples: int, rng: np.random.Generator) -> Estimate:
        most_draws = max(_MOST_HELD // len(self.limits), 1)
        uses = max(min(_MOST_USES, most_draws, samples // (GROUPS * _FEWEST_DRAWS)), 1)
        count = min(max(GROUPS, math.ceil(samples / (uses * most_draws))), samples)
        sizes = progress.steps(f"{samples:,} samples", [(samples + index) // count for index in range(count)])
        tasks = ((size, uses, np.random.default_rng(rng.integers(2**63))) for size in sizes)
        weights = list(in_threads(lambda task: self._group(*task), tasks))
        log_weight, error = pool(np.log(weights))
        # A run may meet no second crossing where they are rare, and no lone one where they are the rule.
        unseen = math.expm1(-log_weight) / samples + (
            1.5 * uses / samples if error < 3 * uses / samples else 0
        )
        doubt = f"{samples} samples are too few for an error bar" if samples < _FEWEST_TRUSTED else ""
        log_outside, error = min(self.faces.log_sum + log_weight, 0.0), math.hypot(error, unseen)
        return Estimate(log_outside, error, method="forced_exit", samples=samples, message=doubt)

    def _group(self, samples: int, uses: int, rng: np.random.Generator) -> float:
        """The mean of 1/(number of limits crossed)."""
        count = math.ceil(samples / uses)
        faces = self.faces.chosen(rng.permutation(np.arange(count) + rng.random(count)) / count)
        places, row_of = np.unique(self.faces.variables[faces], return_inverse=True)
        rows = self.form.rows(places) / self.units / self.units[places, None]
        draws = self.form.free_draws(count, rng) / self.units
        sample = np.arange(samples)
        draw = sample // uses
        slot = (draw + sample % uses) % count
        values = self.faces.beyond(faces[slot], (rng.permutation(samples) + rng.random(samples)) / samples)
        limits = self.limits
        return _mean_weight(draws, rows, places, draw, row_of[slot], values, limits.lower, limits.upper)


@compiled
def _mean_weight(
    draws: Array,
    rows: Array,
    places: Indices,
    draw: Indices,
    row: Indices,
    values: Array,
    lower: Array,
    upper: Array,
) -> float:
    total = 0.0
    for sample in range(len(values)):
        v, pull, k = draws[draw[sample]], rows[row[sample]], places[row[sample]]
        step = values[sample] - v[k]
        own = v[k] + step * pull[k]
        crossed = 1 - ((own < lower[k]) | (own > upper[k]))  # rounding must not undo the exit
        for j in range(len(v)):
            moved = v[j] + step * pull[j]
            crossed += (moved < lower[j]) | (moved > upper[j])
        total += 1 / crossed
    return total / len(values)
