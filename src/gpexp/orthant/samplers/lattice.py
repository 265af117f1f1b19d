"""Rank-1 lattices (Sloan & Joe 1994), built a coordinate at a time by FFT (Cools, Kuo & Nuyens 2006).

In hundreds of dimensions they spread pairs of coordinates better than Sobol points do. Building one takes a
second, so they are stored; running this module writes the file again.
"""

import json
import math
from functools import cache
from pathlib import Path

import numpy as np

from gpexp.checks import Array

POINTS, MOST_COORDINATES = (2**12, 2**13, 2**14, 2**15), 1048  # as in the groups of a default run
_FILE = Path(__file__).with_suffix(".json")


def steps(points: int, dimension: int) -> np.ndarray | None:
    """A column with each coordinate's step, in units of 2⁻³²; None if there is no such lattice."""
    return (
        _stored()[points][:dimension]
        if points in POINTS and dimension <= min(MOST_COORDINATES, points // 8)
        else None
    )


@cache
def _stored() -> dict[int, np.ndarray]:
    rows = zip(POINTS, json.loads(_FILE.read_text()), strict=True)
    return {
        points: np.array(row, np.uint32).reshape(-1, 1) * np.uint32(2**32 // points) for points, row in rows
    }


def importance(dimension: int) -> Array:
    """Of each coordinate. Measured: early variables matter most, but pairs of late ones still do."""
    return 0.2 / np.arange(1, dimension + 1) ** 0.75


def generator(points: int, weights: Array) -> np.ndarray:
    """Each coordinate's multiplier minimises the worst-case error, given those before it.

    `points` is a power of two. Its odd numbers are ±5ᵏ, and so are those of each smaller power, whose
    multiples make up the other points. In that order a candidate's error is a sum of cyclic correlations.
    """
    powers = np.array([pow(5, k, points) for k in range(points // 4)])
    fractions = [powers[: n // 4] % n / n for n in 2 ** np.arange(3, points.bit_length())]
    penalties = [2 * math.pi**2 * (x * (x - 1) + 1 / 6) for x in fractions]
    spectra, products = [np.fft.rfft(penalty) for penalty in penalties], [np.ones(len(x)) for x in fractions]
    chosen = np.empty(len(weights), np.int64)
    for k, weight in enumerate(weights):
        total = np.zeros(len(powers) // 2 + 1, complex)
        for spectrum, product in zip(spectra, products, strict=True):
            repeats = len(powers) // len(product)
            total[::repeats] += repeats * spectrum * np.fft.rfft(product).conj()
        errors = np.fft.irfft(total)
        chosen[k] = np.argmax(
            errors <= errors.min() + 1e-9 * products[-1].sum()
        )  # ties must not hang on rounding
        for penalty, product in zip(penalties, products, strict=True):
            product *= 1 + weight * np.roll(penalty, -chosen[k])
    return powers[chosen]


if __name__ == "__main__":
    rows = [generator(points, importance(min(MOST_COORDINATES, points // 8))).tolist() for points in POINTS]
    _FILE.write_text("[\n" + ",\n".join(map(json.dumps, rows)) + "\n]\n")
