"""What a worker computes for a learning-curve cell."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gpexp.checks import Indices
from gpexp.kernels import RBF, Matern, Stationary
from gpexp.regression.errors import check_problem, draw_errors
from gpexp.regression.spectrum import average_bounds


def repeat(cell: Mapping[str, Any], draw: int) -> dict[str, Any]:
    kernel, sizes = _kernel(cell), _sizes(cell)
    check_problem(kernel, int(sizes[-1]), cell["dimension"], cell["noise_variance"])
    settings = {key: cell[key] for key in ("noise_variance", "dimension", "seed")}
    return draw_errors(kernel, sizes, draw=draw, **settings)._asdict()


def once(cell: Mapping[str, Any]) -> dict[str, Any]:
    sizes = _sizes(cell)
    return {"n": sizes} | average_bounds(
        _kernel(cell), sizes, cell["noise_variance"], cell["dimension"]
    )._asdict()


def _kernel(cell: Mapping[str, Any]) -> Stationary:
    if cell["kernel"] == "rbf":
        return RBF(cell["lengthscale"])
    return Matern(int(cell["kernel"].removeprefix("bessel")) - 0.5, lengthscale=cell["lengthscale"])


def _sizes(cell: Mapping[str, Any]) -> Indices:
    return np.array(cell.get("sizes", range(1, cell["n"] + 1)), dtype=np.int64)
