"""Sobol points with nested scrambling (Owen 1995), made one coordinate at a time."""

from functools import lru_cache

import numpy as np
from numba import uint32
from scipy.stats import qmc

from gpexp.checks import Array
from gpexp.orthant.compiled.jit import compiled, inlined

BITS = 15
MOST_POINTS = 2**BITS
KEYS = 4  # random words that scramble one coordinate


def directions(dimension: int) -> np.ndarray:
    """Each coordinate's direction numbers, with their bits reversed."""
    return _directions(1 << (dimension - 1).bit_length())[:dimension]


@lru_cache(maxsize=16)
def _directions(dimension: int) -> np.ndarray:
    """Points 2ᵏ − 1 and 2ᵏ of a Gray-code sequence differ by the k-th direction number."""
    sequence = qmc.Sobol(dimension, scramble=False)
    numbers = np.zeros((dimension, BITS), np.uint32)
    first = np.vstack([sequence.random(2), sequence.random(1)])
    for k in range(BITS):
        pair = first[k : k + 2] if k < 2 else sequence.random(2)
        if 2 <= k < BITS - 1:
            sequence.fast_forward(2**k - 2)
        before, after = (pair * 2**BITS).astype(np.uint32)
        for bit in range(BITS):
            numbers[:, k] |= ((before ^ after) >> (BITS - 1 - bit) & 1) << bit
    return numbers


@inlined
def _swap(x: np.uint32, shift: int, mask: int) -> np.uint32:
    return uint32((x >> shift) & mask | (x & mask) << shift)


@compiled
def fill_coordinate(numbers: np.ndarray, keys: np.ndarray, words: np.ndarray, out: Array) -> None:
    """One coordinate of the first len(out) points, in (0, 1); `words` is scratch space.

    With the bits reversed, sums and products pass influence only from leading digits to later ones,
    which is what nested scrambling asks for (Laine & Karras 2011). Each point is exactly uniform.
    """
    words[0] = 0
    for k in range(BITS):
        half = 1 << k
        known, new, number = words[:half], words[half : 2 * half], numbers[k]
        for i in range(len(new)):
            new[i] = known[i] ^ number
    first, even, odd, last = keys[0], uint32(keys[1] << 1), uint32(keys[2] | 1), keys[3]
    for i in range(len(out)):
        x = uint32(words[i] + first)
        x = uint32(x ^ uint32(x * even))
        x = uint32(uint32(x * odd) + last)
        x = uint32(x ^ uint32(x * uint32(0x9E3779BA)))
        x = _swap(_swap(_swap(x, 1, 0x55555555), 2, 0x33333333), 4, 0x0F0F0F0F)
        x = _swap(_swap(x, 8, 0x00FF00FF), 16, 0x0000FFFF)
        out[i] = (np.int32(x ^ uint32(0x80000000)) + (2.0**31 + 0.5)) * 2.0**-32
