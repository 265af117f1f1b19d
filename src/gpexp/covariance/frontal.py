"""Q + diag τ = LᵀL, by eliminating blocks from the last. Row k of L gives variable k from earlier ones."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.linalg import blas, lapack

from gpexp.checks import Array, Indices
from gpexp.covariance.base import TOO_STRONG
from gpexp.covariance.fronts import Fronts
from gpexp.numerics.jit import compiled, summing


@dataclass(frozen=True)
class Banded:
    """A precision matrix in the order of its fronts, and where its entries stand among their panels."""

    fronts: Fronts
    matrix: sparse.csr_array
    lower: sparse.coo_array
    diagonal: Array
    places: Indices
    diagonal_places: Indices

    @classmethod
    def of(cls, matrix: sparse.csr_array) -> "Banded":
        fronts = Fronts(matrix)
        matrix = matrix[fronts.order][:, fronts.order].tocsr()
        lower, each = sparse.tril(matrix, -1, format="coo"), np.arange(fronts.size)
        places = fronts.places(lower.row, lower.col), fronts.places(each, each)
        return cls(fronts, matrix, lower, matrix.diagonal(), *places)

    def scaled(self, units: Array) -> "Banded":
        """With each variable measured in those units."""
        matrix, (row, column) = (self.matrix * units * units[:, None]).tocsr(), self.lower.coords
        lower = sparse.coo_array(
            (self.lower.data * (units[row] * units[column]), (row, column)), matrix.shape
        )
        return replace(self, matrix=matrix, lower=lower, diagonal=matrix.diagonal())


class Root:
    """L. Raises FloatingPointError if the matrix is not positive definite."""

    def __init__(self, banded: Banded, added: Array | float = 0.0) -> None:
        self.banded, self.panels = banded, np.zeros(banded.fronts.offsets[-1])
        self.panels[banded.places] = banded.lower.data
        self.panels[banded.diagonal_places] = banded.diagonal + added
        self.blocks, self.inverses = list(banded.fronts.blocks(self.panels)), []
        taken, places = np.empty((0, 0)), np.empty(0, np.int64)  # what later blocks take off the front
        for _, parents, kept, panel in reversed(self.blocks):
            count = len(parents)
            split = _take_off(panel, taken, places, count)
            flipped, failed_at = lapack.dpotrf(panel[::-1, count:][:, ::-1], lower=False)
            if failed_at or not np.isfinite(flipped[-1, -1]):
                raise FloatingPointError(TOO_STRONG)
            inverse = lapack.dtrtri(flipped, lower=False)[0][::-1, ::-1].copy()
            panel[:, count:] = flipped[::-1, ::-1]
            panel[:, :count] = links = inverse.T @ panel[:, :count]
            earlier = blas.dsyrk(1.0, links.T).T if count else np.empty((0, 0))  # its lower triangle
            _add_at(earlier, taken, places[:split])
            taken, places = earlier, kept
            self.inverses.append(inverse)
        self.inverses.reverse()
        self.pivots = self.panels[banded.diagonal_places]

    @property
    def log_determinant(self) -> float:
        return 2 * float(np.log(self.pivots).sum())

    def colour(self, z: Array) -> Array:
        """L⁻¹z, in place: a draw of the field if z is white."""
        for (own, parents, _, panel), inverse in zip(self.blocks, self.inverses, strict=True):
            z[own] = inverse @ (z[own] - panel[:, : len(parents)] @ z.take(parents, 0))
        return z

    def colour_transposed(self, y: Array) -> Array:
        """L⁻ᵀy, in place."""
        taken, places = y[:0], np.empty(0, np.int64)
        for (own, parents, kept, panel), inverse in zip(self.blocks[::-1], self.inverses[::-1], strict=True):
            front = np.zeros((panel.shape[1], *y.shape[1:]))
            front[places] = taken
            y[own] = inverse.T @ (y[own] - front[len(parents) :])
            taken, places = front[: len(parents)], kept
            taken += panel[:, : len(parents)].T @ y[own]
        return y

    def solve(self, vector: Array) -> Array:
        return self.colour(self.colour_transposed(vector.copy()))

    def covariances(self) -> tuple[Array, Array]:
        """The inverse, on the diagonal and at `banded.lower` (Takahashi, Fagan & Chin 1973)."""
        panels = np.empty_like(self.panels)
        among: Array = np.empty((0, 0))
        previous = among
        found = (block.panel for block in self.banded.fronts.blocks(panels))
        for (_, parents, kept, panel), inverse, rows in zip(self.blocks, self.inverses, found, strict=True):
            count, before, among = len(parents), among, np.empty((len(kept), len(kept)))
            _gather(before, previous, kept, among)
            gain = inverse @ panel[:, :count]
            pulled = gain @ among
            own = inverse @ inverse.T + pulled @ gain.T
            rows[:, :count], rows[:, count:] = -pulled, (own + own.T) / 2  # an asymmetry would grow
            previous = rows
        return panels[self.banded.diagonal_places], panels[self.banded.places]


class StandardRoot(Root):
    """For variables of variance 1. `scale` has their standard deviations, which may be known beforehand."""

    def __init__(self, banded: Banded, scale: Array | None) -> None:
        units = banded.diagonal**-0.5
        super().__init__(banded.scaled(units))
        sd = np.sqrt(self.covariances()[0]) if scale is None else scale / units
        self.banded, self.pivots, self.scale = self.banded.scaled(sd), self.pivots * sd, units * sd
        for (own, parents, _, panel), inverse in zip(self.blocks, self.inverses, strict=True):
            panel *= np.concatenate([sd[parents], sd[own]])
            inverse /= sd[own, None]


class FrontalCavities:
    """What comes in and goes out is in the user's order."""

    def __init__(self, prior: Root, precision: Array) -> None:
        banded, lower, size = prior.banded, prior.banded.lower, len(precision)
        self.fronts, self.precision = banded.fronts, precision[banded.fronts.order]
        self.root, self.is_strong = Root(banded, self.precision), self.precision > banded.diagonal
        self.log_determinant = self.root.log_determinant - prior.log_determinant
        # With S the inverse of Q + diag τ, the cavity's variance is Sᵢᵢ/(1 − τᵢSᵢᵢ). For a strong site that
        # difference cancels, but it equals (QS)ᵢᵢ, which does not.
        variance, covariances = self.root.covariances()
        products = lower.data * covariances
        linked = np.bincount(lower.row, products, size) + np.bincount(lower.col, products, size)
        share = np.where(self.is_strong, banded.diagonal * variance + linked, 1 - self.precision * variance)
        if not (share > 0).all():
            raise FloatingPointError(TOO_STRONG)
        self.variance = (variance / share)[self.fronts.ranks]

    def solve(self, shift: Array) -> tuple[Array, Array]:
        mean = self.root.solve(shift := shift[self.fronts.order])
        slope = np.where(self.is_strong, self.root.banded.matrix @ mean, shift - self.precision * mean)
        return slope[self.fronts.ranks], mean[self.fronts.ranks]


def on_pattern(matrix: sparse.csr_array, left: Array, right: Array) -> Array:
    """The entries of left @ right.T where the matrix has any, in its order."""
    pattern = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)
    return _on_pattern(*pattern, np.ascontiguousarray(left), np.ascontiguousarray(right))


@summing
def _on_pattern(starts: Indices, columns: Indices, left: Array, right: Array) -> Array:
    entries = np.empty(len(columns))
    for i in range(len(left)):
        for entry in range(starts[i], starts[i + 1]):
            own, other, total = left[i], right[columns[entry]], 0.0
            for p in range(len(own)):
                total += own[p] * other[p]
            entries[entry] = total
    return entries


@compiled
def _take_off(panel: Array, taken: Array, places: Indices, count: int) -> int:
    """Subtract the rows that are the block's own. Returns how many belong to its `count` parents."""
    split = 0
    for i in range(len(places)):
        if places[i] < count:
            split += 1
            continue
        row = panel[places[i] - count]
        for j in range(i + 1):
            row[places[j]] -= taken[i, j]
    return split


@compiled
def _add_at(total: Array, values: Array, places: Indices) -> None:
    """In the lower triangle only."""
    for i in range(len(places)):
        row, own = total[places[i]], values[i]
        for j in range(i + 1):
            row[np.uint64(places[j])] += own[j]


@compiled
def _gather(parents: Array, panel: Array, kept: Indices, out: Array) -> None:
    """Part of the symmetric matrix that has `parents` as its first rows and columns, and then `panel`."""
    count, split = len(parents), 0
    for i in range(len(kept)):
        split += kept[i] < count
    for i in range(split):
        for j in range(split):
            out[i, j] = parents[np.uint64(kept[i]), np.uint64(kept[j])]
    for i in range(split, len(kept)):
        for j in range(len(kept)):
            out[i, j] = out[j, i] = panel[kept[i] - count, kept[j]]
