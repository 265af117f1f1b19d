"""The compiled loops of the state-space route.

Distances are in units of lengthscale/√(2ν). The state of order r is uₖ = (1 + d/dx)ᵏ f for k < r, so that a
step of h multiplies it by Aᵢⱼ = exp(−h) hʲ⁻ⁱ/(j − i)!, and adds noise of covariance SSᵀ. Every covariance
and every information matrix is kept as a lower triangular root, and none is ever subtracted from another.
"""

import math

import numpy as np

from gpexp.checks import Array, Indices
from gpexp.numerics.jit import compiled, inlined

_MOST_STATES = 12  # the length of the tables below
_FAR = 60.0  # a longer step forgets everything
_OVER_FACTORIAL = np.array([1 / math.factorial(k) for k in range(_MOST_STATES)])
_OVER = 1 / np.arange(1.0, 512)  # 1/(k + 1)
# The strength of the white noise that gives f unit variance, for each number of states.
_DRIVE = np.array([0, *(math.sqrt(2 * 4**k / math.comb(2 * k, k)) for k in range(_MOST_STATES))])

# The slices of the scratch array.
_A, _S, _ROWS, _AHEAD, _BEHIND = range(5)


@inlined
def _step(gap: float, r: int, work: Array) -> None:
    """A and S. The noise's entries are moments ∫ tᵐ exp(−2ht) dt over [0, 1], summed from positive terms."""
    h, top = min(gap, _FAR), 2 * r - 2
    decay = math.exp(-h)
    term = total = _OVER[top]
    k = top
    while term > 1e-17 * total:
        k += 1
        term *= 2 * h * _OVER[k]
        total += term
    work[_ROWS, 0, top] = total * decay * decay
    for m in range(top, 0, -1):
        work[_ROWS, 0, m - 1] = (2 * h * work[_ROWS, 0, m] + decay * decay) * _OVER[m - 1]
    for i in range(r):
        for j in range(i + 1):
            entry = work[_ROWS, 0, top - i - j]
            for k in range(j):
                entry -= work[_S, i, k] * work[_S, j, k]
            work[_S, i, j] = math.sqrt(entry) if i == j else entry / work[_S, j, j]
    drive, power = _DRIVE[r] * math.sqrt(h), 1.0
    for k in range(r):
        for j in range(r - k):
            work[_S, r - 1 - k, j] *= drive * power * _OVER_FACTORIAL[k]
            work[_A, j, j + k] = decay * power * _OVER_FACTORIAL[k]
        power *= h


@inlined
def _triangulate(work: Array, rows: int, columns: int, first: int, into: int) -> None:
    """The triangular root of the rows' products, from row `first` on, by modified Gram–Schmidt."""
    for i in range(rows):
        square = 0.0
        for k in range(columns):
            square += work[_ROWS, i, k] ** 2
        inverse = 1 / square if square > 1e-280 else 0.0
        norm = math.sqrt(square) if i >= first else 0.0
        if i >= first:
            work[into, i - first, i - first] = norm
        for j in range(i + 1, rows):
            share = 0.0
            for k in range(columns):
                share += work[_ROWS, i, k] * work[_ROWS, j, k]
            share *= inverse
            for k in range(columns):
                work[_ROWS, j, k] -= share * work[_ROWS, i, k]
            if i >= first:
                work[into, j - first, i - first] = share * norm


@inlined
def _carry_covariance(roots: Array, place: int, r: int, work: Array) -> None:
    """One step to the right: the root of APAᵀ + SSᵀ."""
    for i in range(r):
        for j in range(r):
            entry = 0.0
            for k in range(max(i, j), r):
                entry += work[_A, i, k] * roots[place, k, j]
            work[_ROWS, i, j] = entry
            work[_ROWS, i, r + j] = work[_S, i, j] if j <= i else 0.0
    _triangulate(work, r, 2 * r, 0, _AHEAD)


@inlined
def _carry_information(roots: Array, place: int, r: int, work: Array) -> None:
    """One step to the left: the root of Aᵀ(J⁻¹ + SSᵀ)⁻¹A, as a Schur complement."""
    for i in range(r):
        for j in range(r):
            by_noise = by_state = 0.0
            for k in range(max(i, j), r):
                by_noise += work[_S, k, i] * roots[place, k, j]
            for k in range(j, i + 1):
                by_state += work[_A, k, i] * roots[place, k, j]
            work[_ROWS, i, j], work[_ROWS, r + i, j] = by_noise, by_state
            work[_ROWS, i, r + j], work[_ROWS, r + i, r + j] = 1.0 if i == j else 0.0, 0.0
    _triangulate(work, 2 * r, 2 * r, r, _BEHIND)


@inlined
def _variance(r: int, work: Array) -> float:
    """Of f, given both sides: L₀₀² [(I + LᵀJL)⁻¹]₀₀. This overwrites the covariance's root."""
    prior = work[_AHEAD, 0, 0] ** 2
    for i in range(r):
        for j in range(r):
            entry = 0.0
            for k in range(max(i, j), r):
                entry += work[_AHEAD, k, i] * work[_BEHIND, k, j]
            work[_ROWS, r - 1 - i, j], work[_ROWS, r - 1 - i, r + j] = entry, 1.0 if i == j else 0.0
    _triangulate(work, r, 2 * r, r - 1, _AHEAD)
    return prior / work[_AHEAD, 0, 0] ** 2


@compiled
def sweep(gaps: Array, noise: float, left: Array, right: Array) -> tuple[Array, Array]:
    """Each point's variance given those to its left, and given all the others.

    Gap i ends at point i, and the first and last are infinite. `left[i]` and `right[i]` start as zeros, and
    become the roots of the covariance at the gap's left end and of the information at its right end.
    """
    n, r = len(gaps) - 1, left.shape[1]
    work, given_left, given_others = np.zeros((5, 2 * r, 2 * r)), np.empty(n), np.empty(n)
    for point in range(n):
        _step(gaps[point], r, work)
        _carry_covariance(left, point, r, work)
        given_left[point] = work[_AHEAD, 0, 0] ** 2
        kept = math.sqrt(noise / (noise + given_left[point]))  # a measurement only shrinks the first column
        for i in range(r):
            for j in range(i + 1):
                left[point + 1, i, j] = work[_AHEAD, i, j] * (kept if j == 0 else 1.0)
    for point in range(n - 1, -1, -1):
        _step(gaps[point + 1], r, work)
        _carry_information(right, point + 1, r, work)
        undone = math.sqrt(1 + given_left[point] / noise)
        for i in range(r):
            for j in range(r):
                work[_AHEAD, i, j] = left[point + 1, i, j] * (undone if j == 0 else 1.0)
        given_others[point] = _variance(r, work)
        for i in range(r):
            for j in range(r):
                work[_ROWS, i, j] = work[_BEHIND, i, j]
            work[_ROWS, i, r] = 1 / math.sqrt(noise) if i == 0 else 0.0
        _triangulate(work, r, r + 1, 0, _BEHIND)
        for i in range(r):
            for j in range(i + 1):
                right[point, i, j] = work[_BEHIND, i, j]
    return given_left, given_others


@compiled
def between(gaps: Indices, after: Array, before: Array, left: Array, right: Array) -> Array:
    """The posterior variance at places within these gaps, so far from their left and right ends."""
    r = left.shape[1]
    work, variances = np.zeros((5, 2 * r, 2 * r)), np.empty(len(gaps))
    for node in range(len(gaps)):
        _step(after[node], r, work)
        _carry_covariance(left, gaps[node], r, work)
        _step(before[node], r, work)
        _carry_information(right, gaps[node], r, work)
        variances[node] = _variance(r, work)
    return variances
