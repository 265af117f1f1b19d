"""The exact gradient of a small box, from the Gaussian's density over its faces and edges (Plackett 1954)."""

import math
from collections.abc import Callable
from itertools import combinations, product

import numpy as np

from gpexp.checks import Array
from gpexp.orthant.box import Box
from gpexp.orthant.gradients.gradient import Gradient

_NARROWEST = 1e-4  # conditional standard deviations; two faces that are closer cancel in rounding


def from_faces(box: Box, log_inside: Callable[[Box], float], log_divisor: float) -> Gradient:
    """The derivatives of P, over exp(log_divisor)."""
    least = _NARROWEST / np.sqrt(np.linalg.inv(box.correlation).diagonal())
    is_narrow, width = box.width < least, box.width
    if is_narrow.any():  # so narrow a box has a probability in proportion to its width
        extra = np.maximum(least - width, 0)
        box = Box(box.correlation, box.lower - extra / 2, box.upper + extra / 2, width + extra)
        log_divisor += float(np.log(least[is_narrow] / width[is_narrow]).sum())
    limits = np.array([box.lower, box.upper])

    def signed_density(variables: list[int], sides: tuple[int, ...]) -> float:
        values = limits[list(sides), variables]
        if np.isinf(values).any():
            return 0.0
        log_density = _log_density(box, variables, values, log_inside)
        return math.exp(log_density - log_divisor) * (-1) ** sides.count(0)

    size = len(box)
    by_limits = np.array([[signed_density([i], (side,)) for i in range(size)] for side in (0, 1)])
    cov = np.zeros((size, size))
    for i, j in combinations(range(size), 2):
        cov[i, j] = cov[j, i] = sum(signed_density([i, j], sides) for sides in product((0, 1), repeat=2)) / 2
    # Changing a variable's unit changes nothing, which gives the diagonal.
    by_unit = (np.where(np.isfinite(limits), limits, 0) * by_limits).sum(axis=0)
    np.fill_diagonal(cov, -by_unit / 2 - (cov * box.correlation).sum(axis=1))
    mean = -by_limits.sum(axis=0)
    if is_narrow.any():
        by_width = math.exp(log_inside(box) - log_divisor) / width[is_narrow]
        by_limits[:, is_narrow] = [-by_width, by_width] - mean[is_narrow] / 2
    return Gradient(mean, cov, by_limits[0], by_limits[1], 1e-8 * np.abs(mean).max() + 0 * mean)


def _log_density(box: Box, fixed: list[int], values: Array, log_inside: Callable[[Box], float]) -> float:
    """Of the fixed variables at those values, with the others inside."""
    cov, mean, total = box.correlation, np.zeros(len(box)), 0.0
    for i, value in zip(fixed, values, strict=True):
        slope, surprise = cov[i] / cov[i, i], value - mean[i]
        total -= (surprise**2 / cov[i, i] + math.log(2 * math.pi * cov[i, i])) / 2
        cov, mean = cov - np.outer(slope, cov[i]), mean + slope * surprise
    if not (others := [i for i in range(len(box)) if i not in fixed]):
        return total
    sd = np.sqrt(cov.diagonal()[others])
    limits = (
        (row[others] - shift) / sd
        for row, shift in ((box.lower, mean[others]), (box.upper, mean[others]), (box.width, 0))
    )
    return total + log_inside(Box(cov[others][:, others] / sd / sd[:, None], *limits))
