"""The recursion of Armitage, McPherson & Rowe (1969), on the logarithm and with panels that adapt.

The message qᵢ(y) is the chance that the variables up to i are inside, given xᵢ = y. A chain in standard units
is reversible, so the next message is a normal average of this one. Its logarithm is concave, and smooth but
for layers beside earlier limits, so a few Chebyshev panels hold it however small or uneven the steps are.

An average never enlarges a relative error. So a panel's error moves log P by at most that error times the
share of P that passes through the panel. The likeliest path has been moved to 0, and then later limits favour
a point at most in proportion to its distance from 0, which bounds the share: docs/chains.md has the argument.
"""

import math

import numpy as np
from numpy.polynomial import chebyshev, legendre

from gpexp.checks import Array
from gpexp.orthant.compiled.jit import compiled, fast_exp, inlined

_TERMS, _POINTS = 16, 48
_NODES = (1 + chebyshev.chebpts2(_TERMS)) / 2  # with both ends, where the layers are
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(2 * _NODES - 1, _TERMS - 1))
_ROOTS, _WEIGHTS = legendre.leggauss(_POINTS)
_ROOTS, _WEIGHTS = (1 + _ROOTS) / 2, _WEIGHTS / 2 / math.sqrt(2 * math.pi)

_TOLERANCE = 5e-11  # of a panel's error times its share
_ROUGHEST = 0.05  # the error of a panel with next to no share
_NEGLIGIBLE = 1e-14  # the share at which a message is cut off
_REACH = 9.0  # standard deviations of a step
_MOST_DROP = 50.0  # of the logarithm over a panel. With the reach, it keeps Gauss' rule within `_RULE_ERROR`.
_RULE_ERROR = 2e-12
_MOST_TRIES = 2000

# A message is a table with a row for each panel. The panels above 0 run on from `_MIDDLE`, and those below
# run back from it. A panel's series is in the distance from its end nearer to 0.
_MIDDLE = 256
_NEAR, _FAR, _SUGGESTED = _TERMS, _TERMS + 1, _TERMS + 2


def workspace() -> tuple[Array, Array]:
    """Three messages (the last, the next, and one beyond a limit) and two rows of scratch."""
    return np.zeros((3, 2 * _MIDDLE, _TERMS + 3)), np.zeros((2, _POINTS))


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
            later = latest = 0.0
            for term in range(_TERMS - 1, 0, -1):  # Clenshaw's rule
                later, latest = 2 * t * later + (table[k, term] - latest), later
            sums[j] += weight * _WEIGHTS[j] * fast_exp(t * later - latest + table[k, 0] - 0.5 * z * z)
    even = odd = 0.0
    for j in range(0, _POINTS, 2):
        even, odd = even + sums[j], odd + sums[j + 1]
    return even + odd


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
    target: Array,
    scratch: Array,
) -> tuple[int, float, float]:
    """Lay panels from 0 toward `end`, for the next message at origin + t times exp(−tilt·t − level).

    Returns their number, the integral under N(0, spread²), and the error, which is infinite if they ran out.
    Shares are of that integral plus `enough`.
    """
    values, sums, direction = scratch[0], scratch[1], 1 if end > 0 else -1
    row = _MIDDLE if end > 0 else _MIDDLE - 1
    count, near, mass, moment, error = 0, 0.0, 0.0, 0.0, 0.0
    length = max(source[row, _SUGGESTED] if first <= row < last else 0.0, 3 * sd)
    length = min(length, 0.8 * _MOST_DROP / abs(tilt))
    values[0] = _log_average(source, first, last, link * origin, sd, sums) - level
    for _ in range(_MOST_TRIES):
        if near == end:
            return count, mass, error
        if count == _MIDDLE:
            break
        length = min(length, math.sqrt(near * near + 1.6 * _MOST_DROP * spread * spread) - abs(near))
        far = end if 1.05 * length >= abs(end - near) else near + direction * length
        length, highest, lowest = abs(far - near), values[0], values[0]
        for j in range(1, _TERMS):
            t = near + (far - near) * _NODES[j]
            values[j] = _log_average(source, first, last, link * (origin + t), sd, sums) - tilt * t - level
            highest, lowest = max(highest, values[j]), min(lowest, values[j])
        if not highest - lowest < _MOST_DROP:
            length /= 2
            continue
        for term in range(_TERMS):
            total = 0.0
            for j in range(_TERMS):
                total += _TO_SERIES[term, j] * values[j]
            target[row, term] = total
        target[row, _NEAR], target[row, _FAR] = near, far
        own = _integral(target, row, row + 1, 0.0, spread, math.inf, 1.0, sums)
        # A panel's mean distance from 0 is at least that of its far end over the drop.
        share = min(1.0, _MOST_DROP * own / (moment / abs(far) + own + enough + 1e-320))
        rough = abs(target[row, _TERMS - 1]) + abs(target[row, _TERMS - 2]) + abs(target[row, _TERMS - 3]) / 4
        excess = rough * max(share / _TOLERANCE, 1 / _ROUGHEST) + 1e-9
        if excess > 1 and length > sd / 2:
            length *= max(0.8 * excess**-0.1, 0.3)
            continue
        error, mass, moment = error + rough * share, mass + own, moment + own * abs(far)
        target[row, _SUGGESTED] = length = max(length * min(0.9 * excess**-0.07, 2.0), min(length, sd))
        count, row, near, values[0] = count + 1, row + direction, far, values[_TERMS - 1]
        beyond = math.exp(values[0] - 0.5 * (far / spread) ** 2) * abs(far) / spread
        if beyond < _NEGLIGIBLE * (moment / abs(far) + enough):
            return count, mass, error
    return count, mass, math.inf


@compiled
def recurse(
    link: Array,
    sd: Array,
    lower: Array,
    upper: Array,
    tilt: Array,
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
                source, first, last, link[i], sd[i], origin, end, slope, level, width, enough, table, scratch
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
