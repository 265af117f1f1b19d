"""What a worker computes for a learning-curve cell."""

import warnings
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
from gpexp.studies.calling import along
from gpexp.studies.experiment import Values
from gpexp.studies.roles import Own, written


def errors(seed: int, draw: int, **cell: Any) -> dict[str, Any]:
    problem, sizes = problem_of(cell), sizes_of(cell)
    if truth := truth_of(cell, problem):
        wrong.check_size(problem, sizes)
        return along({"n": sizes} | wrong.draw_errors(problem, truth, sizes, seed=seed, draw=draw), "n")
    check_size(problem, sizes)
    return along({"n": sizes} | draw_errors(problem, sizes, seed=seed, draw=draw), "n")


def bounds(**cell: Any) -> dict[str, Any]:
    """Or, under another truth, approximations."""
    problem, sizes = problem_of(cell), sizes_of(cell)
    if truth := truth_of(cell, problem):
        return along({"n": sizes} | predictions.theory(problem, truth, sizes), "n")
    known: dict[str, Any] = {"n": sizes} | theory(problem, sizes)
    if problem.is_plain and (reason := left_out(problem)):
        warnings.warn(f"left out for the kernel {written(cell['kernel'])}: {reason}", stacklevel=1)
        known["generalization_upper_bound"] = np.full(len(sizes), np.nan)
    return along(known, "n")


def problem_of(cell: Values) -> RegressionProblem:
    """Where a user's function is not at hand, as in planning, one of the same cost stands in."""
    inputs, kernel = _law(cell.get("inputs", {})), cell["kernel"]
    if isinstance(kernel, Own) and not kernel.function and kernel.record["rows"] and inputs is None:
        inputs = np.arange(kernel.record["rows"])
    law, entry = _law(cell.get("training_inputs", {})), written(cell.get("training_inputs", {}))
    training = sampling_of(law, entry.get("autocorrelation"), entry.get("latin_hypercube", False))
    kernel = _kernel(kernel, cell["lengthscale"], cell)
    return RegressionProblem.of(kernel, cell["noise_variance"], cell["dimension"], inputs, training)


def truth_of(cell: Values, problem: RegressionProblem) -> Truth | None:
    kernel, function = None, written(cell.get("inputs", {})).get("values")
    if "true_kernel" in cell or "true_lengthscale" in cell:
        name, scale = (cell.get(f"true_{key}", cell[key]) for key in ("kernel", "lengthscale"))
        kernel = _kernel(name, scale, cell)
    if "true_function" in cell:
        function = cell["true_function"].function or (lambda X: np.sin(X).reshape(len(X), -1)[:, 0])
    return Truth.of(problem, kernel, function, cell.get("true_noise_variance"))


def sizes_of(cell: Values) -> Indices:
    return np.array(cell["sizes"], dtype=np.int64) if "sizes" in cell else np.arange(1, cell["n"] + 1)


def _kernel(kernel: str | Own, scale: float, cell: Values) -> Any:
    lengthscale = np.multiply(scale, cell.get("lengthscale_factors", 1))
    if not isinstance(kernel, Own):
        return named_kernel(kernel, lengthscale)
    if kernel.function:
        return kernel.function(lengthscale)
    count = kernel.record["dimension"]
    return RationalQuadratic(lengthscale=np.ones(count) if count else lengthscale)


def _law(law: Values | Own) -> Any:
    if isinstance(law, Own):
        return law.function or (
            lambda n, dimension, rng: rng.random((n, law.record["dimension"] or dimension))
        )
    if "low" in law:
        return Uniform(law["low"], law["high"])
    if "mean" in law or "cov" in law:
        return Normal(law.get("mean", 0), law.get("cov", 1))
    return law.get("points")
