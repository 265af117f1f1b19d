"""The classifier as a scikit-learn estimator."""

from __future__ import annotations

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from gpexp import checks
from gpexp.checks import Array, Indices
from gpexp.classification import frames, intervals, released
from gpexp.classification.binary import APPROXIMATIONS, SAMPLERS, BinaryClassifier, blocks
from gpexp.classification.families import check_kernel
from gpexp.classification.model import Prediction
from gpexp.input_names import Names, names_along
from gpexp.orthant.box import MOST_VARIABLES

_LEAST_SAMPLES = 64


class GPClassifier(ClassifierMixin, BaseEstimator):
    """A probit Gaussian-process classifier with exact posterior probabilities.

    It is a scikit-learn estimator, so it works in pipelines, grid searches and cross-validation. More than
    two classes are fitted one against the rest. The limit is 10,000 rows.

    Parameters
    ----------
    kernel : gpexp.RBF, gpexp.Matern, a scikit-learn kernel, a subclass of one of these, or None
        None is an RBF kernel with one lengthscale over standardised features.
    method : {"auto", "smc", "integ", "mcmc", "ep", "laplace", "joe"}
        The first four sample the exact posterior; the rest approximate it.
    optimize : bool
        Whether to fit the kernel's parameters by the evidence: Laplace's for "laplace", otherwise EP's.
    fit_intercept : bool
        Whether the latent mean is set so that, far from the data, the probability is the base rate.
        Otherwise it is 0.
    samples : int or None
        For the samplers, at least 64. By default 16,384, and fewer above 512 rows.
    random_state : int, numpy Generator or RandomState, or None
        Seeds the samplers.

    Attributes
    ----------
    classes_ : (classes,) array
        The labels, sorted. They are the columns of every prediction.
    kernel_ : kernel, or a list with one for each of more than two classes
        As fitted, in the units of X.
    intercept_ : float, or an array with one for each of more than two classes
        The prior mean of the latent function.
    log_marginal_likelihood_value_ : float
        The log evidence by `method` (NaN for "mcmc"); the mean over more than two classes.
    log_marginal_likelihood_error_ : float
        Its standard error; NaN for an approximation.
    diagnostics_ : dict
        For "mcmc", the worst `r_hat` and the least `effective_size`; otherwise empty.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : (columns,) array
        Their names, if X was a data frame whose names are strings.

    Examples
    --------
    >>> dose = np.arange(12.0)[:, None]
    >>> cured = [0, 0, 0, 0, 1, 0, 1, 0, 1, 1, 1, 1]
    >>> model = gpexp.GPClassifier(random_state=0).fit(dose, cured)
    >>> model.predict_proba([[1], [10]]).round(1)
    array([[0.8, 0.2],
           [0.2, 0.8]])
    """

    # What a pickle of release 0.1.0 lacks.
    _columns: Names = None
    _kernel_order: Indices | slice = slice(None)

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
        """Fit the kernel and the intercept, and find the posterior.

        Parameters
        ----------
        X : (rows, columns) array or data frame
            Numbers, with none missing. The order of the rows changes nothing.
        y : (rows,) array
            Labels of two or more classes, paired with the rows of X by position.

        Returns
        -------
        GPClassifier
            This one, fitted.

        Warns
        -----
        AccuracyWarning
            If the search or the inference did not converge.

        Examples
        --------
        >>> gpexp.GPClassifier().fit([[0], [1], [2], [3]], ["well", "well", "ill", "ill"]).classes_.tolist()
        ['ill', 'well']
        """
        inputs, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        frames.warn_of_shuffled_labels(X, y)
        classes, codes = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise ValueError(
                f"y has only one class, {classes.tolist()[0]!r}; a classifier needs at least two"
            )
        positives = range(len(classes)) if len(classes) > 2 else [1]
        options = self._checked_options(len(inputs), len(positives))

        columns = names_along(X, 1)
        kernel_order = frames.kernel_order(columns, self.kernel)
        inputs = inputs[:, kernel_order]
        order = np.lexsort((codes, *inputs.T))  # so that the order of the rows cannot matter
        inputs, codes = inputs[order], codes[order]
        self._models = [
            BinaryClassifier(inputs, np.where(codes == k, 1.0, -1.0), **options) for k in positives
        ]
        for doubt in dict.fromkeys(doubt for model in self._models for doubt in model.doubts):
            warnings.warn(f"{self.method}: {doubt}", checks.AccuracyWarning, stacklevel=2)

        self.classes_, self._columns, self._kernel_order = classes, columns, kernel_order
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
        check_kernel(self.kernel)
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

    def _inputs(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        fitted = self._columns or tuple(getattr(self, "feature_names_in_", ())) or None
        inputs = validate_data(self, frames.in_fitted_order(X, fitted), dtype=np.float64, reset=False)
        return inputs[:, self._kernel_order]

    def _ask(self, question: str, inputs: Array, *arguments: float) -> Array:
        """With the two-class models along the last axis."""
        return np.stack([model.ask(question, inputs, *arguments) for model in self._models], axis=-1)

    def predict_proba(self, X: ArrayLike) -> Array:
        """The posterior probability of each class.

        Parameters
        ----------
        X : (rows, columns) array or data frame
            The columns of a data frame are matched by name with those given to `fit`.

        Returns
        -------
        (rows, classes) array
            A column for each of `classes_`. Each row sums to 1.

        Examples
        --------
        >>> X, y = [[0]] * 10 + [[1]] * 10, ["no"] * 9 + ["yes", "no"] + ["yes"] * 9
        >>> model = gpexp.GPClassifier(random_state=0).fit(X, y)
        >>> model.predict_proba([[1]]).round(1)
        array([[0.1, 0.9]])
        """
        return _over_classes(self._ask("probability", self._inputs(X)))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The likeliest class.

        Parameters
        ----------
        X : (rows, columns) array or data frame
            The columns of a data frame are matched by name with those given to `fit`.

        Returns
        -------
        (rows,) array
            One of `classes_` for each row.

        Examples
        --------
        >>> X, y = [[0]] * 10 + [[1]] * 10, ["no"] * 9 + ["yes", "no"] + ["yes"] * 9
        >>> model = gpexp.GPClassifier(random_state=0).fit(X, y)
        >>> model.predict([[0], [1]]).tolist()
        ['no', 'yes']
        """
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy of `predict`.

        Parameters
        ----------
        X : (rows, columns) array or data frame
            The columns of a data frame are matched by name with those given to `fit`.
        y : (rows,) array
            The true labels, paired with the rows of X by position.
        sample_weight : (rows,) array or None
            How much each row counts; by default, all alike.

        Returns
        -------
        float
            The share of rows whose label is predicted.

        Examples
        --------
        >>> X, y = [[0]] * 10 + [[1]] * 10, ["no"] * 9 + ["yes", "no"] + ["yes"] * 9
        >>> model = gpexp.GPClassifier(random_state=0).fit(X, y)
        >>> model.score(X, y)
        0.9
        """
        frames.warn_of_shuffled_labels(X, y)
        return super().score(X, y, sample_weight=sample_weight)

    def predict_uncertainty(self, X: ArrayLike, *, level: float = 0.95) -> Prediction:
        """The probability of each class, with an interval for the true probability.

        The interval allows for not knowing the latent function, the intercept or the kernel's parameters.
        With more than two classes it comes from joint draws of them all. The first call prepares the draws,
        which takes a few times as long as `fit`.

        Parameters
        ----------
        X : (rows, columns) array or data frame
            The columns of a data frame are matched by name with those given to `fit`.
        level : float
            The chance that an interval holds the true probability, between 0 and 1. Intervals come from
            4096 draws, so above 0.999 they hardly widen.

        Returns
        -------
        Prediction
            `probability`, its Monte Carlo `standard_error`, and the interval from `lower` to `upper`. Each
            is shaped like `predict_proba`.

        Examples
        --------
        >>> X, y = [[0]] * 10 + [[1]] * 10, ["no"] * 9 + ["yes", "no"] + ["yes"] * 9
        >>> model = gpexp.GPClassifier(random_state=0).fit(X, y)
        >>> answer = model.predict_uncertainty([[1]], level=0.9)
        >>> answer.lower.round(1), answer.upper.round(1)
        (array([[0. , 0.6]]), array([[0.4, 1. ]]))
        """
        if not checks.positive("level", level) < 1:
            raise ValueError(f"level must be below 1, not {level}")
        inputs = self._inputs(X)
        p, error = self._ask("probability_and_error", inputs)
        return Prediction(_over_classes(p), _error_over_classes(p, error), *self._interval(inputs, p, level))

    def _interval(self, inputs: Array, against_the_rest: Array, level: float) -> Array:
        """The lower ends and the upper ends."""
        models = self._models
        if not models[0].has_labels:
            if len(models) > 1 or self.optimize or self.fit_intercept:
                released.warn_of_narrow_intervals()
        elif len(models) > 1 or models[0].has_unknowns:
            intervals.require_room(len(models[0].X), len(models))
            probability = _over_classes(against_the_rest)
            parts = [
                intervals.interval([m.draws.at(inputs[rows]) for m in models], probability[rows], level)
                for rows in blocks(len(inputs))
            ]
            return np.concatenate(parts, axis=1)
        ends = self._ask("interval", inputs, level)
        if len(models) > 1:
            return released.with_the_others_held(ends, against_the_rest)
        return np.concatenate([1 - ends[::-1], ends], axis=-1)

    def latent_mean_and_variance(self, X: ArrayLike) -> tuple[Array, Array]:
        """The posterior of the latent function f, where Φ(f) is the probability of `classes_[1]`.

        For two classes only. Unlike `predict_uncertainty`, it takes `kernel_` and `intercept_` as known.

        Parameters
        ----------
        X : (rows, columns) array or data frame
            The columns of a data frame are matched by name with those given to `fit`.

        Returns
        -------
        mean, variance : (rows,) arrays
            Of f at each row.

        Examples
        --------
        >>> X, y = [[0]] * 10 + [[1]] * 10, ["no"] * 9 + ["yes", "no"] + ["yes"] * 9
        >>> model = gpexp.GPClassifier(random_state=0).fit(X, y)
        >>> mean, variance = model.latent_mean_and_variance([[0], [1]])
        >>> mean.round(1), variance.round(1)
        (array([-1.2,  1.2]), array([0.2, 0.2]))
        """
        check_is_fitted(self)
        if len(self._models) > 1:
            raise ValueError(
                f"the latent mean and variance need two classes, and there are {len(self._models)}"
            )
        mean, variance = self._ask("latent", self._inputs(X))[..., 0]
        return mean, variance


def _over_classes(against_the_rest: Array) -> Array:
    if against_the_rest.shape[1] == 1:
        return np.hstack([1 - against_the_rest, against_the_rest])
    positive = np.maximum(against_the_rest, 1e-300)
    return positive / positive.sum(axis=1, keepdims=True)


def _error_over_classes(against_the_rest: Array, error: Array) -> Array:
    """The models' errors are independent, and pass through the normalisation to first order."""
    if error.shape[1] == 1:
        return np.hstack([error, error])
    probability, others = _over_classes(against_the_rest), np.sum(error**2, axis=1, keepdims=True) - error**2
    variance = (error * (1 - probability)) ** 2 + probability**2 * np.maximum(others, 0)
    return np.sqrt(variance) / np.maximum(against_the_rest.sum(axis=1, keepdims=True), 1e-300)
