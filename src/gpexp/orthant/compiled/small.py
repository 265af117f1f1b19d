"""The exact probabilities of boxes of up to three variables, many at a time."""

import math

import numpy as np

from gpexp.checks import Array
from gpexp.numerics.jit import compiled
from gpexp.numerics.normal import log_mass
from gpexp.orthant.compiled.quadrature import TOLERANCE, log_bivariate, log_trivariate

_LEAST_DETERMINANT = 1e-4  # below it the path ends in a bend that the first two rules could both step over
_MOST_CANCELLED = 1e3  # the sum of the terms' sizes over their sum; rounding grows by as much
_LEAST_SUM = 1e-280  # beside it, terms that underflow do not count

# Gauss–Legendre rules on [0, 1], end to end, each twice as long as the last.
_ORDERS = (12, 24, 48, 96)
_ROOTS, _WEIGHTS = np.concatenate([np.polynomial.legendre.leggauss(order) for order in _ORDERS], axis=1)
_NODES = (1 + _ROOTS) / 2


@compiled
def log_insides(correlations: Array, limits: Array) -> Array:
    """`limits` is boxes × variables × (lower, upper, width)."""
    logs = np.zeros(len(limits))
    for box in range(len(limits)):
        own, correlation = limits[box], correlations[box]
        if len(own) and not own[:, 2].min() > 0:
            logs[box] = -math.inf
        elif len(own) == 1:
            logs[box] = log_mass(own[0, 0], own[0, 1], own[0, 2])
        elif len(own):
            logs[box] = min(_log_of_few(own, correlation), 0.0)
    return logs


@compiled
def _log_of_few(limits: Array, correlation: Array) -> float:
    """One integral where that is accurate, and otherwise the nested ones, which take far longer.

    The one integral follows P as the correlations grow from 0 to their values (Plackett 1954). Their share
    is 1 − u², which crowds the nodes toward the end where the matrix is nearest to singular.
    """
    masses = np.array([log_mass(row[0], row[1], row[2]) for row in limits])
    a = correlation[0, 1]
    b, c = (correlation[0, 2], correlation[1, 2]) if len(limits) == 3 else (0.0, 0.0)
    if 1 + 2 * a * b * c - a * a - b * b - c * c > _LEAST_DETERMINANT:
        start, previous = 0, math.inf
        for order in _ORDERS:
            total = size = math.exp(masses.sum())
            for node in range(start, start + order):
                u = _NODES[node]
                slope, slope_size = _slope(limits, correlation, 1 - u * u)
                total, size = total + _WEIGHTS[node] * u * slope, size + _WEIGHTS[node] * u * slope_size
            if not total > max(size / _MOST_CANCELLED, _LEAST_SUM):
                break
            if abs(total - previous) < TOLERANCE * total:
                return math.log(total)
            start, previous = start + order, total
    if len(limits) == 2:
        return log_bivariate(limits[0], limits[1], a)
    first = masses.argmin()  # the outer integral is then the shortest
    turned = (np.arange(3) + first) % 3
    return log_trivariate(limits[turned], correlation[turned][:, turned].copy())


@compiled
def _slope(limits: Array, correlation: Array, share: float) -> tuple[float, float]:
    """The derivative of P by that share of the correlations, and the sum of the sizes of its terms."""
    total = size = 0.0
    has_third = len(limits) == 3
    for i in range(3 if has_third else 1):
        j, k = (i + 1) % 3, (i + 2) % 3
        rho = share * correlation[i, j]
        with_i, with_j = (share * correlation[i, k], share * correlation[j, k]) if has_third else (0.0, 0.0)
        rest = (1 - rho) * (1 + rho)
        on_i, on_j = (with_i - rho * with_j) / rest, (with_j - rho * with_i) / rest
        sd = math.sqrt(1 - on_i * with_i - on_j * with_j)
        scale = correlation[i, j] / (2 * math.pi * math.sqrt(rest))
        for corner in range(4):
            x, y = limits[i, corner // 2], limits[j, corner % 2]
            if math.isfinite(x + y):
                log_term, mean = -((x - rho * y) ** 2 / rest + y * y) / 2, on_i * x + on_j * y
                if has_third:
                    log_term += log_mass(
                        (limits[k, 0] - mean) / sd, (limits[k, 1] - mean) / sd, limits[k, 2] / sd
                    )
                term = scale * math.exp(log_term)
                total, size = total + (term if corner % 3 == 0 else -term), size + abs(term)
    return total, size
