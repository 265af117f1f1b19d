"""Every choice of method, and of the side of the box that is computed. All is in standard units.

The policy comes first: `auto` for a matrix, `structured` for any other form, and their like for moments and
draws. Then come the choice of side and the choice among a matrix's proposals. A method is never chosen by the
samples that it will report, since that would bias them.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Protocol

import numpy as np
from scipy.sparse.csgraph import connected_components

from gpexp.checks import Array, Indices
from gpexp.covariance.base import EMPTY, MOST_VARIABLES, MOST_WITH_COV, Covariance
from gpexp.covariance.chain import chain_of_correlation
from gpexp.covariance.dense import low_rank_root
from gpexp.covariance.factors import Factors
from gpexp.covariance.precision import Precision
from gpexp.orthant import expectations
from gpexp.orthant.box import TOO_FAR, Box, Limits
from gpexp.orthant.budget import DEFAULT_RTOL, FACTOR_MOMENTS, FACTORS, FACTORS_AT_MOST, Budget, power_of_two
from gpexp.orthant.complement import of_parts
from gpexp.orthant.ep import Start
from gpexp.orthant.estimate import Estimate, flip
from gpexp.orthant.exact import moments as closed
from gpexp.orthant.exact import small
from gpexp.orthant.exact.chain import Recursion
from gpexp.orthant.exact.faces import from_sides
from gpexp.orthant.exact.independent import Independent
from gpexp.orthant.exact.quadrature import Quadrature
from gpexp.orthant.expectations import BoxMoments
from gpexp.orthant.gradient import Gradient, scaled
from gpexp.orthant.samplers import rejection
from gpexp.orthant.samplers import tuning as proposals
from gpexp.orthant.samplers.base import Sampler
from gpexp.orthant.samplers.common_factors import one_factor, safe_strength, several_factors
from gpexp.orthant.samplers.dense import Sequential, Singular, fit_for_sampling
from gpexp.orthant.samplers.envelope import envelope
from gpexp.orthant.samplers.exits import Exits
from gpexp.orthant.samplers.factor_exits import LEAST_LOG_SUM, TUNING, FactorExits
from gpexp.orthant.samplers.factor_model import Model
from gpexp.orthant.samplers.factors import FIRST_LOOK, STEP, OverFactors
from gpexp.orthant.samplers.folded import Folded, staircase
from gpexp.orthant.samplers.frontal import Frontal
from gpexp.orthant.samplers.groups import GROUPS
from gpexp.orthant.samplers.tuning import LIGHT_TAILED, NEARLY_EXACT, STRENGTHS, WEAK, Tuning, risk
from gpexp.orthant.student import Mixture

Rng = np.random.Generator

# The 1 − P below which exits are forced. Samples of the inside seldom meet what makes the difference there.
_RARE_FOR_INSIDE, _RARE_FOR_OUTSIDE = 0.05, 0.25
_EXIT_LOOK, _DEAR_EXIT_LOOK = 4096, 1024  # samples that tell which side of those 1 − P is on
_ENOUGH_NEAR_ONE, _RTOLS_NEAR_ONE = 1e-4, (2e-3, 1e-2)  # where exits are dear: P's error, and 1 − P's
_NEAR_ONE_IN_A_MIXTURE = math.log(0.9)  # above it, the rule's own error would cost the other side a digit
_NEGLIGIBLE_WIDTH = 1e-15  # it leaves 1 − P at 1
_CLEAR = 1e-2  # a width or a pivot, under which moments would cancel in the exact gradient
_OFTEN_INSIDE = 0.1  # a P above which free draws, moved onto a face, find its gradient better than chords
_EXITS_A_SAMPLE = 16  # that cost as much as one of the inside
_LEAST_AXIS = 1e-6  # of a singular matrix's root; a shorter one is lost in the sampler's jitter
# Where another form is better answered as a matrix.
_FEW_IN_A_FIELD, _MOST_HELD = (200, 1000), 2**25  # limited variables; and those × all variables
_TINY, _STEP_LIKE = 100, 1e-3  # variables and a noise: the matrix's samplers are then better, and often exact
_MOST_UNEVENNESS, _HEAVY_TAILED = 4.0, 50.0  # of factors' weights: in a small model, and worth minutes in any
_FARTHEST = 1e30  # standard deviations, whose fourth power a factor model must hold
_MOST_EXACT_WORK = 1e10  # proposals × variables, for exact draws of factors: a minute or so
# Among a matrix's proposals.
_GOOD_ENOUGH = 7e-5  # the standard error at which the default ends early
_LEAST_WORK = 2**17  # samples × variables; less would save under a few milliseconds
_MOST_WITH_CHEAP_SET_UP = 300  # variables; beyond, fewer proposals are tried
_MOST_TILTED = 700  # variables; beyond, it was found to gain no more than its set-up costs
_NO_TILT_WINS = 0.4  # a variance above which tilting is not worth a large box's set-up
_MOST_FOLDED_UNEVENNESS = 2.0  # it does not resample
_GOOD_TWIST = 2.0  # a variance below which the other proposals seldom beat sites that came with the question


class Exact(Protocol):
    def estimate(self, outside: bool) -> Estimate | None:
        """Of that side, to a small relative error. None if it cannot vouch for one."""


def auto(box: Box, budget: Budget, rng: Rng, outside: bool = False) -> Estimate:
    """Each independent group of variables exactly, if it can be; and the rest together, by sampling."""
    solved, rest = [], []
    for places in _independent_groups(box):
        part = box if len(places) == len(box) else box.select(places)
        method: Exact | None = Quadrature.found_in(part, budget.gradient)
        if not (method or budget.gradient) and (chain := chain_of_correlation(part.correlation)):
            method = Recursion(chain, part.limits)
        if method and (found := exactly(method, part.limits, outside)):
            solved.append((places, found))
        else:
            rest.append(places)
    solved.sort(key=lambda pair: pair[1].method == "chain")  # the last part names the method
    if rest and (outside or all(found.log_probability > -math.inf for _, found in solved)):
        places = np.sort(np.concatenate(rest))
        solved.append((places, _sample(box.select(places) if solved else box, budget, rng, outside)))
    return of_parts([places for places, _ in solved], [found for _, found in solved], outside)


def _sample(box: Box, budget: Budget, rng: Rng, outside: bool) -> Estimate:
    if outside and not budget.gradient and box.width.min() < _NEGLIGIBLE_WIDTH:
        return Estimate(0.0, _NEGLIGIBLE_WIDTH, method="quadrature")
    found = _sampled(partial(_for_probability, box), Exits(box.covariance, box.limits), budget, rng, outside)
    assert found is not None
    return found


def structured(cov: Covariance, limits: Limits, budget: Budget, rng: Rng, outside: bool) -> Estimate | None:
    """For a form that is not a matrix. None leaves it to `auto`, with the matrix of the limited variables."""
    if has_few(cov, limits):
        return None
    if isinstance(cov, Factors):
        return _over_factors(Model(cov, limits), budget, rng, outside)
    chain = cov.chain if isinstance(cov, Precision) else None
    exact = exactly(Recursion(chain, limits), limits, outside) if chain else None
    if exact and not budget.gradient:
        return exact
    if isinstance(cov, Precision) and _is_full(cov):
        return None

    def inside(budget: Budget, rng: Rng, spent: int) -> Sampler | None:
        return Frontal.tuned(cov, limits, budget.samples, rng, spent) if isinstance(cov, Precision) else None

    # A small form's gradient has a matrix, which its exits cannot give.
    may_exit = not budget.gradient or len(limits) > MOST_WITH_COV
    found = _sampled(inside, Exits(cov, limits), budget, rng, outside, may_exit)
    return replace(exact, samples=found.samples, gradient=found.gradient) if exact and found else found


def _over_factors(whole: Model, budget: Budget, rng: Rng, outside: bool) -> Estimate | None:
    if whole.limits.distance > _FARTHEST:
        return Estimate(0.0, 0.0) if outside else Estimate.failed(TOO_FAR, samples=0)
    model = whole.limited(reduced=not budget.gradient)
    exits: Exits = FactorExits.of(whole, model)
    # The density at a step, or very far out, is found only by moving draws onto the limit.
    needs_faces = budget.gradient and (model.noise.min() < STEP or exits.faces.log_sum < LEAST_LOG_SUM)
    if not (model.loadings.any() or (needs_faces and outside)):
        return Independent(whole, model, budget.gradient).estimate(outside)
    if _is_better_dense(model) or (needs_faces and len(whole) <= MOST_WITH_COV):
        return None

    def inside(budget: Budget, rng: Rng, spent: int) -> Sampler | Estimate | None:
        if model.is_empty():
            return Estimate(-math.inf, 0.0)
        total = budget.total(FACTORS.of(len(model)), FACTORS_AT_MOST.of(len(model)))
        sampler = _if_even(OverFactors.tuned(whole, model, total, rng, spent), len(model))
        if sampler and not (budget.samples or budget.rtol or budget.gradient) and sampler.unevenness < 1:
            return sampler.after(_look(sampler, FIRST_LOOK, rng))
        return sampler

    return _sampled(
        inside, Exits(whole.covariance, whole.limits) if needs_faces else exits, budget, rng, outside
    )


def singular_gradient(
    whole: Box, box: Box, found: Estimate, budget: Budget, rng: Rng, outside: bool
) -> Gradient | None:
    """Of what was `found`, where the variables depend on each other. `box` is `whole` without its copies."""
    axes, lengths, _ = np.linalg.svd(low_rank_root(whole.correlation), full_matrices=False)
    root = (axes * lengths)[:, lengths > _LEAST_AXIS]
    if root.shape[1] <= 2:
        return scaled(from_sides(whole, root, found.log_probability), -1 if outside else 1)
    inside = flip(found) if outside else found
    if inside.probability > _OFTEN_INSIDE:
        exits = Exits(whole.covariance, whole.limits)
        samples = _EXITS_A_SAMPLE * budget.samples if budget.samples else exits.allowed[0] // 4
        return scaled(exits.on_faces(replace(found, samples=samples), rng), 1 if outside else -1)
    sampler = Singular(**vars(best_proposal(box, Tuning(box, budget, rng))), whole=whole, root=root)
    again = expectations.estimate(sampler, budget, rng)
    return (flip(again) if outside else again).gradient


def moments(box: Box, samples: int | None, rng: Rng) -> BoxMoments:
    if np.count_nonzero(box.correlation) == len(box):
        return closed.of_independent(box.limits, with_cov=True)
    is_small = max(map(len, _independent_groups(box))) <= small.MOST_VARIABLES
    is_clear = is_small and min(box.width.min(), box.root().diagonal().min()) >= _CLEAR
    if is_clear and (exact := closed.from_gradient(box, auto(box, Budget(gradient=True), rng))):
        return exact
    sampler = best_proposal(box, Tuning(box, Budget(samples, rtol=DEFAULT_RTOL), rng))
    return expectations.moments(sampler, samples, rng, with_cov=True)


def draws(box: Box, size: int, rng: Rng, exact: bool) -> Array:
    if exact:
        return rejection.accepted(box, auto(box, Budget(_EXIT_LOOK), rng).log_probability, size, rng)
    return expectations.draws(best_proposal(box, Tuning(box, Budget(2**16), rng)), size, rng)


def structured_moments(
    cov: Covariance, limits: Limits, samples: int | None, rng: Rng, with_cov: bool
) -> BoxMoments | None:
    """As `structured`, for a form that `has_sampler`."""
    if isinstance(cov, Factors) and not cov.common.any():
        return closed.of_independent(limits, with_cov)
    if (sampler := _of_inside(cov, limits, samples, rng)) is None:
        return None
    found = expectations.moments(sampler, samples, rng, with_cov)
    if (
        isinstance(cov, Precision)
        and cov.chain
        and (exact := exactly(Recursion(cov.chain, limits), limits, False))
    ):
        return found._replace(estimate=replace(exact, samples=found.estimate.samples))
    return found


def structured_draws(cov: Covariance, limits: Limits, size: int, rng: Rng, exact: bool) -> Array | None:
    if isinstance(cov, Factors) and not cov.common.any():
        return Model(cov, limits).draws(np.zeros((size, cov.common.shape[1])), rng)
    if (exact and not isinstance(cov, Factors)) or (sampler := _of_inside(cov, limits, None, rng)) is None:
        return None
    if not (exact and isinstance(sampler, OverFactors)):
        return expectations.draws(sampler, size, rng)
    cover = envelope(sampler.model, sampler.start)
    log_rate = _look(sampler, FIRST_LOOK, rng).log_probability - cover.log_total() if cover else -math.inf
    if cover and math.log(size * (len(sampler.model) + 300) / _MOST_EXACT_WORK) < log_rate:
        return sampler.whole.draws(cover.draws(size, rng), rng)
    if len(limits) > MOST_WITH_COV:
        raise rejection.too_few_accepted(log_rate, size)
    return None


def _of_inside(cov: Covariance, limits: Limits, samples: int | None, rng: Rng) -> Sampler | None:
    if isinstance(cov, Precision):
        return Frontal.tuned(cov, limits, samples, rng)
    assert isinstance(cov, Factors)
    whole, total = Model(cov, limits), samples or FACTOR_MOMENTS.of(len(limits))
    return _if_even(OverFactors.tuned(whole, whole.limited(), total, rng), len(whole))


# Where another form gives way to its matrix.


def has_sampler(cov: Covariance) -> bool:
    return isinstance(cov, Factors | Precision)


def has_few(cov: Covariance, limits: Limits) -> bool:
    """So few limited variables that their own matrix serves best."""
    size, few = len(limits), small.MOST_VARIABLES
    if isinstance(cov, Precision) and not cov.chain:
        few = min(max(size // 10, _FEW_IN_A_FIELD[0]), _FEW_IN_A_FIELD[1], _MOST_HELD // size)
    return int(limits.is_limited.sum()) <= few


def truncates_as_matrix(cov: Covariance, limits: Limits) -> bool:
    """Of a form that `has_sampler`, for moments and draws."""
    if not isinstance(cov, Factors):
        return isinstance(cov, Precision) and _is_full(cov)
    if limits.distance > _FARTHEST:
        raise ValueError(TOO_FAR)
    if _is_better_dense(model := Model(cov, limits)):
        return True
    if (is_empty := model.limited().is_empty()) and len(model) > MOST_VARIABLES:
        raise ValueError(EMPTY)
    return is_empty  # the limits may force equalities, which only the matrix's route finds


def _is_full(cov: Precision) -> bool:
    """The matrix's samplers are free to choose their order, and so do better."""
    return len(cov.scale) <= min(MOST_VARIABLES, 4 * cov.frontal.banded.fronts.width)


def _is_better_dense(model: Model) -> bool:
    has_many_factors = model.rank > max(8, len(model) / 4)
    return len(model) <= (
        MOST_WITH_COV if has_many_factors else _TINY if model.noise.min() < _STEP_LIKE else 0
    )


def _if_even(sampler: OverFactors, size: int) -> OverFactors | None:
    """All factors are drawn at once, so their misfits multiply; the matrix's sampler resamples as it goes."""
    most = (
        _MOST_UNEVENNESS if size <= MOST_WITH_COV else _HEAVY_TAILED if size <= MOST_VARIABLES else math.inf
    )
    return None if sampler.unevenness > most else sampler


def _independent_groups(box: Box) -> list[Indices]:
    if len(box) <= 2 or box.correlation[0].all():
        return [np.arange(len(box))]
    count, labels = connected_components(box.correlation != 0, directed=False)
    return [np.flatnonzero(labels == label) for label in range(count)]


# The side. Either gives the other, but only the rarer keeps its relative accuracy.


def _is_outside_rare(limits: Limits, rare: float, look: Callable[[], float]) -> bool:
    """1 − P lies between the largest tail and their sum. Where that leaves it open, `look` tells roughly."""
    tails = np.exp(limits.log_tails())
    return bool(tails.max() < rare and (tails.sum() < rare or look() < rare))


def exactly(method: Exact, limits: Limits, outside: bool) -> Estimate | None:
    side = cache(method.estimate)

    def look() -> float:
        return flip(inside).probability if (inside := side(False)) else 1.0

    is_rare = _is_outside_rare(limits, -small.NEAR_ONE, look)
    found = side(is_rare)
    return found if found is None or is_rare == outside else flip(found)


def _sampled(
    inside: Callable[[Budget, Rng, int], Sampler | Estimate | None],
    exits: Exits,
    budget: Budget,
    rng: Rng,
    outside: bool,
    may_exit: bool = True,
) -> Estimate | None:
    """`inside` tunes a sampler, given the samples spent so far. None leaves the box to its matrix."""
    budget, spent = budget.or_until(DEFAULT_RTOL) if outside else budget, 0

    def look() -> float:
        nonlocal spent
        if (
            samples := min(exits.total(budget) // 16, _EXIT_LOOK if exits.has_rows else _DEAR_EXIT_LOOK)
        ) < GROUPS:
            return 1.0
        spent = samples
        return _look(exits, samples, rng).probability

    if is_rare := _is_outside_rare(exits.limits, _RARE_FOR_OUTSIDE if outside else _RARE_FOR_INSIDE, look):
        if not may_exit:
            return None
        enough = float(np.clip(_ENOUGH_NEAR_ONE / math.exp(max(exits.faces.log_sum, -50)), *_RTOLS_NEAR_ONE))
        default = budget.or_until(DEFAULT_RTOL if exits.has_rows else enough)
        budget = replace(budget, flipped=not outside) if budget.rtol else default
        sampler: Sampler | Estimate | None = _best_exits(replace(exits, spent=spent), budget, rng)
    else:
        budget = replace(budget, flipped=outside)
        sampler = inside(budget, rng, spent)
    found = expectations.estimate(sampler, budget, rng) if isinstance(sampler, Sampler) else sampler
    return found if found is None or is_rare == outside else flip(found)


def student(mixture: Callable[[bool, int], Mixture], size: int, budget: Budget, outside: bool) -> Estimate:
    """`mixture` lays the nodes for a side, given the samples spent so far."""
    if (asked := mixture(outside, 0)).rough() <= _NEAR_ONE_IN_A_MIXTURE:
        return asked.refined(budget, size)
    aim = budget.or_until(DEFAULT_RTOL) if outside else budget
    return flip(mixture(not outside, asked.spent).refined(replace(aim, flipped=bool(aim.rtol)), size))


def _look(sampler: Sampler, samples: int, rng: Rng) -> Estimate:
    return expectations.estimate(replace(sampler, spent=0), Budget(samples), rng)


def _best_exits(exits: Exits, budget: Budget, rng: Rng) -> Exits:
    if (
        not isinstance(exits, FactorExits)
        or exits.faces.log_sum < LEAST_LOG_SUM
        or exits.total(budget) < 8 * TUNING
    ):
        return exits
    best, _ = min(exits.mixtures(rng), key=lambda each: _look(each[0], TUNING, rng).standard_error / each[1])
    return replace(best, spent=exits.spent + 4 * TUNING)


# The proposal for a matrix.


def _for_probability(box: Box, budget: Budget, rng: Rng, spent: int) -> Sampler:
    tuning = Tuning(box, budget, rng, spent)
    best = best_proposal(box, tuning, for_value=True)
    # Folded weights are continuous, so Sobol points gain more on them.
    if tuning.is_affordable and best.proposal.is_singular and (root := staircase(box)) is not None:
        folded = Folded.of(box, root, fit_for_sampling(box))
        if tuning.unevenness(folded) < min(tuning.unevenness(best.proposal), _MOST_FOLDED_UNEVENNESS):
            return replace(folded, spent=tuning.spent)
    if not (budget.samples or budget.rtol):
        needed = best.variance / _GOOD_ENOUGH**2
        if best.is_factored:  # the variance falls at least as the square of a group's size
            needed = min(needed, math.sqrt(needed * GROUPS * tuning.replicate_size))
        elif best.variance < NEARLY_EXACT and needed > 8 * tuning.particles:
            needed = 2 * tuning.replicate(best.proposal) / _GOOD_ENOUGH**2
        needed = min(max(needed, _LEAST_WORK / len(box), 16 * GROUPS), best.allowed[0])
        best = replace(best, planned=power_of_two(needed), tolerated=2 * _GOOD_ENOUGH)
    return tuning.settled(best)


def from_start(box: Box, tuning: Tuning, start: Start | None) -> Sequential:
    """Where EP's sites are roughly known, their twist is tried first."""
    with suppress(FloatingPointError):
        if (
            start
            and (best := proposals.best_twist(box, fit_for_sampling(box, start), tuning)).variance
            <= _GOOD_TWIST
        ):
            return best
    return best_proposal(box, tuning)


def best_proposal(box: Box, tuning: Tuning, *, for_value: bool = False) -> Sequential:
    """`for_value` admits proposals whose weights are uneven, in a way that only their mean forgives."""
    return tuning.settled(_best_proposal(box, tuning, for_value))


def _best_proposal(box: Box, tuning: Tuning, for_value: bool) -> Sequential:
    is_large = len(box) > _MOST_WITH_CHEAP_SET_UP
    factors = several_factors(box.correlation) if for_value and is_large and tuning.is_affordable else None
    try:
        sites = fit_for_sampling(box)
        # Where the limits push along several factors, those will win, and one twist is enough to compare.
        is_pushed = factors is not None and factors.shape[1] > 1 and safe_strength(box, sites) < 0.4
        best = twist = proposals.strongest_first(
            box, sites, tuning, STRENGTHS[1:2] if is_pushed else STRENGTHS
        )
    except FloatingPointError:
        return Sequential(box, proposals.tilted(box), 0, math.inf)
    if not tuning.is_affordable or best.variance < NEARLY_EXACT:
        return best
    order = best.proposal.order
    if (factors is None or factors.shape[1] == 1) and (loadings := one_factor(box.correlation)) is not None:
        # Without precisions, so that the unevenness is all in the factor: only replicates can judge it.
        proposal = proposals.with_factors_first(box, loadings, sites, order, 0)
        if (variance := tuning.replicate(proposal)) < best.variance / 16:
            return Sequential(box, proposal, 0, variance, is_factored=True)
        if variance < best.variance / 4:
            best = Sequential(box, proposal, 0, variance, is_factored=True)
        del proposal  # at thousands of variables, each proposal held counts
    if for_value and not is_large:
        factors = several_factors(box.correlation)
    if factors is not None and not best.proposal.is_singular:
        strength = safe_strength(box, sites)
        proposal = proposals.with_factors_first(box, factors, sites, order, strength)
        best = min(best, tuning.judge_given(proposal, strength, factors.shape[1]), key=risk)
        del proposal
    if best is twist and is_pushed:  # the factors lost after all
        with suppress(FloatingPointError):
            best = proposals.best_twist(box, sites, tuning)
    elif best is twist:
        best = proposals.in_neighbourhoods_if_uneven(box, sites, tuning, twist)
    elif best.variance > _NO_TILT_WINS:
        best = min(best, proposals.in_neighbourhoods_if_uneven(box, sites, tuning, twist), key=risk)
    del twist
    is_heavy = best.strength <= WEAK and best.variance < _NO_TILT_WINS
    may_win = not is_large or (is_heavy and len(box) <= _MOST_TILTED)
    if sites.converged and (best.variance < LIGHT_TAILED or not may_win):
        return best
    return min(best, tuning.judge(proposals.tilted(box), 0), key=risk)
