"""The size of training set at which the mean generalization error falls to a target."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from gpexp.checks import Array, Indices, has_memory
from gpexp.distributions import Empirical
from gpexp.progress import steps
from gpexp.regression.bounds.approximations import continuous_sizes
from gpexp.regression.bounds.loads import shifted_loads
from gpexp.regression.errors import routes
from gpexp.regression.errors.posterior import NestedPosterior
from gpexp.regression.errors.quadrature import summed_variance
from gpexp.regression.nodes import nodes_of
from gpexp.regression.planning.rare_gaps import RareGaps
from gpexp.regression.planning.simulation import operations, sampled_errors
from gpexp.regression.problem import LEAST_NOISE, RegressionProblem
from gpexp.regression.spectra.spectrum import Spectrum, spectrum

_PRECISION = 0.012  # the relative standard error of the mean at which the simulation stops
_BUDGET, _LARGEST_DRAW = 1.5e12, 1.2e12  # in operations, never seconds, so that a seed fixes the answer
MOST_POINTS = 10**9  # a target that needs more is reported as out of reach
_LEAST_TARGET = 1e-12  # relative to the kernel's variance
_LEAST_DRAWS, _FIRST_DRAWS, _MOST_DRAWS = 4, 32, 8192  # for any spread, for a skewed one, and in all
_WINDOW = np.geomspace(1 / 1.3, 1.3, 5)
_ANCHOR_COST = 1e10  # operations for a draw at the size from which an answer is extrapolated


class OutOfReachError(ValueError):
    """No training set of a size that can be considered reaches the target."""


class Crossing(NamedTuple):
    estimate: float
    low: float
    high: float
    status: str  # simulated or extrapolated
    message: str = ""


def least_size(problem: RegressionProblem, target: float) -> int:
    """The first n at which eq. 15, less its numerical error, allows the target. Here it is relative."""
    if target < _LEAST_TARGET:
        raise OutOfReachError(f"errors below {_LEAST_TARGET:g} of the kernel's variance are lost in rounding")
    loads = shifted_loads(problem) if problem.is_shifted else []
    levels = None if loads else spectrum(problem.shape, problem.weight)

    def bound(n: int) -> float:
        sizes = np.array([n])
        if levels:
            return (levels.error(sizes / problem.noise) - levels.uncertainty(sizes / problem.noise))[0]
        fine, coarse = (each.repeated_bounds(sizes, problem.noise)[1, 0] for each in loads)
        return fine - abs(fine - coarse) if fine > coarse else fine

    if (floor := bound(MOST_POINTS)) > target:
        raise OutOfReachError(
            f"even {MOST_POINTS:.0e} points leave an error of {floor * problem.kernel.variance:.3g} or more, "
            + ("given where the training inputs lie" if loads else "by the proved lower bound")
        )
    low, high = 0, MOST_POINTS
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if bound(middle) <= target else (middle, high)
    return high


def approximate_size(levels: Spectrum, noise: float, target: float) -> float:
    """Midway between the two continuous approximations."""
    if (t := levels.precision_for(target)) in (0, math.inf):
        return t
    return math.sqrt(np.prod(continuous_sizes(levels, noise, np.array([t]))))


def find(problem: RegressionProblem, levels: Spectrum, target: float, seed: int) -> Crossing:
    """Simulates a window of sizes, and moves it until the mean error crosses the target inside it."""
    _check_coverage(problem, target)
    guess = approximate_size(levels, problem.noise, target)
    centre, spread = min(guess, 300 if problem.is_shifted else MOST_POINTS), 1.0
    gaps, turns, was_rising = RareGaps.of(problem), -1, None
    for _ in range(40):
        sizes = _window(centre, spread)
        if not _is_affordable(problem, sizes, _LARGEST_DRAW):
            return _extrapolate(problem, levels, target, seed)
        # Windows that keep sending the search to each other have too few draws to show the rare designs.
        least_draws = _LEAST_DRAWS * 4 ** max(turns - 1, 0)
        found, settled = _simulate(problem, gaps, sizes, target, seed, least_draws)
        if settled:
            return found
        if (
            problem.is_shifted
            and sizes[0] > 500
            and not _is_affordable(problem, _window(found.low / 10), _LARGEST_DRAW)
        ):
            return _extrapolate(problem, levels, target, seed)
        turns, was_rising = (
            turns + (bool(found.estimate > centre) != was_rising),
            bool(found.estimate > centre),
        )
        centre, spread = float(np.clip(found.estimate, centre / 4, centre * 4)), min(spread + 0.2, 2)
    raise OutOfReachError("the simulated error does not settle near it")


def _window(centre: float, spread: float = 1) -> Indices:
    centre = min(centre, MOST_POINTS)
    sizes = (
        np.r_[centre * _WINDOW**spread, centre - 1, centre + 2] if centre < 10 else centre * _WINDOW**spread
    )
    return np.unique(np.maximum(np.round(sizes), 1).astype(np.int64))


def _is_affordable(problem: RegressionProblem, sizes: Indices, cost: float) -> bool:
    floats = routes.cost(problem, sizes)[1]
    return operations(problem, sizes[-1:]) <= cost * _WINDOW[-1] ** 3 and floats < 4e8 and has_memory(floats)


def _simulate(
    problem: RegressionProblem,
    gaps: RareGaps | None,
    sizes: Indices,
    target: float,
    seed: int,
    least_draws: int,
) -> tuple[Crossing, bool]:
    """The crossing, and whether it lies within these sizes."""
    most = int(np.clip(_BUDGET / operations(problem, sizes), _LEAST_DRAWS, _MOST_DRAWS))
    rows: list[Array] = []
    wanted = min(least_draws, most)
    while True:
        for draw in steps(f"trying n = {sizes[len(sizes) // 2]:,}", range(len(rows), wanted)):
            correction = gaps.correction(sizes, target, seed=seed, draw=draw) if gaps else 0
            rows.append(sampled_errors(problem, sizes, seed=seed, draw=draw) + correction)
        mean = np.maximum(np.mean(rows, axis=0), _LEAST_TARGET / 10)
        spread = np.std(rows, axis=0, ddof=1) / math.sqrt(len(rows)) / mean
        margin = np.exp(stdtrit(len(rows) - 1, 0.975) * spread)
        estimate, low, high = (_first_below(sizes, mean * ratio, target) for ratio in (1, 1 / margin, margin))
        error = float(np.interp(estimate, sizes, spread))
        # Rare designs with large gaps carry much of the mean, and a few draws understate its error.
        enough = min(most, _FIRST_DRAWS if error * math.sqrt(len(rows)) > 0.05 else 2 * _LEAST_DRAWS)
        is_precise = error <= _PRECISION and len(rows) >= enough
        is_elsewhere = low > sizes[-1] or high < sizes[0] > 1
        if is_precise or is_elsewhere or len(rows) >= most:
            doubt = f"the simulated error is uncertain by {2 * error:.0%}" * (error > 2 * _PRECISION)
            found = Crossing(estimate, min(low, estimate), max(high, estimate), "simulated", doubt)
            return found, (sizes[0] <= estimate or sizes[0] == 1) and estimate <= sizes[-1]
        wanted = min(math.ceil(len(rows) * 1.5), most)


def _first_below(sizes: Indices, errors: Array, target: float) -> float:
    """Along straight lines in logarithms; beyond the sizes, along the line through both ends."""
    x, y = np.log(sizes), np.log(np.maximum(errors, 1e-300) / target)
    if y[0] <= 0 or y[-1] > 0:
        end, slope = 0 if y[0] <= 0 else -1, min((y[-1] - y[0]) / (x[-1] - x[0]), -1e-3)
        return math.exp(min(x[end] - y[end] / slope, 40))
    after = int(np.argmax(y <= 0))
    return math.exp(np.interp(0, y[[after, after - 1]], x[[after, after - 1]]))


def _extrapolate(problem: RegressionProblem, levels: Spectrum, target: float, seed: int) -> Crossing:
    """The approximations, scaled by how far off they are at a size that can be simulated.

    The interval lets that ratio vanish or double, and spans both approximations.
    """
    n = 64
    while _is_affordable(problem, np.array([2 * n]), _ANCHOR_COST / 2):
        n *= 2
    draws = steps(f"trying n = {n:,}", range(8))
    reached = sum(sampled_errors(problem, np.array([n]), seed=seed, draw=draw).item() for draw in draws) / 8
    if problem.is_shifted:
        raise OutOfReachError(
            f"{n:,} points leave an error of {reached * problem.kernel.variance:.3g}, and the size needed is "
            "too large to simulate; the training inputs may not cover the test inputs"
        )
    ratio = n / approximate_size(levels, problem.noise, reached) if reached < 0.9 else 1.0
    t = np.array([min(levels.precision_for(target), 1e30)])
    doubt = min(levels.uncertainty(t)[0] / target, 0.9)
    ends = np.minimum([levels.precision_for(target * scale) for scale in (1 + doubt, 1 - doubt)], 1e30)
    lower, upper = continuous_sizes(levels, problem.noise, ends)
    estimate = ratio * approximate_size(levels, problem.noise, target)
    if estimate > MOST_POINTS:
        raise OutOfReachError(f"it would take more than {MOST_POINTS:.0e} points")
    message = f"too large to simulate; extrapolated from n = {n:,}"
    return Crossing(
        estimate, lower[0] * min(ratio**2, 1), upper[1] * max(ratio**2, 1), "extrapolated", message
    )


def _check_coverage(problem: RegressionProblem, target: float) -> None:
    """Measuring a few places again and again removes the noise there, and no more."""
    law = problem.sampling.marginal
    if (
        problem.is_shifted
        and isinstance(law, Empirical)
        and len(places := np.unique(law.rows, axis=0)) <= 3000
    ):
        posterior = NestedPosterior(
            problem.shape, problem.frame.inward(places), max(problem.noise / MOST_POINTS, LEAST_NOISE)
        )
        if (floor := summed_variance(posterior, nodes_of(problem.weight, 4096))[-1]) > target:
            raise OutOfReachError(
                f"training_inputs has only {len(places):,} different points, and even exact values "
                f"there leave an error of {floor * problem.kernel.variance:.3g}"
            )
