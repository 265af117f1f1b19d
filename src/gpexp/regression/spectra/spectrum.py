"""The eigenvalues of a kernel under a weight (eq. 4), and the one place that picks how they are found."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.optimize import brentq

from gpexp.checks import EPSILON, Array
from gpexp.kernels.standard import RBF, Matern
from gpexp.regression.shape import Shape
from gpexp.regression.spectra import product_spectrum, szego, tails
from gpexp.regression.spectra.matern_spectrum import MERGING_ERROR, matern_levels
from gpexp.regression.spectra.nystrom import Nystrom, block_size
from gpexp.regression.spectra.ritz import Ritz, ritz
from gpexp.regression.weights import Cloud, Cuboid, Drawn, Gaussian, Weight

_MOST_LISTED_LEVELS = 20_000  # beyond them a grid of levels is quicker to sum over
_LEAST_FOR_DENSITY = 1e-9  # of the trace; less is lost in what leaks from the rest
_GIVING_WAY = 20  # times the trace that Ritz values lack


@dataclass(frozen=True)
class Spectrum:
    """Distinct eigenvalues at unit variance, each with its share of the trace.

    A share is an eigenvalue times its multiplicity. It stays in range in high dimensions, where
    multiplicities overflow and eigenvalues underflow. Trace in eigenvalues too small to matter
    stands under the eigenvalue 0.
    """

    eigenvalues: Array
    shares: Array
    cruder: tuple["Spectrum", ...] = ()  # the same by cruder means, where there is no closed form
    relative_error: float = 0.0  # what that comparison cannot show
    rounding: float = 0.0

    def mean(self, function: Callable[[Array, Array], Array], t: Array) -> Array:
        """Σ share · function(t, λ), for each t."""
        step = 1 + 2**16 // len(self.shares)
        parts = [
            (self.shares * function(t[start : start + step, None], self.eigenvalues)).sum(axis=1)
            for start in range(0, len(t), step)
        ]
        return np.concatenate(parts)

    def error(self, t: Array) -> Array:
        """Σ λ/(1 + tλ): eq. 17, at t = n/σ²."""
        return self.mean(lambda t, eigenvalues: 1 / (1 + t * eigenvalues), t)

    def entropy(self, t: Array) -> Array:
        """½ Σ ln(1 + tλ): eq. 16."""

        def ratio(t: Array, eigenvalues: Array) -> Array:
            x = np.maximum(t * eigenvalues, 1e-200)
            return np.log1p(x) / x

        return 0.5 * t * self.mean(ratio, t)

    def uncertainty(self, t: Array) -> Array:
        """An estimate of the absolute error of `error`."""
        around = np.concatenate([t, t / 4, 4 * t]) if self.cruder else t  # two wrong curves may cross at t
        own, relative = self.error(around), np.full(len(t), self.relative_error)
        for other in self.cruder:
            relative += np.abs(other.error(around) / own - 1).reshape(3, -1).max(axis=0)
        return relative * own[: len(t)] + self.rounding

    def precision_for(self, target: float) -> float:
        """The t at which `error` falls to the target; infinite if there is none below 1e30."""

        def excess(log_t: float) -> float:
            return self.error(np.exp([log_t]))[0] - target

        if excess(-40) <= 0 or excess(69) > 0:
            return 0.0 if excess(-40) <= 0 else math.inf
        return math.exp(brentq(excess, -40, 69, xtol=1e-6))


@lru_cache(maxsize=32)
def spectrum(shape: Shape, weight: Weight) -> Spectrum:
    if isinstance(shape, RBF) and isinstance(weight, Gaussian | Cuboid):
        return _product(weight)
    if isinstance(shape, Matern) and isinstance(weight, Gaussian):
        used = Gaussian(tuple(width for width in weight.widths if width))
        if used.is_round:
            arguments = shape.nu, 1 / used.widths[0], len(used.widths)
            coarser = Spectrum(*matern_levels(*arguments, fine=False))
            return Spectrum(*matern_levels(*arguments, fine=True), (coarser,), MERGING_ERROR)
    if spanned := ritz(shape, weight):
        return _spanned(shape, weight, spanned)
    fine = _numerical(shape, weight, 1024, least_margin=0.5)
    if not fine.relative_error:
        return fine
    return replace(fine, cruder=(*fine.cruder, _numerical(shape, weight, 256, least_margin=2)))


@lru_cache(maxsize=128)
def rough_spectrum(shape: Shape, weight: Weight) -> Spectrum:
    """Good to some per cent, in milliseconds."""
    if isinstance(shape, RBF) and isinstance(weight, Gaussian | Cuboid):
        return _product(weight)
    return _numerical(shape, weight, 128, least_margin=0.5)


def _product(weight: Gaussian | Cuboid) -> Spectrum:
    dimension, rounding = len(weight.widths), 0.0
    if isinstance(weight, Cuboid):
        axes = [product_spectrum.uniform_levels(width) for width in weight.widths]
        rounding = 32 * EPSILON * dimension
        if dimension == 1:
            return Spectrum(*axes[0], rounding=rounding)
    elif weight.is_round and product_spectrum.level_count(weight.widths[0], dimension) <= _MOST_LISTED_LEVELS:
        return Spectrum(*product_spectrum.normal_levels(weight.widths[0], dimension))
    else:
        known = {width: product_spectrum.normal_levels(width) for width in set(weight.widths)}
        axes = [known[width] for width in weight.widths]
    coarser = Spectrum(*product_spectrum.multiply(axes, 0.14))
    return Spectrum(*product_spectrum.multiply(axes, 0.1), (coarser,), 1e-10, rounding)


def _spanned(shape: Shape, weight: Weight, found: Ritz) -> Spectrum:
    by_density = found.leftover > _LEAST_FOR_DENSITY and szego.is_shift_invariant(shape, weight)

    def joined(values: Array, leftover: float, effort: float = 1) -> Spectrum:
        if by_density:  # the smallest values fall furthest short, and give way to it too
            is_kept = np.cumsum(values) > _GIVING_WAY * effort * leftover
            values, leftover = values[is_kept], leftover + values[~is_kept].sum()
            eigenvalues, shares = szego.spectral_tail(shape, weight, leftover, effort)
        else:
            eigenvalues, shares = tails.unknown_tail(len(values), leftover / len(values), leftover)
        return Spectrum(np.r_[values, eigenvalues], np.r_[values, shares])

    # As a measure of doubt: a cruder density, or else the trace left over in the modes that were found.
    crowded = found.eigenvalues + found.leftover / len(found.eigenvalues)
    doubt = joined(found.eigenvalues, found.leftover, 0.3) if by_density else Spectrum(crowded, crowded)
    cruder = doubt, *(joined(*other) for other in found.others)
    whole = joined(found.eigenvalues, found.leftover)
    # Some of the trace that is left over belongs to the modes that were kept, and no comparison shows that.
    unseen = 1e-3 + by_density * min(10 * found.leftover, 0.02)
    return replace(whole, cruder=cruder, relative_error=unseen, rounding=32 * EPSILON)


def _numerical(shape: Shape, weight: Weight, effort: int, least_margin: float) -> Spectrum:
    head = Nystrom(shape, weight, block_size(shape, weight, effort))
    if head.is_exact:
        return Spectrum(head.eigenvalues, head.eigenvalues, rounding=head.leftover + 32 * EPSILON)

    def joined(eigenvalues: Array, shares: Array) -> Spectrum:
        return Spectrum(np.r_[head.eigenvalues, eigenvalues], np.r_[head.eigenvalues, shares], (), 3e-3)

    if isinstance(weight, Cloud):
        return joined(
            *tails.power_tail(len(head.eigenvalues), len(weight.points), head.ceiling, head.leftover)
        )
    if not isinstance(shape, Matern) and szego.is_shift_invariant(shape, weight):
        tail = szego.spectral_tail(shape, weight, head.leftover, (effort / 1024) ** 0.4)
        return replace(joined(*tail), relative_error=szego.EDGE_ERROR)
    if not isinstance(shape, Matern):
        # As a measure of doubt, the nodes' own small eigenvalues. They crowd the same trace into fewer modes,
        # so they understate the bounds.
        modelled = tails.unknown_tail(len(head.eigenvalues), head.ceiling, head.leftover)
        return replace(joined(*modelled), cruder=(joined(head.unresolved, head.unresolved),))
    density = (
        tails.drawn_density(weight, 16 * effort) if isinstance(weight, Drawn) else tails.density_of(weight)
    )
    eigenvalues, shares, doubted = tails.phase_space_tail(
        shape.nu, density, head.ceiling, head.leftover, least_margin
    )
    found = replace(joined(eigenvalues, shares), cruder=(joined(eigenvalues, doubted),))
    if isinstance(weight, Drawn):  # neighbours reach ever further, and blur the density
        return replace(found, relative_error=min(0.02 * len(density.lengths), 0.1))
    return found
