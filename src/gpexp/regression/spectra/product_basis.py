"""The RBF kernel under a normal or a uniform weight, whose eigenproblem splits into one for each axis."""

import math
from collections.abc import Iterator
from functools import cached_property, lru_cache

import numpy as np
from scipy.special import roots_legendre

from gpexp.checks import EPSILON, Array, Indices
from gpexp.kernels.standard import RBF
from gpexp.regression.shape import Shape, correlations
from gpexp.regression.weights import Cuboid, Gaussian, Symmetric, Weight

WIDEST_INTERVAL = 300.0  # half of it, in lengthscales
_RESCALE_EVERY = 16  # orders, within which the recurrence cannot overflow


class NormalAxis:
    """Eigenvalues a·bᵏ and Hermite eigenfunctions (Zhu et al. 1997). Note that a = 1 − b."""

    def __init__(self, deviation: float) -> None:
        self.a = 2 / (1 + math.sqrt(1 + 4 * deviation**2))
        self.b = (self.a * deviation) ** 2

    def eigenvalues(self, count: int) -> Array:
        return self.a * self.b ** np.arange(count)

    def leftover(self, counts: Indices) -> Array:
        """The trace beyond so many eigenvalues."""
        return self.b**counts

    def functions(self, x: Array, count: int) -> Array:
        """√λₖ φₖ(x) in row k, by the normalised Hermite recurrence.

        The Gaussian envelope is kept as a logarithm: far out it underflows while high orders are of size 1.
        """
        x, stretch = np.clip(x, -1e8, 1e8), (1 + self.b) * self.a
        log_scale, slope = 0.25 * math.log(stretch) - self.a / 2 * x**2, math.sqrt(stretch) * x
        table = np.empty((count, len(x)))
        previous, current = np.zeros_like(x), np.ones_like(x)
        for k in range(count):
            if k % _RESCALE_EVERY == 0:
                size = np.maximum(np.maximum(np.abs(current), np.abs(previous)), 1)
                previous, current, log_scale = previous / size, current / size, log_scale + np.log(size)
                scale = np.exp(np.where(log_scale < -300, -np.inf, log_scale))
            np.multiply(current, scale, out=table[k])
            previous *= -self.b * math.sqrt(k)
            previous += slope * current
            previous *= 1 / math.sqrt(k + 1)
            previous, current = current, previous
        return table


class UniformAxis:
    """Nyström's method on Gauss–Legendre nodes, enough of them to be exact to rounding."""

    def __init__(self, half_width: float) -> None:
        roots, weights = roots_legendre(math.ceil(6 * half_width) + 24)
        self._nodes, root_masses = half_width * roots[:, None], np.sqrt(weights / 2)
        matrix = root_masses[:, None] * correlations(RBF(), self._nodes, self._nodes) * root_masses
        values, vectors = np.linalg.eigh(matrix)
        kept = np.flatnonzero(values > 4 * EPSILON * values[-1])[::-1]
        self.resolved = values[kept]
        self._coefficients = (root_masses[:, None] * vectors[:, kept] / np.sqrt(self.resolved)).T

    def eigenvalues(self, count: int) -> Array:
        return self.resolved[:count]

    def leftover(self, counts: Indices) -> Array:
        return np.append(np.cumsum(self.resolved[::-1])[::-1], 0)[counts]

    def functions(self, x: Array, count: int) -> Array:
        return self._coefficients[:count] @ correlations(RBF(), self._nodes, x[:, None])


uniform_axis = lru_cache(maxsize=64)(UniformAxis)


def has_product_basis(shape: Shape, weight: Weight) -> bool:
    if not isinstance(weight, Symmetric) or not isinstance(shape, RBF):
        return False
    return isinstance(weight, Gaussian) or max(weight.widths) <= WIDEST_INTERVAL


class ProductBasis:
    """The `count` leading eigenfunctions, or all that rounding resolves. Each is scaled by √λ."""

    def __init__(self, weight: Gaussian | Cuboid, count: int) -> None:
        make = NormalAxis if isinstance(weight, Gaussian) else uniform_axis
        self.axes = [make(width) for width in weight.widths]
        # Relative to the largest, which underflows in hundreds of dimensions.
        ratios, largest, self.leftover = np.ones(1), 1.0, 0.0
        self.orders = np.zeros((1, 0), np.int32)
        for axis in self.axes:
            own = axis.eigenvalues(count)
            # The product of the i-th and the j-th largest has at least i·j products as large.
            lengths = np.minimum(count // np.arange(1, len(ratios) + 1), len(own))
            old = np.repeat(np.arange(len(ratios)), lengths)
            new = np.arange(len(old)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
            products = ratios[old] * (own[new] / own[0])
            kept = np.argsort(-products, kind="stable")[:count]
            taken = np.bincount(old[kept], minlength=len(ratios)).astype(np.int64)
            self.leftover += largest * float(ratios @ axis.leftover(taken))
            ratios, largest = products[kept], largest * own[0]
            self.orders = np.column_stack([self.orders[old[kept]], new[kept].astype(np.int32)])
        self.eigenvalues = largest * ratios
        self.is_whole = len(ratios) < count
        self.ceiling = min(float(self.eigenvalues[-1]), self.leftover)  # of the eigenvalues left out

    @cached_property
    def _counts(self) -> list[int]:
        return (self.orders.max(axis=0) + 1).tolist()

    def batches(self, X: Array, size: int) -> Iterator[tuple[Array, Array]]:
        """Eigenvalues, and their functions at X in rows, so many at a time."""
        tables = [
            axis.functions(x, count) for axis, x, count in zip(self.axes, X.T, self._counts, strict=True)
        ]
        for start in range(0, len(self.orders), size):
            part = slice(start, start + size)
            functions = tables[0][part if len(tables) == 1 else self.orders[part, 0]]
            for table, orders in zip(tables[1:], self.orders[part, 1:].T, strict=True):
                functions *= table[orders]
            yield self.eigenvalues[part], functions

    def functions(self, X: Array) -> Array:
        return next(self.batches(X, len(self.orders)))[1]

    def reaches(self, X: Array) -> bool:
        """Whether these functions hold all the prior variance at the rows furthest from the centre."""
        furthest = np.argpartition(-np.einsum("ij,ij->i", X, X), min(64, len(X) - 1))[:64]
        return bool(np.square(self.functions(X[furthest])).sum(axis=0).min() > 1 - 1e-11)

    def suprema(self, X: Array) -> Array:
        """Of each function's square, over the smallest box along the axes that holds X."""
        result = np.ones(len(self.orders))
        for axis, x, count, orders in zip(self.axes, X.T, self._counts, self.orders.T, strict=True):
            grid = np.linspace(x.min(), x.max(), min(64 * count + 4096, 2**16))
            pieces = np.array_split(np.r_[grid, np.unique(x)], 1 + count * (len(grid) + len(x)) // 2**22)
            result *= np.max([np.square(axis.functions(piece, count)).max(axis=1) for piece in pieces], 0)[
                orders
            ]
        return result


# A draw in weight space walks through 34 sizes, and the bounds through 5 more. With less room than that,
# each would be evicted just before it is needed again.
product_basis = lru_cache(maxsize=40)(ProductBasis)


def growing_bases(weight: Weight, most: int, growth: float = 4, least: int = 16) -> Iterator[ProductBasis]:
    """Ever larger ones, up to `most` functions."""
    assert isinstance(weight, Symmetric)
    count, most = least, min(most, 2 * 10**7 // len(weight.widths))
    while True:
        yield (basis := product_basis(weight, min(count, most)))
        if count >= most or basis.is_whole:
            return
        count = math.ceil(count * growth)
