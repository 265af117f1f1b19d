"""The kernel of highest evidence, by L-BFGS on an approximation that has exact gradients."""

from __future__ import annotations

import itertools
import math
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize

from gpexp import progress
from gpexp.checks import Array
from gpexp.classification.families import Family, NotFinite, covariance
from gpexp.classification.gaussian import Approximation
from gpexp.classification.matrices import matrices
from gpexp.classification.model import LARGEST_VARIANCE, Model, NotACovariance
from gpexp.classification.settings import Settings

MOST_ROWS = 2000
_MOST_STEPS = 200
_CEILING = 1e9  # of the variance on X, unless all starts lie higher; above it rounding begins to show
_FEW_ROWS = 100  # up to which it is cheap to find the top to many digits
_NOTABLE_GAIN = 1e-2  # in the log evidence; a restart that gains less has found the same top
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


class _Search:
    """Minus the log evidence over a family. Where that cannot be computed, it slopes back to the best."""

    def __init__(self, family: Family, X: Array, signs: Array, settings: Settings) -> None:
        self.family, self.X, self.signs, self.settings = family, X, signs, settings
        self.matrices = matrices(family, X)
        self.stops = _ROUGH if len(X) > _FEW_ROWS else _FINEST if family.shows_theta else _FINE
        self.approximation = settings.inference.gaussian(self.stops.sites)
        self.ceiling = _CEILING
        self.best: tuple[float, Array] = math.inf, family.starts[0]
        self.doubts: list[str] = []
        bars = (progress.steps("search for the kernel", range(_TRIALS_A_BAR)) for _ in itertools.count())
        self.trials = (trial for bar in bars for trial in bar)

    def _fit(self, theta: Array, approximation: Approximation) -> tuple[Model, Any] | None:
        next(self.trials)
        try:
            with np.errstate(all="ignore"):
                K = self.matrices.at(theta)
        except (NotFinite, OverflowError):
            return None
        if K.diagonal().max() > self.ceiling:
            return None
        model = Model(K, self.signs, self.settings.fit_intercept)
        try:
            fit = approximation.fit(model)
        except NotACovariance:
            return None
        if fit.doubt and approximation.is_cut_short:
            self.doubts.append(fit.doubt)
        elif fit.doubt:
            return None
        return model, fit

    def best_start(self, starts: list[Array]) -> Array:
        rough, height, best = self.settings.inference.gaussian(0.2), -math.inf, starts[0]
        for theta in starts:
            if (found := self._fit(theta, rough)) and found[1].log_evidence > height:
                height, best, self.approximation.start = found[1].log_evidence, theta, rough.start
        if height == -math.inf:
            self.ceiling = LARGEST_VARIANCE
        return best

    def __call__(self, theta: Array, eval_gradient: bool = True) -> Any:
        theta = np.array(theta, dtype=float)
        if found := self._fit(theta, self.approximation):
            value = -found[1].log_evidence
            self.best = min(self.best, (value, theta), key=lambda pair: pair[0])
            if not eval_gradient:
                return value
            by_kernel = _by_kernel(found[0], self.approximation, found[1].posterior)
            return value, -self.matrices.gradient(theta, found[0].K, by_kernel)
        away = theta - self.best[1]
        value = min(self.best[0], 1e3 * len(self.X)) + 1 + float(away @ away)
        return (value, 2 * away) if eval_gradient else value

    def climb(self, start: Array) -> tuple[float, Array]:
        self.best = math.inf, start
        if callable(optimizer := self.settings.optimizer):
            return self._by_own(optimizer, start)
        # In these units the curvature is about 1, so that the first step, the gradient, is of a sane size.
        unit, calls = np.sqrt(len(self.X) / 10), itertools.count()

        def objective(scaled: Array) -> tuple[float, Array]:
            theta = np.clip(scaled / unit, *self.family.bounds.T)
            if next(calls) > 2 and np.abs(theta - self.best[1]).max() < self.stops.step:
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
        value, theta = self.best
        for bound in self.family.bounds.T:
            theta = np.where(abs(theta - bound) < 1e-12, bound, theta)
        return value, theta

    def _by_own(self, optimizer: Any, start: Array) -> tuple[float, Array]:
        origin = self.family.origin

        def objective(theta: Array, eval_gradient: bool = True) -> Any:
            return self(theta - origin, eval_gradient)

        answer = optimizer(objective, start + origin, bounds=self.family.bounds + origin[:, None])
        if not (isinstance(answer, tuple | list) and len(answer) == 2 and np.size(answer[0]) == len(start)):
            raise ValueError(
                f"optimizer must return the best theta, of {len(start)} numbers, and the objective there; "
                f"it returned {answer!r}"
            )
        return float(np.squeeze(answer[1])), np.ravel(answer[0]) - origin


class Found(NamedTuple):
    theta: Array
    doubts: list[str]
    sites: tuple[Array, Array] | None = None  # EP's, at theta or near it


def best_parameters(
    family: Family, X: Array, signs: Array, settings: Settings, seed: int, earlier: Array | None
) -> Found:
    if (family.bounds[:, 0] == family.bounds[:, 1]).all():
        return Found(family.bounds[:, 0], [])
    if settings.restarts and not np.isfinite(family.bounds).all():
        raise ValueError("n_restarts_optimizer above 0 requires that all bounds are finite")
    search = _Search(family, *searched_rows(X, signs), settings)
    if earlier is not None and earlier.shape == family.starts[0].shape:
        starts = [earlier]
    else:
        starts = family.starts[:1] if callable(settings.optimizer) else family.starts
    value, theta = search.climb(search.best_start([np.clip(start, *family.bounds.T) for start in starts]))
    rng = np.random.default_rng(seed)
    for _ in progress.steps("restarts", range(settings.restarts)) if settings.restarts else ():
        if (other := search.climb(rng.uniform(family.bounds[:, 0], family.bounds[:, 1])))[
            0
        ] < value - _NOTABLE_GAIN:
            value, theta = other
    search.trials.close()
    is_of_use = len(search.X) == len(X) and not settings.restarts and settings.inference.method != "laplace"
    return Found(theta, search.doubts, search.approximation.start if is_of_use else None)


def searched_rows(X: Array, signs: Array) -> tuple[Array, Array]:
    """All of them, or about MOST_ROWS evenly spaced through each class, of which at least one is kept."""
    if len(X) <= MOST_ROWS:
        return X, signs
    classes = [np.flatnonzero(signs == sign) for sign in (-1, 1)]
    counts = [max(1, len(rows) * MOST_ROWS // len(signs)) for rows in classes]
    rows = np.concatenate(
        [r[np.linspace(0, len(r) - 1, n).astype(int)] for r, n in zip(classes, counts, strict=True)]
    )
    return X[rows], signs[rows]
