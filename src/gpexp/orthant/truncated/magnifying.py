"""Far tails and thin regions, in which a variable keeps closer to its limit than its own digits can show.

If it stays within about d of the limit, a weight exp(−½(distance·10⁻⁴/d)²) changes its law by 10⁻⁸. With
that weight the Gaussian is another one, measured from the limit, for which d is 10⁻⁴ standard deviations.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cho_solve, cholesky, qr, solve_triangular
from scipy.optimize import nnls

from gpexp.checks import Array, Indices
from gpexp.covariance.constants import slack_of_sums, vanishes
from gpexp.covariance.dense import low_rank_root
from gpexp.orthant.box import FARTHEST, TOO_FAR, Box
from gpexp.orthant.question import Question
from gpexp.orthant.singular import THIN, Room

FAR = 1e3  # standard deviations, from which a limit may confine a variable that closely
_SPREAD = 1e-4  # in standard deviations: its square is the error, and the samplers keep 8 digits of it
MAGNIFYING_ERROR = _SPREAD**2
_LEAST_PIVOT = 1e-4  # of a row's size: what it must add to the others that are magnified


@dataclass(frozen=True)
class Gaussian:
    """v = anchor + (mean + root @ z)."""

    anchor: Array
    mean: Array
    root: Array
    sizes: Array  # of the numbers whose rounding each row of the root carries
    log_ratio: float = 0.0  # from a region's probability under this Gaussian to that under the user's

    def moved(self, A: Array, wanted: Array, gain: Array, root: Array) -> "Gaussian":
        """With that root, and the mean moved by `gain` until A @ mean is as wanted."""
        mean = self.mean
        for _ in range(3):  # each step leaves the rounding of the one before
            mean = mean + gain @ (wanted - A @ mean)
        return replace(
            self, mean=mean, root=root * ~vanishes(np.linalg.norm(root, axis=1), self.sizes)[:, None]
        )

    def slack(self, A: Array, epsilon: float) -> Array:
        """How far rounding may have moved the rows' means."""
        return slack_of_sums(np.abs(A) @ (np.abs(self.anchor) + np.abs(self.mean)), epsilon)


def confining_faces(question: Question, room: Room) -> tuple[Indices, Array]:
    """The limits that variables keep very close to, numbered as in `Room`; and about how close."""
    box, dense = question.limited_box, question.covariance.dense("this use")
    assert box is not None
    spreads = np.full((len(dense.scale), 2), np.inf)
    if (distance := box.limits.distance) > FARTHEST:
        raise ValueError(TOO_FAR)
    if distance > FAR:
        spreads[box.places] = 1 / np.maximum(_pressures(box), 1)
    if not dense.is_singular:  # or else the answer may hang on its rounding, which the sampler must see
        sides = spreads[box.places].argmin(axis=1)
        spreads[box.places, sides] = np.minimum(spreads[box.places, sides], box.width)
    np.minimum.at(spreads.ravel(), room.faces, room.play)
    faces = np.flatnonzero(spreads < THIN)
    return faces, spreads.ravel()[faces] * dense.scale[faces // 2]


def _pressures(box: Box) -> Array:
    """The slope of the log density against each limit, at the likeliest point (Lawson & Hanson 1974)."""
    root, distances = low_rank_root(box.correlation), np.c_[box.lower, -box.upper]
    finite, farthest = np.isfinite(distances), distances.max()
    normals = np.stack([root, -root], axis=1)[finite]
    system = np.vstack([normals.T, np.maximum(distances[finite] / farthest, -1 / _LEAST_PIVOT)])
    weights = nnls(system, np.eye(len(system))[-1], maxiter=30 * len(normals))[0]
    pressures = np.zeros(distances.shape)
    if (rest := 1 - system[-1] @ weights) > _LEAST_PIVOT**2:
        pressures[finite] = farthest * weights / rest
    return pressures


def magnified(gaussian: Gaussian, A: Array, limits: Array, spreads: Array, sizes: Array) -> Gaussian | None:
    """For rows that keep within about `spreads` of those limits; None if there is none to magnify."""
    if not len(A):
        return None
    basis, triangle, order = qr((A @ gaussian.root / spreads[:, None]).T * spreads.min(), pivoting=True)
    pivots = np.abs(triangle.diagonal())
    order = order[: len(pivots)]
    is_clear = pivots * (spreads[order] / spreads.min()) > _LEAST_PIVOT * sizes[order]
    if not (count := int(np.cumprod(is_clear).sum())):
        return None
    A, limits, units = A[order[:count]], limits[order[:count]], spreads[order[:count]] / _SPREAD
    # The rows are limits + units·t, and z moves by basis @ steps @ t.
    steps = solve_triangular(triangle[:count, :count], np.eye(count), trans="T") * (spreads.min() / _SPREAD)
    along, wanted = gaussian.root @ basis[:, :count] @ steps, limits - A @ gaussian.anchor
    at_limits = gaussian.moved(A, wanted, along / units, gaussian.root @ basis[:, count:])
    distance = steps @ ((wanted - A @ gaussian.mean) / units)
    upper = cholesky(np.eye(count) + steps.T @ steps)
    centre = -cho_solve((upper, False), steps.T @ distance)
    root = np.c_[solve_triangular(upper, along.T, trans="T").T, at_limits.root]
    log_ratio = np.log(np.abs(steps.diagonal()) / upper.diagonal()).sum()
    log_ratio += (np.sum((upper @ centre) ** 2) - distance @ distance) / 2
    anchor, sizes = gaussian.anchor + at_limits.mean, np.linalg.norm(root, axis=1)
    return Gaussian(anchor, along @ centre, root, sizes, gaussian.log_ratio + float(log_ratio))
