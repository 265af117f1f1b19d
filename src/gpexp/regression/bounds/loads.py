"""Bounds that need the eigenfunctions: for a fixed design (eqs. 11–13), or inputs that leave the weight.

All are functions of the loads dₖ = λₖVₖₖ = Σᵢ λₖ φₖ(xᵢ)². Since Σₖ λₖ φₖ(x)² = k(x, x), the total load of
the functions left out is known, and they enter at their worst. So a short basis loosens a bound but
never breaks it.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from gpexp.checks import EPSILON, Array, Indices
from gpexp.distributions import Uniform
from gpexp.kernels.adapters import row_count
from gpexp.regression.nodes import even_points, falls_steadily, nodes_of, scattered_points
from gpexp.regression.problem import RegressionProblem
from gpexp.regression.shape import General, Shape, kernel_of, relative_variances
from gpexp.regression.spectra.nystrom import Nystrom, block_size
from gpexp.regression.spectra.product_basis import ProductBasis, growing_bases, has_product_basis
from gpexp.regression.spectra.ritz import Ritz, ritz
from gpexp.regression.weights import Symmetric, Weight, standardise

Basis = ProductBasis | Nystrom | Ritz

_MOST_FUNCTIONS = 2**14  # fewer only loosen a bound
_MOST_LOADS = 2**23  # functions × nodes
_ROUNDING = 16 * EPSILON  # in Σₖ λₖ φₖ(x)²
_MOST_CORNERS = 10  # dimensions


class Loads(NamedTuple):
    basis: Basis
    resolved: Array  # a row for each function, a column for each size
    rest: Array

    def repeated_bounds(self, sizes: Indices, noise: float) -> Array:
        """`bounds` for n times these loads, which are those of a single point."""
        parts = np.array_split(sizes, 1 + len(sizes) * len(self.resolved) // 2**20)
        return np.hstack(
            [Loads(self.basis, self.resolved * n, self.rest * n).bounds(n, noise) for n in parts]
        )

    def bounds(self, sizes: Indices, noise: float) -> Array:
        """Training, generalization and entropic bounds; and the most that truncation costs the first two."""
        basis, x, rest = self.basis, self.resolved / noise, self.rest / noise
        training = noise * ((x / (1 + x)).sum(axis=0) + rest) / np.maximum(sizes, 1)
        # By Jensen's inequality over the functions left out, none of which has a larger eigenvalue.
        tail = basis.leftover**2 / (basis.leftover + basis.ceiling * rest + 1e-300)
        generalization = basis.eigenvalues @ (1 / (1 + x)) + tail
        entropic = 0.5 * (np.log1p(x).sum(axis=0) + rest)
        slack = np.maximum(basis.leftover - tail, noise * rest**2 / (1 + rest) / np.maximum(sizes, 1))
        return np.array([np.where(sizes > 0, training, generalization), generalization, entropic, slack])


@lru_cache(maxsize=8)
def _nystrom(shape: Shape, weight: Weight, effort: int) -> Nystrom:
    return Nystrom(shape, weight, block_size(shape, weight, effort), functions=True)


def _bases(problem: RegressionProblem, X: Array) -> list[Basis]:
    """One that serves these points, and a cruder one if it is not exact."""
    if spanned := ritz(problem.shape, problem.weight):
        return [spanned, spanned.cruder()]
    if not has_product_basis(problem.shape, problem.weight):
        effort = 1024 if problem.dimension == 1 else 512
        fine = _nystrom(problem.shape, problem.weight, effort)
        return [fine] if fine.is_exact else [fine, _nystrom(problem.shape, problem.weight, effort // 4)]
    for basis in growing_bases(problem.weight, _MOST_FUNCTIONS):
        # Points that are out of reach of the larger basis lie where the weight is nothing.
        if basis.leftover < 1e-40 or (basis.leftover < 1e-18 and basis.reaches(X)):
            break
    return [basis]


def _squares(shape: Shape, basis: Basis, X: Array) -> Iterator[tuple[slice, Array]]:
    """λₖφₖ(X)² in row k, and in a last row the sum of those left out."""
    step = 2**22 // max(len(basis.eigenvalues), 256)
    for start in range(0, len(X), step):
        part = slice(start, min(start + step, len(X)))
        squares, priors = np.square(basis.functions(X[part])), relative_variances(shape, X[part])
        yield part, np.vstack([squares, np.maximum(priors - squares.sum(axis=0), 0) + _ROUNDING * priors])


def shifted_loads(problem: RegressionProblem) -> list[Loads]:
    """λₖuₖ, the mean load of one training point: by the finest means, and by cruder ones."""
    is_general = isinstance(problem.kernel, General)
    frame, law = standardise(problem.sampling.marginal, np.ones(problem.dimension), is_exact=is_general)
    most = 2**14 if has_product_basis(problem.shape, problem.weight) else 2**12
    is_even = falls_steadily(problem.shape) and isinstance(problem.weight, Symmetric)
    if not is_even and (spanned := ritz(problem.shape, problem.weight)):
        most = min(_MOST_LOADS >> len(spanned.eigenvalues).bit_length(), 2**17)
    rules = [nodes_of(law, count, is_even=is_even) for count in (most, most // 4)]
    places = [problem.frame.inward(frame.outward(rule.points)) for rule in rules]
    bases = _bases(problem, places[0][rules[0].masses > 1e-18])
    found = []
    for basis, X, (_, masses) in zip((bases[0], bases[-1]), places, rules, strict=True):
        means = sum(squares @ masses[part] for part, squares in _squares(problem.shape, basis, X))
        found.append(Loads(basis, np.asarray(means)[:-1, None], np.asarray(means)[-1:]))
    return found


def fixed_bounds(
    problem: RegressionProblem, X: Array, sizes: Indices, region: Uniform | None
) -> dict[str, Array]:
    """With Vₖₖ, and with n times the supremum of φₖ² over the region: by default, the box that holds X."""
    low, high = (region.low, region.high) if region else (X.min(axis=0), X.max(axis=0))
    if (outside := ((low > X) | (high < X)).any(axis=1)).any():
        raise ValueError(f"row {outside.argmax()} of X lies outside the region")
    X, probes = problem.frame.inward(X[: sizes[-1]]), problem.frame.inward(_probes(low, high, problem))
    probes = np.vstack([probes, X])
    results = [
        np.array([_by_design(problem, basis, X, sizes), _by_region(problem, basis, probes, sizes)])
        for basis in _bases(problem, probes)
    ]
    fine, scale = results[0], problem.kernel.variance
    bounds = {}
    for prefix, (training, generalization, entropic, _) in zip(("design", "region"), fine, strict=True):
        bounds[f"{prefix}_training_upper_bound"] = scale * training
        bounds[f"{prefix}_generalization_lower_bound"] = scale * generalization
        bounds[f"{prefix}_entropic_upper_bound"] = entropic
    change = np.abs(fine - results[-1])[0, :2].max(axis=0)
    return bounds | {"discretization_error": scale * (fine[0, 3] + change)}


def _probes(low: Array, high: Array, problem: RegressionProblem) -> Array:
    """Points that fill a box, with its faces and its corners."""
    if count := row_count(kernel_of(problem.kernel)):
        rows = np.arange(float(count))
        return rows[(low <= rows) & (rows <= high), None]
    dimension = problem.dimension
    spread = even_points if falls_steadily(problem.shape) else scattered_points
    unit = np.clip(1.1 * spread(dimension, 4096) - 0.05, 0, 1)
    if dimension <= _MOST_CORNERS:
        unit = np.vstack([unit, list(product((0, 1), repeat=dimension))])
    axes = np.eye(dimension) if problem.frame.axes is None else problem.frame.axes
    return low + (high - low) * np.vstack([unit, axes.T > 0, axes.T < 0])


def _by_design(problem: RegressionProblem, basis: Basis, X: Array, sizes: Indices) -> Array:
    total, parts = np.zeros((len(basis.eigenvalues) + 1, 1)), []
    for part, squares in _squares(problem.shape, basis, X):
        total = total[:, -1:] + np.cumsum(squares, axis=1)
        wanted = sizes[(sizes > part.start) & (sizes <= part.stop)]
        loads = total[:, wanted - part.start - 1]
        parts.append(Loads(basis, loads[:-1], loads[-1]).bounds(wanted, problem.noise))
    return np.hstack(parts)


def _by_region(problem: RegressionProblem, basis: Basis, probes: Array, sizes: Indices) -> Array:
    suprema = np.max([squares.max(axis=1) for _, squares in _squares(problem.shape, basis, probes)], axis=0)
    if isinstance(basis, ProductBasis):
        suprema[:-1] = basis.suprema(probes)
    return Loads(basis, suprema[:-1, None], suprema[-1:]).repeated_bounds(sizes, problem.noise)
