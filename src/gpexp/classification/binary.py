"""One class against the rest: a kernel, a posterior, and predictions a block of points at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpexp.checks import Array
from gpexp.classification import families, sampled
from gpexp.classification.gaussian import ExpectationPropagation, Laplace
from gpexp.classification.joe import by_joe
from gpexp.classification.mcmc import by_mcmc
from gpexp.classification.model import Fit, Model
from gpexp.classification.search import best_kernel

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
        family, search_doubt = families.family_of(kernel, X), ""
        self.X, self.kernel = X, family.kernel(family.starts[0]) if kernel is None else kernel
        if optimize:
            options = {"fit_intercept": fit_intercept, "by_laplace": method == "laplace"}
            self.kernel, search_doubt = best_kernel(family, X, signs, **options)
        model = Model(families.covariance(self.kernel, X), signs, fit_intercept)
        if not model.K.diagonal().max() <= 1e12:
            raise ValueError("the kernel's variance on X is above 1e12, where rounding swamps it; scale X")
        self.intercept = model.intercept
        self.fit = (
            SAMPLERS[method](model, samples, rng) if method in SAMPLERS else APPROXIMATIONS[method](model)
        )
        self.doubts = [doubt for doubt in (search_doubt, self.fit.doubt) if doubt]

    def ask(self, question: str, X: Array, *arguments: float) -> Array:
        """A method of the posterior. Test points run along the last axis of the result."""
        answer = getattr(self.fit.posterior, question)
        blocks = (X[start : start + _POINTS_AT_ONCE] for start in range(0, len(X), _POINTS_AT_ONCE))
        kernel = self.kernel
        parts = [
            answer(families.covariance(kernel, b, self.X), families.variances(kernel, b), *arguments)
            for b in blocks
        ]
        return np.concatenate(parts, axis=-1)
