"""1 − P, and P near 1."""

import math
from itertools import combinations

import numpy as np
import pytest
from box_hunt import truths
from scipy import linalg, special

import gpexp

pytestmark = pytest.mark.usefixtures("_chains_are_sampled")

INF = math.inf


def equicorrelated(size, rho):
    return rho + (1 - rho) * np.eye(size)


def autoregressive(size, rho):
    return rho ** abs(np.subtract.outer(np.arange(size), np.arange(size)))


def log_outside_equicorrelated(size, rho, lower, upper):
    with np.errstate(all="ignore"):
        limits = np.broadcast_to(lower, size), np.broadcast_to(upper, size)
        return truths.factors(np.full((size, 1), math.sqrt(rho)), *limits)[1]


PAIRS = np.array([np.eye(6)[i] - np.eye(6)[j] for i, j in combinations(range(6), 2)])
DATES = np.arange(1, 251) / 250
KNOWN = {  # cov, lower, upper, 1 − P, and its relative error
    "20 at 0.99": (equicorrelated(20, 0.99), -4.5, 4.5, 1.499709e-5, 1e-6),
    "200 at 0.9": (equicorrelated(200, 0.9), -5.5, 5.5, 1.353308e-6, 1e-6),
    "200 at 0.5": (equicorrelated(200, 0.5), -3.5, 3.5, 4.278561e-2, 1e-6),
    "AR(1), 50": (autoregressive(50, 0.95), -5.45, 5.45, 1.459593e-6, 1e-6),
    "AR(1), 200": (autoregressive(200, 0.9), -6.8, 6.8, 1.841425e-9, 1e-6),
    "all pairs": (PAIRS @ PAIRS.T / 2, -5, 5, 8.503910e-6, 1e-6),
    "barrier": (
        0.0625 * np.minimum.outer(DATES, DATES),
        math.log(0.4) + 0.00125 * DATES,
        INF,
        2.195e-4,
        3e-4,
    ),
}


LONG = "200 at 0.9", "barrier"


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name in LONG)) for name in KNOWN]
)
def test_known_values_by_default(name):
    *box, exact, its_error = KNOWN[name]
    outside = gpexp.box_probability(*box, complement=True, seed=0)
    assert (outside.status, outside.method) == ("ok", "forced_exit")
    assert outside.standard_error <= 1e-3
    assert outside.probability == pytest.approx(exact, rel=4 * outside.standard_error + its_error)


@pytest.mark.parametrize("name", KNOWN)
def test_the_plain_call_takes_the_same_route(name):
    *box, exact, its_error = KNOWN[name]
    inside = gpexp.box_probability(*box, samples=50_000, seed=0)
    assert inside.samples == 50_000
    assert inside.standard_error < 0.02 * exact
    assert inside.log_probability == pytest.approx(
        math.log1p(-exact), abs=4 * inside.standard_error + its_error * exact
    )


@pytest.mark.parametrize("size", [1, 2, 3, 4, 60])
@pytest.mark.parametrize("limit", [0.5, 2, 3, 6, 40, 60])
def test_from_nearly_1_to_far_below_1e_minus_300(size, limit):
    outside = gpexp.box_probability(equicorrelated(size, 0.8), -limit, limit, complement=True, seed=0)
    assert outside.standard_error <= (1e-6 if size <= 3 else 1e-3)
    exact = log_outside_equicorrelated(size, 0.8, -limit, limit)
    assert outside.log_probability == pytest.approx(exact, abs=4 * outside.standard_error + 1e-8)


def test_independent_parts_below_1e_minus_300():
    outside = gpexp.orthant_probability(np.eye(50), mean=40, complement=True)
    assert outside.log_probability == pytest.approx(math.log(50) + special.log_ndtr(-40), abs=1e-9)


def test_a_sampled_part_keeps_its_error_beside_an_exact_one_far_out():
    cov = linalg.block_diag(equicorrelated(20, 0.99), 0.5)
    whole, part = (
        gpexp.box_probability(c, -12, 12, complement=True, samples=4096, seed=0) for c in (cov, cov[:20, :20])
    )
    assert whole.standard_error == pytest.approx(part.standard_error)


def test_empty_and_boundless_boxes():
    assert gpexp.box_probability(np.eye(5), 1, 1, complement=True).log_probability == 0
    assert gpexp.box_probability(np.eye(5), -INF, INF, complement=True).log_probability == -INF
    assert gpexp.box_probability(equicorrelated(9, 0.1), 30, INF, complement=True, seed=0).probability == 1


@pytest.mark.parametrize("complement", [False, True])
def test_rtol_is_met_in_truth(complement):
    *box, exact, _ = KNOWN["20 at 0.99"]
    rtol, exact = (1e-2, math.log(exact)) if complement else (1e-7, math.log1p(-exact))
    runs = [gpexp.box_probability(*box, complement=complement, rtol=rtol, seed=seed) for seed in range(20)]
    assert all(run.status == "ok" and run.standard_error <= rtol for run in runs)
    assert np.sqrt(np.mean([(run.log_probability - exact) ** 2 for run in runs])) < rtol


@pytest.mark.parametrize("size", [3, 20])
def test_rtol_that_is_not_met_is_not_called_ok(size):
    box = equicorrelated(size, 0.9), -4.5, 4.5
    short = gpexp.box_probability(*box, complement=True, rtol=1e-12, samples=20_000, seed=0)
    assert short.status == "budget_reached"


@pytest.mark.parametrize("method", ["smc", "tilting", "genz", "integ", "monte_carlo"])
@pytest.mark.parametrize("name", ["20 at 0.99", "AR(1), 50", "all pairs"])
def test_the_samplers_of_the_inside_allow_for_exits_that_they_miss(name, method):
    *box, exact, _ = KNOWN[name]
    runs = [gpexp.box_probability(*box, method=method, samples=8192, seed=seed) for seed in range(12)]
    assert max(abs(run.log_probability + exact) / run.standard_error for run in runs) < 4


def test_rare_exits_beside_a_tight_limit():
    """P is near 1/2, and only the first variable's limit is met by more than a few samples in a million."""
    lower, upper = np.r_[0, np.full(11, -INF)], np.r_[INF, np.full(11, 4.4)]
    exact = math.log(-math.expm1(log_outside_equicorrelated(12, 0.98, lower, upper)))
    runs = [gpexp.box_probability(equicorrelated(12, 0.98), lower, upper, seed=seed) for seed in range(20)]
    assert max(abs(run.log_probability - exact) / run.standard_error for run in runs) < 4


def test_another_method_gives_the_complement_or_says_that_it_cannot():
    cov = equicorrelated(10, 0.5)
    outside = gpexp.box_probability(cov, -2.5, 2.5, complement=True, method="genz", rtol=1e-3, seed=0)
    assert (outside.status, outside.standard_error <= 1e-3) == ("ok", True)
    assert outside.log_probability == pytest.approx(log_outside_equicorrelated(10, 0.5, -2.5, 2.5), abs=4e-3)
    for method in ("monte_carlo", "ep", "joe"):
        with pytest.warns(gpexp.AccuracyWarning, match="too near 1"):
            gpexp.box_probability(equicorrelated(10, 0.99), -6, 6, complement=True, method=method, seed=0)


def test_complement_must_be_true_or_false():
    with pytest.raises(TypeError, match="complement must be True or False"):
        gpexp.orthant_probability(np.eye(2), complement="no")
