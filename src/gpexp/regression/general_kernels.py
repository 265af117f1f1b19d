"""Kernels of which only k(X, Y) is known: tried where they will be used, and put in standard form."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from gpexp.checks import EPSILON, Array
from gpexp.distributions import Empirical, Law
from gpexp.input_names import Names, PointSet, agreed_names, positions
from gpexp.kernels.algebra import Function, Kernel, Shape, leaves, require_finite
from gpexp.kernels.gram import ROUNDING, Gram, require_covariances
from gpexp.regression.nodes import nodes_of
from gpexp.regression.weights import Cloud, Frame, Symmetric, standardise

_PROBES = 96  # from each argument
_NODES = 1024
_FLOOR = 1e-44  # added to correlations, since the subnormal numbers that smaller ones lead to slow BLAS


@dataclass(frozen=True, eq=False, repr=False)
class General(Shape):
    """Equal only to itself, so that no cached spectrum outlives a change to the user's object."""

    source: Kernel
    names: Names
    variance: float  # about the mean over the test inputs
    greatest: float | None  # the largest variance of a test input, relative to that, if it is known
    lengthscale: float = 1.0  # on a line, the width of the narrowest feature
    frame: Frame | None = None  # in standard form, the way back to the user's coordinates
    _precision: float = EPSILON

    def standard(self, frame: Frame) -> "General":
        """It keeps its `variance`, which only the problem's own kernel is asked for."""
        return replace(self, frame=frame)

    def _outward(self, X: Array) -> Array:
        return X if self.frame is None else self.frame.outward(X)

    def _correlations(self, left: Array, right: Array) -> Array:
        matrix = self.source._between(self._outward(left), self._outward(right), self.names)
        matrix *= 1 / self.variance
        matrix += _FLOOR
        return matrix

    def _relative_variances(self, X: Array) -> Array:
        variances = self.source._diagonal(self._outward(X), self.names) / self.variance
        if not np.isfinite(variances).all():
            raise ValueError(f"the kernel {self!r} has a variance too large for double precision")
        return variances

    def __repr__(self) -> str:
        return repr(self.source)


def _grams(kernel: object) -> list[Gram]:
    kernel = kernel.source if isinstance(kernel, General) else kernel
    parts = [getattr(leaf, "function", leaf) for leaf in leaves(kernel)] if isinstance(kernel, Kernel) else []
    return [part for part in parts if isinstance(part, Gram)]


def row_count(kernel: object) -> int | None:
    """The number of items, if the kernel's points are row numbers."""
    counts = {len(part._matrix) for part in _grams(kernel)}
    if len(counts) > 1:
        raise ValueError(f"the kernel combines Gram matrices of different sizes: {sorted(counts)}")
    return next(iter(counts), None)


def row_labels(*kernels: object) -> Names:
    """Those of the items. A row number must mean the same one in every matrix."""
    labels = [part._labels for kernel in kernels for part in _grams(kernel) if part._labels]
    for own, other in combinations(labels, 2):
        order = agreed_names({"one Gram matrix": own, "another": other}, "rows")
        if not isinstance(positions(other, order), slice):
            raise ValueError(
                "two Gram matrices list the same rows in different orders, so a row number has two meanings; "
                "reorder one by other.loc[K.index, K.index], or pair them by position with other.to_numpy()"
            )
    return next(iter(labels), None)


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
        leaf._precision_at(probes[:2], names) for leaf in leaves(kernel) if isinstance(leaf, Function)
    ]
    greatest = float(variances.max() / mean) if is_known else None
    general = General(kernel, names, mean, greatest, _precision=max(precisions, default=EPSILON))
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
    if not any(isinstance(leaf, Function) for leaf in leaves(kernel)):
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
