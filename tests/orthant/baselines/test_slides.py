"""Plain Monte Carlo and INTEG."""

import math

import numpy as np
import pytest

import gpexp
from gpexp.orthant import problems

pytestmark = pytest.mark.filterwarnings("ignore:.*(only [0-9]+ of|too few ancestors)")


def trials(problem, dimension, method, samples, count):
    """The errors of log P, and their reported sizes."""
    matrix, exact = (
        problems.covariance(problem, dimension),
        problems.log_probabilities(problem, dimension)[-1],
    )
    runs = [
        gpexp.orthant_probability(matrix, method=method, samples=samples, seed=seed) for seed in range(count)
    ]
    return np.array([(run.log_probability - exact, run.standard_error) for run in runs]).T


@pytest.mark.parametrize(
    ("method", "problem", "dimension"),
    [("monte_carlo", "random_walk", 30), ("monte_carlo", "one_factor", 5)]
    + [("integ", problem, 30) for problem in problems.PROBLEMS if problem != "near_one"],  # no orthant
)
@pytest.mark.slow
def test_unbiased_with_an_honest_error_bar(method, problem, dimension):
    errors, bars = trials(problem, dimension, method, 1000, 300)
    ratios = np.exp(errors)
    assert abs(ratios.mean() - 1) < 4 * ratios.std() / math.sqrt(len(ratios))
    assert np.mean(abs(errors) <= 2 * bars) >= 0.9
    assert 0.7 < np.mean(errors**2) / np.mean(bars**2) < 1.4


def test_the_error_bar_sees_the_dependence_that_the_slides_formula_misses():
    errors, bars = trials("equicorrelated", 100, "integ", 2000, 60)
    slides = sum(1 / i for i in range(1, 101)) / 2000  # Pᵢ = i/(i + 1)
    assert np.mean(errors**2) > 3 * slides
    assert 0.5 < np.mean(errors**2) / np.mean(bars**2) < 2


@pytest.mark.slow
def test_integ_is_consistent():
    samples = [300, 3000, 30000]
    mse = [np.mean(trials("one_factor", 8, "integ", count, 150)[0] ** 2) for count in samples]
    assert np.polyfit(np.log(samples), np.log(mse), 1)[0] == pytest.approx(-1, abs=0.1)


def test_integ_multiplies_acceptance_ratios():
    estimate = gpexp.orthant_probability(np.eye(3), method="integ", samples=100, seed=0)
    whole = estimate.probability * 100**3
    assert whole == pytest.approx(round(whole), abs=1e-6)


def test_integ_in_a_thousand_dimensions_below_the_smallest_float():
    (error,), (bar,) = trials("up_down", 1000, "integ", 4000, 1)
    assert problems.log_probabilities("up_down", 1000)[-1] < math.log(5e-324)
    assert abs(error) < 3 * bar < 6


@pytest.mark.parametrize(
    ("method", "text"), [("monte_carlo", "none of 50 draws"), ("integ", "variable 2 of 2")]
)
def test_a_run_without_survivors_says_so(method, text):
    with pytest.warns(gpexp.AccuracyWarning, match=text):
        estimate = gpexp.orthant_probability(np.eye(2), mean=[0, -9], method=method, samples=50, seed=0)
    assert estimate.status == "failed"
    assert math.isnan(estimate.log_probability)
    assert text in estimate.message


def test_integ_on_a_cauchy_walk():
    """A walk with symmetric continuous steps stays positive with chance C(2N, N)/4ᴺ (Sparre Andersen)."""

    def step(earlier, rng):
        return (earlier[:, -1] if earlier.shape[1] else 0) + rng.standard_cauchy(len(earlier))

    estimate = gpexp.sequential_probability(step, np.zeros(200), np.inf, rtol=0.02, seed=0)
    assert estimate.standard_error <= 0.02
    assert estimate.log_probability == pytest.approx(math.log(math.comb(400, 200) / 4**200), abs=0.06)


def test_integ_keeps_each_points_whole_past():
    """A Pólya urn gives N white balls in a row with probability 1/(N + 1)."""

    def ball(earlier, rng):
        return rng.random(len(earlier)) < (1 + earlier.sum(axis=1)) / (2 + earlier.shape[1])

    estimate = gpexp.sequential_probability(ball, np.ones(50), 1, seed=0)
    assert estimate.log_probability == pytest.approx(-math.log(51), abs=4 * estimate.standard_error)


@pytest.mark.parametrize(
    ("sampler", "lower", "text"),
    [
        (lambda earlier, rng: 1.0, [0, 0], "one value a point"),
        (lambda earlier, rng: np.full(len(earlier), np.nan), [0, 0], r"variable 1\[0\] is NaN"),
        (lambda earlier, rng: np.ones(len(earlier)), 0, "one entry for each variable"),
    ],
)
def test_a_faulty_sampler_is_named(sampler, lower, text):
    with pytest.raises(ValueError, match=text):
        gpexp.sequential_probability(sampler, lower, np.inf)
