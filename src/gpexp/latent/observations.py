"""What is known of a latent function: where it was observed, and what was seen there."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from gpexp.checks import Array, Indices
from gpexp.input_names import Names
from gpexp.kernels.algebra import Kernel
from gpexp.kernels.validity import require_finite
from gpexp.latent.model import Model


@dataclass(frozen=True, eq=False)
class Observations:
    source: Array  # all the training points, which several latent functions may share; or any objects
    names: Names  # of its columns
    rows: Indices  # those that were observed, in the model's order
    signs: Array  # their labels, as ±1
    fit_intercept: bool

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: Indices) -> Observations:
        return replace(self, rows=self.rows[chosen], signs=self.signs[chosen])

    @property
    def X(self) -> Array:
        return self.source[self.rows]

    def sample(self, most: int) -> Observations:
        """All of them, or about so many, evenly spaced through each class, of which at least one is kept."""
        if len(self) <= most:
            return self
        classes = [np.flatnonzero(self.signs == sign) for sign in (-1, 1)]
        places = (np.linspace(0, len(rows) - 1, max(1, len(rows) * most // len(self))) for rows in classes)
        return self[np.concatenate([rows[at.astype(int)] for rows, at in zip(classes, places, strict=True)])]

    def covariance(self, kernel: Kernel) -> Array:
        X = self.X
        return require_finite(kernel, kernel._between(X, None, self.names), X, X)

    def model(self, kernel: Kernel, sites: tuple[Array, Array] | None = None) -> Model:
        return Model(self.covariance(kernel), self.signs, self.fit_intercept, sites)

    def beside(self, kernel: Kernel, points: Array) -> tuple[Array, Array]:
        """The covariances of new points (a row each) with these, and their own variances."""
        X = self.X
        cross = require_finite(kernel, kernel._between(points, X, self.names), points, X)
        return cross, kernel._diagonal(points, self.names, with_noise=True)


def is_table(X: np.ndarray) -> bool:
    return X.ndim == 2 and X.dtype.kind in "biuf"
