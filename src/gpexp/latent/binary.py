"""One class against others: a kernel, a posterior and its predictions."""

from __future__ import annotations

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from gpexp.checks import Array, Indices
from gpexp.estimators import released
from gpexp.estimators.settings import Settings
from gpexp.latent import families
from gpexp.latent.basins import Found, best_parameters
from gpexp.latent.inference import Inference
from gpexp.latent.intervals import DRAWS, LatentDraws, plausible_kernels
from gpexp.latent.model import Fit, Model

_MOST_ROWS_TO_START_AFRESH = 256  # so that the posterior does not depend on the path of the search


@dataclass(eq=False, repr=False)
class BinaryClassifier:
    source: Array  # all the training points, which the classes share
    rows: Indices  # those of this model, in its order
    signs: Array
    fit_intercept: bool
    inference: Inference
    seed: int
    given: Any
    theta: Array  # within the family of the given kernel; empty if nothing was fitted
    kernel: Any
    intercept: float
    fit: Fit
    doubts: list[str] = field(default_factory=list)

    @classmethod
    def fitted(
        cls,
        source: Array,
        rows: Indices,
        signs: Array,
        given: Any,
        settings: Settings,
        seeds: tuple[int, int],
        earlier: Array | None,
    ) -> BinaryClassifier:
        """The seeds are the sampler's and the restarts'; `earlier` is a further start for the search."""
        X, given = source[rows], deepcopy(given)  # set_params changes scikit-learn's kernels in place
        found = Found(np.empty(0), [])
        if settings.optimizer is not None and families.can_be_searched(given):
            family = families.family_of(given, X)
            found = best_parameters(family, X, signs, settings, seeds[1], earlier)
            kernel = family.kernel(found.theta)
        else:
            kernel = families.default_kernel(X) if given is None else given
        theta, doubts, sites = found
        sites = sites if len(X) > _MOST_ROWS_TO_START_AFRESH else None
        model = Model(families.covariance(kernel, X), signs, settings.fit_intercept, sites)
        fit = settings.inference.fit(model, seeds[0])
        data = source, rows, signs, settings.fit_intercept, settings.inference, seeds[0]
        return cls(*data, given, theta, kernel, model.intercept, fit, doubts + [fit.doubt] * bool(fit.doubt))

    @property
    def X(self) -> Array:
        return self.source[self.rows]

    def model(self, kernel: Any) -> Model:
        return Model(families.covariance(kernel, self.X), self.signs, self.fit_intercept)

    def ask(self, question: str, X: Array, *arguments: float) -> Array:
        """A method of the posterior, for a block of points. They run along the last axis of the result."""
        cross, prior = families.covariance(self.kernel, X, self.X), families.variances(self.kernel, X)
        return np.asarray(getattr(self.fit.posterior, question)(cross, prior, *arguments))

    @property
    def has_labels(self) -> bool:
        """Release 0.1.0 did not keep them."""
        return hasattr(self, "signs")

    @property
    def needs_draws(self) -> bool:
        """For an interval: if the intercept or the kernel came from the labels, or a byte is too coarse."""
        return self.fit_intercept or len(self.theta) > 0 or getattr(self.fit.posterior, "is_blurred", False)

    @cached_property
    def draws(self) -> LatentDraws:
        """Made when an interval is first asked for, so that other uses do not pay for it."""
        data = self.X, self.signs, self.fit_intercept
        if not len(self.theta):
            return LatentDraws([(self.kernel, DRAWS)], *data)
        return LatentDraws(
            plausible_kernels(families.family_of(self.given, self.X), self.theta, *data), *data
        )

    def __getstate__(self) -> dict[str, Any]:
        """Without the draws, which are large and come out the same when they are made again."""
        return {name: value for name, value in vars(self).items() if name != "draws"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "X" in state:
            self.source = vars(self).pop("X")
            self.rows, self.kernel = np.arange(len(self.source)), released.kernel_as_fitted(self.kernel)


def blocks(points: int, size: int) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, points, size))
