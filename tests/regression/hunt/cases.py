"""Random regression problems, kept as plain numbers, and the forms in which users would give them."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from sklearn.gaussian_process import kernels as peer

import gpexp


@dataclass(frozen=True)
class RationalQuadratic(gpexp.RBF):
    """A user's kernel, with a shape and a reach that its parent's formulas know nothing of."""

    alpha: float = field(default=1.0, kw_only=True)
    rate: float = field(default=1.0, kw_only=True)

    def _correlation(self, r_squared):
        return np.exp(-self.alpha * np.log1p(self.rate * r_squared / (2 * self.alpha)))


class Renamed(gpexp.Matern):
    """A subclass that changes nothing."""


@dataclass
class Case:
    family: str  # rbf, matern or quadratic
    order: float  # ν, or α
    rate: float
    scales: np.ndarray
    variance: float
    noise: float  # relative to the variance
    law: str  # normal, uniform or points
    centre: np.ndarray
    root: np.ndarray  # inputs are centre + z @ root, with z normal or on [−1, 1]; or else they are `rows`
    rows: np.ndarray
    rng: np.random.Generator = field(repr=False)
    is_named: bool

    @property
    def dimension(self):
        return len(self.scales)

    @property
    def limits(self):
        return self.centre - self.root.diagonal(), self.centre + self.root.diagonal()

    def design(self, n):
        """From the law, and then spoilt: repeats, near repeats, outliers, and points on the edge."""
        rng, shape = self.rng, (n, self.dimension)
        X = self.centre + rng.uniform(-1, 1, shape) @ self.root * (2 if self.law == "normal" else 1)
        for row, kind in enumerate(rng.choice(7, n, p=rng.dirichlet([3, 1, 1, 1, 0.3, 0.5, 0.5]))):
            earlier, step = X[rng.integers(row + 1)], rng.normal(size=self.dimension)
            X[row] = [
                X[row],
                earlier,
                earlier + step * self.scales * 10 ** rng.uniform(-9, 0),
                self.rows[rng.integers(len(self.rows))],
                self.centre + step * np.abs(self.root).max(axis=0) * 10 ** rng.uniform(0, 3),
                self.centre + np.sign(step) @ self.root,
                self.centre + step * self.scales,
            ][kind]
        return X

    def named(self, values):
        """With names, every argument lists the inputs in an order of its own."""
        if not self.is_named:
            return values
        names = np.array([f"x{k}" for k in range(self.dimension)])
        order = self.rng.permutation(names)
        if values.ndim == 1:
            return pd.Series(values, names)[order]
        return pd.DataFrame(values, columns=names)[order]

    def model(self):
        """The arguments that all functions share."""
        return {
            "kernel": self.kernel(),
            "noise_variance": self.noise * self.variance,
            "inputs": self.inputs(),
        }

    def kernel(self, form=None):
        scales = self.named(self.scales) if np.ptp(self.scales) else self.scales[0]
        form = self.rng.integers(3) if form is None else form
        if self.family == "quadratic":
            return RationalQuadratic(scales, variance=self.variance, alpha=self.order, rate=self.rate)
        if form == 2:
            return self.variance * (
                peer.RBF(scales) if self.family == "rbf" else peer.Matern(scales, nu=self.order)
            )
        if self.family == "rbf":
            return gpexp.RBF(scales, variance=self.variance)
        return (gpexp.Matern, Renamed)[form](self.order, lengthscale=scales, variance=self.variance)

    def inputs(self):
        if self.law == "points":
            return self.named(self.rows)
        if self.law == "uniform":
            return gpexp.Uniform(*map(self.named, self.limits))
        cov = self.named(self.root.T @ self.root)
        if self.is_named:
            cov.index = [f"x{k}" for k in range(self.dimension)]
        return gpexp.Normal(self.named(self.centre), cov)


def draw_case(rng, *, dimensions=(1, 1, 1, 2, 2, 3, 5, 12), most_rows=8, **fixed):
    def log_uniform(low, high, size=None):
        return 10 ** rng.uniform(low, high, size)

    dimension = int(rng.choice(dimensions))
    family = fixed.pop("family", None) or rng.choice(["rbf", "matern", "quadratic"], p=[0.4, 0.45, 0.15])
    law = fixed.pop("law", None) or rng.choice(["normal", "uniform", "points"])
    is_round = rng.random() < 0.4
    count = 1 if is_round else dimension
    units = log_uniform(-6, 6, count) * np.ones(dimension)
    root = np.diag(units)
    if law == "normal" and not is_round and rng.random() < 0.7:
        rank = rng.integers(1, dimension + 1)
        root = rng.normal(size=(dimension, dimension)) * (np.arange(dimension) < rank)[:, None] * units
    centre = units * rng.normal(size=dimension) * rng.choice([0, 1, 1e5])
    rows = centre + rng.normal(size=(rng.integers(1, most_rows + 1), dimension)) @ root
    drawn = {
        "order": rng.choice([0.5, 1.5, 2.5]) if rng.random() < 0.6 else log_uniform(-1, 2),
        "rate": log_uniform(-4, 6) if family == "quadratic" else 1.0,
        "scales": units * dimension**0.5 * log_uniform(*rng.choice([1, 1, 2.5]) * np.array([-1, 1]), count),
        "variance": log_uniform(-8, 8),
        "noise": log_uniform(-3, 1) if rng.random() < 0.5 else log_uniform(-10, 5),
        "centre": centre,
        "root": root,
        "rows": rows.repeat(rng.integers(1, 4, len(rows)), axis=0),
        "is_named": rng.random() < 0.3,
    }
    return Case(family=str(family), law=str(law), rng=rng, **drawn | fixed)
