"""What the engine asks of every covariance."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse.linalg import LinearOperator

from gpexp.checks import EPSILON, Array

if TYPE_CHECKING:
    from gpexp.orthant.forms.dense import Dense


class Covariance(ABC):
    """A `Dense` one goes to the estimators as a `Box`; a `Structured` one brings routes of its own."""

    scale: Array  # the standard deviations, in the user's order of variables
    precision: float = EPSILON  # of the numbers that it was given in
    residue: float = 0.0  # the most that rounding had left of its constants' variances and covariances

    @abstractmethod
    def root(self) -> Array | LinearOperator:
        """R with RRᵀ = cov, in the user's units. It is only ever multiplied, as `R @ z` and `R.T @ y`."""

    @abstractmethod
    def mapped(self, matrix: Array) -> Covariance:
        """Of matrix @ v."""

    @abstractmethod
    def dense(self, needed_by: str) -> Dense:
        """As a matrix. If that would be too large, the error names what needed it."""

    @property
    def is_printed(self) -> bool:
        """Whether it was rounded to some decimal digits, as its mean then may have been."""
        return False

    def cancels(self, matrix: Array) -> np.ndarray:
        """The rows of matrix @ v that are constants but for the rounding of this covariance's own numbers."""
        return np.zeros(len(matrix), bool)

    def with_doubt(self, matrix: Array) -> Covariance:
        """The same, with its last digits in doubt if some row of matrix @ v hangs on them."""
        return self

    @property
    def repair(self) -> float:
        """The largest share of a variance that is in doubt."""
        return 0.0

    def blurred(self) -> Covariance | None:
        """If its digits are in doubt, another matrix that the user's could as well have been rounded from."""
        return None

    def without_doubt(self) -> Covariance:
        """The same, with its digits taken on trust."""
        return self
