"""The kernels that the labels leave plausible: draws from the posterior of the log parameters.

The kernel of highest evidence is often one of no variance at all, which would make an interval a point. So
the parameters get a prior, and are drawn by importance sampling about their mode, with EP's evidence.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp, ndtri, softmax
from scipy.stats import qmc

from gpexp import progress
from gpexp.checks import Array
from gpexp.kernels.algebra import Kernel
from gpexp.kernels.validity import NotFinite
from gpexp.latent.gaussian import ExpectationPropagation
from gpexp.latent.model import LARGEST_VARIANCE, Model, NotACovariance
from gpexp.latent.observations import Observations
from gpexp.latent.space import Space

# The intercept's prior variance over that of z. With no signal, 2 is close to Jeffreys's prior for a rate.
_INTERCEPT_RATIO = 2.0
_LENGTH_SPREAD, _OTHER_SPREAD = 1.0, 3.5  # of the priors on the logs
_PERIOD_SPREAD = 0.25  # in cycles gained over all the points: the prior is the basin that the search found
_TAIL = 0.6  # of the sinh, so that 3 standard deviations of u reach 3 spreads, and 5 reach 10
_LENGTH_STARTS = (-3.0, -2.3, -1.5, 0.0)  # from a twentieth of the typical lengthscale up to it
_NEAR_THE_MODE, _FROM_THE_PRIOR = 24, 8  # draws, each of which costs a fit by EP
_FEWEST_EFFECTIVE = 8  # of those, to which their weights are tempered
_STEP = 0.1  # for the curvature, in prior standard deviations
_HOPELESS = 1e10  # the energy of a kernel that cannot be fitted; L-BFGS needs it finite


def with_unknown_intercept(K: Array, data: Observations) -> tuple[Model, float]:
    """The model in which the intercept is a normal variable and so part of the kernel, and its variance."""
    variance = data.fit_intercept * _INTERCEPT_RATIO * (1 + float(K.diagonal().mean()))
    return Model(K + variance, data.signs, fit_intercept=False), variance


class KernelPosterior:
    """Over u, a standard normal a priori. A log parameter is typical + spread·sinh(0.6u), within bounds.

    The narrow middle keeps noise from being read as a function that varies from each point to the next, and
    the heavy tails give way to labels that do show one.
    """

    def __init__(self, space: Space, fitted: Array, data: Observations) -> None:
        self.space, self.data, self.matrices = space, data, space.matrices(data.X)
        self.typical = np.where(space.is_period, fitted, space.typical)
        spreads = _LENGTH_SPREAD, _PERIOD_SPREAD / space.sharpness(fitted)
        self.spread = np.select([space.is_length, space.is_period], spreads, _OTHER_SPREAD)
        self.fitted = np.arcsinh((fitted - self.typical) / self.spread) / _TAIL
        self.bounds = np.arcsinh((space.bounds.T - self.typical) / self.spread).T / _TAIL
        self.ep = ExpectationPropagation(1e-2)

    def kernel(self, u: Array) -> Kernel:
        return self.space.kernel(self._theta(u))

    def likeliest(self, values: list[Array]) -> Array:
        return min(values, key=lambda u: self._energy(u)[0])

    def mode(self) -> Array:
        unit = math.sqrt(1 + len(self.data) / 10)  # so that the curvature is about 1

        def objective(scaled: Array) -> tuple[float, Array]:
            value, gradient = self._energy(scaled / unit, with_gradient=True)
            return value, gradient / unit

        shorter = [np.clip(u * self.space.is_length, *self.bounds.T) for u in _LENGTH_STARTS]
        start = self.likeliest([self.fitted, *shorter])
        options = {"maxiter": 50, "gtol": 0.03, "ftol": 1e-4}
        return (
            minimize(objective, unit * start, jac=True, bounds=unit * self.bounds, options=options).x / unit
        )

    def weighted_draws(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Values of u, a row each, and their weights. Some come from the prior, in case of a second mode."""
        mode = self.mode()
        slope = self._energy(mode, with_gradient=True)[1]
        steps = np.where(mode + _STEP < self.bounds[:, 1], _STEP, -_STEP)
        hessian = np.array(
            [self._energy(mode + step, with_gradient=True)[1] - slope for step in np.diag(steps)]
        )
        hessian /= steps[:, None]
        curvatures, axes = np.linalg.eigh((hessian + hessian.T) / 2)
        scales = 1 / np.sqrt(np.maximum(curvatures, 1))

        normal = sobol_normals(_NEAR_THE_MODE + _FROM_THE_PRIOR, len(mode), rng)
        local, prior = map(_centred_in_strata, np.split(normal, [_NEAR_THE_MODE]))
        draws = np.vstack([mode + (local * scales) @ axes.T, prior])
        near = -np.sum(((draws - mode) @ axes / scales) ** 2, axis=1) / 2 - np.log(scales).sum()
        proposal = logsumexp([near, -np.sum(draws**2, axis=1) / 2], 0, [[_NEAR_THE_MODE], [_FROM_THE_PRIOR]])
        logs = -np.array([self._energy(u)[0] for u in progress.steps("plausible kernels", draws)])
        logs -= proposal
        for power in 0.8 ** np.arange(20):  # with many parameters, one draw would take all the weight
            weights = softmax(power * logs)
            if weights @ weights <= 1 / _FEWEST_EFFECTIVE:
                break
        return draws, weights

    def _theta(self, u: Array) -> Array:
        return self.typical + self.spread * np.sinh(_TAIL * np.clip(u, *self.bounds.T))

    def _energy(self, u: Array, *, with_gradient: bool = False) -> tuple[float, Array]:
        """Minus the log posterior, and its gradient if that is asked for."""
        try:
            K, chain = self.matrices(self._theta(u))
            if not K.diagonal().max() <= LARGEST_VARIANCE:
                return _HOPELESS, u
            model, _ = with_unknown_intercept(K, self.data)
            fit: Any = self.ep.fit(model)
        except (NotFinite, NotACovariance):
            return _HOPELESS, u
        if fit.doubt:
            return _HOPELESS, u
        energy = float(u @ u) / 2 - fit.log_evidence
        if not with_gradient:
            return energy, u
        by_entry, _ = self.ep.sensitivity(model, fit.posterior)
        by_entry.flat[:: len(K) + 1] += self.data.fit_intercept * _INTERCEPT_RATIO * by_entry.sum() / len(K)
        stretch = self.spread * _TAIL * np.cosh(_TAIL * u)
        return energy, u - stretch * chain(by_entry)


def _centred_in_strata(normal: Array) -> Array:
    """Each column, by rank, at the middles of equally likely strata: so few draws would be lopsided."""
    return ndtri((normal.argsort(axis=0).argsort(axis=0) + 0.5) / len(normal))


def sobol_normals(count: int, dimension: int, rng: np.random.Generator) -> Array:
    return ndtri(np.clip(qmc.Sobol(dimension, seed=rng).random(count), 1e-10, 1 - 1e-10))
