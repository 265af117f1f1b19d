"""The normal's tail and quantile over whole arrays, to the digits that a lattice can use.

They have the forms of `fast_tail` and `fast_quantile`. Each stage has a loop of its own, since the processor
overlaps the turns of a short loop and not those of a long one.
"""

import math

from gpexp.checks import Array
from gpexp.numerics import normal
from gpexp.numerics.jit import fast_log, inlined, interpolant, polynomial
from gpexp.numerics.normal import _PIVOT, _R_SCALE, _R_SHIFT, fast_density

TAIL_ERROR = 1e-8  # relative; the quantile's is 1e-7
_TAIL = interpolant(lambda t: math.sqrt(2 * math.pi) * normal._tail_shape(t), -1, 1, 12)
_QUANTILE = interpolant(normal._quantile_shape, -1, 1, 18)


@inlined
def tails(limits: Array, densities: Array) -> None:
    """Turn each limit x into P(Z > x), and give the density there."""
    for p in range(len(limits)):
        densities[p] = fast_density(limits[p])
    for p in range(len(limits)):
        inverse = 1 / (min(abs(limits[p]), 40.0) + _PIVOT)
        smaller = densities[p] * inverse * polynomial(_TAIL, 1 - 2 * _PIVOT * inverse)
        limits[p] = smaller if limits[p] > 0 else 1 - smaller


@inlined
def quantiles(chances: Array, scratch: Array) -> None:
    """Turn each chance p into the x with P(Z > x) = p."""
    for p in range(len(chances)):
        scratch[p] = 6 - fast_log(max(4 * chances[p] * (1 - chances[p]), 4e-30))
    for p in range(len(chances)):
        r = math.sqrt(scratch[p])
        chances[p], scratch[p] = (1 - 2 * chances[p]) * r, _R_SCALE / r - _R_SHIFT
    for p in range(len(chances)):
        chances[p] *= polynomial(_QUANTILE, scratch[p])
