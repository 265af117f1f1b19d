"""Boxes of up to three variables, and boxes of rank two, by quadrature."""

import math
from dataclasses import dataclass, replace

import numpy as np

from gpexp.checks import EPSILON
from gpexp.covariance.dense import first_copies
from gpexp.orthant.box import Box
from gpexp.orthant.compiled.quadrature import TOLERANCE
from gpexp.orthant.estimate import NEARLY_SINGULAR, Estimate
from gpexp.orthant.exact import small
from gpexp.orthant.exact.faces import from_faces
from gpexp.orthant.exact.polygon import Polygon, polygon
from gpexp.orthant.gradient import scaled

_ILL_CONDITIONED = 1e-5  # a determinant below which the rounding of the correlations may show
_PARALLEL = 1 - 32 * EPSILON  # a correlation, beyond which a polygon cannot tell its sides apart
_DOUBTFUL = 1e-2  # of log P, by that rounding


@dataclass(frozen=True)
class Quadrature:
    region: Box | Polygon
    gradient: bool = False

    @classmethod
    def found_in(cls, box: Box, gradient: bool = False) -> "Quadrature | None":
        if len(box) > 2 and (flat := polygon(box)) and not len(first_copies(box.correlation, _PARALLEL)[0]):
            return cls(flat)
        return cls(box, gradient) if len(box) <= small.MOST_VARIABLES else None

    def estimate(self, outside: bool) -> Estimate:
        """The error is the quadrature's, and what the last digit of the correlations is worth."""
        log_p, nudged = _integral(self.region, outside), _nudged(self.region)
        if log_p == -math.inf:
            return Estimate(log_p, 0.0, method="quadrature")
        moved = 0.0 if nudged is None else abs(_integral(nudged, outside) - log_p)
        error, gradient = TOLERANCE + 1e-13 * abs(log_p) + moved, None
        if self.gradient and isinstance(self.region, Box):
            gradient = from_faces(self.region, log_p)
            gradient = scaled(gradient, -1) if outside else gradient
        doubt = NEARLY_SINGULAR if moved > _DOUBTFUL else ""
        return Estimate(log_p, error, method="quadrature", message=doubt, gradient=gradient)


def _nudged(part: Box | Polygon) -> Box | Polygon | None:
    if isinstance(part, Polygon):
        return part.nudged()
    a, b, c = (part.correlation.item(i, j) if j < len(part) else 0.0 for i, j in ((0, 1), (0, 2), (1, 2)))
    if 1 + 2 * a * b * c - a * a - b * b - c * c > _ILL_CONDITIONED:
        return None
    correlation = part.correlation * (1 - 2 * EPSILON)
    np.fill_diagonal(correlation, 1)
    return replace(part, correlation=correlation)


def _integral(part: Box | Polygon, outside: bool) -> float:
    if isinstance(part, Polygon):
        return part.log_outside() if outside else part.log_inside()
    return float(small.log_outside(part) if outside else small.log_inside(part))
