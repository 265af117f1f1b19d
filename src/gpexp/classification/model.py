"""The two-class model, and what every way of inferring it returns.

The latent f has a constant mean and covariance K. A label is the sign of z = f + e for standard normal e.
"""

from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import ndtr, ndtri

from gpexp.checks import Array
from gpexp.orthant.box import Box


@dataclass(frozen=True)
class Model:
    K: Array
    signs: Array  # the labels, as ±1
    fit_intercept: bool

    @property
    def base_score(self) -> float:
        return float(ndtri(np.mean(self.signs > 0))) if self.fit_intercept else 0.0

    @property
    def intercept(self) -> float:
        """The mean at which the prior probability of a positive label is their share of the data."""
        return self.base_score * float(np.sqrt(1 + self.K.diagonal().mean()))

    @property
    def scale(self) -> Array:
        """The standard deviation of each z."""
        return np.sqrt(1 + self.K.diagonal())

    def box(self) -> Box:
        """Of v = signs·(z − intercept)/scale. Its probability is the evidence."""
        factor = self.signs / self.scale
        correlation = self.K * factor
        correlation *= factor[:, None]
        np.fill_diagonal(correlation, 1)
        unbounded = np.full(len(factor), np.inf)
        return Box(correlation, -self.intercept * factor, unbounded, unbounded)


class Prediction(NamedTuple):
    """The probability of each class, its Monte Carlo error, and a credible interval for it.

    The standard error is NaN for an approximation. The interval is for the class probability Φ(f) itself:
    it reflects how little data there is, and more samples do not shrink it.
    """

    probability: Array
    standard_error: Array
    lower: Array
    upper: Array


class Posterior(Protocol):
    """`cross` is the kernel between test points (rows) and training points; `prior` its test diagonal."""

    def probability(self, cross: Array, prior: Array) -> Array: ...

    def prediction(self, cross: Array, prior: Array, level: float) -> Prediction: ...

    def latent(self, cross: Array, prior: Array) -> tuple[Array, Array]: ...


@dataclass(frozen=True)
class Fit:
    posterior: Posterior
    log_evidence: float
    standard_error: float = np.nan
    doubt: str = ""
    diagnostics: dict[str, float] = field(default_factory=dict)


def normal_prediction(probability: Array, mean: Array, variance: Array, level: float) -> Prediction:
    """For approximations that give the latent value a normal law."""
    margin = ndtri((1 + level) / 2) * np.sqrt(variance)
    return Prediction(probability, np.full(len(mean), np.nan), ndtr(mean - margin), ndtr(mean + margin))
