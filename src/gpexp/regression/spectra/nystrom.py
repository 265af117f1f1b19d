"""Eigenvalues and eigenfunctions of any kernel under any weight, by Nyström's method.

Normal and uniform weights are symmetric under reflection of their axes. With nodes that share a group of
such reflections, the matrix splits into one small block for each character of the group. That needs a
kernel with the same symmetry, so a general one has a single block.
"""

import numpy as np
from scipy.linalg import eigh, eigvalsh, hadamard

from gpexp.checks import Array
from gpexp.kernels.standard import Matern, Stationary
from gpexp.kernels.validity import ROUNDING
from gpexp.regression.nodes import even_points, falls_steadily, nodes_of, scattered_points
from gpexp.regression.shape import Shape, correlations
from gpexp.regression.weights import Cloud, Cuboid, Gaussian, Nodes, Symmetric, Weight

_MOST_MIRRORS = 5  # each doubles the number of blocks
_NODES_PER_MODE = 12  # for an eigenvalue to count as resolved
_ABOVE_ALIASING = 30  # times the median eigenvalue, which is what the nodes alias
_ROUNDING = 1e-13  # of the trace: smaller eigenvalues are noise


class Nystrom:
    """Keeps the eigenvalues that its nodes resolve; `leftover` is the trace of the others.

    `count` is the number of nodes in a block. A cloud with no more points than that is solved exactly.
    """

    def __init__(self, shape: Shape, weight: Weight, count: int, *, functions: bool = False) -> None:
        self._shape = shape
        (self._nodes, masses), self._signs = _mirrored_nodes(shape, weight, count)
        self.is_exact = isinstance(weight, Cloud) and len(weight.points) <= count
        roots = np.sqrt(masses)
        blocks = self._by_character(self._nodes)
        blocks *= roots[:, None] * roots
        if functions:
            values, vectors = map(
                np.array, zip(*(eigh(block, driver="evd") for block in blocks), strict=True)
            )
        else:
            values = np.array([eigvalsh(block, overwrite_a=True, check_finite=False) for block in blocks])

        if values.min() < -ROUNDING:
            raise ValueError(
                f"the kernel {shape!r} is not positive semi-definite on these inputs: it has the eigenvalue "
                f"{shape.variance * values.min():.3g}"
            )

        # A mode is resolved if the nodes far outnumber the degrees of freedom that reach down to it.
        values = np.maximum(values, 1e-300)
        reach = np.arange(len(masses), 0, -1) + np.cumsum(values, axis=1) / values
        unresolved = values[(reach > len(masses) / _NODES_PER_MODE) & (not self.is_exact)]
        self.ceiling = float(unresolved.max(initial=_ROUNDING / 100 if self.is_exact else _ROUNDING))
        if not isinstance(shape, Matern) and not isinstance(weight, Cloud):
            # Its tail is only guessed, so also keep what stands well above the trace that the nodes alias.
            self.ceiling = min(self.ceiling, max(_ABOVE_ALIASING * float(np.median(values)), _ROUNDING))
        kept = values > self.ceiling
        self.eigenvalues, self.leftover = values[kept], float(values[~kept].sum())
        self.unresolved = values[~kept]
        if functions:
            self._coefficients = [
                roots * block_vectors[:, keep].T / np.sqrt(len(blocks) * block_values[keep, None])
                for block_values, block_vectors, keep in zip(values, vectors, kept, strict=True)
            ]

    def _by_character(self, X: Array) -> Array:
        """The kernel between the nodes and X, summed over the reflections with each pattern of signs."""
        images = np.array([correlations(self._shape, self._nodes * signs, X) for signs in self._signs])
        return images if len(images) == 1 else np.tensordot(hadamard(len(images), float), images, 1)

    def functions(self, X: Array) -> Array:
        """√λₖ φₖ(X) in row k. In the kernel's own space they are orthonormal however few the nodes."""
        pieces = []
        for piece in np.array_split(X, 1 + len(X) * len(self._nodes) * len(self._signs) // 2**21):
            sums = self._by_character(piece)
            pieces.append(
                np.vstack([rows @ part for rows, part in zip(self._coefficients, sums, strict=True)])
            )
        return np.hstack(pieces)


def block_size(shape: Shape, weight: Weight, effort: int) -> int:
    """Nodes in a block, so that an effort (a power of 2) costs about the same for every weight."""
    if isinstance(weight, Cloud):
        return 4 * effort
    if not isinstance(shape, Stationary) or not isinstance(weight, Symmetric):
        return effort if weight.dimension == 1 else 2 * effort
    return effort if np.count_nonzero(weight.widths) <= 3 else effort // 2


def _mirrored_nodes(shape: Shape, weight: Weight, count: int) -> tuple[Nodes, Array]:
    """Nodes whose masses sum to one over the order of the group, and each reflection's signs."""
    if not isinstance(weight, Gaussian | Cuboid) or not isinstance(shape, Stationary):
        return nodes_of(weight, count), np.ones((1, 1))
    widest = np.argsort(np.negative(weight.widths), kind="stable")[: np.count_nonzero(weight.widths)]
    mirrors = min(len(widest), _MOST_MIRRORS)
    own = (even_points if falls_steadily(shape) else scattered_points)(len(widest), count)
    own[:, :mirrors] = (1 + own[:, :mirrors]) / 2
    points, masses = type(weight)(tuple(np.take(weight.widths, widest))).place(own)
    # The widest axes are reflected one by one, and the others together with several of those.
    patterns = sorted(
        range(1, 2**mirrors), key=lambda pattern: (pattern.bit_count() > 1, -pattern.bit_count())
    )
    placed, signs = np.zeros((count, len(weight.widths))), np.ones((2**mirrors, len(weight.widths)))
    placed[:, widest], signs[:, widest] = points, hadamard(2**mirrors)[:, np.resize(patterns, len(widest))]
    return Nodes(placed, masses / masses.sum() / 2**mirrors), signs
