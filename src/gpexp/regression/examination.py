"""Kernels of which only k(X, Y) is known: tried where they will be used, and put in standard form."""

from dataclasses import replace

import numpy as np

from gpexp.checks import EPSILON, Array
from gpexp.distributions import Empirical, Law
from gpexp.input_names import Names, PointSet
from gpexp.kernels.adapters import Adapter, row_labels
from gpexp.kernels.algebra import Kernel, leaves
from gpexp.kernels.validity import ROUNDING, require_covariances, require_finite
from gpexp.regression.nodes import nodes_of
from gpexp.regression.shape import General
from gpexp.regression.weights import Cloud, Symmetric, standardise

_PROBES = 96  # from each argument: as many as a check of a millisecond takes
_NODES = 1024  # for the mean variance, which only sets a unit


def examined(
    kernel: Kernel, inputs: Law, parts: list[PointSet | Law], names: Names, dimension: int
) -> tuple[General, float | None]:
    """The kernel, if it is a covariance at these places, and the variance of any white noise in it."""
    row_labels(kernel)
    probes = np.vstack([_probes(part, names, dimension) for part in parts])
    matrix = require_finite(kernel, kernel._between(probes, probes, names), probes, probes)
    what, units = f"the kernel {kernel!r}", np.sqrt(np.abs(matrix.diagonal()))
    slack = 10 * ROUNDING * np.outer(units, units)
    some = slice(None, len(probes) // 2, -3) if len(probes) > 2 else slice(1)
    if (np.abs(kernel._between(probes[some], probes, names) - matrix[some]) > slack[some]).any():
        raise ValueError(
            f"{what} gives two points a covariance that depends on the other points in the call, or on "
            "chance; fix any bandwidth or scaling beforehand, and give any jitter as noise_variance"
        )
    require_covariances(what, matrix, " on these inputs")

    frame, weight = standardise(inputs, np.ones(dimension), is_exact=True)
    points, masses = (weight.points, weight.masses) if isinstance(weight, Cloud) else nodes_of(weight, _NODES)
    variances = General(kernel, names, 1.0, None, frame=frame)._relative_variances(points)
    if not (mean := float(masses @ variances)) > 0:
        raise ValueError(f"{what} has no variance at any test input, so there is nothing to learn")
    is_known = isinstance(weight, Cloud) or np.ptp(variances) <= ROUNDING * mean
    precisions = [
        leaf._precision_at(probes[:2], names) for leaf in leaves(kernel) if isinstance(leaf, Adapter)
    ]
    greatest = float(variances.max() / mean) if is_known else None
    general = General(kernel, names, mean, greatest, precision=max(precisions, default=EPSILON))
    if dimension == 1 and isinstance(weight, Symmetric):
        general = replace(general, lengthscale=_narrowest(general, frame.centre.item(), weight.widths[0]))
    return general, _white_noise(kernel, probes, names, matrix)


def _probes(part: PointSet | Law, names: Names, dimension: int) -> Array:
    """Some of these points; or points of this law, scattered and in clusters of several sizes."""
    rng = np.random.default_rng(0)
    if isinstance(part, PointSet | Empirical):
        rows = PointSet(part.rows, part.names).ordered_as(names)
        return rows[rng.permutation(len(rows))[:_PROBES]]
    if not part.has_scores:
        return part._ordered_as(names)._draw(_PROBES, dimension, rng)
    spreads = np.repeat([1, 1, 1, 0.1, 0.01, 0.001], _PROBES // 6)[:, None]
    return part._ordered_as(names).transform(0.3 + spreads * rng.standard_normal((len(spreads), dimension)))


def _white_noise(kernel: Kernel, probes: Array, names: Names, matrix: Array) -> float | None:
    """What k(X) has on its diagonal beyond k(X, X), which is how scikit-learn's kernels state noise."""
    if not any(isinstance(leaf, Adapter) for leaf in leaves(kernel)):
        return None
    excess, units = kernel._between(probes, None, names) - matrix, np.sqrt(np.abs(matrix.diagonal()))
    slack = ROUNDING * np.outer(units, units)
    if (np.abs(excess) <= slack).all():
        return None
    noise = float(excess.diagonal()[units.argmin()])
    if not noise > 0 or (np.abs(excess - noise * np.eye(len(probes))) > slack + 1e-9 * noise).any():
        raise ValueError(
            f"the kernel {kernel!r} gives other covariances for k(X) than for k(X, X). They may differ only "
            "by white noise, of one positive variance at all points"
        )
    return float(f"{noise:.10g}")


def _narrowest(kernel: General, centre: float, width: float) -> float:
    """A power of 2: the least distance at which the variance of a difference stops growing.

    Quadrature expects the posterior variance to dip so near a training point.
    """
    distances = width * 2.0 ** np.arange(-36, 0)
    found = width
    for start in centre + width * np.array([-0.37, 0.41]):
        X = np.append(start, start + distances)[:, None]
        matrix = kernel._correlations(X, X)
        spread = matrix[0, 0] + matrix.diagonal()[1:] - 2 * matrix[0, 1:]
        is_level = (spread[:-2] > ROUNDING * matrix[0, 0]) & (spread[2:] < 1.5 * spread[:-2])
        found = min(found, distances[:-2][is_level].min(initial=width))
    return float(2.0 ** np.floor(np.log2(found)))
