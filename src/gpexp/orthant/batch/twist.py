"""One box's proposal, from a fixed number of EP's updates, and the derivatives of that set-up in reverse.

Nothing here iterates to a tolerance or chooses an order, so the proposal is a smooth function of the box. The
sites are exp(−τv²/2 + νv). A name that ends in `_bar` is the derivative of log P by what it names.
"""

import math

import numpy as np

from gpexp.checks import Array
from gpexp.numerics.jit import compiled, inlined
from gpexp.numerics.normal import LOG_ROOT_2PI, log_mass, moments

STRENGTH = 0.55  # of EP's precisions; at full strength the weights have a heavy tail
_SOFTNESS = 1e-4  # keeps a narrow interval's site from swamping its cavity in rounding
_LEAST_PIVOT = 1e-13  # of a variance

# The rows of `state`, which has a column for each variable. VARIANCE is conditional on those before.
LOWER, UPPER, WIDTH, MEAN, TAU, NU, VARIANCE = range(7)
_RECORDED = 9


@compiled
def new_tape(size: int, passes: int) -> Array:
    return np.empty((passes * size, size + _RECORDED))


@inlined
def cavity(mean: float, variance: float, tau: float, nu: float) -> tuple[float, float, float]:
    """A normal with a site divided out: the share of its precision that is left, its mean and its sd."""
    left = 1 - tau * variance
    return left, (mean - nu * variance) / left, math.sqrt(variance / left)


@inlined
def cavity_reverse(
    variance: float, tau: float, nu: float, centre_bar: float, sd_bar: float, left_bar: float
) -> tuple[float, float, float]:
    """The derivatives by variance, τ and ν. `left_bar` must already hold the centre's part."""
    left = 1 - tau * variance
    sd = math.sqrt(variance / left)
    left_bar -= sd_bar * sd / (2 * left)
    variance_bar = sd_bar * sd / (2 * variance) - centre_bar * nu / left - left_bar * tau
    return variance_bar, -left_bar * variance, -centre_bar * variance / left


@inlined
def edge_densities(low: float, high: float, log_total: float) -> tuple[float, float]:
    """Of the standard normal on an interval of that mass, at its two ends."""
    return math.exp(-low * low / 2 - LOG_ROOT_2PI - log_total), math.exp(
        -high * high / 2 - LOG_ROOT_2PI - log_total
    )


@compiled
def fit(cov: Array, state: Array, tape: Array) -> float:
    """Turn `cov` and the means into those of the prior times the sites. Returns that product's log mass."""
    size, log_total = len(cov), 0.0
    state[TAU], state[NU] = 0, 0
    for step in range(len(tape)):
        i, column = step % size, tape[step]
        for j in range(size):
            column[j] = cov[i, j]
        mean, variance, tau, nu = state[MEAN, i], cov[i, i], state[TAU, i], state[NU, i]
        _, centre, sd = cavity(mean, variance, tau, nu)
        low, high = (state[LOWER, i] - centre) / sd, (state[UPPER, i] - centre) / sd
        offset, ratio = moments(low, high, state[WIDTH, i] / sd)
        new_tau = STRENGTH * (1 - ratio) / ((ratio + _SOFTNESS) * sd * sd)
        new_nu = offset / sd + new_tau * (centre + sd * offset)
        state[TAU, i], state[NU, i] = new_tau, new_nu
        d_tau, d_nu = new_tau - tau, new_nu - nu
        gain = 1 + d_tau * variance
        shrink, pull = d_tau / gain, (d_nu - d_tau * mean) / gain
        log_total += (mean * (2 * d_nu - d_tau * mean) + d_nu * d_nu * variance) / (2 * gain) - math.log(
            gain
        ) / 2
        for j in range(size):
            state[MEAN, j] += pull * column[j]
            for k in range(size):
                cov[j, k] -= shrink * column[j] * column[k]
        for j, value in enumerate((mean, tau, nu, new_tau, offset, ratio, gain, shrink, pull)):
            column[size + j] = value
    return log_total


@compiled
def fit_reverse(state: Array, tape: Array, cov_bar: Array, state_bar: Array) -> None:
    """From the derivatives by what `fit` leaves, to those by what it was given."""
    size = len(cov_bar)
    column_bar = np.empty(size)
    for step in range(len(tape) - 1, -1, -1):
        i, column = step % size, tape[step]
        mean, tau, nu, new_tau, offset, ratio, gain, shrink, pull = column[size:]
        shrink_bar = pull_bar = 0.0
        for j in range(size):
            product = 0.0
            for k in range(size):
                product += cov_bar[j, k] * column[k]
            shrink_bar -= column[j] * product
            pull_bar += state_bar[MEAN, j] * column[j]
            column_bar[j] = pull * state_bar[MEAN, j] - 2 * shrink * product

        variance = column[i]
        new_mean = mean + pull * variance
        d_tau_bar = (shrink_bar / gain - pull_bar * new_mean - variance / 2) / gain - new_mean**2 / 2
        d_nu_bar = pull_bar / gain + new_mean
        left, centre, sd = cavity(mean, variance, tau, nu)
        nu_bar = state_bar[NU, i] + d_nu_bar
        tau_bar = state_bar[TAU, i] + d_tau_bar + nu_bar * (centre + sd * offset)
        offset_bar = nu_bar * (1 / sd + new_tau * sd)
        ratio_bar = -tau_bar * STRENGTH * (1 + _SOFTNESS) / ((ratio + _SOFTNESS) * sd) ** 2
        centre_bar = nu_bar * new_tau
        sd_bar = nu_bar * offset * (new_tau - 1 / sd**2) - 2 * new_tau * tau_bar / sd

        low, high = (state[LOWER, i] - centre) / sd, (state[UPPER, i] - centre) / sd
        at_low, at_high = edge_densities(low, high, log_mass(low, high, state[WIDTH, i] / sd))
        for row, edge, density in ((LOWER, low, -at_low), (UPPER, high, at_high)):
            if density:
                limit_bar = (
                    density * (offset_bar * (edge - offset) + ratio_bar * ((edge - offset) ** 2 - ratio)) / sd
                )
                state_bar[row, i] += limit_bar
                centre_bar -= limit_bar
                sd_bar -= edge * limit_bar

        variance_bar, tau_bar, nu_bar = cavity_reverse(
            variance, tau, nu, centre_bar, sd_bar, -centre_bar * centre / left
        )
        state_bar[TAU, i], state_bar[NU, i] = tau_bar - d_tau_bar, nu_bar - d_nu_bar
        state_bar[MEAN, i] += pull - shrink * pull_bar + centre_bar / left
        column_bar[i] += (
            variance_bar + (pull * pull - shrink) / 2 - shrink * (shrink * shrink_bar + pull * pull_bar)
        )
        for j in range(size):
            cov_bar[i, j] += column_bar[j] / 2
            cov_bar[j, i] += column_bar[j] / 2


@compiled
def factorise(cov: Array, variances: Array) -> bool:
    """In place, the lower triangle of U in cov = U·diag(variances)·Uᵀ. Says whether cov is definite."""
    for i in range(len(cov)):
        for j in range(i + 1):
            rest = cov[i, j]
            for k in range(j):
                rest -= cov[i, k] * cov[j, k] * variances[k]
            if j < i:
                cov[i, j] = rest / variances[j]
            elif rest > _LEAST_PIVOT * cov[i, i]:
                variances[i] = rest
            else:
                return False
    return True


@compiled
def factorise_reverse(unit: Array, variances: Array, bar: Array, variances_bar: Array) -> None:
    """`bar` comes as the derivatives by U's lower triangle, and leaves as the symmetric ones by cov."""
    size = len(unit)
    for k in range(size - 1, -1, -1):
        bar[k, k] = variances_bar[k]
        for i in range(k + 1, size):
            product = 0.0
            for j in range(k + 1, size):
                product += bar[i, j] * unit[j, k]
            own = bar[i, k] / variances[k]
            bar[k, k] += unit[i, k] * (product - own)
            bar[i, k] = bar[k, i] = own / 2 - product
