"""Particles stream: a batch is reduced to its weighted means on the thread that made it, and then dropped."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from gpexp.checks import Array
from gpexp.numerics.threads import in_threads
from gpexp.orthant.estimate import Estimate
from gpexp.orthant.gradient import Gradient
from gpexp.orthant.samplers.base import Particles, Sampler, Want
from gpexp.orthant.samplers.groups import joined, widening

_MOST_APART = 32  # means of groups that are kept for their error; further groups are dealt out among them


def look(sampler: Sampler, samples: int, rng: np.random.Generator) -> Estimate:
    """A small run, to decide something by."""
    return Run(sampler, Want.PROBABILITY, sampler.slopes).more(samples, rng).estimate()


class _Means:
    """Of lists of arrays, by weights that come as logarithms."""

    def __init__(self) -> None:
        self.log_total = -math.inf
        self.means: list[Array] = []

    def add(self, log_weight: float, arrays: list[Array]) -> None:
        """The arrays are used up."""
        if log_weight == -math.inf:
            return
        self.log_total = float(np.logaddexp(self.log_total, log_weight))
        if not self.means:
            self.means = [np.asarray(array, float) for array in arrays]
            return
        for mean, array in zip(self.means, arrays, strict=True):
            change = np.subtract(array, mean, out=array if array.dtype == float else None)
            change *= math.exp(log_weight - self.log_total)
            mean += change


class Run:
    """The groups so far: their estimates, and the means of a statistic of the particles that they kept."""

    def __init__(self, sampler: Sampler, want: Want, statistic: Callable[[Particles], list[Array]]) -> None:
        self.sampler, self.want, self.statistic, self.samples = sampler, want, statistic, 0
        self.total, self.apart = (
            _Means(),
            [_Means() for _ in range(_MOST_APART * (want is not Want.PROBABILITY))],
        )
        self.groups: list[tuple[float, float]] = []
        self.weights: list[
            tuple[float, float]
        ] = []  # as `groups`, but with the mean weight that each counts by
        self.details: list[Any] = []

    def more(self, samples: int, rng: np.random.Generator) -> "Run":
        self.samples += samples
        for group, count, detail, own in in_threads(
            self._reduced, self.sampler.groups(samples, rng, self.want)
        ):
            self.groups.append(group)
            self.details.append(detail)
            if own.means:
                self.apart[len(self.weights) % _MOST_APART].add(own.log_total, [own.means[0].copy()])
                self.weights.append((own.log_total - math.log(count), group[1]))
                self.total.add(own.log_total, own.means)
        return self

    def _reduced(self, group: Iterable[Particles]) -> tuple[tuple[float, float], int, Any, _Means]:
        rows, own, count = [], _Means(), 0
        for batch in group:
            rows.append(batch[:3])
            count += batch.samples
            if self.apart and batch.log_total > -math.inf:
                own.add(batch.log_total, self.statistic(batch))
        return joined(rows), count, batch.detail, own

    def estimate(self) -> Estimate:
        found = self.sampler.summary(np.array(self.groups), self.details, self.samples)
        has_gradient = self.want is Want.GRADIENT and found.status != "failed"
        return replace(found, gradient=self.gradient()) if has_gradient else found

    def deviations(self) -> Array:
        """Rows whose squares sum to the squared errors of the statistic's first array."""
        apart, total = self.apart[: len(self.weights)], self.total
        shares = np.exp([each.log_total - total.log_total for each in apart])
        return (np.array([each.means[0] for each in apart]) - total.means[0]) * (
            widening(len(apart)) * shares
        )[:, None]

    def gradient(self) -> Gradient | None:
        if not self.total.means:
            return None
        return self.sampler.gradient(self.total.means, np.linalg.norm(self.deviations(), axis=0))
