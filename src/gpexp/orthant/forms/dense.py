"""A covariance as correlations and standard deviations."""

from dataclasses import dataclass, replace

import numpy as np

from gpexp.checks import EPSILON, Array
from gpexp.orthant.box import first_copies, low_rank_root, root
from gpexp.orthant.constants import cancelled, vanishes
from gpexp.orthant.forms.covariance import Covariance
from gpexp.orthant.rounding import printed_at, rounded_at

LEAST_PIVOT = 1e-4  # of a correlation matrix that is not nearly singular
_PLACES = 4  # that a variance may be off by
_UNCANCELLED = 0.05  # of its terms: a covariance that no rounding explains
_CLEAR = 1e4  # times its rounding, a variance that has digits enough


@dataclass(frozen=True)
class Dense(Covariance):
    correlation: Array  # of the variables that vary
    scale: Array  # the standard deviations of all
    is_singular: bool  # or nearly so
    blur: Array | None = None  # if it is in doubt, the independent variance that the rounding may have hidden
    precision: float = EPSILON
    residue: float = 0.0
    variances: Array | None = None  # as they were given, which shows where they were rounded
    allowance: Array | float = 0.0  # for the rounding of each variance, that a repair has shown to be needed

    def root(self) -> Array:
        """With as many columns as the rank."""
        rows = low_rank_root(self.correlation) if len(self.correlation) else np.empty((0, 0))
        result = np.zeros((len(self.scale), rows.shape[1]))
        result[self.scale > 0] = self.scale[self.scale > 0, None] * rows
        return result

    def mapped(self, matrix: Array) -> "Dense":
        is_plain = np.count_nonzero(matrix, axis=1) == 1
        found = from_root(matrix @ self.root(), np.abs(matrix) @ self.scale, is_plain)
        return replace(found, precision=self.precision)

    @property
    def is_printed(self) -> bool:
        return self.variances is not None and bool(printed_at(self.variances).any())

    def cancels(self, matrix: Array) -> np.ndarray:
        varies = self.scale > 0
        rows = (matrix * self.scale)[:, varies]
        covariances, sizes = rows @ self.correlation, np.abs(rows) @ np.abs(self.correlation)
        may_cancel = np.abs(covariances).max(axis=1, initial=0) <= _UNCANCELLED * sizes.max(axis=1, initial=0)
        if not may_cancel.any():
            return may_cancel
        given = np.zeros(len(varies)) if self.variances is None else self.variances
        rounding = _PLACES * rounded_at(given) + printed_at(given) + self.allowance
        units = np.sqrt(rounding[varies]) / self.scale[varies]
        return may_cancel & cancelled(rows, covariances, sizes, units, self.precision)

    def with_doubt(self, matrix: Array) -> "Dense":
        if self.blur is not None or not self.is_singular:
            return self
        # `root` leaves out as much as a last place for each variable.
        share = max(2 * len(self.correlation) * EPSILON, self.precision)
        rows = (matrix * self.scale)[:, self.scale > 0]
        is_faint = ((rows @ self.correlation - _CLEAR * share * rows) * rows).sum(axis=1) < 0
        if self.cancels(matrix[is_faint]).all():
            return self
        return replace(self, blur=share * self.scale**2)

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
        kept, allowance = kept[np.ix_(scale > 0, scale > 0)], np.maximum(self.allowance, 2 * self.blur)
        return replace(self, correlation=kept, scale=scale, blur=None, allowance=allowance)

    def without_doubt(self) -> "Dense":
        return replace(self, blur=None)


def from_root(rows: Array, sizes: Array, is_exact: np.ndarray | bool = True) -> Dense:
    """Of rows @ z. A row that has cancelled to the rounding of numbers of that size is a constant.

    Exact rows tell copies from near copies more finely than their correlations can.
    """
    scale = np.linalg.norm(rows, axis=1)
    scale[vanishes(scale, sizes)] = 0
    varies = scale > 0
    unit = rows[varies] / scale[varies, None]
    correlation = unit @ unit.T
    np.fill_diagonal(correlation, 1)
    factor = root(correlation) if len(unit) > 1 else np.eye(1)
    if factor is not None and factor.diagonal().min() >= LEAST_PIVOT:
        return Dense(correlation, scale, is_singular=False)
    copy, kept = first_copies(correlation)
    signs, is_exact = np.sign(correlation[copy, kept]), np.broadcast_to(is_exact, varies.shape)[varies]
    apart, growth = (
        np.linalg.norm(unit[copy] - signs[:, None] * unit[kept], axis=1),
        sizes[varies] / scale[varies],
    )
    differs = is_exact[copy] & is_exact[kept] & ~vanishes(apart, growth[copy] + growth[kept])
    correlation[copy, kept] = correlation[kept, copy] = signs * (
        1 - differs * np.maximum(apart**2, EPSILON) / 2
    )
    return Dense(correlation, scale, is_singular=True)
