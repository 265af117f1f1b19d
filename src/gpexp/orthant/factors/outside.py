"""Forced exits with the variables' own noise integrated out.

The factors are drawn given that one face is crossed. Their weight is the chance of any exit over the expected
number of exits, both given the factors, which lies between 1/N and 1. Where exits come in crowds, the rare
lone ones dominate that. Then half of the points come from a wider normal, which meets the box's edge evenly.
"""

import math

import numpy as np
from scipy.special import ndtri

from gpexp.checks import Array
from gpexp.orthant.effort import Effort
from gpexp.orthant.estimate import Estimate
from gpexp.orthant.factors.model import Model
from gpexp.orthant.factors.points import in_groups
from gpexp.orthant.forms.exits import Faces
from gpexp.orthant.sampling.proposal import pool

_PILOT = 256
_CROWDED = 0.2  # a mean weight
_LEAST_LOG_SUM = -300.0  # of the tails, beside which the chances given the factors do not underflow
_FEWEST_TRUSTED = 200


class FactorExits:
    def __init__(self, model: Model) -> None:
        self.model, self.faces = model, Faces(model.limits)
        reach = (
            np.maximum(self.faces.limits, 0) * np.linalg.norm(model.loadings, axis=1)[self.faces.variables]
        )
        self.widening = 1 + float(self.faces.shares @ reach**2) / model.rank  # the variance of the exits
        self.is_mixed: bool | None = None

    def total(self, effort: Effort) -> int:
        return effort.samples or 2 ** min(22, max(14, 30 - (len(self.model) - 1).bit_length()))

    def estimate(self, samples: int, rng: np.random.Generator) -> Estimate:
        """Of 1 − P."""
        pilot = 0
        if self.is_mixed is None and samples >= 4 * _PILOT and self.faces.log_sum > _LEAST_LOG_SUM:
            pilot, self.is_mixed = _PILOT, bool(self._groups(_PILOT, rng, False)[:, 0].mean() < _CROWDED)
        means, largest = self._groups(samples - pilot, rng, bool(self.is_mixed)).T
        log_weight, error = pool(np.log(means / means.max()))
        log_weight += math.log(means.max())
        # A run may meet no crowd where crowds are rare, and no lone exit where they are the rule.
        heaviest = largest.max() if self.is_mixed else 1.0
        unseen = max(heaviest * math.exp(-log_weight) - 1, 0) / samples
        if error < 3 / samples:
            unseen += min(1.5 / samples, self._overlap())
        doubt = f"{samples} samples are too few for an error bar" if samples < _FEWEST_TRUSTED else ""
        error = math.hypot(error, unseen, 1e-10 + 1e-14 * abs(self.faces.log_sum))
        log_outside = min(self.faces.log_sum + log_weight, 0.0)
        return Estimate(log_outside, error, method="forced_exit", samples=samples, message=doubt)

    def _overlap(self) -> float:
        """At most the share of the exits that are not through the likeliest face."""
        return 1 - float(self.faces.shares[0])

    def _groups(self, samples: int, rng: np.random.Generator, is_mixed: bool) -> Array:
        """Each one's mean weight, and its largest."""

        def group(uniform: Array) -> tuple[float, float]:
            weights = self._weights(uniform, is_mixed)
            return float(weights.mean()), float(weights.max())

        return np.array(list(in_groups(group, self.model.rank + 3, samples, rng)))

    def _weights(self, uniform: Array, is_mixed: bool) -> Array:
        model, wide = self.model, len(uniform) // 2 * is_mixed
        forced, spread = uniform[: len(uniform) - wide], uniform[len(uniform) - wide :, : model.rank]
        faces, normal = self.faces.chosen(forced[:, 0]), ndtri(forced[:, 2:])
        variables = self.faces.variables[faces]
        loadings, free = model.loadings[variables], normal[:, :-1]
        value = np.einsum("ij,ij->i", loadings, free) + model.noise[variables] * normal[:, -1]
        points = free + loadings * (self.faces.beyond(faces, forced[:, 1]) - value)[:, None]
        points = np.r_[points, math.sqrt(self.widening) * ndtri(spread)]
        union, expected = model.exits(points)
        if not wide:
            return union / expected
        log_ratio = (
            (points**2).sum(axis=1) * (1 - 1 / self.widening) - model.rank * math.log(self.widening)
        ) / 2
        other = np.exp(np.minimum(log_ratio + self.faces.log_sum, 600))
        return union * len(uniform) / (len(forced) * expected + wide * other)
