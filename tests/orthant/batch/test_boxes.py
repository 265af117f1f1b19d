"""Many boxes in one call: as right as single calls, and smooth."""

import math

import numpy as np
import pandas as pd
import pytest
from box_hunt import families, truths
from scipy import optimize, special

import gpexp

INF = math.inf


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
        (0, -1, r"box 7: cov"),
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


def copies(count, cov, lower, upper, **options):
    return gpexp.box_probabilities(cov, np.full((count, len(cov)), lower), upper, seed=0, **options)


def differences(size):
    return 2 * np.eye(size) - np.eye(size, k=1) - np.eye(size, k=-1)


@pytest.mark.parametrize("size", [1, 2, 3])
def test_up_to_three_variables_are_exact(size):
    found = copies(2000, differences(size), 0.0, INF)
    assert found.probability == pytest.approx(1 / math.factorial(size + 1), rel=1e-13)
    assert set(found.method) == {"quadrature"}


def test_small_boxes_among_unlimited_variables_equal_single_calls():
    rng = np.random.default_rng(0)
    cov, lower, upper, mean = random_batch(rng, 60, 7)
    is_free = rng.permuted(np.arange(7) >= rng.integers(4, size=(60, 1)), axis=1)
    lower[is_free], upper[is_free] = -INF, INF
    found = gpexp.box_probabilities(cov, lower, upper, mean=mean, gradient=True)
    for box in range(60):
        one = gpexp.box_probability(cov[box], lower[box], upper[box], mean=mean[box], gradient=True)
        assert found.log_probability[box] == pytest.approx(one.log_probability, rel=1e-9, abs=1e-300)
        for name in ("mean", "cov", "lower", "upper"):
            slopes = getattr(one.gradient, name)
            assert getattr(found.gradient, name)[box] == pytest.approx(slopes, abs=1e-6 * abs(slopes).max())


@pytest.mark.parametrize(("size", "count"), [(4, 5000), (6, 5000), (39, 40), (120, 4)])
@pytest.mark.slow
def test_successive_differences_have_the_chance_of_one_order(size, count):
    found = copies(count, differences(size), 0.0, INF)
    z = (found.log_probability + math.lgamma(size + 2)) / found.standard_error
    assert abs(z).max() < 5
    assert found.standard_error.max() < 0.01
    assert set(found.method) == {"lattice"}


def test_error_bars_hold_where_one_flaw_of_the_lattice_could_decide():
    walk = np.minimum.outer(np.arange(1.0, 7), np.arange(1.0, 7))
    found = copies(10_000, walk, 0.0, INF)
    z = (found.log_probability - math.log(math.comb(12, 6) / 4**6)) / found.standard_error
    assert abs(z).max() < 5
    assert z.std() > 0.4


@pytest.mark.parametrize(("rho", "limit"), [(0.5, 8), (0.5, 5), (0.999, 4)])
def test_no_probability_passes_one(rho, limit):
    found = copies(500, rho + (1 - rho) * np.eye(5), -float(limit), limit)
    with np.errstate(all="ignore"):
        truth = truths.factors(np.full((5, 1), rho**0.5), np.full(5, -limit), np.full(5, limit))[0]
    assert found.log_probability.max() <= 0
    assert (abs(found.log_probability - truth) < 5 * found.standard_error).all()


@pytest.mark.slow
def test_value_and_gradient_stay_smooth_as_a_box_gets_hard():
    """The limits pull ever harder on each other, until the first rung gives way to the second."""
    cov, direction = differences(24), -np.ones(24)

    def run(t):
        return gpexp.box_probabilities(cov, 0, INF, mean=t * direction, gradient=True, seed=0)

    line = np.linspace(-0.4, 0.4, 81)
    runs = [run(t) for t in line]
    assert {each.samples[0] for each in runs} == {512, 5 * 512}
    for t, each in zip(line, runs, strict=True):
        rise = (run(t + 1e-6).log_probability - run(t - 1e-6).log_probability) / 2e-6
        assert each.gradient.mean @ direction == pytest.approx(rise, rel=1e-5)
    first = next(k for k, each in enumerate(runs) if each.samples[0] > 512)
    low, high = line[first - 1], line[first]
    for _ in range(40):
        middle = (low + high) / 2
        low, high = (middle, high) if run(middle).samples[0] == 512 else (low, middle)
    assert run(low).log_probability == pytest.approx(run(high).log_probability, abs=1e-8)


def test_a_far_limit_counts_where_another_drags_the_variable_there():
    box = [[1, 0.9], [0.9, 1]], [5000, -INF], [INF, 2000]
    one = gpexp.box_probability(*box).log_probability
    assert gpexp.box_probabilities(*box).log_probability == pytest.approx([one], rel=1e-10)


def test_singular_boxes_get_the_answers_of_single_calls():
    covs = [np.ones((4, 4)), np.diag([1.0, 1, 1, 0]), np.eye(4), np.eye(4) - 0.25]
    found = gpexp.box_probabilities(covs, 0, INF, seed=0)
    assert found.probability == pytest.approx([1 / 2, 1 / 8, 1 / 16, 0])


@pytest.mark.parametrize("family", families.FAMILIES)
@pytest.mark.slow
def test_random_boxes_of_every_family_against_their_truths(family):
    rng, z = np.random.default_rng(list(families.FAMILIES).index(family)), []
    for _ in range(6):
        case = families.draw(family, rng, 12)
        box = families.disguised(case, rng)
        found = gpexp.box_probabilities(**box | {"mean": np.tile(box["mean"], (4, 1))}, seed=rng)
        error = np.hypot(found.standard_error, 1e-7 * min(1, abs(case.log_inside)) + 1e-300)
        z += list((found.log_probability - case.log_inside) / error)
    assert np.abs(z).max() < 5


def test_frames_whose_boxes_come_in_another_order_are_refused():
    lower = pd.DataFrame([[0, 1], [2, 3]], index=["a", "b"], columns=["u", "v"])
    with pytest.raises(ValueError, match="lower and mean have the same row labels in different orders"):
        gpexp.box_probabilities(np.eye(2), lower, INF, mean=lower[::-1])
    assert gpexp.box_probabilities(np.eye(2), lower, INF, mean=lower).probability == pytest.approx(0.25)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_what_rounding_leaves_of_a_variance_of_zero_does_not_halve_the_chance(dtype):
    """Brownian motion, seen to be 0 at time 0.6: two independent pieces, each of two correlated values."""
    times = np.array([0.2, 0.4, 0.6, 0.8, 1.0])
    priors = (np.linspace(1, 9, 60)[:, None, None] * np.minimum.outer(times, times)).astype(dtype)
    covs = priors - priors[:, 2, :, None] * (priors[:, None, 2] * (1 / priors[:, 2:3, 2:3]))
    assert (covs[:, 2, 2] > 0).any()
    found = gpexp.box_probabilities(covs, 0, INF, seed=0)
    assert found.probability == pytest.approx(1 / 3 * 3 / 8, rel=1e-3)


def test_a_box_with_too_few_samples_is_doubtful():
    with pytest.warns(gpexp.AccuracyWarning, match="box .*: the error is large"):
        found = copies(200, differences(23), 0.0, INF, samples=32)
    assert found.status.tolist() == np.where(found.standard_error > 0.1, "doubtful", "ok").tolist()


@pytest.mark.parametrize("size", [1, 4])
def test_a_box_beyond_double_precision_fails_alone(size):
    with pytest.warns(gpexp.AccuracyWarning, match="box 0: log P is beyond the range"):
        found = gpexp.box_probabilities(np.eye(size) + 1, [[1e300], [1e20], [0]], INF, seed=0)
    assert found.status.tolist() == ["failed", "ok", "ok"]
    assert found.log_probability[1] == pytest.approx(-1e40 * size / (size + 1) / 2)
