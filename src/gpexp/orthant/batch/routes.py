"""Which method each box of a batch gets: quadrature, lattices, or a single call."""

import math

import numpy as np
from scipy.special import stdtrit

from gpexp.checks import EPSILON, Array
from gpexp.orthant.answer import answer
from gpexp.orthant.batch import kernel, twist
from gpexp.orthant.batch.boxes import Boxes, Found
from gpexp.orthant.batch.lattice import MOST_POINTS, lattice
from gpexp.orthant.box import FARTHEST, Box
from gpexp.orthant.compiled.quadrature import TOLERANCE
from gpexp.orthant.constants import constants
from gpexp.orthant.effort import Effort
from gpexp.orthant.exact import small
from gpexp.orthant.gradients.faces import from_faces
from gpexp.orthant.question import check_question
from gpexp.orthant.rounding import precision_of

_ASYMMETRY = 1e-6  # of a correlation; more than that needs a single call's repair
_CLEAR = 2e3  # times the precision of its numbers, a pivot that is more than rounding
_FAR = 1e3  # standard deviations, for each that the box lies from the mean
# Passes of EP; points, as a multiple of those asked for; and the share of effective samples at which a run
# has no say. From twice that share it stands alone. Two passes are enough unless the limits pull on each
# other down a long line, as those of differences do.
_RUNGS = ((2, 1, 0.15), (16, 4, 0.05))
# Eight groups can agree by chance. A lattice's error is typically this share of what the spread of its
# quarters says, and that is far steadier, so the error bar is kept above it.
_OF_QUARTERS = 0.3
_LARGEST_TRUSTED_ERROR = 0.1  # of log P


def regularity(covs: Array) -> Array:
    """0 for a matrix in which a single call may find a constant, a dependence or something to repair."""
    sd = np.sqrt(np.abs(covs.diagonal(axis1=1, axis2=2)))
    is_even = np.abs(covs - covs.swapaxes(1, 2)) <= _ASYMMETRY * sd[:, None] * sd[..., None]
    pivots, precision = twist.least_pivots(covs), precision_of(covs)
    is_clear = (pivots > _CLEAR * precision) & ~constants(covs, precision)[0].any(axis=1)
    return pivots * (is_clear & is_even.all(axis=(1, 2)))


def solve(boxes: Boxes, points: int, gradient: bool) -> Found:
    """A box costs what its limited variables cost."""
    count, _, size = boxes.vectors.shape
    found, (near, distance) = Found.blank(count, size * gradient), _without_far_limits(boxes)
    is_empty = (boxes.regularity > 0) & (boxes.vectors[:, 0] == boxes.vectors[:, 1]).any(axis=1)
    is_regular = is_empty | ((boxes.regularity > 0) & (distance < FARTHEST))
    found.put(~is_regular, _singly(boxes.rows(~is_regular), gradient))
    found.log_probability[is_empty] = -math.inf
    found.by_covs[is_empty] = found.by_vectors[is_empty] = math.nan

    rest = np.flatnonzero(is_regular & ~is_empty)
    boxes = near.rows(rest)
    is_limited = np.isfinite(boxes.vectors[:, 0]) | np.isfinite(boxes.vectors[:, 1])
    counts = is_limited.sum(axis=1)
    for limited in np.unique(counts[counts > 0]):
        rows = counts == limited
        places = np.nonzero(is_limited[rows])[1].reshape(-1, limited)
        own = boxes.rows(rows).variables(places)
        part = _exactly(own, gradient) if limited <= small.MOST_VARIABLES else _climb(own, points, gradient)
        size_of_log = np.abs(part.log_probability)
        rounding = TOLERANCE * limited + 1e-12 * size_of_log + EPSILON / own.regularity * (1 + size_of_log)
        part = part._replace(error=np.hypot(part.error, rounding))
        found.put(rest[rows], part.among(size, places) if gradient else part)
    return found


def _without_far_limits(boxes: Boxes) -> tuple[Boxes, Array]:
    """Users write a huge number for "no limit". Also gives how many deviations each box is from its mean."""
    (lower, upper, mean), variances = boxes.vectors.swapaxes(0, 1), boxes.covs.diagonal(axis1=1, axis2=2)
    with np.errstate(all="ignore"):  # what comes of an irregular matrix is not used
        nearest, sd = np.clip(mean, lower, upper), np.sqrt(variances)
        distance = np.max(np.abs(nearest - mean) / sd, axis=1, initial=1)
        reach = _FAR * sd * distance[:, None]
        lower = np.where(lower < nearest - reach, -math.inf, lower)
        upper = np.where(upper > nearest + reach, math.inf, upper)
    return boxes._replace(vectors=np.stack([lower, upper, mean], axis=1)), distance


def _exactly(boxes: Boxes, gradient: bool) -> Found:
    (lower, upper, mean), sd = boxes.vectors.swapaxes(0, 1), np.sqrt(boxes.covs.diagonal(axis1=1, axis2=2))
    products = sd[:, None] * sd[..., None]
    arrays = boxes.covs / products, (lower - mean) / sd, (upper - mean) / sd, (upper - lower) / sd
    logs = small.log_inside(Box(*arrays))
    is_sure = logs > small.NEAR_ONE
    logs[is_sure] = np.log1p(-np.exp(small.log_outside(Box(*(array[is_sure] for array in arrays)))))
    found = Found.blank(len(logs), 0)._replace(log_probability=logs)
    if not gradient:
        return found
    by = from_faces(Box(*arrays), logs)
    return found._replace(
        by_covs=by.cov / products, by_vectors=np.stack([by.lower, by.upper, by.mean], axis=1) / sd[:, None]
    )


def _climb(boxes: Boxes, points: int, gradient: bool, rung: int = 0) -> Found:
    """A run with uneven weights gives way to the next rung's; gradually, to keep the value smooth."""
    if rung == len(_RUNGS):
        return _singly(boxes, gradient)
    passes, multiple, least = _RUNGS[rung]
    settings = min(multiple * points, MOST_POINTS), passes
    found, effective = _on_lattices(boxes, *settings, gradient)
    height = np.clip(np.nan_to_num(np.log2(effective / least)), 0, 1)
    if not (is_hard := height < 1).any():
        return found
    better = _climb(boxes.rows(is_hard), points, gradient, rung + 1)
    better.samples[:] += found.samples[is_hard]
    if (is_mixed := is_hard & (height > 0)).any():
        t, own = height[is_mixed], height[is_hard] > 0
        share, slope = t**3 * (10 + t * (6 * t - 15)), 30 * (t * (1 - t)) ** 2 / math.log(2)
        gap = found.log_probability[is_mixed] - better.log_probability[own]
        better.log_probability[own] += share * gap
        better.error[own] += share * (found.error[is_mixed] - better.error[own])
        if gradient:
            squares = _on_lattices(boxes.rows(is_mixed), *settings, True, of_squares=True)[0]
            for name in ("by_covs", "by_vectors"):
                first, second = getattr(found, name)[is_mixed], getattr(better, name)
                by_log_effective = 2 * (first - getattr(squares, name))
                second[own] += (share * (first - second[own]).T + gap * slope * by_log_effective.T).T
    found.put(is_hard, better)
    return found


def _on_lattices(
    boxes: Boxes, points: int, passes: int, gradient: bool, *, of_squares: bool = False
) -> tuple[Found, Array]:
    """With the share of each box's samples that are effective."""
    (count, groups, _), size = boxes.shifts.shape, boxes.vectors.shape[2]
    found, results = Found.blank(count, size * gradient, "lattice"), np.full((count, 5), math.nan)
    covs, vectors, shifts = map(np.ascontiguousarray, (boxes.covs, boxes.vectors, boxes.shifts))
    rows = lattice(points, size - 1)
    kernel.run(covs, vectors, rows, shifts, passes, of_squares, results, found.by_covs, found.by_vectors)
    logs, spread, quarters, unseen, effective = results.T
    # With so few groups, Student's t is matched at three standard errors.
    error = np.hypot(np.maximum(spread * stdtrit(groups - 1, 0.99865) / 3, _OF_QUARTERS * quarters), unseen)
    found.by_covs[logs > 0] = found.by_vectors[logs > 0] = 0
    found.samples[:] = groups * points
    found.message[error > _LARGEST_TRUSTED_ERROR] = "the error is large, and may be larger than reported"
    return found._replace(log_probability=np.minimum(logs, 0), error=error), effective / found.samples


def _singly(boxes: Boxes, gradient: bool) -> Found:
    found = Found.blank(len(boxes.covs), boxes.vectors.shape[2] * gradient)
    for row, (number, cov, _, vectors, _, seed) in enumerate(zip(*boxes, strict=True)):
        try:
            question, rng = check_question(cov, *vectors), np.random.default_rng(seed)
            one = answer(question, "auto", Effort(gradient=gradient), rng, complement=False)
        except ValueError as error:
            raise ValueError(f"box {number}: {error}") from None
        by = one.gradient
        slopes = (by.cov, [by.lower, by.upper, by.mean]) if by else (math.nan, math.nan)
        facts = one.log_probability, one.standard_error, one.samples, one.method or "auto", one.message
        found.put(row, (*facts, *slopes))
    return found
