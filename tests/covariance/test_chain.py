"""Which matrices are taken for chains."""

import numpy as np
import pytest
from scipy import linalg, sparse

import gpexp
from gpexp.covariance.chain import chain_of_correlation, chain_of_precision
from gpexp.orthant.methods import module_of
from gpexp.pipeline.planning.fingerprint import _reached


def correlation_of(cov):
    return cov / np.sqrt(np.outer(cov.diagonal(), cov.diagonal()))


def implied(chain):
    """The covariance, in the user's order, by running the chain on unit innovations."""
    steps = np.eye(len(chain)) - np.diag(chain.link[1:], -1)
    root = chain.sign[:, None] * linalg.solve_triangular(
        steps, np.diag(np.sqrt(chain.innovation)), lower=True
    )
    root = root[np.argsort(chain.order)] * chain.scale[:, None]
    return root @ root.T


def random_precision(rng):
    """Of several chains with any signs and scales, shuffled."""
    size = rng.integers(4, 150)
    slopes = rng.choice([-1, 1, 1, 1e-30, 0], size - 1, p=[0.3, 0.3, 0.3, 0.05, 0.05]) * rng.uniform(
        0.1, 1.3, size - 1
    )
    steps = (
        (np.eye(size) - np.diag(slopes, -1)) * rng.uniform(0.5, 2, (size, 1)) * 10 ** rng.uniform(-3, 3, size)
    )
    steps = steps[:, rng.permutation(size)]
    root = np.linalg.inv(steps)
    return steps.T @ steps, root @ root.T


@pytest.mark.parametrize("seed", range(10))
def test_a_chain_is_found_in_either_matrix(seed):
    precision, cov = random_precision(np.random.default_rng(seed))
    np.testing.assert_allclose(
        implied(chain_of_correlation(correlation_of(cov))), correlation_of(cov), atol=1e-9
    )
    chain = chain_of_precision(sparse.coo_matrix(precision))
    np.testing.assert_allclose(chain.scale**2, cov.diagonal(), rtol=1e-9)
    np.testing.assert_allclose(correlation_of(implied(chain)), correlation_of(cov), atol=1e-9)


@pytest.mark.parametrize("rho", [1e-200, -0.01, 0.999999])
def test_an_autoregression_whose_far_correlations_underflow_or_all_are_near_1(rho):
    order = np.random.default_rng(0).permutation(300)
    correlation = linalg.toeplitz(rho ** np.arange(300))[np.ix_(order, order)]
    np.testing.assert_allclose(implied(chain_of_correlation(correlation)), correlation, atol=1e-12)


def second_lag(size, amount):
    lags = [1, 0.8 / (1 - amount)]
    while len(lags) < size:
        lags.append(0.8 * lags[-1] + amount * lags[-2])
    return linalg.toeplitz(lags)


def one_entry(cov, amount):
    altered = cov.copy()
    altered[-3, -9] = altered[-9, -3] = cov[-3, -9] + amount
    return altered


NEARLY = {
    "nugget": lambda cov, amount: cov + amount * np.eye(len(cov)),
    "common factor": lambda cov, amount: cov + amount,
    "second lag": lambda cov, amount: second_lag(len(cov), amount),
    "one entry": one_entry,
    "rounded": lambda cov, amount: np.round(cov / amount) * amount,
}


@pytest.mark.parametrize("kind", NEARLY)
@pytest.mark.parametrize("size", [12, 100])
def test_a_near_chain_is_refused_or_its_distance_is_known(kind, size):
    steps, order = np.arange(1.0, size + 1), np.random.default_rng(0).permutation(size)
    exact, taken = correlation_of(np.minimum.outer(steps, steps)), []
    for amount in 10.0 ** -np.arange(3, 13):
        correlation = correlation_of(NEARLY[kind](exact, amount))[np.ix_(order, order)]
        if chain := chain_of_correlation(correlation):
            ratios = linalg.eigvalsh(correlation, implied(chain))
            assert chain.misfit == pytest.approx(np.linalg.norm(ratios - 1), rel=0.01, abs=1e-10)
            taken.append(amount)
    assert 1e-11 <= max(taken) < 1e-5


def test_the_error_holds_what_a_faint_common_factor_is_worth():
    """Far out, where it counts most. A shift t of all variables moves log P by a quadratic in t."""
    cov, faint = linalg.toeplitz(0.5 ** np.arange(30)), 3e-8
    left, middle, right = (
        gpexp.box_probability(cov, 10 - t, np.inf).log_probability for t in (-0.01, 0, 0.01)
    )
    worth = faint / 2 * (((right - left) / 0.02) ** 2 + (left - 2 * middle + right) / 1e-4)
    found = gpexp.box_probability(cov + faint, 10, np.inf)
    assert found.method == "chain"
    assert 1e-5 < abs(found.log_probability - middle - worth) <= found.standard_error < 2e-3


@pytest.mark.parametrize(
    "precision",
    [
        linalg.circulant([3, -1, 0, 0, -1]),  # a ring
        [[4, 1, 1, 1], [1, 4, 0, 0], [1, 0, 4, 0], [1, 0, 0, 4]],  # a star
        [[1, -1, 0], [-1, 2, -1], [0, -1, 1]],  # singular
        [[1, 2], [2, 1]],
        [[0]],
    ],
)
def test_other_precisions_are_no_chains(precision):
    assert chain_of_precision(sparse.csr_array(np.array(precision))) is None


def test_a_tree_is_no_chain():
    distances = np.array(
        [[0, 1, 2, 2, 3], [1, 0, 1, 1, 2], [2, 1, 0, 2, 3], [2, 1, 2, 0, 1], [3, 2, 3, 1, 0]]
    )
    assert chain_of_correlation(0.7**distances) is None


def test_the_recursion_is_in_the_fingerprint_of_auto_and_of_no_named_sampler():
    def depends(method):
        return "gpexp.orthant.compiled.recursion" in _reached(
            ("gpexp.studies.orthant.tasks", module_of(method)), False
        )

    assert depends("auto")
    assert not depends("smc")


@pytest.mark.parametrize("method", ["smc", "tilting", "genz", "integ", "monte_carlo"])
def test_a_named_sampler_samples_a_chain(method):
    estimate = gpexp.orthant_probability(
        linalg.toeplitz(0.8 ** np.arange(6)), method=method, samples=4096, seed=0
    )
    assert (estimate.method, estimate.samples) == (method, 4096)
