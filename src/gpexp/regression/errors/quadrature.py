"""The posterior variance integrated node by node: for any kernel, and stable at any noise."""

import math

import numpy as np
import scipy  # its stats are slow to import, and load on first use

from gpexp.checks import Array
from gpexp.kernels.standard import Stationary
from gpexp.regression.errors import line, sampled
from gpexp.regression.errors.posterior import Integral, NestedPosterior, remaining
from gpexp.regression.nodes import REACH, nodes_of, oscillates
from gpexp.regression.shape import relative_variances
from gpexp.regression.weights import Cloud, Cuboid, Drawn, Gaussian, Nodes

_NODES_AT_ONCE = 512  # enough for BLAS to run at full speed

_FEW_POINTS = 256  # up to here a node costs too little to be worth saving
_FEW_PANELS = 16  # whose nodes are fewer than a large design's points


def summed_variance(posterior: NestedPosterior, nodes: Nodes) -> Array:
    """Σ mass × posterior variance, after each number of points."""
    total = np.zeros(len(posterior.X))
    for start in range(0, len(nodes.points), _NODES_AT_ONCE):
        part = slice(start, start + _NODES_AT_ONCE)
        total += posterior.mean_variance(nodes.points[part], nodes.masses[part])
    return total


def by_points(posterior: NestedPosterior, weight: Cloud, tolerance: float) -> Integral:
    value = summed_variance(posterior, Nodes(weight.points, weight.masses))
    return Integral(value, posterior.rounding_error(value))


def by_few_nodes(posterior: NestedPosterior, weight: Gaussian | Cuboid, tolerance: float) -> Integral:
    """On a line, two Gauss–Legendre rules that ignore the training points: enough if the kernel is smooth.

    A kink shows as a difference between them at some size, so all sizes are given the worst.
    """
    n = len(posterior.X)
    is_narrow = line.reach(weight) > 300  # lengthscales: a dip could lie between nodes
    if n <= _FEW_POINTS or is_narrow or line.panel_count(posterior.kernel, weight) > _FEW_PANELS:
        return Integral(np.ones(n), np.full(n, np.inf))
    rules = (line.gauss_nodes(weight, panels) for panels in (_FEW_PANELS, line.unrelated(_FEW_PANELS)))
    values = [summed_variance(posterior, nodes) for nodes in rules]
    value, change = values[1], Integral(values[1], np.abs(values[1] - values[0])).relative_error
    error = 2 * change * np.abs(value) + _beyond_reach(posterior, weight)
    return Integral(value, error + posterior.rounding_error(value))


def _beyond_reach(posterior: NestedPosterior, weight: Gaussian | Cuboid) -> float:
    """What a line's tails may hold, if the kernel's variance grows nearly as fast as p(x) falls."""
    if isinstance(weight, Cuboid) or isinstance(posterior.kernel, Stationary):
        return 0.0
    ends = REACH * weight.widths[0] * np.array([[-1.0], [1.0]])
    return float(relative_variances(posterior.kernel, ends).sum()) * math.exp(-0.5 * REACH**2)


def by_panels(posterior: NestedPosterior, weight: Gaussian | Cuboid, tolerance: float) -> Integral:
    """Adaptive Gauss–Kronrod on a line, split at the training points, where the variance has kinks."""
    waves = line.even_edges(weight, line.panel_count(posterior.kernel, weight))
    panels, rule = line.refined(weight, line.edges_at(weight, posterior.X[:, 0]), waves)
    # No m points can bring the variance below σ²/(σ² + m).
    least_share = posterior.noise / (posterior.noise + posterior.sizes) / len(panels)

    def allowed(part: Array, mass: Array) -> Array:
        return 0.5 * tolerance * (part + least_share) + mass * posterior.rounding_error(part / mass)

    value, error = line.integrate(
        lambda x: posterior.variances(x[:, None]), weight, panels, allowed, rule=rule
    )
    return Integral(value, error + _beyond_reach(posterior, weight) + posterior.rounding_error(value))


def by_sobol_points(
    posterior: NestedPosterior, weight: Gaussian | Cuboid | Drawn, tolerance: float
) -> Integral:
    """Or the other `streams`; doubled until four standard errors are within the tolerance."""

    def summed(nodes: Nodes) -> Array:
        points, masses = nodes
        priors = relative_variances(posterior.kernel, points)
        return remaining(masses @ posterior.variance_gains(points), masses @ priors)

    has_waves = oscillates(posterior.kernel, weight)
    value, error = sampled.integrate(
        summed, weight, posterior.X, tolerance, _NODES_AT_ONCE, has_waves=has_waves
    )
    return Integral(value, error + posterior.rounding_error(value))


def by_few_sobol_points(posterior: NestedPosterior, weight: Gaussian | Cuboid, tolerance: float) -> Integral:
    """The same for a large design, where nodes are dear.

    It starts on fewer, takes single precision if a trial shows no harm, and removes by regression what the
    radius explains. One choice serves all sizes, so that the curve stays smooth.
    """
    n, dimension = posterior.X.shape
    if n <= _FEW_POINTS or oscillates(posterior.kernel, weight):
        return by_sobol_points(posterior, weight, tolerance)
    harm = _harm_of_single_precision(posterior, weight)
    gains_at, harm = (posterior.rough_gains, harm) if harm < tolerance / 20 else (posterior.variance_gains, 0)
    nets = [scipy.stats.qmc.Sobol(dimension, rng=replicate) for replicate in range(sampled.REPLICATES)]
    count = weight.controls(np.full((1, dimension), 0.5)).size
    sums, totals = np.zeros((sampled.REPLICATES, n)), np.zeros((sampled.REPLICATES, count))
    products, moments = np.zeros((count, count)), np.zeros((count, n))
    wanted = _NODES_AT_ONCE // 2
    while True:
        for replicate, net in enumerate(nets):
            while (more := min(wanted - net.num_generated, _NODES_AT_ONCE)) > 0:
                points, masses = weight.place(unit := net.random(more) + 2.0**-31)
                controls = masses[:, None] * weight.controls(unit)
                rows = np.vstack([masses, masses * controls.T])
                found = remaining(
                    rows @ gains_at(points), rows @ relative_variances(posterior.kernel, points)
                )
                sums[replicate] += found[0]
                totals[replicate] += controls.sum(axis=0)
                moments += found[1:]
                products += controls.T @ controls
        explained = totals[:, 1:] @ np.linalg.solve(products, moments)[1:]
        candidates = (sampled.pooled(each / totals[:, :1]) for each in (sums, sums - explained))
        value, error = min(candidates, key=lambda candidate: candidate.relative_error)
        if (error <= (tolerance - harm) * value).all() or wanted >= sampled.MOST_NODES:
            return Integral(value, error + harm * value + posterior.rounding_error(value))
        wanted *= 2


def _harm_of_single_precision(posterior: NestedPosterior, weight: Gaussian | Cuboid) -> float:
    """The largest relative error at any size, on a few nodes and with no credit for errors that cancel."""
    points, masses = nodes_of(weight, 64)
    exact = posterior.variances(points)
    with np.errstate(all="ignore"):
        rough = remaining(posterior.rough_gains(points), relative_variances(posterior.kernel, points))
    return Integral(masses @ exact, masses @ np.abs(rough - exact)).relative_error
