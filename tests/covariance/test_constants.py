"""Variances that are 0 but for rounding, and those that only look so."""

import math
import warnings

import numpy as np
import pytest
from box_hunt import rounded
from scipy import linalg, sparse, stats

import gpexp
from gpexp.covariance.constants import constants

INF = math.inf
SHARES = np.full(7, 1 / 7)
MULTINOMIAL = np.diag(SHARES) - np.outer(SHARES, SHARES)
SUM_AND_FIRST = np.r_[np.ones((1, 7)), np.eye(7)[:1]]
X = np.linspace(0, 1, 41)
K = gpexp.Matern(2.5, lengthscale=0.3)(X)
SEEN = np.arange(41) % 10 == 0


def forms(cov):
    values, vectors = np.linalg.eigh(cov)
    return cov, cov.astype(np.float32), gpexp.Factors(vectors * np.sqrt(values.clip(0)), 0)


@pytest.mark.parametrize("least", [-INF, 1])
@pytest.mark.parametrize("cov", forms(MULTINOMIAL), ids=["double", "single", "factors"])
def test_everything_agrees_that_shares_sum_to_one(cov, least):
    box, options = (cov, [least, 1 / 7], [1, INF]), {"mean": SHARES, "constraints": SUM_AND_FIRST, "seed": 0}
    for more in ({}, {"df": 3}, {"complement": True}, {"df": 0.5, "complement": True}, {"method": "genz"}):
        assert gpexp.box_probability(*box, **options, **more).probability == pytest.approx(0.5, rel=1e-6)
    half = math.sqrt(MULTINOMIAL[0, 0] * 2 / math.pi)
    slopes = gpexp.box_probability(*box, **options, gradient=True).gradient
    assert slopes.lower == pytest.approx([0, -half / MULTINOMIAL[0, 0]])
    moments = gpexp.truncated_moments(*box, **options)
    assert moments.mean == pytest.approx(SHARES + half * np.r_[1, np.full(6, -1 / 6)], abs=1e-6)
    assert moments.log_probability == pytest.approx(math.log(0.5))
    draws = gpexp.truncated_normal(*box, **options, size=50)
    assert draws.sum(axis=1) == pytest.approx(np.ones(50), abs=1e-12)
    sd = np.sqrt(abs(SUM_AND_FIRST @ np.asarray(cov) @ SUM_AND_FIRST.T).diagonal())
    found = gpexp.critical_value(cov, 0.1, tail="lower", shape=sd, constraints=SUM_AND_FIRST)
    assert found.value == pytest.approx(stats.norm.ppf(0.1), rel=1e-6)


@pytest.mark.parametrize("cov", forms(MULTINOMIAL), ids=["double", "single", "factors"])
def test_everything_agrees_that_they_sum_to_no_less(cov):
    box, options = (cov, -INF, [1 - 1e-11, 1]), {"mean": SHARES, "constraints": SUM_AND_FIRST}
    for df in (None, 0.5):
        assert gpexp.box_probability(*box, **options, df=df).log_probability == -INF
        assert gpexp.box_probability(*box, **options, df=df, complement=True).log_probability == 0
    with pytest.raises(ValueError, match="cannot all hold"):
        gpexp.truncated_moments(*box, **options)


@pytest.mark.parametrize("form", ["%.6f", "%.8f", "%.10f", "%.6g", "%.12g", "%.15g"])
def test_shares_that_were_printed_sum_to_one_too(form):
    for p in (SHARES, *np.random.default_rng(0).dirichlet(np.full(7, 5), 5)):
        cov, mean = (np.char.mod(form, each).astype(float) for each in (np.diag(p) - np.outer(p, p), p))
        found = gpexp.box_probability(cov, [1, mean[0]], [1, INF], mean=mean, constraints=SUM_AND_FIRST)
        assert found.probability == pytest.approx(0.5)


@pytest.mark.parametrize("gap", [1e-3, 1e-6, 1e-9, 2.0**-42])
def test_a_difference_that_was_typed_is_real(gap):
    for cov in (1 + gap * np.eye(3), 1 - gap + gap * np.eye(3), gpexp.Factors(np.ones(3), gap**2)):
        with warnings.catch_warnings(action="ignore" if gap < 1e-11 else "error"):
            assert gpexp.orthant_probability(cov, constraints=[1, -1, 0]).probability == pytest.approx(0.5)


def test_random_sums_that_cancel():
    for index in range(300):
        rng = np.random.default_rng(index)
        cov, root, mean, null = rounded.singular(rng, 30)
        cov, mean = (each.astype(np.float32 if index % 4 == 0 else float) for each in (cov, mean))
        total, first = null @ mean.astype(float), rng.integers(len(cov))
        found = gpexp.box_probability(
            cov,
            [*np.where(rng.random(len(null)) < 0.5, total, -INF), mean[first]],
            [*total, INF],
            mean=mean,
            constraints=np.r_[null, np.eye(len(root))[[first]]],
        )
        assert found.probability == pytest.approx(0.5), index


@pytest.mark.parametrize(
    "cov", [np.eye(3), gpexp.Factors(np.ones(3), 1), gpexp.Precision(sparse.eye_array(3))]
)
def test_a_row_of_zeros_meets_a_limit_of_zero(cov):
    found = gpexp.orthant_probability(
        cov, constraints=[[0, 0, 0], [1, -1, 0]], mean=[0.1 + 0.2, 0.3, 5], df=4
    )
    assert found.probability == pytest.approx(0.5)


@pytest.mark.parametrize("held_as", [np.float64, np.float32])
@pytest.mark.parametrize("units", [1, 1.37e-9, 7e11])
@pytest.mark.parametrize("solver", rounded.SOLVERS)
def test_a_posterior_without_noise(solver, units, held_as):
    cov = rounded.SOLVERS[solver](K.astype(held_as), SEEN) * held_as(units)
    assert (constants(cov.astype(float), np.finfo(held_as).eps)[0] == SEEN).all()
    values = np.where(X == 0.5, math.sqrt(units), 0)[SEEN]
    mean = K[:, SEEN] @ np.linalg.solve(K[np.ix_(SEEN, SEEN)], values)
    lower = np.where(SEEN | (np.arange(41) == 5), 0, -INF)
    truth = stats.norm.cdf(mean[5] / math.sqrt(cov[5, 5]))
    assert gpexp.box_probability(cov, lower, INF, mean=mean).probability == pytest.approx(truth)
    assert gpexp.box_probability(cov, lower + 1e-3 * math.sqrt(units), INF, mean=mean).probability == 0
    assert not np.ptp(
        gpexp.truncated_normal(cov, lower, INF, mean=mean, size=9, seed=0)[:, SEEN], axis=0
    ).any()


@pytest.mark.parametrize("solver", rounded.SOLVERS)
def test_its_band_and_orthant_are_those_of_the_other_points(solver):
    cov = rounded.SOLVERS[solver](K, SEEN)
    with np.errstate(invalid="ignore"):
        found = gpexp.critical_value(cov, 0.95, shape=np.sqrt(cov.diagonal()), seed=0)
    assert abs(found.value - 2.7361) < 4 * math.hypot(found.standard_error, 2e-4) < 2e-3
    whole, rest = (gpexp.orthant_probability(each, seed=0) for each in (cov, cov[np.ix_(~SEEN, ~SEEN)]))
    assert whole == rest


@pytest.mark.parametrize("solver", rounded.SOLVERS)
def test_a_posterior_at_the_observed_points_alone(solver):
    cov = rounded.SOLVERS[solver](K, SEEN)[np.ix_(SEEN, SEEN)]
    assert gpexp.orthant_probability(cov).log_probability == 0


@pytest.mark.parametrize("solver", rounded.SOLVERS)
def test_a_tiny_variance_beside_a_posterior(solver):
    cov = linalg.block_diag(rounded.SOLVERS[solver](K, SEEN), 1e-20, 1e-30)
    cov[5, 42] = cov[42, 5] = 0.5e-15 * math.sqrt(cov[5, 5])
    assert (constants(cov)[0] == np.r_[SEEN, False, False]).all()


@pytest.mark.parametrize("solver", rounded.SOLVERS)
def test_its_root_as_factors(solver):
    cov = forms(rounded.SOLVERS[solver](K, SEEN))[-1]
    lower = np.where(SEEN | (np.arange(41) == 5), 0, -INF)
    assert gpexp.box_probability(cov, lower, INF, mean=-1e-16 * SEEN).probability == pytest.approx(0.5)


def test_factors_whose_own_variances_dip_below_0():
    cov = gpexp.Factors([[1, 0], [0.6, 0.8]], [-2e-16, 1e-16])
    assert gpexp.orthant_probability(cov).probability == pytest.approx(math.acos(-0.6) / (2 * math.pi))
    tiny = gpexp.Factors([[1, 0], [0.6e-10, 0.8e-10]], 0)
    assert gpexp.orthant_probability(tiny).probability == pytest.approx(math.acos(-0.6) / (2 * math.pi))


def test_a_constant_sets_a_least_critical_value():
    cov = np.pad(np.eye(5) + 0.4, (0, 1))
    assert gpexp.critical_value(cov, 0.95, mean=[0, 0, 0, 0, 0, -4], seed=0) == gpexp.CriticalValue(4, 0)
    assert gpexp.critical_value(cov, 0.005, tail="lower", seed=0) == gpexp.CriticalValue(0, 0)
    assert gpexp.critical_value(cov, 0.95, seed=0) == gpexp.critical_value(cov[:5, :5], 0.95, seed=0)


def test_a_stack_is_judged_matrix_by_matrix():
    covs = np.array(
        [solve(K, SEEN) for solve in rounded.SOLVERS.values()] + [K * np.outer(*[1e-9**SEEN] * 2)]
    )
    is_constant, residue = constants(covs.reshape(2, 2, 41, 41))
    assert (is_constant.reshape(4, 41) == [SEEN, SEEN, SEEN, np.zeros(41)]).all()
    assert residue[1, 1] == 0 < residue[0, 0] < 1e-14


@pytest.mark.parametrize("rho", [0, 0.5, -0.999])
@pytest.mark.parametrize("largest", [1, 0.3, 1e16 / 3])
@pytest.mark.parametrize("held_as", [np.float64, np.float32])
def test_a_tiny_variance_in_other_units_is_real(rho, largest, held_as):
    for ratio in [*10.0 ** -np.arange(4, 36), 2.0**-30, 2.0**-70, 1 / largest]:
        sd = np.sqrt([largest, largest * ratio])
        cov = (np.array([[1, rho], [rho, 1]]) * np.outer(sd, sd)).astype(held_as)
        truth = math.acos(-rho) / (2 * math.pi)
        assert gpexp.orthant_probability(cov).probability == pytest.approx(truth, rel=1e-3), ratio


@pytest.mark.parametrize("first", [1e-12, 1e-15, 1e-16, 1e-20])
def test_so_is_the_tiny_first_step_of_a_walk(first):
    times = [first, 0.3, 0.7]
    truth = (math.pi / 2 + math.asin(math.sqrt(3 / 7))) / (4 * math.pi)
    assert gpexp.orthant_probability(np.minimum.outer(times, times)).probability == pytest.approx(
        truth, rel=1e-5
    )


def test_so_is_slight_noise_on_the_observations():
    gain = np.linalg.solve(K[np.ix_(SEEN, SEEN)] + 1e-12 * np.eye(5), K[SEEN])
    found = gpexp.box_probability(K - K[:, SEEN] @ gain, np.where(SEEN, 0, -INF), INF, seed=0)
    assert found.probability == pytest.approx(2**-5, rel=2e-3)


def test_a_small_difference_of_smooth_values_is_no_constant():
    cov = gpexp.RBF(1)(np.arange(4) * 1e-3)
    assert gpexp.orthant_probability(cov, constraints=[-1, 3, -3, 1]).probability == pytest.approx(0.5)
    with pytest.warns(gpexp.AccuracyWarning, match="rounding"):
        gpexp.box_probability(cov, -4e-9, 4e-9, constraints=[-1, 3, -3, 1])


@pytest.mark.parametrize("gap", [1e-15, 2**-53, 3e-15, 1e-14])
@pytest.mark.parametrize("third", [False, True])
def test_a_pair_that_is_nearly_opposite(gap, third):
    rho = gap - 1
    cov = np.array([[1, rho, 0.5], [rho, 1, -0.5], [0.5, -0.5, 1]])[: 2 + third, : 2 + third]
    with pytest.warns(gpexp.AccuracyWarning, match="depends on its rounding"):
        found = gpexp.orthant_probability(cov)
    assert found.status == "doubtful"
    assert found.log_probability == pytest.approx(
        math.log(math.acos(-rho) / (2 + 2 * third) / math.pi), abs=0.05
    )


@pytest.mark.parametrize("gap", [1e-7, 3e-7, 1e-6])
def test_such_a_pair_in_single_precision(gap):
    cov = np.float32([[1, gap - 1], [gap - 1, 1]])
    with pytest.warns(gpexp.AccuracyWarning, match="rounding"):
        found = gpexp.orthant_probability(cov)
    assert found.probability == pytest.approx(math.acos(-cov[0, 1]) / (2 * math.pi), rel=1e-3)


def test_a_pair_that_is_opposite_in_any_units():
    rng = np.random.default_rng(0)
    for sd in [*10 ** rng.uniform(-9, 9, (200, 2)), np.sqrt([2, 2])]:
        for cov in (np.outer(*[sd * [1, -1]] * 2), np.outer(*[np.float32(sd * [1, -1])] * 2)):
            assert gpexp.orthant_probability(cov).log_probability == -INF


def test_a_weakly_correlated_variable_in_small_units_is_no_constant():
    correlation, scale = np.eye(4), np.array([4.5e3, 2.2e-4, 6.2e2, 7.2e3])
    correlation[1] = correlation[:, 1] = [7.9e-5, 1, 2.1e-5, 1.1e-6]
    found = gpexp.orthant_probability(correlation * np.outer(scale, scale), seed=0)
    assert found.probability == pytest.approx(1 / 16, rel=1e-3)
