"""The RBF kernel's eigenvalues under a normal or a uniform weight: products of one from each axis."""

import math

import numpy as np
from scipy.special import xlog1py

from gpexp.checks import Array
from gpexp.regression.spectra.product_basis import NormalAxis, uniform_axis

Levels = tuple[Array, Array]  # eigenvalues, and their shares of the trace

_MOST_LEVELS = 10**7  # 80 MB for each array of them
_LONG_INTERVAL = 40.0  # half of it, in lengthscales; a longer one's spectrum is scaled from that
_STENCIL = np.arange(-3, 5)
_ABOVE, _DEPTH = 6.0, 110.0  # how far the grid reaches on each side of the largest eigenvalue, in logarithm


def level_count(deviation: float, dimension: int) -> int:
    axis = NormalAxis(deviation)
    return math.ceil((dimension * axis.b + 15 * math.sqrt(dimension * axis.b) + 100) / axis.a)


def normal_levels(deviation: float, dimension: int = 1) -> Levels:
    """Eq. 19: a^D bᵏ occurs C(k + D − 1, k) times, and a = 1 − b, so the shares are negative binomial."""
    if (count := level_count(deviation, dimension)) > _MOST_LEVELS:
        raise ValueError(
            f"a lengthscale of {1 / deviation:g} standard deviations is too short: the bounds would take "
            f"{count:.1e} distinct eigenvalues, and the limit is {_MOST_LEVELS:.0e}"
        )
    axis, degrees = NormalAxis(deviation), np.arange(count)
    log_counts = np.append(0, np.log1p((dimension - 1) / degrees[1:]).cumsum())
    shares = np.exp(log_counts + dimension * math.log(axis.a) + xlog1py(degrees, -axis.a))
    return axis.a**dimension * axis.b**degrees, shares


def uniform_levels(half_width: float) -> Levels:
    """On a long interval, further length only adds the spectral density's own levels (Szegő's theorem)."""
    eigenvalues = uniform_axis(min(half_width, _LONG_INTERVAL)).resolved
    if half_width <= _LONG_INTERVAL:
        return eigenvalues, eigenvalues
    part, step = _LONG_INTERVAL / half_width, 0.02
    density = np.exp(-0.5 * np.arange(step / 2, 14, step) ** 2)
    return (
        np.r_[part * eigenvalues, math.sqrt(math.pi / 2) / half_width * density],
        np.r_[part * eigenvalues, (1 - part) * density / density.sum()],
    )


def multiply(axes: list[Levels], step: float) -> Levels:
    """The products' logarithms are sums, so their shares are a convolution, taken on a grid of this step.

    Each level is spread over eight grid points by Lagrange interpolation. That is exact for polynomials
    of degree seven in log λ, and the bounds are smooth in log λ. Some shares come out slightly negative.
    """
    origin, size = round(_ABOVE / step), round((_ABOVE + _DEPTH) / step)
    total, log_largest, beyond = np.zeros(size), 0.0, 0.0
    total[origin] = 1
    for eigenvalues, shares in axes:
        places = np.log(eigenvalues.max() / np.maximum(eigenvalues, 1e-300)) / step
        near = places < _DEPTH / step
        bins, fractions = np.divmod(places[near], 1)
        own = np.zeros(size + len(_STENCIL))
        for offset in _STENCIL:
            basis = math.prod((fractions - other) / (offset - other) for other in _STENCIL if other != offset)
            own += np.bincount(bins.astype(int) + offset - _STENCIL[0], shares[near] * basis, len(own))
        combined = np.convolve(total, own)[-_STENCIL[0] :]
        beyond += total.sum() * shares[~near].sum() + combined[size:].sum()
        total, log_largest = combined[:size], log_largest + math.log(eigenvalues.max())
        total[np.abs(total) < 1e-100] = 0  # subnormal numbers are slow
    return np.append(np.exp(log_largest - step * (np.arange(size) - origin)), 0), np.append(total, beyond)
