"""Eqs. 7, 8 and 10 on M eigenfunctions, in time n·M² and memory M².

With ψₖ = √λₖ φₖ, the matrix S = Σ ψ(xᵢ)ψ(xᵢ)ᵀ has the eigenvalues of the paper's ΛV, and the weights have
posterior covariance σ²(S + σ²I)⁻¹. S is factorised only just before sizes that are asked for.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import blas

from gpexp.checks import EPSILON, Array, Indices
from gpexp.regression.errors.posterior import Curve, InverseCholesky, row_norms
from gpexp.regression.spectra.product_basis import ProductBasis, growing_bases
from gpexp.regression.weights import Weight

MOST_FUNCTIONS = 6000  # whose square matrix takes 0.3 GB
_ROWS_AT_ONCE = 4096  # so that memory does not grow with n
_RUN = 512  # sizes this close are reached from one factorisation


def bases(weight: Weight, n: int, noise: float, tolerance: float) -> Iterator[ProductBasis]:
    """Those large enough for n points that follow the weight; points further out need the later ones."""
    for basis in growing_bases(weight, MOST_FUNCTIONS, growth=1.2):
        if basis.leftover * n <= 0.01 * tolerance * noise or basis.is_whole:
            yield basis


def operations(count: int, sizes: Indices) -> float:
    """Roughly; kernel space takes n³."""
    runs = [float(run[-1] - run[0]) for run in _runs(sizes)]
    return 1.5 * count**2 * (int(sizes[-1]) + 6 * sum(runs) + count * len(runs)) + 1e7 * len(runs)


def _runs(sizes: Indices) -> Iterator[Indices]:
    start = 0
    while start < len(sizes):
        stop = np.searchsorted(sizes, sizes[start] + _RUN)
        yield sizes[start:stop]
        start = int(stop)


def curve(basis: ProductBasis, X: Array, sizes: Indices, noise: float) -> Curve:
    count = len(basis.eigenvalues)
    gram, absorbed, parts = np.zeros((count, count), order="F"), 0, []
    for run in _runs(sizes):
        before = int(run[0]) - 1
        for start in range(absorbed, before, _ROWS_AT_ONCE):
            functions = basis.functions(X[start : min(start + _ROWS_AT_ONCE, before)])
            gram = blas.dsyrk(1.0, functions.T, 1.0, gram, trans=True, lower=True, overwrite_c=True)
        absorbed = before
        parts.append(
            np.array(_continue(basis, gram, X[before : run[-1]], before, noise)[:-1])[:, run - run[0]]
        )
    return Curve(*np.hstack(parts))


def _continue(basis: ProductBasis, gram: Array, X: Array, before: int, noise: float) -> Curve:
    """The errors after each further point: a small problem in kernel space, whose prior is the posterior."""
    loads = gram.diagonal().copy()
    past = InverseCholesky(gram.copy(order="F"), noise)
    variances = noise * row_norms(past.whitener.T)
    functions = basis.functions(X)
    whitened = blas.dtrmm(1.0, past.whitener, functions, lower=True)
    future = InverseCholesky(blas.dsyrk(noise, whitened, trans=True, lower=True), noise)
    # What each point takes from the variance of each weight.
    whitened = blas.dtrmm(noise, past.whitener, whitened, lower=True, trans_a=True)
    gains = np.square(blas.dtrmm(1.0, future.whitener, whitened, side=True, lower=True, trans_a=True))

    sizes = before + np.arange(1, len(X) + 1)
    start = basis.eigenvalues @ variances + basis.leftover
    value = start - np.cumsum(basis.eigenvalues @ gains)
    dependence = np.max(variances * (loads + noise)) / noise + np.max(future.step_variance) / noise
    left_out = _left_out(loads + row_norms(functions), sizes[-1])
    return Curve(
        training_error=noise * (past.degrees_of_freedom[-1] + np.cumsum(gains.sum(axis=0))) / sizes,
        generalization_error=value,
        entropic_error=past.entropic_error[-1] + future.entropic_error,
        step_variance=future.step_variance,
        integration_error=basis.leftover
        + 8 * EPSILON * start
        + (left_out / noise + 4 * EPSILON * dependence) * value,
    )


def _left_out(loads: Array, n: int) -> float:
    """Σᵢ Σₖ ψₖ(xᵢ)² over the functions not taken. As extra noise it moves eq. 8 by at most this over σ².

    All functions together give n. Where that difference is lost in rounding, the last twentieth of
    those taken stands in for it, since the loads fall geometrically.
    """
    difference, rounding = n - loads.sum(), 128 * EPSILON * n
    return difference if difference > rounding else min(loads[-1 - len(loads) // 20 :].sum(), rounding)
