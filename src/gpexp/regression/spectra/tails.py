"""The eigenvalues below those that Nyström's method resolves. Each model holds the trace left over."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy  # its stats are slow to import, and load on first use
from scipy.optimize import brentq
from scipy.spatial.distance import cdist
from scipy.special import betainc, gammaln

from gpexp.checks import Array
from gpexp.regression.weights import Cuboid, Drawn, Gaussian

LOG_STEP = 0.05  # between the logarithms of the levels
_LEAST = -80.0  # the log of an eigenvalue that no size can learn
_ENDLESS = 10**15  # modes, standing for infinitely many
_NEIGHBOURS = 32  # whose distances give a density to about a fifth


class Density(NamedTuple):
    """What the small eigenvalues depend on of a weight."""

    lengths: Array  # of the axes along which it extends; their product is 1/p at its densest
    depths: Array  # values of log p there, less log p(x)
    masses: Array  # their probabilities


def density_of(weight: Gaussian | Cuboid) -> Density:
    widths = np.array([width for width in weight.widths if width])
    if isinstance(weight, Gaussian):
        return Density(math.sqrt(2 * math.pi) * widths, *_depths(len(widths)))
    return Density(2 * widths, np.zeros(1), np.ones(1))


def drawn_density(weight: Drawn, count: int) -> Density:
    """By the distances to the nearest of so many draws, whose growth gives the dimension of its surface."""
    points = weight.draw(count, np.random.default_rng(count)).points
    probes, others = np.split(points, [count // _NEIGHBOURS])
    nearest = np.sort(np.partition(cdist(probes, others), _NEIGHBOURS)[:, :_NEIGHBOURS])
    logs = np.log(nearest[nearest[:, 0] > 0] if nearest[:, 0].any() else np.ones((1, _NEIGHBOURS)))
    growth = np.mean(logs[:, -1:] - logs[:, :-1])
    dimension = max(round(1 / max(growth, 1 / weight.dimension)), 1)
    log_ball = dimension / 2 * math.log(math.pi) - gammaln(dimension / 2 + 1)
    log_volumes = dimension * logs[:, -1] + log_ball + math.log(len(others) / _NEIGHBOURS)
    length = math.exp(log_volumes.min() / dimension)
    return Density(
        np.full(dimension, length), log_volumes - log_volumes.min(), np.full(len(logs), 1 / len(logs))
    )


def phase_space_tail(
    nu: float, density: Density, ceiling: float, trace: float, least_margin: float
) -> tuple[Array, Array, Array]:
    """Eigenvalues and shares by Widom's law, λ = S(ω)·p(x), for a Matérn kernel.

    The law ignores the edges of the weight. Those act as if each axis were longer by some wavelengths,
    and that margin is chosen to match the trace. The result is still exact in the limit of small λ.
    As a measure of doubt, the third array moves to the ceiling a part of the trace that only the margin
    explains. The part grows with the dimension, as the errors do on round weights, whose spectra are known.
    """
    lengths, depths, masses = density
    half = len(lengths) / 2
    q, log_beyond = _frequencies(nu, half)
    log_density = half * math.log(2 * math.pi / nu) + gammaln(nu + half) - gammaln(nu) - (nu + half) * q
    wavelengths = np.exp(-q / 2) / math.sqrt(2 * nu)

    def trace_below(log_eigenvalues: Array, margin: float) -> Array:
        at_centre = log_density - np.log(lengths + margin * wavelengths[:, None]).sum(axis=1)
        return np.exp(np.interp(-log_eigenvalues[:, None] - depths, -at_centre, log_beyond)) @ masses

    def excess(log_margin: float) -> float:
        return trace_below(np.log([ceiling]), math.exp(log_margin))[0] - trace * (1 - 1e-9)

    low, high = math.log(least_margin), 10.0
    log_margin = (
        low if excess(low) >= 0 else high if excess(high) <= 0 else brentq(excess, low, high, xtol=1e-3)
    )
    edges = np.arange(math.log(ceiling), _LEAST, -LOG_STEP)
    below = trace_below(edges, math.exp(log_margin))
    shares = -np.diff(below, append=0) * (trace / below[0])
    doubt = min(len(lengths) / 40, 0.7) * max(-excess(low) / trace, 0)
    doubted = (1 - doubt) * shares
    doubted[0] += doubt * trace
    return np.append(np.exp(edges[1:] + LOG_STEP / 2), 0), shares, doubted


@lru_cache(maxsize=32)
def _frequencies(nu: float, half: float) -> tuple[Array, Array]:
    """A grid of q = log(1 + ‖ω‖²/2ν), and the log of the spectral mass beyond each."""
    q = np.append(0, np.geomspace(1e-4 / max(nu, 1), min(20 + 150 / nu, 600, 500 / nu + 0.01 * half), 600))
    return q, np.log(np.maximum(betainc(nu, half, np.exp(-q)), 1e-300))


@lru_cache(maxsize=32)
def _depths(dimension: int) -> tuple[Array, Array]:
    """Values of log p(0) − log p(x) under a normal weight, and their probabilities."""
    radii = np.linspace(max(math.sqrt(dimension) - 8, 0), math.sqrt(dimension) + 11, 97)
    radii = (radii[1:] + radii[:-1]) / 2
    masses = scipy.stats.chi.pdf(radii, dimension)
    return radii**2 / 2, masses / masses.sum()


def power_tail(resolved: int, total: int, ceiling: float, trace: float) -> tuple[Array, Array]:
    """Eigenvalues that fall from the ceiling as a power of their rank, until there are `total` in all."""
    edges = np.geomspace(resolved + 1, total + 1, 400)
    ranks, counts = np.sqrt(edges[1:] * edges[:-1]) / edges[0], np.diff(edges)

    def excess(power: float) -> float:
        return ceiling * ranks**-power @ counts - trace

    power = 0 if excess(0) <= 0 else 50 if excess(50) >= 0 else brentq(excess, 0, 50)
    eigenvalues = ranks**-power * trace / (ranks**-power @ counts)
    return eigenvalues, eigenvalues * counts


def unknown_tail(resolved: int, ceiling: float, trace: float) -> tuple[Array, Array]:
    """For a kernel whose spectral density is not known: an endless power law."""
    return power_tail(resolved, _ENDLESS, ceiling, trace)
