"""The recursion against identities and closed forms, which hold at any size."""

import math
from itertools import permutations

import numpy as np
import pytest
from scipy import linalg, optimize, sparse, special

import gpexp
from gpexp.covariance.chain import Chain, chain_of_precision
from gpexp.orthant.box import Limits
from gpexp.orthant.compiled.mode import likeliest_path
from gpexp.orthant.exact.chain import Recursion
from gpexp.orthant.plan import exactly

INF = math.inf


def inside(chain, lower, upper, outside=False):
    """A chain given by its links reaches further than one found in a matrix's digits."""
    limits = Limits(lower / chain.scale, upper / chain.scale, (upper - lower) / chain.scale)
    return exactly(Recursion(chain, limits), limits, outside)


def outside(chain, lower, upper):
    return inside(chain, lower, upper, outside=True)


def between(rng, low, high, size=None):
    return np.exp(rng.uniform(math.log(low), math.log(high), size))


def walk(times):
    return np.minimum.outer(times, times).astype(float)


def walk_precision(variances):
    differences = sparse.eye_array(len(variances)) - sparse.eye_array(len(variances), k=-1)
    return differences.T @ sparse.diags_array(1 / variances) @ differences


def disguised(cov, lower, upper, rng, **options):
    """The same probability, from variables that are shuffled, mirrored, scaled and moved."""
    order = rng.permutation(len(cov))
    scale = rng.choice([-1, 1], len(cov)) * between(rng, 1e-3, 1e3, len(cov))
    limits = np.sort(scale * [np.broadcast_to(side, len(cov))[order] for side in (lower, upper)], axis=0)
    mean = scale * rng.normal(size=len(cov))
    cov = cov[np.ix_(order, order)] * scale * scale[:, None]
    estimate = gpexp.box_probability(cov, *(limits + mean), mean=mean, **options)
    assert (estimate.method, estimate.samples, estimate.status) == ("chain", 0, "ok")
    return estimate


def assert_bounded(estimate, exact, most):
    assert abs(estimate.log_probability - exact) <= estimate.standard_error <= most


def spitzer(drift, size):
    """log P(all partial sums ≥ 0): n·pₙ = Σₖ P(Sₖ ≥ 0)·pₙ₋ₖ."""
    logs, positive = np.zeros(size + 1), special.log_ndtr(drift * np.sqrt(np.arange(1, size + 1)))
    for n in range(1, size + 1):
        logs[n] = np.logaddexp.reduce(positive[:n] + logs[:n][::-1]) - math.log(n)
    return logs[-1]


@pytest.mark.parametrize(("size", "drift"), [(1000, -0.3), (4, 0), (200, 0), (200, 0.2), (100, -20), (50, 2)])
def test_walks_with_drift_by_spitzer_s_identity(size, drift):
    steps = np.arange(1, size + 1)
    estimate = disguised(walk(steps), -drift * steps, INF, np.random.default_rng(size))
    assert_bounded(estimate, spitzer(drift, size), 1e-6)


@pytest.mark.parametrize("size", [3000, pytest.param(100_000, marks=pytest.mark.slow)])
def test_a_long_walk_from_its_precision_by_sparre_andersen(size):
    order = np.random.default_rng(0).permutation(size)
    chain = chain_of_precision(walk_precision(np.full(size, 0.3)).tocsr()[order][:, order])
    np.testing.assert_allclose(chain.scale**2, 0.3 * (order + 1), rtol=1e-10)
    exact = math.fsum(np.log1p(-0.5 / np.arange(1, size + 1)))
    assert_bounded(inside(chain, np.zeros(size), np.full(size, INF)), exact, 1e-8 * size)


@pytest.mark.parametrize("seed", range(3))
def test_sparre_andersen_holds_on_average_over_the_orders_of_any_steps(seed):
    variances = between(np.random.default_rng(seed), 1e-12, 1, 4)
    found = []
    for steps in map(np.array, permutations(variances)):
        times = steps.cumsum()
        link = np.sqrt(np.r_[0, times[:-1]] / times)
        chain = Chain(np.arange(4), np.ones(4), link, steps / times, np.sqrt(times))
        found.append(inside(chain, np.zeros(4), np.full(4, INF)).probability)
    assert np.mean(found) == pytest.approx(math.comb(8, 4) / 4**4, rel=1e-10)


@pytest.mark.parametrize("seed", range(6))
def test_exactly_one_rotation_of_any_bridge_stays_positive(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(5, 14)
    variances, drifts = between(rng, 10.0**-seed, 1, size), rng.choice([0, 1, 3]) * rng.normal(size=size)
    total = error = 0.0
    for turn in range(size):
        times, mean = (np.roll(steps, turn).cumsum() for steps in (variances, drifts - drifts.mean()))
        cov = walk(times[:-1]) * (times[-1] - np.maximum.outer(times[:-1], times[:-1])) / times[-1]
        estimate = disguised(cov, -mean[:-1], INF, rng)
        total, error = total + estimate.probability, error + estimate.probability * estimate.standard_error
    assert abs(total - 1) <= error + 1e-15 < 1e-6


def random_chain(rng, size):
    """Links from none to near-copies, and limits that are far, narrow, jumping or absent."""
    innovation = np.r_[1, between(rng, between(rng, 1e-12, 0.1), 1, size - 1)]
    link, path = np.sqrt(1 - innovation), np.zeros(size)
    for i, surprise in enumerate(rng.choice([0, 1, 30]) * rng.normal(size=size)):
        path[i] = link[i] * path[i - 1] + math.sqrt(innovation[i]) * surprise
    margins = between(rng, between(rng, 1e-9, 1), 8, (2, size))
    margins[:, 1:][rng.random((2, size - 1)) < rng.choice([0, 0.5])] = INF
    lower, upper = path - margins[0], path + margins[1]
    if rng.random() < 0.3:
        lower, upper = (between(rng, 2, 60) + rng.random((2, size))) * [[-1], [1]]
    return Chain(np.arange(size), np.ones(size), link, innovation, np.ones(size)), lower, upper


@pytest.mark.parametrize("seeds", [range(40), pytest.param(range(40, 1500), marks=pytest.mark.slow)], ids=len)
def test_a_hard_chain_gives_the_same_backward_and_in_two_halves(seeds):
    for rng in map(np.random.default_rng, seeds):
        chain, lower, upper = random_chain(rng, int(between(rng, 2, 60)))
        link, innovation = np.r_[0, chain.link[:0:-1]], np.r_[1, chain.innovation[:0:-1]]
        backward = Chain(chain.order[::-1], chain.sign, link, innovation, chain.scale)
        for side in (outside, inside):
            whole, other = side(chain, lower, upper), side(backward, lower, upper)
            gap = whole.log_probability - other.log_probability
            assert abs(gap) <= whole.standard_error + other.standard_error + 1e-300
        assert whole.standard_error < 1e-6 * max(1, -whole.log_probability)
        is_cut = np.arange(len(chain)) == (i := rng.integers(len(chain)))
        if np.isfinite([lower[i], upper[i]]).all():
            cut = (lower[i] + upper[i]) / 2
            left = inside(chain, lower, np.where(is_cut, cut, upper))
            right = inside(chain, np.where(is_cut, cut, lower), upper)
            gap = np.logaddexp(left.log_probability, right.log_probability) - whole.log_probability
            assert abs(gap) <= whole.standard_error + max(left.standard_error, right.standard_error)


@pytest.mark.parametrize("seed", range(12))
def test_three_limited_variables_of_a_long_chain_against_quadrature(seed):
    rng = np.random.default_rng(seed)
    variances = between(rng, 1e-4, 1, 30)
    times, chosen = variances.cumsum(), rng.permutation(30)[:3]
    lower, upper = np.full(30, -INF), np.full(30, INF)
    lower[chosen] = np.sqrt(times[chosen]) * (rng.normal(size=3) if seed % 2 else -between(rng, 2, 40))
    upper[chosen] = lower[chosen] + between(rng, 1e-6, 1e3, 3) if seed % 2 else -lower[chosen] * 1.01
    found = (inside if seed % 2 else outside)(chain_of_precision(walk_precision(variances)), lower, upper)
    peer = gpexp.box_probability(walk(times), lower, upper, complement=not seed % 2)
    assert peer.method == "quadrature"
    assert found.log_probability == pytest.approx(peer.log_probability, rel=1e-10, abs=1e-8)


@pytest.mark.parametrize(
    ("size", "rho", "limit", "exact"), [(50, 0.95, 5.45, 1.459593e-6), (200, -0.9, 6.8, 1.841425e-9)]
)
def test_rare_exits_of_an_autoregression(size, rho, limit, exact):
    cov, rng = linalg.toeplitz(rho ** np.arange(size)), np.random.default_rng(0)
    assert disguised(cov, -limit, limit, rng, complement=True).probability == pytest.approx(exact, rel=1e-6)
    assert disguised(cov, -limit, limit, rng).log_probability == pytest.approx(math.log1p(-exact), rel=1e-6)


@pytest.mark.parametrize("limit", [30, 1e3, 1e5, 1e8])
def test_exits_far_out_never_come_together(limit):
    estimate = gpexp.box_probability(linalg.toeplitz(0.5 ** np.arange(20)), -limit, limit, complement=True)
    exact = math.log(40) + special.log_ndtr(-limit)
    assert_bounded(estimate, exact, 1e-7 - 1e-9 * exact)


@pytest.mark.parametrize("width", [1e-9, 1e-100, 1e-300])
def test_a_narrow_box_is_the_density_times_its_volume(width):
    steps = np.arange(1, 21)
    estimate = gpexp.box_probability(walk(steps), 0, width, mean=-0.5 * steps)
    exact = 20 * (math.log(width / math.sqrt(2 * math.pi)) - 0.125) - width / 4
    assert_bounded(estimate, exact, 1e-8)


@pytest.mark.parametrize("gap", [1e-6, 1e-10, 1e-13])
def test_a_near_copy_takes_its_arc(gap):
    """Of the orthant of three, in closed form; the rest is an independent walk."""
    times = np.array([1, 1 + gap, 2, 3])
    angles = [math.atan(math.sqrt((times[j] - times[i]) / times[i])) for i, j in ((0, 1), (0, 2), (1, 2))]
    estimate = disguised(walk(times), [0, 0, 0, -1e3], INF, np.random.default_rng(0))
    assert_bounded(estimate, math.log(1 / 2 - sum(angles) / (4 * math.pi)), 1e-6)


def test_several_chains_beside_other_parts():
    cov = linalg.block_diag(walk(np.arange(1, 9)), np.eye(3) + 1, walk(np.arange(1, 6)), 1)
    estimate = disguised(cov, 0, INF, np.random.default_rng(0))
    assert_bounded(estimate, spitzer(0, 8) + spitzer(0, 5) - math.log(8), 1e-8)
    cov = linalg.block_diag(walk(np.arange(1, 9)), np.eye(5) + 1)
    mixed = gpexp.orthant_probability(cov, seed=0)
    assert mixed.samples > 0
    assert abs(mixed.log_probability - spitzer(0, 8) + math.log(6)) < 4 * mixed.standard_error


@pytest.mark.parametrize(("looks", "pocock", "obrien_fleming"), [(5, 2.413, 2.040), (20, 2.672, 2.126)])
def test_group_sequential_boundaries(looks, pocock, obrien_fleming):
    """The constants of Pocock (1977) and of O'Brien & Fleming (1979), for a two-sided 5%."""
    times = np.arange(1, looks + 1) / looks
    found = [gpexp.critical_value(walk(times), 0.95, shape=shape) for shape in (np.sqrt(times), 1)]
    assert [each.value for each in found] == pytest.approx([pocock, obrien_fleming], abs=5e-4)
    assert max(each.standard_error for each in found) < 1e-6


def test_student_s_t_of_a_chain_against_the_sampler():
    box = walk(np.arange(1, 7)), -2, np.arange(1, 7)
    exact, sampled = (gpexp.box_probability(*box, df=4, method=name, seed=0) for name in ("auto", "genz"))
    assert (exact.method, exact.samples, exact.standard_error < 1e-7) == ("chain", 0, True)
    assert abs(exact.log_probability - sampled.log_probability) < 4 * sampled.standard_error


def test_the_gradient_and_the_moments_of_a_chain_agree_with_its_differences():
    cov, step = walk(np.arange(1, 9)), 1e-4 * np.eye(8)
    slopes = [
        np.subtract(*(gpexp.orthant_probability(cov, mean=sign * row).log_probability for sign in (1, -1)))
        / 2e-4
        for row in step
    ]
    gradient = gpexp.orthant_probability(cov, gradient=True, seed=0).gradient
    assert (abs(gradient.mean - slopes) < 5 * gradient.mean_error + 1e-6).all()
    moments = gpexp.truncated_moments(cov, 0, INF, samples=2**15, seed=0)
    assert (abs(moments.mean - cov @ slopes) < 5 * moments.mean_error + 1e-5).all()


def test_empty_and_boundless_boxes_and_limits_out_of_reach():
    chain, zeros = chain_of_precision(walk_precision(np.ones(5))), np.zeros(5)
    walk = gpexp.Precision(walk_precision(np.ones(5)))
    assert [gpexp.box_probability(walk, 0, 0, complement=side).probability for side in (0, 1)] == [0, 1]
    assert [side(chain, zeros - INF, zeros + INF).probability for side in (inside, outside)] == [1, 0]
    assert inside(chain, zeros + 1e200, zeros + INF) is None


@pytest.mark.parametrize("seed", range(10))
def test_the_likeliest_path_is_the_least_squares_one(seed):
    rng = np.random.default_rng(seed)
    link = np.r_[0, rng.random(39) ** rng.choice([0.05, 1, 20]), 0]
    innovation, lower = 1 - link**2, 3 * rng.normal(size=40)
    upper, work = lower + between(rng, 0.1, 100, 40), np.zeros((3, 41))
    likeliest_path(link, innovation, lower, upper, work)
    steps = (np.eye(40) - np.diag(link[1:-1], -1)) / np.sqrt(innovation[:-1, None])
    peer = optimize.lsq_linear(steps, np.zeros(40), (lower, upper), "bvls", tol=1e-14, max_iter=1000).x
    np.testing.assert_allclose(work[0, :-1], peer, atol=1e-9)
