"""`gpexp.spectrum` against eigenvalues that are known in closed form."""

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import ive
from sklearn.gaussian_process import kernels as peer

import gpexp

K = np.arange(12)


def bell(lengthscale):
    """The RBF kernel's under N(0, 1), from Rasmussen & Williams's eq. 4.39."""
    a, b = 1 / 4, 1 / (2 * lengthscale**2)
    total = a + b + np.sqrt(a**2 + 2 * a * b)
    return np.sqrt(2 * a / total) * (b / total) ** K


def exponential():
    """exp(−|x − y|) on [0, 1]."""
    roots = [brentq(lambda w, k=k: w + 2 * np.arctan(w) - (k + 1) * np.pi, 0, 100) for k in K]
    return 2 / (1 + np.square(roots))


UNIT = {"inputs": gpexp.Uniform(0, 1)}
ROWS = np.random.default_rng(0).normal(size=(20, 30))
CASES = {
    "rbf": (3 * peer.RBF(0.5) + peer.WhiteKernel(), {}, 3 * bell(0.5), 3, 1e-9),
    "products": (gpexp.RBF([1, 2]), {}, np.outer(bell(1), bell(2)), 1, 1e-9),
    "function": (lambda X, Y: peer.RBF([1, 2])(X, Y), {"dimension": 2}, np.outer(bell(1), bell(2)), 1, 0.1),
    "matern": (gpexp.Matern(0.5), UNIT, exponential(), 1, 0.01),
    "brownian": (lambda X, Y: np.minimum(X, Y.T), UNIT, ((K + 0.5) * np.pi) ** -2, 0.5, 0.01),
    "periodic": (gpexp.Periodic(), UNIT, ive(np.arange(-6, 7), 1), 1, 0.01),
    "linear": (gpexp.Polynomial(1), {"inputs": gpexp.Normal(0, [4, 9])}, [9, 4, 1], 14, 0.05),
    "gram": (gpexp.Gram(ROWS @ ROWS.T), {}, np.linalg.svd(ROWS)[1] ** 2 / 20, np.sum(ROWS**2) / 20, 1e-9),
}


@pytest.mark.parametrize("name", CASES)
def test_the_leading_eigenvalues_lie_within_their_stated_errors(name):
    kernel, law, expected, trace, most = CASES[name]
    found, expected = gpexp.spectrum(kernel, **law), np.sort(np.ravel(expected))[::-1][:10]
    leading = found.isel(level=np.searchsorted(found.multiplicity.cumsum(), np.arange(len(expected)) + 0.5))
    assert (abs(leading.eigenvalue - expected) <= leading.eigenvalue_error).all()
    assert (leading.eigenvalue_error <= most * expected).all()
    assert found.eigenvalue @ found.multiplicity + found.unlisted_trace == pytest.approx(trace, rel=most / 10)
    assert (np.diff(found.eigenvalue) < 0).all()
    assert (found.multiplicity > 0).all()


@pytest.mark.parametrize(
    ("kernel", "dimension"),
    [(gpexp.RBF(np.linspace(1, 3, 12)), 12), (gpexp.Matern(1.5), 2), (gpexp.RBF(), 900)],
)
def test_the_list_gives_the_bound(kernel, dimension):
    found = gpexp.spectrum(kernel, dimension=dimension)
    bound = found.multiplicity @ (found.eigenvalue / (1 + 1e5 * found.eigenvalue)) + found.unlisted_trace
    expected = gpexp.error_bounds(kernel, 10**4, noise_variance=0.1, dimension=dimension)
    assert bound == pytest.approx(expected.generalization_lower_bound.item(), rel=0.01)
