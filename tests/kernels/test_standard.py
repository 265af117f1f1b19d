import mpmath
import numpy as np
import pytest
from sklearn.gaussian_process import kernels as peer

import gpexp
from gpexp.kernels.standard import named_kernel


@pytest.mark.parametrize("nu", [0.2, 0.5, 1.0, 1.5, 2.5, 3.5, 7.3])
def test_matern_follows_scikit_learn(nu):
    X, Y = np.random.default_rng(0).normal(size=(2, 15, 3))
    expected = 2.5 * peer.Matern(0.7, nu=nu)(X, Y)
    np.testing.assert_allclose(gpexp.Matern(nu, lengthscale=0.7, variance=2.5)(X, Y), expected, rtol=1e-11)


@pytest.mark.parametrize(
    ("name", "nu"), [("bessel1", 0.5), ("bessel3", 2.5), ("matern3/2", 1.5), ("matern.7", 0.7)]
)
def test_kernels_by_name(name, nu):
    assert named_kernel(name, 2, 3) == gpexp.Matern(nu, lengthscale=2, variance=3)


def test_rbf_follows_scikit_learn():
    X = np.random.default_rng(0).normal(size=(15, 3))
    np.testing.assert_allclose(gpexp.RBF(0.7, variance=2.5)(X), 2.5 * peer.RBF(0.7)(X), rtol=1e-13)


@pytest.mark.parametrize("nu", [0.05, 12.5, 29.9, 30.1, 200, 1000.5])
def test_matern_where_the_bessel_function_overflows(nu):
    distances = [1e-14, 1e-5, 0.3, 1, 4]
    with mpmath.workdps(40):
        zs = [mpmath.sqrt(2 * nu) * d for d in distances]
        expected = [float(2 * (z / 2) ** nu * mpmath.besselk(nu, z) / mpmath.gamma(nu)) for z in zs]
    np.testing.assert_allclose(gpexp.Matern(nu)([0], [0, *distances])[0], [1, *expected], rtol=1e-12)


@pytest.mark.parametrize(
    ("make", "error", "text"),
    [
        (lambda: gpexp.RBF(0), ValueError, "lengthscale must be positive"),
        (lambda: gpexp.RBF(variance=float("nan")), ValueError, "variance must be positive"),
        (lambda: gpexp.RBF("1"), TypeError, "lengthscale must be a single number"),
        (lambda: gpexp.RBF(True), TypeError, "must be a single number, not bool"),
        (lambda: gpexp.RBF([1, 2])(np.ones((2, 3))), ValueError, "2 lengthscales for 3 inputs"),
        (lambda: gpexp.RBF()(np.ma.masked_equal([1, -999], -999)), ValueError, "X has masked entries"),
        (lambda: named_kernel("matern32"), ValueError, "kernel must be rbf, matern1/2"),
        (lambda: gpexp.Matern(-1), ValueError, "nu must be positive"),
        (lambda: gpexp.RBF()(np.ones((2, 2)), np.ones((2, 3))), ValueError, "2 columns but Y has 3"),
    ],
)
def test_bad_arguments_are_named(make, error, text):
    with pytest.raises(error, match=text):
        make()
