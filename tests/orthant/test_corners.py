"""Hard boxes, against one-dimensional integrals that scipy computes."""

import math

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

import gpexp

INF = math.inf


def log_interval(low, width):
    """log P(low ≤ Z ≤ low + width), elementwise."""
    high = low + width
    a, b = np.where(low + high > 0, -high, low), np.where(low + high > 0, -low, high)
    with np.errstate(divide="ignore"):
        wide = special.log_ndtr(b) + np.log(-np.expm1(special.log_ndtr(a) - special.log_ndtr(b)))
    return np.where(width < 1e-5, np.log(width) + stats.norm.logpdf(low + width / 2), wide)


def one_factor(loadings, lower, upper):
    """The correlation matrix of dᵢz + √(1 − dᵢ²)eᵢ, and log P by integrating over z."""
    sd = np.sqrt((1 - loadings) * (1 + loadings))
    lower, upper = np.maximum(lower, -1e4), np.minimum(upper, 1e4)

    def log_f(z):
        return stats.norm.logpdf(z) + log_interval((lower - loadings * z) / sd, (upper - lower) / sd).sum()

    peak = optimize.minimize_scalar(lambda z: -log_f(z), bounds=(-300, 300), options={"xatol": 1e-9}).x
    edges = np.r_[lower / loadings, upper / loadings]
    breaks = np.r_[peak + np.outer([-1, 1], np.geomspace(1e-6, 9, 15)).ravel(), np.unique(edges)[:40]]
    breaks = breaks[abs(breaks - peak) < 10]
    top = log_f(peak)
    area = integrate.quad(
        lambda z: math.exp(log_f(z) - top),
        peak - 10,
        peak + 10,
        points=breaks,
        limit=500,
        epsabs=0,
        epsrel=1e-8,
    )[0]
    return np.outer(loadings, loadings) + np.diag(sd**2), top + math.log(area)


def corner(name, size):
    i = np.arange(1.0, size + 1)
    mild, tight, zero = 0.8 * np.sin(i**2), np.full(size, math.sqrt(0.999999)), 0 * i
    return {
        "mixed limits": (
            mild,
            np.where(i % 3 == 0, -INF, np.cos(i)),
            np.where(i % 3 == 1, INF, np.cos(i) + 0.7),
        ),
        "40 out": (mild, zero + 40, zero + INF),
        "40 out, one way": (zero + 0.7, zero - INF, zero - 40),
        "40 out, two-sided": (mild, zero + 40, zero + 40.5),
        "1e-9 wide": (mild, np.cos(i), np.cos(i) + 1e-9),
        "1e-9 wide, some": (mild, np.cos(i), np.where(i % 2, np.cos(i) + 1e-9, INF)),
        "1e-9 wide, 40 out": (mild, zero + 40, zero + 40 + 1e-9),
        "0.999999": (tight, zero, zero + INF),
        "0.999999, two-sided": (tight, zero - 1, zero + 1),
        "0.999999, opposed": (tight * (-1) ** i, zero, zero + INF),
        "0.999999, 40 out": (tight, zero + 40, zero + INF),
        "0.999999, 1e-9 wide": (tight, 1e-3 * np.cos(i), 1e-3 * np.cos(i) + 1e-9),
        "nearly sure": (zero + 0.7, zero - 4, zero + 4),
    }[name]


NAMES = [
    "mixed limits",
    "40 out",
    "40 out, one way",
    "40 out, two-sided",
    "1e-9 wide",
    "1e-9 wide, some",
    "1e-9 wide, 40 out",
    "0.999999",
    "0.999999, two-sided",
    "0.999999, opposed",
    "0.999999, 40 out",
    "0.999999, 1e-9 wide",
    "nearly sure",
]


@pytest.mark.parametrize("size", [1, 2, 3, 4, 30])
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.slow
def test_auto(name, size):
    loadings, lower, upper = corner(name, size)
    cov, exact = one_factor(loadings, lower, upper)
    estimate = gpexp.box_probability(cov, lower, upper, seed=0)
    assert estimate.status == "ok"
    assert estimate.standard_error < (1e-8 if size <= 3 else 1e-2)
    assert abs(estimate.log_probability - exact) <= 4 * estimate.standard_error + 1e-7


@pytest.mark.parametrize("method", ["smc", "tilting"])
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.slow
def test_the_samplers_behind_auto(name, method):
    loadings, lower, upper = corner(name, 8)
    cov, exact = one_factor(loadings, lower, upper)
    estimate = gpexp.box_probability(cov, lower, upper, method=method, seed=0)
    assert abs(estimate.log_probability - exact) <= 4 * estimate.standard_error + 1e-7 < 0.1


@pytest.mark.parametrize("size", [2, 3, 12])
def test_scales_from_1e_minus_8_to_1e8_and_a_mean(size):
    loadings, lower, upper = corner("mixed limits", size)
    cov, exact = one_factor(loadings, lower, upper)
    scale = np.geomspace(1e-8, 1e8, size)
    limits = scale * (lower + 3), scale * (upper + 3)
    estimate = gpexp.box_probability(cov * np.outer(scale, scale), *limits, mean=3 * scale, seed=0)
    assert estimate.log_probability == pytest.approx(exact, abs=4 * estimate.standard_error + 1e-7)


def test_a_distant_mean_does_not_round_a_narrow_box_away():
    estimate = gpexp.box_probability([[1e16]], 0, 1e-9, mean=1e8)
    assert estimate.log_probability == pytest.approx(math.log(1e-17) + stats.norm.logpdf(1), abs=1e-9)


def test_log_p_near_minus_ten_thousand():
    loadings, lower, upper = 0.6 * np.sin(np.arange(1.0, 401) ** 2), np.full(400, 6.0), np.full(400, INF)
    cov, exact = one_factor(loadings, lower, upper)
    estimate = gpexp.box_probability(cov, lower, upper, seed=0)
    assert exact < -1e4
    assert estimate.probability == 0
    assert estimate.log_probability == pytest.approx(exact, abs=1e-3)


@pytest.mark.parametrize("size", [3, 10, 200])
def test_rank_two(size):
    """Each variable is a direction in a plane, and the orthant is the wedge that faces them all."""
    angles = np.random.default_rng(0).permutation(np.linspace(0, 2.5, size))
    runs = [gpexp.orthant_probability(np.cos(angles[:, None] - angles), seed=seed) for seed in range(4)]
    logs, bars = np.array([(run.log_probability, run.standard_error) for run in runs]).T
    error, bar = logs.mean() - math.log((math.pi - 2.5) / (2 * math.pi)), np.linalg.norm(bars) / len(runs)
    assert abs(error) <= 4 * bar + 1e-7 < 0.01


def test_copies_of_a_variable_share_their_limits():
    d = np.array([1, -2, 3, 0.1, 7])
    estimate = gpexp.box_probability(np.outer(d, d), [-1, -1, -INF, -5, -2.1], [INF, 3, 1.2, 5, INF])
    assert estimate.probability == pytest.approx(stats.norm.cdf(0.4) - stats.norm.cdf(-0.3), rel=1e-12)


def test_a_smooth_kernel_that_is_singular_to_working_precision():
    cov = gpexp.RBF(0.5)(np.linspace(0, 2, 150))
    ours = gpexp.box_probability(cov, -1, 1.5, seed=0)
    draws = np.random.default_rng(0).multivariate_normal(np.zeros(150), cov, 100_000, method="eigh")
    assert ours.probability == pytest.approx(((draws > -1) & (draws < 1.5)).all(axis=1).mean(), abs=0.007)


@pytest.mark.parametrize("method", ["auto", "genz", "integ", "ep"])
@pytest.mark.parametrize(
    ("cov", "lower", "upper"),
    [
        (np.eye(5), [0, 0, 1, 0, 0], 1),
        (np.eye(2), INF, INF),
        (np.diag([1, 0]), 1, 2),
        (np.ones((2, 2)), [1, -INF], [INF, 0]),
        ([[1, -1], [-1, 1]], 0, INF),
        (np.eye(3) - 1 / 3, 0, INF),
        (np.eye(40) - 1 / 40, 0.1, 5),
    ],
)
def test_an_empty_box_is_minus_infinity(cov, lower, upper, method):
    estimate = gpexp.box_probability(cov, lower, upper, method=method)
    assert (estimate.log_probability, estimate.probability, estimate.status) == (-INF, 0, "ok")


def test_variables_without_limits_or_variance_drop_out():
    cov = np.pad(np.eye(6) + 1, (0, 1))
    assert gpexp.box_probability(cov, -INF, INF).log_probability == 0
    estimate = gpexp.box_probability(cov, [0, 0, -INF, -INF, -1e300, -INF, 0], 1e300)
    assert estimate.probability == pytest.approx(1 / 3, rel=1e-10)


@pytest.mark.parametrize("seed", range(20))
def test_three_variables_against_the_arcsine_formula(seed):
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(3, 3)) * 10 ** rng.uniform(-3, 0, 3)
    root /= np.linalg.norm(root, axis=1, keepdims=True)
    cov = root @ root.T
    exact = 1 / 8 + np.arcsin(cov[np.triu_indices(3, 1)]).sum() / (4 * math.pi)
    assert gpexp.orthant_probability(cov).probability == pytest.approx(exact, rel=1e-8, abs=1e-13)
