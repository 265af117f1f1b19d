"""Which variables are constants, and whether a constant meets its limits: both to within rounding.

Size alone cannot tell a variance of 0 from one in other units. What rounding leaves of a constant is a whole
row of the matrix that is tiny, and that shows where it came from.
"""

import numpy as np

from gpexp.checks import EPSILON, Array
from gpexp.covariance.rounding import last_place, rounded_at

LOST_BESIDE_LARGEST = 1e-10  # of the largest variance: what a posterior may leave at a point without noise
_MOST_LOST = 2.0**-10  # of the largest variance, in any precision
_SOME = 64  # last places, that a few sums and products can lose
_MANY = 256  # and that a difference of numbers some tens of times larger can
_LEAST_TYPED = 2.0**-11  # a variance such as 1 or 0.25 is short in binary, and no residue
_MEAN_ERROR = 1 / 16  # of the deviation that rounding hides; the whole of it is the worst case
_VANISHED = 1e-12  # what a factorisation and some products leave of a row of a root
_FEW = 8  # last places, of a sum's terms


def constants(covs: Array, epsilon: float = EPSILON) -> tuple[np.ndarray, Array]:
    """For matrices (..., N, N): which variables are constants, and each matrix's largest residue.

    `epsilon` is that of the type in which they were held. A constant's row and column are to be ignored.
    """
    shape, covs = covs.shape[:-1], covs.reshape(-1, *covs.shape[-2:])
    variances = covs.diagonal(axis1=1, axis2=2)
    largest = np.maximum(variances.max(axis=1, keepdims=True), 0)
    is_small = variances <= _MOST_LOST * largest
    if not is_small.any():
        return is_small.reshape(shape), np.zeros(shape[:-1])
    sizes = np.max([covs.max(axis=1), covs.max(axis=2), -covs.min(axis=1), -covs.min(axis=2)], axis=0)
    place = np.where(is_small, 0, rounded_at(variances))
    place = np.min(place, axis=1, keepdims=True, where=place > 0, initial=np.inf)
    place[np.isinf(place)] = 0
    is_tiny = _is_tiny(covs, sizes, largest, place, epsilon)

    stack, i = np.nonzero(is_tiny)
    rows, variance, size = covs[stack, i], variances[stack, i], sizes[stack, i]
    is_impossible = (variance <= 0) | (np.abs(rows - covs[stack, :, i]).max(axis=1) > size / 16)
    is_residue = _looks_cancelled(
        variance, np.where(is_small[stack], 0, rows), largest[stack, 0], place[stack, 0], epsilon
    )
    # Residues are correlated with each other by chance, and with the rest only by about their
    # deviation over the other's. The root of that, for the largest, parts the two.
    is_other = ~is_tiny[stack] | (variances[stack] > _SOME * variance[:, None])
    own, others = np.sqrt(np.abs(variance))[:, None], np.sqrt(np.abs(variances[stack]))
    is_linked = is_other & (np.abs(rows) * largest[stack] ** 0.25 > _FEW * own**1.5 * others)
    is_shown = np.zeros_like(is_tiny)
    is_residue &= (size <= lost_beside(largest[stack, 0], epsilon)) & ~is_linked.any(axis=1)
    is_shown[stack, i] = is_impossible | is_residue
    # One such row shows how large the residues are, and so speaks for the rows that are like it.
    residue = np.max(sizes, axis=1, keepdims=True, where=is_shown, initial=0)
    is_unlinked = sizes * _FEW < np.sqrt(np.abs(variances)) * np.sqrt(largest)
    least = np.where(is_unlinked, sizes, variances)
    is_alike = is_tiny & (sizes <= _SOME * residue) & (least >= residue / (4 * _MANY))
    return (is_shown | is_alike).reshape(shape), residue.reshape(shape[:-1])


def constants_of_root(root: Array, own: Array, epsilon: float) -> tuple[np.ndarray, Array]:
    """The same for root @ root.T + diag(own), whose largest variance is 1.

    Taking a root raises a residue's variance to any size above 0, but keeps its covariances: far above those
    of an independent variable, and far below those of a correlated one. Of a 0 it leaves its own rounding.
    """
    cov = root @ root.T + np.diag(own)
    scale = np.sqrt(cov.diagonal())
    is_large = scale**2 > lost_beside(np.ones(()), epsilon)
    links = (np.abs(cov[:, is_large]) / scale[is_large]).max(axis=1)
    is_raised = (links > _MANY * epsilon * scale) & (links < np.minimum(scale / _FEW, _MANY * epsilon))
    is_left = (scale > EPSILON / _MANY) & (scale < EPSILON * _SOME)
    cleared = np.where(~is_large & (own == 0) & (is_raised | is_left), cov.diagonal(), 0)
    is_constant, residue = constants(cov - np.diag(cleared), epsilon)
    return is_constant, np.maximum(residue, cleared.max())


def lost_beside(variance: Array, epsilon: float) -> Array:
    """The most that a subtraction is taken to leave of 0, beside that variance."""
    return max(LOST_BESIDE_LARGEST, _MANY * epsilon) * variance


def _is_tiny(covs: Array, sizes: Array, largest: Array, place: Array, epsilon: float) -> np.ndarray:
    """The rows that rounding could account for. Asymmetry shows how much a solve has lost."""
    variances = covs.diagonal(axis1=1, axis2=2)
    every, top = np.arange(len(covs)), variances.argmax(axis=1)
    asymmetry = np.abs(covs[every, top] - covs[every, :, top]).max(axis=1, keepdims=True)
    lost = np.clip(_SOME * np.maximum(place, asymmetry), lost_beside(largest, epsilon), _MOST_LOST * largest)
    # A posterior at the observed points alone has no large variance, but all are short, and some impossible.
    is_lost = ((variances <= 0) & (sizes > 0)).any(axis=1) & _is_short(np.abs(variances)).all(axis=1)
    return (sizes <= lost) | (is_lost & (sizes.max(axis=1) < _LEAST_TYPED / _SOME))[:, None]


def _is_short(variance: Array) -> np.ndarray:
    return variance <= np.minimum(_SOME * last_place(variance), _LEAST_TYPED)


def _looks_cancelled(
    variance: Array, covariances: Array, largest: Array, place: Array, epsilon: float
) -> np.ndarray:
    """By its digits, or by its covariances with the large variables, whose variances end at `place`.

    A residue is a few whole units of a last binary place, and so are its covariances. A change of units would
    have left those far above the variance, or at 0; and in a walk they equal it.
    """
    in_double, in_own = (
        (variance >= each / _SOME * largest) & (variance <= each * _MANY * largest)
        for each in (EPSILON, epsilon)
    )
    is_at_place = (variance >= place / _SOME) & (variance <= place * _SOME)
    is_whole = _is_short(variance) & (place > 0) & (is_at_place | in_double)
    own, sizes = variance[:, None], np.abs(covariances)
    is_other = (covariances != own) & (sizes < own * _SOME)
    same_digits = (is_other & (np.frexp(sizes)[0] == np.frexp(own)[0])).sum(axis=1)
    near = (is_other & (sizes > own / _SOME)).sum(axis=1)
    is_flat = near >= np.maximum(np.count_nonzero(sizes, axis=1) / 4, 2)
    is_flat &= sizes.max(axis=1, initial=0) < _MANY * variance
    # In single precision, the noise that users add to observations is as small and as flat.
    return is_whole | (in_double & (is_flat | (same_digits > 0))) | (in_own & (same_digits > 1))


def slack_of_constants(mean: Array, scale: Array, residue: Array | float, epsilon: float) -> Array:
    """How far rounding may have moved each constant's mean. Shapes are (..., N), and (...) for `residue`.

    A posterior's mean at an observed 0 is a sum of terms as large as its other means.
    """
    others = np.minimum(np.abs(mean).max(axis=-1), scale.max(axis=-1))
    slack = np.maximum(_MEAN_ERROR * np.sqrt(residue), _SOME * epsilon * others)
    return np.where(scale == 0, slack[..., None], 0.0)


def slack_of_sums(sizes: Array, epsilon: float, is_constant: np.ndarray | bool = False) -> Array:
    """How far rounding may have moved sums whose terms' magnitudes add up to `sizes`, or limits near them.

    The sum that a constant comes to is often itself the result of a longer computation.
    """
    return (_FEW * epsilon + _MANY * EPSILON * is_constant) * sizes


def hidden_deviation(sizes: Array, residue: Array | float, epsilon: float) -> Array:
    """The most that rounding leaves of the deviation of a constant, whose terms have those sizes."""
    return np.sqrt(_SOME * (residue + (epsilon + _MANY * EPSILON) * sizes**2))


def meets(value: Array, lower: Array, upper: Array, slack: Array | float) -> np.ndarray:
    return (value >= lower - slack) & (value <= upper + slack)


def cancelled(matrix: Array, covariances: Array, sizes: Array, units: Array, epsilon: float) -> np.ndarray:
    """Which rows of matrix @ v are constants: those whose covariances with all of v are only rounding.

    A small difference of smooth values has as little variance, but larger covariances. They are matrix @ cov,
    and `sizes` is |matrix| @ |cov|. Entry i, j of cov may also be off by unitsᵢ·unitsⱼ.
    """
    absolute = np.abs(matrix) @ units
    is_typed_pair = (np.count_nonzero(matrix, axis=1) <= 2) & (absolute == 0)
    relative = 2 * epsilon + np.where(is_typed_pair, 0, _MANY * EPSILON)
    excess = np.abs(covariances) - relative[:, None] * sizes - np.outer(absolute, units)
    return excess.max(axis=1, initial=0) <= 0


def vanishes(lengths: Array, sizes: Array) -> np.ndarray:
    """Whether rows of a root have cancelled to the rounding of rows of those sizes."""
    return lengths <= _VANISHED * sizes
