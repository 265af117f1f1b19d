"""The scalar functions and Sobol points under every sampler."""

import mpmath
import numpy as np
import pytest
from scipy import special, stats

from gpexp.numerics import normal, sobol

INTERVALS = [
    (low, width)
    for low in (-40, -3, -1e-5, 0.5, 3.9, 4.1, 7, 9, 40, 3000)
    for width in (1e-9, 9e-5, 2e-4, 0.4, 0.6, 5, np.inf)
]


def test_the_vectorised_functions():
    x = np.linspace(-9, 37, 2000)
    np.testing.assert_allclose([normal.fast_tail(v) for v in x], special.ndtr(-x), rtol=1e-11)
    p = np.r_[np.geomspace(1e-30, 0.5, 2000), 1 - np.geomspace(1e-10, 0.5, 500)]
    np.testing.assert_allclose([normal.fast_quantile(v) for v in p], special.ndtri(p), rtol=0, atol=3e-9)


@pytest.mark.parametrize(("low", "width"), INTERVALS)
def test_mass_moments_and_quantiles_against_high_precision(low, width):
    with mpmath.workdps(400):
        a = mpmath.mpf(low)
        b = a + min(width, 1e4)
        mass = mpmath.ncdf(-a) - mpmath.ncdf(-b)
        mean = (mpmath.npdf(a) - mpmath.npdf(b)) / mass
        variance = 1 + (a * mpmath.npdf(a) - b * mpmath.npdf(b)) / mass - mean**2
        for sign, limits in ((1, (low, low + width)), (-1, (-low - width, -low))):
            ours = normal.truncated(*np.array([*limits, width, 0, 1.0])[:, None])[:, 0]
            assert ours[0] == pytest.approx(float(mpmath.log(mass)), rel=1e-13, abs=2e-9)
            assert sign * ours[1] == pytest.approx(float(mean), rel=1e-9, abs=1e-12)
            assert ours[2] == pytest.approx(float(variance), rel=1e-6, abs=0)
        x = normal.quantile(float(low), low + width, float(width), 0.3)
        share = (mpmath.ncdf(-a) - mpmath.ncdf(-mpmath.mpf(x))) / mass
        assert float(share) == pytest.approx(0.3, abs=1e-4 + np.spacing(abs(x)) / width)


def scrambled(dimension, count, rng):
    points, words = np.empty((dimension, count)), np.empty(count, np.uint32)
    for numbers, row in zip(sobol.directions(dimension), points, strict=True):
        sobol.fill_coordinate(numbers, rng.integers(2**32, size=sobol.KEYS, dtype=np.uint32), words, row)
    return points


@pytest.mark.parametrize("bits", [4, sobol.BITS])
def test_scrambled_points_stay_a_net(bits):
    points = scrambled(40, 2**bits, np.random.default_rng(0))
    assert (np.sort(np.floor(points * 2**bits)) == np.arange(2**bits)).all()
    for k in range(bits + 1):
        cells = np.floor(points[0] * 2**k) * 2**bits + np.floor(points[1] * 2 ** (bits - k))
        assert len(np.unique(cells)) == 2**bits


def test_each_scrambled_point_is_uniform():
    rng = np.random.default_rng(0)
    point = np.array([scrambled(2, 7, rng)[:, 5] for _ in range(3000)])
    assert stats.chisquare(np.histogram2d(*point.T, 5, [(0, 1)] * 2)[0].ravel()).pvalue > 1e-3
