"""The quick hunt. benchmarks/orthant_hunt.py runs the same one for longer, from any seed."""

import math

import numpy as np
import pytest
from box_hunt import truths
from box_hunt.families import FAMILIES, limits
from box_hunt.identities import discrepancies
from box_hunt.judging import attempt, tally

import gpexp


def test_random_boxes_against_their_truths():
    outcomes = [attempt(0, index, most=24) for index in range(24 * len(FAMILIES))]
    whole = tally(outcomes)
    assert whole.largest < 5, max(outcomes, key=lambda outcome: abs(outcome.z))
    assert whole.warned <= 0.02
    assert whole.within_2 >= 0.92
    assert 0.5 < whole.sampled_rms < 2


def test_identities_on_random_matrices():
    z = np.abs([score for index in range(40) for score in discrepancies(0, index, 30).values()])
    assert len(z) >= 180
    assert z.max() < 5
    assert np.mean(z <= 2) >= 0.9


@pytest.mark.parametrize("method", ["smc", "tilting", "genz", "integ", "monte_carlo"])
def test_the_other_samplers_are_right_or_warn(method):
    whole = tally([attempt(1, index, 8, method) for index in range(4 * len(FAMILIES))])
    assert whole.largest < 5
    assert whole.warned < 0.7


@pytest.mark.parametrize("seed", range(12))
def test_draws_fall_on_each_side_of_a_cut_as_often_as_they_should(seed):
    rng = np.random.default_rng(seed)
    count, angles = rng.integers(2, 12), rng.uniform(0, 2 * math.pi, 12)
    if seed % 2:
        root = loadings = np.c_[np.cos(angles), np.sin(angles)][:count]
    else:
        loadings = 0.98 * np.cos(angles[:count, None])
        root = np.c_[loadings, np.diag(np.sqrt(1 - loadings[:, 0] ** 2))]
    lower, upper = limits(rng, root, 10)
    draws = gpexp.truncated_normal(root @ root.T, lower, upper, size=4000, seed=rng)
    with np.errstate(all="ignore"):
        route = truths.plane if seed % 2 else truths.factors
        cut = np.r_[np.median(draws[:, 0]), upper[1:]]
        share = math.exp(route(loadings, lower, cut)[0] - route(loadings, lower, upper)[0])
    assert share == pytest.approx(0.5, abs=4 * math.sqrt(1.125 / 4 / 4000))


@pytest.mark.parametrize("seed", range(12))
def test_sequential_probability_on_random_chains(seed):
    rng = np.random.default_rng(seed)
    rhos = np.r_[0, rng.uniform(-0.95, 0.95, rng.integers(1, 20))]
    lower, upper = -rng.uniform(0, 3, len(rhos)), rng.uniform(0.5, 4, len(rhos))

    def step(earlier, rng):
        rho = rhos[earlier.shape[1]]
        return rho * earlier[:, -1:].sum(axis=1) + math.sqrt(1 - rho**2) * rng.normal(size=len(earlier))

    estimate = gpexp.sequential_probability(step, lower, upper, seed=rng)
    exact = truths.chain(rhos[1:], lower, upper)[0]
    assert estimate.log_probability == pytest.approx(exact, abs=4 * estimate.standard_error)


@pytest.mark.parametrize(
    ("route", "published"),
    [
        (
            lambda: truths.factors(np.full((20, 1), 0.99**0.5), np.full(20, -4.5), np.full(20, 4.5)),
            1.499709e-5,
        ),
        (lambda: truths.chain(np.full(49, 0.95), np.full(50, -5.45), np.full(50, 5.45)), 1.459593e-6),
        (lambda: truths.spread(np.zeros(6), np.ones(6), 5 * math.sqrt(2)), 8.503910e-6),
        (lambda: truths.separation(np.zeros(2), np.zeros(3)), 1 - 1 / math.comb(5, 2)),
        (lambda: truths.plane(np.eye(2), np.zeros(2), np.full(2, np.inf)), 3 / 4),
    ],
)
def test_the_truths_agree_with_known_values(route, published):
    with np.errstate(all="ignore"):
        assert math.exp(route()[1]) == pytest.approx(published, rel=1e-6)
