"""What every covariance gets from its root alone, against the same matrix given dense."""

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator

import gpexp
from gpexp.covariance.base import Covariance

INF = np.inf


class Rooted(Covariance):
    """The least that a form can be: a root, and the deviations."""

    def __init__(self, rows):
        self.matrix, self.scale = rows, np.sqrt(np.asarray((rows * rows).sum(axis=1)))

    def root(self):
        return aslinearoperator(self.matrix)


@pytest.fixture
def pair():
    rows = np.random.default_rng(0).normal(size=(8, 10)) + 0.7
    return Rooted(rows), rows @ rows.T


def agree(a, b):
    return abs(a.log_probability - b.log_probability) <= 4 * np.hypot(a.standard_error, b.standard_error)


def test_the_matrix_of_a_small_form(pair):
    np.testing.assert_allclose(np.asarray(pair[0]), pair[1])


@pytest.mark.parametrize(
    "options",
    [
        {"complement": True, "rtol": 3e-3},
        {"method": "genz", "samples": 4096},
        {"gradient": True, "samples": 4096},
        {"constraints": np.diff(np.eye(8), axis=0)[:3], "df": 5},
    ],
)
def test_probabilities_agree_with_the_matrix(pair, options):
    own, dense = (gpexp.box_probability(cov, -12, 10, mean=1, seed=0, **options) for cov in pair)
    assert agree(own, dense)
    assert own.method == dense.method


@pytest.mark.parametrize("constraints", [None, np.array([[1.0] * 8, [1, -1] * 4, [2, 0, 0, 1] * 2])])
def test_moments_and_draws_follow_pins_and_contrasts(pair, constraints):
    lower, upper = np.array([1, 0, -INF]), np.array([1, INF, 2])
    if constraints is None:
        lower, upper = np.r_[lower, [-INF] * 5], np.r_[upper, [INF] * 5]
    options = {"mean": np.arange(8) / 8, "constraints": constraints, "seed": 0}
    own, dense = (gpexp.truncated_moments(cov, lower, upper, **options) for cov in pair)
    np.testing.assert_allclose(own.mean, dense.mean, atol=1e-6)
    np.testing.assert_allclose(own.cov, dense.cov, atol=1e-6)
    np.testing.assert_allclose(own.variance, dense.cov.diagonal(), atol=1e-6)
    draws = gpexp.truncated_normal(pair[0], lower, upper, size=4000, **options)
    assert (np.abs(draws.mean(axis=0) - dense.mean) <= 4.5 * np.sqrt(dense.variance / 4000) + 1e-9).all()
    np.testing.assert_allclose(draws.var(axis=0), dense.variance, rtol=0.15, atol=1e-9)


@pytest.mark.parametrize(("name", "value"), [("method", "genz")])
def test_what_needs_the_matrix_of_a_large_form_is_refused_by_name(name, value):
    with pytest.raises(ValueError, match=f"{name}.* needs cov as a matrix, and this Rooted has 20,000"):
        gpexp.orthant_probability(Rooted(sparse.eye_array(20_000)), **{name: value})


def test_a_bare_sparse_matrix_is_not_guessed_at():
    with pytest.raises(TypeError, match=r"toarray.*Precision"):
        gpexp.orthant_probability(sparse.eye_array(3))
