"""Covariances as users have them: singular, or spoiled by rounding."""

import math
from itertools import combinations

import numpy as np
import pytest
from scipy import linalg, stats

import gpexp

INF = math.inf
RANK_TWO = np.array([[2, 1, -1], [1, 2, 1], [-1, 1, 2]])
GRID = np.linspace(0, 1, 40)


def kernel(a, b):
    return np.exp(-(np.subtract.outer(a, b) ** 2) / (2 * 0.3**2))


def posterior(noise, solve=np.linalg.solve):
    """As users write it, and by a route that keeps it valid."""
    X = np.random.default_rng(0).random(15)
    cov = kernel(GRID, GRID) - kernel(GRID, X) @ solve(kernel(X, X) + noise * np.eye(15), kernel(X, GRID))
    order = np.arange(60)  # the kernel's power series gives it a square root

    def features(x):
        t = (x[:, None] - 0.5) / 0.3
        return np.exp(-(t**2) / 2) * t**order / np.sqrt([float(math.factorial(k)) for k in order])

    _, values, right = np.linalg.svd(features(X))
    root = features(GRID) @ right.T / np.sqrt(1 + np.pad(values, (0, 45)) ** 2 / noise)
    return cov, root @ root.T


def tukey(sizes):
    eye = np.eye(len(sizes))
    root = np.array([eye[i] - eye[j] for i, j in combinations(range(len(sizes)), 2)]) / np.sqrt(sizes)
    root /= np.linalg.norm(root, axis=1, keepdims=True)
    return root @ root.T


def assert_same(cov, valid, lower, upper, **options):
    ours, exact = (
        gpexp.box_probability(c, lower, upper, seed=s, **options) for s, c in enumerate((cov, valid))
    )
    error = math.hypot(ours.standard_error, exact.standard_error)
    assert abs(ours.log_probability - exact.log_probability) < 4 * error < 0.02


def test_three_variables_of_rank_two():
    assert gpexp.orthant_probability(RANK_TWO).probability == pytest.approx(1 / 6, rel=1e-9)
    assert gpexp.box_probability(RANK_TWO, -INF, 0).probability == pytest.approx(1 / 6, rel=1e-9)
    assert gpexp.box_probability(RANK_TWO, -INF, 0.3).probability == pytest.approx(0.25883, abs=5e-6)


@pytest.mark.parametrize("groups", [4, 7])
def test_limits_that_depend_on_others_cost_little_accuracy(groups):
    estimate = gpexp.box_probability(tukey([1] * groups), -1, 1, seed=0)
    exact = math.log(stats.studentized_range.cdf(math.sqrt(2), groups, INF))
    assert abs(estimate.log_probability - exact) < 4 * estimate.standard_error < 1e-3


def test_rank_two_as_a_block():
    cov = linalg.block_diag(RANK_TWO, np.eye(6) + 1, RANK_TWO)
    estimate = gpexp.orthant_probability(cov, seed=0)
    assert estimate.log_probability == pytest.approx(-math.log(6 * 7 * 6), abs=4 * estimate.standard_error)


@pytest.mark.parametrize("jitter", [1e-15, 1e-14, 1e-12, 1e-10, 1e-8])
def test_three_variables_nearly_of_rank_two(jitter):
    estimate = gpexp.orthant_probability(RANK_TWO + jitter * np.eye(3))
    assert estimate.probability == pytest.approx(1 / 6, rel=1e-7)


def test_a_thin_box_is_not_taken_for_an_empty_one():
    """Three variables that sum to nearly 0 are all positive only by grace of the jitter."""
    estimate = gpexp.orthant_probability(1.5 * np.eye(3) - 0.5 + 2.0**-42)
    exact = math.sqrt(3) * 1.5 * 2.0**-42 * 3 / (6 * math.pi)  # Sheppard's formula, to first order
    assert abs(estimate.log_probability - math.log(exact)) < 2 * estimate.standard_error < 0.02


@pytest.mark.parametrize("method", ["auto", "tilting", "smc"])
def test_limits_as_narrow_as_the_jitter_come_with_a_warning(method):
    root = np.r_[np.eye(20), np.eye(20)[1:] + np.eye(20)[:-1]]
    half = 1e-7 * abs(root).sum(axis=1)
    with pytest.warns(gpexp.AccuracyWarning, match="depends on its rounding"):
        gpexp.box_probability(root @ root.T, -half, half, method=method, seed=0)


@pytest.mark.parametrize("noise", [1e-6, 1e-8, 1e-10])
@pytest.mark.parametrize("held_as", [np.float64, np.float32])
def test_a_posterior_of_a_gaussian_process(noise, held_as):
    cov, valid = posterior(noise)
    band = 2 * np.sqrt(valid.diagonal())
    assert_same(cov.astype(held_as), valid, -band, band)


def test_a_posterior_from_an_explicit_inverse():
    cov, valid = posterior(1e-6, lambda A, B: np.linalg.inv(A) @ B)
    band = 2 * np.sqrt(valid.diagonal())
    assert_same(cov, valid, -band, band)


@pytest.mark.parametrize("units", [1, 1.37])
def test_a_posterior_without_noise_whose_variances_dip_below_0(units):
    seen = GRID[::8]
    cov = kernel(GRID, GRID) - kernel(GRID, seen) @ np.linalg.solve(kernel(seen, seen), kernel(seen, GRID))
    cov[8, 8] = -(2.0**-52)
    unseen = np.flatnonzero(np.arange(40) % 8)
    assert_same(units * cov, units * (cov[np.ix_(unseen, unseen)] + 1e-12 * np.eye(35)), -0.05, 0.05)
    draws = gpexp.truncated_normal(units * cov, -0.05, 0.05, size=100, seed=0)
    assert abs(draws[:, ::8]).max() < 1e-6 < draws[:, 4].std()


@pytest.mark.parametrize("digits", [3, 4, 6])
@pytest.mark.parametrize("complement", [False, True])
def test_correlations_printed_to_a_few_digits(digits, complement):
    valid = tukey([5, 7, 9, 12, 4, 8])
    assert np.linalg.eigvalsh(valid.round(digits))[0] < -1e-8
    assert_same(valid.round(digits), valid, -3, 3, complement=complement)


def test_a_covariance_printed_to_a_few_significant_digits():
    valid = tukey([5, 7, 9, 12, 4, 8]) * np.outer(*[sd := np.geomspace(0.01, 300, 15)] * 2)
    assert_same(np.vectorize(lambda entry: float(f"{entry:.4g}"))(valid), valid, -3 * sd, 3 * sd)


def test_a_word_where_the_repair_could_move_the_answer():
    cov = kernel(GRID, GRID).astype(np.float32)
    assert_same(cov, kernel(GRID, GRID), -2, 2)
    with pytest.warns(gpexp.AccuracyWarning, match="rounding could move the log probability by"):
        assert gpexp.box_probability(cov, -1e-3, 1e-3, seed=0).standard_error > 1
    with pytest.warns(gpexp.AccuracyWarning, match="the draws depend on it"):
        gpexp.truncated_normal(cov, -1e-3, 1e-3, size=10, seed=0)


def test_the_error_bar_and_rtol_count_the_repair():
    estimate = gpexp.orthant_probability([[1, 0.3333], [0.3334, 1]], rtol=1e-8)
    spread = (math.asin(0.3334) - math.asin(0.3333)) / (math.pi / 2 + math.asin(1 / 3))
    assert (estimate.status, 0.1 * spread < estimate.standard_error < spread) == ("budget_reached", True)


@pytest.mark.parametrize(
    "cov",
    [
        [[1, 0.9, 0.9], [0.9, 1, 0.61], [0.9, 0.61, 1]],
        [[1, 1.01], [1.01, 1]],
        tukey([5, 7, 9, 12, 4, 8]) - 1e-3 * np.eye(15),
        (tukey([5, 7, 9, 12, 4, 8]) - 1e-2 * np.eye(15)).round(4),
    ],
)
def test_a_truly_indefinite_matrix_is_refused_with_a_remedy_that_works(cov):
    with pytest.raises(ValueError, match=r"not positive semi-definite.*nearest valid matrix") as refusal:
        gpexp.orthant_probability(cov)
    names = {"numpy": np, "cov": np.array(cov)}
    exec(str(refusal.value).split("matrix: ")[1], names)
    assert gpexp.box_probability(names["cov"], -1, 1, seed=0).status == "ok"


def test_a_slip_of_the_pen_is_not_rounding():
    with pytest.raises(ValueError, match="not symmetric"):
        gpexp.orthant_probability([[1, 0.333], [0.343, 1]])
    cov = kernel(GRID, GRID) + np.eye(40)
    cov[3, 7] += 1e-3
    with pytest.raises(ValueError, match=r"not symmetric: cov\[3, 7\]"):
        gpexp.orthant_probability(cov)
