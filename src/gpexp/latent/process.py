"""One latent function, fitted: a kernel, a posterior and its predictions."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpexp.checks import Array
from gpexp.kernels.algebra import Kernel
from gpexp.latent.basins import best_parameters
from gpexp.latent.inference import Inference
from gpexp.latent.intervals import DRAWS, LatentDraws, plausible_kernels
from gpexp.latent.model import Fit
from gpexp.latent.observations import Observations
from gpexp.latent.search import Settings
from gpexp.latent.space import Space

_MOST_ROWS_TO_START_AFRESH = 256  # so that the posterior does not depend on the path of the search


@dataclass(frozen=True, eq=False, repr=False)
class Process:
    data: Observations
    inference: Inference
    seed: int
    given: Kernel | None  # None is the default of `Space`
    is_searched: bool  # whether the labels had a say in the kernel
    kernel: Kernel
    intercept: float
    fit: Fit
    doubts: tuple[str, ...] = ()

    @classmethod
    def fitted(
        cls,
        data: Observations,
        given: Kernel | None,
        settings: Settings,
        seeds: list[int],
        start: Array | None,
    ) -> Process:
        """The seeds are the sampler's and the restarts'; `start` replaces the usual starts of the search."""
        sites, doubts = None, list[str]()
        if is_searched := settings.searches(given):
            space = Space(given, data)
            theta, doubts, sites = best_parameters(space, data, settings, seeds[1], start)
            kernel = space.kernel(theta)
        else:
            kernel = given or Space(None, data).kernel(np.zeros(2))
        model = data.model(kernel, sites if len(data) > _MOST_ROWS_TO_START_AFRESH else None)
        fit = settings.inference.fit(model, seeds[0])
        result = kernel, model.intercept, fit, tuple(filter(None, [*doubts, fit.doubt]))
        return cls(data, settings.inference, seeds[0], given, is_searched, *result)

    @property
    def theta(self) -> Array:
        """Where the search ended."""
        return Space(self.given, self.data).theta_of(self.kernel)

    def ask(self, question: str, points: Array, *arguments: float) -> Array:
        """A method of the posterior, for a block of points. They run along the last axis of the result."""
        answer = getattr(self.fit.posterior, question)
        return np.asarray(answer(*self.data.beside(self.kernel, points), *arguments))

    @property
    def needs_draws(self) -> bool:
        """For an interval: if the intercept or the kernel came from the labels, or a byte is too coarse."""
        return self.data.fit_intercept or self.is_searched or getattr(self.fit.posterior, "is_blurred", False)

    @cached_property
    def draws(self) -> LatentDraws:
        """Made when an interval is first asked for, so that other uses do not pay for it."""
        if not self.is_searched:
            return LatentDraws([(self.kernel, DRAWS)], self.data)
        space = Space(self.given, self.data)
        return LatentDraws(plausible_kernels(space, space.theta_of(self.kernel), self.data), self.data)
