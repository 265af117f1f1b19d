"""The posterior variance integrated node by node: for any kernel, and stable at any noise."""

import math

import numpy as np
from scipy.stats import qmc

from gpexp.checks import Array
from gpexp.kernels import Stationary, relative_variances
from gpexp.regression.errors.posterior import Integral, NestedPosterior, remaining
from gpexp.regression.weights import Cloud, Cuboid, Gaussian, Nodes

_NODES_AT_ONCE = 512

# The five-point Kronrod rule on [0, 1], and its difference from the two-point Gauss rule inside it.
_NODES = (1 + np.array([-math.sqrt(6 / 7), -math.sqrt(1 / 3), 0, math.sqrt(1 / 3), math.sqrt(6 / 7)])) / 2
_KRONROD = np.array([98, 243, 308, 243, 98]) / 990
_RULES = np.array([_KRONROD, _KRONROD - [0, 0.5, 0, 0.5, 0]])
_REACH = 9.0  # N(0, 1) has 2e-19 of its mass beyond
_MOST_HALVINGS = 24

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
    x, reach = posterior.X[:, 0], weight.widths[0] * (_REACH if isinstance(weight, Gaussian) else 1)
    edges = np.unique(np.concatenate([x[np.abs(x) < reach], np.linspace(-reach, reach, 73)]))
    # A panel many lengthscales wide could hide the dip around a training point between its nodes.
    # A general kernel may have wider dips too.
    is_stationary = isinstance(posterior.kernel, Stationary)
    for distance in (4, 16) if is_stationary else 4.0 ** np.arange(1, 20):
        wide = np.diff(edges) > 3 * distance
        edges = np.unique(np.concatenate([edges, edges[:-1][wide] + distance, edges[1:][wide] - distance]))
    panels = np.column_stack([edges[:-1], edges[1:]])
    # No m points can bring the variance below σ²/(σ² + m).
    least_share = posterior.noise / (posterior.noise + posterior.sizes) / len(panels)

    value, error = np.zeros((2, len(x)))
    for halvings in range(_MOST_HALVINGS + 1):
        unsettled = []
        for batch in np.array_split(panels, 1 + len(panels) * len(_NODES) // _NODES_AT_ONCE):
            part, change, mass = _integrate_panels(posterior, weight, batch)
            allowed = 0.5 * tolerance * (part + least_share) + mass * posterior.rounding_error(part / mass)
            settled = (change <= allowed).all(axis=1) | (halvings == _MOST_HALVINGS)
            value += part[settled].sum(axis=0)
            error += change[settled].sum(axis=0)
            unsettled.append(batch[~settled])
        low, high = np.concatenate(unsettled).T
        if not low.size:
            break
        middle = (low + high) / 2
        panels = np.column_stack([np.r_[low, middle], np.r_[middle, high]])
    if isinstance(weight, Gaussian) and not is_stationary:  # its variance may grow as fast as p(x) falls
        ends = relative_variances(posterior.kernel, np.array([[-reach], [reach]]))
        error += ends.sum() * math.exp(-0.5 * _REACH**2)
    return Integral(value, error + posterior.rounding_error(value))


def _integrate_panels(
    posterior: NestedPosterior, weight: Gaussian | Cuboid, panels: Array
) -> tuple[Array, Array, Array]:
    """For each panel (rows) and size: the integral, its error, and the panel's probability."""
    width = np.diff(panels)
    nodes = panels[:, :1] + width * _NODES
    z = nodes / weight.widths[0]
    density = np.exp(-0.5 * z**2) / math.sqrt(2 * math.pi) if isinstance(weight, Gaussian) else 0.5
    weights = _RULES * (width / weight.widths[0] * density)[:, None, :]
    variance = posterior.variances(nodes.reshape(-1, 1))
    sums = weights @ variance.reshape(*nodes.shape, -1)
    return sums[:, 0], np.abs(sums[:, 1]), weights[:, 0].sum(axis=1, keepdims=True)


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
