"""Five kinds of covariance that no shortcut solves: not chains, not exact factor models, not sparse."""

from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import cdist


def matern(size: int, rng: np.random.Generator) -> np.ndarray:
    """A Matérn 3/2 field on random sites of the unit square, with lengthscale 0.15."""
    sites = rng.random((size, 2))
    r = np.sqrt(3) * cdist(sites, sites) / 0.15
    return (1 + r) * np.exp(-r)


def matern_signs(size: int, rng: np.random.Generator) -> np.ndarray:
    """The same, with the signs of one of its draws."""
    cov = matern(size, rng)
    signs = np.sign(np.linalg.cholesky(cov) @ rng.standard_normal(size))
    return cov * np.outer(signs, signs)


def wishart(size: int, rng: np.random.Generator) -> np.ndarray:
    """With 2N degrees of freedom."""
    root = rng.standard_normal((size, 2 * size))
    return root @ root.T / (2 * size)


def assets(size: int, rng: np.random.Generator) -> np.ndarray:
    """The sample covariance of 4N days' returns, driven by a market and five sectors."""
    days = 4 * size
    market = np.outer(rng.uniform(0.5, 1.5, size), rng.standard_normal(days))
    sectors = rng.uniform(0.3, 0.9, (size, 1)) * rng.standard_normal((5, days))[rng.integers(5, size=size)]
    return np.cov(market + sectors + rng.uniform(0.7, 1.5, (size, 1)) * rng.standard_normal((size, days)))


def fractional(size: int, _rng: np.random.Generator) -> np.ndarray:
    """Fractional Brownian motion with H = 0.7, at even times."""
    t = np.arange(1.0, size + 1)
    return (t**1.4 + t[:, None] ** 1.4 - np.abs(t - t[:, None]) ** 1.4) / 2


FAMILIES: dict[str, Callable[[int, np.random.Generator], np.ndarray]] = {
    each.__name__: each for each in (matern, matern_signs, wishart, assets, fractional)
}


def covariance(family: str, size: int, seed: int = 0) -> np.ndarray:
    """With its variables shuffled."""
    rng = np.random.default_rng(seed)
    cov, order = FAMILIES[family](size, rng), rng.permutation(size)
    return cov[np.ix_(order, order)]
