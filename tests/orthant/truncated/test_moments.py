"""Moments, constraints, pins and exact draws."""

import math

import numpy as np
import pytest
from scipy import stats

import gpexp
from gpexp.orthant import problems

INF = math.inf


def test_moments_in_a_hundred_dimensions():
    """Given its common factor z, the vector is independent truncated normals."""
    z = np.linspace(-4, 8, 4001)
    weight = stats.norm.pdf(z) * stats.norm.cdf(z) ** 100
    given, spread = stats.truncnorm.stats(-z, INF, z)
    mean, second, own = (np.average(values, weights=weight) for values in (given, given**2, spread))
    found = gpexp.truncated_moments(np.eye(100) + 1, 0, INF, seed=0)
    sd = math.sqrt(second - mean**2 + own)
    assert np.sqrt(np.mean((found.mean - mean) ** 2)) < 2e-3 * sd
    assert abs(found.cov - (second - mean**2 + own * np.eye(100))).max() < 0.015 * sd**2
    assert found.log_probability == pytest.approx(-math.log(101), abs=1e-3)


@pytest.mark.parametrize(("faces", "size"), [(2, 4), (3, 3), (9, 3), (5, 6)])
def test_a_polytope_against_rejection(faces, size):
    rng = np.random.default_rng(faces)
    A, root, mean = rng.normal(size=(faces, size)), rng.normal(size=(size, size + 1)), rng.normal(size=size)
    sd = np.linalg.norm(A @ root, axis=1)
    box = root @ root.T, A @ mean - sd, np.where(np.arange(faces) % 2, INF, A @ mean + 1.5 * sd)
    everywhere = mean + rng.normal(size=(400_000, size + 1)) @ root.T
    kept = everywhere[((everywhere @ A.T > box[1]) & (everywhere @ A.T < box[2])).all(axis=1)]
    options, error = {"mean": mean, "constraints": A, "seed": 0}, 4.5 / math.sqrt(len(kept))
    assert gpexp.box_probability(*box, **options).probability == pytest.approx(len(kept) / 400_000, rel=error)
    found, unit = gpexp.truncated_moments(*box, **options), kept.std(axis=0)
    assert abs((found.mean - kept.mean(axis=0)) / unit).max() < error
    assert abs((found.cov - np.cov(kept.T)) / np.outer(unit, unit)).max() < 1.5 * error
    for exact in (False, True):
        draws = gpexp.truncated_normal(*box, size=3000, exact=exact, **options)
        assert ((draws @ A.T > box[1] - 1e-6) & (draws @ A.T < box[2] + 1e-6)).all()
        assert min(stats.ks_2samp(draws[:, i], kept[:, i]).pvalue for i in range(size)) > 1e-4


def test_an_ordering_has_one_chance_in_n_factorial():
    found = gpexp.orthant_probability(np.eye(30), constraints=np.diff(np.eye(30), axis=0), seed=0)
    assert found.log_probability == pytest.approx(-math.lgamma(31), abs=4 * found.standard_error)


def test_pins_condition_on_a_value():
    cov = np.eye(3) + 1
    found = gpexp.truncated_moments(cov, [3, 1.5, -INF], [3, INF, INF])
    half = math.sqrt(
        1.5 * 2 / math.pi
    )  # given v₀ = 3 the others have mean 1.5, variance 1.5 and covariance 0.5
    assert found.mean == pytest.approx([3, 1.5 + half, 1.5 + half / 3])
    assert (found.cov[0] == 0).all()
    assert found.log_probability == pytest.approx(math.log(0.5))
    draws = gpexp.truncated_normal(
        np.eye(3),
        [1, 0, 0, 0],
        [1, INF, INF, INF],
        constraints=np.r_[np.ones((1, 3)), np.eye(3)],
        size=2000,
        seed=0,
    )
    assert draws.sum(axis=1) == pytest.approx(np.ones(2000), abs=1e-12)
    assert draws.min() > -1e-6
    assert draws.mean(axis=0) == pytest.approx(np.full(3, 1 / 3), abs=0.025)


@pytest.mark.parametrize(
    ("lower", "upper", "text"),
    [([1, 1, -INF], [INF, INF, 1], "cannot all hold"), ([1, 1, 3], [1, 1, 3], "cannot all take the values")],
)
def test_an_infeasible_region(lower, upper, text):
    A = [[1, 0], [0, 1], [1, 1]]
    assert gpexp.box_probability(np.eye(2), lower, upper, constraints=A).probability == 0
    with pytest.raises(ValueError, match=text):
        gpexp.truncated_normal(np.eye(2), lower, upper, constraints=A, size=1)
    with pytest.raises(ValueError, match=text):
        gpexp.truncated_moments(np.eye(2), lower, upper, constraints=A)


def test_exact_draws_follow_the_law_and_are_independent():
    """Of 11 independent normals, ten are above the first, which is thus the least."""
    draws = gpexp.truncated_normal(
        np.eye(11), 0, INF, constraints=np.c_[-np.ones(10), np.eye(10)], size=20_000, exact=True, seed=0
    )
    assert stats.kstest(stats.norm.sf(draws[:, 0]) ** 11, "uniform").pvalue > 1e-3
    assert draws[:, 0].reshape(-1, 20).mean(axis=1).var() == pytest.approx(draws[:, 0].var() / 20, rel=0.18)


def test_a_hopeless_acceptance_rate_is_refused():
    with pytest.raises(ValueError, match=r"only about 1 in 10\^\d+ proposals.*exact=False"):
        gpexp.truncated_normal(problems.covariance("up_down", 400), 0, INF, size=1000, exact=True, seed=0)
