"""The regression of Atiya (2011) on homogeneous polynomials of the inverse covariance.

Scale the inverse covariance to A = I + E, with E zero on the diagonal. Then P = 2⁻ᴺ √|A| · E[exp(−xᵀEx/2)]
over independent half-normal x, and the log of that mean is a series with one term for each connected
multigraph. The terms up to degree four are kept, and their coefficients come from `series_training`.
"""

import json
import math
from functools import cache
from pathlib import Path

import numpy as np
from scipy.linalg import cho_solve, eigvalsh

from gpexp.checks import Array
from gpexp.orthant.box import Box
from gpexp.orthant.budget import Budget
from gpexp.orthant.estimate import Estimate

COEFFICIENTS = Path(__file__).with_suffix(".json")
RANGE = 0.6  # of the coupling, in training


class Expansion:
    """Of P(v ≥ 0), from a Cholesky root of the covariance."""

    def __init__(self, root: Array) -> None:
        precision = cho_solve((root, True), np.eye(len(root)))
        scale = np.sqrt(precision.diagonal())
        self.E = precision / scale / scale[:, None]
        np.fill_diagonal(self.E, 0)
        self.known_part = -float(np.log(2 * scale * root.diagonal()).sum())  # log 2⁻ᴺ√|A|

    @property
    def coupling(self) -> float:
        """The larger of E's spectral radius and its largest row sum: the series needs both small."""
        return float(max(np.abs(eigvalsh(self.E)).max(), np.abs(self.E.sum(axis=1)).max()))

    def terms(self) -> Array:
        E = self.E
        squares, two_steps = E * E, E @ E
        r, q, triangles = E.sum(axis=1), squares.sum(axis=1), (two_steps * E).sum(axis=1)
        cubes, Er = (squares * E).sum(axis=1), E @ r
        by_degree = [
            [r],
            [q, r**2],
            [cubes, r * q, r**3, r * Er, triangles],
            [squares**2, r * cubes, q**2, q * r**2, r**4, q * Er, r * (squares @ r), r**2 * Er, Er**2],
            [two_steps**2, r * triangles, squares * two_steps],
        ]
        return np.array([term.sum() for terms in by_degree for term in terms])

    def log_probability(self, coefficients: Array) -> float:
        return min(self.known_part + float(coefficients @ self.terms()), -math.log(2))


def series(box: Box, budget: Budget, rng: np.random.Generator) -> Estimate:
    if (signs := box.orthant_signs()) is None:
        raise ValueError(
            "method 'series' needs an orthant: one limit of each variable at its mean, one infinite"
        )
    expansion = Expansion(box.root() * signs * signs[:, None])
    doubt = ""
    if (coupling := expansion.coupling) > RANGE:
        doubt = f"the coupling {coupling:.2f} is outside the trained range, which ends at {RANGE}"
    return Estimate.approximate(expansion.log_probability(_coefficients()), doubt)


@cache
def _coefficients() -> Array:
    return np.array(json.loads(COEFFICIENTS.read_text())["coefficients"])
