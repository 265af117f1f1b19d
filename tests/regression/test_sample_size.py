import numpy as np
import pytest
from scipy import special, stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as peer

import gpexp
from gpexp.regression.planning import pilot


@pytest.mark.parametrize(
    ("kernel", "target", "options"),
    [
        (gpexp.RBF(variance=4), 0.04, {"noise_variance": 0.4}),
        pytest.param(
            gpexp.Matern(1.5),
            0.05,
            {"noise_variance": 0.3, "training_inputs": gpexp.Uniform(-3, 3)},
            marks=pytest.mark.slow,
        ),
        (
            gpexp.RBF([0.3, 1]),
            0.02,
            {"noise_variance": 0.1, "inputs": gpexp.Uniform(0, 1), "training_inputs": gpexp.LatinHypercube()},
        ),
        pytest.param(gpexp.RBF(), 1e-3, {"noise_variance": 1}, marks=pytest.mark.slow),
    ],
)
def test_an_independent_simulation_confirms_the_estimate(kernel, target, options):
    answer = gpexp.sample_size(kernel, target, **options)
    n = answer.estimate
    assert answer.status == "simulated"
    assert answer.at_least <= answer.interval[0] <= n <= answer.interval[1] < 1.15 * n
    curve = gpexp.learning_curve(kernel, n, sizes=n, draws=500 if n < 1000 else 50, seed=1, **options)
    assert curve.generalization_error.mean().item() == pytest.approx(target, rel=0.05)
    bounds = gpexp.error_bounds(kernel, [answer.at_least - 1], **options)
    assert bounds.generalization_lower_bound > target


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


def pilot_rows(noise, rows=30):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 1))
    return X, rng.multivariate_normal(np.zeros(rows), gpexp.RBF()(X)) + noise**0.5 * rng.normal(size=rows)


def test_the_pilots_evidence_and_posterior_against_a_grid():
    X, y = pilot_rows(0.1, 15)
    y = 100 * y + 7
    fit = pilot.fit(gpexp.RBF(), 5 * X, y, np.random.default_rng(0))

    contrasts = np.linalg.svd(np.ones((15, 1)))[0][:, 1:]  # what is left of y once a constant is unknown
    logs = np.linspace(-4, 4, 60), np.linspace(-5, 6, 50), np.linspace(-20, 6, 100)
    variance, ratio = (np.exp(grid)[..., None] for grid in np.meshgrid(*logs[1:], indexing="ij"))
    density = []
    for log_lengthscale in logs[0]:
        values, vectors = np.linalg.eigh(
            contrasts.T @ peer.RBF(X.std() * np.exp(log_lengthscale))(X) @ contrasts
        )
        spread = np.sqrt(y.var() * variance * (values.clip(0) + ratio))
        density.append(stats.norm.logpdf(y @ contrasts @ vectors, 0, spread).sum(axis=-1))
    for grid, centre, spread, shape in zip(
        logs, (0, 0, np.log(0.03)), (1.5, 1.5, 3.5), np.eye(3) * -2 + 1, strict=True
    ):
        density += (stats.norm.logpdf(grid, centre, spread) + np.log(grid[1] - grid[0])).reshape(
            shape.astype(int)
        )
    assert fit.log_evidence == pytest.approx(special.logsumexp(density) - np.log(15) / 2, abs=0.4)
    mean = special.softmax(density).sum(axis=(1, 2)) @ logs[0]
    assert np.log(fit.lengthscales / (5 * X.std())).mean() == pytest.approx(mean, abs=0.2)


@pytest.mark.slow
def test_a_pilot_gives_each_smoothness_with_an_interval_that_narrows():
    few = gpexp.sample_size_from_pilot(*pilot_rows(0.1), 0.02, inputs=gpexp.Normal())
    many = gpexp.sample_size_from_pilot(
        *pilot_rows(0.1, 150), 0.02, inputs=gpexp.Normal(), kernels="rbf"
    ).squeeze()
    truth = gpexp.sample_size(gpexp.RBF(), 0.02, noise_variance=0.1).estimate
    assert list(few.kernel) == ["bessel1", "bessel2", "bessel3", "rbf"]
    assert few.weight.sum() == pytest.approx(1)
    assert few.overall_interval_low < truth < few.overall_interval_high
    assert few.estimate.sel(kernel="bessel1") > few.estimate.sel(kernel="rbf")
    assert few.error_if.sel(kernel="rbf", truth="bessel1") > 0.02
    assert many.interval_low < truth < many.interval_high
    assert many.interval_high / many.interval_low < (few.interval_high / few.interval_low).min()


def test_the_overall_answer_follows_the_kernel_that_the_pilot_favours():
    X = np.linspace(0, 1, 10)
    plan = gpexp.sample_size_from_pilot(
        X, np.sin(3 * X), 1e-3, inputs=np.linspace(0, 1, 40), kernels=["bessel1", "rbf"]
    )
    assert plan.weight.sel(kernel="rbf") > 0.99
    assert plan.overall_estimate == plan.estimate.sel(kernel="rbf") < plan.estimate.sel(kernel="bessel1")


def test_a_pilots_kernels_are_names():
    with pytest.raises(TypeError, match="kernels must be names"):
        gpexp.sample_size_from_pilot(*pilot_rows(0.1), 0.02, kernels=gpexp.RBF())


@pytest.mark.slow
def test_a_pilot_without_noise():
    X = np.linspace(0, 1, 12)
    answer = gpexp.sample_size_from_pilot(X, np.sin(6 * X), 1e-3, inputs=gpexp.Uniform(0, 1), kernels=["rbf"])
    assert answer.noise_variance < 1e-6
    assert 5 < answer.estimate < 25


@pytest.mark.parametrize(
    ("X", "y", "text"),
    [
        (range(6), range(5), "one value for each of the 6 rows"),
        (range(3), range(3), "5 to 1,000 rows"),
        (range(1001), range(1001), "5 to 1,000 rows"),
        (range(6), [1] * 6, "y is the same in every row"),
        ([[k, 1] for k in range(6)], range(6), "column 1 of X"),
    ],
)
def test_a_bad_pilot_is_named(X, y, text):
    with pytest.raises(ValueError, match=text):
        gpexp.sample_size_from_pilot(X, y, 0.1)
