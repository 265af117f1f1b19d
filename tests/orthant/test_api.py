import math
import warnings

import numpy as np
import pytest
from scipy import stats

import gpexp
from gpexp.orthant import problems
from gpexp.orthant.budget import Budget
from gpexp.orthant.methods import METHODS
from gpexp.orthant.question import check_question
from gpexp.orthant.samplers.tuning import Tuning

pytestmark = pytest.mark.usefixtures("_chains_are_sampled")

SAMPLERS = ["auto", "smc", "tilting", "genz", "integ", "monte_carlo"]


def shuffled(problem, size):
    order = np.random.default_rng(0).permutation(size)
    return problems.covariance(problem, size)[np.ix_(order, order)], problems.log_probabilities(
        problem, size
    )[-1]


def assert_honest(cov, exact, runs, limits=(0, math.inf), **options):
    estimates = [gpexp.box_probability(cov, *limits, seed=seed, **options) for seed in range(runs)]
    errors, bars = np.array([(e.log_probability - exact, e.standard_error) for e in estimates]).T
    assert np.mean(abs(errors) <= 2 * bars) >= 0.9
    assert 0.5 < math.sqrt(np.mean(bars**2) / np.mean(errors**2)) < 2
    ratios = np.exp(errors)
    assert abs(ratios.mean() - 1) < 4 * ratios.std() / math.sqrt(runs)


@pytest.mark.parametrize("method", ["auto", "smc"])
@pytest.mark.parametrize(
    "problem", [name for name in problems.PROBLEMS if name not in ("identity", "near_one")]
)
@pytest.mark.slow
def test_unbiased_with_an_honest_error_bar(problem, method):
    assert_honest(*shuffled(problem, 70), 300, method=method, samples=4096)


def test_unbiased_with_an_honest_error_bar_near_1():
    assert_honest(*shuffled("near_one", 70), 300, problems.PROBLEMS["near_one"].limits, samples=4096)


@pytest.mark.parametrize("rho", [0.8, 0.99])
@pytest.mark.slow
def test_honest_under_strong_correlation(rho):
    z = np.linspace(-9, 9, 20001)
    exact = math.log(
        np.trapezoid(stats.norm.pdf(z) * stats.norm.cdf(z * math.sqrt(rho / (1 - rho))) ** 70, z)
    )
    assert_honest(rho + (1 - rho) * np.eye(70), exact, 300, samples=4096)


@pytest.mark.parametrize("method", ["genz", "tilting"])
@pytest.mark.slow
def test_the_published_samplers_are_honest_where_they_do_not_warn(method):
    assert_honest(*shuffled("random_walk", 70), 300, method=method, samples=4096)


@pytest.mark.slow
def test_tuning_never_picks_strong_sites_for_a_heavy_tail():
    """One such choice in a hundred would dominate the mean squared error."""
    box = check_question(shuffled("random_walk", 100)[0], 0, np.inf, None).box
    assert (
        max(Tuning(box, Budget(2**16), np.random.default_rng(s)).best().strength for s in range(200)) <= 0.3
    )


@pytest.mark.slow
def test_resampling_is_unbiased_in_small_groups():
    """Groups of 16 particles resample many times over several blocks of variables."""
    cov, exact = shuffled("up_down", 200)
    with warnings.catch_warnings(action="ignore", category=gpexp.AccuracyWarning):
        logs = [gpexp.orthant_probability(cov, samples=256, seed=seed).log_probability for seed in range(300)]
    ratios = np.exp(np.array(logs) - exact)
    assert abs(ratios.mean() - 1) < 4 * ratios.std() / math.sqrt(300) < 0.05


def test_degenerate_weights_come_with_a_warning():
    with pytest.warns(gpexp.AccuracyWarning, match="a few samples carry most of the weight"):
        assert gpexp.orthant_probability(shuffled("up_down", 200)[0], method="genz", seed=0).message


@pytest.mark.parametrize("method", SAMPLERS)
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_a_general_box_against_scipy(method, seed):
    rng = np.random.default_rng(seed)
    root, mean = rng.normal(size=(6, 8)), rng.normal(size=6)
    lower, upper = np.array([-np.inf, -3, -1, -np.inf, -4, 0]), np.array([2, 4, np.inf, np.inf, 1, 9])
    peer = stats.multivariate_normal(mean, root @ root.T, seed=0, abseps=1e-6).cdf(upper, lower_limit=lower)
    estimate = gpexp.box_probability(root @ root.T, lower, upper, mean=mean, method=method, seed=0)
    assert estimate.probability == pytest.approx(peer, abs=4 * estimate.standard_error * peer + 2e-6)


def test_independent_groups_are_multiplied():
    cov = np.zeros((26, 26))
    cov[:20, :20], cov[20:23, 20:23] = problems.covariance("random_walk", 20), np.eye(3) + 1
    cov[23:, 23:] = np.eye(3)
    exact = problems.log_probabilities("random_walk", 20)[-1] + math.log(1 / 4 / 8)
    assert gpexp.orthant_probability(cov, seed=0).log_probability == pytest.approx(exact, abs=2e-3)
    identity = gpexp.orthant_probability(np.eye(1100))
    assert (identity.log_probability, identity.samples) == (pytest.approx(-1100 * math.log(2), rel=1e-14), 0)


@pytest.mark.parametrize("method", SAMPLERS)
def test_rtol_is_met_or_the_budget_is_named(method):
    cov, exact = shuffled("random_walk", 20)
    rtol = 0.01 if method in ("integ", "monte_carlo") else 1e-4
    met = gpexp.orthant_probability(cov, method=method, rtol=rtol, seed=0)
    assert (met.status, met.standard_error <= rtol) == ("ok", True)
    assert met.log_probability == pytest.approx(exact, abs=4 * rtol)
    short = gpexp.orthant_probability(cov, method=method, rtol=1e-7, samples=30_000, seed=0)
    assert (short.status, short.samples) == ("budget_reached", 30_000)


@pytest.mark.slow
def test_the_error_bar_stays_honest_under_rtol():
    assert_honest(*shuffled("markov_probit", 30), 300, rtol=2e-3)


@pytest.mark.parametrize("method", SAMPLERS)
def test_a_seed_fixes_the_answer_and_samples_is_the_total(method):
    cov, _ = shuffled("random_walk", 10)
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    first, again, other = (
        gpexp.orthant_probability(cov, method=method, samples=5001, seed=s) for s in (1, 1, 2)
    )
    assert first == again != other
    assert first.samples == 5001
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002


@pytest.mark.filterwarnings("ignore::gpexp.AccuracyWarning")
@pytest.mark.parametrize("method", METHODS)
def test_the_arguments_are_left_unchanged_and_one_sample_is_enough_to_run(method):
    cov = problems.covariance("random_walk", 5)
    estimate = gpexp.orthant_probability(cov, method=method, samples=1, seed=0)
    assert (cov == problems.covariance("random_walk", 5)).all()
    assert estimate.message or estimate.status == "approximate"


def test_asymmetry_at_rounding_level_is_accepted():
    assert gpexp.orthant_probability([[1, 0.5 + 1e-13], [0.5, 1]]).probability == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ({"cov": [[1, np.nan], [0, 1]]}, r"cov\[0, 1\] is NaN"),
        ({"cov": [[1, 0.5], [0.4, 1]]}, r"not symmetric: cov\[0, 1\] is 0.5 but cov\[1, 0\] is 0.4"),
        ({"cov": [[1e-16, 5e-17], [4e-17, 1e-16]]}, "not symmetric"),
        ({"cov": [[1, 2], [2, 1]]}, "not positive semi-definite.*eigenvalue -1"),
        ({"cov": [[1, 0], [0, -1]]}, r"variance cov\[1, 1\] is -1"),
        ({"cov": [[1, 1], [1, 0]]}, "variable 1 covaries but does not vary"),
        ({"cov": np.ones((2, 3))}, r"square matrix; it has shape \(2, 3\)"),
        ({"cov": np.broadcast_to(1.0, (10**5, 10**5))}, "limit is 10,000 variables"),
        ({"lower": [0, 2]}, r"lower\[1\] = 2 is above upper\[1\] = 1"),
        ({"upper": [1, np.nan]}, r"upper\[1\] is NaN"),
        ({"lower": [0, 0, 0]}, "lower must be one number or 2"),
        ({"mean": np.inf}, "mean is infinite"),
        ({"method": "exact"}, "method must be one of"),
        ({"method": "series"}, "needs an orthant"),
        ({"method": "integ", "samples": 10**12}, "would need"),
        ({"samples": 0}, "samples must be at least 1"),
        ({"rtol": 0}, "rtol must be positive"),
        ({"seed": -1}, "seed must be at least 0"),
    ],
)
def test_bad_arguments_are_named(arguments, text):
    with pytest.raises(ValueError, match=text):
        gpexp.box_probability(**{"cov": np.eye(2), "lower": 0, "upper": 1} | arguments)
