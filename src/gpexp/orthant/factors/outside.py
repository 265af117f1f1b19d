"""Forced exits with the variables' own noise integrated out.

The factors are drawn given that one face is crossed. Their weight is the chance of any exit over the expected
number of exits, both given the factors, which lies between 1/N and 1. That is noisy where exits come in
crowds, and Sobol points gain little on it. So a pilot may give some of the points to a wide Gaussian, and the
two kinds then divide the integrand by the power heuristic (Veach & Guibas 1995), which keeps weights bounded.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import log_expit, ndtri

from gpexp.checks import Array
from gpexp.orthant.effort import Effort
from gpexp.orthant.estimate import Estimate
from gpexp.orthant.factors.model import Model
from gpexp.orthant.factors.points import in_groups
from gpexp.orthant.forms.exits import Faces
from gpexp.orthant.sampling.groups import pool

_PILOT = 512  # for each way of mixing
_LEAST_LOG_SUM = -300.0  # of the tails, beside which the chances given the factors do not underflow
_WIDENING = 1.3  # of the exits' variance
_SOBOL_GAIN = 2.5  # on a smooth integrand in few dimensions, beyond what groups as small as a pilot's show
_FEWEST_TRUSTED = 200


class _Wide(NamedTuple):
    mean: Array
    axes: Array
    spreads: Array
    share: float = 0.5  # of the points
    favour: float = 1.0  # by which its density is multiplied, where the integrand is divided

    def log_ratio(self, points: Array) -> Array:
        """Of its density to the standard normal's."""
        white = (points - self.mean) @ self.axes / self.spreads
        return (points**2 - white**2).sum(axis=1) / 2 - np.log(self.spreads).sum()


class FactorExits:
    def __init__(self, model: Model) -> None:
        self.model, self.faces = model, Faces(model.limits)
        self.wide: _Wide | None = None
        self.has_chosen = self.faces.log_sum < _LEAST_LOG_SUM

    def total(self, effort: Effort) -> int:
        return effort.samples or 2 ** min(22, max(14, 30 - (len(self.model) - 1).bit_length()))

    def estimate(self, samples: int, rng: np.random.Generator) -> Estimate:
        """Of 1 − P."""
        if self.has_chosen or samples < 8 * _PILOT:
            return self._estimate(self.wide, samples, rng)
        wide = self._fitted(rng)
        mixtures = [None, wide, wide._replace(share=0.75, favour=20)]
        errors = [self._estimate(each, _PILOT, rng).standard_error for each in mixtures]
        if self.model.rank <= 3 and self.model.noise.min() > 0.1:
            errors[-1] /= _SOBOL_GAIN
        self.wide, self.has_chosen = mixtures[np.argmin(errors)], True
        return replace(self._estimate(self.wide, samples - 4 * _PILOT, rng), samples=samples)

    def _fitted(self, rng: np.random.Generator) -> _Wide:
        """To the exits, but nowhere narrower than the factors themselves."""
        points = self._forced(rng.uniform(1e-16, 1, (_PILOT, self.model.rank + 3)))
        weights = np.divide(*self.model.exits(points))
        weights = np.minimum(weights, np.sort(weights)[-_PILOT // 16])
        mean = np.average(points, axis=0, weights=weights)
        variances, axes = np.linalg.eigh((points - mean).T * weights @ (points - mean) / weights.sum())
        widening = _WIDENING ** min(2 / self.model.rank, 1)
        return _Wide(mean, axes, np.sqrt(widening * np.maximum(variances, 1)))

    def _estimate(self, wide: _Wide | None, samples: int, rng: np.random.Generator) -> Estimate:
        def group(uniform: Array) -> tuple[float, float]:
            weights = self._weights(wide, uniform)
            return float(weights.mean()), float(weights.max())

        means, largest = np.array(list(in_groups(group, self.model.rank + 3, samples, rng))).T
        log_weight, error = pool(np.log(np.maximum(means / means.max(), 1e-300)))
        log_weight += math.log(means.max())
        if wide:  # groups agree too well about a step that lies between the same two of their points
            steepness = (1 - float(self.model.noise[self.faces.variables].min()) ** 2) ** 8
            unseen = steepness * largest.max() * math.exp(-log_weight) / samples
        else:  # a run may meet no crowd where crowds are rare, and no lone exit where they are the rule
            unseen = math.expm1(-log_weight) / samples
            unseen += min(1.5 / samples, 1 - self.faces.shares[0]) if error < 3 / samples else 0
        doubt = f"{samples} samples are too few for an error bar" if samples < _FEWEST_TRUSTED else ""
        error = math.hypot(error, unseen, 1e-10 + 1e-14 * abs(self.faces.log_sum))
        log_outside = min(self.faces.log_sum + log_weight, 0.0)
        return Estimate(log_outside, error, method="forced_exit", samples=samples, message=doubt)

    def _forced(self, uniform: Array) -> Array:
        faces, normal = self.faces.chosen(uniform[:, 0]), ndtri(uniform[:, 2:])
        variables = self.faces.variables[faces]
        loadings, free = self.model.loadings[variables], normal[:, :-1]
        value = np.einsum("ij,ij->i", loadings, free) + self.model.noise[variables] * normal[:, -1]
        return free + loadings * (self.faces.beyond(faces, uniform[:, 1]) - value)[:, None]

    def _weights(self, wide: _Wide | None, uniform: Array) -> Array:
        """In units of the sum of the tails."""
        if wide is None:
            return np.divide(*self.model.exits(self._forced(uniform)))
        count = int(wide.share * len(uniform))
        spread = wide.mean + (ndtri(uniform[:count, : self.model.rank]) * wide.spreads) @ wide.axes.T
        points, is_wide = np.r_[spread, self._forced(uniform[count:])], np.arange(len(uniform)) < count
        union, expected = self.model.exits(points)
        log_forced, log_wide = np.log(expected), wide.log_ratio(points) + self.faces.log_sum
        lead = 2 * (log_wide + math.log(wide.favour) - log_forced)
        own = np.where(is_wide, log_wide + math.log(count), log_forced + math.log(len(uniform) - count))
        return len(uniform) * np.exp(np.log(union) - own + log_expit(np.where(is_wide, lead, -lead)))
