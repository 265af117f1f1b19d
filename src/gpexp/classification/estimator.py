"""The classifier as a scikit-learn estimator."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from gpexp import checks
from gpexp.checks import Array
from gpexp.classification.binary import APPROXIMATIONS, SAMPLERS, BinaryClassifier
from gpexp.classification.model import Prediction
from gpexp.orthant.box import MOST_VARIABLES

_LEAST_SAMPLES = 64


class GPClassifier(ClassifierMixin, BaseEstimator):
    """A probit Gaussian-process classifier with exact posterior probabilities.

    Parameters
    ----------
    kernel : gpexp.RBF, gpexp.Matern, a scikit-learn kernel, or None
        None is an RBF kernel with one lengthscale over standardised features.
    method : {"auto", "smc", "integ", "mcmc", "ep", "laplace", "joe"}
        The first four sample the exact posterior; the rest approximate it.
    optimize : bool
        Whether to fit the kernel's parameters by the evidence: Laplace's for "laplace", otherwise EP's.
    fit_intercept : bool
        Whether the latent mean is set so that, far from the data, the probability is the base rate.
    samples : int or None
        For the samplers. By default 16,384, and fewer above 512 rows.
    random_state : int, numpy Generator or RandomState, or None

    Attributes
    ----------
    classes_ : the labels. More than two are fitted one against the rest.
    kernel_, intercept_ : in the units of X; with more than two classes, one for each.
    log_marginal_likelihood_value_ : by `method` (NaN for "mcmc"); the mean over more than two classes.
    log_marginal_likelihood_error_ : its standard error; NaN for an approximation.
    diagnostics_ : for "mcmc", the worst `r_hat` and the least `effective_size`.
    """

    def __init__(
        self,
        kernel: Any = None,
        *,
        method: str = "auto",
        optimize: bool = True,
        fit_intercept: bool = True,
        samples: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.kernel = kernel
        self.method = method
        self.optimize = optimize
        self.fit_intercept = fit_intercept
        self.samples = samples
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        inputs, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        classes, codes = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise ValueError(
                f"y has only one class, {classes.tolist()[0]!r}; a classifier needs at least two"
            )
        positives = range(len(classes)) if len(classes) > 2 else [1]
        options = self._checked_options(len(inputs), len(positives))

        order = np.lexsort((codes, *inputs.T))  # so that the order of the rows cannot matter
        inputs, codes = inputs[order], codes[order]
        self._models = [
            BinaryClassifier(inputs, np.where(codes == k, 1.0, -1.0), **options) for k in positives
        ]
        for doubt in dict.fromkeys(doubt for model in self._models for doubt in model.doubts):
            warnings.warn(f"{self.method}: {doubt}", checks.AccuracyWarning, stacklevel=2)

        self.classes_ = classes
        kernels, intercepts = [m.kernel for m in self._models], [m.intercept for m in self._models]
        self.kernel_ = kernels if len(classes) > 2 else kernels[0]
        self.intercept_ = np.array(intercepts) if len(classes) > 2 else intercepts[0]
        fits = [model.fit for model in self._models]
        self.log_marginal_likelihood_value_ = float(np.mean([fit.log_evidence for fit in fits]))
        self.log_marginal_likelihood_error_ = float(
            np.linalg.norm([f.standard_error for f in fits]) / len(fits)
        )
        worst = {"r_hat": max, "effective_size": min}
        self.diagnostics_ = {
            name: worst[name](f.diagnostics[name] for f in fits) for name in fits[0].diagnostics
        }
        return self

    def _checked_options(self, rows: int, models: int) -> dict[str, Any]:
        if self.method not in (methods := [*SAMPLERS, *APPROXIMATIONS]):
            raise ValueError(f"method must be one of {', '.join(methods)}, not {self.method!r}")
        for name in ("optimize", "fit_intercept"):
            if not isinstance(getattr(self, name), bool | np.bool_):
                raise TypeError(f"{name} must be True or False, not {getattr(self, name)!r}")
        samples = 2**14 if rows <= 512 else 2**13 if rows <= 2048 else 2**12
        if self.samples is not None:
            samples = checks.whole("samples", self.samples, least=_LEAST_SAMPLES)
        held = samples if self.method in SAMPLERS and self.method != "mcmc" else 0
        checks.require_memory(f"X with {rows:,} rows", rows * ((6 + models) * rows + (1 + models) * held))
        if rows > MOST_VARIABLES:
            raise ValueError(f"X has {rows:,} rows; the limit is {MOST_VARIABLES:,}")
        seed = self.random_state
        if isinstance(seed, np.random.RandomState):
            seed = seed.randint(2**31)
        elif not isinstance(seed, np.random.Generator | None):
            seed = checks.whole("random_state", seed, least=0)
        names = ("kernel", "method", "optimize", "fit_intercept")
        return {name: getattr(self, name) for name in names} | {
            "samples": samples,
            "rng": np.random.default_rng(seed),
        }

    def _ask(self, question: str, X: ArrayLike, *arguments: float) -> Array:
        """With the two-class models along the last axis."""
        check_is_fitted(self)
        inputs = validate_data(self, X, dtype=np.float64, reset=False)
        return np.stack([model.ask(question, inputs, *arguments) for model in self._models], axis=-1)

    def predict_proba(self, X: ArrayLike) -> Array:
        """The posterior probability of each of `classes_`, a row for each point."""
        return _over_classes(self._ask("probability", X))

    def predict(self, X: ArrayLike) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def predict_uncertainty(self, X: ArrayLike, *, level: float = 0.95) -> Prediction:
        """`probability`, its Monte Carlo `standard_error`, and a credible interval from `lower` to `upper`.

        Each is shaped like `predict_proba`. With more than two classes, a class's interval is that of its
        own model, normalised with the other classes held at their probabilities.
        """
        if not checks.positive("level", level) < 1:
            raise ValueError(f"level must be below 1, not {level}")
        p, error, lower, upper = self._ask("prediction", X, level)
        probability = _over_classes(p)
        if len(self._models) == 1:
            return Prediction(
                probability,
                np.hstack([error, error]),
                np.hstack([1 - upper, lower]),
                np.hstack([1 - lower, upper]),
            )
        total = np.maximum(p.sum(axis=1, keepdims=True), 1e-300)
        others, others_variance = total - p + 1e-300, np.sum(error**2, axis=1, keepdims=True) - error**2
        variance = (error * (1 - probability)) ** 2 + probability**2 * np.maximum(others_variance, 0)
        return Prediction(
            probability, np.sqrt(variance) / total, lower / (lower + others), upper / (upper + others)
        )

    def latent_mean_and_variance(self, X: ArrayLike) -> tuple[Array, Array]:
        """Of the latent function of `classes_[1]`, at each point. For two classes only."""
        check_is_fitted(self)
        if len(self._models) > 1:
            raise ValueError(
                f"the latent mean and variance need two classes, and there are {len(self._models)}"
            )
        mean, variance = self._ask("latent", X)[..., 0]
        return mean, variance


def _over_classes(against_the_rest: Array) -> Array:
    if against_the_rest.shape[1] == 1:
        return np.hstack([1 - against_the_rest, against_the_rest])
    positive = np.maximum(against_the_rest, 1e-300)
    return positive / positive.sum(axis=1, keepdims=True)
