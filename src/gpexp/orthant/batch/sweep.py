"""One group of lattice points through one box's proposal, and back again for the derivatives.

Each variable is drawn from the proposal given those before, with its own site swapped for its limits. A
variable with one limit has it below. Loops over the points come innermost, and vectorise.
"""

import math

from gpexp.checks import Array
from gpexp.numerics.jit import fast_exp, fast_log, fast_range, internal, internal_summing
from gpexp.numerics.normal import LEAST_FAST_MASS, LOG_ROOT_2PI, NARROW, log_mass, quantile
from gpexp.orthant.batch.series import quantiles, tails
from gpexp.orthant.batch.twist import (
    LOWER,
    MEAN,
    NU,
    TAU,
    UPPER,
    VARIANCE,
    WIDTH,
    cavity,
    cavity_reverse,
    edge_densities,
)

# What is kept of each variable, for each point: its conditional mean; its standard normal draw y; its
# residual; mass/φ(y), by which y moves with the limits; and the truncated density at each limit.
_MEAN, _DRAW, _RESIDUAL, _MOVES, _AT_LOW, _AT_HIGH = range(6)
KEPT, SCRATCH = 6, 4


@internal
def forward(
    unit: Array,
    state: Array,
    uniform: Array,
    kept: Array,
    scratch: Array,
    logs: Array,
    past: Array,
    keeps: bool,
) -> None:
    """Fill in each point's log weight. `past` gets how near to each limit the outermost point came."""
    size, count, mass, product = len(unit), len(logs), scratch[0], scratch[1]
    for p in range(count):
        logs[p], product[p] = 0.0, 1.0
    for k in range(size):
        means, draws, residuals, own = kept[k, _MEAN], kept[k, _DRAW], kept[k, _RESIDUAL], state[MEAN, k]
        for p in range(count):
            means[p] = own
        for j in range(k):
            earlier, slope = kept[j, _RESIDUAL], unit[k, j]
            for p in range(count):
                means[p] += slope * earlier[p]
        tau, nu, variance = state[TAU, k], state[NU, k], state[VARIANCE, k]
        left, centre, sd = cavity(0.0, variance, tau, nu)
        low, high, shift = (state[LOWER, k] - centre) / sd, (state[UPPER, k] - centre) / sd, 1 / (left * sd)
        least, greatest = fast_range(means)
        past[0, k], past[1, k] = low - shift * least, shift * greatest - high
        _draw(low, high, state[WIDTH, k] / sd, shift, uniform[k], kept[k], scratch, logs, k < size - 1, keeps)
        constant = nu * nu * variance / (2 * left) - math.log(left) / 2
        linear, square, drift = -nu / left, tau / (2 * left), tau * variance / left
        for p in range(count):
            logs[p] += constant + means[p] * (linear + square * means[p])
            product[p] *= mass[p]
        for p in range(count):
            residuals[p] = centre + drift * means[p] + sd * draws[p]
        if k % 8 == 7 or k == size - 1:  # eight masses cannot underflow
            for p in range(count):
                logs[p], product[p] = logs[p] + fast_log(product[p]), 1.0


@internal
def _draw(
    low: float,
    high: float,
    width: float,
    shift: float,
    uniform: Array,
    kept: Array,
    scratch: Array,
    logs: Array,
    is_needed: bool,
    keeps: bool,
) -> None:
    """The masses go to the first row of `scratch`, or to `logs` if they are tiny."""
    means, draws, moves = kept[_MEAN], kept[_DRAW], kept[_MOVES]
    at_low, at_high, mass, beyond, count = kept[_AT_LOW], kept[_AT_HIGH], scratch[0], scratch[2], len(logs)
    if high == math.inf:
        for p in range(count):
            mass[p] = low - shift * means[p]
        tails(mass, at_low)
        for p in range(count):
            draws[p] = mass[p] * (1 - uniform[p])
        if is_needed:
            quantiles(draws, beyond)
    else:
        signs = scratch[3]  # that mirror each interval into the upper tail
        for p in range(count):
            a, b = low - shift * means[p], high - shift * means[p]
            signs[p], mass[p], beyond[p] = 1.0 if b > -a else -1.0, max(a, -b), max(b, -a)
        tails(mass, at_low)
        tails(beyond, at_high)
        for p in range(count):
            mass[p] = mass[p] - beyond[p] if width >= NARROW else 0.0
            draws[p] = beyond[p] + mass[p] * (0.5 - signs[p] * (uniform[p] - 0.5))
        if is_needed:
            quantiles(draws, beyond)
        for p in range(count):
            near, far, is_plain = at_low[p], at_high[p], signs[p] > 0
            at_low[p], at_high[p] = near if is_plain else far, (far if is_plain else near) / mass[p]
            draws[p] *= signs[p]
    if keeps:
        for p in range(count):
            at_low[p] /= mass[p]
    if keeps and is_needed:
        for p in range(count):
            moves[p] = mass[p] * fast_exp(min(draws[p] * draws[p] / 2, 600.0) + LOG_ROOT_2PI)
    if fast_range(mass)[0] >= LEAST_FAST_MASS:
        return
    for p in range(count):
        if mass[p] < LEAST_FAST_MASS:
            a, b = low - shift * means[p], high - shift * means[p]
            mass[p], log_own, draws[p] = 1.0, log_mass(a, b, width), quantile(a, b, width, uniform[p])
            logs[p] += log_own
            at_low[p], at_high[p] = edge_densities(a, b, log_own)
            moves[p] = math.exp(log_own + draws[p] ** 2 / 2 + LOG_ROOT_2PI) if is_needed else 0.0


@internal_summing
def reverse(
    unit: Array,
    state: Array,
    uniform: Array,
    kept: Array,
    weights: Array,
    total_weight: float,
    bars: Array,
    unit_bar: Array,
    state_bar: Array,
) -> None:
    """Add the derivatives of the sum of the weights. `bars` is scratch space, a row more than variables."""
    size, count = len(unit), len(weights)
    for k in range(size - 1, -1, -1):
        bar, residuals = bars[k], kept[k, _RESIDUAL]  # by the residual at first, and then by the mean
        for p in range(count):
            bar[p] = 0.0
        for i in range(k + 1, size):
            later, slope, total = bars[i], unit[i, k], 0.0
            for p in range(count):
                bar[p] += slope * later[p]
                total += later[p] * residuals[p]
            unit_bar[i, k] += total

        tau, nu, variance = state[TAU, k], state[NU, k], state[VARIANCE, k]
        left, origin, sd = cavity(0.0, variance, tau, nu)
        means, draws, moves, u = kept[k, _MEAN], kept[k, _DRAW], kept[k, _MOVES], uniform[k]
        per_left, per_sd, by_upper, has_upper = 1 / left, 1 / sd, bars[size], state[UPPER, k] < math.inf
        # A name that ends in `_moment` is the same sum with each term times the conditional mean.
        residual_bar = residual_moment = scale_bar = first = second = 0.0
        for p in range(count):
            residual_bar, residual_moment = residual_bar + bar[p], residual_moment + bar[p] * means[p]
            scale_bar += bar[p] * draws[p]
            first, second = first + weights[p] * means[p], second + weights[p] * means[p] * means[p]
        lower_bar = upper_bar = limits_moment = 0.0
        at_low, at_high = kept[k, _AT_LOW], kept[k, _AT_HIGH]
        for p in range(count * has_upper):
            by_upper[p] = at_high[p] * (bar[p] * moves[p] * u[p] + weights[p] * per_sd)
            upper_bar, limits_moment = upper_bar + by_upper[p], limits_moment + by_upper[p] * means[p]
        for p in range(count):
            by_lower = at_low[p] * (bar[p] * moves[p] * (1 - u[p]) - weights[p] * per_sd)
            lower_bar, limits_moment = lower_bar + by_lower, limits_moment + by_lower * means[p]
            bar[p] = (bar[p] - by_lower + weights[p] * (tau * means[p] - nu)) * per_left - bar[p]
        for p in range(count * has_upper):
            bar[p] -= by_upper[p] * per_left

        centre_bar = residual_bar - lower_bar - upper_bar
        scale_bar += (origin * (lower_bar + upper_bar) + limits_moment * per_left) * per_sd
        for row, limit_bar in ((LOWER, lower_bar), (UPPER, upper_bar)):
            if math.isfinite(state[row, k]):
                state_bar[row, k] += limit_bar
                scale_bar -= state[row, k] * limit_bar * per_sd
        squares = (tau * second - 2 * nu * first + nu * nu * variance * total_weight) * per_left
        left_bar = -(origin * centre_bar + (residual_moment - limits_moment) * per_left) * per_left
        left_bar -= (squares + total_weight) * per_left / 2
        variance_bar, tau_bar, nu_bar = cavity_reverse(variance, tau, nu, centre_bar, scale_bar, left_bar)
        state_bar[MEAN, k] += (centre_bar + tau * first - nu * total_weight) * per_left - residual_bar
        state_bar[VARIANCE, k] += variance_bar + nu * nu * total_weight * per_left / 2
        state_bar[TAU, k] += tau_bar + second * per_left / 2
        state_bar[NU, k] += nu_bar + (nu * variance * total_weight - first) * per_left
