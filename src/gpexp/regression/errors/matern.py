"""The Matérn overlap under a round normal weight, in any dimension, without sampling. Its unit here is
the weight's deviation.

A Matérn kernel is a mixture of RBF kernels whose squared lengthscale u has a gamma law, and two RBF
kernels u and v overlap in closed form. With w = u + v + uv and sᵢ = ‖xᵢ‖²,

    Qᵢⱼ = E[(uv/w)^(D/2) exp(−(v·sᵢ + u·sⱼ + ‖xᵢ − xⱼ‖²)/2w)].

Only w meets the distance. So the mean is taken along each curve of constant w by a Gauss–Jacobi rule,
which gives a matrix of low rank, and across the curves by the trapezoidal rule in log w. Both rules
converge geometrically.
"""

import math
from dataclasses import dataclass, replace
from functools import cache, lru_cache

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import gammainccinv, gammaln, roots_jacobi

from gpexp.checks import EPSILON, Array
from gpexp.kernels.standard import Matern, floored_exp
from gpexp.regression.errors.posterior import Integral, NestedPosterior
from gpexp.regression.weights import Gaussian

_NODE_COUNTS = (2, 3, 4, 6, 8, 10, 12, 16, 20, 24, 32, 48, 64, 96)  # the last is the yardstick
_CURVES_PER_OCTAVE = (1, 2, 3, 4, 6, 8)  # tried in turn, until the rule is accurate enough
_OCTAVES = 80  # of widths, which span 24 decades
_LARGEST_ORDER = 30.0  # beyond it the gamma law is too narrow for these rules; likewise the dimension
_LARGEST_DIMENSION = 200  # above it, sampling takes over
# exp(−d²/2w) is the square of its value at 2w. Each squaring doubles the rounding error, so the chain
# restarts after this many octaves; the floor keeps its last member clear of subnormal numbers.
_OCTAVES_PER_EXP = 5
_FLOOR = -38.0  # an exponent whose power is below rounding
_ROUNDING_GROWTH = 2 ** (_OCTAVES_PER_EXP - 2)  # by the squarings between two exponentials


@dataclass(frozen=True)
class _Contour:
    """Nodes along one curve of constant w."""

    w: float
    rate: Array  # v/2w at each node; u/2w is its mirror image
    weight: Array

    def root(self, squared_norms: Array) -> Array:
        """The curve's matrix is this times its mirror image, transposed."""
        return floored_exp(-squared_norms[:, None] * self.rate) * np.sqrt(self.weight)

    def between(self, left: Array, right: Array) -> Array:
        """The curve's part of Q between pairs of points on one ray."""
        product = self.root(left**2) * self.root(right**2)[:, ::-1]
        return product.sum(axis=1) * np.exp(-((left - right) ** 2) / (2 * self.w))


@dataclass(frozen=True)
class _Rule:
    """Chains of curves, each an octave below the one before, and the error they leave in eq. 8."""

    chains: list[list[_Contour]]
    error: float


@cache
def _jacobi(nodes: int, power: float) -> tuple[Array, Array]:
    roots, weights = roots_jacobi(nodes, power, power)
    return (1 + roots) / 2, weights


def _curve(kernel: Matern, dimension: int, w: float, step: float, nodes: int) -> _Contour:
    """Along a curve, log(1 + u) = τ·log(1 + w), so that du dv = log(1 + w) dτ dw."""
    nu, scale = kernel.nu, kernel.lengthscale**2 / kernel.nu
    power = nu - 1 + dimension / 2  # of u and of v, near 0
    tau, jacobi = _jacobi(nodes, power)
    u = np.expm1(tau * math.log1p(w))
    log_side = power * np.log(u / (2 * tau)) - u / scale - nu * math.log(scale) - gammaln(nu)
    log_curve = math.log(step * math.log1p(w) / 2) + (1 - dimension / 2) * math.log(w)
    return _Contour(w, u[::-1] / (2 * w), np.exp(log_side + log_side[::-1] + log_curve) * jacobi)


def _fine_curves(kernel: Matern, dimension: int, per_octave: int) -> list[_Contour]:
    step = math.log(2) / per_octave
    largest = kernel.lengthscale**2 / kernel.nu * gammainccinv(2 * kernel.nu, 1e-16)  # of u + v
    widths = (largest + largest**2 / 4) * np.exp(-step * np.arange(_OCTAVES * per_octave))
    return [_curve(kernel, dimension, w, step, _NODE_COUNTS[-1]) for w in widths]


@lru_cache(maxsize=256)
def _rule(kernel: Matern, dimension: int, radius: int, allowed: float, inverse_trace: float) -> _Rule:
    """The cheapest rule that meets `allowed` for points within the radius.

    An error of relative size δ in a curve moves 1 − Tr(W Q Wᵀ) by about δ times that curve's share of
    the trace. The share is at most 1, and at most the curve's weight times Tr(WᵀW).
    """
    per_octave, error = _spacing(kernel, dimension, allowed / 4)
    curves = _fine_curves(kernel, dimension, per_octave)
    mass = np.array([curve.weight.sum() for curve in curves])
    too_wide = np.cumsum(mass) / mass.sum()
    too_narrow = np.cumsum(mass[::-1])[::-1] * inverse_trace
    kept = np.flatnonzero((too_wide > allowed / 8) & (too_narrow > allowed / 4))
    if not kept.size or kept[-1] == len(curves) - 1:
        return _Rule([], math.inf)
    error += too_narrow[kept[-1] + 1] + (too_wide[kept[0] - 1] if kept[0] else 0)

    radii = np.repeat(np.linspace(0, radius, 12), 5)
    chosen = []
    for index in kept:
        fine = curves[index]
        others = np.minimum(radii + np.tile([0, 0.5, 1, 2, 4], 12) * math.sqrt(fine.w), radius)
        exact = fine.between(radii, others)
        share = min(mass[index] * inverse_trace, 1 if index > mass.argmax() else mass[index] / mass.max())
        for nodes in _NODE_COUNTS[:-1]:
            curve = _curve(kernel, dimension, fine.w, math.log(2) / per_octave, nodes)
            change = share * np.max(np.abs(curve.between(radii, others) - exact)) / mass[index]
            if change <= allowed / (4 * len(kept)):
                break
        chosen.append(curve)
        error += change
    return _Rule([chosen[first::per_octave] for first in range(per_octave)], error)


@lru_cache(maxsize=256)
def _spacing(kernel: Matern, dimension: int, allowed: float) -> tuple[int, float]:
    """Curves to an octave, and their error: by how much a grid and its midpoints disagree."""
    centre, distances = np.zeros(9), np.linspace(0, 4, 9) * min(kernel.lengthscale, 1)
    for per_octave in _CURVES_PER_OCTAVE:
        parts = np.array(
            [c.between(centre, distances) for c in _fine_curves(kernel, dimension, 4 * per_octave)]
        )
        shifted = np.array([parts[first::4].sum(axis=0) for first in range(4)])
        error = float(np.ptp(shifted, axis=0).max() / shifted.max())
        if error <= allowed:
            break
    return per_octave, error


def by_scale_mixture(posterior: NestedPosterior, weight: Gaussian, tolerance: float) -> Integral:
    """Assemble Q block by block, unless it is plain beforehand that the tolerance is out of reach."""
    assert isinstance(posterior.kernel, Matern)
    deviation = weight.widths[0]
    kernel, X = replace(posterior.kernel, lengthscale=1 / deviation), posterior.X / deviation
    n, dimension = X.shape
    pilot = deviation * np.random.default_rng(0).standard_normal((32, dimension))
    allowed = tolerance * (1 - posterior.variance_gains(pilot).sum(axis=1).mean())
    inverse_trace = max(posterior.inverse_trace[-1], 1)
    rounding = _ROUNDING_GROWTH * EPSILON * inverse_trace / math.sqrt(n)
    declined = Integral(np.ones(n), np.full(n, np.inf))
    if rounding > allowed or kernel.nu > _LARGEST_ORDER or dimension > _LARGEST_DIMENSION:
        return declined

    # Rounded to powers of two, the demands of most designs coincide, and they share a rule.
    radius = math.ceil(np.linalg.norm(X, axis=1).max())
    allowed, inverse_trace = 2 ** math.floor(math.log2(allowed / 2)), 2 ** math.ceil(math.log2(inverse_trace))
    rule = _rule(kernel, dimension, radius, allowed, inverse_trace)
    if not rule.error <= allowed:
        return declined
    value, error = posterior.integrate_overlap(_Assembler(rule, X))
    return Integral(value, _ROUNDING_GROWTH * error + rule.error)


class _Assembler:
    """Q[rows, :rows.stop] as a sum over the curves of a rule."""

    def __init__(self, rule: _Rule, X: Array) -> None:
        self.X = X
        squared_norms = np.sum(X**2, axis=1)
        self.terms = []
        for chain in rule.chains:
            for octave, curve in enumerate(chain):
                root = curve.root(squared_norms)
                self.terms.append((octave, curve.w, root, root.T[::-1].copy()))

    def __call__(self, rows: slice) -> Array:
        half_distance = -0.5 * cdist(self.X[rows], self.X[: rows.stop], "sqeuclidean")
        total, term, gaussian = np.zeros((3, *half_distance.shape))
        for octave, w, root, mirrored in self.terms:
            if octave % _OCTAVES_PER_EXP:
                gaussian *= gaussian
            else:
                floored_exp(np.multiply(half_distance, 1 / w, out=gaussian), _FLOOR)
            np.matmul(root[rows], mirrored[:, : rows.stop], out=term)
            term *= gaussian
            total += term
        return total
