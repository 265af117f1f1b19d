"""The posterior variance integrated node by node: for any kernel, and stable at any noise."""

import math

import numpy as np
from scipy.stats import qmc

from gpexp.checks import Array
from gpexp.kernels import Stationary, relative_variances
from gpexp.regression.errors import line
from gpexp.regression.errors.posterior import Integral, NestedPosterior, remaining
from gpexp.regression.weights import Cloud, Cuboid, Gaussian, Nodes, nodes_of

_NODES_AT_ONCE = 512

_FEW_POINTS = 256  # up to here a node costs too little to be worth saving
_SMOOTH_RULE = np.polynomial.legendre.leggauss(16)

_REPLICATES = 16
_MOST_NODES = 2**15  # a replicate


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
    n, is_normal = len(posterior.X), isinstance(weight, Gaussian)
    reach, (roots, shares) = line.REACH if is_normal else 1, _SMOOTH_RULE
    if n <= _FEW_POINTS or reach * weight.widths[0] > 300:  # lengthscales: a dip could lie between nodes
        return Integral(np.ones(n), np.full(n, np.inf))
    values = []
    for panels in (16, 27):
        z = reach * ((2 * np.arange(panels)[:, None] + 1 + roots).ravel() / panels - 1)
        masses = np.tile(shares, panels) * (np.exp(-0.5 * z**2) if is_normal else 1)
        values.append(summed_variance(posterior, Nodes(weight.widths[0] * z[:, None], masses / masses.sum())))
    value, change = values[1], Integral(values[1], np.abs(values[1] - values[0])).relative_error
    error = 2 * change * np.abs(value) + _beyond_reach(posterior, weight)
    return Integral(value, error + posterior.rounding_error(value))


def _beyond_reach(posterior: NestedPosterior, weight: Gaussian | Cuboid) -> float:
    """What a line's tails may hold, if the kernel's variance grows nearly as fast as p(x) falls."""
    if isinstance(weight, Cuboid) or isinstance(posterior.kernel, Stationary):
        return 0.0
    ends = line.REACH * weight.widths[0] * np.array([[-1.0], [1.0]])
    return float(relative_variances(posterior.kernel, ends).sum()) * math.exp(-0.5 * line.REACH**2)


def by_panels(posterior: NestedPosterior, weight: Gaussian | Cuboid, tolerance: float) -> Integral:
    """Adaptive Gauss–Kronrod on a line, split at the training points, where the variance has kinks."""
    edges = line.edges_at(weight, posterior.X[:, 0])
    panels = np.column_stack([edges[:-1], edges[1:]])
    # No m points can bring the variance below σ²/(σ² + m).
    least_share = posterior.noise / (posterior.noise + posterior.sizes) / len(panels)

    def allowed(part: Array, mass: Array) -> Array:
        return 0.5 * tolerance * (part + least_share) + mass * posterior.rounding_error(part / mass)

    value, error = line.integrate(lambda x: posterior.variances(x[:, None]), weight, panels, allowed)
    return Integral(value, error + _beyond_reach(posterior, weight) + posterior.rounding_error(value))


def by_sobol_points(posterior: NestedPosterior, weight: Gaussian | Cuboid, tolerance: float) -> Integral:
    """Randomised quasi-Monte Carlo, doubled until four standard errors are within the tolerance."""
    n, dimension = posterior.X.shape
    nets = [qmc.Sobol(dimension, rng=replicate) for replicate in range(_REPLICATES)]
    gain, (mass, prior) = np.zeros((_REPLICATES, n)), np.zeros((2, _REPLICATES))
    batches = 1
    while True:
        for replicate, net in enumerate(nets):
            while net.num_generated < batches * _NODES_AT_ONCE:
                points, masses = weight.place(net.random(_NODES_AT_ONCE) + 2.0**-31)
                gain[replicate] += masses @ posterior.variance_gains(points)
                mass[replicate] += masses.sum()
                prior[replicate] += (masses * relative_variances(posterior.kernel, points)).sum()
        value, error = _pooled(remaining(gain / mass[:, None], prior / mass))
        if (error <= tolerance * value).all() or batches * _NODES_AT_ONCE >= _MOST_NODES:
            return Integral(value, error + posterior.rounding_error(value))
        batches *= 2


def _pooled(estimates: Array) -> Integral:
    return Integral(estimates.mean(axis=0), 4 * estimates.std(axis=0, ddof=1) / math.sqrt(_REPLICATES))


def by_few_sobol_points(posterior: NestedPosterior, weight: Gaussian | Cuboid, tolerance: float) -> Integral:
    """The same for a large design, where nodes are dear.

    It starts on fewer, takes single precision if a trial shows no harm, and removes by regression what the
    radius explains. One choice serves all sizes, so that the curve stays smooth.
    """
    n, dimension = posterior.X.shape
    if n <= _FEW_POINTS:
        return by_sobol_points(posterior, weight, tolerance)
    harm = _harm_of_single_precision(posterior, weight)
    gains_at, harm = (posterior.rough_gains, harm) if harm < tolerance / 20 else (posterior.variance_gains, 0)
    nets = [qmc.Sobol(dimension, rng=replicate) for replicate in range(_REPLICATES)]
    count = weight.controls(np.full((1, dimension), 0.5)).size
    sums, totals = np.zeros((_REPLICATES, n)), np.zeros((_REPLICATES, count))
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
        candidates = (_pooled(each / totals[:, :1]) for each in (sums, sums - explained))
        value, error = min(candidates, key=lambda candidate: candidate.relative_error)
        if (error <= (tolerance - harm) * value).all() or wanted >= _MOST_NODES:
            return Integral(value, error + harm * value + posterior.rounding_error(value))
        wanted *= 2


def _harm_of_single_precision(posterior: NestedPosterior, weight: Gaussian | Cuboid) -> float:
    """The largest relative error at any size, on a few nodes and with no credit for errors that cancel."""
    points, masses = nodes_of(weight, 64)
    exact = posterior.variances(points)
    with np.errstate(all="ignore"):
        rough = remaining(posterior.rough_gains(points), relative_variances(posterior.kernel, points))
    return Integral(masses @ exact, masses @ np.abs(rough - exact)).relative_error
