"""The compiled loop over boxes."""

import math

import numpy as np

from gpexp.checks import Array
from gpexp.orthant.batch import sweep, twist
from gpexp.orthant.batch.lattice import shifted
from gpexp.orthant.batch.twist import LOWER, MEAN, UPPER, VARIANCE, WIDTH
from gpexp.orthant.compiled.jit import compiled, fast_exp, fast_range, summing
from gpexp.orthant.compiled.unseen import allowance, lost_at

# The columns of `results`: log P; its error from the groups' spread, and from exits that none met; and the
# effective number of samples, which is 0 where the covariance is not positive definite.
LOG_PROBABILITY, SPREAD, UNSEEN, EFFECTIVE = range(4)


@compiled
def run(
    covs: Array, vectors: Array, rows: Array, shifts: Array, results: Array, by_covs: Array, by_vectors: Array
) -> None:
    """`vectors` is boxes × (lower, upper, mean) × variables. Derivatives are filled if there is room."""
    size, count, groups, keeps = vectors.shape[2], rows.shape[1], shifts.shape[1], len(by_covs) > 0
    unit, state, tape, signs = (
        np.empty((size, size)),
        np.empty((7, size)),
        twist.new_tape(size),
        np.empty(size),
    )
    kept, scratch, bars = np.zeros((size, sweep.KEPT, count)), np.empty((2, count)), np.empty((size, count))
    uniform, jacobian, weights = np.full((size, count), 0.5), np.empty(count), np.empty(count)
    past, sums = np.empty((groups, 2, size)), np.empty(groups)
    cov_bar, state_bar = np.empty((size, size)), np.empty((7, size))
    for box in range(len(vectors)):
        cov, result = covs[box if len(covs) > 1 else 0], results[box]
        result[LOG_PROBABILITY], result[SPREAD], result[UNSEEN], result[EFFECTIVE] = math.nan, math.nan, 0, 0
        _load(cov, vectors[box], unit, state, signs)
        if not twist.factorise(unit.copy(), state[VARIANCE]):
            continue
        result[EFFECTIVE] = groups * count
        if not state[WIDTH].min() > 0:
            result[LOG_PROBABILITY], result[SPREAD] = -math.inf, 0
            continue
        log_total = twist.fit(unit, state, tape)
        if not twist.factorise(unit, state[VARIANCE]):
            continue

        cov_bar[:], state_bar[:] = 0, 0
        reference = squares = 0.0
        for group in range(groups):
            shifted(rows, shifts[box, group], uniform, jacobian)
            weights[:] = 0
            sweep.forward(unit, state, uniform, kept, scratch, weights, past[group], keeps)
            reference = reference if group else fast_range(weights)[1]
            scale = 1 / _sums(jacobian)[0]
            for p in range(count):
                weights[p] = scale * jacobian[p] * fast_exp(min(weights[p] - reference, 300.0))
            sums[group], own_squares = _sums(weights)
            squares += own_squares
            if keeps:
                sweep.reverse(unit, state, uniform, kept, weights, bars, cov_bar, state_bar)

        total, lost = sums.sum(), 0.0
        for k in range(1, size):
            lost += lost_at(past[:, 0, k].copy()) + lost_at(past[:, 1, k].copy())
        result[LOG_PROBABILITY] = log_total + reference + math.log(total / groups)
        result[SPREAD] = sums.std() / sums.mean() / math.sqrt(groups - 1)
        result[UNSEEN], result[EFFECTIVE] = allowance(lost) / (groups * count), total * total / squares
        if keeps:
            cov_bar /= total
            state_bar /= total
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
def _load(cov: Array, vectors: Array, copy: Array, state: Array, signs: Array) -> None:
    """Mirror the variables with only an upper limit, and measure each from its point nearest the mean."""
    for i in range(len(cov)):
        lower, upper, mean = vectors[0, i], vectors[1, i], vectors[2, i]
        signs[i] = -1.0 if lower == -math.inf else 1.0
        if signs[i] < 0:
            lower, upper, mean = -upper, -lower, -mean
        origin = min(max(mean, lower), upper)
        state[LOWER, i], state[UPPER, i], state[MEAN, i] = lower - origin, upper - origin, mean - origin
        state[WIDTH, i] = upper - lower if lower < upper else 0.0
        for j in range(i + 1):
            copy[i, j] = copy[j, i] = signs[i] * signs[j] * (cov[i, j] + cov[j, i]) / 2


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
