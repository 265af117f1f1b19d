"""Boxes of up to three variables, by nested adaptive quadrature in log space.

Integrating the first variable out leaves a log-concave integrand. Its peak therefore lies beside the
highest node seen so far, and a rule that includes its end points cannot step over it, however sharp it is.
"""

import math

import numpy as np

from gpexp.checks import Array
from gpexp.orthant.box import Box
from gpexp.orthant.compiled.jit import compiled
from gpexp.orthant.compiled.normal import LOG_ROOT_2PI, log_mass

MOST_VARIABLES = 3
_TOLERANCE = 1e-9  # for the rule of half the order; the one used is far better on smooth integrands
_MOST_PANELS = 400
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

# A panel is a row: where it starts, as a distance from the range's start, so that narrow ranges keep their
# width; its length; the log of its highest node; and its integral and error relative to that node.
_START, _LENGTH, _PEAK, _VALUE, _ERROR = range(5)


def error(log_probability: float, parts: int) -> float:
    return parts * _TOLERANCE + 1e-13 * abs(log_probability)


def log_probability(box: Box) -> float:
    limits = np.array([box.lower, box.upper, box.width]).T.copy()
    if len(box) == 1:
        return log_mass(*limits[0])
    if len(box) == 2:
        return min(log_bivariate(limits[0], limits[1], box.correlation[0, 1]), 0.0)
    order = np.argsort([log_mass(*row) for row in limits])
    return min(_log_trivariate(limits[order], box.correlation[np.ix_(order, order)]), 0.0)


@compiled
def _complement(rho: float) -> float:
    """√(1 − ρ²), kept above 0."""
    return math.sqrt(max((1 - rho) * (1 + rho), 1e-24))


@compiled
def log_bivariate(first: Array, second: Array, rho: float) -> float:
    """Each variable is given as (lower, upper, width)."""
    if second[2] < first[2]:
        first, second = second, first
    sd = _complement(rho)

    def integrand(x: float) -> float:
        return log_mass((second[0] - rho * x) / sd, (second[1] - rho * x) / sd, second[2] / sd) - x * x / 2

    origin, panels = _begin(first, integrand(min(max(0.0, first[0]), first[1])))
    values, count, todo = np.empty(len(_NODES)), 1, 0
    while todo >= 0:
        for i in range(len(_NODES)):
            values[i] = integrand(origin + (panels[todo, _START] + panels[todo, _LENGTH] * _NODES[i]))
        count, todo = _record(panels, count, todo, values)
    return _log_total(panels[:count]) - LOG_ROOT_2PI


@compiled
def _log_trivariate(limits: Array, correlation: Array) -> float:
    a, b = correlation[0, 1], correlation[0, 2]
    partial = min(max((correlation[1, 2] - a * b) / (_complement(a) * _complement(b)), -1.0), 1.0)
    moves = np.array([1.0, 1.0, 0.0])

    def integrand(x: float) -> float:
        second, third = (
            (limits[1] - a * x * moves) / _complement(a),
            (limits[2] - b * x * moves) / _complement(b),
        )
        return log_bivariate(second, third, partial) - x * x / 2

    origin, panels = _begin(limits[0], integrand(min(max(0.0, limits[0, 0]), limits[0, 1])))
    values, count, todo = np.empty(len(_NODES)), 1, 0
    while todo >= 0:
        for i in range(len(_NODES)):
            values[i] = integrand(origin + (panels[todo, _START] + panels[todo, _LENGTH] * _NODES[i]))
        count, todo = _record(panels, count, todo, values)
    return _log_total(panels[:count]) - LOG_ROOT_2PI


@compiled
def _begin(limits: Array, any_value: float) -> tuple[float, Array]:
    """The range's start, and one panel. The integrand is under exp(−x²/2), which confines its peak."""
    reach = math.sqrt(max(-2 * any_value, 0.0)) * (1 + 1e-12) + _REACH
    low, high = max(limits[0], -reach), min(limits[1], reach)
    panels = np.empty((_MOST_PANELS, 5))
    panels[0, _START] = 0
    panels[0, _LENGTH] = limits[2] if low == limits[0] and high == limits[1] else high - low
    return low, panels


@compiled
def _record(panels: Array, count: int, done: int, values: Array) -> tuple[int, int]:
    """Take in one panel's log integrand; return the number of panels and the next to evaluate, or −1."""
    peak, value, difference = values.max(), 0.0, 0.0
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
    if not total_error > (_TOLERANCE + 1e-14 * abs(top)) * total or count == _MOST_PANELS:
        return count, -1
    panels[worst, _LENGTH] /= 2
    panels[count, _START] = panels[worst, _START] + panels[worst, _LENGTH]
    panels[count, _LENGTH], panels[count, _ERROR] = panels[worst, _LENGTH], -1
    return count + 1, worst


@compiled
def _log_total(panels: Array) -> float:
    top = panels[:, _PEAK].max()
    return top + math.log(np.sum(np.exp(panels[:, _PEAK] - top) * panels[:, _VALUE]))
