"""The public function for many boxes, and its checks."""

from __future__ import annotations

import math
import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from gpexp import checks
from gpexp.checks import Array
from gpexp.input_names import agreed_names, names_along, positions
from gpexp.orthant.batch import kernel
from gpexp.orthant.batch.lattice import MOST_POINTS, MOST_SMOOTHED, lattice
from gpexp.orthant.gradients.gradient import Gradient
from gpexp.orthant.options import Seed, check_seed
from gpexp.orthant.threads import in_threads, using

MOST_VARIABLES = 200
_SAMPLES, _GROUPS = 1024, 8
_FAR = 1e3  # standard deviations
_ASYMMETRY = 1e-6
_FEWEST_EFFECTIVE, _LARGEST_TRUSTED_ERROR = 0.2, 0.1  # as a share of the samples; of log P
_CHUNK = 2**21  # samples × variables in one compiled call, so that Ctrl-C is heard and threads share the work


@dataclass(frozen=True, eq=False)
class Estimates:
    """What `box_probabilities` returns: the fields of `Estimate`, each with an entry for each box.

    Parameters
    ----------
    log_probability, standard_error : (B,) array
        The natural logarithm, and its error. An empty box has −inf. To stay smooth, it is not cut off at 0:
        for a box that is nearly sure it may pass 0, by about its error.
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

    With a fixed seed each value is a smooth function of its arguments, and the gradient is that function's.

    Parameters
    ----------
    cov : (N, N) or (B, N, N) array
        Shared, or one for each box. Positive definite, with N at most 200.
    lower, upper : float, (N,) or (B, N) array
        May be infinite.
    mean : float, (N,) or (B, N) array, optional
        0 by default.
    gradient : bool
        Also give each box's derivatives by its mean, covariance and limits. For a shared argument, sum them.
    samples : int, optional
        For each box: 1024 by default, and otherwise rounded up to whole lattices.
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
    covs, vectors = _check_boxes(cov, {"lower": lower, "upper": upper, "mean": 0 if mean is None else mean})
    count, size = len(vectors), vectors.shape[2]
    points = min(1 << max(samples // _GROUPS, 1).bit_length() - 1, MOST_POINTS)
    groups = max(math.ceil(samples / points), _GROUPS)
    checks.require_memory(
        f"{count:,} boxes of {size} variables", count * size * (groups + gradient * size + 6)
    )
    rows, shifts = lattice(points, size - 1), rng.random((count, groups, size - 1))
    results = np.empty((count, 4))
    by_covs, by_vectors = (np.full((count * gradient, height, size), np.nan) for height in (size, 3))
    step = max(_CHUNK // (groups * points * size), 1)

    def run(start: int) -> None:
        own = slice(start, start + step)
        kernel.run(
            covs[own] if len(covs) > 1 else covs,
            vectors[own],
            rows,
            shifts[own],
            results[own],
            by_covs[own],
            by_vectors[own],
        )

    with using(workers):
        list(in_threads(run, range(0, count, step)))
    by_lower, by_upper, by_mean = by_vectors.swapaxes(0, 1)
    slopes = (
        Gradient(by_mean, by_covs, by_lower, by_upper, np.full_like(by_mean, np.nan)) if gradient else None
    )
    return _judged(results, groups, points, size, len(covs) > 1, slopes)


def _judged(
    results: Array, groups: int, points: int, size: int, has_covs: bool, gradient: Gradient | None
) -> Estimates:
    log_p, spread, unseen, effective = results.T.copy()
    if (indefinite := np.flatnonzero(effective == 0)).size:
        where = f"cov[{indefinite[0]}], of box {indefinite[0]}," if has_covs else "cov"
        raise ValueError(f"{where} is not positive definite; box_probability takes a singular one")
    rounding = np.where(log_p > -math.inf, 1e-9 * size + 1e-12 * np.abs(log_p), 0)
    # With so few groups, Student's t is matched at three standard errors. They may also agree by chance, more
    # closely than a folded lattice can integrate such weights.
    spread *= stdtrit(groups - 1, 0.99865) / 3
    unevenness = np.maximum(groups * points / effective - 1, 0) * (size - 1 > MOST_SMOOTHED)
    error = np.sqrt(spread**2 + unevenness / (groups * points**2 * 8) + unseen**2 + rounding**2)
    failed = np.isnan(log_p + error)
    in_doubt = failed | (effective < _FEWEST_EFFECTIVE * groups * points) | (error > _LARGEST_TRUSTED_ERROR)
    doubt = "a few samples carry most of the weight, so the error may be far larger than reported"
    if (listed := np.flatnonzero(in_doubt)).size:
        names = ", ".join(map(str, listed[:5])) + f" and {len(listed) - 5} more" * (len(listed) > 5)
        warnings.warn(f"box {names}: {doubt}", checks.AccuracyWarning, stacklevel=3)
    method, samples = np.full(len(log_p), "lattice"), np.full(len(log_p), groups * points)
    return Estimates(
        log_p,
        error,
        np.where(failed, "failed", "ok"),
        method,
        samples,
        np.where(in_doubt, doubt, ""),
        gradient,
    )


def _check_boxes(cov: ArrayLike, given: dict[str, ArrayLike]) -> tuple[Array, Array]:
    """The covariances, one or B; and the vectors, B × (lower, upper, mean) × N."""
    if (shape := getattr(cov, "shape", None)) and shape[-1] > MOST_VARIABLES:
        raise ValueError(
            f"a batch takes at most {MOST_VARIABLES} variables, not {shape[-1]}; use box_probability"
        )
    covs = checks.real_array("cov", cov)
    if (
        covs.ndim not in (2, 3)
        or covs.shape[-1] != covs.shape[-2]
        or not 0 < covs.shape[-1] <= MOST_VARIABLES
    ):
        raise ValueError(
            f"cov must have shape (N, N) or (B, N, N) with N ≤ {MOST_VARIABLES}; it has {covs.shape}"
        )
    arrays = {name: checks.real_array(name, v, allow_infinite=name != "mean") for name, v in given.items()}
    own = {
        name: names_along(v, arrays[name].ndim - 1) if arrays[name].ndim else None
        for name, v in given.items()
    }
    names, size = agreed_names({"cov": names_along(cov, covs.ndim - 1)} | own, "variables"), covs.shape[-1]
    if covs.ndim == 2:
        covs = np.ascontiguousarray(covs[positions(names_along(cov, 0), names)])
    counts = {"cov": len(covs)} if covs.ndim == 3 else {}
    for name, array in arrays.items():
        if array.ndim > 2 or array.shape[-1:] not in ((), (size,), (1,) if array.ndim == 2 else ()):
            raise ValueError(
                f"{name} must be one number, or have shape ({size},) or (B, {size}); it has {array.shape}"
            )
        counts |= {name: len(array)} if array.ndim == 2 else {}
    if len(lengths := set(counts.values()) - {1}) > 1:
        raise ValueError(
            f"the numbers of boxes differ: {', '.join(f'{k} has {n}' for k, n in counts.items())}"
        )
    vectors = np.empty((max(lengths, default=1), 3, size))
    for row, (name, array) in enumerate(arrays.items()):
        vectors[:, row] = array[..., positions(own[name], names)] if own[name] else array

    if (crossed := np.argwhere(vectors[:, 0] > vectors[:, 1])).size:
        box, i = crossed[0]
        raise ValueError(
            f"box {box}: lower[{box}, {i}] = {vectors[box, 0, i]:g} is above upper = {vectors[box, 1, i]:g}"
        )
    covs = covs.reshape(-1, size, size)
    sd = np.sqrt(np.abs(covs.diagonal(axis1=1, axis2=2)))
    if (
        uneven := np.argwhere(np.abs(covs - covs.swapaxes(1, 2)) > _ASYMMETRY * sd[:, None] * sd[..., None])
    ).size:
        box, i, j = uneven[0]
        raise ValueError(
            f"{f'cov[{box}], of box {box},' if len(covs) > 1 else 'cov'} is not symmetric at [{i}, {j}]"
        )
    # Users write a huge number for "no limit".
    lower, upper, mean = vectors.swapaxes(0, 1)
    nearest = np.clip(mean, lower, upper)
    lower[lower < nearest - _FAR * sd], upper[upper > nearest + _FAR * sd] = -np.inf, np.inf
    return covs, vectors
