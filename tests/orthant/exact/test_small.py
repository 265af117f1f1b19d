"""Boxes of three variables, by one integral or by nested ones, and many at a time."""

import math

import numpy as np
import pytest
from box_hunt.families import between, limits
from scipy.special import ndtr

from gpexp.orthant.box import Box
from gpexp.orthant.compiled.quadrature import log_trivariate
from gpexp.orthant.exact import small


def random_box(rng):
    root = rng.normal(size=(3, 3)) * [1, between(rng, 0.1, 1), between(rng, 3e-3, 1)]
    root /= np.linalg.norm(root, axis=1, keepdims=True)
    lower, upper = limits(rng, root)
    order = np.argsort(ndtr(upper) - ndtr(lower))  # nested quadrature wants the least likely variable first
    return root[order] @ root[order].T, lower[order], upper[order], (upper - lower)[order]


def test_the_path_of_correlations_agrees_with_nested_quadrature():
    rng = np.random.default_rng(0)
    boxes = [random_box(rng) for _ in range(400)]
    found = small.log_inside(Box(*map(np.array, zip(*boxes, strict=True))))
    nested = [log_trivariate(np.array(rows).T.copy(), correlation) for correlation, *rows in boxes]
    assert found == pytest.approx(nested, rel=1e-10, abs=2e-9)


def test_orthants_are_right_to_rounding():
    rng = np.random.default_rng(1)
    correlations = np.array([np.corrcoef(rng.normal(size=(3, 6))) for _ in range(500)])
    exact = 1 / 8 + np.arcsin(correlations[:, [0, 0, 1], [1, 2, 2]]).sum(axis=1) / (4 * math.pi)
    boxes = Box(correlations, np.zeros((500, 3)), *np.full((2, 500, 3), math.inf))
    assert np.exp(small.log_inside(boxes)) == pytest.approx(exact, rel=1e-11)
    assert np.exp(small.log_outside(boxes)) == pytest.approx(1 - exact, rel=1e-11)
