"""The nodes on which means over a weight are taken.

A grid sees only one phase of anything whose period divides its step. So nodes are scattered at random within
their strata, unless the kernel is known to fall steadily with distance. Sets of two sizes share nothing.
"""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
import scipy  # its stats are slow to import, and load on first use
from scipy.spatial import KDTree

from gpexp.checks import Array
from gpexp.distributions import Law
from gpexp.kernels.standard import RBF, Matern, RationalQuadratic
from gpexp.kernels.validity import ROUNDING
from gpexp.regression.shape import Shape, correlations
from gpexp.regression.weights import Cloud, Cuboid, Drawn, Gaussian, Nodes, Weight

Stream = Callable[[int], Nodes]  # the next so many nodes of an endless sequence

REACH = 9.0  # N(0, 1) has 2e-19 of its mass beyond
_BOX, _MOST_BOXED = 6.5, 2  # a box of so many deviations wastes too many nodes in more dimensions
_POOLS = 16  # of a sampler's draws
_POOL_VALUES, _LEAST_POOL = 2**17, 2**13  # numbers and rows in each
_PROBES = 2**15
_MANY_TURNS = 16


def falls_steadily(shape: Shape) -> bool:
    return isinstance(shape, RBF | Matern | RationalQuadratic)


def even_points(dimension: int, count: int, rng: np.random.Generator | None = None) -> Array:
    """In the unit cube; `count` is a power of 2. Without `rng`, always the same ones."""
    if dimension == 1:
        return (np.arange(count)[:, None] + (rng.uniform(1e-9, 1) if rng else 0.5)) / count
    return scipy.stats.qmc.Sobol(dimension, rng=rng or count).random(count) + 2.0**-31


def scattered_points(dimension: int, count: int, rng: np.random.Generator | None = None) -> Array:
    """The same under nested scrambling: within every stratum of every axis, a coin orders the two halves."""
    rng, strata = rng or np.random.default_rng(count), np.arange(count)[:, None]
    if dimension > 1:
        places = np.zeros((1, dimension), np.int64)
        while len(places) < count:
            coins = rng.integers(2, size=places.shape)
            places = np.stack([2 * places + coins, 2 * places + 1 - coins], axis=1).reshape(-1, dimension)
        net = scipy.stats.qmc.Sobol(dimension, scramble=False).random(count)
        strata = np.take_along_axis(places, (count * net).astype(np.int64), axis=0)
    offsets = rng.uniform(1e-9, 1 - 1e-9, strata.shape)
    offsets[1::2] = 1 - offsets[:-1:2]  # so on a line, a slope leaves no error
    return (strata + offsets) / count


def nodes_of(
    weight: Weight, count: int, rng: np.random.Generator | None = None, *, is_even: bool = False
) -> Nodes:
    """At most `count` nodes, with masses that sum to 1. Without `rng`, always the same ones."""
    if isinstance(weight, Cloud):
        if len(weight.points) <= count:
            return Nodes(weight.points, weight.masses)
        points, masses = thinned(weight.in_spatial_order, running(weight.in_spatial_order.masses), count, rng)
    elif isinstance(weight, Drawn) and not weight.law.has_scores:
        place = int(rng.integers(_POOLS)) if rng else count.bit_length() % _POOLS
        points, masses = _from_pool(weight, place, rng, count)
    else:
        unit = (even_points if is_even else scattered_points)(weight.dimension, count, rng)
        points, masses = weight.place(unit)
    return Nodes(points, masses / masses.sum())


def running(chances: Array) -> Array:
    return np.cumsum(np.r_[0, chances])


def thinned(nodes: Nodes, steps: Array, count: int, rng: np.random.Generator | None = None) -> Nodes:
    """At most `count` of them, spread along their order by `running` chances. Sums stay unbiased."""
    places = np.searchsorted(steps, steps[-1] * scattered_points(1, count, rng)[:, 0]) - 1
    chosen, repeats = np.unique(places, return_counts=True)
    expected = count * (steps[chosen + 1] - steps[chosen]) / steps[-1]
    return Nodes(nodes.points[chosen], nodes.masses[chosen] * repeats / expected)


def _from_pool(weight: Drawn, place: int, rng: np.random.Generator | None, count: int) -> Nodes:
    points, masses = thinned(*_pool(weight.law, weight.dimension, place), count, rng)
    return Nodes(weight.frame.inward(points), masses)


@lru_cache(maxsize=_POOLS)
def _pool(law: Law, dimension: int, place: int) -> tuple[Nodes, Array]:
    """Many draws in a spatial order, for `thinned`. It favours the outermost, where late errors lie."""
    count = max(_POOL_VALUES // dimension, _LEAST_POOL)
    points = law._draw(count, dimension, np.random.default_rng(place))
    scaled = (points - points.mean(axis=0)) / np.where(np.ptp(points, axis=0) > 0, points.std(axis=0), 1)
    order = KDTree(scaled, balanced_tree=False, compact_nodes=False).indices
    beyond = (np.argsort(np.argsort(-np.square(scaled[order]).sum(axis=1))) + 0.5) / count
    return Nodes(points[order], np.ones(count)), running(2 + beyond**-0.75)


@lru_cache(maxsize=32)
def turns(shape: Shape, weight: Weight) -> int:
    """How often the covariance with one point turns between rising and falling, across the weight."""
    if falls_steadily(shape) or not isinstance(weight, Gaussian | Cuboid):
        return 0
    reach = np.multiply(weight.widths, REACH if isinstance(weight, Gaussian) else 1)
    slant = np.r_[1, np.random.default_rng(0).uniform(0.5, 1, weight.dimension - 1)]
    across = (2 * scattered_points(1, _PROBES // weight.dimension) - 1) * reach * slant
    counts = []
    for values in correlations(shape, np.outer([-0.93, 0.11], weight.widths), across):
        steps = np.diff(values)
        steps = steps[np.abs(steps) > ROUNDING * np.abs(values).max()]
        counts.append(np.count_nonzero(np.diff(steps > 0)))
    return int(max(counts))


def oscillates(shape: Shape, weight: Weight) -> bool:
    return turns(shape, weight) > _MANY_TURNS


def streams(
    weight: Gaussian | Cuboid | Drawn, count: int, *, has_waves: bool = False, seed: int = 0
) -> list[Stream]:
    """Independent sequences, each of which gives unbiased means.

    Sobol's are no better than chance on a wave that they do not resolve. Kronecker's, whose steps are random
    here, average any wave out in time, and only by rare chance does one of them fall in step with it.
    """
    rngs = [np.random.default_rng([seed, place]) for place in range(count)]
    if isinstance(weight, Drawn) and not weight.law.has_scores:
        return [partial(_from_pool, weight, place, rng) for place, rng in enumerate(rngs)]
    if has_waves:
        return [_kronecker(weight, rng) for rng in rngs]
    return [
        partial(_sobol, weight, scipy.stats.qmc.Sobol(weight.dimension, rng=place)) for place in range(count)
    ]


def _sobol(weight: Gaussian | Cuboid | Drawn, net: "scipy.stats.qmc.Sobol", count: int) -> Nodes:
    return weight.place(net.random(count) + 2.0**-31)


def _kronecker(weight: Gaussian | Cuboid | Drawn, rng: np.random.Generator) -> Stream:
    start, step = rng.random((2, weight.dimension))

    def more(count: int) -> Nodes:
        nonlocal start
        unit = (start + np.arange(1, count + 1)[:, None] * step) % 1
        start = unit[-1]
        if isinstance(weight, Gaussian) and weight.dimension <= _MOST_BOXED:  # quantiles would bend the waves
            z = _BOX * (2 * unit - 1)
            return Nodes(z * weight.widths, np.exp(-0.5 * np.sum(z**2, axis=1)))
        return weight.place(np.abs(2 * unit - 1).clip(1e-12, 1 - 1e-12))  # folded, to leave no jump at a face

    return more
