import doctest
import math
from functools import partial

import numpy as np
import pytest
from box_hunt import partly_seen

import gpexp

jax = pytest.importorskip("jax")
pytestmark = pytest.mark.slow
INF = math.inf
RNG = np.random.default_rng(0)
ROWS = [
    np.array(part) for part in zip(*(partly_seen.draw(RNG, 6, False)[:4] for _ in range(12)), strict=True)
]


@pytest.fixture(autouse=True)
def _double():
    with jax.enable_x64():
        yield


def test_values_and_gradients_are_numpy_s():
    found = gpexp.log_likelihood(*ROWS[:3], mean=ROWS[3], gradient=True, seed=3)
    run, weights = partial(gpexp.jax.log_likelihood, seed=3), np.arange(12.0)
    assert np.asarray(jax.jit(run)(*ROWS)) == pytest.approx(found.value, rel=1e-12)
    slopes = jax.jit(jax.grad(lambda *rows: run(*rows) @ weights, argnums=(0, 1, 2, 3)))(*ROWS)
    for slope, name in zip(slopes, ("cov", "lower", "upper", "mean"), strict=True):
        assert np.asarray(slope) == pytest.approx((getattr(found.gradient, name).T * weights).T, abs=1e-9)


def test_mapping_is_a_loop():
    both = jax.value_and_grad(gpexp.jax.log_likelihood)
    values, slopes = jax.vmap(both, (0, None, None))(ROWS[0][:3], 0, INF)
    for cov, value, slope in zip(ROWS[0], values, slopes, strict=False):
        own = both(cov, 0, INF)
        assert (value, np.asarray(slope)) == (pytest.approx(own[0]), pytest.approx(np.asarray(own[1])))


@pytest.mark.parametrize("outer", ["jacfwd", "jacrev"])
@pytest.mark.parametrize("inner", ["jacfwd", "jacrev"])
def test_second_derivatives_are_those_of_quadrature(inner, outer):
    """Of a random intercept, with the first variable observed at theta[2]."""
    jnp, norm = jax.numpy, jax.scipy.stats.norm
    z, weights = np.polynomial.hermite_e.hermegauss(60)

    def own(theta):
        lower, upper = jnp.zeros(6).at[0].set(theta[2]), jnp.full(6, INF).at[0].set(theta[2])
        return gpexp.jax.log_likelihood(jnp.eye(6) + theta[1], lower, upper, theta[0], samples=4096)

    def by_quadrature(theta):
        level = theta[0] + jnp.sqrt(theta[1]) * z
        return jnp.log(weights @ (norm.pdf(theta[2] - level) * norm.cdf(level) ** 5))

    theta = jnp.array([0.3, 0.8, -0.5])
    found = jax.jit(getattr(jax, outer)(getattr(jax, inner)(own)))(theta)
    assert np.asarray(found) == pytest.approx(np.asarray(jax.hessian(by_quadrature)(theta)), abs=1e-3)


def test_a_third_derivative_is_refused():
    with pytest.raises(NotImplementedError, match="no third"):
        jax.grad(jax.grad(jax.grad(lambda mean: gpexp.jax.log_likelihood([[1.0]], 0, INF, mean))))(0.0)


def test_single_precision_stays_single():
    cov = np.float32(0.5 + 0.5 * np.eye(3))
    with jax.enable_x64(False):
        value, slope = jax.value_and_grad(gpexp.jax.log_likelihood)(cov, 0, INF)
    assert value.dtype == slope.dtype == gpexp.jax.log_likelihood(cov, 0, INF).dtype == np.float32
    assert value == pytest.approx(math.log(1 / 4))


def test_only_the_bad_rows_are_nan():
    covs = np.array([np.eye(2), [[1, 2], [2, 1]], np.ones((2, 2)), [[1, 0], [0.9, 1]], *[np.eye(2)] * 3])
    covs[4, 0, 0], lower, mean = np.nan, np.zeros((7, 2)), np.zeros((7, 2))
    lower[5], mean[6] = 10, np.nan
    total = jax.grad(lambda covs: gpexp.jax.log_likelihood(covs, lower, 9, mean).sum())
    assert np.isnan(gpexp.jax.log_likelihood(covs, lower, 9, mean)).tolist() == [False] + [True] * 6
    assert np.isnan(jax.jit(total)(covs)).any(axis=(1, 2)).tolist() == [False] + [True] * 6
    assert np.isnan(jax.hessian(gpexp.jax.log_likelihood)(covs[1], 0, INF)).all()


def test_shapes_broadcast_or_are_refused():
    assert gpexp.jax.log_likelihood(np.eye(2), np.zeros((4, 3, 2)), INF).shape == (4, 3)
    with pytest.raises(ValueError, match=r"cov must be \(\.\.\., N, N\)"):
        gpexp.jax.log_likelihood(np.eye(2), np.zeros(3), INF)


def test_the_example_prints_what_it_shows():
    assert doctest.testmod(gpexp.jax, extraglobs={"np": np}) == (0, 3)
