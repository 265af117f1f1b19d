"""Small eigenvalues on a line, of any kernel that depends on x − y alone, from its spectral density.

By Szegő's theorem they tend to S(ω)·p(x), spread evenly over the plane of x and ω.
"""

import numpy as np
from scipy.fft import dct, next_fast_len

from gpexp.checks import Array
from gpexp.kernels.validity import ROUNDING
from gpexp.regression.shape import Shape, correlations
from gpexp.regression.spectra.tails import LOG_STEP, density_of
from gpexp.regression.weights import Cuboid, Gaussian, Symmetric, Weight

_LEAST_LAGS, _MOST_LAGS = 2**15, 2**21  # one transform of these takes from a millisecond to 0.1 s
_LAGS_A_FEATURE = 16  # so that little of the density is aliased
EDGE_ERROR = 0.01  # relative: the theorem ignores the ends of the weight


def is_shift_invariant(shape: Shape, weight: Weight) -> bool:
    """Whether the weight is on a line, and points at all distances keep their covariances if moved."""
    if not isinstance(weight, Symmetric) or weight.dimension > 1:
        return False
    rng, half = np.random.default_rng(0), weight.widths[0] / 2
    points = half * rng.uniform(-1, 1, (64, 1)) * np.geomspace(1e-7, 1, 64)[:, None]
    here, *moved = (correlations(shape, *[points + shift] * 2) for shift in half * rng.uniform(-1, 1, 4))
    return bool(np.abs(here - moved).max() <= ROUNDING)


def spectral_tail(shape: Shape, weight: Weight, trace: float, effort: float) -> tuple[Array, Array]:
    """The smallest eigenvalues that hold this trace, and their shares. `effort` is at most 1."""
    assert isinstance(weight, Gaussian | Cuboid)
    (length,), depths, masses = density_of(weight)
    step = min(1 / _LAGS_A_FEATURE, length / _LEAST_LAGS) / effort
    count = next_fast_len(int(effort * min(length / step, _MOST_LAGS)))
    lags = step * np.arange(count + 1)[:, None]
    start = -lags[-1:] / 2
    # The transform of Bohman's window is positive and falls fast, so little leaks from the large eigenvalues.
    angles = np.linspace(0, np.pi, count + 1)
    window = (1 - angles / np.pi) * np.cos(angles) + np.sin(angles) / np.pi
    powers = dct(correlations(shape, start, start + lags)[0] * window, type=1)
    powers = np.maximum(powers, 1e-16 * powers.max())
    ranks = np.round(np.log(powers.max() / powers) / LOG_STEP).astype(int)
    ends = np.r_[0.5, np.ones(count - 1), 0.5]
    shares = np.convolve(
        np.bincount(ranks, ends * powers), np.bincount(np.round(depths / LOG_STEP).astype(int), masses)
    )
    below = np.minimum(np.cumsum(shares[::-1])[::-1] / shares.sum(), trace)
    eigenvalues = powers.max() * step / length * np.exp(-LOG_STEP * np.arange(len(shares)))
    return eigenvalues, -np.diff(below, append=0)
