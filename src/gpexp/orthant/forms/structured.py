"""A covariance that is too large, or too orderly, to be held as a matrix.

A form must give `scale`, `root`, `inside` and `pinned`. Contrasts, marginals, the dense matrix and the chance
of falling outside then follow from those. Where `inside`, `moments` or `draws` gives None, the form has no
route of its own, and the dense engine takes over if the matrix is small enough.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gpexp import checks
from gpexp.checks import Array, Indices
from gpexp.input_names import Names
from gpexp.orthant.box import MOST_VARIABLES
from gpexp.orthant.effort import Effort
from gpexp.orthant.estimate import Estimate
from gpexp.orthant.forms.covariance import Covariance
from gpexp.orthant.forms.dense import Dense, from_root
from gpexp.orthant.forms.limits import Limits

MOST_WITH_COV = 2000  # variables, whose truncated covariance is given as a matrix


class FormMoments(NamedTuple):
    """Of every variable, in its own standard deviations."""

    mean: Array
    variance: Array
    mean_error: Array
    cov: Array | None  # if it was asked for
    estimate: Estimate


class Structured(Covariance):
    title: ClassVar[str]  # the public class, for messages
    few: int = 3  # limited variables, up to which their marginal goes to the dense engine

    @abstractmethod
    def inside(self, limits: Limits, effort: Effort, rng: np.random.Generator) -> Estimate | None:
        """P. It must heed `effort.flipped`, as `Effort.spend` does."""

    @abstractmethod
    def pinned(self, places: Indices, values: Array) -> tuple[Array, Structured]:
        """The mean and the covariance of the others, given these distances from the mean, unscaled."""

    def moments(
        self, limits: Limits, samples: int | None, rng: np.random.Generator, *, with_cov: bool
    ) -> FormMoments | None:
        return None

    def draws(self, limits: Limits, size: int, rng: np.random.Generator, *, exact: bool) -> Array | None:
        """In standard units, one draw of all variables a row."""
        return None

    def probability(
        self, limits: Limits, effort: Effort, rng: np.random.Generator, *, complement: bool
    ) -> Estimate | None:
        """From forced exits where the outside is rare, and otherwise from `inside`."""
        from gpexp.orthant.forms.exits import Exits, by_rarer_side  # it loads compiled code

        def inside(effort: Effort) -> Estimate | None:
            return self.inside(limits, effort, rng)

        return by_rarer_side(inside, Exits(self, limits), effort, rng, complement=complement)

    def free_draws(self, count: int, rng: np.random.Generator) -> Array:
        """Without limits, in the user's units, one a row."""
        root = self.root()
        return np.ascontiguousarray((root @ rng.standard_normal((root.shape[1], count))).T)

    def rows(self, places: Indices) -> Array:
        """Those rows of the covariance matrix."""
        root = self.root()
        return np.ascontiguousarray((root @ (root.T @ self._picks(places))).T)

    def mapped(self, matrix: Array) -> Covariance:
        root = self.root()
        checks.require_memory(f"constraints of shape {matrix.shape}", 4 * len(matrix) * root.shape[1])
        return from_root((root.T @ matrix.T).T, np.abs(matrix) @ self.scale)

    def marginal(self, places: Indices) -> Dense:
        root = self.root()
        checks.require_memory(f"the matrix of {len(places):,} variables", 4 * len(places) * root.shape[1])
        return from_root((root.T @ self._picks(places)).T, self.scale[places])

    def dense(self, needed_by: str) -> Dense:
        if len(self.scale) > MOST_VARIABLES:
            raise ValueError(
                f"{needed_by} needs cov as a matrix, and this {self.title} has {len(self.scale):,} "
                f"variables; the limit is {MOST_VARIABLES:,}"
            )
        return self._dense

    @cached_property
    def _dense(self) -> Dense:
        whole = self.marginal(np.arange(len(self.scale)))
        return replace(whole, precision=self.precision, residue=self.residue)

    def _picks(self, places: Indices) -> Array:
        picks = np.zeros((len(self.scale), len(places)))
        picks[places, np.arange(len(places))] = 1
        return picks


class Described(ABC):
    """What the public classes that stand for a covariance share."""

    @abstractmethod
    def _form(self) -> Structured:
        """The same object at each call, so that work on it is done once."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """Of the covariance matrix."""

    def _names(self) -> Names:
        """Of the variables, if they came with any."""
        return None

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        """The matrix, for functions that have no use for the structure."""
        dense = self._form().dense("this function")
        varies = dense.scale > 0
        matrix = np.zeros(self.shape, dtype)
        matrix[np.ix_(varies, varies)] = dense.correlation * np.outer(*[dense.scale[varies]] * 2)
        return matrix


Cov = ArrayLike | Described
