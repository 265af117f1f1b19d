"""The exact gradient of a small box, from the Gaussian's density over its faces and edges (Plackett 1954).

A box's arrays may have a leading axis, and so hold many.
"""

import math
from itertools import combinations, product

import numpy as np

from gpexp.checks import Array
from gpexp.covariance.dense import by_matrix
from gpexp.numerics.normal import LOG_ROOT_2PI, truncated
from gpexp.orthant.box import Box
from gpexp.orthant.exact.small import log_inside
from gpexp.orthant.gradient import Gradient

_NARROWEST = 1e-4  # conditional standard deviations; two faces that are closer cancel in rounding
_PARALLEL = 1e-12  # the sine of an angle between two sides that is only rounding


def from_faces(box: Box, log_divisor: Array | float) -> Gradient:
    """The derivatives of P, over exp(log_divisor)."""
    least = _NARROWEST / np.sqrt(_diagonal(np.linalg.inv(box.correlation)))
    # So narrow a box has a probability in proportion to its width.
    width, extra = box.width, np.maximum(least - box.width, 0)
    box = Box(box.correlation, box.lower - extra / 2, box.upper + extra / 2, width + extra)
    log_divisor = log_divisor + np.log1p(extra / width).sum(axis=-1)
    limits, size = np.array([box.lower, box.upper]), width.shape[-1]

    def signed_density(sides: dict[int, int]) -> Array:
        values = {i: limits[side, ..., i] for i, side in sides.items()}
        return np.exp(_log_density(box, values) - log_divisor) * (-1) ** list(sides.values()).count(0)

    by_limits, cov = np.zeros_like(limits), np.zeros(box.correlation.shape)
    for side, i in product((0, 1), range(size)):
        by_limits[side, ..., i] = signed_density({i: side})
    for i, j in combinations(range(size), 2):
        corners = (signed_density({i: first, j: second}) for first, second in product((0, 1), repeat=2))
        cov[..., i, j] = cov[..., j, i] = sum(corners) / 2
    # Changing a variable's unit changes nothing, which gives the diagonal.
    by_unit = (np.where(np.isfinite(limits), limits, 0) * by_limits).sum(axis=0)
    cov[..., range(size), range(size)] = -by_unit / 2 - (cov * box.correlation).sum(axis=-1)
    mean = -by_limits.sum(axis=0)
    if extra.any():
        by_width = np.exp(log_inside(box) - log_divisor)[..., None] / width
        by_limits = np.where(extra > 0, [-by_width, by_width] - mean / 2, by_limits)
    error = 1e-8 * np.abs(mean).max(axis=-1, keepdims=True, initial=0) + 0 * mean
    return Gradient(mean, cov, by_limits[0], by_limits[1], error)


def from_sides(box: Box, root: Array, log_divisor: float) -> Gradient:
    """The same for a box of rank two or less, whose faces are segments. The root has a column for each."""
    normals, by_limits = np.pad(root, [(0, 0), (0, 2 - root.shape[1])]), np.zeros((2, len(box)))
    limits, by_root = np.array([box.lower, box.upper]), np.zeros(normals.shape)
    for side, i in np.argwhere(np.isfinite(limits)):
        along, foot = normals[i, ::-1] * [1, -1], normals[i] * limits[side, i]
        rates, room = normals @ along, limits - normals @ foot
        crosses = np.abs(rates) > _PARALLEL
        back, forth = np.sort(room[:, crosses] / rates[crosses], axis=0)
        low, high = back.max(initial=-math.inf), forth.min(initial=math.inf)
        is_outside = (room[0] > _PARALLEL) | (room[1] < -_PARALLEL)
        if low < high and not np.delete(is_outside & ~crosses, i).any():
            log_mass, mean, _ = truncated(*np.array([[low], [high], [high - low], [0.0], [1.0]]))[:, 0]
            density = math.exp(log_mass - limits[side, i] ** 2 / 2 - LOG_ROOT_2PI - log_divisor)
            by_limits[side, i] = density if side else -density
            by_root[i] -= by_limits[side, i] * (foot + mean * along)
    mean, cov = -by_limits.sum(axis=0), by_matrix(by_root[:, : root.shape[1]], root)
    return Gradient(mean, cov, by_limits[0], by_limits[1], np.full(len(box), 1e-8 * np.abs(by_limits).max()))


def _log_density(box: Box, values: dict[int, Array]) -> Array:
    """Of some variables at those values, with the others inside."""
    exists = np.asarray(np.isfinite(list(values.values())).all(axis=0))
    cov, mean, total = box.correlation, np.zeros(box.lower.shape), np.where(exists, 0, -math.inf)
    if not exists.any():
        return total
    for i, value in values.items():
        variance, surprise = cov[..., i, i], np.where(exists, value, 0) - mean[..., i]
        slope = cov[..., i] / variance[..., None]
        total = total - (surprise**2 / variance + np.log(2 * math.pi * variance)) / 2
        cov, mean = cov - slope[..., None] * cov[..., None, i, :], mean + slope * surprise[..., None]
    others = [i for i in range(cov.shape[-1]) if i not in values]
    cov = cov[..., others, :][..., others]
    sd, width = np.sqrt(_diagonal(cov)), np.where(exists[..., None], box.width, 0)
    lower, upper, width = (row[..., others] / sd for row in (box.lower - mean, box.upper - mean, width))
    return total + log_inside(Box(cov / sd[..., None] / sd[..., None, :], lower, upper, width))


def _diagonal(matrices: Array) -> Array:
    return matrices.diagonal(axis1=-2, axis2=-1)
