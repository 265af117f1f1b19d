"""The eigenvalues of a kernel under the weight N(0, I) (eq. 4), and the bounds that follow from them."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.stats import nbinom

from gpexp.checks import Array, Indices
from gpexp.kernels import Matern, Stationary
from gpexp.regression.matern_spectrum import MERGING_ERROR, matern_levels
from gpexp.regression.rbf import geometric_spectrum

_MOST_LEVELS = 10**7


@dataclass(frozen=True)
class Spectrum:
    """Distinct eigenvalues at unit variance, each with its share of the trace.

    A share is an eigenvalue times its multiplicity. It stays in range in high dimensions, where
    multiplicities overflow and eigenvalues underflow. Trace in eigenvalues too small to matter
    stands under the eigenvalue 0.
    """

    eigenvalues: Array
    shares: Array
    coarser: "Spectrum | None" = None  # the same on a coarser grid, where there is no closed form

    def sums(self, signal_to_noise: Array) -> tuple[Array, Array]:
        """Σ λ/(1 + tλ) and ½ Σ ln(1 + tλ), for each t = n/σ²."""
        error, entropic = np.empty((2, len(signal_to_noise)))
        step = 1 + 2**16 // len(self.shares)
        for start in range(0, len(signal_to_noise), step):
            t = signal_to_noise[start : start + step]
            x = np.maximum(t[:, None] * self.eigenvalues, 1e-200)
            error[start : start + step] = (self.shares / (1 + x)).sum(axis=1)
            entropic[start : start + step] = 0.5 * t * (self.shares * (np.log1p(x) / x)).sum(axis=1)
        return error, entropic


class Bounds(NamedTuple):
    """One value for each size of the training set."""

    training_upper_bound: Array
    generalization_lower_bound: Array
    entropic_upper_bound: Array
    discretization_error: Array


def average_bounds(kernel: Stationary, sizes: Indices, noise_variance: float, dimension: int) -> Bounds:
    """Eqs. 16 and 17: the bounds on the mean errors when training inputs follow the weight."""
    levels = spectrum(kernel, dimension)
    signal_to_noise = sizes * (kernel.variance / noise_variance)
    error, entropic = levels.sums(signal_to_noise)
    change = np.zeros_like(error)
    if levels.coarser:
        change = np.abs(error - levels.coarser.sums(signal_to_noise)[0]) + MERGING_ERROR * error
    return Bounds(kernel.variance * error, kernel.variance * error, entropic, kernel.variance * change)


@lru_cache(maxsize=32)
def spectrum(kernel: Stationary, dimension: int) -> Spectrum:
    if isinstance(kernel, Matern):
        coarse, fine = (
            matern_levels(kernel.nu, kernel.lengthscale, dimension, fine) for fine in (False, True)
        )
        return Spectrum(*fine, coarser=Spectrum(*coarse))
    # Eq. 19: a^D bᵏ occurs C(k + D − 1, k) times, and a = 1 − b, so the shares are negative binomial.
    a, b = geometric_spectrum(kernel.lengthscale)
    count = (dimension * b + 15 * math.sqrt(dimension * b) + 100) / a
    if count > _MOST_LEVELS:
        raise ValueError(
            f"lengthscale {kernel.lengthscale:g} is too short: the bounds would take {count:.1e} distinct "
            f"eigenvalues, and the limit is {_MOST_LEVELS:.0e}"
        )
    degrees = np.arange(math.ceil(count))
    return Spectrum(a**dimension * b**degrees, nbinom.pmf(degrees, dimension, a))
