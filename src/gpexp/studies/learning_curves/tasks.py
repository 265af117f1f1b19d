"""What a worker computes for a learning-curve cell."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from gpexp.checks import Indices
from gpexp.distributions import Normal, Uniform, sampling_of
from gpexp.kernels import RationalQuadratic, named_kernel
from gpexp.regression.bounds.approximations import theory
from gpexp.regression.bounds.averages import left_out
from gpexp.regression.errors.routes import check_size, draw_errors
from gpexp.regression.problem import RegressionProblem


def repeat(cell: Mapping[str, Any], draw: int) -> dict[str, Any]:
    problem, sizes = problem_of(cell), sizes_of(cell)
    check_size(problem, sizes)
    return draw_errors(problem, sizes, seed=cell["seed"], draw=draw)._asdict()


def once(cell: Mapping[str, Any]) -> dict[str, Any]:
    problem, sizes = problem_of(cell), sizes_of(cell)
    known: dict[str, Any] = {"n": sizes} | theory(problem, sizes)
    if problem.is_plain and (reason := left_out(problem)):  # the study's other cells may have it
        warnings.warn(f"left out for the kernel {cell['kernel']}: {reason}", stacklevel=1)
        known["generalization_upper_bound"] = np.full(len(sizes), np.nan)
    return known


def problem_of(cell: Mapping[str, Any]) -> RegressionProblem:
    """Where the user's function is not at hand, as in planning, a kernel of the same cost stands in."""
    lengthscale = np.multiply(cell["lengthscale"], cell.get("lengthscale_factors", 1))
    inputs, own = _law(cell.get("inputs", {})), cell.get("custom", {}).get("kernel")
    if own is None:
        kernel = named_kernel(cell["kernel"], lengthscale)
    elif callable(own["function"]):
        kernel = own["function"](lengthscale)
    else:
        kernel = RationalQuadratic(lengthscale=np.ones(own["dimension"]) if own["dimension"] else lengthscale)
        inputs = np.arange(own["rows"]) if own["rows"] and inputs is None else inputs
    entry = cell.get("training_inputs", {})
    training = sampling_of(_law(entry), entry.get("autocorrelation"), entry.get("latin_hypercube", False))
    return RegressionProblem.of(kernel, cell["noise_variance"], cell["dimension"], inputs, training)


def sizes_of(cell: Mapping[str, Any]) -> Indices:
    return np.array(cell["sizes"], dtype=np.int64) if "sizes" in cell else np.arange(1, cell["n"] + 1)


def _law(entry: Mapping[str, Any]) -> Any:
    if "low" in entry:
        return Uniform(entry["low"], entry["high"])
    if "mean" in entry or "cov" in entry:
        return Normal(entry.get("mean", 0), entry.get("cov", 1))
    return entry.get("points")
