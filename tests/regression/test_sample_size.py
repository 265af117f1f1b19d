import numpy as np
import pytest
from quick import sample
from scipy import stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as peer

import gpexp
from gpexp.regression.planning.rare_gaps import RareGaps
from gpexp.regression.planning.simulation import sampled_errors
from gpexp.regression.problem import RegressionProblem


@pytest.mark.parametrize(
    ("kernel", "target", "options"),
    sample(
        [
            (gpexp.RBF(variance=4), 0.04, {"noise_variance": 0.4}),
            (gpexp.Matern(1.5), 0.05, {"noise_variance": 0.3, "training_inputs": gpexp.Uniform(-3, 3)}),
            (
                gpexp.RBF([0.3, 1]),
                0.02,
                {
                    "noise_variance": 0.1,
                    "inputs": gpexp.Uniform(0, 1),
                    "training_inputs": gpexp.LatinHypercube(),
                },
            ),
            (gpexp.RBF(), 1e-3, {"noise_variance": 1}),
        ],
        0,
    ),
)
@pytest.mark.slow
def test_an_independent_simulation_confirms_the_estimate(kernel, target, options):
    answer = gpexp.sample_size(kernel, target, **options)
    n = answer.estimate
    assert answer.status == "simulated"
    assert answer.at_least <= answer.interval[0] <= n <= answer.interval[1] < 1.15 * n
    curve = gpexp.learning_curve(kernel, n, sizes=n, draws=500 if n < 1000 else 50, seed=1, **options)
    assert curve.generalization_error.mean().item() == pytest.approx(target, rel=0.05)
    bounds = gpexp.error_bounds(kernel, [answer.at_least - 1], **options)
    assert bounds.generalization_lower_bound > target


@pytest.mark.slow
def test_the_interval_covers_the_known_size():
    """The test point learns from its own repeats alone: after c of them, its error is σ²/(σ² + c)."""
    counts, options = np.arange(60), {"noise_variance": 2, "inputs": [0], "training_inputs": [0, 99]}
    before, at = stats.binom.pmf(counts, [[49], [50]], 0.5) @ (2 / (2 + counts))
    answers = [gpexp.sample_size(gpexp.RBF(), (before + at) / 2, seed=seed, **options) for seed in range(12)]
    assert sum(answer.interval[0] <= 50 <= answer.interval[1] for answer in answers) >= 10


def test_the_proved_minimum_is_the_first_size_that_eq_17_allows():
    n = gpexp.sample_size(gpexp.RBF(), 0.1, noise_variance=1).at_least
    before, at = gpexp.error_bounds(gpexp.RBF(), [n - 1, n], noise_variance=1).generalization_lower_bound
    assert before > 0.1 >= at


def test_the_risk_of_the_wrong_smoothness_is_what_sampled_functions_show():
    answer = gpexp.sample_size(gpexp.RBF(), 0.03, noise_variance=0.1)
    rng, n, losses = np.random.default_rng(0), answer.risk_size, []
    for _ in range(150):
        X = rng.normal(size=(n + 200, 1))
        f = np.linalg.cholesky(peer.Matern(nu=1.5)(X) + 1e-10 * np.eye(len(X))) @ rng.normal(
            size=(len(X), 20)
        )
        model = GaussianProcessRegressor(peer.RBF(), alpha=0.1, optimizer=None)
        model.fit(X[:n], f[:n] + 0.1**0.5 * rng.normal(size=(n, 20)))
        losses.append(np.mean((model.predict(X[n:]) - f[n:]) ** 2))
    assert answer.error_if["bessel2"] == pytest.approx(np.mean(losses), rel=0.12)
    assert answer.error_if["bessel2"] > 2 * answer.error_if["rbf"]


@pytest.mark.slow
def test_a_size_beyond_simulation_is_marked_and_brackets_the_asymptote():
    """For the exponential kernel on [0, 1], the error tends to σ/√(2nℓ)."""
    answer = gpexp.sample_size(gpexp.Matern(0.5), 2e-4, noise_variance=0.1, inputs=gpexp.Uniform(0, 1))
    assert answer.status == "extrapolated"
    assert answer.interval[0] <= 0.1 / (2 * 2e-4**2) <= answer.interval[1] < 1.3 * answer.interval[0]
    assert answer.interval[0] <= answer.estimate <= answer.interval[1]


@pytest.mark.parametrize(
    ("kernel", "target", "options", "reason"),
    [
        (gpexp.Matern(0.5), 1e-4, {"dimension": 3}, "by the proved lower bound"),
        (gpexp.RBF(), 1e-15, {}, "lost in rounding"),
        (gpexp.RBF(), 0.01, {"training_inputs": [0, 1]}, "only 2 different points"),
        (gpexp.RBF(0.1), 0.01, {"training_inputs": gpexp.Uniform(20, 21)}, "where the training inputs lie"),
    ],
)
def test_a_target_out_of_reach_gives_its_reason(kernel, target, options, reason):
    with pytest.raises(ValueError, match=f"out of reach: .*{reason}"):
        gpexp.sample_size(kernel, target, noise_variance=0.1, **options)


def test_easy_targets_and_small_pools():
    assert gpexp.sample_size(gpexp.RBF(), 2, noise_variance=1).estimate == 0
    assert gpexp.sample_size(gpexp.RBF(100), 0.5, noise_variance=0.01).estimate == 1
    assert (
        "the same 9 points" in gpexp.sample_size(gpexp.RBF(), 0.1, noise_variance=1, inputs=range(9)).message
    )


@pytest.mark.parametrize(
    ("copies", "target"), [([1, 1], 1e-3), ([1, 3, 3], 2.6e-4), ([1, 2], 0.038), ([1] * 30, 1e-5)]
)
def test_a_pool_whose_mean_error_belongs_to_the_rare_designs_that_miss_a_point(copies, target):
    """Far apart and all but free of noise, a point has error 1 if it was never drawn, and else 0."""
    inputs, masses = np.repeat(100.0 * np.arange(len(copies)), copies), np.divide(copies, sum(copies))
    needed = next(n for n in range(1000) if masses @ (1 - masses) ** n <= target)
    answer = gpexp.sample_size(gpexp.RBF(), target, noise_variance=1e-8, inputs=inputs)
    assert answer.interval[0] <= needed <= answer.interval[1] <= answer.interval[0] + 1


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_windows_that_contradict_each_other_get_more_draws(seed):
    """These draws are independent, but under a name for which the chance of a gap is not worked out."""
    options = {"inputs": [0, 100, 100], "training_inputs": gpexp.Autoregressive(0), "seed": seed}
    answer = gpexp.sample_size(gpexp.RBF(), 0.01, noise_variance=1e-7, **options)
    assert answer.estimate == 9  # (2/3)ⁿ/3 + (1/3)ⁿ·2/3 is 0.013 at 8, and 0.0087 at 9


def test_the_advice_for_no_noise_works():
    options = {"inputs": gpexp.Uniform(0, 1)}
    with pytest.raises(ValueError, match="For data without noise, give 1e-08"):
        gpexp.sample_size(gpexp.Matern(0.5), 0.01, noise_variance=0, **options)
    # Without noise, a gap of length g leaves g²/3: 2/3n in all, and a little more at the two ends.
    assert gpexp.sample_size(
        gpexp.Matern(0.5), 0.01, noise_variance=1e-8, **options
    ).estimate == pytest.approx(68, abs=4)


@pytest.mark.slow
@pytest.mark.parametrize(("places", "target"), [(260, 2e-4), (600, 0.2)])
def test_a_large_pool_without_noise(places, target):
    """Independent points: the mean error is the chance of never drawing a given one."""
    answer = gpexp.sample_size(gpexp.Gram(np.eye(places)), target, noise_variance=1e-8)
    needed = np.log(target) / np.log1p(-1 / places)
    # All that is left is the error of joining the simulated sizes by straight lines.
    assert answer.interval == pytest.approx((needed, needed), rel=5e-3)


def test_the_gaps_of_a_large_pool_account_for_the_spread_between_designs():
    inputs, sizes = np.random.default_rng(0).random((300, 2)), np.array([750])
    problem = RegressionProblem.of(gpexp.Matern(1.5, lengthscale=0.3), 1e-8, inputs=inputs)
    gaps = RareGaps.of(problem)
    errors = np.array([sampled_errors(problem, sizes, seed=0, draw=draw) for draw in range(10)])
    corrections = np.array([gaps.correction(sizes, 0, seed=0, draw=draw) for draw in range(1000)])
    assert np.std(errors + corrections[:10]) < 0.25 * np.std(errors)
    assert abs(corrections.mean()) < 4 * corrections.std() / 1000**0.5
