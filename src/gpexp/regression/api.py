"""The public functions for errors and bounds: they check their arguments and label the results."""

from __future__ import annotations

from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from gpexp import checks
from gpexp.checks import Array, Indices
from gpexp.distributions import Uniform
from gpexp.input_names import PointSet
from gpexp.progress import showing, steps
from gpexp.regression.bounds.approximations import approximations, theory
from gpexp.regression.bounds.averages import average_bounds, left_out
from gpexp.regression.bounds.loads import fixed_bounds
from gpexp.regression.errors.routes import check_size, design_errors, draw_errors, pointwise_errors
from gpexp.regression.labels import description, labelled
from gpexp.regression.law_forms import as_law
from gpexp.regression.problem import RegressionProblem
from gpexp.regression.wrong_models import errors as wrong
from gpexp.regression.wrong_models import predictions
from gpexp.regression.wrong_models.truth import Truth

_ERRORS = 7  # variables of a draw


def bayes_errors(
    kernel: Any,
    X: ArrayLike,
    *,
    noise_variance: float | None = None,
    inputs: Any = None,
    sizes: ArrayLike | None = None,
    true_kernel: Any = None,
    true_function: Any = None,
    true_noise_variance: float | None = None,
) -> xr.Dataset:
    """The exact errors of Gaussian-process regression on your design, after each of its rows.

    They are averages over functions drawn from the kernel and over the noise, so no y is needed.

    Parameters
    ----------
    kernel : Kernel, scikit-learn kernel or function
        The covariance of the function: any of gpexp's or of scikit-learn's, a `Gram` matrix, or a function
        k(X, Y) that gives the covariances between the rows of two arrays.
    X : (n, D) array or data frame
        The training inputs, one a row. A flat array is a list of points on a line. Named columns are matched
        by name with the other arguments.
    noise_variance : float
        The variance of the noise in y. Leave it out if the kernel has a WhiteKernel.
    inputs : Normal, Uniform, law of scipy.stats, sampler, (m, D) array or data frame, optional
        The law of the test inputs: by default, N(0, I). A sampler is a function (n, dimension, rng) that
        returns n independent points. Rows are all the points there are, equally likely. A univariate law
        holds for each input independently. A sampler is asked for some million numbers. A subclass of
        `Normal` or `Uniform` that draws other points than its parent is refused; give a sampler.
    sizes : int or sequence of ints, optional
        The numbers of leading rows of X to report on. By default, all from 1 to n.
    true_kernel : what `kernel` takes, optional
        Average over the functions of this kernel, while still predicting with `kernel`. A WhiteKernel in it
        stands for `true_noise_variance`.
    true_function : function f(X), or (m,) array or series, optional
        Or else the one true function. It gets an array with one point a row, and returns a value for each.
        If `inputs` is a list of points, it may be the values on those rows, matched by any index. Each
        training point must then be such a row; if equal rows have different values, let X be the first rows.
        A function is first searched for spikes, jumps and waves at about a million points, so a spike on less
        than a millionth of the inputs can be missed.
    true_noise_variance : float, optional
        The variance of the noise that is really added to the function. By default, `noise_variance`. Give 0
        for measured values, which have their noise already.

    Returns
    -------
    xarray.Dataset
        Over `n`, with equation numbers from Opper & Vivarelli (1998):

        - `generalization_error`: the mean squared error of the predicted function over `inputs` (eq. 8);
        - `integration_error`: an estimate of the absolute numerical error of that;
        - `training_error`: the same mean over the training inputs (eq. 7);
        - `entropic_error`: the information gained about the function, in nats (eq. 10);
        - `entropic_loss` and `entropic_loss_approximation`: the n-th point's part of it (eq. 9);
        - `held_out_error`, if `inputs` is a list of points: the mean over its rows that are not in X[:n].

        Under a `true_` argument the errors are those of the wrong model, but the entropic ones stay the
        model's own.

    Notes
    -----
    With σ² relative to the kernel's variance, errors of an RBF kernel, and any on a list of points, are good
    to 1e-8 for σ² ≥ 0.01 and to 1e-4 down to σ² = 1e-8; past 1000 points in a box, to 6e-14·n/σ² at best.
    Other generalization errors are good to 1e-5 on a line and to 0.5% above; to 2% under a sampler, or under
    another truth above a line. A kernel in single precision limits errors to about 1e-6 of its variance. The
    dimension may be up to 1000.

    Examples
    --------
    >>> import gpexp
    >>> errors = gpexp.bayes_errors(gpexp.RBF(), [0, -1, 1], noise_variance=0.1)
    >>> errors.generalization_error.values.round(3)
    array([0.475, 0.301, 0.152])
    """
    design, sizes = _check_design(X, sizes)
    problem = RegressionProblem.of(kernel, noise_variance, inputs=inputs, X=design)
    truth = Truth.of(problem, true_kernel, true_function, true_noise_variance, inputs)
    if truth:
        wrong.check_size(problem, sizes)
        return _over_sizes(wrong.design_errors(problem, truth, design.rows, sizes), sizes, problem, truth)
    check_size(problem, sizes)
    return _over_sizes(design_errors(problem, design.rows, sizes), sizes, problem)


def pointwise_error(
    kernel: Any,
    X: ArrayLike,
    at: ArrayLike,
    *,
    noise_variance: float | None = None,
    sizes: ArrayLike | None = None,
) -> xr.Dataset:
    """The mean squared error of the predicted function at chosen points, after each row of your design.

    Parameters
    ----------
    kernel : Kernel, scikit-learn kernel or function
        The covariance of the function: any of gpexp's or of scikit-learn's, a `Gram` matrix, or a function
        k(X, Y) that gives the covariances between the rows of two arrays.
    X : (n, D) array or data frame
        The training inputs, one a row. A flat array is a list of points on a line. Named columns are matched
        by name with the other arguments.
    at : (m, D) array or data frame
        The points at which the error is wanted.
    noise_variance : float
        The variance of the noise in y. Leave it out if the kernel has a WhiteKernel.
    sizes : int or sequence of ints, optional
        The numbers of leading rows of X to report on. By default, all from 1 to n.

    Returns
    -------
    xarray.Dataset
        `pointwise_error` over (`n`, `point`): the posterior variance, without the noise (eq. 6 of Opper &
        Vivarelli 1998).

    Examples
    --------
    >>> import gpexp
    >>> errors = gpexp.pointwise_error(gpexp.RBF(), [0, 1], at=[0, 0.5, 3], noise_variance=0.1)
    >>> errors.pointwise_error.sel(n=2).values.round(3)
    array([0.087, 0.087, 0.978])
    """
    (design, sizes), places = _check_design(X, sizes), PointSet.of("at", at)
    problem = RegressionProblem.of(kernel, noise_variance, X=design, at=places)
    at = places.ordered_as(problem.names)
    variables = {
        "n": (("n",), sizes),
        "point": (("point",), np.arange(len(at))),
        "pointwise_error": (("n", "point"), pointwise_errors(problem, design.rows, at, sizes)),
    }
    return labelled(variables, kernel=repr(problem.kernel), noise_variance=problem.noise_variance)


def design_bounds(
    kernel: Any,
    X: ArrayLike,
    *,
    noise_variance: float | None = None,
    inputs: Any = None,
    region: Uniform | None = None,
    sizes: ArrayLike | None = None,
) -> xr.Dataset:
    """Proved bounds on the errors of your design, and on those of every design in a box.

    Parameters
    ----------
    kernel : Kernel, scikit-learn kernel or function
        The covariance of the function: any of gpexp's or of scikit-learn's, a `Gram` matrix, or a function
        k(X, Y) that gives the covariances between the rows of two arrays.
    X : (n, D) array or data frame
        The training inputs, one a row. A flat array is a list of points on a line. Named columns are matched
        by name with the other arguments.
    noise_variance : float
        The variance of the noise in y. Leave it out if the kernel has a WhiteKernel.
    inputs : Normal, Uniform, law of scipy.stats, sampler, (m, D) array or data frame, optional
        The law of the test inputs: by default, N(0, I). A sampler is a function (n, dimension, rng) that
        returns n independent points. Rows are all the points there are, equally likely.
    region : Uniform, optional
        Names the box, which must hold X. By default, the smallest that does.
    sizes : int or sequence of ints, optional
        The numbers of leading rows of X to report on. By default, all from 1 to n.

    Returns
    -------
    xarray.Dataset
        Over `n` (eqs. 11–13 of Opper & Vivarelli 1998):

        - `design_training_upper_bound`, `design_generalization_lower_bound` and
          `design_entropic_upper_bound`, for the first n rows of X;
        - the same three with `region_` for `design_`, for any n points within `region`;
        - `discretization_error`: an estimate of the absolute numerical error of the first two.

    Examples
    --------
    >>> import gpexp
    >>> bounds = gpexp.design_bounds(gpexp.RBF(), [0, -1, 1], noise_variance=0.1, sizes=3)
    >>> round(bounds.design_generalization_lower_bound.item(), 3)
    0.136
    """
    design, sizes = _check_design(X, sizes)
    if not isinstance(region, Uniform | None):
        raise TypeError(f"region must be a gpexp.Uniform(low, high), not {region!r}")
    regions = {} if region is None else {"region": as_law("region", region)}
    problem = RegressionProblem.of(kernel, noise_variance, inputs=inputs, X=design, **regions)
    box: Any = regions["region"]._ordered_as(problem.names) if regions else None
    return _over_sizes(fixed_bounds(problem, design.rows, sizes, box), sizes, problem)


def error_bounds(
    kernel: Any,
    sizes: ArrayLike,
    *,
    noise_variance: float | None = None,
    dimension: int | None = None,
    inputs: Any = None,
    training_inputs: Any = None,
) -> xr.Dataset:
    """Proved bounds on the mean errors of random training sets, without simulating any.

    Parameters
    ----------
    kernel : Kernel, scikit-learn kernel or function
        The covariance of the function: any of gpexp's or of scikit-learn's, a `Gram` matrix, or a function
        k(X, Y) that gives the covariances between the rows of two arrays.
    sizes : int or sequence of ints
        The numbers of training points.
    noise_variance : float
        The variance of the noise in y. Leave it out if the kernel has a WhiteKernel.
    dimension : int, optional
        The number of inputs, where no other argument implies it. By default, 1.
    inputs : Normal, Uniform, law of scipy.stats, sampler, (m, D) array or data frame, optional
        The law of the test inputs: by default, N(0, I). A sampler is a function (n, dimension, rng) that
        returns n independent points. Rows are all the points there are, equally likely.
    training_inputs : what `inputs` takes, Autoregressive or LatinHypercube, optional
        Where training sets come from. By default they are independent draws from `inputs`.

    Returns
    -------
    xarray.Dataset
        Over `n` (eqs. 14–17 and 19 of Opper & Vivarelli 1998):

        - `training_upper_bound`, `generalization_lower_bound` and `entropic_upper_bound`;
        - `discretization_error`: an estimate of the absolute numerical error of the first two;
        - `generalization_upper_bound`, only if the training inputs are independent draws from `inputs`, and
          the kernel's variance is constant or `inputs` is a list of points.

        The first three hold if the training inputs share a marginal, independent or not. A bound whose
        conditions fail is left out, and the attribute `left_out` says why.

    Notes
    -----
    `discretization_error` is about 1e-9 of the bound for an RBF kernel, and for any on up to 4096 points. For
    a Matérn kernel it is 1% under N(m, s²I), and otherwise from 0.5% on a line to 15% in 10 dimensions. For
    others it is a few per cent while fewer than about 100 eigenvalues exceed σ²/n; beyond that the spectrum
    is extrapolated. There is a warning past 25%.

    Examples
    --------
    >>> import gpexp
    >>> bounds = gpexp.error_bounds(gpexp.RBF(), [10, 1000], noise_variance=0.1)
    >>> bounds.generalization_lower_bound.values.round(4)
    array([0.0479, 0.001 ])
    """
    problem = RegressionProblem.of(kernel, noise_variance, dimension, inputs, training_inputs)
    sizes = _check_sizes(sizes, least=0)
    return _over_sizes(average_bounds(problem, sizes), sizes, problem)


def error_approximations(
    kernel: Any,
    sizes: ArrayLike,
    *,
    noise_variance: float | None = None,
    dimension: int | None = None,
    inputs: Any = None,
    true_kernel: Any = None,
    true_function: Any = None,
    true_noise_variance: float | None = None,
) -> xr.Dataset:
    """Two approximations to the mean generalization error of independent draws from `inputs`.

    They are usually much closer than the bounds, but nothing is proved of them.

    Parameters
    ----------
    kernel : Kernel, scikit-learn kernel or function
        The covariance of the function: any of gpexp's or of scikit-learn's, a `Gram` matrix, or a function
        k(X, Y) that gives the covariances between the rows of two arrays.
    sizes : int or sequence of ints
        The numbers of training points.
    noise_variance : float
        The variance of the noise in y. Leave it out if the kernel has a WhiteKernel.
    dimension : int, optional
        The number of inputs, where no other argument implies it. By default, 1.
    inputs : Normal, Uniform, law of scipy.stats, sampler, (m, D) array or data frame, optional
        The law of the test inputs: by default, N(0, I). A sampler is a function (n, dimension, rng) that
        returns n independent points. Rows are all the points there are, equally likely.
    true_kernel : what `kernel` takes, optional
        Average over the functions of this kernel, while still predicting with `kernel`.
    true_function : function f(X), or (m,) array or series, optional
        Or else the one true function. It gets an array with one point a row, and returns a value for each.
        If `inputs` is a list of points, it may be the values on those rows, matched by any index.
    true_noise_variance : float, optional
        The variance of the noise that is really added to the function. By default, `noise_variance`. Give 0
        for measured values, which have their noise already.

    Returns
    -------
    xarray.Dataset
        Over `n`: `lower_continuous_approximation` and `upper_continuous_approximation` (Sollich & Halees
        2002).

        Under a `true_` argument: `eigenvalue_approximation`, `pointwise_approximation` and their numerical
        `approximation_discretization_error`. Both are too low at small noise. They use at most 1024 nodes, so
        for a longer table or in many dimensions they are too low as n nears that. They take n up to 1e15·σ².
        The pointwise one is interpolated if more than 32 sizes are listed, and the other past 400.

    Examples
    --------
    >>> import gpexp
    >>> found = gpexp.error_approximations(gpexp.RBF(), 100, noise_variance=0.1)
    >>> found.to_dataarray().values.ravel().round(4)
    array([0.0076, 0.0091])
    """
    problem = RegressionProblem.of(kernel, noise_variance, dimension, inputs)
    sizes = _check_sizes(sizes, least=0)
    truth = Truth.of(problem, true_kernel, true_function, true_noise_variance, inputs)
    found = predictions.theory(problem, truth, sizes) if truth else approximations(problem, sizes)
    return _over_sizes(found, sizes, problem, truth)


def learning_curve(
    kernel: Any,
    n: int,
    *,
    noise_variance: float | None = None,
    dimension: int | None = None,
    inputs: Any = None,
    training_inputs: Any = None,
    sizes: ArrayLike | None = None,
    draws: int = 100,
    seed: int = 0,
    progress: bool = False,
    true_kernel: Any = None,
    true_function: Any = None,
    true_noise_variance: float | None = None,
) -> xr.Dataset:
    """The exact errors of random training sets as they grow, with bounds and approximations of their mean.

    A training set depends on (seed, dimension, draw) alone, so kernels and noise levels are compared on the
    same designs.

    Parameters
    ----------
    kernel : Kernel, scikit-learn kernel or function
        The covariance of the function: any of gpexp's or of scikit-learn's, a `Gram` matrix, or a function
        k(X, Y) that gives the covariances between the rows of two arrays.
    n : int
        The largest number of training points.
    noise_variance : float
        The variance of the noise in y. Leave it out if the kernel has a WhiteKernel.
    dimension : int, optional
        The number of inputs, where no other argument implies it. By default, 1.
    inputs : Normal, Uniform, law of scipy.stats, sampler, (m, D) array or data frame, optional
        The law of the test inputs: by default, N(0, I). A sampler is a function (n, dimension, rng) that
        returns n independent points. Rows are all the points there are, equally likely.
    training_inputs : what `inputs` takes, Autoregressive or LatinHypercube, optional
        Where training sets come from. By default they are independent draws from `inputs`.
    sizes : int or sequence of ints, optional
        The numbers of training points to report on. By default, all from 1 to n.
    draws : int
        The number of training sets.
    seed : int
        Fixes the random numbers, and so the answer.
    progress : bool
        Show a progress bar with the time left, on standard error.
    true_kernel : what `kernel` takes, optional
        Average over the functions of this kernel, while still predicting with `kernel`.
    true_function : function f(X), or (m,) array or series, optional
        Or else the one true function. It gets an array with one point a row, and returns a value for each.
        If `inputs` is a list of points, it may be the values on those rows, matched by any index.
    true_noise_variance : float, optional
        The variance of the noise that is really added to the function. By default, `noise_variance`. Give 0
        for measured values, which have their noise already.

    Returns
    -------
    xarray.Dataset
        The variables of `bayes_errors` over (`draw`, `n`), and those of `error_bounds` over `n`. For
        independent draws from `inputs`, those of `error_approximations` too.

        Under a `true_` argument there are no bounds, since they need the model to be right.

    Examples
    --------
    >>> import gpexp
    >>> curve = gpexp.learning_curve(gpexp.RBF(), 50, noise_variance=0.1, sizes=[5, 50])
    >>> curve.generalization_error.mean("draw").values.round(2)
    array([0.17, 0.02])
    """
    problem = RegressionProblem.of(kernel, noise_variance, dimension, inputs, training_inputs)
    n, draws = checks.whole("n", n), checks.whole("draws", draws)
    seed = checks.whole("seed", seed, least=0)
    listed = None if sizes is None else _check_sizes(sizes, most=n)
    truth = Truth.of(problem, true_kernel, true_function, true_noise_variance, inputs)
    check = wrong.check_size if truth else check_size
    check(problem, np.array([n]) if listed is None else listed)
    count = n if listed is None else len(listed)
    checks.require_memory(f"draws = {draws:,} at {count:,} sizes", 2 * _ERRORS * draws * count)
    sizes = np.arange(1, n + 1) if listed is None else listed
    check(problem, sizes)

    def errors_of(draw: int) -> dict[str, Array]:
        if truth:
            return wrong.draw_errors(problem, truth, sizes, seed=seed, draw=draw)
        return draw_errors(problem, sizes, seed=seed, draw=draw)

    known = predictions.theory(problem, truth, sizes) if truth else theory(problem, sizes)
    with showing(progress):
        errors = [errors_of(draw) for draw in steps("training sets", range(draws))]
    variables = {name: (("draw", "n"), np.stack([each[name] for each in errors])) for name in errors[0]}
    simulated = labelled({**variables, "draw": (("draw",), np.arange(draws))})
    reason = {"left_out": predictions.left_out(problem)} if truth else {}
    return _over_sizes(known, sizes, problem, truth).merge(simulated).assign_attrs(reason, seed=seed)


def predicted_curve(sizes: ArrayLike, **model: Any) -> xr.Dataset:
    """Bounds and approximations together, for `gpexp curve`."""
    problem, sizes = RegressionProblem.of(**model), _check_sizes(sizes)
    return _over_sizes(theory(problem, sizes), sizes, problem)


def _check_sizes(sizes: ArrayLike, **limits: int) -> Indices:
    """In ascending order, each once."""
    values = np.atleast_1d(checks.real_array("sizes", sizes))
    if values.ndim != 1 or values.size == 0:
        raise ValueError(f"sizes must be a flat list that is not empty; it has shape {values.shape}")
    return np.unique([checks.whole("each of sizes", size, **limits) for size in values.tolist()])


def _check_design(X: ArrayLike, sizes: ArrayLike | None) -> tuple[PointSet, Indices]:
    design = PointSet.of("X", X)
    n = len(design.rows)
    return design, np.arange(1, n + 1) if sizes is None else _check_sizes(sizes, most=n)


def _over_sizes(
    variables: dict[str, Array], sizes: Indices, problem: RegressionProblem, truth: Truth | None = None
) -> xr.Dataset:
    columns = {name: (("n",), values) for name, values in {"n": sizes, **variables}.items()}
    reason = left_out(problem) if "generalization_lower_bound" in variables else ""
    described = description(problem) | (truth.description() if truth else {})
    return labelled(columns, **described, **({"left_out": reason} if reason else {}))
