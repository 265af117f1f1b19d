"""The two-class model, and what every way of inferring it returns.

The latent f has a constant mean and covariance K. A label is the sign of z = f + e for standard normal e.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from scipy.special import ndtr, ndtri

from gpexp.checks import Array
from gpexp.orthant.box import Box

LARGEST_VARIANCE = 1e12  # above it, rounding swamps the unit noise


class NotACovariance(ValueError):
    def __init__(self, message: str = "the kernel is not positive semi-definite on X") -> None:
        super().__init__(message)


def base_score(signs: Array, fit_intercept: bool) -> float:
    return float(ndtri(np.mean(signs > 0))) if fit_intercept else 0.0


@dataclass(frozen=True)
class Model:
    K: Array
    signs: Array  # the labels, as ±1
    fit_intercept: bool
    sites: tuple[Array, Array] | None = None  # a guess at the precisions and shifts of EP's
    mean: float | None = None  # the intercept, if it is not to follow from these labels

    @property
    def intercept(self) -> float:
        """The mean at which the prior probability of a positive label is their share of the data."""
        if self.mean is not None:
            return self.mean
        return base_score(self.signs, self.fit_intercept) * float(np.sqrt(1 + self.K.diagonal().mean()))

    @property
    def scale(self) -> Array:
        """The standard deviation of each z."""
        return np.sqrt(1 + self.K.diagonal())

    def box(self) -> Box:
        """Of v = signs·(z − intercept)/scale. Its probability is the evidence."""
        units = self.signs / self.scale
        correlation = self.K * units
        correlation *= units[:, None]
        np.fill_diagonal(correlation, 1)
        unbounded = np.full(len(units), np.inf)
        return Box(correlation, -self.intercept * units, unbounded, unbounded)


class Posterior(Protocol):
    """`cross` is the kernel between test points (rows) and training points; `prior` its test diagonal."""

    def probability(self, cross: Array, prior: Array) -> Array: ...

    def probability_and_error(self, cross: Array, prior: Array) -> tuple[Array, Array]: ...

    def interval(self, cross: Array, prior: Array, level: float) -> tuple[Array, Array]:
        """For Φ(f), with the kernel and the intercept taken as known."""

    def latent(self, cross: Array, prior: Array) -> tuple[Array, Array]: ...


@dataclass(frozen=True)
class Fit:
    posterior: Posterior
    log_evidence: float
    standard_error: float = np.nan
    doubt: str = ""
    diagnostics: dict[str, float] = field(default_factory=dict)


class NormalPosterior(ABC):
    """An approximation that gives the latent value a normal law, and has no Monte Carlo error."""

    @abstractmethod
    def probability(self, cross: Array, prior: Array) -> Array: ...

    @abstractmethod
    def latent(self, cross: Array, prior: Array) -> tuple[Array, Array]: ...

    def probability_and_error(self, cross: Array, prior: Array) -> tuple[Array, Array]:
        return self.probability(cross, prior), np.full(len(prior), np.nan)

    def interval(self, cross: Array, prior: Array, level: float) -> tuple[Array, Array]:
        mean, variance = self.latent(cross, prior)
        margin = ndtri((1 + level) / 2) * np.sqrt(variance)
        return ndtr(mean - margin), ndtr(mean + margin)
