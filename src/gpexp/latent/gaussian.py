"""Gaussian approximations to the posterior: expectation propagation and Laplace's method.

Both follow Rasmussen & Williams (2006, ch. 3 and 5).
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import blas, cho_solve, lapack, solve_triangular
from scipy.special import erfcx, log_ndtr, ndtr

from gpexp.checks import Array
from gpexp.covariance.dense import MatrixCavities
from gpexp.latent.model import Fit, Model, NormalPosterior, NotACovariance
from gpexp.orthant.box import Limits
from gpexp.orthant.ep import Propagation

_PATIENCE = 40  # iterations; a fit that needs more has gone astray
_MEAN_STEPS = 12  # between factorisations, each of which costs as much as many solves


@dataclass(frozen=True)
class GaussianPosterior(NormalPosterior):
    """With the mean intercept + k·weights and the variance k(x, x) − ‖root⁻¹(strength∘k)‖²."""

    intercept: float
    weights: Array
    strength: Array
    root: Array

    def latent(self, cross: Array, prior: Array) -> tuple[Array, Array]:
        whitened = solve_triangular(self.root, (cross * self.strength).T, lower=True, check_finite=False)
        return self.intercept + cross @ self.weights, np.maximum(prior - np.sum(whitened**2, axis=0), 0)

    def probability(self, cross: Array, prior: Array) -> Array:
        mean, variance = self.latent(cross, prior)
        return ndtr(mean / np.sqrt(1 + variance))

    def inverse(self) -> Array:
        """(K + the sites' variances)⁻¹."""
        lower = lapack.dpotri(self.root, lower=True)[0]
        return (lower + np.tril(lower, -1).T) * self.strength * self.strength[:, None]


class _Iterative:
    """Each fit starts from where the last one ended, which suits a search over kernels."""

    def __init__(self, most_iterations: int = 100, start: Any = None) -> None:
        self.most_iterations = most_iterations
        self.start = start  # EP's sites, or the weights at Laplace's mode

    @property
    def is_cut_short(self) -> bool:
        return self.most_iterations <= _PATIENCE

    def _doubt(self, text: str) -> str:
        return f"{text} within max_iter_predict={self.most_iterations}" if self.is_cut_short else text


class ExpectationPropagation(_Iterative):
    def __init__(self, tolerance: float = 1e-5, most_iterations: int = 100, start: Any = None) -> None:
        super().__init__(most_iterations, start)
        self.tolerance = tolerance
        self.last: MatrixCavities | None = None

    def fit(self, model: Model) -> Fit:
        """A label puts a limit on f plus unit noise, so this is EP for a box."""
        self.last, is_positive, far = None, model.signs > 0, np.full(len(model.signs), np.inf)
        edge = -model.intercept
        limits = Limits(np.where(is_positive, edge, -far), np.where(is_positive, far, edge), far)
        sure = Propagation(partial(MatrixCavities, model.K), model.K.diagonal(), limits, noise=1.0)
        start = self.start or model.sites or sure.first_sites()
        quick = replace(
            sure, most_sweeps=min(self.most_iterations, _PATIENCE), warm_step=1.0, mean_steps=_MEAN_STEPS
        )
        sites = quick.run(self.tolerance, start)
        if not (sites.converged or self.is_cut_short):
            sites = sure.fit(max(self.tolerance, 1e-6))
        try:
            cavities = sites.cavities or MatrixCavities(model.K, sites.precision)
        except FloatingPointError:
            raise NotACovariance from None
        assert isinstance(cavities, MatrixCavities)
        if sites.converged or self.is_cut_short:
            self.start = sites.updated()
        self.last, doubt = cavities, "" if sites.converged else self._doubt("EP did not converge")
        posterior = GaussianPosterior(model.intercept, sites.slope, cavities.strength, cavities.root)
        return Fit(posterior, sites.log_probability, doubt=doubt)

    def sensitivity(self, model: Model, posterior: GaussianPosterior) -> tuple[Array, float]:
        """Of the last fit: the derivatives of the log evidence by K and by the intercept."""
        assert self.last is not None
        weights = posterior.weights
        lower = lapack.dlauum(self.last.inverse_root * posterior.strength, lower=True, overwrite_c=True)[0]
        lower = blas.dsyr(-1.0, weights, a=lower, lower=True, overwrite_a=True)
        lower.flat[:: len(weights) + 1] /= 2
        lower *= -0.5
        return np.add(lower, lower.T, order="C"), weights.sum()


class Laplace(_Iterative):
    def fit(self, model: Model) -> Fit:
        """Newton's method for the mode, halving a step that would go downhill."""
        doubt = self._doubt("Laplace's method did not find the mode")
        starts = [np.zeros(len(model.signs))] + ([] if self.start is None else [self.start])
        weights = max(starts, key=lambda start: self._log_posterior(model, start))
        height = self._log_posterior(model, weights)
        for _ in range(self.most_iterations):
            centred = model.K @ weights
            slope, curvature, _ = derivatives(model.signs, model.intercept + centred)
            strength = np.sqrt(curvature)
            matrix = model.K * strength * strength[:, None]
            matrix.flat[:: len(strength) + 1] += 1
            root, failed_at = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
            if failed_at:
                raise NotACovariance
            target = curvature * centred + slope
            step = target - strength * cho_solve((root, True), strength * (model.K @ target)) - weights
            if np.abs(model.K @ step).max() < 1e-6 + 1e-11 * model.K.diagonal().max():  # or within rounding
                doubt = ""
                break
            while (trial := self._log_posterior(model, weights + step)) < height - 1e-9 * (1 + abs(height)):
                step /= 2
            weights, height = weights + step, trial
        self.start = weights
        posterior = GaussianPosterior(model.intercept, weights, strength, root)
        return Fit(posterior, height - float(np.log(root.diagonal()).sum()), doubt=doubt)

    def sensitivity(self, model: Model, posterior: GaussianPosterior) -> tuple[Array, float]:
        """As for EP, and also through the mode, which moves the curvature."""
        inverse, weights = posterior.inverse(), posterior.weights
        mode, variance = posterior.latent(model.K, model.K.diagonal())
        by_mode = variance * derivatives(model.signs, mode)[2] / 2
        total = weights / 2 + by_mode - inverse @ (model.K @ by_mode)
        by_kernel = np.outer(total, weights)
        return (by_kernel + by_kernel.T - inverse) / 2, (total + weights / 2).sum()

    @staticmethod
    def _log_posterior(model: Model, weights: Array) -> float:
        centred = model.K @ weights
        return float(log_ndtr(model.signs * (model.intercept + centred)).sum() - weights @ centred / 2)


Approximation = ExpectationPropagation | Laplace


def derivatives(signs: Array, f: Array) -> tuple[Array, Array, Array]:
    """The first, minus the second, and the third derivative of log Φ(y·f)."""
    x = signs * f
    ratio = np.sqrt(2 / np.pi) / erfcx(np.maximum(-x, -37) / np.sqrt(2))  # φ/Φ
    curvature = ratio * (x + ratio)
    return signs * ratio, curvature, signs * (curvature * (x + 2 * ratio) - ratio)
