"""The posterior variance integrated node by node: for any kernel, and stable at any noise."""

import math

import numpy as np
from scipy.stats import qmc

from gpexp.checks import Array
from gpexp.kernels import Stationary, relative_variances
from gpexp.regression.errors import line
from gpexp.regression.errors.posterior import Integral, NestedPosterior, remaining
from gpexp.regression.weights import Cloud, Cuboid, Gaussian, Nodes

_NODES_AT_ONCE = 512

_REPLICATES = 16
_MOST_NODES = 2**15  # a replicate


def summed_variance(posterior: NestedPosterior, nodes: Nodes) -> Array:
    """Σ mass × posterior variance, after each number of points."""
    total = np.zeros(len(posterior.X))
    for start in range(0, len(nodes.points), _NODES_AT_ONCE):
        part = slice(start, start + _NODES_AT_ONCE)
        total += nodes.masses[part] @ posterior.variances(nodes.points[part])
    return total


def by_points(posterior: NestedPosterior, weight: Cloud, tolerance: float) -> Integral:
    value = summed_variance(posterior, Nodes(weight.points, weight.masses))
    return Integral(value, posterior.rounding_error(value))


def by_panels(posterior: NestedPosterior, weight: Gaussian | Cuboid, tolerance: float) -> Integral:
    """Adaptive Gauss–Kronrod on a line, split at the training points, where the variance has kinks."""
    edges = line.edges_at(weight, posterior.X[:, 0])
    panels = np.column_stack([edges[:-1], edges[1:]])
    # No m points can bring the variance below σ²/(σ² + m).
    least_share = posterior.noise / (posterior.noise + posterior.sizes) / len(panels)

    def allowed(part: Array, mass: Array) -> Array:
        return 0.5 * tolerance * (part + least_share) + mass * posterior.rounding_error(part / mass)

    value, error = line.integrate(lambda x: posterior.variances(x[:, None]), weight, panels, allowed)
    # The variance of a general kernel may grow as fast as p(x) falls.
    if isinstance(weight, Gaussian) and not isinstance(posterior.kernel, Stationary):
        ends = relative_variances(posterior.kernel, edges[[0, -1], None])
        error += ends.sum() * math.exp(-0.5 * line.REACH**2)
    return Integral(value, error + posterior.rounding_error(value))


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
        estimates = remaining(gain / mass[:, None], prior / mass)
        value = estimates.mean(axis=0)
        error = 4 * estimates.std(axis=0, ddof=1) / math.sqrt(_REPLICATES)
        if (error <= tolerance * value).all() or batches * _NODES_AT_ONCE >= _MOST_NODES:
            return Integral(value, error + posterior.rounding_error(value))
        batches *= 2
