"""What every covariance gets from its root alone, and what all forms state alike, against plain matrices."""

import pickle

import numpy as np
import pytest
from scipy import sparse, stats
from scipy.sparse.linalg import aslinearoperator

import gpexp
from gpexp.covariance.base import Covariance
from gpexp.orthant.box import Limits
from gpexp.orthant.ep import Propagation

INF = np.inf


class Rooted(Covariance):
    """A root, whose entries are its parameters."""

    def __init__(self, rows):
        self.matrix, self.scale = rows, np.sqrt(np.asarray((rows * rows).sum(axis=1)))

    def root(self):
        return aslinearoperator(self.matrix)

    def score(self, pulls, normals):
        return {"rows": pulls.T @ normals}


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


def test_what_needs_the_matrix_of_a_large_form_is_refused_by_name():
    with pytest.raises(ValueError, match="method 'genz' needs cov as a matrix, and this Rooted has 20,000"):
        gpexp.orthant_probability(Rooted(sparse.eye_array(20_000)), method="genz")


def test_a_bare_sparse_matrix_is_not_guessed_at():
    with pytest.raises(TypeError, match=r"toarray.*Precision"):
        gpexp.orthant_probability(sparse.eye_array(3))


@pytest.mark.parametrize("options", [{}, {"df": 4, "complement": True}, {"constraints": np.eye(8)[:3] + 0.1}])
def test_the_gradient_by_a_form_s_own_parameters(pair, options):
    rows, step = pair[0].matrix, np.random.default_rng(1).normal(size=(8, 10)) * 1e-4
    upper = np.r_[1, 2, 3, [INF] * 5 * ("constraints" not in options)]
    found = gpexp.box_probability(pair[0], -INF, upper, gradient=True, **options).gradient
    after, before = (
        gpexp.box_probability(each @ each.T, -INF, upper, **options) for each in (rows + step, rows - step)
    )
    rise = (after.log_probability - before.log_probability) / 2
    assert np.sum(found.parameters["rows"] * step) == pytest.approx(rise, rel=1e-4)
    assert np.sum(2 * found.cov @ rows * step) == pytest.approx(rise, rel=1e-4)


def test_the_critical_value_and_a_truncated_t_agree_with_the_matrix(pair):
    own, dense = (gpexp.critical_value(cov, 0.9, atol=0.01, seed=0) for cov in pair)
    assert own.value == pytest.approx(dense.value, abs=4 * np.hypot(own.standard_error, dense.standard_error))
    upper = np.r_[1, 2, [INF] * 6]
    own, dense = (gpexp.truncated_moments(cov, -INF, upper, df=5) for cov in pair)
    np.testing.assert_allclose(own.cov, dense.cov, atol=1e-6)


def test_a_large_form_needs_no_matrix_for_a_rare_complement_or_for_few_limits():
    size = 12_000
    form, limit = Rooted(sparse.eye_array(size, format="csr") * 2), 11.0
    found = gpexp.box_probability(form, -INF, limit, complement=True, samples=512, seed=0)
    assert found.probability == pytest.approx(size * stats.norm.sf(limit / 2), rel=1e-3)
    moments = gpexp.truncated_moments(form, np.where(np.arange(size) < 5, 0, -INF), INF)
    np.testing.assert_allclose(moments.mean[4:6], [2 * stats.halfnorm.mean(), 0], atol=1e-8)


def every_form(rng):
    loadings, variances = rng.normal(size=(7, 2)), rng.uniform(0.2, 2, 7)
    matrix = loadings @ loadings.T + np.diag(variances)
    forms = (
        gpexp.Factors(loadings, variances),
        gpexp.Precision(np.linalg.inv(matrix)),
        Rooted(np.linalg.cholesky(matrix)),
    )
    return matrix, forms


@pytest.mark.parametrize("count", [1, 3, 7])
def test_every_form_conditions_as_the_textbook_does(count):
    matrix, forms = every_form(rng := np.random.default_rng(count))
    seen, values = np.sort(rng.permutation(7)[:count]), rng.normal(size=count)
    rest, block = np.delete(np.arange(7), seen), matrix[np.ix_(seen, seen)]
    gain = np.linalg.solve(block, matrix[np.ix_(seen, rest)]).T
    for given in (form.given(seen, values) for form in forms):
        assert given.log_density == pytest.approx(stats.multivariate_normal.logpdf(values, cov=block))
        np.testing.assert_allclose(given.mean, gain @ values)
        if len(rest):
            left = matrix[np.ix_(rest, rest)] - gain @ matrix[np.ix_(seen, rest)]
            np.testing.assert_allclose(np.asarray(given.rest), left, atol=1e-12)


def test_ep_reaches_one_fixed_point_through_every_form():
    matrix, forms = every_form(np.random.default_rng(0))
    sd, lower = np.sqrt(matrix.diagonal()), np.linspace(-1, 1, 7)
    expected = gpexp.box_probability(matrix, lower * sd, (lower + 2) * sd, method="ep").log_probability
    for form in forms:
        sites = Propagation.of(form, Limits(lower, lower + 2, np.full(7, 2.0))).fit(1e-6)
        assert sites.log_probability == pytest.approx(expected, abs=1e-6)


def test_the_public_forms_survive_pickling():
    matrix, forms = every_form(np.random.default_rng(0))
    for form in forms[:2]:
        np.testing.assert_allclose(np.asarray(pickle.loads(pickle.dumps(form))), matrix)
