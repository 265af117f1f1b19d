"""What a worker computes for a learning-curve cell."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gpexp.checks import Indices
from gpexp.distributions import Normal, Uniform, sampling_of
from gpexp.kernels import named_kernel
from gpexp.regression.bounds.approximations import theory
from gpexp.regression.errors.routes import check_size, draw_errors
from gpexp.regression.problem import RegressionProblem


def repeat(cell: Mapping[str, Any], draw: int) -> dict[str, Any]:
    problem, sizes = problem_of(cell), sizes_of(cell)
    check_size(problem, sizes)
    return draw_errors(problem, sizes, seed=cell["seed"], draw=draw)._asdict()


def once(cell: Mapping[str, Any]) -> dict[str, Any]:
    sizes = sizes_of(cell)
    return {"n": sizes} | theory(problem_of(cell), sizes)


def problem_of(cell: Mapping[str, Any]) -> RegressionProblem:
    kernel = named_kernel(
        cell["kernel"], np.multiply(cell["lengthscale"], cell.get("lengthscale_factors", 1))
    )
    entry = cell.get("training_inputs", {})
    training = sampling_of(_law(entry), entry.get("autocorrelation"), entry.get("latin_hypercube", False))
    return RegressionProblem.of(
        kernel, cell["noise_variance"], cell["dimension"], _law(cell.get("inputs", {})), training
    )


def sizes_of(cell: Mapping[str, Any]) -> Indices:
    return np.array(cell["sizes"], dtype=np.int64) if "sizes" in cell else np.arange(1, cell["n"] + 1)


def _law(entry: Mapping[str, Any]) -> Any:
    if "low" in entry:
        return Uniform(entry["low"], entry["high"])
    if "mean" in entry or "cov" in entry:
        return Normal(entry.get("mean", 0), entry.get("cov", 1))
    return entry.get("points")
