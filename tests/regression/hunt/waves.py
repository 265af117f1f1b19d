"""Kernels that repeat over many periods, as sums of waves, whose means the characteristic function gives."""

from dataclasses import dataclass

import numpy as np
from scipy import special
from sklearn.gaussian_process import kernels as peer

import gpexp


@dataclass
class Waves:
    kernel: object
    frequencies: np.ndarray  # one a row; the kernel is Σ power · exp(i frequency·(x − y))
    powers: np.ndarray
    period: float
    is_normal: bool
    centre: float
    width: float  # a standard deviation, or half of the box

    @property
    def dimension(self):
        return self.frequencies.shape[1]

    def model(self):
        inputs = gpexp.Uniform(self.centre - self.width, self.centre + self.width)
        return {
            "kernel": self.kernel,
            "inputs": gpexp.Normal(self.centre, self.width**2) if self.is_normal else inputs,
        }

    def design(self, n, rng):
        return self.centre + self.width * rng.uniform(-1, 1, (n, self.dimension))

    def mean(self, frequencies):
        """Of exp(i frequency·(x − centre))."""
        z = frequencies * self.width
        return np.prod(np.exp(-(z**2) / 2) if self.is_normal else np.sinc(z / np.pi), axis=-1)

    def overlap(self):
        return np.sqrt(np.outer(self.powers, self.powers)) * self.mean(
            self.frequencies[:, None] - self.frequencies
        )

    def eigenvalues(self):
        return np.linalg.eigvalsh(self.overlap())[::-1].clip(0)

    def _solved(self, X, noise):
        features = np.sqrt(self.powers) * np.exp(1j * (X - self.centre) @ self.frequencies.T)
        return features, np.linalg.solve(features @ features.conj().T + noise * np.eye(len(X)), features)

    def error(self, X, noise):
        features, solved = self._solved(X, noise)
        return self.powers.sum() - np.sum(solved @ self.overlap() * features.conj()).real

    def error_of(self, X, noise, function, transform, square):
        """On a line, of a function with these means of f·exp(i frequency·(x − centre)), and of f²."""
        weights = function(X) @ self._solved(X, noise)[1].conj()
        cross = weights * np.sqrt(self.powers) @ transform(self.frequencies[:, 0])
        return (weights.conj() @ self.overlap() @ weights - 2 * cross).real + square


def _harmonics(period, lengthscale):
    orders = np.arange(-60, 61)
    return 2 * np.pi * orders / period, special.ive(orders, lengthscale**-2.0)


def _product(first, second):
    return np.add.outer(first[0], second[0]).ravel(), np.outer(first[1], second[1]).ravel()


def draw_waves(rng, dimension=1):
    """Spans favour the powers of 2 and the round numbers on which grids alias."""
    period, is_normal = rng.choice([1, 12, 10 ** rng.uniform(-3, 3)]), rng.random() < 0.3
    count = rng.choice([2 ** rng.integers(2, 13), 72 * rng.integers(1, 30), 10 ** rng.uniform(0, 6), 2**20])
    width, scale = period * count / 2, 10 ** rng.uniform(-0.7, 0.3) if dimension == 1 else rng.uniform(1.2, 3)
    own = gpexp.Periodic(period, lengthscale=scale)
    forms = [own, lambda X, Y: own(X, Y), peer.ExpSineSquared(scale, period)]
    kernel, spectrum = forms[rng.integers(3 if dimension == 1 else 2)], _harmonics(period, scale)
    kind = rng.integers(4) if dimension == 1 else 0
    if kind:
        other = period * rng.choice([7, rng.uniform(0.3, 9)])
        second, more = gpexp.Periodic(other, lengthscale=4), _harmonics(other, 4)
        if rng.random() < 0.6:  # a slow drift, by the trapezoidal rule in frequency
            drift = width * rng.uniform(0.5, 3) * (3 if is_normal else 1)
            step = 2 * np.pi / (width * (16 if is_normal else 2) + 8 * drift)
            omega = step * np.arange(-40, 41)
            second, more = (
                gpexp.RBF(drift),
                (omega, step * drift * np.exp(-((omega * drift) ** 2) / 2) / (2 * np.pi) ** 0.5),
            )
        kernel = second * kernel if kind == 1 else second + kernel
        spectrum = _product(spectrum, more) if kind == 1 else np.hstack([spectrum, more])
    frequencies, powers = (each[spectrum[1] > 1e-11] for each in spectrum)
    frequencies = np.stack(np.meshgrid(*[frequencies] * dimension), axis=-1).reshape(-1, dimension)
    powers = np.prod(np.meshgrid(*[powers] * dimension), axis=0).ravel()
    return Waves(kernel, frequencies, powers, period, is_normal, width * rng.choice([0, 1]), width)


def draw_function(waves, rng):
    """A wave, or a narrow bell at any place; and the two means that `Waves.error_of` asks for."""
    if rng.random() < 0.5:
        omega = (
            np.pi
            / waves.width
            * rng.choice([2.0 ** rng.integers(4, 22), 72 * rng.integers(1, 99), 10 ** rng.uniform(1, 6)])
        )
        phase = rng.choice([0, np.pi / 2, rng.uniform(0, 7)])

        def transform(frequencies):
            up, down = (waves.mean(frequencies[:, None] + sign * omega) for sign in (1, -1))
            return (np.exp(1j * phase) * up + np.exp(-1j * phase) * down) / 2

        square = (1 + np.cos(2 * phase) * waves.mean(np.array([2 * omega]))) / 2
        return lambda X: np.cos(omega * (X[:, 0] - waves.centre) + phase), transform, square

    place, share = waves.width * rng.uniform(-0.99, 0.99), 10 ** rng.uniform(-5, -3)
    breadth, height = waves.width * share, share**-0.5 * 10 ** rng.uniform(-1, 0.5)

    def bell(frequencies, variance):
        """The mean of exp(i frequency·x − (x − place)²/2variance)."""
        pull = variance / waves.width**2 * waves.is_normal
        mass = (
            np.exp(-0.5 * place**2 / (waves.width**2 + variance)) / (2 * np.pi * (1 + pull)) ** 0.5
            if waves.is_normal
            else 0.5
        )
        shape = np.exp((1j * frequencies * place - frequencies**2 * variance / 2) / (1 + pull))
        return (2 * np.pi * variance) ** 0.5 / waves.width * mass * shape

    return (
        lambda X: height * np.exp(-0.5 * ((X[:, 0] - waves.centre - place) / breadth) ** 2),
        lambda frequencies: height * bell(frequencies, breadth**2),
        height**2 * bell(0, breadth**2 / 2).real,
    )
