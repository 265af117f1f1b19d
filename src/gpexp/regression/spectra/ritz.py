"""The whole spectrum of a kernel whose functions a few landmarks span, by the Rayleigh–Ritz method.

Nyström's method has only as many nodes as its matrix has rows. Here the matrix has a row for each landmark,
and the means in it are taken on as many nodes as the kernel's oscillations call for.
"""

import math
from functools import lru_cache

import numpy as np
from scipy.linalg import blas, eigh, eigvalsh, lapack

from gpexp.checks import Array
from gpexp.regression.errors import line
from gpexp.regression.nodes import falls_steadily, nodes_of, oscillates, streams
from gpexp.regression.shape import Shape, correlations, relative_variances
from gpexp.regression.weights import Cloud, Cuboid, Drawn, Gaussian, Nodes, Weight

MOST_EXACT_POINTS = 4096  # whose whole eigenproblem takes some seconds
_CHEAP_RANK, _MOST_RANK = 400, 1024  # the second, where Nyström's nodes would be no better than chance
_LEAST_PIVOT = 1e-15  # as a share of the trace
_LEAST_LEFT, _MOST_LEFT = 1e-4, 0.02  # likewise: what a whole span may leave, and one that was cut short
_SEQUENCES = 5  # so that one can be dropped, and the rest still show an error
_FIRST_NODES, _MOST_VALUES = 2048, 2**21  # of each sequence: nodes, and nodes × landmarks
_SETTLED = 1e-3  # the relative gap between them at which nodes stop doubling
_AT_ONCE = 2048  # nodes, whose functions then take at most 16 MB


class Span:
    """Functions that are orthonormal in the kernel's own space, from its values at some landmarks."""

    def __init__(self, shape: Shape, landmarks: Array, root: Array) -> None:
        self.shape, self.count = shape, len(landmarks)
        self._landmarks, self._root = landmarks, np.asfortranarray(root)

    @classmethod
    def of(cls, shape: Shape, weight: Weight, most: int) -> "Span":
        """By a pivoted Cholesky factorisation on nodes of the weight."""
        points, masses = nodes_of(weight, 1024 if weight.dimension == 1 or most <= _CHEAP_RANK else 2048)
        scales = np.sqrt(masses)
        matrix = correlations(shape, points, points) * scales * scales[:, None]
        root, order, rank, _ = lapack.dpstrf(matrix.T, lower=True, tol=_LEAST_PIVOT, overwrite_a=True)
        chosen = order[: min(rank, most)] - 1
        return cls(shape, points[chosen], root[: len(chosen), : len(chosen)] / scales[chosen, None])

    def first(self, count: int) -> "Span":
        return Span(self.shape, self._landmarks[:count], self._root[:count, :count])

    def functions(self, X: Array) -> Array:
        values = correlations(self.shape, X, self._landmarks)
        return blas.dtrsm(1.0, self._root, values.T, lower=True, overwrite_b=True)

    def left(self, nodes: Nodes) -> Array:
        """Mass × the variance at each node (columns) that the first 1, 2, … functions do not hold."""
        held = np.square(self.functions(nodes.points)).cumsum(axis=0)
        return nodes.masses * (relative_variances(self.shape, nodes.points) - held)

    def sums(self, nodes: Nodes) -> Array:
        """Σ mass and Σ mass × variance in row 0; from [2, 2] on, the lower triangle of Σ mass × ψψᵀ."""
        total = np.zeros((self.count + 2, self.count + 2))
        for start in range(0, len(nodes.points), _AT_ONCE):
            points, masses = (each[start : start + _AT_ONCE] for each in nodes)
            total[2:, 2:] += blas.dsyrk(1.0, self.functions(points) * np.sqrt(masses), lower=True)
            total[0, :2] += masses.sum(), masses @ relative_variances(self.shape, points)
        return total


class Ritz:
    """No eigenvalue is above the true one; `leftover` is the trace that they lack.

    `others` has the eigenvalues and the leftover from each set of nodes alone.
    """

    is_exact = False

    def __init__(self, span: Span, sums: list[Array]) -> None:
        self._span, self._first, total = span, sums[0], np.sum(sums, axis=0)
        values, vectors = eigh(total[2:, 2:] / total[0, 0], driver="evd")
        self.eigenvalues, self.leftover = self._split(values, total)
        self._vectors, self.ceiling = vectors.T, self.leftover
        self.others = [self._split(eigvalsh(each[2:, 2:] / each[0, 0]), each) for each in sums]

    def cruder(self) -> "Ritz":
        return Ritz(self._span, [self._first])

    @staticmethod
    def _split(values: Array, sums: Array) -> tuple[Array, float]:
        return np.maximum(values, 1e-300), max(float(sums[0, 1] / sums[0, 0] - values.sum()), 1e-300)

    def functions(self, X: Array) -> Array:
        """√λₖ φₖ(X) in row k."""
        return self._vectors @ self._span.functions(X)


@lru_cache(maxsize=8)
def ritz(shape: Shape, weight: Weight) -> Ritz | None:
    """None where the landmarks would be too many, or Nyström's method is exact or has symmetries to use."""
    if isinstance(weight, Cloud) and len(weight.points) <= MOST_EXACT_POINTS:
        return None
    if isinstance(weight, Gaussian | Cuboid) and falls_steadily(shape):
        return None
    has_waves = oscillates(shape, weight)
    is_needed = has_waves or isinstance(weight, Drawn)
    span = Span.of(shape, weight, _MOST_RANK if is_needed else _CHEAP_RANK)
    left = span.left(nodes_of(weight, 512))
    # A remainder turns negative where the kernel's digits run out; or sooner, if it is no covariance.
    count = int(np.sum(left.min(axis=1) >= -1e3 * _LEAST_PIVOT))
    is_whole = count < span.count or span.count < _CHEAP_RANK
    if (
        not count
        or not (is_whole or is_needed)
        or left[count - 1].sum() > (_LEAST_LEFT if is_whole else _MOST_LEFT)
    ):
        return None
    span = span.first(count)
    return Ritz(span, _sums(span, weight, has_waves))


def _sums(span: Span, weight: Weight, has_waves: bool) -> list[Array]:
    """On sets of nodes that have nothing in common."""
    most = 2 ** math.ceil(math.log2(max(_MOST_VALUES / span.count, 4 * span.count)))
    if isinstance(weight, Cloud):
        rngs = map(np.random.default_rng, range(1 if len(weight.points) <= 4 * most else 4))
        return [span.sums(nodes_of(weight, 4 * most, rng)) for rng in rngs]
    if weight.dimension == 1 and not isinstance(weight, Drawn):
        panels = max(line.panel_count(span.shape, weight), 32, span.count // 8)
        if 16 * panels <= 2 * most:
            return [span.sums(line.gauss_nodes(weight, count)) for count in (panels, line.unrelated(panels))]
    sources, taken = streams(weight, _SEQUENCES, has_waves=has_waves), 0
    sums = np.zeros((_SEQUENCES, span.count + 2, span.count + 2))
    while True:
        more = max(taken, _FIRST_NODES)
        sums += [span.sums(source(more)) for source in sources]
        taken, means = taken + more, sums / sums[:, :1, :1]
        gaps = np.linalg.norm(means - np.median(means, axis=0), axis=(1, 2))
        kept = gaps.argsort()[:-1]  # one may have fallen in step with a wave
        if gaps[kept[-1]] <= _SETTLED * np.linalg.norm(means[0, 2:, 2:]) or taken >= most:
            return list(sums[kept])
