"""The spectrum of a Matérn kernel under a round normal weight, computed in frequency space.

There the kernel and the weight change places: the same eigenvalues belong to the Gaussian kernel
exp(−‖ω − ω′‖²/2) under the Matérn spectral density, a Student t law. That kernel has no kink, so
Nyström's method converges geometrically. By isotropy there is one radial problem for each degree of
spherical harmonics.

The density has a heavy tail. Above a cut-off frequency the eigenvalues follow the phase-space law of
Widom (1963): one eigenvalue S(ω)·p(x) for each volume (2π)^D of (x, ω).
"""

import math
from collections.abc import Iterator

import numpy as np
import scipy  # its stats are slow to import, and load on first use
from scipy.linalg import eigvalsh
from scipy.special import betaln, expit, gammaln, ive, roots_legendre

from gpexp.checks import Array

_BAND = 9.0  # exp(−Δ²/2) is below rounding beyond
_WHOLE_DEGREES = 24  # taken one by one; above them the spectrum changes smoothly with the degree
_LARGE_ORDER = 100  # from here on, the expansion is good to 3e-6
BIN = 0.01  # eigenvalues this close in logarithm are merged
MERGING_ERROR = BIN**2 / 10  # by which that can move a bound, relative to its size


def matern_levels(nu: float, lengthscale: float, dimension: int, fine: bool) -> tuple[Array, Array]:
    """Eigenvalues and their shares of the trace, on the fine grid or the coarse one, under N(0, I)."""
    law = _FrequencyLaw(nu, lengthscale, dimension)
    cutoff = (1 if fine else 0.5) * (160 if dimension == 1 else 64)
    frequencies, log_mass, cutoff = law.grid(cutoff, spacing=0.4 if fine else 0.5)
    parts = [*_radial_levels(frequencies, log_mass, dimension), _phase_space_levels(law, cutoff)]
    log_eigenvalues, shares = (np.concatenate(column) for column in zip(*parts, strict=True))

    _, bins = np.unique(np.round(np.maximum(log_eigenvalues, -100) / BIN), return_inverse=True)
    merged = np.bincount(bins, shares).astype(float)
    moment = np.bincount(bins, shares * np.exp(log_eigenvalues))
    return moment[merged > 0] / merged[merged > 0], merged[merged > 0]


class _FrequencyLaw:
    """The law of ‖ω‖: (‖ω‖/κ)² is beta-prime with parameters D/2 and ν, where κ² = 2ν/ℓ²."""

    def __init__(self, nu: float, lengthscale: float, dimension: int) -> None:
        self.nu, self.dimension, self.kappa = nu, dimension, math.sqrt(2 * nu) / lengthscale
        self.squared = scipy.stats.betaprime(dimension / 2, nu, scale=self.kappa**2)
        self.log_width = 1 / math.sqrt(max(1, min(dimension, 2 * nu)))  # of its peak, in log ‖ω‖

    def log_density(self, omega: Array) -> Array:
        half, log_ratio = self.dimension / 2, np.log(omega / self.kappa)
        shape = 2 * half * log_ratio - (self.nu + half) * np.logaddexp(0, 2 * log_ratio)
        return np.log(2 / omega) + shape - betaln(half, self.nu)

    def grid(self, cutoff: float, spacing: float) -> tuple[Array, Array, float]:
        """Nodes, their log masses and the last panel's edge: even at high frequency, geometric towards 0."""
        knee = 1.5 * math.sqrt(self.dimension)
        lowest = min(math.sqrt(self.squared.ppf(1e-13)), 1.0)
        top = cutoff + knee * math.log(-math.expm1(-cutoff / knee))
        t = np.arange(top - spacing / 2, knee * math.log(lowest / knee), -spacing)
        omega = knee * np.logaddexp(0, t / knee)
        log_mass = self.log_density(omega) + np.log(spacing * expit(t / knee))
        return omega, log_mass, cutoff


def _radial_levels(omega: Array, log_mass: Array, dimension: int) -> Iterator[tuple[Array, Array]]:
    """Log eigenvalues and shares below the cut-off, one harmonic degree at a time."""
    i, j = np.nonzero(np.tril(np.abs(omega[:, None] - omega) < _BAND))
    z, half = omega[i] * omega[j], dimension / 2
    # The mean of exp(z·cos θ) against a harmonic of degree l is Γ(D/2) (2/z)^(D/2−1) I_{l+D/2−1}(z).
    common = (log_mass[i] + log_mass[j] - (omega[i] - omega[j]) ** 2) / 2
    common += gammaln(half) + (half - 1) * np.log(2 / z)
    for degree, log_count in _degrees(dimension, omega.max() * (math.sqrt(dimension) + 8)):
        log_entries = common + _log_scaled_bessel(degree + half - 1, z)
        peak = log_entries.max()
        if peak + log_count < -70:
            continue
        matrix = np.zeros((len(omega), len(omega)))
        matrix[i, j] = np.exp(log_entries - peak)
        matters = matrix.diagonal() > 1e-40
        eigenvalues = eigvalsh(matrix[np.ix_(matters, matters)], lower=True, driver="ev")
        log_eigenvalues = np.log(eigenvalues[eigenvalues > 0]) + peak
        yield log_eigenvalues, np.exp(log_eigenvalues + log_count)


def _degrees(dimension: int, highest: float) -> Iterator[tuple[float, float]]:
    """Degrees and the log of how many harmonics each stands for.

    The sum over high degrees is smooth, so it is taken as an integral over real ones.
    """
    yield 0, 0.0
    if dimension == 1:
        yield 1, 0.0
        return
    whole = _WHOLE_DEGREES + dimension // 4
    log_degrees, weights = _gauss_panels(
        math.log(whole - 0.5), math.log(highest), min(1.0, 3 / dimension**0.5)
    )
    degrees = np.r_[1:whole, np.exp(log_degrees)]
    weights = np.r_[np.ones(whole - 1), weights * np.exp(log_degrees)]
    # Euler–Maclaurin: the midpoint sum exceeds the integral by a 24th of the slope where they meet.
    degrees, weights = np.r_[degrees, whole], np.r_[weights, 1 / 24]
    weights[whole - 2] -= 1 / 24
    harmonics = np.log(2 * degrees + dimension - 2) + gammaln(degrees + dimension - 2)
    harmonics -= gammaln(degrees + 1) + gammaln(dimension - 1)
    yield from zip(degrees, harmonics + np.log(weights), strict=True)


def _log_scaled_bessel(order: float, z: Array) -> Array:
    """log(I_order(z)) − z. High orders underflow, and take Debye's expansion, scaled to be exact at z = 0."""
    if order < _LARGE_ORDER:
        return np.log(np.maximum(ive(order, z), 1e-300))
    root = np.sqrt(1 + (z / order) ** 2)
    first_term = (2 + 3 / root - 5 / root**3) / (24 * order)
    series = order * (root - 1 - np.log((1 + root) / 2)) - np.log(root) / 2 + first_term
    return order * np.log(z / 2) - gammaln(order + 1) + series - z


def _phase_space_levels(law: _FrequencyLaw, cutoff: float) -> tuple[Array, Array]:
    """Log eigenvalues and shares above the cut-off; the far tail stands under the eigenvalue 0."""
    dimension, half = law.dimension, law.dimension / 2
    reach = math.log(max(cutoff, law.kappa * math.sqrt(dimension))) + 4 + 60 / (2 * law.nu + dimension)
    log_omega, omega_weights = _gauss_panels(math.log(cutoff), reach, law.log_width / 2)
    log_density = law.log_density(np.exp(log_omega))
    log_sphere = math.log(2) + half * math.log(math.pi) - gammaln(half) + (dimension - 1) * log_omega
    radius, radius_weights = _gauss_panels(0, math.sqrt(dimension) + 11, 0.5)
    log_eigenvalues = (log_density - log_sphere)[:, None] + half * math.log(2 * math.pi) - radius**2 / 2
    shares = np.outer(
        omega_weights * np.exp(log_density + log_omega),
        radius_weights * scipy.stats.chi.pdf(radius, dimension),
    )
    return np.r_[log_eigenvalues.ravel(), -np.inf], np.r_[shares.ravel(), law.squared.sf(math.exp(2 * reach))]


def _gauss_panels(low: float, high: float, width: float) -> tuple[Array, Array]:
    """Nodes and weights of eight-point Gauss–Legendre panels of at most this width."""
    edges = np.linspace(low, high, 1 + max(1, math.ceil((high - low) / width)))
    roots, weights = roots_legendre(8)
    half = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half * (1 + roots)).ravel(), (half * weights).ravel()
