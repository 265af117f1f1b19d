"""Derivatives against differences of true probabilities, and batches."""

import math

import numpy as np
import pytest
from box_hunt import truths
from scipy import optimize, special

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
    with pytest.raises(ValueError, match="gradient=True does not support a singular cov"):
        gpexp.box_probability(np.eye(4) - 1 / 4, -1, 1, gradient=True)
    with pytest.raises(ValueError, match=r"gradient=True needs one of the methods.*not 'ep'"):
        gpexp.orthant_probability(np.eye(4), method="ep", gradient=True)


def random_batch(rng, count, size):
    root, lower = rng.normal(size=(count, size, size + 3)), rng.normal(size=(count, size)) - 1
    upper = lower + rng.choice([1e-2, 1, 3, INF], (count, size))
    lower[rng.random((count, size)) < 0.3] = -INF
    return [
        root @ root.swapaxes(1, 2),
        lower,
        upper,
        rng.choice([1, 1, 30], (count, 1)) * rng.normal(size=(count, size)),
    ]


@pytest.mark.parametrize("size", [1, 2, 4, 9])
def test_a_batch_s_gradient_is_that_of_its_value(size):
    rng = np.random.default_rng(size)
    batch = random_batch(rng, 30, size)

    def run(h, step, **options):
        cov, lower, upper, mean = (part + h * move for part, move in zip(batch, step, strict=True))
        return gpexp.box_probabilities(cov, lower, upper, mean=mean, samples=128, seed=0, **options)

    step = [rng.normal(size=part.shape) for part in batch]
    step[0] += step[0].swapaxes(1, 2)
    found = run(0, step, gradient=True).gradient
    parts = (found.cov, found.lower, found.upper, found.mean)
    slope = sum((part * move).reshape(30, -1).sum(axis=1) for part, move in zip(parts, step, strict=True))
    rise = (run(1e-6, step).log_probability - run(-1e-6, step).log_probability) / 2e-6
    assert slope == pytest.approx(rise, rel=1e-5, abs=1e-4)


def test_a_batch_is_smooth_along_a_line_and_the_same_for_any_workers():
    means = np.linspace(0, 1, 2001)[:, None] * np.linspace(2, -2, 6) + np.linspace(-1, 1, 6)
    cov = 0.5 + 0.5 * np.eye(6)
    along = [
        gpexp.box_probabilities(cov, 0, INF, mean=mean, samples=64, seed=0).log_probability[0]
        for mean in means[::4]
    ]
    assert abs(np.diff(along, 3)).max() < 1e-6
    one, two = (gpexp.box_probabilities(cov, 0, INF, mean=means, seed=0, workers=w) for w in (1, 2))
    assert (one.log_probability == two.log_probability).all()


@pytest.mark.parametrize(
    ("part", "value", "text"),
    [
        (0, -1, r"cov\[7\], of box 7, is not positive definite"),
        (1, 1e9, r"box 7: lower\[7, 0\] = 1e\+09 is above"),
        (3, np.nan, r"mean\[7, 0\] is NaN"),
    ],
)
def test_a_bad_box_is_named_by_its_index(part, value, text):
    cov, lower, upper, mean = batch = random_batch(np.random.default_rng(0), 10, 3)
    upper[7], batch[part][7] = 50, value
    with pytest.raises(ValueError, match=text):
        gpexp.box_probabilities(cov, lower, upper, mean=mean)


def test_a_batch_with_an_empty_box_or_unequal_lengths():
    found = gpexp.box_probabilities(np.eye(2), [[0, 0], [1, 0]], [1, INF], seed=0)
    assert found.probability == pytest.approx([0.3413447 / 2, 0])
    with pytest.raises(ValueError, match="lower has 3, mean has 2"):
        gpexp.box_probabilities(np.eye(2), np.zeros((3, 2)), INF, mean=np.zeros((2, 2)))


def test_a_multivariate_probit_fit_reaches_the_maximum_that_quadrature_finds():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 5))
    signs = np.sign(0.3 + 0.8 * x + rng.normal(size=(300, 1)) + rng.normal(size=(300, 5)))
    limits = np.where(signs > 0, 0, -INF), np.where(signs > 0, INF, 0)

    def loss(theta):
        found = gpexp.box_probabilities(
            np.eye(5) + theta[2] ** 2, *limits, mean=theta[0] + theta[1] * x, gradient=True, seed=0
        )
        by = found.gradient
        return -found.log_probability.sum(), -np.array(
            [by.mean.sum(), (by.mean * x).sum(), 2 * theta[2] * by.cov.sum()]
        )

    def by_quadrature(theta):
        z, weights = special.roots_hermitenorm(60)
        chances = special.ndtr(signs * (theta[0] + theta[1] * x + theta[2] * z[:, None, None])).prod(axis=2)
        return -np.log(weights @ chances / weights.sum()).sum()

    fit, best = (
        optimize.minimize(loss, [0, 0, 0.5], jac=True, method="L-BFGS-B"),
        optimize.minimize(by_quadrature, [0, 0, 0.5]),
    )
    assert fit.success
    assert fit.x == pytest.approx(best.x, abs=1e-3)
    assert fit.fun == pytest.approx(best.fun, abs=0.02)


@pytest.mark.parametrize("huge", [1e4, 1e30, 1e300])
def test_a_huge_limit_in_a_batch_is_no_limit(huge):
    runs = [gpexp.box_probabilities(np.eye(3) + 1, -x, [x, 1, x], gradient=True, seed=0) for x in (huge, INF)]
    assert runs[0].probability == pytest.approx(special.ndtr(0.5**0.5), rel=1e-4)
    assert runs[0].gradient.cov == pytest.approx(runs[1].gradient.cov)


def test_a_sure_event_has_the_gradient_0():
    for df in (None, 3):
        assert not gpexp.box_probability(np.eye(2), -INF, INF, df=df, gradient=True).gradient.cov.any()
