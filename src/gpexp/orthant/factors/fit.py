"""The Gaussian that matches the factors inside the box, by expectation propagation.

Many weak sites act together here, so it is the Gaussian that is watched for convergence, and not each site.
The work is done in the coordinates that whiten the last iterate, which keeps narrow boxes well conditioned.
Steps would pin the Gaussian down before it had found the box, so they start blurred and sharpen slowly.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from gpexp.checks import Array
from gpexp.orthant.factors.model import Model

_MOST_ITERATIONS = 200
_TOLERANCE = 0.02  # in standard deviations
_FIRST_FLOOR = 0.01  # under the variances of the noise
_NEGLIGIBLE = 0.1  # such a floor, beside a variable's variance
_LEAST_CAVITY_SHARE = 1e-6  # of a marginal's precision
_MOST_DAMPING = 0.7  # a whole step can leave every limit behind, and start again from the prior
_MOST_GROWTH = 1e8  # of a precision in one iteration


class Fit(NamedTuple):
    """f = centre + root @ z."""

    centre: Array
    root: Array
    slopes: Array  # of each variable's site, at the centre
    converged: bool


def fit(model: Model) -> Fit:
    centre, root, floor = np.zeros(model.rank), np.eye(model.rank), _FIRST_FLOOR
    precision, slope = np.zeros((2, len(model)))
    damping, previous = _MOST_DAMPING, np.zeros(model.rank + 1)
    for _ in range(_MOST_ITERATIONS):
        white, mean = model.loadings @ root, model.loadings @ centre
        variance = np.maximum(np.einsum("ij,ij->i", white, white), 1e-200)
        cavity = variance / np.maximum(1 - precision * variance, _LEAST_CAVITY_SHARE)
        noise = np.maximum(model.noise**2, floor)
        sd = np.sqrt(cavity + noise)
        _, offset, ratio = model.within(mean - slope * cavity, sd)
        ratio = np.clip(ratio, 1e-30, 1)
        wanted = np.minimum((1 - ratio) / (noise + ratio * cavity), _MOST_GROWTH / variance)
        wanted_slope = offset / sd + wanted * cavity * (offset / sd - slope)
        precision += damping * (wanted - precision)
        slope += damping * (wanted_slope - slope)

        white *= np.sqrt(precision)[:, None]
        try:
            factor = cholesky(root.T @ root + white.T @ white, lower=True)
        except ValueError:
            break
        step = solve_triangular(
            factor, root.T @ (slope @ model.loadings - centre), lower=True, check_finite=False
        )
        if not np.isfinite(step).all():
            break
        root = solve_triangular(factor, root.T, lower=True).T
        centre = centre + root @ step
        slope -= precision * (model.loadings @ (root @ step))

        growth = np.log(factor.diagonal())
        change = np.r_[step, growth.sum()]
        if floor > _NEGLIGIBLE * (variance + model.noise**2).min():
            floor /= 5 if np.abs(step).max() < damping else 1
        elif max(np.abs(step).max(), np.abs(growth).max()) < _TOLERANCE * damping:
            return Fit(centre, root, slope, converged=True)
        overshot = change @ previous < -0.3 * np.linalg.norm(change) * np.linalg.norm(previous)
        damping, previous = max(damping / 2, 0.05) if overshot else min(1.1 * damping, _MOST_DAMPING), change
    return Fit(centre, root, slope, converged=False)
