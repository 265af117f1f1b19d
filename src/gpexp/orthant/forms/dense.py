"""A covariance as correlations and standard deviations."""

from dataclasses import dataclass, replace

import numpy as np

from gpexp.checks import Array
from gpexp.orthant.box import low_rank_root, root
from gpexp.orthant.forms.covariance import Covariance

_CANCELLED = 1e-12


@dataclass(frozen=True)
class Dense(Covariance):
    correlation: Array  # of the variables that vary
    scale: Array  # the standard deviations of all
    is_singular: bool  # or nearly so
    blur: Array | None = None  # after a repair, the independent variance that the rounding may have hidden

    def root(self) -> Array:
        """With as many columns as the rank."""
        rows = low_rank_root(self.correlation) if len(self.correlation) else np.empty((0, 0))
        result = np.zeros((len(self.scale), rows.shape[1]))
        result[self.scale > 0] = self.scale[self.scale > 0, None] * rows
        return result

    def mapped(self, matrix: Array) -> "Dense":
        return from_root(matrix @ self.root(), np.abs(matrix) @ self.scale)

    def dense(self, needed_by: str) -> "Dense":
        return self

    @property
    def repair(self) -> float:
        if self.blur is None:
            return 0.0
        return float((self.blur[self.scale > 0] / self.scale[self.scale > 0] ** 2).max(initial=0))

    def blurred(self) -> "Dense | None":
        if self.blur is None:
            return None
        varies, total = self.scale > 0, self.scale**2 + self.blur
        kept = np.zeros((len(total), len(total)))
        shrink = self.scale[varies] / np.sqrt(total[varies])
        kept[np.ix_(varies, varies)] = self.correlation * shrink * shrink[:, None]
        np.fill_diagonal(kept, 1)
        scale = np.where(varies, self.scale, np.sqrt(total))
        return Dense(kept[np.ix_(scale > 0, scale > 0)], scale, is_singular=True)

    def without_doubt(self) -> "Dense":
        return replace(self, blur=None)


def from_root(rows: Array, sizes: Array) -> Dense:
    """Of rows @ z. A row that has cancelled to the rounding of numbers of that size is a constant."""
    scale = np.linalg.norm(rows, axis=1)
    scale[scale <= _CANCELLED * sizes] = 0
    unit = rows[scale > 0] / scale[scale > 0, None]
    correlation = unit @ unit.T
    np.fill_diagonal(correlation, 1)
    factor = root(correlation) if len(unit) > 1 else np.eye(1)
    return Dense(correlation, scale, factor is None or bool(factor.diagonal().min() < 1e-4))
