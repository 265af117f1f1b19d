"""Sobol points with nested scrambling (Owen 1995), made one coordinate at a time."""

from functools import lru_cache
from typing import Any

import numpy as np
from numba import uint32, uint64
from numba.extending import intrinsic
from scipy.stats import qmc

from gpexp.checks import Array
from gpexp.numerics.jit import compiled, inlined, internal

BITS = 15  # larger runs are split into more groups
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


def _reversal(_context: Any, _word: Any) -> Any:
    return uint32(uint32), lambda _context, builder, _signature, words: builder.bitreverse(words[0])


_reversed: Any = intrinsic(_reversal)


@inlined
def _scrambled(word: np.uint32, keys: tuple[np.uint32, ...]) -> np.uint32:
    """With the bits reversed, sums and products pass influence only from leading digits to later ones.

    That is what nested scrambling asks for (Laine & Karras 2011). Each point is exactly uniform.
    """
    x = uint32(word + keys[0])
    x = uint32(x ^ uint32(x * uint32(keys[1] << 1)))
    x = uint32(uint32(x * uint32(keys[2] | 1)) + keys[3])
    return _reversed(uint32(x ^ uint32(x * uint32(0x9E3779BA))))


@internal
def fill_words(numbers: np.ndarray, keys: np.ndarray, first: int, words: np.ndarray, count: int) -> None:
    """One coordinate of `count` points, in units of 2⁻³². `first` is a multiple of a power of two ≥ count.

    `numbers` are the coordinate's direction numbers, or else only its step in a lattice. A lattice is moved
    at random and folded in two, since the integrand is not periodic (Hickernell 2002).
    """
    own = keys[0], keys[1], keys[2], keys[3]
    if len(numbers) == 1:
        step = numbers[0]
        start = uint32(own[0] + uint32(first) * step)
        for i in range(count):
            x = np.int32(start + uint32(i) * step)
            words[i] = (x << 1) ^ (x >> 31)
        return
    words[0] = 0
    for k in range(BITS):
        if first >> k & 1:
            words[0] ^= numbers[k]
    for k in range(BITS):
        half, number = 1 << k, numbers[k]
        for i in range(min(half, count - half)):
            words[uint64(half + i)] = words[i] ^ number
    for i in range(count):
        words[i] = _scrambled(words[i], own)


@compiled
def fill_coordinate(numbers: np.ndarray, keys: np.ndarray, words: np.ndarray, out: Array) -> None:
    """One coordinate of the first len(out) points, in (0, 1); `words` is scratch space."""
    fill_words(numbers, keys, np.int64(0), words, len(out))
    fill_uniform(words, out, len(out))


@internal
def fill_uniform(words: np.ndarray, out: Array, count: int) -> None:
    for i in range(count):
        out[i] = (np.int32(words[i] ^ uint32(0x80000000)) + (2.0**31 + 0.5)) * 2.0**-32
