"""What a worker computes for a learning-curve cell."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from gpexp.checks import Indices
from gpexp.distributions import Normal, Uniform, sampling_of
from gpexp.kernels.standard import RationalQuadratic, named_kernel
from gpexp.regression.bounds.approximations import theory
from gpexp.regression.bounds.averages import left_out
from gpexp.regression.errors.routes import check_size, draw_errors
from gpexp.regression.problem import RegressionProblem
from gpexp.regression.wrong_models import errors as wrong
from gpexp.regression.wrong_models import predictions
from gpexp.regression.wrong_models.truth import Truth


def repeat(cell: Mapping[str, Any], draw: int) -> dict[str, Any]:
    problem, sizes = problem_of(cell), sizes_of(cell)
    if truth := truth_of(cell, problem):
        wrong.check_size(problem, sizes)
        return wrong.draw_errors(problem, truth, sizes, seed=cell["seed"], draw=draw)
    check_size(problem, sizes)
    return draw_errors(problem, sizes, seed=cell["seed"], draw=draw)


def once(cell: Mapping[str, Any]) -> dict[str, Any]:
    problem, sizes = problem_of(cell), sizes_of(cell)
    if truth := truth_of(cell, problem):
        return {"n": sizes} | predictions.theory(problem, truth, sizes)
    known: dict[str, Any] = {"n": sizes} | theory(problem, sizes)
    if problem.is_plain and (reason := left_out(problem)):  # the study's other cells may have it
        warnings.warn(f"left out for the kernel {cell['kernel']}: {reason}", stacklevel=1)
        known["generalization_upper_bound"] = np.full(len(sizes), np.nan)
    return known


def problem_of(cell: Mapping[str, Any]) -> RegressionProblem:
    inputs, own = _law(cell.get("inputs", {})), cell.get("custom", {}).get("kernel")
    if own and not callable(own["function"]) and own["rows"] and inputs is None:
        inputs = np.arange(own["rows"])
    kernel = _kernel(cell, "kernel", cell["lengthscale"])
    entry = cell.get("training_inputs", {})
    training = sampling_of(_law(entry), entry.get("autocorrelation"), entry.get("latin_hypercube", False))
    return RegressionProblem.of(kernel, cell["noise_variance"], cell["dimension"], inputs, training)


def truth_of(cell: Mapping[str, Any], problem: RegressionProblem) -> Truth | None:
    kernel, function = None, cell.get("inputs", {}).get("values")
    if "true_kernel" in cell:
        kernel = _kernel(cell, "true_kernel", cell.get("true_lengthscale", cell["lengthscale"]))
    elif "true_lengthscale" in cell:
        kernel = _kernel(cell, "kernel", cell["true_lengthscale"])
    if own := cell.get("custom", {}).get("true_function"):
        function = own["function"] if callable(own["function"]) else np.sin  # in planning, any will do
    return Truth.of(problem, kernel, function, cell.get("true_noise_variance"))


def _kernel(cell: Mapping[str, Any], key: str, scale: float) -> Any:
    """Where the user's function is not at hand, as in planning, a kernel of the same cost stands in."""
    lengthscale, own = np.multiply(scale, cell.get("lengthscale_factors", 1)), cell.get("custom", {}).get(key)
    if own is None:
        return named_kernel(cell[key], lengthscale)
    if callable(own["function"]):
        return own["function"](lengthscale)
    return RationalQuadratic(lengthscale=np.ones(own["dimension"]) if own["dimension"] else lengthscale)


def sizes_of(cell: Mapping[str, Any]) -> Indices:
    return np.array(cell["sizes"], dtype=np.int64) if "sizes" in cell else np.arange(1, cell["n"] + 1)


def _law(entry: Mapping[str, Any]) -> Any:
    if "low" in entry:
        return Uniform(entry["low"], entry["high"])
    if "mean" in entry or "cov" in entry:
        return Normal(entry.get("mean", 0), entry.get("cov", 1))
    return entry.get("points")
