"""The classifier as a scikit-learn estimator."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from copy import deepcopy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from gpexp import checks
from gpexp.checks import Array, Indices
from gpexp.estimators import frames, released
from gpexp.estimators.classes import (
    KernelOfEachModel,
    by_votes,
    contests,
    error_over_classes,
    over_classes,
)
from gpexp.estimators.settings import L_BFGS, Settings, generator
from gpexp.input_names import Names, names_along, refuse_shuffled_rows
from gpexp.latent import evidence, families, fitting, intervals, leave_one_out, precomputed
from gpexp.latent.binary import BinaryClassifier, blocks
from gpexp.latent.model import Prediction
from gpexp.latent.outliers import warn_of_outliers


class GPClassifier(ClassifierMixin, BaseEstimator):
    """A probit Gaussian-process classifier with exact posterior probabilities.

    It is a scikit-learn estimator, so it works in pipelines, grid searches and cross-validation. It takes
    the arguments of scikit-learn's `GaussianProcessClassifier` too. The limit is 10,000 rows.

    Parameters
    ----------
    kernel : one of gpexp's or scikit-learn's kernels, a subclass of one, "precomputed", or None
        None is an RBF kernel with one lengthscale over standardised features. With "precomputed", X holds the
        kernel between its rows and the training rows.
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
        Seeds the samplers and the restarts.
    optimizer : "fmin_l_bfgs_b", function or None
        None keeps the kernel as given. A function is called as `optimizer(objective, theta, bounds=bounds)`,
        and returns the best theta and the objective there. `objective(theta, eval_gradient=True)` is minus
        the log evidence, and its gradient if that is asked for.
    n_restarts_optimizer : int
        Further searches, from points drawn evenly within the bounds of theta.
    max_iter_predict : int
        The most iterations of EP or Laplace's method, in the search and as `method`. Running out warns.
    warm_start : bool
        Whether the search starts from the kernel that the last `fit` found.
    copy_X_train : bool
        If False, the classifier keeps a reference to an array X, and changing X later spoils its predictions.
    multi_class : {"one_vs_rest", "one_vs_one"}
        For more than two classes. "one_vs_one" fits each pair and predicts by votes, with no probabilities.
    n_jobs : int or None
        How many of the two-class models are fitted at once, in threads; -1 for all processors.
    diagonal : number or None
        For a precomputed kernel, k(x, x) of every new row, for predictions that are not given their own.

    Attributes
    ----------
    classes_ : (classes,) array
        The labels, sorted. They are the columns of every prediction.
    n_classes_ : int
        Their number.
    kernel_ : kernel, or a list with one for each of several two-class models
        As fitted, in the units of X. The list is also a scikit-learn `CompoundKernel`.
    intercept_ : float, or an array with one for each of several two-class models
        The prior mean of the latent function.
    log_marginal_likelihood_value_ : float
        The log evidence by `method` (NaN for "mcmc"); the mean over several two-class models.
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

    _columns: Names
    _kernel_order: Indices | slice
    _unseeded_sampler: int | None = None  # its seed when `random_state` is None

    def __init__(
        self,
        kernel: Any = None,
        *,
        method: str = "auto",
        optimize: bool = True,
        fit_intercept: bool = True,
        samples: int | None = None,
        random_state: Any = None,
        optimizer: Any = L_BFGS,
        n_restarts_optimizer: int = 0,
        max_iter_predict: int = 100,
        warm_start: bool = False,
        copy_X_train: bool = True,
        multi_class: str = "one_vs_rest",
        n_jobs: int | None = None,
        diagonal: float | None = None,
    ) -> None:
        self.kernel = kernel
        self.method = method
        self.optimize = optimize
        self.fit_intercept = fit_intercept
        self.samples = samples
        self.random_state = random_state
        self.optimizer = optimizer
        self.n_restarts_optimizer = n_restarts_optimizer
        self.max_iter_predict = max_iter_predict
        self.warm_start = warm_start
        self.copy_X_train = copy_X_train
        self.multi_class = multi_class
        self.n_jobs = n_jobs
        self.diagonal = diagonal

    def __setstate__(self, state: dict[str, Any]) -> None:
        """An older pickle lacks some arguments and attributes."""
        super().__setstate__(GPClassifier().get_params() | released.completed(state))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = precomputed.is_precomputed(self.kernel)
        return tags

    @property
    def base_estimator_(self) -> Any:
        """Not offered: in scikit-learn it holds the insides of a logistic Laplace approximation."""
        raise AttributeError(
            "gpexp's classifier has no base_estimator_; use kernel_, log_marginal_likelihood, "
            "latent_mean_and_variance or loo_proba"
        )

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the kernel and the intercept, and find the posterior.

        Parameters
        ----------
        X : (rows, columns) array or data frame
            Numbers, with none missing; their order changes nothing. Or a list of strings or other objects,
            for a kernel that takes those; or the square matrix of a precomputed kernel.
        y : (rows,) array
            Labels of two or more classes, paired with the rows of X by position. A Series that has the index
            of X in another order is refused.

        Returns
        -------
        GPClassifier
            This one, fitted.

        Warns
        -----
        AccuracyWarning
            If the search or the inference did not converge, or an outlier would decide a column's scale.
        ConvergenceWarning
            scikit-learn's, if a parameter of its kernel ends at its bound.

        Examples
        --------
        >>> gpexp.GPClassifier().fit([[0], [1], [2], [3]], ["well", "well", "ill", "ill"]).classes_.tolist()
        ['ill', 'well']
        """
        kernel, arguments = self._given_kernel(), self.get_params(deep=False)
        inputs, labels = validate_data(self, X, y, **fitting.form(kernel))
        check_classification_targets(labels)
        refuse_shuffled_rows({"X": X, "y": y})
        classes, codes = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise ValueError(
                f"y has only one class, {classes.tolist()[0]!r}; a classifier needs at least two"
            )
        settings, columns = Settings.of(arguments, len(inputs)), names_along(X, 1)
        settings.require_room(len(inputs), 1, 1)
        if isinstance(kernel, precomputed.Precomputed):
            source, order = precomputed.training_points(inputs), np.arange(len(inputs))
        else:
            source = inputs[..., frames.kernel_order(columns, kernel)]
            source, order = source.copy() if self.copy_X_train else source, fitting.sorted_rows(source, codes)
            if families.is_table(inputs) and fitting.depends_on_scale(kernel, settings):
                warn_of_outliers(inputs.astype(float, copy=False), columns)

        tasks = contests(codes, order, self.multi_class == "one_vs_one")
        earlier = getattr(self, "_models", []) if self.warm_start else []
        models = fitting.fitted_models(source, tasks, kernel, settings, self._seeds(len(tasks)), earlier)
        for doubt in dict.fromkeys(doubt for model in models for doubt in model.doubts):
            warnings.warn(f"{self.method}: {doubt}", checks.AccuracyWarning, stacklevel=2)
        for model in models:
            if len(model.theta):
                families.warn_of_bounds(model.kernel)
        settings.warn_of_idle_arguments(arguments, has_searched=len(models[0].theta) > 0)
        self._adopt(models, classes, columns)
        return self

    def _given_kernel(self) -> Any:
        return precomputed.Precomputed() if precomputed.is_precomputed(self.kernel) else self.kernel

    def _seeds(self, models: int) -> list[tuple[int, int]]:
        """For each two-class model, its sampler's and its restarts'."""
        seeds = generator(self.random_state).integers(2**31, size=(models, 2))
        fixed = self._unseeded_sampler if self.random_state is None else self.random_state
        if isinstance(fixed, int | np.integer):
            seeds[:, 0] = generator(fixed).integers(2**31, size=models)
            seeds[0, 0] = fixed
        return seeds.tolist()

    def _adopt(self, models: list[BinaryClassifier], classes: np.ndarray, columns: Names) -> None:
        self._models, self.classes_, self.n_classes_ = models, classes, len(classes)
        self._columns, self._kernel_order = columns, frames.kernel_order(columns, self.kernel)
        self._in_pairs = len(classes) > 2 and self.multi_class == "one_vs_one"
        self._show_kernels([model.kernel for model in models])
        intercepts, fits = [model.intercept for model in models], [model.fit for model in models]
        self.intercept_ = np.array(intercepts) if len(models) > 1 else intercepts[0]
        self.log_marginal_likelihood_value_ = float(np.mean([fit.log_evidence for fit in fits]))
        self.log_marginal_likelihood_error_ = float(
            np.linalg.norm([f.standard_error for f in fits]) / len(fits)
        )
        worst = {"r_hat": max, "effective_size": min}
        self.diagnostics_ = {
            name: worst[name](f.diagnostics[name] for f in fits) for name in fits[0].diagnostics
        }

    def _show_kernels(self, kernels: list[Any]) -> None:
        """Copies, so that changing them cannot put a posterior out of step with its kernel."""
        shown = ["precomputed" if isinstance(k, precomputed.Precomputed) else deepcopy(k) for k in kernels]
        self.kernel_ = KernelOfEachModel(shown) if len(shown) > 1 else shown[0]

    def _with_labels(self, purpose: str) -> list[BinaryClassifier]:
        check_is_fitted(self)
        if not self._models[0].has_labels:
            raise ValueError(
                f"gpexp 0.1.0 kept no labels with this classifier; fit it again before {purpose}"
            )
        return self._models

    def _require_probabilities(self) -> None:
        check_is_fitted(self)
        if self._in_pairs:
            raise ValueError(
                "one_vs_one multi-class mode does not support predicting probability estimates; use "
                "multi_class='one_vs_rest'"
            )

    def _inputs(self, X: ArrayLike, diagonal: ArrayLike | None, size: int = 512) -> Iterator[Array]:
        """The checked points, in blocks."""
        check_is_fitted(self)
        fitted, model = (
            self._columns or tuple(getattr(self, "feature_names_in_", ())) or None,
            self._models[0],
        )
        inputs = validate_data(
            self, frames.in_fitted_order(X, fitted), reset=False, **fitting.form(model.kernel, False)
        )
        if isinstance(model.kernel, precomputed.Precomputed):
            refuse_shuffled_rows({"X": X, "diagonal": diagonal})
            variances = precomputed.new_variances(
                len(inputs), self.diagonal if diagonal is None else diagonal
            )
            return (
                precomputed.new_points(inputs[rows], variances[rows]) for rows in blocks(len(inputs), size)
            )
        if diagonal is not None:
            raise ValueError("diagonal is only for kernel='precomputed'")
        parts = (inputs[rows][..., self._kernel_order] for rows in blocks(len(inputs), size))
        return parts if families.takes_objects(model.kernel) else (np.asarray(part, float) for part in parts)

    def _ask(self, question: str, points: Array, *arguments: float) -> Array:
        """With the two-class models along the last axis."""
        return np.stack([model.ask(question, points, *arguments) for model in self._models], axis=-1)

    def predict_proba(self, X: ArrayLike, *, diagonal: ArrayLike | None = None) -> Array:
        """The posterior probability of each class.

        Parameters
        ----------
        X : (rows, columns) array or data frame
            The columns of a data frame are matched by name with those given to `fit`.
        diagonal : (rows,) array, number or None
            For a precomputed kernel, k(x, x) of these rows. It must be given here or to the classifier.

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
        self._require_probabilities()
        parts = self._inputs(X, diagonal)
        return np.vstack([over_classes(self._ask("probability", points)) for points in parts])

    def predict(self, X: ArrayLike, *, diagonal: ArrayLike | None = None) -> np.ndarray:
        """The likeliest class.

        Parameters
        ----------
        X : (rows, columns) array or data frame
            The columns of a data frame are matched by name with those given to `fit`.
        diagonal : (rows,) array, number or None
            For a precomputed kernel, k(x, x) of these rows. Without it, the highest latent mean decides.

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
        check_is_fitted(self)
        if diagonal is None and self.diagonal is None and precomputed.is_precomputed(self.kernel):
            diagonal = precomputed.swamping_variance(self._models[0].source)
        parts = (self._ask("probability", points) for points in self._inputs(X, diagonal))
        chosen = [
            by_votes(p, self.n_classes_) if self._in_pairs else over_classes(p).argmax(1) for p in parts
        ]
        return self.classes_[np.concatenate(chosen)]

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
        refuse_shuffled_rows({"X": X, "y": y, "sample_weight": sample_weight})
        return super().score(X, y, sample_weight=sample_weight)

    def predict_uncertainty(
        self, X: ArrayLike, *, level: float = 0.95, diagonal: ArrayLike | None = None
    ) -> Prediction:
        """The probability of each class, with an interval for the true probability.

        The interval allows for not knowing the latent function, the intercept or the kernel's parameters.
        With more than two classes it comes from joint draws of them all. The first call prepares the draws,
        which takes a few times as long as `fit`.

        Parameters
        ----------
        X : (rows, columns) array or data frame
            The columns of a data frame are matched by name with those given to `fit`.
        level : float
            The chance that an interval holds the true probability, between 0 and 1.
        diagonal : (rows,) array, number or None
            For a precomputed kernel, k(x, x) of these rows. It must be given here or to the classifier.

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
        self._require_probabilities()
        if not self._models[0].has_labels and (self.n_classes_ > 2 or self.optimize or self.fit_intercept):
            released.warn_of_narrow_intervals()
        parts, answers = self._inputs(X, diagonal, size=128), []
        for points in parts:
            p, error = self._ask("probability_and_error", points)
            answers.append([over_classes(p), error_over_classes(p, error), *self._interval(points, p, level)])
        return Prediction(*np.concatenate(answers, axis=1))

    def _interval(self, inputs: Array, against_the_rest: Array, level: float) -> Any:
        """The lower ends and the upper ends."""
        models = self._models
        if models[0].has_labels and (len(models) > 1 or models[0].needs_draws):
            intervals.require_room(len(models[0].rows), len(models))
            return intervals.interval(
                [m.draws.at(inputs) for m in models], over_classes(against_the_rest), level
            )
        ends = self._ask("interval", inputs, level)
        if len(models) > 1:
            return released.with_the_others_held(ends, against_the_rest)
        return np.concatenate([1 - ends[::-1], ends], axis=-1)

    def latent_mean_and_variance(
        self, X: ArrayLike, *, diagonal: ArrayLike | None = None
    ) -> tuple[Array, Array]:
        """The posterior of the latent function f, where Φ(f) is the probability of `classes_[1]`.

        For two classes only. Unlike `predict_uncertainty`, it takes `kernel_` and `intercept_` as known.

        Parameters
        ----------
        X : (rows, columns) array or data frame
            The columns of a data frame are matched by name with those given to `fit`.
        diagonal : (rows,) array, number or None
            For a precomputed kernel, k(x, x) of these rows. It must be given here or to the classifier.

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
        if self.n_classes_ > 2:
            raise ValueError(
                "Returning the mean and variance of the latent function f is only supported for binary "
                f"classification: they need two classes, and there are {self.n_classes_}"
            )
        parts = self._inputs(X, diagonal)
        mean, variance = np.hstack([self._models[0].ask("latent", points) for points in parts])
        return mean, variance

    def loo_proba(self, *, replicates: bool = False) -> Array:
        """Each training row's probabilities, as a fit without it and its copies would give them.

        They are within about 0.02 of such fits with the kernel held at `kernel_`. Most rows need no new fit.

        Parameters
        ----------
        replicates : bool
            Whether equal rows of X are separate trials and no copies. They are taken to be so in any case if
            most distinct rows have more than one label.

        Returns
        -------
        (rows, classes) array
            Shaped like `predict_proba` of the training rows, and in their order.

        Examples
        --------
        >>> X, y = [[0]] * 10 + [[1]] * 10, ["no"] * 9 + ["yes", "no"] + ["yes"] * 9
        >>> model = gpexp.GPClassifier(random_state=0).fit(X, y)
        >>> model.loo_proba()[[0, 9], 1].round(1)  # the lone "yes" at 0 cannot speak for itself
        array([0.2, 0.1])
        """
        self._require_probabilities()
        models = self._with_labels("calling loo_proba")
        chances = leave_one_out.probabilities(models, replicates)
        return over_classes(chances)[np.argsort(models[0].rows)]

    def log_marginal_likelihood(
        self, theta: ArrayLike | None = None, eval_gradient: bool = False, clone_kernel: bool = True
    ) -> Any:
        """The log evidence of the training labels, by `method`, under other parameters of the kernel.

        Parameters
        ----------
        theta : (parameters,) array or None
            Logarithms, laid out like `kernel_.theta`: for gpexp's kernels, the variance and then each
            lengthscale. With several two-class models, those of one kernel for all, or of each in turn. None
            gives `log_marginal_likelihood_value_`.
        eval_gradient : bool
            Whether to return the gradient too. For a sampler it is EP's, which the search climbs.
        clone_kernel : bool
            If False, `kernel_` takes these parameters. Predictions stay those of the fit.

        Returns
        -------
        value : float
            The mean over the two-class models.
        gradient : array shaped like theta
            Only with `eval_gradient`.

        Examples
        --------
        >>> X, y = [[0]] * 10 + [[1]] * 10, ["no"] * 9 + ["yes", "no"] + ["yes"] * 9
        >>> model = gpexp.GPClassifier(gpexp.RBF(), random_state=0).fit(X, y)
        >>> print(model.log_marginal_likelihood(np.log([1e-6, 1])).round(2))  # twenty tosses of a coin
        -13.86
        """
        check_is_fitted(self)
        if theta is None:
            if eval_gradient:
                raise ValueError("Gradient can only be evaluated for theta!=None; pass kernel_.theta")
            return self.log_marginal_likelihood_value_
        models = self._with_labels("giving theta")
        value, gradient, kernels = evidence.mean_log_evidence(models, theta, eval_gradient)
        if not clone_kernel:
            self._show_kernels(kernels)
        return (value, gradient) if eval_gradient else value
