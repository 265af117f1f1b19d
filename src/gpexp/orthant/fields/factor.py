"""Q + diag τ = LᵀL, by eliminating blocks from the last. Row k of L gives variable k from earlier ones."""

import numpy as np
from scipy import sparse
from scipy.linalg import blas, lapack

from gpexp.checks import Array
from gpexp.orthant.fields.compiled.fronts import add_at, gather, take_off
from gpexp.orthant.fields.fronts import Fronts


class Banded:
    """A precision matrix in the order of its fronts."""

    def __init__(self, matrix: sparse.csr_array, fronts: Fronts) -> None:
        self.fronts, self.matrix = fronts, matrix[fronts.order][:, fronts.order].tocsr()
        self.lower = sparse.tril(self.matrix, -1, format="coo")
        self.places = fronts.places(self.lower.row, self.lower.col)
        self.diagonal = self.matrix.diagonal()
        self.diagonal_places = fronts.places(*[np.arange(fronts.size)] * 2)

    def rescale(self, units: Array) -> None:
        """Measure each variable in those units."""
        self.matrix = (self.matrix * units * units[:, None]).tocsr()
        self.lower.data *= units[self.lower.row] * units[self.lower.col]
        self.diagonal = self.matrix.diagonal()


class Factor:
    """Raises FloatingPointError if the matrix is not positive definite."""

    def __init__(self, banded: Banded, added: Array | float = 0.0) -> None:
        self.banded, self.panels = banded, np.zeros(banded.fronts.offsets[-1])
        self.panels[banded.places] = banded.lower.data
        self.panels[banded.diagonal_places] = banded.diagonal + added
        self.blocks, self.inverses = list(banded.fronts.blocks(self.panels)), []
        taken, places = np.empty((0, 0)), np.empty(0, np.int64)  # what later blocks take off the front
        for _, parents, kept, panel in reversed(self.blocks):
            count = len(parents)
            split = take_off(panel, taken, places, count)
            flipped, failed_at = lapack.dpotrf(panel[::-1, count:][:, ::-1], lower=False)
            if failed_at or not np.isfinite(flipped[-1, -1]):
                raise FloatingPointError("the sites are too strong for double precision")
            inverse = lapack.dtrtri(flipped, lower=False)[0][::-1, ::-1].copy()
            panel[:, count:] = flipped[::-1, ::-1]
            panel[:, :count] = links = inverse.T @ panel[:, :count]
            earlier = blas.dsyrk(1.0, links.T).T if count else np.empty((0, 0))  # its lower triangle
            add_at(earlier, taken, places[:split])
            taken, places = earlier, kept
            self.inverses.append(inverse)
        self.inverses.reverse()
        self.pivots = self.panels[banded.diagonal_places]

    def rescale(self, units: Array) -> None:
        """Measure each variable in those units, also in the matrix."""
        self.banded.rescale(units)
        for (own, parents, _, panel), inverse in zip(self.blocks, self.inverses, strict=True):
            panel *= np.concatenate([units[parents], units[own]])
            inverse /= units[own, None]
        self.pivots = self.pivots * units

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
            gather(before, previous, kept, among)
            gain = inverse @ panel[:, :count]
            pulled = gain @ among
            own = inverse @ inverse.T + pulled @ gain.T
            rows[:, :count], rows[:, count:] = -pulled, (own + own.T) / 2  # an asymmetry would grow
            previous = rows
        return panels[self.banded.diagonal_places], panels[self.banded.places]
