"""The chance of each training label being positive, given the rows unlike it and the fitted kernel.

Dividing a row's site out of a Gaussian approximation gives it for all rows at once (Vehtari et al. 2016).
That misses how the other sites would respond, and the posterior's skew. Both are added to first order. The
few rows for which they are large, such as one that holds up a boundary alone, are inferred afresh.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import lapack, solve_triangular
from scipy.special import ndtr, ndtri
from sklearn.utils import gen_batches

from gpexp import progress
from gpexp.checks import Array, Indices
from gpexp.kernels.adapters import Precomputed
from gpexp.latent.copies import cases_of
from gpexp.latent.gaussian import GaussianPosterior, derivatives
from gpexp.latent.inference import SAMPLERS, Inference
from gpexp.latent.joe import LEAST_PROBABILITY, by_joe
from gpexp.latent.model import Model
from gpexp.latent.observations import is_table
from gpexp.latent.process import Process
from gpexp.numerics.normal import LOG_ROOT_2PI

_LARGEST_TRUSTED = 0.015  # first-order correction to a probability
_ROWS_AT_ONCE = 128  # since a dozen arrays have a row for each
_SAME = 1e-14  # of a correlation from 1: the rounding of a kernel


def probabilities(processes: list[Process], replicates: bool) -> Array:
    """A column for each process, and the rows in their order. Equal rows may be declared `replicates`."""
    labels = np.unique([each.data.signs for each in processes], axis=1, return_inverse=True)[1].ravel()
    cases = np.arange(len(labels)) if replicates else cases_of(_equal_rows(processes[0]), labels)
    return np.column_stack([_of_one(process, cases) for process in processes])


def _of_one(process: Process, cases: Indices) -> Array:
    model, inference = process.data.model(process.kernel), process.inference
    intercepts = _intercepts(model, cases)
    is_finite = np.isfinite(intercepts)  # without the only row of a class, its base rate is 0
    if not is_finite.any():
        return ndtr(intercepts)
    ends = np.unique([intercepts[is_finite].min(), intercepts[is_finite].max()])
    answers = np.array([_all_at_once(replace(model, mean=end), inference, cases) for end in ends])
    share = np.interp(intercepts, ends, np.arange(len(ends)))
    found, doubt = (1 - share) * answers[0] + share * answers[-1]
    doubt += share * (1 - share) * (answers[0, 0] - answers[-1, 0]) ** 2  # the line between the ends may bend
    trusted = _LARGEST_TRUSTED / (3 if inference.method == "laplace" else 1)  # whose sites change faster
    if len(doubtful := np.unique(cases[(doubt > trusted) & is_finite])):
        again = replace(inference, method="auto") if inference.method in SAMPLERS else inference
        for case in progress.steps("rows left out", doubtful.tolist()):
            found[cases == case] = _afresh(model, cases == case, again, process.seed)
    return np.where(is_finite, found, ndtr(intercepts))


def _equal_rows(process: Process) -> Indices:
    """A number for each, which equal ones share. Only the kernel can compare objects and precomputed rows."""
    X = process.data.X
    if not is_table(X) or isinstance(process.kernel, Precomputed):
        K = process.kernel._between(X, X, process.data.names)
        return ((1 - _SAME) * (K.diagonal() + K.diagonal()[:, None]) <= 2 * K).argmax(axis=1)
    return np.unique(X, axis=0, return_inverse=True)[1].ravel()


def _of_each_case(values: np.ndarray, cases: Indices) -> np.ndarray:
    """For each row, the sum over it and its copies."""
    return np.bincount(cases, values)[cases]


def _intercepts(model: Model, cases: Indices) -> Array:
    """What a fit without each row would choose."""
    others, positives, variances = (
        each.sum() - _of_each_case(each, cases)
        for each in (np.ones(len(cases)), model.signs > 0, model.K.diagonal())
    )
    return (ndtri(positives / others) if model.fit_intercept else 0.0) * np.sqrt(1 + variances / others)


def _afresh(model: Model, is_out: np.ndarray, inference: Inference, seed: int) -> Array:
    kept = ~is_out
    fit = inference.fit(Model(model.K[np.ix_(kept, kept)], model.signs[kept], model.fit_intercept), seed)
    return fit.posterior.probability(model.K[np.ix_(is_out, kept)], model.K.diagonal()[is_out])


def _all_at_once(model: Model, inference: Inference, cases: Indices) -> tuple[Array, Array]:
    """The probabilities, and the size of the corrections in each."""
    if inference.method == "joe":  # a linear regression, for which this is exact
        joe: Any = by_joe(model).posterior
        inverse = lapack.dtrtri(joe.root, lower=True)[0]
        found = 1.0 * (model.signs > 0)
        for rows in (np.flatnonzero(cases == case) for case in np.unique(cases)):
            found[rows] -= np.linalg.solve(inverse[:, rows].T @ inverse[:, rows], joe.weights[rows])
        return np.clip(found, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY), np.zeros(len(found))
    posterior: Any = inference.gaussian().fit(model).posterior
    sites = _Sites(model, posterior, cases)
    parts = [sites.without(rows, inference.method) for rows in gen_batches(len(model.K), _ROWS_AT_ONCE)]
    found, doubt = np.hstack(parts)
    with_first = model.K[np.arange(len(cases)), np.unique(cases, return_index=True)[1][cases]]
    is_apart = with_first < (1 - _SAME) * model.K.diagonal()  # as copies are under a WhiteKernel
    return found, doubt + is_apart


class _Sites:
    def __init__(self, model: Model, posterior: GaussianPosterior, cases: Indices) -> None:
        whitened = solve_triangular(posterior.root, posterior.strength[:, None] * model.K, lower=True)
        self.covariance = model.K - whitened.T @ whitened
        self.variance = np.maximum(self.covariance.diagonal(), 1e-300)
        self.signs, self.weights, self.precision = model.signs, posterior.weights, posterior.strength**2
        self.mean, self.cases = model.intercept + model.K @ posterior.weights, cases

    def without(self, rows: slice, method: str) -> tuple[Array, Array]:
        """For each of these rows i, without its site. The matrices have a column for each other row j.

        Copies share a latent value, so their sites add up to one.
        """
        precision, weights = (
            _of_each_case(each, self.cases)[rows] for each in (self.precision, self.weights)
        )
        widening = 1 / np.maximum(1 - precision * self.variance[rows], 1e-12)
        own_variance = self.variance[rows] * widening
        own_mean, noisy = self.mean[rows] - weights * own_variance, 1 + own_variance
        between = self.covariance[rows] * widening[:, None]
        between[self.cases[rows, None] == self.cases] = 0
        moved = -weights[:, None] * between
        variance = self.variance + between * self.covariance[rows] * precision[:, None]
        held = self.weights - self.precision * moved  # the slope of site j at the new mean
        if method == "laplace":
            slope, curvature, third = derivatives(self.signs, self.mean + moved)
            pull, stiffening = slope - held, curvature - self.precision
        else:
            cavity = variance / np.maximum(1 - self.precision * variance, 1e-12)
            spread, ratio = np.sqrt(1 + cavity), cavity / variance
            slope, curvature, third = derivatives(self.signs, (self.mean + moved - held * cavity) / spread)
            pull = (slope / spread - held) * ratio
            stiffening = (variance - cavity + curvature * (cavity / spread) ** 2) / variance**2
            third *= (ratio / spread) ** 3
        score = own_mean / np.sqrt(noisy)
        new_mean = own_mean + np.sum(between * pull, axis=1)
        new_noisy = np.maximum(noisy - np.sum(between**2 * stiffening, axis=1), 1)
        plain, shifted = ndtr(score), ndtr(new_mean / np.sqrt(noisy))
        corrections = [shifted - plain, ndtr(new_mean / np.sqrt(new_noisy)) - shifted]
        if method in SAMPLERS:  # Edgeworth's term
            skew = np.sum(between * between * between * third, axis=1) / noisy**1.5
            corrections.append(skew / 6 * (score**2 - 1) * np.exp(-(score**2) / 2 - LOG_ROOT_2PI))
        found = np.clip(plain + np.sum(corrections, axis=0), plain / 4, 1 - ndtr(-score) / 4)
        # Pulls may cancel, and near 1/2 a change of variance does not show; the next order still counts.
        strain = np.abs(between * pull).sum(axis=1) / np.sqrt(noisy)
        strain += np.abs(between**2 * stiffening).sum(axis=1) / noisy
        return found, np.maximum(np.abs(corrections).sum(axis=0), strain * np.exp(-(score**2) / 2) / 8)
