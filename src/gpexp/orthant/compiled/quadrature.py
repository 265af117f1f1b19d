"""Integrals over two or three normal variables, by nested adaptive quadrature in log space.

Integrating the first variable out leaves a log-concave integrand. Its peak therefore lies beside the
highest node seen so far, and a rule that includes its end points cannot step over it, however sharp it is.
"""

import math

import numpy as np

from gpexp.checks import Array
from gpexp.numerics.jit import compiled
from gpexp.numerics.normal import LOG_ROOT_2PI, log_mass

Line = tuple[float, float]  # its value at 0, and its slope

TOLERANCE = 1e-9  # for the rule of half the order; the one used is far better on smooth integrands
_MOST_PANELS = 400  # only an integrand that is all rounding needs so many
_NEGLIGIBLE = 45.0  # below the peak of the log integrand
_REACH = 8.0  # the integrand falls at least as fast as a standard normal does from its peak


def _clenshaw_curtis(intervals: int) -> tuple[Array, Array]:
    """Nodes and weights on [0, 1]."""
    angles, degrees = np.linspace(np.pi, 0, intervals + 1), np.arange(intervals + 1)
    integrals = np.zeros(intervals + 1)
    integrals[::2] = 1 / (1 - degrees[::2] ** 2)
    return (1 + np.cos(angles)) / 2, np.linalg.solve(np.cos(np.outer(degrees, angles)), integrals)


_NODES, _WEIGHTS = _clenshaw_curtis(32)
_DIFFERENCES = _WEIGHTS.copy()
_DIFFERENCES[::2] -= _clenshaw_curtis(16)[1]

# A panel is a row: where it starts; its length, which a narrow range's ends would round away; the log of its
# highest node; and its integral and error relative to that node.
_START, _LENGTH, _PEAK, _VALUE, _ERROR = range(5)


@compiled
def residual_sd(rho: float) -> float:
    """√(1 − ρ²), kept above 0."""
    return math.sqrt(max((1 - rho) * (1 + rho), 1e-24))


@compiled
def log_strip(span: Array, floor: Line, ceiling: Line, gap: Line) -> float:
    """log P(x in `span`, floor(x) ≤ y ≤ ceiling(x)), for independent standard normals x and y.

    `span` is (lower, upper, width). `gap` is the ceiling less the floor, and is positive within the span.
    """

    def integrand(x: float) -> float:
        height = gap[0] + gap[1] * x
        if not height > 0:
            return -math.inf
        return log_mass(floor[0] + floor[1] * x, ceiling[0] + ceiling[1] * x, height) - x * x / 2

    panels = _begin(span, integrand(_inner_point(span)))
    values, count, todo = np.empty(len(_NODES)), 1, 0
    while todo >= 0:
        for i in range(len(_NODES)):
            values[i] = integrand(panels[todo, _START] + panels[todo, _LENGTH] * _NODES[i])
        count, todo = _record(panels, count, todo, values)
    return _log_total(panels[:count]) - LOG_ROOT_2PI


@compiled
def log_bivariate(first: Array, second: Array, rho: float) -> float:
    """Each variable is given as (lower, upper, width)."""
    if second[2] < first[2]:
        first, second = second, first
    sd = residual_sd(rho)
    return log_strip(first, (second[0] / sd, -rho / sd), (second[1] / sd, -rho / sd), (second[2] / sd, 0.0))


@compiled
def log_trivariate(limits: Array, correlation: Array) -> float:
    """Each variable is a row of `limits`, (lower, upper, width)."""
    a, b = correlation[0, 1], correlation[0, 2]
    partial = min(max((correlation[1, 2] - a * b) / (residual_sd(a) * residual_sd(b)), -1.0), 1.0)
    moves = np.array([1.0, 1.0, 0.0])

    def integrand(x: float) -> float:
        second, third = (
            (limits[1] - a * x * moves) / residual_sd(a),
            (limits[2] - b * x * moves) / residual_sd(b),
        )
        return log_bivariate(second, third, partial) - x * x / 2

    panels = _begin(limits[0], integrand(_inner_point(limits[0])))
    values, count, todo = np.empty(len(_NODES)), 1, 0
    while todo >= 0:
        for i in range(len(_NODES)):
            values[i] = integrand(panels[todo, _START] + panels[todo, _LENGTH] * _NODES[i])
        count, todo = _record(panels, count, todo, values)
    return _log_total(panels[:count]) - LOG_ROOT_2PI


@compiled
def _inner_point(span: Array) -> float:
    """Near 0, but clear of the ends, where the integrand may vanish."""
    margin = min(span[2] / 2, 0.1 + 1e-9 * min(abs(span[0]), abs(span[1]), 1e200))
    return min(max(0.0, span[0] + margin), span[1] - margin)


@compiled
def _begin(span: Array, any_value: float) -> Array:
    """Room for the panels, and the first. The integrand is under exp(−x²/2), which confines its peak."""
    reach = math.sqrt(min(max(-2 * any_value, 0.0), 1e300)) * (1 + 1e-12) + _REACH
    low, high = max(span[0], -reach), min(span[1], reach)
    panels = np.empty((_MOST_PANELS, 5))
    panels[0, _START] = low
    panels[0, _LENGTH] = span[2] if low == span[0] and high == span[1] else high - low
    return panels


@compiled
def _trim(panel: Array, values: Array) -> bool:
    """Cut the only panel down to where the integrand counts, if that saves half of it.

    Until the peak is resolved the nodes' values say nothing of the integral, nor of its error.
    """
    peak = values.max()
    kept = np.flatnonzero(values >= peak - _NEGLIGIBLE - 1e-13 * abs(peak))
    first, last = _NODES[max(kept[0] - 1, 0)], _NODES[min(kept[-1] + 1, len(_NODES) - 1)]
    if last - first > 0.5:
        return False
    panel[_START] += first * panel[_LENGTH]
    panel[_LENGTH] *= last - first
    return True


@compiled
def _record(panels: Array, count: int, done: int, values: Array) -> tuple[int, int]:
    """Take in one panel's log integrand; return the number of panels and the next to evaluate, or −1."""
    peak, value, difference = max(values.max(), -1e308), 0.0, 0.0
    if count == 1 and peak > -1e308 and _trim(panels[0], values):
        return 1, 0
    for i in range(len(values)):
        scaled = math.exp(values[i] - peak)
        value, difference = value + _WEIGHTS[i] * scaled, difference + _DIFFERENCES[i] * scaled
    length = panels[done, _LENGTH]
    panels[done, _PEAK], panels[done, _VALUE], panels[done, _ERROR] = (
        peak,
        length * value,
        length * abs(difference),
    )
    if panels[count - 1, _ERROR] < 0:  # the other half of the last split
        return count, count - 1

    top, total, total_error, worst, worst_error = panels[:count, _PEAK].max(), 0.0, 0.0, 0, 0.0
    for k in range(count):
        scale = math.exp(panels[k, _PEAK] - top)
        total, total_error = total + scale * panels[k, _VALUE], total_error + scale * panels[k, _ERROR]
        if scale * panels[k, _ERROR] > worst_error:
            worst, worst_error = k, scale * panels[k, _ERROR]
    if not total_error > (TOLERANCE + 1e-14 * abs(top)) * total or count == _MOST_PANELS:
        return count, -1
    panels[worst, _LENGTH] /= 2
    panels[count, _START] = panels[worst, _START] + panels[worst, _LENGTH]
    panels[count, _LENGTH], panels[count, _ERROR] = panels[worst, _LENGTH], -1
    return count + 1, worst


@compiled
def _log_total(panels: Array) -> float:
    top = panels[:, _PEAK].max()
    return top + math.log(np.sum(np.exp(panels[:, _PEAK] - top) * panels[:, _VALUE]))
