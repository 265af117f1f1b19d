"""The gradient of log P from particles inside the box.

P grows with a limit by the density there. Averaging that exactly over a line through each particle removes
most of the noise. The line is a variable's own axis where the covariance has an inverse, and else a chord.
"""

from typing import Any

import numpy as np
from scipy import sparse

from gpexp.checks import Array
from gpexp.numerics.normal import LOG_ROOT_2PI, truncated
from gpexp.orthant.box import Limits
from gpexp.orthant.compiled.edges import chord_ends, to_pulls
from gpexp.orthant.gradient import Gradient

_LEAST_IN_SINGLE = 1e-25  # smaller numbers would make subnormal products, which are slow
_PARALLEL = 1e-12  # a variable's change along a chord that is only rounding
_SHORT = 0.1  # of a typical chord


class Conditionals:
    """Each variable given all others, under the precision matrix Q. Values are about `origin`.

    The derivative by the mean is E[Qv], and that by the covariance is ½(E[Qv·vᵀQ] − Q).
    """

    def __init__(self, Q: Any, limits: Limits, origin: Array) -> None:
        self.Q, self.diagonal = Q, Q.diagonal().copy()
        self.table = np.c_[limits.lower - origin, limits.upper - origin, limits.width, self.diagonal**-0.5]

    def slopes(self, values: Array, scores: Array, weights: Array, with_cov: bool) -> list[Array]:
        """`scores` is Qv. Overwrites `values` with the weights times its means given the other variables."""
        values -= scores / self.diagonal.astype(values.dtype)[:, None]
        sums = to_pulls(values, self.table, weights, _LEAST_IN_SINGLE * (values.dtype == np.float32))
        return [*sums, scores @ weights.astype(scores.dtype), values @ scores.T if with_cov else np.empty(0)]

    def gradient(self, slopes: list[Array], error: Array) -> Gradient:
        mean, lower, upper, curvature, raw_mean, products = slopes[:6]
        if not products.size:
            return Gradient(mean, None, lower, upper, error)
        Q = self.Q.toarray() if sparse.issparse(self.Q) else self.Q
        second = products + np.outer(mean, mean - raw_mean)
        second += ((curvature - products.diagonal()) / self.diagonal)[:, None] * Q
        return Gradient(mean, (second + second.T) / 4, lower, upper, error)


class Chords:
    """For variables that move as root @ z, where z is standard normal and may have fewer entries than they.

    Each family of parallel chords gives every limit's derivative, through the mass between its ends. A limit
    is shared out among the families by how squarely they meet it, which keeps its weight bounded. The
    `directions`, as columns, should be a root of the spread of z in the box, so that chords are long.
    """

    def __init__(self, root: Array, limits: Limits, directions: Array) -> None:
        lengths, steps = np.linalg.norm(directions, axis=0), (root @ directions).T
        self.limits, self.directions, self.spreads = limits, (directions / lengths).T, lengths[:, None]
        self.worth = np.abs(steps) * lengths[:, None] / np.maximum(np.sum(steps**2, axis=0), 1e-300)
        steps /= lengths[:, None]
        self.steps = np.ascontiguousarray(np.where(np.abs(steps) > _PARALLEL, steps, 0))

    def slopes(self, values: Array, z: Array, weights: Array) -> tuple[Array, Array, sparse.coo_array]:
        """The derivatives by the mean and the two limits; by the root; and each particle's pulls."""
        size, along = len(values), self.directions @ z
        reach, stops = chord_ends(values, self.limits.lower, self.limits.upper, self.steps)
        (back, forth), length = reach.reshape(2, -1), reach.sum(axis=0)
        spans = -back, forth, np.maximum(length.ravel(), 1e-300), -along.ravel(), np.ones(along.size)
        log_mass = truncated(*spans)[0].reshape(along.shape)
        log_mass -= self._log_softening(length, weights)
        way, line, particle = met = np.nonzero(np.isfinite(reach) & (length > 0))
        move, stop = (2 * way - 1) * reach[met], stops[met]
        log_density = -((along[line, particle] + move) ** 2) / 2 - LOG_ROOT_2PI - log_mass[line, particle]
        is_upper = (self.steps[line, stop] > 0) == way
        pull = np.where(is_upper, -1, 1) * weights[particle] * self.worth[line, stop] * np.exp(log_density)
        lower, upper = (np.bincount(stop, -pull * (is_upper == side), size) for side in (False, True))
        pulls = sparse.coo_array((pull, (stop, particle)), (size, len(weights)))
        by_root = (
            pulls @ z.T
            + sparse.coo_array((pull * move, (stop, line)), self.steps.shape[::-1]) @ self.directions
        )
        return np.array([-lower - upper, lower, upper]), by_root, pulls

    def _log_softening(self, length: Array, weights: Array) -> Array:
        """A chord that clips a corner has a weight of 1/length, which would give the sum a heavy tail.

        Such chords come in proportion to their length. So below a short one, a bounded weight with the same
        mean and first moment stands in. That leaves a bias of the order of `_SHORT` cubed.
        """
        short = _SHORT * (np.average(np.clip(length, 1e-200, 2 * self.spreads), 1, weights + 1e-100))[:, None]
        x = np.clip(length, 1e-300, short) / short
        return np.log(np.where(x < 1, 6 * x * (1 - x), 1))
