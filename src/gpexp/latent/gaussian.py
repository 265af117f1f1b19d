"""Gaussian approximations to the posterior: expectation propagation and Laplace's method.

Both follow Rasmussen & Williams (2006, ch. 3 and 5).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import blas, cho_solve, lapack, solve_triangular
from scipy.special import log_ndtr, ndtr

from gpexp.checks import Array
from gpexp.latent import propagation
from gpexp.latent.model import Fit, Model, NormalPosterior, NotACovariance
from gpexp.orthant.sampling.sites import fit_sites

_PATIENCE = 40  # iterations; a fit that needs more has gone astray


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
        self.last: propagation.State | None = None

    def fit(self, model: Model) -> Fit:
        self.last, sweeps = None, min(self.most_iterations, _PATIENCE)
        precision, shift = self.start or model.sites or propagation.first_sites(model)
        found, converged = propagation.propagate(model, precision, shift, self.tolerance, sweeps)
        if found is None or not (converged or self.is_cut_short):
            found, converged = self._by_annealing(model)
        if converged or self.is_cut_short:
            self.start = found.wanted_precision, found.wanted_shift(found.wanted_precision)
        self.last, parts = found, found.factored
        posterior = GaussianPosterior(model.intercept, found.weights, np.sqrt(parts.precision), parts.factor)
        return Fit(
            posterior, found.log_evidence, doubt="" if converged else self._doubt("EP did not converge")
        )

    def _by_annealing(self, model: Model) -> tuple[propagation.State, bool]:
        """Probit EP is box EP on I + yyᵀ∘K, which has a slower and surer way to its fixed point."""
        sites = fit_sites(model.box(), max(self.tolerance, 1e-6))
        of_z = sites.precision / model.scale**2
        kept = 1 + of_z  # a site on f has the noise's variance as well
        shift = model.signs * sites.shift / model.scale / kept
        parts = propagation.factored(model.K, np.maximum(of_z / kept, propagation.LEAST_PRECISION))
        if parts is None:
            parts = propagation.factored(model.K, propagation.first_sites(model)[0])
            if parts is None:
                raise NotACovariance
            return propagation.state(model, parts, propagation.first_sites(model)[1]), False
        return propagation.state(model, parts, shift), sites.converged

    def sensitivity(self, model: Model, posterior: GaussianPosterior) -> tuple[Array, float]:
        """Of the last fit: the derivatives of the log evidence by K and by the intercept."""
        assert self.last is not None
        weights = posterior.weights
        lower = lapack.dlauum(self.last.factored.inverse * posterior.root, lower=True, overwrite_c=True)[0]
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
            root = np.sqrt(curvature)
            matrix = model.K * root * root[:, None]
            matrix.flat[:: len(root) + 1] += 1
            factor, failed_at = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
            if failed_at:
                raise NotACovariance
            target = curvature * centred + slope
            step = target - root * cho_solve((factor, True), root * (model.K @ target)) - weights
            if np.abs(model.K @ step).max() < 1e-6 + 1e-11 * model.K.diagonal().max():  # or within rounding
                doubt = ""
                break
            while (trial := self._log_posterior(model, weights + step)) < height - 1e-9 * (1 + abs(height)):
                step /= 2
            weights, height = weights + step, trial
        self.start = weights
        posterior = GaussianPosterior(model.intercept, weights, root, factor)
        return Fit(posterior, height - float(np.log(factor.diagonal()).sum()), doubt=doubt)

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
    ratio = propagation.hazard(x)
    curvature = ratio * (x + ratio)
    return signs * ratio, curvature, signs * (curvature * (x + 2 * ratio) - ratio)
