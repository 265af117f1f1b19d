"""The nearest top of the evidence, by L-BFGS on an approximation that has exact gradients."""

from __future__ import annotations

import itertools
import math
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize

from gpexp import progress
from gpexp.checks import Array, Indices
from gpexp.estimators.settings import Settings
from gpexp.latent.families import Family, NotFinite, covariance
from gpexp.latent.gaussian import Approximation
from gpexp.latent.matrices import Matrices, matrices
from gpexp.latent.model import LARGEST_VARIANCE, Model, NotACovariance, base_score

MOST_ROWS = 2000
_MOST_STEPS = 200
_CEILING = 1e9  # of the variance on X, unless all starts lie higher; above it rounding begins to show
_FEW_ROWS = 100  # up to which it is cheap to find the top to many digits
_ROUGHEST_SITES = 0.2  # EP's tolerance where kernels are only compared
_TRIALS_A_BAR = 12


class _Stops(NamedTuple):
    sites: float  # EP's tolerance
    slope: float  # of the log evidence, by each log parameter
    gain: float  # of a step, in the log evidence
    step: float  # in the log parameters; shorter ones would only chase the error that EP's tolerance leaves


_ROUGH = _Stops(3e-3, 3e-2, 2e-3, 1e-2)
_FINE = _Stops(1e-3, 3e-3, 2e-6, 0)
_FINEST = _Stops(1e-7, 1e-6, 1e-12, 0)


class _Stalled(Exception):
    pass


def negative_log_evidence(
    theta: Array, family: Family, approximation: Approximation, X: Array, signs: Array, fit_intercept: bool
) -> tuple[float, Array]:
    """And its gradient."""
    model = Model(covariance(family.kernel(theta), X), signs, fit_intercept)
    fit = approximation.fit(model)
    return -fit.log_evidence, -family.gradient(theta, X, _by_kernel(model, approximation, fit.posterior))


def _by_kernel(model: Model, approximation: Approximation, posterior: Any) -> Array:
    """The derivatives by each entry of K. The intercept follows the mean of its diagonal."""
    by_kernel, by_intercept = approximation.sensitivity(model, posterior)
    by_kernel.flat[:: len(model.K) + 1] += by_intercept * model.intercept / (2 * np.sum(model.scale**2))
    return by_kernel


class Top(NamedTuple):
    value: float  # minus the log evidence
    theta: Array
    residuals: Array | None = None  # of each label, given the others
    sites: Any = None  # where the approximation ended


class Search:
    """Minus the log evidence over a family. Where that cannot be computed, it slopes back to the best.

    Blocks of the rows, if they are given, count as independent. Residuals and sites are then the last one's.
    """

    def __init__(
        self, family: Family, X: Array, signs: Array, settings: Settings, blocks: list[Indices] | None = None
    ) -> None:
        self.family, self.X, self.signs, self.settings = family, X, signs, settings
        of = matrices if blocks or len(X) <= MOST_ROWS else Matrices  # which holds no distances
        self.blocks = [(of(family, X[rows]), signs[rows]) for rows in blocks or [np.arange(len(X))]]
        self.base_score = base_score(signs, settings.fit_intercept)
        rough = _FINE if family.is_period.any() else _ROUGH  # the least step in a period matters
        self.stops = rough if len(X) > _FEW_ROWS else _FINEST if family.shows_theta else _FINE
        self.ceiling = _CEILING
        self.best = Top(math.inf, family.starts[0])
        self.doubts: list[str] = []
        self._start_from(None)
        bars = (progress.steps("search for the kernel", range(_TRIALS_A_BAR)) for _ in itertools.count())
        self.trials = (trial for bar in bars for trial in bar)

    def _start_from(self, sites: Any, tolerance: float | None = None) -> None:
        self.approximations = [
            self.settings.inference.gaussian(tolerance or self.stops.sites) for _ in self.blocks
        ]
        self.approximations[-1].start = sites

    def _trial(self, theta: Array, with_gradient: bool) -> tuple[Top, Array] | None:
        next(self.trials)
        value, gradient = 0.0, np.zeros(len(theta))
        for (kernels, signs), approximation in zip(self.blocks, self.approximations, strict=True):
            try:
                with np.errstate(all="ignore"):
                    K = kernels.at(theta)
                if K.diagonal().max() > self.ceiling:
                    return None
                model = Model(K, signs, False, mean=self.base_score * math.sqrt(1 + K.diagonal().mean()))
                fit: Any = approximation.fit(model)
            except (NotFinite, OverflowError, NotACovariance):
                return None
            if fit.doubt and not approximation.is_cut_short:
                return None
            self.doubts += [fit.doubt] * bool(fit.doubt)
            value -= fit.log_evidence
            if with_gradient:
                gradient -= kernels.gradient(theta, K, _by_kernel(model, approximation, fit.posterior))
        return Top(value, theta, fit.posterior.weights, approximation.start), gradient

    def best_of(self, starts: list[Array]) -> Top:
        """By rough fits."""
        self._start_from(None, _ROUGHEST_SITES)
        starts = [np.clip(theta, *self.family.bounds.T) for theta in starts]
        found = [trial[0] for theta in starts if (trial := self._trial(theta, False))]
        if not found and self.best.value == math.inf:
            self.ceiling = LARGEST_VARIANCE
        return min(found, key=lambda top: top.value, default=Top(math.inf, starts[0]))

    def __call__(self, theta: Array, eval_gradient: bool = True) -> Any:
        theta = np.array(theta, dtype=float)
        if trial := self._trial(theta, eval_gradient):
            here, gradient = trial
            self.best = min(self.best, here, key=lambda top: top.value)
            return (here.value, gradient) if eval_gradient else here.value
        away = theta - self.best.theta
        value = min(self.best.value, 1e3 * len(self.X)) + 1 + float(away @ away)
        return (value, 2 * away) if eval_gradient else value

    def climb(self, foot: Top) -> Top:
        self.best = Top(math.inf, start := foot.theta)
        self._start_from(foot.sites)
        if callable(optimizer := self.settings.optimizer):
            return self._by_own(optimizer, start)
        # In these units the curvature is about 1, so that the first step, the gradient, is of a sane size.
        unit, calls = np.sqrt(len(self.X) / 10), itertools.count()

        def objective(scaled: Array) -> tuple[float, Array]:
            theta = np.clip(scaled / unit, *self.family.bounds.T)
            if next(calls) > 2 and np.abs(theta - self.best.theta).max() < self.stops.step:
                raise _Stalled
            value, gradient = self(theta)
            return value, gradient / unit

        gain = self.stops.gain / (len(self.X) / 2)  # relative to the objective, which is seldom larger
        options = {"maxiter": _MOST_STEPS, "gtol": self.stops.slope / unit, "ftol": gain}
        with suppress(_Stalled):
            result = minimize(
                objective, unit * start, jac=True, bounds=unit * self.family.bounds, options=options
            )
            if result.nit >= _MOST_STEPS:
                self.doubts.append(f"the search for the kernel stopped after {_MOST_STEPS} steps")
        theta = self.best.theta
        for bound in self.family.bounds.T:
            theta = np.where(abs(theta - bound) < 1e-12, bound, theta)
        return self.best._replace(theta=theta)

    def _by_own(self, optimizer: Any, start: Array) -> Top:
        origin = self.family.origin

        def objective(theta: Array, eval_gradient: bool = True) -> Any:
            return self(theta - origin, eval_gradient)

        answer = optimizer(objective, start + origin, bounds=self.family.bounds + origin[:, None])
        if not (isinstance(answer, tuple | list) and len(answer) == 2 and np.size(answer[0]) == len(start)):
            raise ValueError(
                f"optimizer must return the best theta, of {len(start)} numbers, and the objective there; "
                f"it returned {answer!r}"
            )
        return Top(float(np.squeeze(answer[1])), np.ravel(answer[0]) - origin, sites=self.best.sites)
