"""Problems whose covariances carry the rounding of the way that users compute them."""

import numpy as np
from scipy import linalg

from box_hunt.families import between, size


def _by_solve(K, seen):
    return K - K[:, seen] @ linalg.solve(K[np.ix_(seen, seen)], K[seen])


def _by_cholesky(K, seen):
    half = linalg.solve_triangular(linalg.cholesky(K[np.ix_(seen, seen)], lower=True), K[seen], lower=True)
    return K - half.T @ half


def _by_inverse(K, seen):
    return K - K[:, seen] @ linalg.inv(K[np.ix_(seen, seen)]) @ K[seen]


SOLVERS = {"solve": _by_solve, "cholesky": _by_cholesky, "inverse": _by_inverse}


def singular(rng, most):
    """A multinomial's covariance, a centring or a projection; a root; a mean; and rows that are constant."""
    count, kind, units = size(rng, 2, most), rng.integers(3), rng.choice([1, between(rng, 1e-8, 1e8)])
    mean, null = units * rng.normal(size=count), np.ones((1, count))
    if kind == 0:
        p = rng.dirichlet(np.full(count, rng.choice([1, 5])))
        cov, root, mean = np.diag(p) - np.outer(p, p), np.diag(p**0.5) - np.outer(p, p**0.5), units * p
    elif kind == 1:
        cov = root = np.eye(count) - 1 / count
    else:
        null = rng.normal(size=(rng.integers(1, count // 2 + 1), count))
        cov = np.eye(count) - null.T @ np.linalg.solve(null @ null.T, null)
        root = linalg.null_space(null)
    return units**2 * cov, units * root, mean, null
