"""One group of lattice points through one box's proposal, and back again for the derivatives.

Each variable is drawn from the proposal given those before, with its own site swapped for its limits. A
variable with one limit has it below. Loops over the points come innermost, and vectorise.
"""

import math

from gpexp.checks import Array
from gpexp.numerics.jit import compiled, fast_exp, fast_log, fast_range, inlined, summing
from gpexp.numerics.normal import (
    LEAST_FAST_MASS,
    LOG_ROOT_2PI,
    NARROW,
    fast_density,
    fast_quantile,
    fast_tail,
    log_mass,
    quantile,
)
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
# residual; the truncated density at each limit; and mass/φ(y), by which y moves with them.
_MEAN, _DRAW, _RESIDUAL, _AT_LOW, _AT_HIGH, _MOVES = range(6)
KEPT = 6


@inlined
def _add(total: Array, scale: float, values: Array) -> None:
    for p in range(len(total)):
        total[p] += scale * values[p]


@compiled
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
    """Add each point's log weight to `logs`. `past` gets how near to each limit the outermost point came."""
    size, mass, product = len(unit), scratch[0], scratch[1]
    product[:] = 1
    for k in range(size):
        means, draws, residuals = kept[k, _MEAN], kept[k, _DRAW], kept[k, _RESIDUAL]
        means[:] = state[MEAN, k]
        for j in range(k):
            _add(means, unit[k, j], kept[j, _RESIDUAL])
        tau, nu, variance = state[TAU, k], state[NU, k], state[VARIANCE, k]
        left, centre, sd = cavity(0.0, variance, tau, nu)
        low, high, shift = (state[LOWER, k] - centre) / sd, (state[UPPER, k] - centre) / sd, 1 / (left * sd)
        least, greatest = fast_range(means)
        past[0, k], past[1, k] = low - shift * least, shift * greatest - high
        _draw(low, high, state[WIDTH, k] / sd, shift, uniform[k], kept[k], mass, logs, k < size - 1, keeps)
        constant, linear, square = (
            nu * nu * variance / (2 * left) - math.log(left) / 2,
            -nu / left,
            tau / (2 * left),
        )
        drift = tau * variance / left
        for p in range(len(logs)):
            logs[p] += constant + means[p] * (linear + square * means[p])
            product[p] *= mass[p]
        for p in range(len(logs)):
            residuals[p] = centre + drift * means[p] + sd * draws[p]
        if k % 8 == 7 or k == size - 1:
            for p in range(len(logs)):
                logs[p] += fast_log(product[p])
            product[:] = 1


@compiled
def _draw(
    low: float,
    high: float,
    width: float,
    shift: float,
    uniform: Array,
    kept: Array,
    mass: Array,
    logs: Array,
    is_needed: bool,
    keeps: bool,
) -> None:
    means, draws, at_low, at_high, moves = (
        kept[_MEAN],
        kept[_DRAW],
        kept[_AT_LOW],
        kept[_AT_HIGH],
        kept[_MOVES],
    )
    count = len(mass)
    if width < NARROW:
        mass[:] = 0
    elif high == math.inf:
        for p in range(count):
            a = low - shift * means[p]
            mass[p], at_low[p] = fast_tail(a), fast_density(a)
        at_high[:] = 0
        if is_needed:
            for p in range(count):
                draws[p] = -fast_quantile(mass[p] * (1 - uniform[p]))
    else:
        for p in range(count):
            a, b = low - shift * means[p], high - shift * means[p]
            sign = 1.0 if b > -a else -1.0  # mirror the interval into the upper tail
            beyond = fast_tail(max(b, -a))
            mass[p] = fast_tail(max(a, -b)) - beyond
            draws[p] = sign * (beyond + mass[p] * (0.5 - sign * (uniform[p] - 0.5)))
        if keeps:
            for p in range(count):
                at_low[p], at_high[p] = (
                    fast_density(low - shift * means[p]),
                    fast_density(high - shift * means[p]),
                )
        if is_needed:
            for p in range(count):
                draws[p] = fast_quantile(abs(draws[p])) * (-1.0 if draws[p] > 0 else 1.0)
    if not is_needed:
        draws[:], moves[:] = 0, 0
    elif keeps:
        for p in range(count):
            moves[p] = mass[p] * fast_exp(min(draws[p] * draws[p] / 2, 600.0) + LOG_ROOT_2PI)
    if keeps:
        for p in range(count):
            inverse = 1 / mass[p]
            at_low[p] *= inverse
            at_high[p] *= inverse
    if fast_range(mass)[0] >= LEAST_FAST_MASS:
        return
    for p in range(count):
        if mass[p] < LEAST_FAST_MASS:
            a, b = low - shift * means[p], high - shift * means[p]
            mass[p], log_own, draws[p] = 1.0, log_mass(a, b, width), quantile(a, b, width, uniform[p])
            logs[p] += log_own
            at_low[p], at_high[p] = edge_densities(a, b, log_own)
            moves[p] = math.exp(log_own + draws[p] ** 2 / 2 + LOG_ROOT_2PI)


@summing
def reverse(
    unit: Array,
    state: Array,
    uniform: Array,
    kept: Array,
    weights: Array,
    bars: Array,
    unit_bar: Array,
    state_bar: Array,
) -> None:
    """Add the derivatives of the sum of the weights. `bars` is scratch space, a row for each variable."""
    size, count = len(unit), len(weights)
    for k in range(size - 1, -1, -1):
        bar, residuals = bars[k], kept[k, _RESIDUAL]  # by the residual at first, and then by the mean
        bar[:] = 0
        for i in range(k + 1, size):
            later, slope, total = bars[i], unit[i, k], 0.0
            for p in range(count):
                bar[p] += slope * later[p]
                total += later[p] * residuals[p]
            unit_bar[i, k] += total

        tau, nu, variance = state[TAU, k], state[NU, k], state[VARIANCE, k]
        left, origin, sd = cavity(0.0, variance, tau, nu)
        means, draws, moves, u = kept[k, _MEAN], kept[k, _DRAW], kept[k, _MOVES], uniform[k]
        at_low, at_high, per_left, per_sd = kept[k, _AT_LOW], kept[k, _AT_HIGH], 1 / left, 1 / sd
        lower_bar = upper_bar = centre_bar = scale_bar = left_bar = mean_bar = zeroth = first = second = 0.0
        for p in range(count):
            weight, mean, by_residual = weights[p], means[p], bar[p]
            by_lower = at_low[p] * (by_residual * moves[p] * (1 - u[p]) - weight * per_sd)
            by_upper = at_high[p] * (by_residual * moves[p] * u[p] + weight * per_sd)
            centre, by_centre = origin + mean * per_left, by_residual - by_lower - by_upper
            bar[p] = (by_centre + weight * (tau * mean - nu)) * per_left - by_residual
            lower_bar, upper_bar, centre_bar = (
                lower_bar + by_lower,
                upper_bar + by_upper,
                centre_bar + by_centre,
            )
            scale_bar += by_residual * draws[p] + centre * (by_lower + by_upper) * per_sd
            left_bar -= by_centre * centre * per_left
            mean_bar += bar[p]
            zeroth, first, second = zeroth + weight, first + weight * mean, second + weight * mean * mean

        for row, limit_bar in ((LOWER, lower_bar), (UPPER, upper_bar)):
            if math.isfinite(state[row, k]):
                state_bar[row, k] += limit_bar
                scale_bar -= state[row, k] * limit_bar * per_sd
        left_bar -= (
            ((tau * second - 2 * nu * first + nu * nu * variance * zeroth) * per_left + zeroth) * per_left / 2
        )
        variance_bar, tau_bar, nu_bar = cavity_reverse(variance, tau, nu, centre_bar, scale_bar, left_bar)
        state_bar[MEAN, k] += mean_bar
        state_bar[VARIANCE, k] += variance_bar + nu * nu * zeroth * per_left / 2
        state_bar[TAU, k] += tau_bar + second * per_left / 2
        state_bar[NU, k] += nu_bar + (nu * variance * zeroth - first) * per_left
