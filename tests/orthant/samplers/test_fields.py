"""Sparse precisions: against dense algebra, the dense engine, and trees and stars whose answers are exact."""

import math
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from box_hunt import fields, truths
from box_hunt.fields import grid, laplacian, lattice, own_routes, shuffled
from box_hunt.judging import tally
from scipy import sparse, stats

import gpexp
from gpexp.covariance.ordering import front_widths, last_links, narrow_order
from gpexp.orthant.box import Limits
from gpexp.orthant.samplers.frontal import Frontal, Twisted

INF = math.inf
slow = pytest.mark.slow


def z_score(found, truth):
    return (found.log_probability - truth.log_probability) / math.hypot(
        found.standard_error, truth.standard_error
    )


def binary_tree(depth, slope):
    """Q where each child is slope·parent + noise, with unit variances; then log P(v ≥ 0), and the moments of
    each level given that, by quadrature up and down the tree."""
    count, sd = 2**depth - 1, math.sqrt(1 - slope**2)
    steps = sparse.eye_array(count) - slope * sparse.tril(fields.tree(np.arange(count - 1) // 2))
    root = steps / np.r_[1, np.full(count - 1, sd)][:, None]
    x, weights = np.polynomial.legendre.leggauss(300)
    x, weights = 13 * (x + 1), 13 * weights  # its descendants push the root out to about 14
    kernel = stats.norm.pdf(x, slope * x[:, None], sd) * weights
    below, log_scale = [np.ones(300)], 0.0
    for _ in range(depth - 1):
        message = (kernel @ below[0]) ** 2
        below.insert(0, message / message.max())
        log_scale = 2 * log_scale + math.log(message.max())
    laws = [stats.norm.pdf(x) * weights * below[0]]
    for message in below[1:]:
        laws.append((laws[-1] / (kernel @ message)) @ kernel * message)
    total, levels = laws[0].sum(), np.log2(np.arange(1, count + 1)).astype(int)
    first, second = (np.array(laws)[levels] @ x**power / total for power in (1, 2))
    return root.T @ root, log_scale + math.log(total), first, second - first**2


@pytest.mark.parametrize("index", range(len(fields.FAMILIES)), ids=list(fields.FAMILIES))
def test_it_stands_for_the_inverse(index):
    _, Q, cov, _ = fields.problem(0, index, 300)
    field, sd = gpexp.Precision(Q), np.sqrt(cov.diagonal())
    assert field.standard_deviations == pytest.approx(sd, rel=1e-8)
    assert np.abs((np.asarray(field) - cov) / sd / sd[:, None]).max() < 1e-8


def test_every_format_gives_the_same():
    Q = grid(6, extra=1)
    halves = Q.tocoo() / 2
    repeated = sparse.coo_array((np.tile(halves.data, 2), np.tile(halves.coords, 2)))
    given = [Q.asformat(name) for name in ("csc", "coo", "lil", "dok", "dia", "bsr")]
    given += [sparse.csr_matrix(Q), Q.astype(int), Q.astype("f"), Q.toarray(), Q.toarray().tolist(), repeated]
    sd = np.sqrt(np.linalg.inv(Q.toarray()).diagonal())
    for each in given:
        assert gpexp.Precision(each).standard_deviations == pytest.approx(sd, rel=1e-12)
    assert repeated.nnz == 2 * Q.nnz
    assert pickle.loads(pickle.dumps(gpexp.Precision(Q))).standard_deviations == pytest.approx(sd)


def test_a_data_frame_is_matched_by_name():
    Q = pd.DataFrame([[0.0, 4.0], [1.0, 0.0]], ["b", "a"], ["a", "b"])
    found = gpexp.box_probability(gpexp.Precision(Q), -INF, pd.Series({"b": 1.0, "a": 0.0}))
    assert found.probability == pytest.approx(stats.norm.cdf(2) / 2)


def changed(Q, i, j, value):
    Q = Q.tolil()
    Q[i, j] = value
    return Q


def intrinsic(links):
    half = sparse.triu(links, 1, format="csr")
    half.data = np.random.default_rng(0).uniform(0.1, 1, half.nnz)
    return laplacian(half + half.T, 0)


@pytest.mark.parametrize(
    ("Q", "cause"),
    [
        (sparse.tril(grid(5)), "only its lower triangle"),
        (sparse.triu(grid(5)).toarray(), "only its upper triangle"),
        (changed(grid(5), 3, 4, -0.9), r"Q\[3, 4\] is -0.9 but Q\[4, 3\] is -1"),
        (changed(grid(5), 7, 2, np.nan), r"Q\[7, 2\] is NaN"),
        (changed(grid(5), 7, 7, INF), r"Q\[7, 7\] is infinite"),
        (changed(grid(5), 6, 6, 0), r"not positive definite: Q\[6, 6\] is 0"),
        (grid(9, extra=-1), "negative eigenvalue"),
        (grid(90, 1, extra=-0.1), "negative eigenvalue"),
        (laplacian(lattice(30, 30), 0), "singular"),
        (intrinsic(lattice(20, 30)), "singular"),
        (intrinsic(lattice(500)), "singular"),
        (intrinsic(lattice(501)), "singular"),
        (sparse.block_diag([grid(20), intrinsic(lattice(3, 3))]), "singular"),
        (grid(3)[:5], r"square matrix; it has shape \(5, 9\)"),
        (np.ones(4), "square matrix"),
        (sparse.csr_array((0, 0)), "square matrix"),
        (grid(3) * 1j, "real numbers"),
        ("Q.mtx", "real numbers"),
    ],
)
def test_what_is_no_precision_is_refused(Q, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        gpexp.Precision(Q)


def test_a_pattern_that_fills_in_is_refused_before_anything_large_is_made():
    ends = np.random.default_rng(0).integers(60_000, size=(2, 200_000))
    links = sparse.csr_array((np.ones(200_000), ends), shape=(60_000, 60_000))
    Q = laplacian(links + links.T, 1)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=r"fills in.*60,000 variables.* entries \([\d.]+ GB\)"):
            gpexp.Precision(Q)
        assert tracemalloc.get_traced_memory()[1] < 2e8
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("make", "most"),
    [
        (lambda rng: grid(60), 45),
        (lambda rng: grid(60) @ grid(60), 90),
        (lambda rng: grid(60, periodic=True), 90),
        (lambda rng: fields.with_effects(grid(60), rng.normal(size=(3600, 3))), 48),
        (lambda rng: laplacian(fields.triangulation(3600, rng), 1), 80),
        (lambda rng: laplacian(fields.tree(np.arange(3600) // 2), 1), 16),
        (lambda rng: sparse.block_diag([grid(6)] * 100), 8),
    ],
)
def test_a_shuffled_pattern_gets_a_narrow_front(make, most):
    rng = np.random.default_rng(0)
    Q = shuffled(make(rng), rng)[0]
    order = narrow_order(Q)
    assert sorted(order) == list(range(Q.shape[0]))
    assert front_widths(last_links(Q, order)).mean() < most


def test_a_shuffled_walk_is_exact():
    count = 3000
    steps = sparse.eye_array(count) - sparse.eye_array(count, k=-1)
    walk = gpexp.Precision(shuffled(steps.T @ steps, np.random.default_rng(0))[0])
    truth = math.comb(2 * count, count) / 4**count  # Sparre Andersen
    inside, outside = (gpexp.orthant_probability(walk, complement=side) for side in (False, True))
    assert (inside.method, inside.samples) == ("chain", 0)
    assert (inside.probability, outside.probability) == pytest.approx((truth, 1 - truth), rel=1e-6)


@slow
def test_random_fields_against_the_dense_engine():
    outcomes = [fields.attempt(0, index, 100) for index in range(8 * len(fields.FAMILIES))]
    whole = tally([outcome for outcome in outcomes if outcome])
    assert whole.count >= 68
    assert whole.largest < 4.5
    assert whole.warned <= 0.03
    assert whole.within_2 >= 0.9
    assert 0.4 < whole.sampled_rms < 1.4


@slow
def test_random_moments_and_draws_against_the_dense_engine():
    scores = [fields.moment_scores(0, index, 60) for index in range(len(fields.FAMILIES))]
    means, drawn_means, variances, drawn_variances = map(np.concatenate, zip(*scores, strict=True))
    for z in (means, drawn_means):
        assert np.abs(z).max() < 5
        assert 0.7 < z.std() < 1.25
    assert np.abs(variances - 1).max() < 0.06
    assert np.abs(drawn_variances - 1).max() < 0.25
    assert abs(drawn_variances.mean() - 1) < 0.015


@slow
def test_the_error_bar_of_a_large_tree_is_honest():
    Q, truth, _, _ = binary_tree(13, 0.8)
    field = gpexp.Precision(shuffled(Q, np.random.default_rng(0))[0])
    found = [gpexp.orthant_probability(field, samples=8192, seed=seed) for seed in range(8)]
    z = np.array([(each.log_probability - truth) / each.standard_error for each in found])
    assert max(each.standard_error for each in found) < 0.1
    assert abs(z.mean()) < 1.2
    assert 0.4 < z.std() < 1.7


@slow
@pytest.mark.filterwarnings("ignore:log_probability is rough")
@pytest.mark.parametrize("slope", [0.8, 0.97])
def test_moments_and_draws_are_right_at_every_location_of_a_large_tree(slope):
    Q, _, mean, variance = binary_tree(12, slope)
    Q, order = shuffled(Q, np.random.default_rng(0))
    field, mean, variance = gpexp.Precision(Q), mean[order], variance[order]
    found = gpexp.truncated_moments(field, 0, INF, samples=8192, seed=0)
    draws = gpexp.truncated_normal(field, 0, INF, size=200, seed=0)
    for z in ((found.mean - mean) / found.mean_error, (draws.mean(axis=0) - mean) / np.sqrt(variance / 200)):
        assert np.abs(z).max() < 5.5
        assert abs(z.mean()) < 0.4
        assert 0.8 < z.std() < 1.15
    assert np.max(found.mean_error / np.sqrt(variance)) < 0.06
    assert np.abs(found.variance / variance - 1).max() < 0.15
    squares = np.mean((draws - mean) ** 2 / variance, axis=1)  # the variables of one draw go together
    assert abs(squares.mean() - 1) < 4 * stats.sem(squares)


@slow
@np.errstate(invalid="ignore")
@pytest.mark.parametrize(("lower", "upper"), [(0, INF), (-4.5, 4.5), (3, 3.5)])
def test_an_intercept_shared_by_thousands(lower, upper):
    count = 3000
    Q = fields.with_effects(2 * sparse.eye_array(count), np.ones((count, 1)), precision=2)
    truth = truths.factors(np.full((count, 1), 0.5**0.5), np.full(count, lower), np.full(count, upper))
    limits = np.r_[np.full(count, lower), -INF], np.r_[np.full(count, upper), INF]
    for complement in (False, True)[: 1 + (lower < 0)]:
        found = gpexp.box_probability(
            gpexp.Precision(Q), *limits, complement=complement, samples=8192, seed=0
        )
        assert abs(found.log_probability - truth[complement]) < 4 * found.standard_error < 0.3


@slow
def test_a_reflection_takes_each_kind_of_limit_to_the_opposite_quantile():
    lower, upper = np.array([[0.5, -INF, -1, 1, -INF], [INF, 0.3, 0.4, 2, INF]])
    law, limits = stats.truncnorm(lower[:, None], upper[:, None]), Limits(lower, upper, upper - lower)
    proposal = Twisted(gpexp.Precision(np.eye(5)).frontal, limits, np.zeros(5), np.zeros(5))
    shares = np.linspace(0.01, 0.99, 9)
    paths = np.ascontiguousarray(law.ppf(shares))
    proposal.move(paths, 0, np.random.default_rng(0))
    assert paths == pytest.approx(law.ppf(1 - shares), abs=1e-7)


@slow
def test_single_precision_stays_within_its_allowance():
    root = grid(80, extra=1)
    field, ones = gpexp.Precision(root @ root), np.ones(6400)
    proposal = Frontal.tuned(
        field, Limits(-2 * ones, INF * ones, INF * ones), 1, np.random.default_rng(0)
    ).proposal
    logs = []
    for allowed in (INF, 0):
        logs.append(proposal.run(1, np.random.default_rng(0), allowed, filters=64).log_probability)
    assert 0 < abs(np.mean(logs[0] - logs[1])) < proposal.single_error < 1e-3


@slow
@own_routes()
def test_the_other_questions_agree_with_the_dense_engine():
    rng = np.random.default_rng(0)
    Q = shuffled(grid(7, extra=0.3), rng)[0]
    field, cov, contrasts = gpexp.Precision(Q), np.linalg.inv(Q.toarray()), rng.normal(size=(6, 49))
    for limits, options in [
        ((-1, 1.5), {"df": 4, "rtol": 5e-3}),
        ((-3, 3), {"complement": True, "rtol": 5e-3}),
        ((-1, 3), {"constraints": contrasts}),
        ((0, INF), {"rtol": 1e-3}),
    ]:
        found, truth = (gpexp.box_probability(each, *limits, **options, seed=0) for each in (field, cov))
        assert abs(z_score(found, truth)) < 4
        assert found.standard_error <= options.get("rtol", 1e-3)
    found, truth = (gpexp.critical_value(each, 0.95, atol=2e-3, seed=0) for each in (field, cov))
    assert abs(found.value - truth.value) < 4 * math.hypot(found.standard_error, truth.standard_error)

    pins = np.arange(49) % 8 == 0
    limits = np.where(pins, 1.5, 0), np.where(pins, 1.5, INF)
    found, truth = (gpexp.truncated_moments(each, *limits, samples=2**15, seed=0) for each in (field, cov))
    assert (np.abs(found.mean - truth.mean) <= 5 * np.hypot(found.mean_error, truth.mean_error)).all()
    assert (gpexp.truncated_normal(field, *limits, size=3, seed=0)[:, pins] == 1.5).all()


@slow
def test_any_count_of_workers_gives_the_same(capsys):
    field = gpexp.Precision(grid(20))
    one = gpexp.orthant_probability(field, samples=5000, seed=0)
    assert gpexp.orthant_probability(field, samples=5000, seed=0, workers=2, progress=True) == one
    assert (one.samples, one.method) == (5000, "smc")
    assert "samples" in capsys.readouterr().err
