"""The public functions: they check their arguments and label the results."""

from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from gpexp import checks
from gpexp.checks import Array, Indices
from gpexp.kernels import Stationary
from gpexp.regression.errors import Errors, check_problem, design_errors, draw_errors
from gpexp.regression.spectrum import average_bounds
from gpexp.schema import LONG_NAMES, MOST_DIMENSIONS, provenance


def bayes_errors(kernel: Stationary, X: ArrayLike, *, noise_variance: float) -> xr.Dataset:
    """The exact errors after the first n = 1, 2, … rows of X, with test inputs from N(0, I).

    Returns `training_error`, `generalization_error` and `entropic_error` (eqs. 7, 8 and 10 of Opper &
    Vivarelli 1998) over `n`, and `integration_error`, which estimates the absolute error of the second.
    """
    X = checks.points("X", X)
    noise_variance, dimension = _check_model(kernel, noise_variance, X.shape[1])
    check_problem(kernel, len(X), dimension, noise_variance)
    errors = design_errors(kernel, X, noise_variance)
    return _dataset(errors._asdict(), np.arange(1, len(X) + 1), kernel, noise_variance, dimension)


def error_bounds(
    kernel: Stationary, sizes: ArrayLike, *, noise_variance: float, dimension: int | None = None
) -> xr.Dataset:
    """Bounds on the mean errors of training sets from N(0, I), at each of the sizes (eqs. 16, 17 and 19).

    Returns `training_upper_bound`, `generalization_lower_bound` and `entropic_upper_bound` over `n`, and
    `discretization_error`, which estimates the absolute error of the first two. `dimension` defaults to 1.
    """
    noise_variance, dimension = _check_model(kernel, noise_variance, dimension)
    sizes = _check_sizes(sizes, least=0)
    bounds = average_bounds(kernel, sizes, noise_variance, dimension)
    return _dataset(bounds._asdict(), sizes, kernel, noise_variance, dimension)


def learning_curve(
    kernel: Stationary,
    n: int,
    *,
    noise_variance: float,
    dimension: int | None = None,
    sizes: ArrayLike | None = None,
    draws: int = 100,
    seed: int = 0,
) -> xr.Dataset:
    """The errors of `draws` random training sets from N(0, I), over (`draw`, `n`), with their bounds.

    Every size up to n is reported unless `sizes` lists some. A draw's inputs depend on
    (seed, dimension, draw) alone, so kernels and noise levels are compared on the same designs.
    """
    noise_variance, dimension = _check_model(kernel, noise_variance, dimension)
    n, draws = checks.whole("n", n), checks.whole("draws", draws)
    seed = checks.whole("seed", seed, least=0)
    listed = None if sizes is None else _check_sizes(sizes, most=n)
    check_problem(kernel, n if listed is None else int(listed[-1]), dimension, noise_variance)
    sizes = np.arange(1, n + 1) if listed is None else listed
    checks.require_memory(f"draws = {draws:,}", 8 * draws * len(sizes))

    bounds = average_bounds(kernel, sizes, noise_variance, dimension)
    errors = [
        draw_errors(kernel, sizes, noise_variance=noise_variance, dimension=dimension, seed=seed, draw=draw)
        for draw in range(draws)
    ]
    variables = dict(zip(Errors._fields, np.stack(errors, axis=1), strict=True)) | bounds._asdict()
    curve = _dataset(variables, sizes, kernel, noise_variance, dimension).assign_attrs(seed=seed)
    return curve.assign_coords(draw=_labelled("draw", ("draw",), np.arange(draws)))


def _check_model(kernel: Any, noise_variance: Any, dimension: Any) -> tuple[float, int]:
    if not isinstance(kernel, Stationary):
        raise TypeError(f"kernel must be a gpexp.RBF or a gpexp.Matern, not {kernel!r}")
    if isinstance(kernel.lengthscale, tuple):
        raise ValueError("kernel must have a single lengthscale; only GPClassifier takes one per input")
    dimension = 1 if dimension is None else checks.whole("dimension", dimension, most=MOST_DIMENSIONS)
    return checks.positive("noise_variance", noise_variance), dimension


def _check_sizes(sizes: ArrayLike, **limits: int) -> Indices:
    """In ascending order, each once."""
    values = np.atleast_1d(checks.real_array("sizes", sizes))
    if values.ndim != 1 or values.size == 0:
        raise ValueError(f"sizes must be a flat list that is not empty; it has shape {values.shape}")
    return np.unique([checks.whole("each of sizes", size, **limits) for size in values.tolist()])


def _labelled(name: str, dimensions: tuple[str, ...], values: Array | Indices) -> xr.Variable:
    return xr.Variable(dimensions, values, {"long_name": LONG_NAMES[name]})


def _dataset(
    variables: dict[str, Array], sizes: Indices, kernel: Stationary, noise_variance: float, dimension: int
) -> xr.Dataset:
    return xr.Dataset(
        {name: _labelled(name, ("draw", "n")[-values.ndim :], values) for name, values in variables.items()},
        coords={"n": _labelled("n", ("n",), sizes)},
        attrs=provenance()
        | {"kernel": repr(kernel), "noise_variance": noise_variance, "dimension": dimension},
    )
