"""The likelihood of boxes whose first variables are observed: their density, times the rest's probability."""

import math

import numpy as np
from scipy.special import betaln, gammaln

from gpexp.checks import EPSILON, Array
from gpexp.orthant.batch.boxes import Boxes, Found
from gpexp.orthant.batch.routes import Wanted, singly
from gpexp.orthant.batch.sums import probability

CLEAR = 2e3  # times the precision of its numbers, a pivot that is more than rounding
LEAST = 16.0  # and one that may be nothing else
NO_DENSITY = (
    "the observed variables have no density, since their covariance is singular or indefinite to within "
    "rounding; add a noise variance, or leave out those that the others determine"
)


def roots(covs: Array) -> Array:
    """Cholesky's, or zeros for a matrix that has none."""
    try:
        return np.linalg.cholesky(covs)
    except np.linalg.LinAlgError:
        return (
            np.concatenate([*map(roots, np.array_split(covs, 2))]) if len(covs) > 1 else np.zeros_like(covs)
        )


def pivots(roots: Array, sizes: Array) -> Array:
    """The share of each variable's size that the variables before it leave to its variance."""
    return np.divide(_diagonal(roots) ** 2, sizes, out=np.zeros_like(sizes), where=sizes > 0)


def likelihood(boxes: Boxes, seen: int, root: Array, sizes: Array, precision: float, wanted: Wanted) -> Found:
    """`root` is that of the covariance of the `seen` variables. Each variance is rounded as its size is."""
    lower, _, mean = boxes.vectors.swapaxes(0, 1)
    cross = boxes.covs[:, :seen, seen:]
    solved = np.linalg.solve(root, np.concatenate([(lower - mean)[:, :seen, None], cross], axis=2))
    surprise, links = solved[..., 0], solved[..., 1:]
    log_density, stretch, by_squares = density((surprise**2).sum(axis=1), seen, wanted.df)
    log_density -= np.log(_diagonal(root)).sum(axis=1)
    blur = precision / pivots(root, sizes[:, :seen])

    left, vectors = boxes.covs[:, seen:, seen:] - links.mT @ links, boxes.vectors[:, :, seen:].copy()
    vectors[:, 2] += np.einsum("bsl,bs->bl", links, surprise)
    least = pivots(roots(left), sizes[:, seen:]).min(axis=1, initial=1)
    if (is_singular := least <= CLEAR * precision).any():
        left[is_singular] = _without_residues(left[is_singular], sizes[is_singular, seen:], precision)
    rest, wanted = (
        Boxes(left * stretch[:, None, None], vectors, boxes.seeds),
        wanted._replace(df=wanted.df + seen),
    )
    found = Found.blank(len(left), left.shape[1] * wanted.gradient)
    found.put(~is_singular, probability(rest.rows(~is_singular), wanted))
    found.put(is_singular, singly(rest.rows(is_singular), wanted))

    rounding = EPSILON / np.where(is_singular, 1, least) * (1 + np.abs(np.nan_to_num(found.log, neginf=0)))
    error = np.hypot(found.error, rounding + (blur * (1 + surprise**2 / stretch[:, None])).sum(axis=1) / 2)
    found = found._replace(log=found.log + log_density, error=error)
    if not wanted.gradient:
        return found
    by_squares = by_squares + np.einsum("bij,bij->b", found.by_covs, left) / wanted.df
    found = found._replace(by_covs=found.by_covs * stretch[:, None, None])
    return _by_all(found, np.linalg.inv(root), solved, by_squares)


def density(squares: Array, seen: int, df: float) -> tuple[Array, Array, Array]:
    """Of whitened values: the log, what it does to the rest's covariance, and its slope by the squares."""
    if df == math.inf:
        return (
            -(squares + seen * math.log(2 * math.pi)) / 2,
            np.ones_like(squares),
            np.full_like(squares, -0.5),
        )
    constant = gammaln(seen / 2) - betaln(df / 2, seen / 2) - seen / 2 * math.log(math.pi * df)
    stretch = (df + squares) / (df + seen)
    return constant - (df + seen) / 2 * np.log1p(squares / df), stretch, -0.5 / stretch


def _without_residues(covs: Array, sizes: Array, precision: float) -> Array:
    """Only the variances before conditioning show what is rounding in those after it."""
    scale = np.sqrt(np.where(sizes > 0, sizes, 1))
    units = scale[:, None] * scale[..., None]
    values, vectors = np.linalg.eigh(covs / units)
    values[np.abs(values) <= CLEAR * precision] = 0
    cleaned = (vectors * values[:, None]) @ vectors.mT
    varies = np.abs(_diagonal(cleaned)) > LEAST * precision
    return cleaned * units * varies[:, None] * varies[..., None]


def _by_all(found: Found, inverse: Array, solved: Array, by_squares: Array) -> Found:
    """From the derivatives by the rest's conditional law. An observed value's is shared by its two limits."""
    count, seen, limited = len(solved), solved.shape[1], solved.shape[2] - 1
    slopes = inverse.mT @ solved
    pull = np.concatenate([slopes[..., 0], np.zeros((count, limited))], axis=1)
    residual = np.concatenate(
        [-slopes[..., 1:], np.broadcast_to(np.eye(limited), (count, limited, limited))], 1
    )
    by_mean = np.einsum("bvl,bl->bv", residual, found.by_vectors[:, 2]) - by_squares[:, None] * pull
    by_covs = residual @ found.by_covs @ residual.mT + by_mean[..., None] * pull[:, None]
    by_covs[:, :seen, :seen] -= inverse.mT @ inverse / 2
    by_mean -= by_squares[:, None] * pull
    by_vectors = np.stack([-by_mean / 2, -by_mean / 2, by_mean], axis=1)
    by_vectors[:, :2, seen:] = found.by_vectors[:, :2]
    return found._replace(by_covs=(by_covs + by_covs.mT) / 2, by_vectors=by_vectors)


def _diagonal(matrices: Array) -> Array:
    return matrices.diagonal(axis1=1, axis2=2)
