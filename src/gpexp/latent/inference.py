"""The ways of finding a posterior, by name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpexp.kernels.validity import require_covariances
from gpexp.latent import sampled
from gpexp.latent.gaussian import Approximation, ExpectationPropagation, Laplace
from gpexp.latent.joe import by_joe
from gpexp.latent.mcmc import by_mcmc
from gpexp.latent.model import LARGEST_VARIANCE, Fit, Model

SAMPLERS: dict[str, Callable[[Model, int, np.random.Generator], Fit]] = {
    "auto": sampled.by_auto,
    "smc": sampled.by_smc,
    "integ": sampled.by_integ,
    "mcmc": by_mcmc,
}
APPROXIMATIONS = ("ep", "laplace", "joe")


@dataclass(frozen=True)
class Inference:
    method: str
    samples: int
    most_iterations: int

    def gaussian(self, tolerance: float = 1e-5, start: Any = None) -> Approximation:
        """The approximation that stands in for the method where a gradient is needed."""
        if self.method == "laplace":
            return Laplace(self.most_iterations, start)
        return ExpectationPropagation(tolerance, self.most_iterations, start)

    def fit(self, model: Model, seed: int) -> Fit:
        if model.K.diagonal().max() > LARGEST_VARIANCE:
            raise ValueError("the kernel's variance on X is above 1e12, where rounding swamps it; scale X")
        try:
            if self.method in SAMPLERS:
                fit = SAMPLERS[self.method](model, self.samples, np.random.default_rng(seed))
            else:
                fit = by_joe(model) if self.method == "joe" else self.gaussian().fit(model)
        except FloatingPointError:
            _blame_the_kernel(model)
            raise
        if fit.doubt:
            _blame_the_kernel(model)
        return fit


def _blame_the_kernel(model: Model) -> None:
    """If it is at fault. The check costs a factorisation, so it waits for a sign of trouble."""
    require_covariances("the kernel", model.K + np.eye(len(model.K)), " on X")
