"""Derivatives against differences of true probabilities."""

import math

import numpy as np
import pytest
from box_hunt import truths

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
