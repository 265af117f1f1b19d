"""From a question with pins and constraints to a plain box, and from its variables back to the user's."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_solve

from gpexp.checks import Array
from gpexp.covariance.base import CLASHING_PINS, EMPTY, SOLVING, NoRoom
from gpexp.covariance.constants import meets, vanishes
from gpexp.covariance.dense import from_root
from gpexp.covariance.rounding import precision_of
from gpexp.orthant.box import Box
from gpexp.orthant.question import Question
from gpexp.orthant.truncated.magnifying import Gaussian, confining_faces, magnified


@dataclass(frozen=True)
class Restriction:
    """v = anchor + (mean + gain @ c + root @ z), for c in `box` and independent standard normal z."""

    box: Box
    anchor: Array
    mean: Array
    gain: Array
    root: Array
    log_ratio: float  # from the box's probability to the region's
    pins: (
        Array  # the value that equalities give each limited variable, or NaN; that probability is given them
    )


def restrict(question: Question) -> Restriction:
    """Equalities, whether stated or forced, are conditioned on, and what is nearly one is magnified."""
    is_plain, size = question.constraints is None, len(question.mean)
    A = np.eye(size) if question.constraints is None else question.constraints
    refusal = NoRoom(EMPTY if question.rows is None else f"the constraints cannot all hold: {EMPTY}")
    inner, limits = question.of_limited(), np.c_[question.lower, question.upper]
    gaussian = Gaussian(np.zeros(size), question.mean, _root(question, inner), question.covariance.scale)
    sizes, is_constant = np.abs(A) @ gaussian.sizes, inner.covariance.scale == 0
    if not meets(inner.mean, inner.lower, inner.upper, inner.slack)[is_constant].all():
        raise refusal
    limits[is_constant] = -np.inf, np.inf
    is_pin = (limits[:, 0] == limits[:, 1]) & np.isfinite(limits[:, 0])
    pins, held = 2 * np.flatnonzero(is_pin), np.zeros(len(A), bool)
    values = np.full(len(A), np.nan)
    while True:
        if len(pins):
            values[pins // 2] = limits.ravel()[pins]
            gaussian, limits[pins // 2] = (
                _pinned(gaussian, A[pins // 2], values[pins // 2]),
                (-np.inf, np.inf),
            )
        if len(pins) or held.any():
            inner = _about(gaussian, A, limits, held, inner)
        if (room := inner.room) is None or (room.play < 0).any():
            raise refusal
        pins = room.faces[room.play == 0]
        if len(pins):
            continue
        faces, spreads = confining_faces(inner, room)
        rows, ends = A[faces // 2], limits.ravel()[faces]
        if (closer := magnified(gaussian, rows, ends, spreads, sizes[faces // 2])) is None:
            break
        gaussian, held[faces // 2] = closer, True

    box, (anchor, mean, root) = room.box, (gaussian.anchor, gaussian.mean, gaussian.root)
    sd = inner.covariance.scale[box.places]
    unit = (root[box.places] if is_plain else A[box.places] @ root) / sd[:, None]
    gain = root @ cho_solve((box.root(), True), unit).T if len(box) else np.empty((size, 0))
    rest = root - gain @ unit
    is_pin = ~np.isnan(values)
    if is_plain:  # the box's variables are the user's own, and need no regression
        gain[box.places], rest[box.places] = np.diag(sd), 0
        anchor, mean = np.where(is_pin, values, anchor), np.where(is_pin, 0, mean)
    return Restriction(box, anchor, mean, gain, rest, gaussian.log_ratio, values)


def _root(question: Question, inner: Question) -> Array:
    """Without what rounding has left along the rows that cancel."""
    root, scale = np.asarray(question.covariance.root()), question.covariance.scale
    if question.constraints is None or inner.covariance.scale.all():
        return root
    rows = question.constraints[inner.covariance.scale == 0]
    return root - scale[:, None] * np.linalg.lstsq(rows * scale, rows @ root, rcond=SOLVING)[0]


def _about(gaussian: Gaussian, A: Array, limits: Array, held: np.ndarray, before: Question) -> Question:
    """The question about the rows, without the limits that constants meet."""
    sizes, centres = np.abs(A) @ gaussian.sizes, A @ gaussian.mean
    covariance = from_root(A @ gaussian.root, sizes, False, before.covariance.epsilon)
    lower, upper = limits.T - A @ gaussian.anchor
    slack = gaussian.slack(A, before.epsilon)
    is_met = (covariance.scale == 0) & (
        held | meets(centres, lower, upper, np.maximum(slack, _solving(gaussian, A)))
    )
    lower, upper = np.where(is_met, -np.inf, lower), np.where(is_met, np.inf, upper)
    return Question(covariance, centres, lower, upper, source=before, inherited=slack)


def _solving(gaussian: Gaussian, A: Array) -> Array:
    """By how much solving equations may have missed each row's value."""
    return SOLVING * np.abs(A) @ (gaussian.sizes + np.abs(gaussian.mean) + np.abs(gaussian.anchor))


def _pinned(gaussian: Gaussian, A: Array, values: Array) -> Gaussian:
    """Given A @ v = values."""
    sizes, wanted = np.abs(A) @ gaussian.sizes, values - A @ gaussian.anchor
    units = np.where(sizes > 0, sizes, 1)
    left, singular, right = np.linalg.svd(A @ gaussian.root / units[:, None])
    rank = np.count_nonzero(~vanishes(singular, np.ones(1)))
    gain = gaussian.root @ right[:rank].T @ (left[:, :rank] / singular[:rank] / units[:, None]).T
    found = gaussian.moved(A, wanted, gain, gaussian.root @ right[rank:].T)
    slack = np.maximum(_solving(found, A), found.slack(A, precision_of(values)))
    if (np.abs(A @ found.mean - wanted) > slack).any():
        raise NoRoom(CLASHING_PINS)
    return found
