"""How much rounding a covariance's entries may carry, judged from the digits that they have."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gpexp.checks import EPSILON, Array

_ARITHMETIC = 2e-6  # single precision, or double precision after an ill-conditioned solve
_FEWEST_STEPS = 300  # up to the largest entry; numbers with fewer digits are taken to be meant exactly
_MOST_DIGITS = 12  # more cannot be told from a double's own
_CANCELLED_PLACES = 64  # that a few sums and products can lose
_MOST_NOISE = 1e-2  # a larger asymmetry is a mistake, and no rounding
_FEWEST_ONES = 6  # binary digits that are 1, in a number that was computed and not typed
_COARSEST_PLACE = 2.0**-15  # of such a number; a grid of 10,000 points in steps of 2⁻ᵏ is coarser
_SAMPLED = 1009  # entries; a prime, so that they do not keep to a few columns
_FEWEST_PRINTED = 5  # decimal digits other than 0 and 9, in a number that was computed and not typed
_SINGLE = float(np.finfo(np.float32).eps)


class Rounding(NamedTuple):
    """Entry i, j may be off by `absolute` + `relative`·sdᵢ·sdⱼ."""

    absolute: float
    relative: float

    def units(self, variances: Array) -> Array:
        """Scales in which no entry is off by more than 1."""
        return np.sqrt(self.absolute + self.relative * np.abs(variances))


def precision_of(values: ArrayLike) -> float:
    """Of the type in which these numbers are held, or were before they were widened. Short ones are exact."""
    array = np.asarray(values)
    if array.dtype.kind != "f" or array.dtype.itemsize < 4:
        return float(np.finfo(array.dtype).eps) if array.dtype.kind == "f" else EPSILON
    some = array.flat[:: array.size // _SAMPLED + 1].astype(float)
    digits = int(np.bitwise_or.reduce(some.view(np.uint64))) % 2**52  # of all the mantissas together
    if digits % int(_SINGLE / EPSILON) or not digits % int(_COARSEST_PLACE / EPSILON * 2):
        return EPSILON
    is_single = array.dtype.itemsize == 4 or rounded_at(some[np.isfinite(some)]).any()
    return _SINGLE if is_single else EPSILON


def last_place(values: Array) -> Array:
    """The value of each number's last binary 1; infinite for 0."""
    mantissas, exponents = np.frexp(values)
    whole = (np.abs(mantissas) * 2.0**53).astype(np.int64)
    return np.where(whole, np.ldexp(whole & -whole, exponents - 53), math.inf)


def rounded_at(values: Array) -> Array:
    """That place, or 0 for a number that looks exact. A difference keeps the last place of its terms."""
    mantissas = (np.abs(np.frexp(values)[0]) * 2.0**53).astype(np.int64)
    ones = np.unpackbits(mantissas[..., None].view(np.uint8), axis=-1).sum(axis=-1)
    places = last_place(values)
    is_fine = places <= np.minimum(_COARSEST_PLACE * np.abs(values), 0.25)
    return np.where(is_fine & (ones >= _FEWEST_ONES), places, 0.0)


def printed_at(values: Array) -> Array:
    """Half of each number's last decimal place, if they look computed and then printed; or else 0."""
    sizes = np.abs(values)
    some = sizes[sizes > 1e-290][:_SAMPLED]
    if not any(sum(digit in "12345678" for digit in f"{size:.11e}"[:13]) >= _FEWEST_PRINTED for size in some):
        return np.zeros(len(values))
    return _printed(some, 1e-15).units(values) ** 2 * (sizes > 0)


def rounding_of(matrix: Array, epsilon: float) -> Rounding:
    """`epsilon` is that of the type in which the matrix was held."""
    entries = np.abs(matrix[:: max(len(matrix) // 200, 1)]).ravel()
    printed = _printed(entries[entries > 1e-290], max(epsilon, 1e-15))
    return Rounding(
        max(printed.absolute, _cancelled(matrix.diagonal())),
        max(printed.relative, _ARITHMETIC, epsilon, _noise(matrix)),
    )


def _printed(entries: Array, epsilon: float) -> Rounding:
    """Half of the last place, if all end at one decimal place or have equally few significant digits."""

    def last_digit(leading: Array | float) -> float:
        for place in 0.1 ** np.arange(_MOST_DIGITS):
            steps = entries / (leading * place)
            if (np.abs(steps - np.round(steps)) <= np.minimum(4 * epsilon * steps, 0.01)).all():
                return float(place)
        return 0.0

    if not entries.size:
        return Rounding(0.0, 0.0)
    leading = 10 ** np.floor(np.log10(entries))
    fixed, significant = leading.max() * last_digit(leading.max()), last_digit(leading)
    if fixed * _FEWEST_STEPS > entries.max():
        return Rounding(0.0, 0.0)
    if fixed and fixed >= 0.5 * significant * np.quantile(leading, 0.5, method="lower"):
        return Rounding(fixed / 2, 0.0)
    return Rounding(fixed / 2, significant / 2 if significant < 0.02 else 0.0)


def _cancelled(variances: Array) -> float:
    """Small differences of large numbers, as in a posterior, keep the large numbers' last binary place."""
    place = last_place(variances).min()
    return _CANCELLED_PLACES * float(place) if place < 2**-12 * min(variances.max(), 1) else 0.0


def _noise(matrix: Array) -> float:
    """The asymmetry, if it is small and nearly everywhere. A slip of the pen is in one place."""
    varies = matrix.diagonal() > 0
    sd, block = np.sqrt(matrix.diagonal()[varies]), matrix[np.ix_(varies, varies)]
    asymmetry = np.abs(block - block.T) / sd / sd[:, None]
    is_spread = len(sd) > 3 and np.count_nonzero(asymmetry) > asymmetry.size / 2
    return float(asymmetry.max()) if is_spread and asymmetry.max() < _MOST_NOISE else 0.0
