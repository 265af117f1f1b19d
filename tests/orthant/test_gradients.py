"""Derivatives against differences of true probabilities."""

import math
from itertools import combinations

import numpy as np
import pytest
from box_hunt import truths
from box_hunt.fields import grid
from scipy import sparse, stats

import gpexp

INF = math.inf


def one_factor(rng, size, distance):
    """Parameters, as rows: loadings, own deviations, lower, upper and mean."""
    lower, upper = -distance - rng.random(size), distance + rng.random(size)
    lower[::3], upper[1::3] = -INF, INF
    return np.array(
        [rng.uniform(-1.5, 1.5, size), rng.uniform(0.6, 1.2, size), lower, upper, 0.3 * rng.normal(size=size)]
    )


def arguments(parameters):
    loadings, own, lower, upper, mean = parameters
    return {
        "cov": np.outer(loadings, loadings) + np.diag(own**2),
        "lower": lower,
        "upper": upper,
        "mean": mean,
    }


def truth(parameters, df):
    loadings, own, lower, upper, mean = parameters
    sd = np.hypot(loadings, own)
    box = (lower - mean) / sd, (upper - mean) / sd
    with np.errstate(all="ignore"):
        return (
            truths.student(loadings / sd, *box, df, 0)
            if df
            else truths.factors((loadings / sd)[:, None], *box)
        )


def by_parameters(gradient, parameters):
    loadings, own = parameters[:2]
    return np.array(
        [
            2 * gradient.cov @ loadings,
            2 * own * gradient.cov.diagonal(),
            gradient.lower,
            gradient.upper,
            gradient.mean,
        ]
    )


@pytest.mark.parametrize(
    ("size", "distance", "complement", "df", "tolerance"),
    [
        (1, 0.3, False, None, 1e-5),
        (2, 0.3, True, None, 1e-5),
        (3, 0.3, False, None, 1e-5),
        (3, 60, True, None, 1e-4),
        (3, 1, False, 4, 1e-4),
        (12, 0.3, False, None, 0.02),
        (12, 2, True, None, 0.02),
        (12, 7, True, None, 0.02),
        (12, 7, False, None, 0.02),
        (6, 1, False, 4, 0.02),
        (6, 30, True, 4, 0.02),
    ],
)
@pytest.mark.parametrize("loose", [0, 2])
def test_each_part_of_the_gradient(size, distance, complement, df, tolerance, loose):
    """With `loose`, some variables are independent; log P still has a slope in their covariances."""
    rng = np.random.default_rng(size)
    parameters = one_factor(rng, size, distance)
    parameters[0, :loose] = 0
    found = gpexp.box_probability(
        **arguments(parameters), complement=complement, df=df, gradient=True, samples=2**18, seed=0
    )
    slopes = by_parameters(found.gradient, parameters)
    assert found.gradient.cov == pytest.approx(found.gradient.cov.T)
    for row in range(5):
        step = np.zeros_like(parameters)
        step[row] = 1e-4 * (np.sign(slopes[row]) + 0.5 * rng.normal(size=size))
        rise = (truth(parameters + step, df)[complement] - truth(parameters - step, df)[complement]) / 2
        assert np.sum(slopes * step) == pytest.approx(rise, abs=tolerance * 1e-4 * (abs(slopes).sum() / 5))


@pytest.mark.parametrize("size", [2, 3, 8])
def test_narrow_limits_give_the_gradient_of_the_density(size):
    cov, point = 0.5 + 0.5 * np.eye(size), np.cos(np.arange(size))
    gradient = gpexp.box_probability(cov, point, point + 1e-9, gradient=True, seed=0).gradient
    score = np.linalg.solve(cov, point)
    assert gradient.mean == pytest.approx(score, abs=1e-4)
    assert gradient.cov == pytest.approx((np.outer(score, score) - np.linalg.inv(cov)) / 2, abs=1e-3)
    assert gradient.upper == pytest.approx(np.full(size, 1e9), rel=1e-5)


def test_the_gradient_through_constraints_and_the_value_without_it():
    rng = np.random.default_rng(0)
    A, root, mean, d = (
        rng.normal(size=(2, 5)),
        rng.normal(size=(5, 5)),
        rng.normal(size=5),
        rng.normal(size=5),
    )

    def run(h, **options):
        return gpexp.box_probability(
            root @ root.T + h * np.outer(d, d), -1, [2, INF], mean=mean + h * d, constraints=A, **options
        )

    gradient = run(0, gradient=True).gradient
    rise = (run(1e-5).log_probability - run(-1e-5).log_probability) / 2e-5
    assert gradient.mean @ d + d @ gradient.cov @ d == pytest.approx(rise, rel=1e-6)
    plain, both = (gpexp.orthant_probability(root @ root.T, gradient=g, seed=0) for g in (False, True))
    assert (plain.log_probability, plain.gradient) == (both.log_probability, None)


def test_what_has_no_gradient_is_refused_by_name():
    with pytest.raises(ValueError, match=r"gradient=True needs one of the methods.*not 'ep'"):
        gpexp.orthant_probability(np.eye(4), method="ep", gradient=True)


def test_a_sure_event_has_the_gradient_0():
    for df in (None, 3):
        assert not gpexp.box_probability(np.eye(2), -INF, INF, df=df, gradient=True).gradient.cov.any()


def all_pairs(groups):
    return np.array([np.eye(groups)[i] - np.eye(groups)[j] for i, j in combinations(range(groups), 2)])


@pytest.mark.parametrize(
    ("groups", "allowed", "options", "tolerance"),
    [
        (3, 2, {}, 1e-6),
        (3, 9, {"complement": True}, 1e-4),
        (5, 1e-3, {}, 0.01),
        (5, 2.5, {"method": "genz"}, 0.01),
        (5, 3, {"df": 7}, 0.02),
        (8, 1.5, {}, 0.02),
        (8, 6, {"complement": True}, 0.01),
    ],
)
def test_dependent_limits_give_the_density_of_the_studentized_range(groups, allowed, options, tolerance):
    law, A = stats.studentized_range(groups, options.get("df", INF)), all_pairs(groups)
    slope = law.pdf(allowed) / (-law.sf(allowed) if "complement" in options else law.cdf(allowed))
    found = gpexp.box_probability(
        np.eye(groups), -allowed, allowed, constraints=A, gradient=True, seed=0, **options
    ).gradient
    assert np.sum(found.upper - found.lower) == pytest.approx(slope, rel=tolerance)
    np.testing.assert_allclose(found.upper, slope / (2 * len(A)), rtol=10 * tolerance)
    assert np.trace(found.cov) == pytest.approx(-allowed * slope / 2, rel=tolerance)


def test_of_limits_that_repeat_each_other_the_first_takes_the_derivative():
    found = gpexp.box_probability(
        [[1]], [0, -INF, 0], [INF, 2, INF], constraints=[[1], [2], [3]], gradient=True
    ).gradient
    density = stats.truncnorm(0, 1).pdf
    np.testing.assert_allclose([found.lower, found.upper], [[-density(0), 0, 0], [0, density(1) / 2, 0]])


def test_a_singular_cov_has_the_gradient_of_changes_that_keep_its_rank():
    rng = np.random.default_rng(0)
    root, step, upper = rng.normal(size=(5, 2)), rng.normal(size=(5, 2)) * 1e-4, rng.uniform(0.3, 2, 5)
    found = gpexp.box_probability(root @ root.T, -INF, upper, gradient=True).gradient
    with np.errstate(all="ignore"):
        after, before = (
            truths.plane(each, np.full(5, -INF), upper)[0] for each in (root + step, root - step)
        )
    assert np.sum(2 * found.cov @ root * step) == pytest.approx((after - before) / 2, rel=1e-4)


@pytest.mark.parametrize(("limit", "complement"), [(3.2, False), (6, True)])
def test_a_factor_model_too_large_for_a_matrix(limit, complement):
    def truth(loading=0.6, variance=0.64, upper=limit):
        z, step = np.linspace(-12, 12, 2401, retstep=True)
        inside = 12_000 * stats.norm.logcdf((upper - loading * z) / math.sqrt(variance))
        return math.log(step * stats.norm.pdf(z) @ (-np.expm1(inside) if complement else np.exp(inside)))

    cov = gpexp.Factors(np.full(12_000, 0.6), 0.64)
    found = gpexp.box_probability(
        cov, -INF, limit, complement=complement, gradient=True, samples=2048, seed=0
    ).gradient
    assert (found.cov, found.parameters["loadings"].shape) == (None, (12_000,))
    slopes = {
        "loading": found.parameters["loadings"],
        "variance": found.parameters["variances"],
        "upper": found.upper,
    }
    for name, value in {"loading": 0.6, "variance": 0.64, "upper": limit}.items():
        slope = (truth(**{name: value + 1e-5}) - truth(**{name: value - 1e-5})) / 2e-5
        assert slopes[name].sum() == pytest.approx(slope, rel=0.05)


@pytest.mark.parametrize(("stretch", "complement"), [(1, False), (4, True)])
@pytest.mark.slow
def test_many_variables_without_noise_have_the_gradient_of_their_polygon(stretch, complement):
    rng, angles = np.random.default_rng(0), np.arange(5) * 1.3
    sides, upper = np.c_[np.cos(angles), np.sin(angles)], np.linspace(0.7, 1, 5) * stretch
    cov = gpexp.Factors(np.r_[sides, rng.normal(size=(2100, 2)) / 10], 0)
    found = gpexp.box_probability(
        cov, -INF, np.r_[upper, [9] * 2100], complement=complement, gradient=True, seed=0
    ).gradient

    def truth(h):
        return truths.plane(sides * (1 + h[:, None]), np.full(5, -INF), upper)[complement]

    with np.errstate(all="ignore"):
        slopes = np.array([truth(h) - truth(-h) for h in 1e-4 * np.eye(5)]) / 2e-4
    assert (abs(found.mean[:5] * upper - slopes) < 4 * found.mean_error[:5] * upper + 1e-4).all()
    np.testing.assert_allclose(
        np.sum(found.parameters["loadings"][:5] * sides, axis=1), slopes, atol=0.05 * abs(slopes).max()
    )
    assert np.isnan(found.parameters["variances"]).all()


@pytest.mark.slow
@pytest.mark.parametrize(("limit", "complement"), [(2.0, False), (6.0, True)])
def test_a_long_chain_against_differences_of_its_recursion(limit, complement):
    def precision(link):
        return sparse.diags_array([-link, 1.25, -link], offsets=[-1, 0, 1], shape=(5000, 5000))

    def run(link=0.5, upper=limit, **options):
        return gpexp.box_probability(
            gpexp.Precision(precision(link)), -INF, upper, complement=complement, **options
        )

    found = run(gradient=True, samples=2048, seed=0)
    assert (found.log_probability, found.gradient.cov) == (run().log_probability, None)
    by_link = (run(link=0.5001).log_probability - run(link=0.4999).log_probability) / 2e-4
    by_upper = (run(upper=limit + 1e-3).log_probability - run(upper=limit - 1e-3).log_probability) / 2e-3
    assert -2 * found.gradient.parameters["Q"].diagonal(1).sum() == pytest.approx(by_link, rel=0.02)
    assert found.gradient.upper.sum() == pytest.approx(by_upper, rel=0.01)
    assert (
        0.1
        < math.sqrt(
            np.mean(((found.gradient.mean - by_upper / -5000) / found.gradient.mean_error)[20:-20] ** 2)
        )
        < 1.5
    )


@pytest.mark.parametrize("constrained", [False, True])
def test_a_few_limits_on_a_large_field_have_an_exact_gradient(constrained):
    Q, rng = grid(48, extra=0.3), np.random.default_rng(0)
    step = sparse.csr_array((rng.uniform(-1e-5, 1e-5, Q.nnz), Q.tocsr().indices, Q.tocsr().indptr))
    upper = np.where(np.isin(np.arange(48**2), [100, 101, 150]), 0.5, INF)
    options = (
        {"upper": 0.5, "constraints": rng.normal(size=(2, 48**2)) / 48} if constrained else {"upper": upper}
    )
    found = gpexp.box_probability(gpexp.Precision(Q), -INF, gradient=True, **options).gradient
    after, before = (
        gpexp.box_probability(gpexp.Precision(Q + h * (step + step.T)), -INF, **options) for h in (1, -1)
    )
    assert (found.parameters["Q"] * step).sum() == pytest.approx(
        (after.log_probability - before.log_probability) / 4, rel=1e-3
    )


def test_a_sure_or_empty_box_of_a_large_form_forms_no_matrix():
    cov = gpexp.Factors(np.ones((200_000, 2)), 1)
    sure, empty = (
        gpexp.box_probability(cov, *limits, gradient=True).gradient for limits in ((-INF, INF), (1, 1))
    )
    assert not sure.parameters["loadings"].any()
    assert np.isnan(empty.parameters["loadings"]).all()
