"""The recursion of Armitage, McPherson & Rowe (1969), on the logarithm and with panels that adapt.

The message qᵢ(y) is the chance that the variables up to i are inside, given xᵢ = y. A chain in standard units
is reversible, so the next message is a normal average of this one. Its logarithm is concave, and smooth but
for layers beside earlier limits, so a few Chebyshev panels hold it however small or uneven the steps are.

An average never enlarges a relative error. So a panel's error, judged by its last three Chebyshev terms,
moves log P by at most that error times the share of P that passes through the panel. The likeliest path has
been moved to 0. With positive links the law is monotone, so later limits favour a value y > 0 no more than a
barrier at 0 that is watched continuously, whose chance of survival grows no faster than y. That bounds the
share. The bound rests on the Chebyshev terms, and is not interval arithmetic.
"""

import math

import numpy as np
from numpy.polynomial import chebyshev, legendre

from gpexp.checks import Array
from gpexp.numerics.jit import compiled, fast_exp, inlined

_TERMS, _POINTS = 16, 48  # of a panel's polynomial, and of Gauss' rule over it
_NODES = (1 + chebyshev.chebpts2(_TERMS)) / 2  # with both ends, where the layers are
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(2 * _NODES - 1, _TERMS - 1))
_TO_POWERS = np.array([np.r_[chebyshev.cheb2poly(row), np.zeros(_TERMS)][:_TERMS] for row in np.eye(_TERMS)])
_ROOTS, _WEIGHTS = legendre.leggauss(_POINTS)
_ROOTS, _WEIGHTS = (1 + _ROOTS) / 2, _WEIGHTS / 2 / math.sqrt(2 * math.pi)

_ROUGHEST = 0.05  # the error of a panel with next to no share
_NEGLIGIBLE = 1e-14  # the share at which a message is cut off
_REACH = 9.0  # standard deviations of a step
_MOST_DROP = 50.0  # of the logarithm over a panel. With the reach, it keeps Gauss' rule within `_RULE_ERROR`.
_RULE_ERROR = 2e-12
_SHORTEST = 3.0  # steps' standard deviations: the first try at a panel, unless a longer one is suggested
_MOST_TRIES = 2000  # for one message; a few for each panel that it can hold

# A message is a table with a row for each panel. The panels above 0 run on from `_MIDDLE`, and those below
# run back from it. A row holds a polynomial on [−1, 1], for the panel from its near end to its far one,
# and the length that its error suggests for the next variable's panel there.
_MIDDLE = 256
_NEAR, _FAR, _SUGGESTED = _TERMS, _TERMS + 1, _TERMS + 2


def workspace() -> tuple[Array, Array]:
    """Three messages (the last, the next, and one beyond a limit) and two rows of scratch."""
    return np.empty((3, 2 * _MIDDLE, _TERMS + 3)), np.empty((2, _POINTS))


@compiled
def _integral(
    table: Array, first: int, last: int, centre: float, sd: float, reach: float, unit: float, sums: Array
) -> float:
    """Of the message on these panels times a normal density, within `reach` of its centre, over `unit`."""
    for j in range(_POINTS):
        sums[j] = 0.0
    for k in range(first, last):
        near, far = table[k, _NEAR], table[k, _FAR]
        low, high = min(near, far) - centre, max(near, far) - centre
        if high <= -reach or low >= reach:
            continue
        start, stretch = max(low, -reach), 2 / (far - near)
        if low >= -reach and high <= reach:  # a narrow panel's length must not come from `low` and `high`
            length, place = abs(far - near), -1.0 if far > near else 1.0
        else:
            length, place = min(high, reach) - start, (centre - near + start) * stretch - 1
        rate, z_start, z_rate, weight = length * stretch, start / sd, length / sd, length / unit / sd
        for j in range(_POINTS):
            t, z = place + rate * _ROOTS[j], z_start + z_rate * _ROOTS[j]
            square, even, odd = t * t, table[k, _TERMS - 2], table[k, _TERMS - 1]
            for term in range(_TERMS - 4, -1, -2):
                even, odd = even * square + table[k, term], odd * square + table[k, term + 1]
            sums[j] += weight * _WEIGHTS[j] * fast_exp(even + t * odd - 0.5 * z * z)
    total = 0.0
    for j in range(0, _POINTS, 4):
        total += (sums[j] + sums[j + 1]) + (sums[j + 2] + sums[j + 3])
    return total


@inlined
def _log_average(table: Array, first: int, last: int, centre: float, sd: float, sums: Array) -> float:
    """Of the message, under N(centre, sd²). Before the first variable there is no message, which is 1."""
    if first == last:
        return 0.0
    low = table[first, _FAR] if first < _MIDDLE else 0.0
    high = table[last - 1, _FAR] if last > _MIDDLE else 0.0
    gap, unit = max(low - centre, centre - high, 0.0), min(high - low, 1.0)
    reach = math.sqrt(gap * gap + (_REACH * sd) ** 2)
    return math.log(_integral(table, first, last, centre, sd, reach, unit, sums) + 1e-300) + math.log(unit)


@inlined
def _suggestion(table: Array, first: int, last: int, near: float, direction: int) -> float:
    """The length for a panel from `near`, by the last message's panels; 0 beyond them."""
    row = _MIDDLE if direction > 0 else _MIDDLE - 1
    while first <= row < last and abs(table[row, _FAR]) <= abs(near):
        row += direction
    if not first <= row < last:
        return 0.0
    following = row + direction if first <= row + direction < last else row
    along = (near - table[row, _NEAR]) / (table[row, _FAR] - table[row, _NEAR])
    return (1 - along) * table[row, _SUGGESTED] + along * table[following, _SUGGESTED]


@inlined
def _fit(values: Array, panel: Array) -> float:
    """Returns the error, by the last Chebyshev terms. Going straight to powers would lose five digits."""
    for power in range(_TERMS):
        panel[power] = 0.0
    rough = 0.0
    for term in range(_TERMS):
        coefficient = 0.0
        for j in range(_TERMS):
            coefficient += _TO_SERIES[term, j] * values[j]
        for power in range(_TERMS):
            panel[power] += coefficient * _TO_POWERS[term, power]
        rough += abs(coefficient) * (1.0 if term >= _TERMS - 2 else 0.25 if term == _TERMS - 3 else 0.0)
    return rough


@compiled
def _march(
    source: Array,
    first: int,
    last: int,
    link: float,
    sd: float,
    origin: float,
    end: float,
    tilt: float,
    level: float,
    spread: float,
    enough: float,
    tolerance: float,
    target: Array,
    scratch: Array,
) -> tuple[int, float, float]:
    """Lay panels from 0 toward `end`, for the next message at origin + t times exp(−tilt·t − level).

    Returns their number, the integral under N(0, spread²), and the error, which is infinite if they ran out.
    Shares are of that integral plus `enough`; `tolerance` is for a panel's error times its share.
    """
    values, sums, direction = scratch[0], scratch[1], 1 if end > 0 else -1
    row = _MIDDLE if end > 0 else _MIDDLE - 1
    count, near, mass, moment, error, length, is_retry = 0, 0.0, 0.0, 0.0, 0.0, 0.0, False
    values[0] = _log_average(source, first, last, link * origin, sd, sums) - level
    for _ in range(_MOST_TRIES):
        beyond = (
            math.exp(values[0] - 0.5 * (near / spread) ** 2)
            * spread
            * max(abs(near), 1.0 if enough > 0 else 0.0)
        )
        if near == end or beyond < _NEGLIGIBLE * (moment / (abs(near) + 1e-320) + enough):
            return count, mass, error
        if count == _MIDDLE:
            break
        if not is_retry:
            suggested = 0.0 if origin else _suggestion(source, first, last, near, direction)
            length = max(suggested or length, _SHORTEST * sd)
            length = min(length, math.sqrt(near * near + 1.6 * _MOST_DROP * spread * spread) - abs(near))
            length = min(length, 0.8 * _MOST_DROP / abs(tilt))
        far = end if 1.05 * length >= abs(end - near) else near + direction * length
        wanted, length, highest, lowest = length, abs(far - near), values[0], values[0]
        for j in range(1, _TERMS):
            t = near + (far - near) * _NODES[j]
            values[j] = _log_average(source, first, last, link * (origin + t), sd, sums) - tilt * t - level
            highest, lowest = max(highest, values[j]), min(lowest, values[j])
        if not highest - lowest < _MOST_DROP:
            length, is_retry = length / 2, True
            continue
        rough = _fit(values, target[row])
        target[row, _NEAR], target[row, _FAR] = near, far
        own = _integral(target, row, row + 1, 0.0, spread, math.inf, 1.0, sums)
        # A panel's mean distance from 0 is at least that of its far end over the drop. Exits crowd the
        # paths into a part of the window that is as small as its size to the power −2.
        share = min(1.0, _MOST_DROP * spread * spread * own / (moment / abs(far) + own + enough + 1e-320))
        excess = rough * max(share / tolerance, 1 / _ROUGHEST) + 1e-9
        if excess > 1 and length > sd / 2:
            length, is_retry = length * max(0.85 * excess**-0.07, 0.4), True
            continue
        error, mass, moment = error + rough * share, mass + own, moment + own * abs(far)
        growth = min(0.92 * excess**-0.04, 1.0 if is_retry else 2.0, 0.9 * _MOST_DROP / (highest - lowest))
        target[row, _SUGGESTED] = length = max(length * growth, wanted if far == end else 0.0)
        count, row, near, values[0], is_retry = count + 1, row + direction, far, values[_TERMS - 1], False
    return count, mass, math.inf


@compiled
def recurse(
    link: Array,
    sd: Array,
    lower: Array,
    upper: Array,
    tilt: Array,
    tolerance: float,
    window: float,
    exits: Array,
    tables: Array,
    scratch: Array,
) -> tuple[float, float]:
    """log E[exp(−tilt·x); lower ≤ x ≤ upper], and a bound on its error. The limits must hold 0.

    With a `window` above 0, the bound is instead on the relative error of the sum of `exits`. That has a row
    for each variable, with an entry for each limit. It comes with a lower bound on 1 − P, or infinity to skip
    the limit, and leaves with the chance of a first exit there; both over exp(−limit²/2). Paths that stray
    beyond the window are dropped.
    """
    first = last = np.int64(_MIDDLE)
    log_scale, error, mass = 0.0, 0.0, 0.0
    spread = window if window else 1.0
    for i in range(len(sd)):
        source, target = tables[i % 2], tables[1 - i % 2]
        level = _log_average(source, first, last, 0.0, sd[i], scratch[1])
        log_scale += level
        new_first = new_last = first
        mass = 0.0
        for job in range(4 if window else 2):
            side = job % 2
            limit = upper[i] if side else lower[i]
            if job < 2:
                end = min(max(limit, -window), window) if window else limit
                origin, slope, width, enough, table = 0.0, tilt[i], spread, 0.0, target
            elif exits[i, side] < math.inf:
                end = math.inf if side else -math.inf
                origin, slope, width, enough, table = limit, limit, 1.0, exits[i, side], tables[2]
            else:
                exits[i, side] = 0.0
                continue
            count, own, rough = _march(
                source,
                first,
                last,
                link[i],
                sd[i],
                origin,
                end,
                slope,
                level,
                width,
                enough,
                tolerance,
                table,
                scratch,
            )
            error, mass = error + rough + _RULE_ERROR, mass + own
            if job == 0:
                new_first = _MIDDLE - count
            elif job == 1:
                new_last = _MIDDLE + count
            else:
                exits[i, side] = own * math.exp(log_scale)
        first, last = new_first, new_last
        if first == last or not error < 1:
            return math.nan, math.inf
    return log_scale + math.log(mass), error
