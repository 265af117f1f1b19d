"""One class against the rest: a kernel, a posterior, and predictions a block of points at a time."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import cached_property
from typing import Any

import numpy as np

from gpexp.checks import Array
from gpexp.classification import families, released, sampled
from gpexp.classification.gaussian import ExpectationPropagation, Laplace
from gpexp.classification.intervals import DRAWS, LatentDraws, plausible_kernels
from gpexp.classification.joe import by_joe
from gpexp.classification.mcmc import by_mcmc
from gpexp.classification.model import LARGEST_VARIANCE, Fit, Model
from gpexp.classification.search import best_parameters

_POINTS_AT_ONCE = 128

SAMPLERS: dict[str, Callable[[Model, int, np.random.Generator], Fit]] = {
    "auto": sampled.by_auto,
    "smc": sampled.by_smc,
    "integ": sampled.by_integ,
    "mcmc": by_mcmc,
}
APPROXIMATIONS: dict[str, Callable[[Model], Fit]] = {
    "ep": lambda model: ExpectationPropagation().fit(model),
    "laplace": Laplace().fit,
    "joe": by_joe,
}


class BinaryClassifier:
    def __init__(
        self,
        X: Array,
        signs: Array,
        *,
        kernel: Any,
        method: str,
        optimize: bool,
        fit_intercept: bool,
        samples: int,
        rng: np.random.Generator,
    ) -> None:
        self.X, self.signs, self.fit_intercept = X, signs, fit_intercept
        self.given = self.kernel = deepcopy(kernel)  # set_params changes scikit-learn's kernels in place
        self.theta: Array = np.empty(0)
        search_doubt = ""
        if optimize:
            family = families.family_of(self.given, X)
            options = {"fit_intercept": fit_intercept, "by_laplace": method == "laplace"}
            self.theta, search_doubt = best_parameters(family, X, signs, **options)
            self.kernel = family.kernel(self.theta)
        elif kernel is None:
            self.kernel = families.default_kernel(X)
        model = Model(families.covariance(self.kernel, X), signs, fit_intercept)
        if model.K.diagonal().max() > LARGEST_VARIANCE:
            raise ValueError("the kernel's variance on X is above 1e12, where rounding swamps it; scale X")
        self.intercept = model.intercept
        self.fit = (
            SAMPLERS[method](model, samples, rng) if method in SAMPLERS else APPROXIMATIONS[method](model)
        )
        self.doubts = [doubt for doubt in (search_doubt, self.fit.doubt) if doubt]

    def ask(self, question: str, X: Array, *arguments: float) -> Array:
        """A method of the posterior. Test points run along the last axis of the result."""
        answer = getattr(self.fit.posterior, question)
        kernel = self.kernel
        parts = [
            answer(families.covariance(kernel, b, self.X), families.variances(kernel, b), *arguments)
            for b in (X[rows] for rows in blocks(len(X)))
        ]
        return np.concatenate(parts, axis=-1)

    @property
    def has_labels(self) -> bool:
        """Release 0.1.0 did not keep them."""
        return hasattr(self, "signs")

    @property
    def has_unknowns(self) -> bool:
        """Whether the intercept or any parameter of the kernel came from the labels."""
        return self.fit_intercept or len(self.theta) > 0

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
        if not self.has_labels:
            self.kernel = released.kernel_as_fitted(self.kernel)


def blocks(points: int) -> Iterator[slice]:
    return (slice(start, start + _POINTS_AT_ONCE) for start in range(0, points, _POINTS_AT_ONCE))
