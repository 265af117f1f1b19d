"""The public functions for errors and bounds: they check their arguments and label the results.

In all of them `kernel` may be scikit-learn's, whose white noise then stands for `noise_variance`. `inputs` is
the weight p(x): a `Normal`, a `Uniform` or an array of points, and N(0, I) by default.
"""

from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from gpexp import checks
from gpexp.checks import Array, Indices
from gpexp.distributions import Uniform
from gpexp.regression.bounds.approximations import approximations, theory
from gpexp.regression.bounds.bounds import average_bounds
from gpexp.regression.bounds.loads import fixed_bounds
from gpexp.regression.errors.errors import Errors, check_size, design_errors, draw_errors, pointwise_errors
from gpexp.regression.labels import description, labelled
from gpexp.regression.problem import Problem


def bayes_errors(
    kernel: Any,
    X: ArrayLike,
    *,
    noise_variance: float | None = None,
    inputs: Any = None,
    sizes: ArrayLike | None = None,
) -> xr.Dataset:
    """The exact errors after the first n rows of X, for every n or for `sizes`.

    Returns `training_error`, `generalization_error` and `entropic_error` (eqs. 7, 8 and 10 of Opper &
    Vivarelli 1998) over `n`; the n-th point's `entropic_loss` and `entropic_loss_approximation` (eq. 9);
    and `integration_error`, which estimates the absolute error of the generalization error.
    """
    X, sizes = _check_design(X, sizes)
    problem = Problem.of(kernel, noise_variance, inputs=inputs, X=X.shape[1])
    check_size(problem, sizes)
    return _over_sizes(design_errors(problem, X, sizes)._asdict(), sizes, problem)


def pointwise_error(
    kernel: Any,
    X: ArrayLike,
    at: ArrayLike,
    *,
    noise_variance: float | None = None,
    sizes: ArrayLike | None = None,
) -> xr.Dataset:
    """The Bayes error at each row of `at`, after the first n rows of X (eq. 6).

    Returns `pointwise_error` over (`n`, `point`). It does not depend on the law of the inputs.
    """
    (X, sizes), at = _check_design(X, sizes), checks.points("at", at)
    problem = Problem.of(kernel, noise_variance, X=X.shape[1], at=at.shape[1])
    variables = {
        "n": (("n",), sizes),
        "point": (("point",), np.arange(len(at))),
        "pointwise_error": (("n", "point"), pointwise_errors(problem, X, at, sizes)),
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
    """Bounds on the errors of the first n rows of X (eqs. 11–13).

    `design_training_upper_bound`, `design_generalization_lower_bound` and `design_entropic_upper_bound` use
    this design's Vₖₖ. The three that start with `region_` hold for every design within `region`: a
    `Uniform` that names a box, by default the smallest that holds X.
    """
    X, sizes = _check_design(X, sizes)
    if not isinstance(region, Uniform | None):
        raise TypeError(f"region must be a gpexp.Uniform(low, high), not {region!r}")
    columns = {"X": X.shape[1], "region": region.dimension if region else None}
    problem = Problem.of(kernel, noise_variance, inputs=inputs, **columns)
    return _over_sizes(fixed_bounds(problem, X, sizes, region), sizes, problem)


def error_bounds(
    kernel: Any,
    sizes: ArrayLike,
    *,
    noise_variance: float | None = None,
    dimension: int | None = None,
    inputs: Any = None,
    training_inputs: Any = None,
) -> xr.Dataset:
    """Proved bounds on the mean errors of random training sets, at each of the sizes (eqs. 14–17 and 19).

    Returns `training_upper_bound`, `generalization_lower_bound` and `entropic_upper_bound` over `n`, and
    `discretization_error`, which estimates the absolute error of the first two. If the training inputs are
    independent draws from `inputs`, as by default, there is a `generalization_upper_bound` too.
    """
    problem = Problem.of(kernel, noise_variance, dimension, inputs, training_inputs)
    sizes = _check_sizes(sizes, least=0)
    return _over_sizes(average_bounds(problem, sizes), sizes, problem)


def error_approximations(
    kernel: Any,
    sizes: ArrayLike,
    *,
    noise_variance: float | None = None,
    dimension: int | None = None,
    inputs: Any = None,
) -> xr.Dataset:
    """Approximations to the mean generalization error of independent draws from `inputs`; not bounds.

    Returns the `lower_continuous_approximation` and `upper_continuous_approximation` of Sollich & Halees
    (2002) over `n`.
    """
    problem = Problem.of(kernel, noise_variance, dimension, inputs)
    sizes = _check_sizes(sizes, least=0)
    return _over_sizes(approximations(problem, sizes), sizes, problem)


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
) -> xr.Dataset:
    """The errors of `draws` random training sets over (`draw`, `n`), with their bounds and approximations.

    Every size up to n is reported unless `sizes` lists some. Training sets come from `training_inputs`:
    what `inputs` takes, or an `Autoregressive` or a `LatinHypercube`; by default, from `inputs`. A draw
    depends on (seed, dimension, draw) alone, so kernels and noise levels are compared on the same designs.
    """
    problem = Problem.of(kernel, noise_variance, dimension, inputs, training_inputs)
    n, draws = checks.whole("n", n), checks.whole("draws", draws)
    seed = checks.whole("seed", seed, least=0)
    listed = None if sizes is None else _check_sizes(sizes, most=n)
    check_size(problem, np.array([n]) if listed is None else listed)
    count = n if listed is None else len(listed)
    checks.require_memory(f"draws = {draws:,} at {count:,} sizes", 2 * len(Errors._fields) * draws * count)
    sizes = np.arange(1, n + 1) if listed is None else listed
    check_size(problem, sizes)

    known = theory(problem, sizes)
    errors = np.stack([draw_errors(problem, sizes, seed=seed, draw=draw) for draw in range(draws)], axis=1)
    variables = {name: (("draw", "n"), values) for name, values in zip(Errors._fields, errors, strict=True)}
    simulated = labelled({**variables, "draw": (("draw",), np.arange(draws))})
    return _over_sizes(known, sizes, problem).merge(simulated).assign_attrs(seed=seed)


def predicted_curve(sizes: ArrayLike, **model: Any) -> xr.Dataset:
    """Bounds and approximations together, for `gpexp curve`."""
    problem, sizes = Problem.of(**model), _check_sizes(sizes)
    return _over_sizes(theory(problem, sizes), sizes, problem)


def _check_sizes(sizes: ArrayLike, **limits: int) -> Indices:
    """In ascending order, each once."""
    values = np.atleast_1d(checks.real_array("sizes", sizes))
    if values.ndim != 1 or values.size == 0:
        raise ValueError(f"sizes must be a flat list that is not empty; it has shape {values.shape}")
    return np.unique([checks.whole("each of sizes", size, **limits) for size in values.tolist()])


def _check_design(X: ArrayLike, sizes: ArrayLike | None) -> tuple[Array, Indices]:
    X = checks.points("X", X)
    return X, np.arange(1, len(X) + 1) if sizes is None else _check_sizes(sizes, most=len(X))


def _over_sizes(variables: dict[str, Array], sizes: Indices, problem: Problem) -> xr.Dataset:
    columns = {name: (("n",), values) for name, values in {"n": sizes, **variables}.items()}
    return labelled(columns, **description(problem))
