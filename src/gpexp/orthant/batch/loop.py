"""The compiled loop over boxes."""

import math

import numpy as np

from gpexp.checks import Array
from gpexp.numerics.jit import compiled, fast_exp, fast_range, summing
from gpexp.orthant.batch import sweep, twist
from gpexp.orthant.batch.lattice import GROUPS, shifted
from gpexp.orthant.batch.twist import LOWER, MEAN, UPPER, VARIANCE, WIDTH
from gpexp.orthant.compiled.unseen import allowance, lost_at

# The columns of `results`: log P; its error from the groups' spread, from that of each group's four
# interleaved quarters, and from exits that none met; and the effective number of samples.
LOG_PROBABILITY, SPREAD, QUARTERS, UNSEEN, EFFECTIVE = range(5)


@compiled
def run(
    covs: Array,
    vectors: Array,
    seeds: np.ndarray,
    rows: Array,
    passes: int,
    of_squares: bool,
    results: Array,
    by_covs: Array,
    by_vectors: Array,
) -> None:
    """`vectors` is boxes × (lower, upper, mean) × variables. A box whose set-up fails is left as it is.

    Derivatives are filled if there is room: of the log of the weights' sum, or of their root sum of squares.
    """
    size, count, keeps = vectors.shape[2], rows.shape[2], by_covs.size > 0
    unit, state, tape, signs = (
        np.empty((size, size)),
        np.empty((7, size)),
        twist.new_tape(size, passes),
        np.empty(size),
    )
    kept, scratch, bars = (
        np.zeros((size, sweep.KEPT, count)),
        np.empty((sweep.SCRATCH, count)),
        np.empty((size + 1, count)),
    )
    uniform, jacobian, weights = np.full((size, count), 0.5), np.empty(count), np.empty(count)
    past, sums = np.empty((2, size, GROUPS)), np.empty(GROUPS)
    cov_bar, state_bar = np.empty((size, size)), np.empty((7, size))
    for box in range(len(vectors)):
        _load(covs[box], vectors[box], unit, state, signs)
        log_total = twist.fit(unit, state, tape)
        if not twist.factorise(unit, state[VARIANCE]):
            continue

        cov_bar[:], state_bar[:] = 0, 0
        reference = squares = quarters = 0.0
        for group in range(GROUPS):
            shifted(rows[group], seeds[box], uniform, jacobian)
            sweep.forward(unit, state, uniform, kept, scratch, weights, past[:, :, group], keeps)
            reference = reference if group else fast_range(weights)[1]
            scale = 1 / _sums(jacobian)[0]
            for p in range(count):
                weights[p] = scale * jacobian[p] * fast_exp(min(weights[p] - reference, 300.0))
            sums[group], own_squares = _sums(weights)
            squares += own_squares
            quarters += _quarters_variance(weights, jacobian, scale * sums[group])
            if keeps:
                if of_squares:
                    weights *= weights
                own = own_squares if of_squares else sums[group]
                sweep.reverse(unit, state, uniform, kept, weights, own, bars, cov_bar, state_bar)

        total, lost, result = sums.sum(), 0.0, results[box]
        for k in range(1, size):
            lost += lost_at(past[0, k]) + lost_at(past[1, k])
        result[LOG_PROBABILITY] = log_total + reference + math.log(total / GROUPS)
        result[SPREAD] = sums.std() / sums.mean() / math.sqrt(GROUPS - 1)
        result[QUARTERS] = math.sqrt(quarters) / total
        result[UNSEEN], result[EFFECTIVE] = allowance(lost) / (GROUPS * count), total * total / squares
        if keeps:
            cov_bar /= squares if of_squares else total
            state_bar /= squares if of_squares else total
            twist.factorise_reverse(unit, state[VARIANCE], cov_bar, state_bar[VARIANCE])
            twist.fit_reverse(state, tape, cov_bar, state_bar)
            _unload(cov_bar, state_bar, signs, by_covs[box], by_vectors[box])


@summing
def _sums(values: Array) -> tuple[float, float]:
    total = squares = 0.0
    for p in range(len(values)):
        total, squares = total + values[p], squares + values[p] * values[p]
    return total, squares


@compiled
def _quarters_variance(weights: Array, jacobian: Array, mean: float) -> float:
    """Of the weights' sum, if every fourth point made up an independent run."""
    squares = 0.0
    for quarter in range(4):
        excess = 0.0
        for p in range(quarter, len(weights), 4):
            excess += weights[p] - mean * jacobian[p]
        squares += excess * excess
    return squares * 4 / 3


@compiled
def _load(cov: Array, vectors: Array, copy: Array, state: Array, signs: Array) -> None:
    """Mirror the variables with only an upper limit, and measure each from its point nearest the mean."""
    for i in range(len(cov)):
        lower, upper, mean = vectors[0, i], vectors[1, i], vectors[2, i]
        signs[i] = -1.0 if lower == -math.inf else 1.0
        if signs[i] < 0:
            lower, upper, mean = -upper, -lower, -mean
        origin = min(max(mean, lower), upper)
        state[LOWER, i], state[UPPER, i], state[MEAN, i] = lower - origin, upper - origin, mean - origin
        state[WIDTH, i] = upper - lower
        for j in range(i + 1):
            copy[i, j] = copy[j, i] = signs[i] * signs[j] * cov[i, j]


@compiled
def _unload(cov_bar: Array, state_bar: Array, signs: Array, by_cov: Array, by_vectors: Array) -> None:
    for i in range(len(signs)):
        side = 0 if signs[i] > 0 else 1
        by_vectors[side, i], by_vectors[1 - side, i] = (
            signs[i] * state_bar[LOWER, i],
            signs[i] * state_bar[UPPER, i],
        )
        by_vectors[2, i] = signs[i] * state_bar[MEAN, i]
        for j in range(len(signs)):
            by_cov[i, j] = signs[i] * signs[j] * cov_bar[i, j]
