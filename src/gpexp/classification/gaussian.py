"""Gaussian approximations to the posterior: expectation propagation and Laplace's method.

Both follow Rasmussen & Williams (2006, ch. 3 and 5). Probit EP is box EP on I + yyᵀ∘K.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_solve, lapack, solve_triangular
from scipy.special import log_ndtr, ndtr

from gpexp.checks import Array
from gpexp.classification.model import Fit, Model, NormalPosterior
from gpexp.orthant.compiled.normal import LOG_ROOT_2PI
from gpexp.orthant.sampling.sites import Sites, fit_sites, site_factor

_MOST_NEWTON_STEPS = 200


@dataclass(frozen=True)
class GaussianPosterior(NormalPosterior):
    """With the mean intercept + k·weights and the variance k(x, x) − ‖factor⁻¹(root∘k)‖²."""

    intercept: float
    weights: Array
    root: Array
    factor: Array

    def latent(self, cross: Array, prior: Array) -> tuple[Array, Array]:
        whitened = solve_triangular(self.factor, (cross * self.root).T, lower=True, check_finite=False)
        return self.intercept + cross @ self.weights, np.maximum(prior - np.sum(whitened**2, axis=0), 0)

    def probability(self, cross: Array, prior: Array) -> Array:
        mean, variance = self.latent(cross, prior)
        return ndtr(mean / np.sqrt(1 + variance))

    def inverse(self) -> Array:
        """(K + the sites' variances)⁻¹."""
        lower = lapack.dpotri(self.factor, lower=True)[0]
        return (lower + np.tril(lower, -1).T) * self.root * self.root[:, None]


class ExpectationPropagation:
    """Each fit starts from the sites of the last, which suits a search over kernels."""

    def __init__(self, tolerance: float = 1e-5) -> None:
        self.tolerance = tolerance
        self.sites: Sites | None = None

    def fit(self, model: Model) -> Fit:
        box = model.box()
        self.sites = sites = fit_sites(box, self.tolerance, start=self.sites)
        units = model.signs / model.scale
        factor, _ = site_factor(box, sites.precision)
        posterior = GaussianPosterior(
            model.intercept, units * sites.slope, units * np.sqrt(sites.precision), factor
        )
        return Fit(posterior, sites.log_probability, doubt="" if sites.converged else "EP did not converge")

    def sensitivity(self, model: Model, posterior: GaussianPosterior) -> tuple[Array, float]:
        """The derivatives of the log evidence by K and by the intercept."""
        return (
            np.outer(posterior.weights, posterior.weights) - posterior.inverse()
        ) / 2, posterior.weights.sum()


class Laplace:
    def fit(self, model: Model) -> Fit:
        """Newton's method for the mode, halving a step that would go downhill."""
        weights, doubt = np.zeros(len(model.signs)), "Laplace's method did not find the mode"
        height = self._log_posterior(model, weights)
        for _ in range(_MOST_NEWTON_STEPS):
            centred = model.K @ weights
            slope, curvature, _ = _derivatives(model.signs, model.intercept + centred)
            root = np.sqrt(curvature)
            matrix = model.K * root * root[:, None]
            matrix.flat[:: len(root) + 1] += 1
            factor = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)[0]
            target = curvature * centred + slope
            step = target - root * cho_solve((factor, True), root * (model.K @ target)) - weights
            if np.abs(model.K @ step).max() < 1e-6:
                doubt = ""
                break
            while (trial := self._log_posterior(model, weights + step)) < height - 1e-9 * (1 + abs(height)):
                step /= 2
            weights, height = weights + step, trial
        posterior = GaussianPosterior(model.intercept, weights, root, factor)
        return Fit(posterior, height - float(np.log(factor.diagonal()).sum()), doubt=doubt)

    def sensitivity(self, model: Model, posterior: GaussianPosterior) -> tuple[Array, float]:
        """As for EP, and also through the mode, which moves the curvature."""
        inverse, weights = posterior.inverse(), posterior.weights
        mode, variance = posterior.latent(model.K, model.K.diagonal())
        by_mode = variance * _derivatives(model.signs, mode)[2] / 2
        total = weights / 2 + by_mode - inverse @ (model.K @ by_mode)
        by_kernel = np.outer(total, weights)
        return (by_kernel + by_kernel.T - inverse) / 2, (total + weights / 2).sum()

    @staticmethod
    def _log_posterior(model: Model, weights: Array) -> float:
        centred = model.K @ weights
        return float(log_ndtr(model.signs * (model.intercept + centred)).sum() - weights @ centred / 2)


def _derivatives(signs: Array, f: Array) -> tuple[Array, Array, Array]:
    """The first, minus the second, and the third derivative of log Φ(y·f)."""
    x = signs * f
    ratio = np.exp(-(x**2) / 2 - LOG_ROOT_2PI - log_ndtr(x))
    curvature = ratio * (x + ratio)
    return signs * ratio, curvature, signs * (curvature * (x + 2 * ratio) - ratio)
