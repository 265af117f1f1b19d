"""The public function for many boxes."""

from __future__ import annotations

import math
import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gpexp import checks
from gpexp.checks import Array
from gpexp.numerics.threads import in_threads, using
from gpexp.orthant.batch.boxes import Boxes, Found, check_boxes
from gpexp.orthant.batch.lattice import MOST_POINTS, random_shifts
from gpexp.orthant.batch.routes import regularity, solve
from gpexp.orthant.gradients.gradient import Gradient
from gpexp.orthant.options import Seed, check_seed

_SAMPLES, _GROUPS = 1024, 8
_CHUNK = 2**21  # samples × variables in one compiled call, so that Ctrl-C is heard and threads share the work


@dataclass(frozen=True, eq=False)
class Estimates:
    """What `box_probabilities` returns: the fields of `Estimate`, each with an entry for each box.

    Parameters
    ----------
    log_probability, standard_error : (B,) array
        The natural logarithm, and its error. An empty box has −inf.
    status, method, message : (B,) array of str
        `message` is empty unless that box's result is in doubt.
    samples : (B,) array of int
        How many were spent on each.
    gradient : Gradient or None
        The derivatives of each `log_probability`, if they were asked for.

    Examples
    --------
    >>> gpexp.box_probabilities([[1]], [[0], [1]], np.inf).probability.round(3)
    array([0.5  , 0.159])
    """

    log_probability: Array
    standard_error: Array
    status: np.ndarray
    method: np.ndarray
    samples: np.ndarray
    message: np.ndarray
    gradient: Gradient | None = None

    @property
    def probability(self) -> Array:
        """Underflows to 0 below about 1e-308; `log_probability` does not."""
        return np.exp(self.log_probability)


def box_probabilities(
    cov: ArrayLike,
    lower: ArrayLike,
    upper: ArrayLike,
    *,
    mean: ArrayLike | None = None,
    gradient: bool = False,
    samples: int | None = None,
    seed: Seed = None,
    workers: int = 1,
) -> Estimates:
    """The normal probabilities of many small boxes, in compiled code, as a likelihood needs them.

    A box with limits on up to three variables is exact. With a fixed seed any other is a smooth function of
    its arguments too, and the gradient is that function's. The exception is a box that is singular, or too
    hard for a lattice: it gets the answer of `box_probability`, and the name of that call's `method`.

    Parameters
    ----------
    cov : (N, N) or (B, N, N) array
        Shared, or one for each box. N is at most 200.
    lower, upper : float, (N,) or (B, N) array
        May be infinite.
    mean : float, (N,) or (B, N) array, optional
        0 by default.
    gradient : bool
        Also give each box's derivatives by its mean, covariance and limits. For a shared argument, sum them.
    samples : int, optional
        For each box: 1024 by default, and otherwise rounded up to whole lattices. A hard box gets more.
    seed : int or numpy.random.Generator, optional
        Fixes the answer. The boxes' errors are independent of each other.
    workers : int
        Threads; −1 for all. The numbers are the same for any count.

    Returns
    -------
    Estimates
        `log_probability`, `standard_error` and `gradient`, each with a leading axis of B boxes.

    Examples
    --------
    >>> means = [[0, 0, 0], [1, 0, -1]]
    >>> result = gpexp.box_probabilities(0.5 + 0.5 * np.eye(3), 0, np.inf, mean=means, gradient=True, seed=0)
    >>> result.probability.round(3), result.gradient.mean.shape
    (array([0.25 , 0.126]), (2, 3))
    """
    rng, gradient = check_seed(seed), checks.flag("gradient", gradient)
    samples = _SAMPLES if samples is None else checks.whole("samples", samples)
    covs, vectors = check_boxes(cov, {"lower": lower, "upper": upper, "mean": 0 if mean is None else mean})
    count, size = len(vectors), vectors.shape[2]
    points = min(1 << max(samples // _GROUPS, 1).bit_length() - 1, MOST_POINTS)
    groups = max(math.ceil(samples / points), _GROUPS)
    checks.require_memory(
        f"{count:,} boxes of {size} variables", count * size * (4 * groups + gradient * size + 6)
    )
    boxes = Boxes(
        np.arange(count),
        np.broadcast_to(covs, (count, size, size)),
        np.broadcast_to(regularity(covs), count),
        vectors,
        random_shifts(count, groups, points, size - 1, rng),
        rng.integers(2**63, size=count),
    )
    found, step = Found.blank(count, size * gradient), max(_CHUNK // ((groups * points + size) * size), 1)

    def run(start: int) -> None:
        own = slice(start, start + step)
        found.put(own, solve(boxes.rows(own), points, gradient))

    with using(workers):
        list(in_threads(run, range(0, count, step)))
    if (listed := np.flatnonzero(found.message != "")).size:
        names = ", ".join(map(str, listed[:5])) + f" and {len(listed) - 5} more" * (len(listed) > 5)
        warnings.warn(f"box {names}: {found.message[listed[0]]}", checks.AccuracyWarning, stacklevel=2)
    by_lower, by_upper, by_mean = found.by_vectors.swapaxes(0, 1)
    slopes = Gradient(by_mean, found.by_covs, by_lower, by_upper, np.full_like(by_mean, np.nan))
    return Estimates(
        found.log_probability,
        found.error,
        np.select([np.isnan(found.log_probability), found.message != ""], ["failed", "doubtful"], "ok"),
        found.method.astype(str),
        found.samples,
        found.message.astype(str),
        slopes if gradient else None,
    )
